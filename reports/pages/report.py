"""The report: does a model fit, how long does it take, where, why, and what should change?"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...api import Program
from ...dialects.locations import short_name
from ...errors import DoesNotFit
from ...passes.remarks import Remark
from ...simulator.counters import Cost
from ...simulator.pictures import Occupancy
from ...simulator.profile import Profile
from ...units import at_least, byte_size, counted, duration, share
from ..hosting import host_line, host_share
from ..layers import causes, chain_numbers, dearest_first, name_of, source_layers, traffic
from . import Cell, Column, Table, number, plots, render

SHOWN_EXAMPLES, SHOWN_BUFFERS = 3, 8


class Misfit(NamedTuple):
    """The page's program is the one for the least SRAM that would do."""

    error: DoesNotFit
    available: int


class Card(NamedTuple):
    question: str
    answer: str
    detail: str
    is_bad: bool = False


def page(
    title: str,
    program: Program,
    remarks: Sequence[Remark] | None = None,
    missed: Mapping[str, str] | None = None,
    misfit: Misfit | None = None,
) -> str:
    profile, target, missed = program.profile, program.target, missed or {}
    available = misfit.available if misfit else target.sram
    buffers = _at_peak(profile, misfit.error.layer if misfit else "")
    return render(
        "report.html",
        title=title,
        target=target,
        host_line="" if misfit and not profile.host_ops else host_line(profile.stats),
        warns=bool(profile.host_ops),
        missed=missed,
        misfit=misfit and str(misfit.error),
        cards=_cards(program, available, missed),
        causes=_causes(program),
        host=_host(program),
        layers=_layers(program),
        census=_census(profile),
        timeline=plots.timeline(program) if profile.nests else None,
        sram=plots.sram_map(program, available) if profile.sketch.buffers else None,
        buffers=_buffers(profile, buffers),
        peak=byte_size(_covered(buffers)),
        roofline=None if target.core else plots.roofline(program),
        graph=plots.graph(profile),
        declined=None if remarks is None else _declined(remarks),
    )


def _cards(program: Program, available: int, missed: Mapping[str, str]) -> list[Card]:
    stats, target, state = program.stats, program.target, program.stats.state_bytes
    is_open, fits = stats.at_least, available == target.sram
    sram_is_open = is_open and target.host_shares_sram
    used = at_least(byte_size(stats.sram_bytes if fits else target.sram), sram_is_open)
    answer = "No" if not fits else "Perhaps" if sram_is_open else "Yes"
    cycles = at_least(counted(stats.cycles, "cycle"), is_open)
    cycles += f", if it had {byte_size(target.sram)}" * (not fits)
    flash = f"of {byte_size(target.flash)}" if target.flash else "weights and other constants"
    weights, activations = map(byte_size, (stats.dram_weight_bytes, stats.dram_activation_bytes))
    on_host = f"{host_share(stats)} of the time" if stats.host_ops else ""
    if stats.as_c:
        cycles = cycles.replace("cycle", "instruction")
        flash = f"of {byte_size(target.flash)}" if target.flash else "tables and, roughly, code"
    room = f"{'uses' if fits else 'needs'} {used} of SRAM, and has {byte_size(available)}"
    cards = [
        Card("Fits", answer, room, not fits),
        Card("Time", _time(program, stats.cycles, is_open).text, cycles, "max-ms" in missed),
        Card("On the host", counted(stats.host_ops, "op"), on_host, "max-host-ops" in missed),
        Card("Flash", byte_size(stats.flash_bytes), flash, "max-flash" in missed),
        Card(
            "DRAM traffic",
            at_least(byte_size(traffic(stats)), is_open),
            f"{weights} of weights, {activations} of activations",
        ),
        *[Card("State", byte_size(state), "kept from one run to the next")] * bool(state),
        Card("MACs", at_least(stats.macs, is_open), "in " + counted(stats.kernels, "kernel")),
    ]
    return [x for x in cards if not (stats.as_c and x.question in ("On the host", "DRAM traffic"))]


def _time(program: Program, cycles: float, is_bound: bool = False) -> Cell:
    return number(cycles, duration(program.target.milliseconds(cycles)), is_bound)


def _cost(program: Program, cycles: float, is_bound: bool = False) -> tuple[Cell, Cell]:
    whole = max(program.stats.cycles, 1)
    return _time(program, cycles, is_bound), Cell(share(cycles, whole), cycles, bar=cycles / whole)


_COST = Column("Time", True), Column("Share", True)


def _listed(names: Sequence[str]) -> str:
    more = len(names) - SHOWN_EXAMPLES
    return ", ".join(names[:SHOWN_EXAMPLES]) + f" and {more:,} more" * (more > 0)


def _causes(program: Program) -> Table:
    rows = [
        (
            Cell(cause.reason, note=_listed(list(dict.fromkeys(map(name_of, cause.kernels))))),
            *_cost(program, cause.cycles, any(kernel.at_least for kernel in cause.kernels)),
            Cell(cause.advice),
        )
        for cause in causes(program.profile)
    ]
    return Table([Column("Why"), *_COST, Column("What to change")], rows, "Time")


def _host(program: Program) -> Table:
    """The host's ops, by what keeps them there."""
    groups: dict[tuple[str, str, str], list[tuple[str, int]]] = defaultdict(list)
    for op in sorted(program.profile.host_ops, key=lambda op: -op.cycles):
        groups[op.reason, op.unknown, op.advice].append((op.layer, op.cycles))
    rows: list[tuple[Cell, ...]] = []
    for (reason, unknown, advice), ops in groups.items():
        names = Cell(counted(len(ops), "op"), note=_listed([short_name(x) for x, _ in ops]))
        cost = _cost(program, sum(cycles for _, cycles in ops), bool(unknown))
        rows.append((names, *cost, Cell(reason, note=unknown), Cell(advice)))
    return Table([Column("Ops"), *_COST, Column("Why"), Column("What to do")], rows)


def _layers(program: Program) -> Table:
    profile, sources = program.profile, source_layers(program.module)
    turns = {id(kernel): turn for turn, kernel in enumerate(profile.kernels, 1)}
    chains = chain_numbers(profile)

    def row(k: Cost) -> tuple[Cell, ...]:
        others = dict.fromkeys(short_name(x) for own in k.layers for x in sources.get(own, ()))
        others.pop(name_of(k), None)
        does = k.label + f", with {', '.join(others)}" * bool(others)
        counts = k.cycles, k.macs, k.dram_weight_bytes, k.dram_activation_bytes
        return (
            Cell(name_of(k), note=does),
            *_cost(program, k.cycles, k.at_least),
            Cell(k.cause),
            *(number(count, is_bound=k.at_least) for count in counts),
            number(turns[id(k)]),
            number(chains[k.nest]) if k.nest in chains else Cell(""),
        )

    unit = "Instructions" if program.stats.as_c else "Cycles"
    extras = unit, "MACs", "Weight bytes", "Activation bytes", "Turn", "Chain"
    columns = [Column("Layer"), *_COST, Column("Why"), *(Column(x, True, True) for x in extras)]
    return Table(columns, list(map(row, dearest_first(profile))), "Time")


def _census(profile: Profile) -> str:
    """Accounts for every row of the layers' table, and for the time that is in none."""
    stats, rows = profile.stats, profile.kernels
    hosted, moves = sum(k.on_host for k in rows), sum(not k.layers for k in rows)
    kernels = min(stats.kernels, len(rows) - hosted - moves)
    further = len(rows) - hosted - moves - kernels
    kinds = (
        (kernels, "kernel"),
        (further, "further kernel part"),
        (moves, "move"),
        (hosted, "host op"),
    )
    parts = ", ".join(counted(*kind) for kind in kinds if kind[0])
    start = f" Starting an inference takes {stats.start_cycles:,} cycles more."
    return (
        counted(len(rows), "row")
        + f": {parts}" * bool(parts)
        + "."
        + start * bool(stats.start_cycles)
    )


def _at_peak(profile: Profile, layer: str) -> list[Occupancy]:
    """The buffers that are in use when most bytes are: while `layer` runs, if it is given."""
    nest = next((nest for nest in profile.nests if layer in nest.layers), None)
    among = [
        b for b in profile.sketch.buffers if not nest or (b.start < nest.end and b.end > nest.start)
    ]
    changes = sorted(step for b in among for step in ((b.start, b.size), (b.end, -b.size)))
    held, most, when = 0, 0, 0.0
    for time, size in changes:
        if (held := held + size) > most:
            most, when = held, time
    return sorted((b for b in among if b.start <= when < b.end), key=lambda b: -b.size)


def _covered(buffers: Sequence[Occupancy]) -> int:
    """Bytes count once where a result overwrites its input."""
    covered = end = 0
    for buffer in sorted(buffers):
        start = max(buffer.address, end)
        end = max(end, buffer.address + buffer.size)
        covered += max(end - start, 0)
    return covered


def _buffers(profile: Profile, buffers: Sequence[Occupancy]) -> Table:
    whole = max(sum(buffer.size for buffer in buffers), 1)
    sizes = [
        (Cell(name_of(profile.kernels[b.kernel]), note=f"for a {plots.shape_of(b)} tensor"), b.size)
        for b in buffers[:SHOWN_BUFFERS]
    ]
    if rest := buffers[SHOWN_BUFFERS:]:
        sizes.append((Cell(f"({len(rest):,} more)"), sum(buffer.size for buffer in rest)))
    rows = [
        (name, number(size, byte_size(size)), Cell(share(size, whole), size, bar=size / whole))
        for name, size in sizes
    ]
    return Table([Column("First used by"), Column("Size", True), Column("Share", True)], rows)


def _declined(remarks: Sequence[Remark]) -> Table:
    missed = [(remark, remark.reason) for remark in remarks if remark.reason]
    missed.sort(key=lambda pair: not pair[1].startswith("not fused"))
    rows = [(Cell(short_name(r.layer)), Cell(r.rule), Cell(reason)) for r, reason in missed]
    return Table([Column("Layer"), Column("Rule"), Column("Reason")], rows)
