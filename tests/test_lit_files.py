"""FileCheck passes over a misspelt directive or an unused prefix in silence, so look for them."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
SUFFIX = r"(-(NEXT|SAME|NOT|DAG|LABEL|EMPTY|COUNT-\d+))?(\{LITERAL\})?"
NOT_CHECKS = {"RUN", "NO-RUN", "COM", "REQUIRES", "XFAIL", "UNSUPPORTED"}


def unread_directives(text):
    runs = " ".join(re.findall(r"// RUN:(.*)", text))
    listed = re.findall(r"--check-prefix(?:es)?[ =]([\w,-]+)", runs)
    prefixes = [prefix for names in listed for prefix in names.split(",")]
    if len(re.findall(r"(?i)\bfilecheck\b", runs)) > len(listed):
        prefixes.append("CHECK")
    known = re.compile(f"({'|'.join(prefixes)}){SUFFIX}")
    found = re.findall(r"^\s*// ?([A-Z][A-Z0-9_-]{2,}(?:\{\w+\})?):", text, re.MULTILINE)
    colonless = re.findall(r"^\s*// ?(CHECK[A-Z-]*) ", text, re.MULTILINE)
    return {word for word in found if word not in NOT_CHECKS and not known.fullmatch(word)}.union(
        colonless
    )


def test_the_search_finds_each_kind_of_slip():
    text = "// RUN: x | filecheck %s\n// CHECK-NXT: a\n// OTHER: b\n// CHECK-NOT c\n// CHECK: d"
    assert unread_directives(text) == {"CHECK-NXT", "OTHER", "CHECK-NOT"}


def test_every_directive_is_read():
    paths = [*ROOT.glob("tests/**/*.mlir"), *ROOT.glob("examples/**/*.mlir")]
    unread = {str(path): words for path in paths if (words := unread_directives(path.read_text()))}
    assert not unread
