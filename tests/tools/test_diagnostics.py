import pytest

GOOD = "func.func @good() {\n  return\n}\n"
BAD = "func.func @bad() {\n  %y = graph.neg %x : tensor<f32> NOTE\n}\n"


@pytest.fixture
def opt(cli, tmp_path):
    def run(parts, *flags):
        (path := tmp_path / "t.mlir").write_text("// -----\n".join(parts))
        return cli("npuc-opt", path, "--split-input-file", *flags)

    return run


def test_a_failing_part_is_reported_at_its_line_and_the_others_still_run(opt):
    status, out, err = opt([GOOD, BAD, GOOD])
    assert (status, out.count("@good")) == (1, 2)
    assert "t.mlir:6:18: error: %x is not defined" in err


def test_an_expected_error_passes(opt):
    parts = [GOOD, BAD.replace("NOTE", "// expected-error {{not defined}}")]
    assert opt(parts, "--verify-diagnostics").status == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BAD.replace("NOTE", ""), "unexpected error"),
        (BAD.replace("NOTE", "// expected-error {{another cause}}"), "unexpected error"),
        (BAD.replace("NOTE", "// expected-error @+1 {{not defined}}"), "unexpected error"),
        ("// expected-error @below {{anything}}\n" + GOOD, ":2:1: error: the expected error did"),
        ("// expected-error no braces\n" + GOOD, "needs {{text}}"),
    ],
)
def test_any_other_outcome_fails(opt, text, message):
    status, _, err = opt([text], "--verify-diagnostics")
    assert status == 1
    assert message in err


def test_a_failure_leaves_the_output_alone(opt, tmp_path):
    (output := tmp_path / "out.mlir").write_text("precious")
    assert opt([GOOD, BAD], "-o", output).status == 1
    assert output.read_text() == "precious"
