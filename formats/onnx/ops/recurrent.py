"""LSTM, GRU and RNN are one graph op each, in and out."""

from __future__ import annotations

from collections.abc import Sequence

from ....dialects import graph as g
from ....dialects.fields import integer, require
from ....dialects.graph.recurrent import OPTIONAL
from ..arithmetic import Known, Operand
from ..emitter import Emitter, Written, exporter
from ..node import Node, importer, supported

_KINDS: dict[str, type[g.Recurrent]] = {"LSTM": g.Lstm, "GRU": g.Gru, "RNN": g.Rnn}
_SAME = (
    *("direction", "activations", "activation_alpha", "activation_beta"),
    *("clip", "input_forget", "linear_before_reset"),
)
"""The attributes that have one name here and there."""


def _is_zero(x: Operand) -> bool:
    if type(x) is Known:
        return not x.is_symbolic and not g.compact(x.array).any()
    while isinstance(x.owner, g.Expand | g.Slice | g.Reshape | g.Tile):
        x = x.owner.x
    array = g.array_of(x)
    return array is not None and not g.compact(array).any()


@importer(*_KINDS)
def _recurrent(n: Node) -> Sequence[g.Value]:
    if n.graph.is_narrowed:
        require(getattr(n.of_any_type(0).type, "rank", 3) == 3, "its input must have rank 3")
    return recurrent_layer(n, _KINDS[n.kind], [n.input(index) for index in range(3)])


def recurrent_layer(
    n: Node, kind: type[g.Recurrent], operands: Sequence[g.Value], **attrs: object
) -> Sequence[g.Value]:
    """A first state of zeros, which exporters spell out, goes without saying."""
    optional = {name: n.operand(k) for k, name in enumerate(OPTIONAL, 3) if n.has(k)}
    given = {name: x for name, x in optional.items() if name not in ("h", "c") or not _is_zero(x)}
    attrs |= n.given(kind, *(name for name in _SAME if name in kind.fields), batch_first="layout")
    hidden = operands[2].type.dims[-1:]
    supported(not hidden or isinstance(hidden[0], int), "needs a known hidden size")
    supported(not hidden or n.get("hidden_size", integer, *hidden) in hidden, "has two sizes")
    return n.b.many(kind, *operands, *map(n.b.value, given.values()), given=list(given), **attrs)


@exporter(g.Recurrent)
def _export(op: g.Recurrent, e: Emitter) -> Written:
    kind = next(name for name, known in _KINDS.items() if isinstance(op, known))
    require(not op.attrs.get("rounds_state"), "ONNX has no LSTM that rounds its state")
    given = dict(zip(op.given, op.inputs[3:], strict=True))
    attributes = {name: value for name, value in op.attrs.items() if name in _SAME}
    if op.batch_first:
        e.require(14, f"a {kind} whose batch comes first")
        attributes["layout"] = 1
    operands = *op.inputs[:3], *map(given.get, OPTIONAL)
    hidden_size = op.inputs[2].type.dims[2]
    return e.nodes(kind, len(op.results), *operands, hidden_size=hidden_size, **attributes)
