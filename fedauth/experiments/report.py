"""Everything that an experiment's directory shows, drawn from its stored cells."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import polars as pl

from fedauth.errors import InputError
from fedauth.experiments.analysis import Analysis, analyses
from fedauth.experiments.charts import charts
from fedauth.experiments.glossary import design, terms
from fedauth.experiments.markup import TitledTable, spreadsheet
from fedauth.experiments.stored import read_experiment
from fedauth.experiments.style import Style
from fedauth.experiments.tables import column_names, tables
from fedauth.pages import Chart, Table, render, write_page
from fedauth.storage import write_atomically


@dataclass(frozen=True)
class _Section:
    """What the report shows of the cells that share a headline metric."""

    design: Table
    method: str
    terms: Table
    tables: Sequence[TitledTable]
    charts: Mapping[str, Sequence[Chart]]

    @classmethod
    def of(cls, analysis: Analysis, style: Style, *, named: bool) -> Self:
        """With `named`, the tables' files are named after the headline."""
        ending = f"-{analysis.headline.key}" * named
        return cls(
            design(analysis, style),
            analysis.presentation.method,
            terms(analysis, style),
            [replace(table, name=table.name + ending) for table in tables(analysis, style)],
            charts(analysis, style),
        )


def write_report(
    directory: Path, *, for_print: bool = False, style: Style | None = None
) -> list[TitledTable]:
    """Write the CSV, Markdown and HTML files and, for print, figures and LaTeX tables.

    `style` overrides the grid's. The main table of each headline metric is returned.
    """
    experiment = read_experiment(directory)
    style, parts = experiment.style.overridden(style or Style()), analyses(experiment.cells)
    known = dict.fromkeys(name for part in parts for name in column_names(part))
    settings = {name for cell in experiment.cells for name in cell.labels}  # `--set` may fix one
    if unknown := [name for name in style.columns if name not in {*known, *settings}]:
        raise InputError(f"no column is called {unknown[0]!r}; choose from {', '.join(known)}")
    sections = [_Section.of(part, style, named=len(parts) > 1) for part in parts]
    found = [table for section in sections for table in section.tables]
    drawn = [chart for section in sections for own in section.charts.values() for chart in own]
    cells = pl.concat([part.cells.drop("cell") for part in parts], how="diagonal_relaxed")
    credits = sorted({cell.summary.get("credit") or "" for cell in experiment.cells} - {""})
    files = {
        "results.csv": spreadsheet(cells),
        "results.md": "\n".join([*(table.markdown() for table in found), *credits]).encode(),
    }
    if (curves := pl.concat([part.curves for part in parts], how="diagonal_relaxed")).height:
        files["curves.csv"] = spreadsheet(curves)
    if for_print:
        files |= {f"tables/{table.name}.tex": table.latex().encode() for table in found}
        for number, each in enumerate(drawn, 1):
            slug = re.sub(r"\W+", "-", each.title.lower()).strip("-")[:80]
            files[f"figures/{number:02}-{slug}.pdf"] = render(each.figure, "pdf")
            files[f"figures/{number:02}-{slug}.svg"] = render(each.figure, "svg")
    for name, content in files.items():
        write_atomically(directory / name, content)
    write_page(
        directory / "report.html",
        "experiment.html",
        title=f"Experiment: {experiment.name}",
        statuses=cells["status"].value_counts(sort=True).rows(),
        synthetic=True in cells["synthetic"].to_list(),
        credits=credits,
        reasons=sorted({cell.reason for cell in experiment.cells} - {""}),
        sections=sections,
    )
    return [section.tables[0] for section in sections]
