"""An experiment's tables as text, in Markdown, LaTeX and CSV. Users' words stay words in each."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from fedauth.experiments.analysis import Analysis

_Row = Mapping[str, Any]
_DETAILS = re.compile("eer (?!encoder)|tpr|tnr|far|balanced|least")
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
}


@dataclass(frozen=True)
class Table:
    name: str
    """Its file's name, without the ending."""
    title: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def brief(self) -> "Table":
        """Return the table without the columns that a terminal has no room for."""
        kept = [i for i, head in enumerate(self.header) if not _DETAILS.match(head)]
        rows = [[row[i] for i in kept] for row in self.rows]
        return replace(self, header=[self.header[i] for i in kept], rows=rows)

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


def tables(analysis: Analysis) -> list[Table]:
    """Return the tables that the experiment has figures for."""
    labels = {axis: _axis(axis) for axis in analysis.axes}
    loss = {
        "loss to oracle": _rate("loss", "loss_interval", sign="+"),
        "encoder's loss": _rate("loss_encoder", sign="+"),
    }
    rates = {
        name.replace("_", " "): _rate(name)
        for name in analysis.rates
        if name not in {"eer", "paid_all"}
    }
    outcome = {"EER": lambda row: _rate("eer", "eer_spread")(row) or row["status"]}
    found = [
        _table(
            "results",
            "Results",
            "Percentages, as means over seeds. EER ± its standard deviation over seeds; loss ± its "
            "paired 95% interval. The least paid honest device is the worst of any seed.",
            analysis.table,
            labels | {"seeds": _axis("seeds")} | outcome | loss | rates,
        )
    ]
    if analysis.worst_cases.height and analysis.worst_cases["attacks"].unique().to_list() != [1]:
        worst = {
            "attacks tried": _axis("attacks"),
            "worst attack": labels.pop("attack"),
            "EER": _rate("eer"),
        }
        pay = {name: rates[name] for name in ("paid honest", "paid attackers")}
        caption = (
            "Each defense under the attack that gives it the highest EER, in percent. "
            "The encoder's loss is its highest under any attack, and pay is the mean over them."
        )
        found.append(
            _table(
                "worst-cases",
                "Worst cases",
                caption,
                analysis.worst_cases,
                labels | worst | loss | pay,
            )
        )
    if analysis.stages.height:
        costs = analysis.stages.group_by("stage", maintain_order=True).mean()
        columns: dict[str, Callable[[_Row], str]] = {
            "stage": _axis("stage"),
            "seconds": lambda row: f"{row['seconds']:.2f}",
            "CPU (%)": lambda row: f"{100 * row['cpu_seconds'] / row['seconds']:.0f}",
            "memory (MB)": lambda row: f"{row['megabytes']:.0f}",
        }
        caption = (
            "Means over cells, for a whole run with one worker. Memory is the whole process's."
        )
        found.append(_table("stages", "Cost of each stage", caption, costs, columns))
    return found


def _table(
    name: str,
    title: str,
    caption: str,
    frame: pl.DataFrame,
    columns: Mapping[str, Callable[[_Row], str]],
) -> Table:
    cells = {
        head: [show(row) for row in frame.iter_rows(named=True)] for head, show in columns.items()
    }
    filled = {head: column for head, column in cells.items() if any(column)}
    return Table(name, title, caption, list(filled), list(zip(*filled.values(), strict=True)))


def _axis(name: str) -> Callable[[_Row], str]:
    def show(row: _Row) -> str:
        if name != "attackers":
            return str(row[name])
        counted = row.get("device_count") and f" ({row['attacker_count']} of {row['device_count']})"
        return f"{row[name]:.0%}{counted or ''}"

    return show


def _rate(name: str, margin: str = "", sign: str = "") -> Callable[[_Row], str]:
    def show(row: _Row) -> str:
        if row[name] is None:
            return ""
        around = "" if row.get(margin) is None else f" ± {100 * row[margin]:.2f}"
        return f"{100 * row[name]:{sign}.2f}{around}"

    return show
