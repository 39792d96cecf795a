"""A rule, which joins the default pipeline, and a pass, which gets a flag of its own."""

import sys
from collections import Counter

from npuc.extend import Op, Options, Outcome, Rewriter, compiler_pass, graph, producer, rule
from xdsl.dialects.builtin import ModuleOp


@rule("drop-sign-before-cos", graph.Cos, exactness="rounding")
def drop_sign_before_cos(op: Op, b: Rewriter) -> Outcome:
    """cos(-x) = cos(|x|) = cos(x)."""
    inner = producer(op.x, graph.Neg) or producer(op.x, graph.Abs)
    return None if inner is None else b.like(op, inner.x)


@compiler_pass("count-ops")
def count_ops(module: ModuleOp, options: Options, *, top: int = 5) -> None:
    """Print the most frequent ops to stderr."""
    counts = Counter(op.name for op in module.walk() if isinstance(op, Op))
    for name, count in counts.most_common(top):
        print(f"{count} x {name}", file=sys.stderr)
