"""The commands and Python that the README and the docs show."""

import re
import shlex
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
_FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
_OPTIONAL = re.compile(r"(?<=\s)\[[^]\"']*\](\.\.\.)?(?=\s|$)")
_OPERATORS = {"&&", "||", "|", "&", ";"}
_LOOP = re.compile(r"^for (\w+) in ([\w ]+); do\n(.*?)\ndone$", re.MULTILINE | re.DOTALL)
_LINE = re.compile(r"[^\n]*<<EOF\n.*?\nEOF|[^\n]+", re.DOTALL)
_FIGURE = re.compile(r"\b(0x)?[0-9a-fA-F]{8,}\b|[-+]?\d[\d,.]*")


@dataclass(frozen=True)
class Command:
    words: list[str]
    """Without what a synopsis puts in brackets, or any folder before a program of the venv."""
    variables: dict[str, str]
    """What the shell would set for it."""
    output: str | None
    """The file that it is redirected to."""
    background: bool


def blocks(page):
    """Return the language and the text of each fenced block."""
    found = _FENCE.findall(page.read_text())
    return [(language, re.sub(f"(?m)^{indent}", "", text)) for indent, language, text in found]


def lines(block):
    """Return a shell block's lines, with its loops unrolled.

    One goes on after a backslash, where the next is `  [`, and through a here-document.
    """

    def unrolled(loop):
        return "\n".join(loop[3].replace(f"${loop[1]}", value) for value in loop[2].split())

    joined = re.sub(r"\\\n|\n +(?=\[)", " ", _LOOP.sub(unrolled, block))
    return [line.strip() for line in _LINE.findall(joined)]


def commands(line):
    """Yield each command of a line's pipelines and lists."""
    tokens = shlex.split(_OPTIONAL.sub("", line), comments=True)
    for is_operator, group in groupby(tokens, _OPERATORS.__contains__):
        if not is_operator:
            words, variables = [word.removesuffix("...") for word in group], {}
            output = words[-1] if words[-2:-1] in ([">"], ["&>"]) else None
            words = words[words[0] == "export" : -2 if output else None]
            while words and (variable := re.fullmatch(r"([A-Z_]+)=(.*)", words[0])):
                variables[variable[1]] = variable[2]
                del words[0]
            words = [word.removeprefix(".venv/bin/") for word in words]
            yield Command(words, variables, output, background=tokens[-1] == "&")


def forms(output):
    """Return the lines of a program's output, whatever their figures, hashes and spacing."""
    return {" ".join(_FIGURE.sub("0", line).split()) for line in output.splitlines()} - {"", "…"}


def mentions(page):
    """Return every `fedauth …` of a page, in its shell blocks and in its text, as words."""
    shell = [line for language, text in blocks(page) if language == "sh" for line in lines(text)]
    inline = re.findall(r"`([^`\n]+)`", _FENCE.sub("", page.read_text()))
    pattern = r"(?:^|[|&] |/bin/|=\S+ )fedauth ((?:(?! [#|&]).)+)"
    found = (text for line in shell + inline for text in re.findall(pattern, line))
    return [re.sub(r"[][]|\.\.\.", "", text).split() for text in found]
