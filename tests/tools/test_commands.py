import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import npuc
import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from npuc.reports.tables import table

IMAGE = np.random.default_rng(0).standard_normal((1, 3, 128, 128), np.float32)


def rows(text):
    return {line.split("  ")[0]: line.split()[1:] for line in text.splitlines() if line}


def save(path, text):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {text}'), path)
    return path


def scores(path):
    return onnxruntime.InferenceSession(path).run(None, {"image": IMAGE})[0]


def test_optimize_in_place_shows_what_changed_and_keeps_the_results(cli, network, tmp_path):
    (path := tmp_path / "my model.onnx").write_bytes(network.read_bytes())
    status, out, _ = cli("npuc", "optimize", path, "-o", path, "--verify")
    assert status == 0
    assert rows(out)["BatchNormalization"] == ["13", "0"]
    assert rows(out)["Total"] == ["42", str(len(onnx.load(path).graph.node))]
    assert rows(out)["Size"][2:] == [f"{path.stat().st_size / 1024:.1f}".removesuffix(".0"), "KiB"]
    assert "verified on seeded inputs" in out
    np.testing.assert_allclose(scores(path), scores(network), atol=1e-5)


def test_optimize_takes_rules_to_disable_and_an_opset(cli, network, tmp_path):
    flags = "--disable", "matmul-add-to-gemm", "--opset", 20, "--remarks"
    _, out, err = cli("npuc", "optimize", network, "-o", tmp_path / "o.onnx", *flags)
    assert rows(out)["MatMul"] == ["1", "1"]
    assert onnx.load(tmp_path / "o.onnx").opset_import[0].version == 20
    assert "stem.norm: applied" in err


def test_optimize_offers_to_bind_initialisers_that_are_inputs(cli, tmp_path):
    path = save(
        tmp_path / "m.onnx",
        """g (float[2] x, float[2] w) => (float[2] y) <float[2] w = {1, 2}>
        { n = Neg(w) y = Mul(x, n) }""",
    )
    _, out, err = cli("npuc", "optimize", path, "-o", tmp_path / "o.onnx")
    assert rows(out)["Neg"] == ["1", "1"]
    assert "such as 'w'" in err and "--bind-inputs" in err
    _, out, err = cli("npuc", "optimize", path, "-o", tmp_path / "o.onnx", "--bind-inputs")
    assert (rows(out)["Neg"], err) == (["1", "0"], "")
    assert npuc.evaluate(npuc.load(path), {"x": [1, 1]})["y"].tolist() == [-1, -2]


def test_a_compiled_program_runs_again_from_its_file(cli, network, tmp_path):
    program, inputs, outputs = (tmp_path / name for name in ("p.mlir", "in.npz", "out.npz"))
    np.savez(inputs, image=IMAGE)
    status, summary, _ = cli("npuc", "compile", network, "--sram", "96K", "-o", program)
    assert status == 0 and cli("npuc", "run", program).out.startswith(summary)
    _, out, _ = cli("npuc", "run", program, "--inputs", inputs, "--outputs", outputs, "--json")
    np.testing.assert_allclose(np.load(outputs)["scores"], scores(network), atol=1e-5)
    direct = json.loads(cli("npuc", "run", network, "--sram", "98304", "--json").out)
    assert json.loads(out)["stats"] == direct["stats"]
    assert json.loads(out)["kernels"] == direct["kernels"]
    assert direct["target"]["sram"] == 98304
    assert "already scheduled" in cli("npuc", "run", program, "--sram", "32K").err


def test_run_names_the_costliest_layers_and_what_fusion_saved(cli, network):
    data = json.loads(cli("npuc", "run", network, "--json", "--compare-unfused").out)
    _, out, _ = cli("npuc", "run", network, "--compare-unfused")
    costliest = max(data["kernels"], key=lambda kernel: kernel["cycles"])
    assert {kernel["layer"] for kernel in data["kernels"]} >= {"stem", "block1.depthwise"}
    top = out.splitlines()[3]
    assert top.startswith(costliest["layer"]) and top.endswith(costliest["cause"])
    unfused, fused = data["unfused"]["cycles"], data["stats"]["cycles"]
    assert rows(out)["Cycles"][:2] == [f"{unfused:,}", f"{fused:,}"]
    assert sum(kernel["cycles"] for kernel in data["kernels"]) == pytest.approx(fused, abs=1)
    assert fused < unfused / 2
    assert "agree with the unoptimised graph" in out


def test_run_takes_dynamic_sizes_from_the_inputs_and_lists_host_ops(cli, tmp_path):
    path = save(
        tmp_path / "m.onnx",
        "g (float[n, 2, 2] x) => (float[n] file) { r = Relu(x) [det] file = Det(r) }",
    )
    np.savez(tmp_path / "in.npz", x=np.float32([[[2, -1], [0, 3]]] * 3))
    flags = "--inputs", tmp_path / "in.npz", "--outputs", tmp_path / "out"
    assert "Det: det" in cli("npuc", "run", path, *flags).out
    np.testing.assert_allclose(np.load(tmp_path / "out")["file"], [6] * 3, rtol=1e-6)
    assert "--shape" in cli("npuc", "run", path).err
    assert cli("npuc", "run", path, "--shape", "x=5x2x2").status == 0


@pytest.mark.parametrize(
    ("graph", "ending"),
    [
        (
            "(float[2, 6] x, int64[2] s) => (float[3, 4] y) <int64[2] s = {3, 4}> "
            "{ y = Reshape(x, s) }",
            ("exactly.", "are equal"),
        ),
        (
            "(float[9] x) => (float[9] y, float[9] z) { y = RandomNormalLike(x) z = Relu(x) }",
            ("proves nothing of 'y' (random).", "are equal, given the same random draws"),
        ),
        (
            "(float[9] x) => (float[9] y) { e = Exp(x) n = Neg(e) y = Sqrt(n) }",
            ("a comparison proves nothing of 'y' (all NaN).", "proves nothing of 'y' (all NaN)"),
        ),
    ],
    ids=["default", "random", "nan"],
)
def test_a_check_keeps_defaults_and_says_what_it_cannot_prove(cli, tmp_path, graph, ending):
    path = save(tmp_path / "m.onnx", f"g {graph}")
    for command in (["run", path], ["optimize", path, "-o", path, "--verify"]):
        status, out, _ = cli("npuc", *command)
        assert status == 0 and out.rstrip().endswith(ending)


def test_the_trace_has_a_track_for_each_queue_with_no_overlaps(cli, network, tmp_path):
    data = json.loads(cli("npuc", "run", network, "--trace", tmp_path / "t.json", "--json").out)
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    assert set(tracks.values()) == {"load", "store", "mac", "vector"}
    ends = []
    for track in tracks:
        spans = [
            (e["ts"], e["ts"] + e["dur"]) for e in events if (e["ph"], e.get("tid")) == ("X", track)
        ]
        assert all(a[1] <= b[0] + 1e-9 for a, b in pairwise(spans))
        ends.append(spans[-1][1])
    assert max(ends) / 1e3 == pytest.approx(data["milliseconds"], rel=0.01)


def test_names_stay_text_in_a_table():
    assert table([("[red]\x1b[2J", 1000), ("卷积", 1)], "<>").splitlines() == [
        "[red]\\x1b[2J  1,000",
        "卷积              1",
    ]


def test_long_work_shows_progress_on_a_terminal():
    script = """if True:
        import sys
        from npuc.tools import terminal
        terminal.PATIENCE_SECONDS = 0
        with terminal.progress("reading [red]"):
            sys.stdin.read()
    """
    ours, theirs = pty.openpty()
    command, env = [sys.executable, "-P", "-c", script], os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=theirs, env=env) as child:
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while b"reading" not in shown:
                shown += os.read(ours, 1000)
    os.close(ours)
    assert b"reading [red]" in shown
    assert child.returncode == 0


@pytest.mark.parametrize(
    ("tool", "arguments", "unwanted"),
    [
        ("main.npuc", "optimize {} -o o.onnx", "npuc.lowering npuc.simulator npuc.formats.text"),
        ("main.npuc", "compile {} -o o.mlir", "npuc.reports.pages"),
        ("opt.opt", "{} -o o.mlir", "npuc.lowering npuc.passes.rule"),
    ],
)
def test_a_command_imports_only_what_it_needs(network, tmp_path, tool, arguments, unwanted):
    script = (
        f"import sys; from npuc.tools import main, opt; {tool}(sys.argv[1:]); print(*sys.modules)"
    )
    command = [sys.executable, "-c", script, *(a.format(network) for a in arguments.split())]
    loaded = subprocess.check_output(command, cwd=tmp_path, text=True).split()
    assert not {*unwanted.split(), "rich", "jinja2", "tflite"}.intersection(loaded)


def test_ir_is_utf8_in_any_locale():
    text = 'func.func @"größe"() { return }'.encode()
    env = os.environ | {"PYTHONIOENCODING": "ascii"}
    tool = Path(sys.executable).with_name("npuc-opt")
    assert "größe" in subprocess.check_output(tool, input=text, env=env).decode()
