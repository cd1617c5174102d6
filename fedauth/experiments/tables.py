"""An experiment's tables: which columns they have, and how their figures are written."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from fedauth.experiments.analysis import PAY, PROFIT, Analysis
from fedauth.experiments.markup import TitledTable
from fedauth.experiments.style import Style
from fedauth.tasks.presentation import Metric

_Row = Mapping[str, Any]
_HEADS = {
    "least_paid_honest": "updates paid to the worst-off honest device",
    "profit_least_honest": "least profit of an honest device (ETH)",
    "earned_honest": "earnings of an honest device (ETH)",
    "earned_attackers": "earnings of an attacker (ETH)",
    "forfeit_rate_honest": "honest devices that lost a bond",
    "forfeit_rate_attackers": "attackers that lost a bond",
}


@dataclass(frozen=True)
class _Column:
    name: str
    head: str
    show: Callable[[_Row], str]
    detail: bool = False
    text: bool = False


def column_names(analysis: Analysis) -> list[str]:
    """Return the columns that the results table can have."""
    return [column.name for column in _result_columns(analysis, Style())]


def tables(analysis: Analysis, style: Style) -> list[TitledTable]:
    """Return the tables that the experiment has figures for. The results come first."""
    headline, columns = analysis.headline, _result_columns(analysis, style)
    if style.columns:
        named = {column.name: column for column in columns}
        columns = [replace(named[name], detail=False) for name in style.columns if name in named]
    caption = (
        "Each row is a mean over its seeds, with rates in percent. With several seeds, "
        f"{headline.label} is followed by ± its standard deviation, and a loss by ± its paired "
        "95% interval. The worst-off honest device and the least profit are those of any seed."
    )
    found = [_table("results", "Results", caption, analysis.table, columns, style)]
    if analysis.incentives and PROFIT[0].key in analysis.measures:
        found.append(_profits(analysis, style))
    if (analysis.worst_cases["attacks"] > 1).any():
        caption = (
            f"Each defense under the attack that gives it the worst {headline.label}, with the "
            "best defense first and rates in percent. Any other loss is its highest under any "
            "attack, and the shares paid are means over the attacks."
        )
        worst, columns = analysis.worst_cases, _worst_case_columns(analysis, style)
        ranking = _table("worst-cases", "Worst cases", caption, worst, columns, style)
        found.append(replace(ranking, leads=True))
    if analysis.stages.height:
        costs = analysis.stages.group_by("stage", maintain_order=True).mean()
        columns = [
            _axis("stage", style),
            _Column("seconds", "seconds", lambda row: f"{row['seconds']:.2f}"),
            _Column(
                "cpu", "CPU (%)", lambda row: f"{100 * row['cpu_seconds'] / row['seconds']:.0f}"
            ),
            _Column("memory", "memory (MB)", lambda row: f"{row['megabytes']:.0f}"),
        ]
        caption = "The mean for a whole simulation with one worker. Memory is the whole process's."
        found.append(_table("stages", "Cost of each stage", caption, costs, columns, style))
    return found


def _profits(analysis: Analysis, style: Style) -> TitledTable:
    """Return a row for each strategy, and a column for each way to pay."""
    ways, others = analysis.incentives, analysis.axes_but(*analysis.incentives)
    known = [metric.key for metric in PROFIT if metric.key in analysis.measures]
    words = (pl.format(f"{axis.partition('.')[2]} {{}}", axis) for axis in ways)
    table = analysis.table.with_columns(
        way=pl.concat_str(words, separator=", "), profit=pl.coalesce(known[::-1])
    )
    frame = table.pivot("way", index=others, values="profit")
    columns = [
        *(_axis(axis, style) for axis in others if axis == "attack" or table[axis].n_unique() > 1),
        *(_Column(way, way, _ether(way)) for way in frame.columns[len(others) :]),
    ]
    caption = (
        "The mean profit of an attacker in Ether, or of an honest device where nobody attacks. "
        "Each column is a way to pay. It deters an attack that makes less than honest work."
    )
    found = _table("profits", "Profit of each strategy", caption, frame, columns, style)
    return replace(found, leads=True)


def _result_columns(analysis: Analysis, style: Style) -> list[_Column]:
    headline, metrics = analysis.headline, analysis.presentation.metrics
    known = {metric.key: metric for metric in (*metrics, *PAY)}
    heads = _HEADS | {metric.key: metric.label for metric in (*known.values(), *PROFIT)}
    main = {metric.key for metric in (*analysis.main_metrics, *PAY)}
    main |= {metric.key for metric in PROFIT if analysis.incentives}
    outcome = _figure(headline, headline.key, "spread")
    others = [
        _Column(
            name,
            heads.get(name, name.replace("_", " ")),
            _money(name) or _figure(known.get(name, headline), name, rate=_is_share(name) or None),
            detail=name not in main,
        )
        for name in analysis.measures
        if name not in {headline.key, "paid_all", "profit_all", "earned_all", "forfeit_rate_all"}
    ]
    return [
        *(_axis(axis, style) for axis in [*analysis.axes, "seeds"]),
        _Column(headline.key, headline.label, lambda row: outcome(row) or row["status"]),
        *_losses(analysis),
        *others,
    ]


def _worst_case_columns(analysis: Analysis, style: Style) -> list[_Column]:
    headline = analysis.headline
    return [
        *(_axis(axis, style) for axis in analysis.axes_but("attack")),
        _Column("unattacked", f"{headline.label} with no attack", _figure(headline, "unattacked")),
        _Column(
            "unattacked_paid", "updates paid with no attack", _figure(PAY[0], "unattacked_paid")
        ),
        _axis("attacks", style, "attacks tried"),
        _axis("attack", style, "worst attack"),
        _Column(headline.key, f"{headline.label} under it", _figure(headline, headline.key)),
        *_losses(analysis),
        *(_Column(m.key, m.label, _figure(m, m.key)) for m in PAY),
    ]


def _losses(analysis: Analysis) -> list[_Column]:
    headline, *others = analysis.presentation.compared
    show = _figure(headline, f"loss_{headline.key}", "loss_interval", sign="+")
    return [
        _Column("loss", "loss to oracle", show),
        *(
            _Column(name, f"loss in {metric.label}", _figure(metric, name, sign="+"))
            for metric in others
            for name in [f"loss_{metric.key}"]
        ),
    ]


def _table(
    name: str,
    title: str,
    caption: str,
    frame: pl.DataFrame,
    columns: Sequence[_Column],
    style: Style,
) -> TitledTable:
    cells = [(column, [*map(column.show, frame.iter_rows(named=True))]) for column in columns]
    filled = [(column, texts) for column, texts in cells if any(texts)]
    return TitledTable(
        name=name,
        title=title,
        caption=caption,
        text=[place for place, (column, _) in enumerate(filled) if column.text],
        header=[style.label(column.name, column.head) for column, _ in filled],
        rows=[*zip(*(texts for _, texts in filled), strict=True)],
        details=[place for place, (column, _) in enumerate(filled) if column.detail],
    )


def _axis(name: str, style: Style, head: str = "") -> _Column:
    def show(row: _Row) -> str:
        if name != "attackers":
            return style.label(row[name])
        counted = row.get("device_count") and f" ({row['attacker_count']} of {row['device_count']})"
        return f"{row[name]:.0%}{counted or ''}"

    return _Column(name, head or name, show, text=name not in {"attackers", "attacks", "seeds"})


def _is_share(name: str) -> bool:
    return name.startswith(("least_paid", "forfeit_rate_"))


def _money(name: str) -> Callable[[_Row], str] | None:
    if name == "gas":
        return lambda row: "" if row[name] is None else f"{row[name]:,.0f}"
    return _ether(name) if name.startswith(("profit_", "earned_")) else None


def _ether(name: str) -> Callable[[_Row], str]:
    return lambda row: "" if row[name] is None else f"{row[name]:z.5f}"


def _figure(
    metric: Metric, name: str, margin: str = "", *, sign: str = "", rate: bool | None = None
) -> Callable[[_Row], str]:
    scale, digits = (100, ".2f") if rate or metric.rate else (1, ".4g")

    def show(row: _Row) -> str:
        if row[name] is None:
            return ""
        around = "" if row.get(margin) is None else f" ± {scale * row[margin]:{digits}}"
        return f"{scale * row[name]:{sign}z{digits}}{around}"

    return show
