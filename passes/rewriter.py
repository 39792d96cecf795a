"""The builder that a rule is handed. What it builds reaches the IR only if the rule succeeds."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from itertools import count
from typing import Any, TypeVar, cast

from xdsl.ir import Block, BlockArgument, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint
from xdsl.rewriter import Rewriter as Edits

from ..dialects import graph as g
from ..dialects.graph import Array, Builder, Op, Value
from ..dialects.locations import absorb, set_hint
from .dead import erase_dead, free_weights
from .options import Options
from .walking import ops_of

OpT = TypeVar("OpT", bound=Op)

COPY_BYTES = 2**17
"""The most that a rule may add to a model by copying or repeating a constant."""


def stored_bytes(op: object) -> int:
    """What an op's data takes in a file."""
    if type(op) is not g.Constant:
        return 0
    array = op.array
    return array.itemsize if g.compact(array).size == 1 else array.nbytes


class _Positions(dict[Operation, int]):
    """The order of a block. An op that came later shares the number of the op after it."""

    def __missing__(self, op: Operation) -> int:
        new, known = [op], op.next_op
        while known is not None and known not in self:
            new.append(known)
            known = known.next_op
        if known is None:
            raise KeyError(op)
        self.update(dict.fromkeys(new, self[known]))
        return self[known]


class Rewriter(Builder):
    """Builds before the root, in one block."""

    rewriter: PatternRewriter
    """The walker's own, through which every edit goes."""

    def __init__(self, block: Block, options: Options) -> None:
        super().__init__(block)
        self.home, self.options = block, options
        self.created: dict[Op, Operation] = {}
        """The ops that wait for `commit`, in order, each with the op that it goes before."""
        self.replaced: list[tuple[Value, Value]] = []
        self.grown_bytes = 0
        self._seen: dict[Hashable, Op] = {}
        self._positions: _Positions | None = None

    # For rules.

    def insert(self, op: Op) -> Sequence[Value]:
        assert self.before is not None
        op.location = self.location or op.location
        if isinstance(self.before, Op) and self.before in self.created:
            waiting = list(self.created.items())
            waiting.insert(list(self.created).index(self.before), (op, self.created[self.before]))
            self.created = dict(waiting)
        else:
            self.created[op] = self.before
        return op.outputs

    def build_after(self, value: Value) -> None:
        """Build from now on right after `value` is made, and so before all its readers."""
        owner = value.owner
        if isinstance(owner, Op) and owner in self.created:
            self.before = self.created[owner]
        else:
            self.before = owner.next_op if isinstance(owner, Operation) else owner.first_op

    def replace(self, old: Value, new: Value) -> None:
        """Also replace a value that is not the root's. `new` must come before its readers."""
        self.replaced.append((old, new))

    def align(self, new: Value, alignment: Sequence[int]) -> Value:
        """A value that this rule built, with an alignment. It takes the place of `new`."""
        if new.type.alignment == tuple(alignment):
            return new
        return Edits.replace_value_with_new_type(new, new.type.with_alignment(alignment))  # pyright: ignore[reportReturnType]

    @property
    def positions(self) -> dict[Operation, int]:
        if self._positions is None:
            self._positions = _Positions(zip(ops_of(self.home), count()))
        return self._positions

    def comes_before(self, first: Operation, second: Operation) -> bool:
        """Whether `first` is known to be the earlier op, in constant time."""
        in_place = first.parent is not None and second.parent is not None
        return in_place and self.positions[first] < self.positions[second]

    def twin(
        self, op: OpT, keys: Iterable[Hashable], are_alike: Callable[[OpT, OpT], bool]
    ) -> OpT | None:
        """Find an earlier op of this walk that is like `op`. A key is read if the last clashed."""
        for key in keys:
            known = cast("OpT", self._seen.setdefault(key, op))  # a key tells the op's class
            if known is op or not self.comes_before(known, op):
                self._seen[key] = op
                return None
            if are_alike(known, op):
                return known
        return None

    def array(self, value: SSAValue[Any]) -> Array | None:
        """The data of a constant on a plain type. Rules read constants only through this."""
        data = self.stored(value)
        return None if data is None or value.type.is_encoded else data

    def stored(self, value: SSAValue[Any]) -> Array | None:
        """The data of a constant; for a quantised one, its stored integers."""
        constant = value.owner
        if type(constant) is not g.Constant or (self.options.frozen and not constant.is_splat):
            return None
        return constant.array

    def uniform(self, value: SSAValue[Any]) -> Any:
        """The one number that fills a constant, or None."""
        data = self.array(value)
        if data is None or not data.size:
            return None
        first = data.item(0)
        if data.size == 1 or (data.item(-1) == first and (g.compact(data) == first).all()):
            return first
        return None

    @cached_property
    def allowed_bytes(self) -> int:
        """How much the constants may grow: enough for exporters' masks, and little beside them."""
        total = sum(map(stored_bytes, ops_of(self.home))) - self.grown_bytes
        return 2048 + total // 20 + min(total // 2, 2**19)

    def why_too_big(self, nbytes: int, *sources: Value, cap: float = COPY_BYTES) -> str | None:
        """The reason to give if `nbytes` of new constants, made of `sources`, inflate the model."""
        growth = nbytes - sum(stored_bytes(v.owner) for v in sources if v.has_one_use())
        if growth <= 0 or growth <= min(cap, self.allowed_bytes - self.grown_bytes):
            return None
        return f"the model would grow by {growth} bytes"

    # For what applies the rules.

    def start(self, root: Operation, rewriter: PatternRewriter) -> None:
        self.before, self.location, self.rewriter = root, root.location, rewriter

    def forget_walk(self) -> None:
        self._seen, self._positions = {}, None

    def discard(self) -> None:
        for op in self.created:
            op.drop_all_references()
            free_weights(op)
        self.created, self.replaced = {}, []

    def commit(self, root: Operation, pairs: Sequence[tuple[Value, Value]]) -> None:
        """Put each new value in an old one's place, and erase what that leaves dead."""
        created, rewriter = self.created, self.rewriter
        if created:
            _inherit_predicate(created, pairs)
            pairs = self._keeping_alignment(pairs)
        self.created, self.replaced = {}, []
        for old, new in pairs:
            hint = new.name_hint
            rewriter.replace_all_uses_with(old, new)
            if type(new) is BlockArgument:
                set_hint(new, hint)  # it may be the input's name
        rewriter.notify_op_modified(root)
        # The walker takes the latest op first, so these go in from the last to the first.
        fronts: dict[Operation, Operation] = {}
        for op, before in reversed(created.items()):
            rewriter.insert(op, InsertPoint.before(fronts.get(before, before)))
            fronts[before] = op
            self.grown_bytes += stored_bytes(op)
        erased = self.erase_dead([*created, *(old.owner for old, _ in pairs), root])
        heir = pairs[0][1].owner if pairs else None
        if isinstance(heir, Op) and heir.parent is not None and type(heir) is not g.Constant:
            absorb(heir, (op for op in erased if type(op) is not g.Constant))

    def erase_dead(self, suspects: Sequence[Operation | Block]) -> list[Operation]:
        erased = erase_dead(suspects, self.rewriter)
        for op in erased:
            if type(op) is g.Constant:
                self.grown_bytes -= stored_bytes(op)
                free_weights(op)
        return erased

    def _keeping_alignment(self, pairs: Sequence[tuple[Value, Value]]) -> list[tuple[Value, Value]]:
        """A new value is aligned as the one it replaces, or else as its elementwise operand."""
        places = [(new.owner, getattr(new, "index", 0)) for _, new in pairs]
        for op in self.created:
            if op.is_elementwise and op.x.type.alignment and op.x.type.dims == op.result.type.dims:
                self.align(op.result, op.x.type.alignment)
        aligned: list[tuple[Value, Value]] = []
        for (old, new), (owner, index) in zip(pairs, places, strict=True):
            if isinstance(owner, Op) and owner in self.created:
                new = owner.outputs[index]
                if alignment := getattr(old.type, "alignment", ()):
                    stale, new = new, self.align(new, alignment)
                    aligned = [(a, new if z is stale else z) for a, z in aligned]
            aligned.append((old, new))
        return aligned


def _inherit_predicate(created: Iterable[Op], pairs: Sequence[tuple[Value, Value]]) -> None:
    """New ops are needed wherever the ops that they replace were."""
    predicates = {getattr(old.owner, "predicate", None) for old, _ in pairs}
    if len(predicates) == 1 and (predicate := predicates.pop()) is not None:
        for op in created:
            if not isinstance(op, g.Constant):
                op.predicate = predicate
