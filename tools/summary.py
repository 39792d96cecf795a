"""What `npuc run` says of a program: as data, as a table, and as a trace."""

from __future__ import annotations

import sys
from collections import defaultdict
from dataclasses import asdict
from typing import Any

from ..api import Program
from ..simulator.counters import Cost
from ..simulator.profile import Profile, Stats
from ..simulator.timeline import QUEUES
from .process import printable
from .terminal import byte_size, shortened, table

SHOWN_KERNELS, SHOWN_HOST_OPS = 10, 5


def name_of(nest: Cost, width: int = sys.maxsize) -> str:
    """The user's layer, or the first and last of a chain."""
    ends = (*nest.layers[:1], *nest.layers[1:][-1:])
    return " .. ".join(shortened(layer, width // len(ends)) for layer in ends) or "(within SRAM)"


def traffic(cost: Cost | Stats) -> int:
    return cost.dram_weight_bytes + cost.dram_activation_bytes


def as_data(program: Program) -> dict[str, Any]:
    profile, target = program.profile, program.target
    return {
        "target": asdict(target),
        "stats": asdict(profile.stats),
        "milliseconds": milliseconds(program),
        "kernels": [asdict(nest) | {"bound": nest.bound} for nest in profile.nests],
        "host_ops": [op._asdict() for op in profile.host_ops],
    }


def milliseconds(program: Program) -> float:
    return program.stats.cycles / program.target.clock_mhz / 1e3


def totals(program: Program) -> list[tuple[str, str]]:
    stats, target = program.stats, program.target
    return [
        ("Cycles", f"{stats.cycles:,} ({milliseconds(program):.3g} ms)"),
        ("MACs", f"{stats.macs:,}"),
        ("Kernels", f"{stats.kernels:,}"),
        ("SRAM", f"{byte_size(stats.sram_bytes)} of {byte_size(target.sram)}"),
        ("DRAM weights", byte_size(stats.dram_weight_bytes)),
        ("DRAM activations", byte_size(stats.dram_activation_bytes)),
        ("Host ops", f"{stats.host_ops:,}"),
    ]


def as_text(program: Program) -> str:
    profile, target = program.profile, program.target
    machine = "Target", f"{target.name}, modelled at {target.clock_mhz:g} MHz"
    overall = table([machine, *totals(program)], "<<")
    return "\n\n".join(filter(None, (_costliest(profile), overall, _on_host(profile))))


def _costliest(profile: Profile) -> str:
    ranked = sorted(profile.nests, key=lambda nest: -nest.cycles)
    rows: list[tuple[object, ...]] = [("Layer", "Kernel", "Cycles", "Share", "DRAM", "Bound")]

    def figures(nests: list[Cost]) -> tuple[object, ...]:
        cycles = sum(nest.cycles for nest in nests)
        share = f"{cycles / max(profile.stats.cycles, 1):.0%}"
        return round(cycles), share, byte_size(sum(map(traffic, nests)))

    for nest in ranked[:SHOWN_KERNELS]:
        kind = f"chain of {len(nest.layers)}" if len(nest.layers) > 1 else nest.label
        rows.append((name_of(nest, 46), shortened(kind, 28), *figures([nest]), nest.bound))
    if rest := ranked[SHOWN_KERNELS:]:
        rows.append((f"({len(rest)} more)", "", *figures(rest), ""))
    return table(rows, "<<>>><") if ranked else ""


def _on_host(profile: Profile) -> str:
    layers: dict[str, list[str]] = defaultdict(list)
    for layer, kind in profile.host_ops:
        layers[kind].append(layer)
    lines = ["On the host, and not counted above:"] * bool(layers)
    for kind, names in layers.items():
        more = len(names) - SHOWN_HOST_OPS
        listed = ", ".join(names[:SHOWN_HOST_OPS]) + f" and {more} more" * (more > 0)
        lines.append(printable(f"  {kind}: {listed}"))
    return "\n".join(lines)


def savings(unfused: Stats, fused: Stats, objective: str | None) -> str:
    """Two programs side by side."""

    def row(name: str, before: int, after: int, is_size: bool = False) -> tuple[object, ...]:
        shown = map(byte_size, (before, after)) if is_size else (before, after)
        return name, *shown, f"{1 - after / before:.0%}" if before else "-"

    rows = [
        ("", "Unfused", "Fused and chained", "Saved"),
        row("Kernels", unfused.kernels, fused.kernels),
        row("DRAM traffic", traffic(unfused), traffic(fused), is_size=True),
        row("Cycles", unfused.cycles, fused.cycles),
    ]
    if objective == "sram":
        rows.append(row("SRAM", unfused.sram_bytes, fused.sram_bytes, is_size=True))
    return table(rows, "<>>>")


def as_trace(program: Program) -> dict[str, Any]:
    """Every instruction in the Trace Event format, with a track for each queue."""
    profile, clock = program.profile, program.target.clock_mhz
    names = list(map(name_of, profile.nests))
    events: list[dict[str, Any]] = [
        {"ph": "M", "pid": 1, "tid": track, "name": "thread_name", "args": {"name": queue}}
        for track, queue in enumerate(QUEUES, 1)
    ]
    events.append({"ph": "M", "pid": 1, "name": "process_name", "args": {"name": "NPU"}})
    for queue, start, end, nest in profile.events:
        # Whole nanoseconds, so that rounding cannot make neighbours on a track overlap.
        first, last = (round(1e3 * cycle / clock) for cycle in (start, end))
        span = {"ts": first / 1e3, "dur": (last - first) / 1e3, "name": names[nest]}
        events.append({"ph": "X", "pid": 1, "tid": QUEUES.index(queue) + 1, **span})
    return {"displayTimeUnit": "ns", "traceEvents": events}
