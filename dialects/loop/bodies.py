"""Ops that compute one box of the result of a body of graph ops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

from xdsl.ir import SSAValue
from xdsl.irdl import region_def, traits_def
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove

from ..body import Body
from ..fields import Invalid, attribute, integer, require
from ..graph import Tensor
from ..graph.stage import fits_instruction
from ..graph.structure import print_body, verify_body
from .boxes import Boxed


class Bodied(Boxed):
    """An op with a region of primitives on whole tensors, and a box over that body's axes."""

    region = region_def("single_block")
    traits = traits_def(IsolatedFromAbove())
    layer = attribute(integer, default=0)
    """Which of its nest's `layers` it belongs to."""
    analysis: Body | None = None
    """What was last found of the body, which is checked before each use."""

    @classmethod
    def make(cls, *operands: SSAValue, body: Body | None = None, **others: Any) -> Self:
        """It takes a `block`, or a `body` that has analysed one already."""
        if body is not None:
            others["block"] = body.block
        op = super().make(*operands, **others)
        op.analysis = body
        return op

    @property
    def body(self) -> Body:
        """What follows from the ops that its region holds now."""
        block, body = self.regions[0].block, self.analysis
        if body is None or not body.describes(block):
            body = self.analysis = Body(block)
        return body

    def verify_body(self, sources: Sequence[Tensor], result: Tensor) -> None:
        verify_body(sources, self.regions)
        body = self.body
        for op in body.ops:
            require(fits_instruction(op), f"cannot hold {op.name}")
        if not result.admits(body.result.type):
            raise Invalid(f"its body yields {body.result.type}")
        self.check_box(len(body.sizes))
        whole = self.box[body.rank :] == tuple((0, size) for size in body.sizes[body.rank :])
        bare = body.anchor is not None and body.anchor.result is body.result
        require(whole or bare, "nothing may follow a partial reduction")

    def print_body(self, printer: Printer, sources: Sequence[SSAValue]) -> None:
        block = self.regions[0].block
        print_body(printer, zip(block.args, sources, strict=True), block)
