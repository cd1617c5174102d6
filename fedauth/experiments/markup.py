"""Tables as Markdown, LaTeX and CSV. Users' words stay words in each."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from fedauth.pages import Table

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
}


@dataclass(frozen=True, kw_only=True)
class TitledTable(Table):
    name: str
    """Its file's name, without the ending."""
    title: str
    caption: str
    details: Collection[int] = ()
    """The columns that a terminal has no room for."""
    leads: bool = False
    """Whether it sums the experiment up, and so comes before the figures."""

    def brief(self) -> Table:
        kept = [i for i in range(len(self.header)) if i not in self.details]
        header, *rows = ([row[i] for i in kept] for row in (self.header, *self.rows))
        return Table(header, rows, text=[place for place, i in enumerate(kept) if i in self.text])

    def markdown(self) -> str:
        def line(cells: Sequence[str]) -> str:
            return "| " + " | ".join(re.sub(r"([\\|<>*`\[\]])", r"\\\1", c) for c in cells) + " |"

        lines = [line(self.header), "|---" * len(self.header) + "|", *map(line, self.rows)]
        return "\n".join([f"## {self.title}", "", self.caption, "", *lines, ""])

    def latex(self) -> str:
        def line(cells: Sequence[str]) -> str:
            escaped = (
                re.sub(r"[\\~^±&%$#_{}]", lambda m: _LATEX.get(m[0], f"\\{m[0]}"), c) for c in cells
            )
            return "{}" + " & ".join(escaped) + r" \\"

        top = rf"\begin{{tabular}}{{{'l' * len(self.header)}}}"
        body = [line(self.header), r"\hline", *map(line, self.rows)]
        return "\n".join(
            [f"% {self.caption}", top, r"\hline", *body, r"\hline", r"\end{tabular}", ""]
        )


def spreadsheet(frame: pl.DataFrame) -> bytes:
    """Return a CSV file in which no text can run as a formula."""
    inert = pl.col(pl.String).str.replace(r"^([=+@\t\r]|-[^\d.])", "'$1")
    return frame.with_columns(inert).write_csv().encode()
