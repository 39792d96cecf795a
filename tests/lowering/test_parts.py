"""The scheduler's count of what each turn reads, against a count of every place."""

import random
from collections import Counter

from npuc.dialects.graph import Window
from npuc.lowering.plan_schedule.parts import lengths
from npuc.passes.analysis.mosaic import Span


def test_lengths_agree_with_counting_each_turn():
    pick = random.Random(0).randint
    for _ in range(3000):
        window = Window(0, pick(0, 3), pick(-5, 5), pick(1, 9), pick(1, 3))
        window = window if pick(0, 3) else Window(0)
        span = Span(pick(0, 12), pick(1, 3), pick(0, 30), 0)
        turns = range(pick(-6, 3), pick(0, 60), pick(1, 7))
        places = [span.start + k * span.step for k in range(span.count)]
        reads = (range(*window.span(turn, turn + turns.step)) for turn in turns)
        expected = Counter(filter(None, (sum(x in read for x in places) for read in reads)))
        found = Counter(n for n, times in lengths(window, span, turns) for _ in range(times))
        assert found == expected, (window, span, turns)


def test_lengths_take_no_time_for_each_turn():
    found = lengths(Window(0, 1, -1, 3), Span(0, 1, 10**12, 0), range(10**12))
    assert dict(found) == {2: 2, 3: 10**12 - 2}
