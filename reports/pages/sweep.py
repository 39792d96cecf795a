"""The sweep's page: which machine is fastest, and how far behind is each of the others?"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise

from ...units import at_least, byte_size, duration
from ..comparison import Comparison, Outcome
from ..hosting import ALL_IN_C, ALL_ON_NPU
from ..layers import traffic
from . import Cell, Column, Table, number, render
from .charts import Axis, Chart, colour, linear, logarithmic

_FIGURES = "SRAM used", "Cycles", "Host cycles", "Weight bytes", "Activation bytes"
_COLUMNS = (
    Column("Target"),
    *(Column(heading, True) for heading in ("SRAM", "Time", "Behind the best")),
    *(Column(heading, True, True) for heading in _FIGURES),
    Column("Note"),
)


def page(title: str, comparison: Comparison) -> str:
    outcomes, best, opening = comparison.outcomes, comparison.best, comparison.host_line()
    sizes = [size for x in outcomes for size in (x.point.sram, x.point.least) if size]
    sram = logarithmic("SRAM", sizes, byte_size)
    times = {x: x.milliseconds for x in outcomes if x.point.stats}
    moved = {x: float(traffic(x.point.stats)) for x in outcomes if x.point.stats}
    verdict = best and (
        f"The {comparison.praise} is {best.label} with {byte_size(best.point.sram)}, "
        f"at {duration(best.milliseconds)}."
    )
    return render(
        "sweep.html",
        title=title,
        host_line=opening,
        warns=opening not in (ALL_ON_NPU, ALL_IN_C),
        verdict=verdict,
        time=_chart(comparison, sram, times, duration),
        traffic=_chart(comparison, sram, moved, byte_size),
        points=Table(_COLUMNS, [_row(x, comparison) for x in outcomes]),
    )


def _chart(
    comparison: Comparison, sram: Axis, figures: dict[Outcome, float], label: Callable[[float], str]
) -> Chart:
    """A line for each target. Sizes that do not fit lie above all the rest, a lane for each."""
    targets = list(dict.fromkeys(x.label for x in comparison.outcomes))
    short = list(dict.fromkeys(x.label for x in comparison.outcomes if x not in figures))
    top = max(figures.values(), default=0) or 1
    y = linear("", top * 1.05, label, binary=label is byte_size)
    y = y._replace(high=top * (1.05 + 0.08 * len(short)), ticks=y.ticks if figures else [])
    chart = Chart(sram, y)
    for index, target in enumerate(targets):
        style = colour(index)
        chart.legend.append((style, target))
        own = sorted(
            (x for x in comparison.outcomes if x.label == target), key=lambda x: x.point.sram
        )
        fitted = [x for x in own if x in figures]
        for a, b in pairwise(fitted):
            ends = (a.point.sram, figures[a]), (b.point.sram, figures[b])
            chart.line(*ends, style + " open" * (a.is_bound or b.is_bound))
        for x in own:
            place = f"{target} with {byte_size(x.point.sram)}"
            if x in figures:
                look = style + " open" * x.is_bound + " best" * (x is comparison.best)
                tip = f"{place}\n{at_least(label(figures[x]), x.is_bound)}\n{comparison.note(x)}"
                chart.dot((x.point.sram, figures[x]), look, tip.rstrip())
            else:
                lane = top * (1.1 + 0.08 * short.index(target))
                chart.cross((x.point.sram, lane), style, f"{place}\n{x.point.error}")
                if least := x.point.least:
                    chart.line((x.point.sram, lane), (least, lane), f"{style} open")
                    chart.dot((least, lane), style, f"{target} needs {byte_size(least)}", 3)
    return chart


def _row(outcome: Outcome, comparison: Comparison) -> Sequence[Cell]:
    point, stats, is_bound = outcome.point, outcome.point.stats, outcome.is_bound
    machine = Cell(outcome.label), number(point.sram, byte_size(point.sram))
    if stats is None:
        return *machine, Cell("does not fit"), *[Cell("")] * 6, Cell(comparison.note(outcome))
    counts = stats.cycles, stats.host_cycles, stats.dram_weight_bytes, stats.dram_activation_bytes
    time = number(outcome.milliseconds, duration(outcome.milliseconds), is_bound)
    return (
        *machine,
        time,
        time._replace(text=comparison.distance(outcome)),
        number(stats.sram_bytes, byte_size(stats.sram_bytes), outcome.sram_is_bound),
        *(number(count, is_bound=is_bound) for count in counts),
        Cell(comparison.note(outcome)),
    )
