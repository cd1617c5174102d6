"""Everything that an experiment's directory shows, drawn from its stored cells."""

import re
from pathlib import Path

from fedauth.experiments.analysis import Analysis
from fedauth.experiments.charts import charts
from fedauth.experiments.tables import Table, spreadsheet, tables
from fedauth.pages import render, write_page
from fedauth.storage import write_atomically


def write_report(directory: Path, *, for_print: bool = False) -> list[Table]:
    """Write the CSV, Markdown and HTML files and, for print, figures and LaTeX tables."""
    analysis = Analysis.read(directory)
    found, drawn = tables(analysis), charts(analysis)
    files = {
        "results.csv": spreadsheet(analysis.cells.drop("cell")),
        "results.md": "\n".join(
            [*(table.markdown() for table in found), *analysis.credits]
        ).encode(),
    }
    if analysis.curves.height:
        files["curves.csv"] = spreadsheet(analysis.curves)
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
        title=f"Experiment: {analysis.name}",
        statuses=analysis.cells["status"].value_counts(sort=True).rows(),
        synthetic=True in analysis.cells["synthetic"].to_list(),
        credits=analysis.credits,
        tables=found,
        charts=drawn,
    )
    return found
