"""Control charts and histograms as PNG files. They avoid pyplot, whose state is not safe in threads."""

import io
import math
import textwrap
from statistics import NormalDist
from typing import Any

from argi_actions._text import printable
from argi_actions.errors import needs_extra
from argi_actions.scenarios.stats_app.spc import Measurement, Point, Signal, control_chart

with needs_extra("stats"):
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

_INK, _GREY, _BLUE, _RED = "#1f2933", "#6b7785", "#2166ac", "#c62828"


def control_charts(bundle: str, measurements: list[Measurement]) -> bytes:
    figure = _figure(5.2 * len(measurements))
    panels = figure.subplots(2 * len(measurements), height_ratios=[3, 2] * len(measurements))
    for top, bottom, measurement in zip(panels[::2], panels[1::2], measurements, strict=True):
        chart = control_chart(measurement)
        top.sharex(bottom)
        top.tick_params(labelbottom=False)
        names = ("Subgroup mean", "Range") if chart.subgrouped else ("Value", "Moving range")
        unit = f" ({_plain(measurement.unit, 12)})" if measurement.unit else ""
        decimals = max(0, 2 - math.floor(math.log10(chart.sigma)))
        _panel(top, chart.location, chart.location_signals, names[0] + unit, decimals)
        _panel(bottom, chart.spread, chart.spread_signals, names[1] + unit, decimals)
        _title(top, bundle, measurement)
        count = chart.points_out_of_control
        verdict = f"Out of control at {count} point{'s' * (count > 1)}" if count else "In control"
        top.set_title(verdict, loc="right", fontsize=10, color=_RED if count else _GREY, pad=10)
        labels = [_plain(point.label, 12) for point in chart.location]
        locator = MaxNLocator(15 if max(map(len, labels)) < 6 else 8, integer=True, steps=[1, 2, 5, 10])
        ticks = [int(n) - 1 for n in locator.tick_values(1, len(labels)) if 1 <= n <= len(labels)]
        bottom.set_xticks(ticks, [labels[at] for at in ticks])
        bottom.set_xlim(-0.5, len(labels) - 0.5)
        bottom.set_xlabel("Subgroup" if chart.subgrouped else "Observation", color=_INK)
    return _png(figure)


def histograms(bundle: str, measurements: list[Measurement]) -> bytes:
    figure = _figure(3.6 * len(measurements))
    for axes, each in zip(figure.subplots(len(measurements), squeeze=False).flat, measurements, strict=True):
        _, edges, _ = axes.hist(each.values, bins="sturges", color=_BLUE, alpha=0.75, edgecolor="white")
        fitted, area = NormalDist.from_samples(each.values), len(each.points) * (edges[1] - edges[0])
        if fitted.stdev:
            along = [fitted.mean + fitted.stdev * step / 20 for step in range(-70, 71)]
            axes.plot(along, [area * fitted.pdf(x) for x in along], color=_INK, lw=1.2)
        for name, limit in (("LSL", each.lsl), ("USL", each.usl)):
            if limit is not None:
                axes.axvline(limit, ymax=0.92, color=_RED, ls="--", lw=1.2)
                axes.text(
                    limit,
                    0.94,
                    f"{name} {limit:g}",
                    color=_RED,
                    ha="center",
                    transform=axes.get_xaxis_transform(),
                )
        axes.margins(0.08, 0.15)
        axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.ticklabel_format(useOffset=False)
        axes.set_xlabel(_plain(f"{each.name} ({each.unit})" if each.unit else each.name, 55), color=_INK)
        axes.set_ylabel("Count", color=_INK)
        _title(axes, bundle, each)
    return _png(figure)


def _figure(height: float) -> Figure:
    figure = Figure(figsize=(10, height), dpi=120)
    figure.set_layout_engine("constrained", w_pad=0.15, h_pad=0.1)
    return figure


def _title(axes: Axes, bundle: str, measurement: Measurement) -> None:
    axes.set_title(_plain(f"{bundle}: {measurement.name}", 55), loc="left", weight="bold", color=_INK, pad=10)


def _png(figure: Figure) -> bytes:
    for axes in figure.axes:
        axes.tick_params(colors=_GREY, labelsize=9)
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(_GREY)
    figure.align_ylabels()
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()


def _plain(text: str, width: int) -> str:
    """Matplotlib would read text between dollar signs as mathematics."""
    return textwrap.wrap(printable(text), width, max_lines=1, placeholder="…")[0].replace("$", r"\$")


def _panel(axes: Axes, points: list[Point], signals: list[Signal], label: str, decimals: int) -> None:
    edges = [point.position - 0.5 for point in points] + [points[-1].position + 0.5]
    lower, centre, upper = ([getattr(point, line) for point in points] for line in ("lcl", "centre", "ucl"))
    axes.fill_between(edges, [*lower, lower[-1]], [*upper, upper[-1]], step="post", color="#edf3f9", lw=0)
    for name, levels, style in (("LCL", lower, "--"), ("CL", centre, "-"), ("UCL", upper, "--")):
        axes.step(edges, [*levels, levels[-1]], style, where="post", color=_GREY, lw=1)
        text, where = f" {name} {levels[-1]:.{decimals}f}", (1, levels[-1])
        axes.annotate(text, where, xycoords=("axes fraction", "data"), va="center", fontsize=9, color=_GREY)
    marker = "o" if len(points) <= 150 else ""
    axes.plot(
        [p.position for p in points], [p.value for p in points], color=_BLUE, lw=1.2, marker=marker, ms=4
    )
    for rule in dict.fromkeys(signal.rule for signal in signals):
        marked = [signal.point for signal in signals if signal.rule == rule]
        shape: dict[str, Any] = (
            {"marker": "o", "ms": 6} if "limit" in rule else {"marker": "s", "ms": 10, "mfc": "none"}
        )
        axes.plot(
            [p.position for p in marked], [p.value for p in marked], ls="", color=_RED, label=rule, **shape
        )
    axes.margins(y=0.12)
    if signals:  # Room for the legend, so that it hides no point.
        low, high = axes.get_ylim()
        axes.set_ylim(low, high + 0.18 * (high - low))
        axes.legend(loc="upper left", ncols=2, fontsize=9, borderaxespad=0.3)
    axes.set_ylabel(label, color=_INK)
    axes.ticklabel_format(axis="y", useOffset=False)
