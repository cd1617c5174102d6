"""Self-contained HTML pages, and the tables and figures in them."""

import base64
import io
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fedauth.storage import write_atomically

BLUE, ORANGE, GREY = "#2166ac", "#d6604d", "#777777"


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text: Collection[int] = (0,)
    """The columns that hold words, and are set flush left."""


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    figure: Figure


def chart(
    x: str = "", y: str = "", *, size: tuple[float, float] = (4.3, 3.0)
) -> tuple[Figure, Axes]:
    """Return an empty chart with labelled axes. It needs no screen."""
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=x, ylabel=y)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def plain(text: object) -> str:
    """Keep users' text in a figure from being read as mathematics."""
    return str(text).replace("$", r"\$")


def render(figure: Figure, kind: str) -> bytes:
    """Return a figure as a file of a kind such as "svg" or "pdf"."""
    buffer = io.BytesIO()
    with rc_context({"pdf.fonttype": 42}):  # TrueType: publishers refuse the default, Type 3
        figure.savefig(buffer, format=kind)
    return buffer.getvalue()


def percent(rate: float | None, digits: int = 1) -> str:
    return "n/a" if rate is None else f"{100 * rate:.{digits}f}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def write_page(path: Path, template: str, **values: Any) -> None:
    """Fill a template. Every value is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fedauth"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"inline": _inline, "counted": counted, "percent": percent}
    write_atomically(path, environment.get_template(template).render(values).encode())


def _inline(figure: Figure) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(render(figure, 'svg')).decode()}"
