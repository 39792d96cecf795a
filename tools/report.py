"""The page that `npuc run --report` writes."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, zip_longest
from typing import Any

from ..api import Program
from ..dialects import npu
from ..passes.remarks import Remark
from ..simulator.counters import Cost
from ..simulator.profile import Profile
from ..targets.cost import mac_rate
from .pages import render
from .summary import name_of, totals, traffic

MOST_SPANS = 20_000
"""About as many as a browser zooms through smoothly."""
_LANES = {"load": "DMA load", "store": "DMA store", "mac": "MAC", "vector": "vector"}
_ROW, _GUTTER, _LETTER = 22, 90, 7.5
"""The graph's sizes, in pixels."""


def page(title: str, program: Program, remarks: Sequence[Remark] | None) -> str:
    profile, target = program.profile, program.target
    macs = (op for op in program.module.walk() if isinstance(op, npu.Mac))
    charts = {
        "cycles": profile.stats.cycles,
        "sram": target.sram,
        "peak_macs": max((mac_rate(target, op.body) for op in macs), default=target.int8_macs),
        "bandwidth": target.dram_bytes_per_cycle,
        "kernels": [
            {"name": name_of(n), "macs": n.macs, "bytes": traffic(n), "cycles": n.cycles}
            for n in profile.nests
        ],
        "spans": _spans(profile),
        "buffers": [buffer._asdict() for buffer in profile.buffers],
    }
    missed = [remark for remark in remarks or () if remark.reason]
    missed.sort(key=lambda remark: remark.rule != "operator-fusion")
    return render(
        "report.html",
        title=title,
        subtitle=f"On {target.name} at {target.clock_mhz:g} MHz.",
        data=charts,
        totals=totals(program),
        graph=_graph(profile.nests),
        kernels=_kernel_table(profile.nests),
        missed=None if remarks is None else [("Layer", "Rule", "Reason"), *missed],
        host=[("Layer", "Op"), *profile.host_ops],
    )


def _kernel_table(nests: Sequence[Cost]) -> list[tuple[Any, ...]]:
    heading = "#", "Layer", "Kernel", "Cycles", "MACs", "Weight bytes", "Activation bytes", "Bound"

    def row(position: int, nest: Cost) -> tuple[Any, ...]:
        work = round(nest.cycles), nest.macs, nest.dram_weight_bytes, nest.dram_activation_bytes
        return position, name_of(nest), nest.label, *work, nest.bound

    return [heading, *(row(position, nest) for position, nest in enumerate(nests, 1))]


def _spans(profile: Profile) -> list[list[Any]]:
    """When each queue is busy. A long program's shortest gaps within a kernel are closed."""
    crowded = len(profile.events) > MOST_SPANS
    gap = len(_LANES) * profile.stats.cycles / MOST_SPANS if crowded else 0
    spans: list[list[Any]] = []
    latest: dict[tuple[str, int], list[Any]] = {}
    for queue, start, end, nest in profile.events:
        span = latest.get((queue, nest))
        if span and round(start) - span[2] <= gap:
            span[2] = round(end)
        else:
            latest[queue, nest] = [_LANES[queue], round(start), round(end), nest]
            spans.append(latest[queue, nest])
    return spans


def _graph(nests: Sequence[Cost]) -> dict[str, Any]:
    """A row for each kernel in the order of running, with an arc from each nest to its readers."""
    members = [list(zip_longest(n.label.split(" + "), n.layers, fillvalue="")) for n in nests]
    tops = list(accumulate((_ROW * len(kernels) + 4 for kernels in members), initial=0))
    rows: list[tuple[int, str, str]] = []
    edges: list[str] = []
    for nest, kernels, top in zip(nests, members, tops, strict=False):
        first = top + _ROW // 2
        rows += [(first + _ROW * index, *kernel) for index, kernel in enumerate(kernels)]
        edges.append(f"M{_GUTTER} {first}V{rows[-1][0]}")
        for feeder in nest.reads:
            source = tops[feeder] + _ROW * len(members[feeder]) - _ROW // 2
            x = _GUTTER - min(7 * max(first - source - _ROW - 4, 0) ** 0.5, 1.25 * _GUTTER)
            edges.append(f"M{_GUTTER} {source}C{x:.0f} {source} {x:.0f} {first} {_GUTTER} {first}")
    longest = max((len(label) + len(layer) for _, label, layer in rows), default=0)
    return {
        "x": _GUTTER,
        "width": max(_GUTTER + 30 + _LETTER * longest, 560),
        "height": tops[-1],
        "rows": rows,
        "edges": edges,
        "bands": [(top, _ROW * len(k)) for top, k in zip(tops, members, strict=False) if k[1:]],
    }
