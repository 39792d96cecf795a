"""The report's pictures of a program: its engines and SRAM over time, its roofline and graph."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from ...api import Program
from ...dialects import loop, npu
from ...simulator.counters import Cost
from ...simulator.pictures import Event, Occupancy
from ...simulator.profile import Profile
from ...targets.cost import mac_rate
from ...units import at_least, byte_size, duration, share
from ..layers import chain_numbers, name_of, traffic
from .charts import Axis, Chart, colour, lanes, linear, logarithmic

MOST_SPANS = 2_000
"""In a lane. More would be thinner than a pixel, and slow the page."""
_LANES = {"host": "host", "store": "store", "vector": "vector", "mac": "MAC", "load": "load"}
_CPU_LANES = {"store": "moves", "vector": "others", "mac": "products", "load": "copies"}
_ROW, _GAP, _GUTTER, _BAR, _LETTER = 22, 4, 44, 40, 7
"""The graph's sizes, in pixels."""


def _tip(cost: Cost, program: Program) -> str:
    taken = at_least(duration(program.target.milliseconds(cost.cycles)), cost.at_least)
    whole = share(cost.cycles, program.stats.cycles)
    return f"{name_of(cost)}\n{taken}, {whole} of the time\n{cost.cause}".rstrip()


def _time(program: Program) -> Axis:
    """Its ticks are round in milliseconds, and it measures in cycles."""
    target, stats = program.target, program.stats
    title = "time, at least" if stats.at_least else "time"
    axis, scale = linear(title, target.milliseconds(stats.cycles), duration), target.milliseconds(1)
    return axis._replace(high=axis.high / scale, ticks=[(x / scale, t) for x, t in axis.ticks])


def timeline(program: Program) -> Chart:
    """A lane of the kernels and chains in their turns, above one for each queue that works."""
    profile = program.profile
    by_queue = {queue: list[Event]() for queue in _LANES}
    for event in profile.sketch.events:
        by_queue.setdefault(event.queue, []).append(event)
    queues = [queue for queue, events in by_queue.items() if events]
    names = _CPU_LANES if program.target.core else _LANES
    chart = Chart(_time(program), lanes([*(names.get(x, x) for x in queues), "layer"]))
    kernel_tips = [_tip(kernel, program) for kernel in profile.kernels]
    nest_tips = [_tip(nest, program) for nest in profile.nests]
    for lane, queue in enumerate(queues):
        for span in _spans(by_queue[queue], profile.stats.cycles):
            tip = nest_tips[span.nest] if span.kernel < 0 else kernel_tips[span.kernel]
            chart.box((span.start, span.end), (lane + 0.1, lane + 0.9), colour(span.nest), tip)
    now, top = 0.0, len(queues)
    for nest, tip in zip(profile.nests, nest_tips, strict=True):
        turn = max(now, nest.start), (now := max(now, nest.end))
        chart.box(turn, (top + 0.1, top + 0.9), colour(nest.nest), tip)
    return chart


def _spans(events: Sequence[Event], cycles: float) -> list[Event]:
    """When a queue is busy. In a crowded lane, slivers of one nest join, and lose their kernel."""
    grain = cycles / MOST_SPANS if len(events) > MOST_SPANS else 0
    spans = list(events[:1])
    for event in events[1:]:
        last = spans[-1]
        is_near = event.nest == last.nest and event.start - last.end <= grain
        if is_near and event.kernel == last.kernel:
            spans[-1] = last._replace(end=event.end)
        elif is_near and last.end - last.start < grain:
            spans[-1] = last._replace(end=event.end, kernel=-1)
        else:
            spans.append(event)
    return spans


def sram_map(program: Program, available: int) -> Chart:
    """As tall as the bytes in use, with a line at the SRAM's end if they pass it."""
    profile = program.profile
    used = max((buffer.address + buffer.size for buffer in profile.sketch.buffers), default=0)
    chart = Chart(_time(program), linear("", used, byte_size, binary=True))
    for buffer in profile.sketch.buffers:
        place = buffer.address, buffer.address + buffer.size
        what = f"{byte_size(buffer.size)} for a {shape_of(buffer)} tensor, at {buffer.address:,}"
        tip = f"{name_of(profile.kernels[buffer.kernel])}\n{what}"
        chart.box(
            (buffer.start, buffer.end),
            place,
            f"{colour(profile.kernels[buffer.kernel].nest)} buffer",
            tip,
        )
    if used > available:
        chart.line((0, available), (chart.x.high, available), "limit")
    return chart


def shape_of(buffer: Occupancy) -> str:
    return "\N{MULTIPLICATION SIGN}".join(map(str, buffer.shape)) or "scalar"


def roofline(program: Program) -> Chart | None:
    target = program.target
    nests = [
        n for n in program.profile.nests if n.macs and traffic(n) and n.cycles and not n.on_host
    ]
    macs = [op for op in loop.walk(program.module) if isinstance(op, npu.Mac)]
    if not nests or not macs:
        return None
    peak, bandwidth = max(mac_rate(target, op.body) for op in macs), target.dram_bytes_per_cycle
    points = [(nest.macs / traffic(nest), nest.macs / nest.cycles) for nest in nests]
    (intensities, rates), ridge = zip(*points, strict=True), (peak / bandwidth, peak)
    label = "{:,.4g}".format
    x = logarithmic("MACs for each byte of DRAM traffic", [*intensities, ridge[0]], label)
    chart = Chart(x, logarithmic("MACs a cycle", [*rates, peak, x.low * bandwidth], label))
    chart.line((x.low, x.low * bandwidth), ridge, "roof")
    chart.line(ridge, (x.high, peak), "roof")
    longest = max(nest.cycles for nest in nests)
    for nest, point in sorted(zip(nests, points, strict=True), key=lambda pair: -pair[0].cycles):
        chart.dot(point, colour(0), _tip(nest, program), 3 + 8 * (nest.cycles / longest) ** 0.5)
    return chart


class ArcDiagram(NamedTuple):
    """A row for each kernel in the order of running, with an arc from each one that it reads."""

    rows: list[tuple[int, str, str, float]]
    edges: list[str]
    bands: list[tuple[int, int, int]]
    width: int
    height: int
    x: int = _GUTTER
    text_x: int = _GUTTER + _BAR + 18


def graph(profile: Profile) -> ArcDiagram:
    kernels, chains = profile.kernels, chain_numbers(profile)
    ys = [_ROW * index + _GAP * k.nest + _ROW // 2 for index, k in enumerate(kernels)]
    placed, costliest = list(zip(ys, kernels, strict=True)), max([1, *(k.cycles for k in kernels)])
    rows = [(y, name_of(k), k.label[:24], round(_BAR * k.cycles / costliest, 1)) for y, k in placed]
    bands = [
        (chains[nest], next(group)[0] - _ROW // 2, _ROW * len(profile.nests[nest].layers))
        for nest, group in groupby(placed, lambda pair: pair[1].nest)
        if nest in chains
    ]
    longest = max((len(name) + len(label) for _, name, label, _ in rows), default=0)
    edges = [_arc(ys[read], y) for y, k in placed for read in k.reads]
    width, height = _GUTTER + _BAR + 34 + _LETTER * longest, max(ys, default=0) + _ROW // 2
    return ArcDiagram(rows, edges, bands, width, height)


def _arc(start: int, end: int) -> str:
    """Straight between neighbours, and wider the further it reaches."""
    bulge = min(4 * max(end - start - _ROW - _GAP, 0) ** 0.5, 1.25 * _GUTTER)
    x = round(_GUTTER - bulge)
    return f"M{_GUTTER} {start}C{x} {start} {x} {end} {_GUTTER} {end}"
