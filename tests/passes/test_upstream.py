"""Each test in upstream.txt has a counterpart, marked by a comment like `Upstream: glow CSE`."""

import re
from pathlib import Path

HERE = Path(__file__).parent


def listed():
    lines = (HERE / "upstream.txt").read_text().splitlines()
    return {line for line in lines if not line.startswith("#")}


def marked():
    found = set()
    for path in (*HERE.parent.rglob("*.mlir"), *HERE.parent.rglob("*.py")):
        text = path.read_text(encoding="utf-8", errors="replace")
        for source, names in re.findall(r"(?://|#) Upstream: (\w+) (.+)", text):
            found.update(f"{source} {name}" for name in names.split())
    return found


def test_every_upstream_test_has_a_counterpart():
    assert sorted(listed() - marked()) == []


def test_every_mark_names_an_upstream_test():
    assert sorted(marked() - listed()) == []
