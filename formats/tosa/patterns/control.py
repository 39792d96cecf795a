"""Branches, and loops whose turns the data decides. Both need TOSA's control-flow extension."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import Block, Region

from ....dialects import graph as g
from ....dialects import tosa
from ....dialects.fields import integer
from ....dialects.graph.integer_ops import limits
from ..conversion import Conversion, converts
from ..layout import Laid, constant, row_major
from ..storage import BOOL, I32, I64, tensor_type
from .movement import gathered


def _copies(op: g.Control) -> list[Block]:
    """Its blocks, to convert. The walker has yet to visit the ops in its own."""
    return [region.clone().block for region in op.regions]


def _inside(block: Block, outer: Sequence[Laid]) -> tuple[Conversion, list[Laid]]:
    """Start on a region. It takes an argument for each of these but the constants."""
    inner = Conversion(block)
    return inner, [x if x.array is not None else inner.argument(x) for x in outer]


def _closed(inner: Conversion, results: Sequence[Laid]) -> Region:
    inner.finish(tosa.Yield.create(operands=list(map(inner.value, results))))
    block = inner.block
    return Region(block.parent.detach_block(block) if block.parent else block)


def _built(
    b: Conversion, kind: tosa.Kind, operands: Sequence[Laid], like: Sequence[Laid], *regions: Region
) -> list[Laid]:
    types = [tensor_type(x.dtype, x.shape) for x in like]
    op = kind.create(operands=list(map(b.value, operands)), result_types=types, regions=regions)
    b.insert(op)
    return [
        Laid(x.shape, x.dtype, row_major(x.rank), y) for x, y in zip(like, op.results, strict=True)
    ]


@converts(g.If)
def branch(op: g.If, b: Conversion, condition: Laid, *operands: Laid) -> Sequence[Laid]:
    regions, results, start = list[Region](), list[Laid](), 0
    for block in _copies(op):
        old = block.args
        inner, arguments = _inside(block, operands)
        for k, argument in enumerate(old, start):
            inner.bind(argument, arguments[k], b.spans[op.inputs[k + 1]])
        results, start = inner.run(), start + len(old)
        regions.append(_closed(inner, results))
    passed = [b.reshape(condition, ()), *(x for x in operands if x.array is None)]
    return _built(b, tosa.CondIf, passed, results, *regions)


@converts(g.Loop)
def loop(op: g.Loop, b: Conversion, *operands: Laid) -> Sequence[Laid]:
    """It carries the turn, the graph's carried values, and whatever else its regions read."""
    limit, bound = operands[: op.limit is not None], operands[op.limit is not None :]
    state, fixed = [constant(0, I64), *bound[: op.carried]], [*bound[op.carried :], *limit]
    passed = [*state, *(x for x in fixed if x.array is None)]

    def start(block: Block) -> tuple[Conversion, list[Laid], list[Laid]]:
        inner = Conversion(block)
        changing = list(map(inner.argument, state))
        return inner, changing, [x if x.array is not None else inner.argument(x) for x in fixed]

    test, (turn, *carried), others = start(Block([g.Yield.create()]))
    ends = [*others[len(others) - len(limit) :]]
    ends += [] if op.most_turns is None else [constant(integer(op.most_turns), I64)]
    # A `while` loop is exported with the greatest i64 as its limit.
    ends = [x if x.array is None else constant(x.array.clip(0, limits(I32)[1])) for x in ends]
    goes_on = test.reshape(carried[0], ()) if op.conditional else constant(True)
    for end in ends:
        is_before = test(tosa.Greater, test.reshape(end, ()), turn, dtype=BOOL)
        goes_on = test(tosa.LogicalAnd, goes_on, is_before)

    (block,) = _copies(op)
    old = block.args
    body, (turn, *carried), others = start(block)
    rows = [gathered(body, x, turn) for x in others[: op.scanned]]
    for argument, new in zip(old, (turn, *carried, *rows, *others[op.scanned :]), strict=False):
        body.bind(argument, new)
    following = [*body.run(), *(x for x in others if x.array is None)]
    regions = _closed(test, [goes_on]), _closed(body, [body(tosa.Add, turn, 1), *following])
    return _built(b, tosa.WhileLoop, passed, passed, *regions)[1 : len(state)]
