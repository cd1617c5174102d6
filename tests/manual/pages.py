"""The commands and Python that the README and the docs show."""

import re
import shlex
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
_FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
_OPTIONAL = re.compile(r"(?<=\s)\[[^]\"']*\](\.\.\.)?(?=\s|$)")
_OPERATORS = {"&&", "||", "|", "&", ";"}


@dataclass(frozen=True)
class Command:
    words: list[str]
    """Without what a synopsis puts in brackets, or any folder before a program of the venv."""
    variables: dict[str, str]
    """What the shell would set for it."""


def blocks(page):
    """Return the language and the text of each fenced block."""
    found = _FENCE.findall(page.read_text())
    return [(language, re.sub(f"(?m)^{indent}", "", text)) for indent, language, text in found]


def lines(block):
    """Return a shell block's lines. One goes on after a backslash, and where the next is `  [`."""
    return re.sub(r"\\\n|\n +(?=\[)", " ", block).splitlines()


def commands(line):
    """Yield each command of a line's pipelines and lists, without its redirections."""
    tokens = shlex.split(_OPTIONAL.sub("", line), comments=True)
    for is_operator, group in groupby(tokens, _OPERATORS.__contains__):
        if not is_operator:
            words, variables = [word.removesuffix("...") for word in group], {}
            words = words[words[0] == "export" : words.index(">") if ">" in words else None]
            while words and (variable := re.fullmatch(r"([A-Z_]+)=(.*)", words[0])):
                variables[variable[1]] = variable[2]
                del words[0]
            yield Command([word.removeprefix(".venv/bin/") for word in words], variables)


def mentions(page):
    """Return every `fedauth …` of a page, in its shell blocks and in its text, as words."""
    shell = [line for language, text in blocks(page) if language == "sh" for line in lines(text)]
    inline = re.findall(r"`([^`\n]+)`", _FENCE.sub("", page.read_text()))
    pattern = r"(?:^|[|&] |/bin/|=\S+ )fedauth ((?:(?! [#|&]).)+)"
    found = (text for line in shell + inline for text in re.findall(pattern, line))
    return [re.sub(r"[][]|\.\.\.", "", text).split() for text in found]
