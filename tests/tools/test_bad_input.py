"""Each mistake gets one short message, a failing status, and no change to any file."""

import io
import os
import pickle
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from npuc.targets.machine import PRESETS


def model(body, inputs="float[2] x", outputs="float[2] y"):
    text = f'<ir_version: 8, opset_import: ["": 17]> g ({inputs}) => ({outputs}) {{ {body} }}'
    return onnx.parser.parse_model(text)


def with_external_weights(location):
    proto = model("y = Add(x, w)")
    weights = proto.graph.initializer.add(name="w", data_type=1, dims=[2], data_location=1)
    weights.external_data.add(key="location", value=location)
    return proto


def npz(**arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


GOOD = model("y = Relu(x)").SerializeToString()
FILES = {
    "good.onnx": GOOD,
    "good.pt": GOOD,
    "out.onnx": b"precious",
    "out.mlir": b"precious",
    "empty.onnx": b"",
    "empty.mlir": b"",
    "comment.mlir": b"// nothing",
    "cut.onnx": GOOD[:-20],
    "cut.tflite": b"\x1c\0\0\0TFL3\x14\0",
    "page.onnx": b"<!doctype html><title>Not found</title>",
    "lfs.onnx": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n",
    "zip.onnx": npz(x=1),
    "tflite.onnx": b"\x1c\0\0\0TFL3",
    "onnx.tflite": GOOD,
    "latin.mlir": "// é".encode("latin-1"),
    "cycle.onnx": model("a = Add(x, y) y = Relu(a)"),
    "mixed.onnx": model("y = Add(x, i)", "float[2] x, int64[2] i"),
    "orphan.onnx": with_external_weights("absent.data"),
    "short.onnx": with_external_weights("short.data"),
    "short.data": b"1234",
    "prying.onnx": with_external_weights("../elsewhere.data"),
    "misnamed.npz": npz(xx=np.zeros(2, np.float32)),
    "lacking.npz": npz(),
    "long.npz": npz(x=np.zeros(3, np.float32)),
    "double.npz": npz(x=np.zeros(2)),
    "objects.npz": npz(x=np.array([{}, {}])),
    "pickle.npz": pickle.dumps({"x": [1.0, 2.0]}),
    "cut.npz": npz(x=np.zeros(2, np.float32))[:-30],
    "typo.toml": PRESETS["edge"].read_bytes().replace(b"clock_mhz", b"clock_mzh"),
    "broken.py": b"import numpy\nnumpy.no_such_name\n",
    "unparsed.py": b"def f(:\n",
}
MISTAKES = {
    "npuc optimize absent.onnx -o out.onnx": "absent.onnx: no such file",
    "npuc optimize . -o out.onnx": ".: not a file",
    "npuc optimize good.pt -o out.onnx": "good.pt: the file's name must end in .onnx or",
    "npuc optimize empty.onnx -o out.onnx": "empty.onnx: the file is empty",
    "npuc optimize cut.onnx -o out.onnx": "cut.onnx: ",
    "npuc optimize page.onnx -o out.onnx": "page.onnx: ",
    "npuc optimize lfs.onnx -o out.onnx": "lfs.onnx: this is a Git LFS pointer",
    "npuc optimize zip.onnx -o out.onnx": "zip.onnx: this is a zip archive",
    "npuc optimize tflite.onnx -o out.onnx": "tflite.onnx: this is a TFLite model",
    "npuc optimize cycle.onnx -o out.onnx": "cycle.onnx: ",
    "npuc optimize mixed.onnx -o out.onnx": "mixed.onnx: ",
    "npuc optimize orphan.onnx -o out.onnx": "'absent.data' is missing",
    "npuc optimize short.onnx -o out.onnx": "'short.data' is too short",
    "npuc optimize prying.onnx -o out.onnx": "outside the model's folder",
    "npuc optimize good.onnx": "required: -o/--output",
    "npuc optimize good.onnx -o absent/o.onnx": "absent/o.onnx: cannot write: its folder does not",
    "npuc optimize good.onnx -o out.tflite": "must end in .onnx or .mlir",
    "npuc optimize good.onnx -o out.onnx --opset new": "expected a positive whole number",
    "npuc optimize good.onnx -o out.onnx --opset 999": "999",
    "npuc optimize good.onnx -o out.onnx --verfy": "did you mean '--verify'?",
    "npuc optimize good.onnx -o out.onnx --disable merge-clamp": "did you mean 'merge-clamps'?",
    "npuc optimize good.onnx -o out.onnx --shape x:2": "expected NAME=1x3x224x224",
    "npuc optimize good.onnx -o out.onnx --shape xx=2": "did you mean 'x'?",
    "npuc optimize good.onnx -o out.onnx --shape x=3": "input 'x' has shape [3]",
    "npuc optimise good.onnx -o out.onnx": "did you mean 'optimize'?",
    "npuc compile cut.tflite -o out.mlir": "cut.tflite: ",
    "npuc compile onnx.tflite -o out.mlir": "onnx.tflite: ",
    "npuc compile comment.mlir -o out.mlir": "comment.mlir: the module holds no function",
    "npuc compile good.onnx -o out.onnx": "must end in .mlir",
    "npuc compile good.onnx -o out.mlir --target egde": "did you mean 'edge'?",
    "npuc compile good.onnx -o out.mlir --target typo.toml": "typo.toml: unknown key 'clock_mzh'",
    "npuc compile good.onnx -o out.mlir --objective trafic": "did you mean 'traffic'?",
    "npuc compile good.onnx -o out.mlir --sram lots": "'lots' is not a size",
    "npuc compile good.onnx -o out.mlir --sram 1": "the least that would do",
    "npuc run good.onnx --inputs absent.npz": "absent.npz: cannot read",
    "npuc run good.onnx --inputs misnamed.npz": "misnamed.npz: unknown input 'xx'; did you mean",
    "npuc run good.onnx --inputs lacking.npz": "lacking.npz: input 'x' is missing",
    "npuc run good.onnx --inputs long.npz": "input 'x' has shape [3]; the model takes [2]",
    "npuc run good.onnx --inputs double.npz": "has type float64; the model takes float32",
    "npuc run good.onnx --inputs objects.npz": "objects.npz: not a .npz file of plain arrays",
    "npuc run good.onnx --inputs pickle.npz": "pickle.npz: not a .npz file",
    "npuc run good.onnx --inputs cut.npz": "cut.npz: not a .npz file",
    "npuc run good.onnx --trace out.mlir --report absent/r.html": "absent/r.html: cannot write",
    "npuc run good.onnx --trace out.mlir --outputs out.mlir": "two outputs to one file",
    "npuc run good.onnx --outputs good.onnx": "good.onnx: cannot write: it is the model",
    "npuc sweep good.onnx --sram 32K,lots --csv out.mlir": "'lots' is not a size",
    "npuc sweep good.onnx --remarks --csv out.mlir": "unknown flag '--remarks'",
    "npuc sweep cut.onnx --sram 32K --csv out.mlir": "cut.onnx: ",
    "npuc-opt absent.mlir -o out.mlir": "absent.mlir: cannot read",
    "npuc-opt empty.mlir -o out.mlir": "empty.mlir: the file is empty",
    "npuc-opt latin.mlir -o out.mlir": "latin.mlir: not UTF-8 text",
    "npuc-opt good.onnx --operator-fuson": "did you mean '--operator-fusion'?",
    "npuc-opt good.onnx --timng": "did you mean '--timing'?",
    "npuc-opt good.onnx -p cleanup,foldng": "did you mean 'folding'?",
    "npuc-opt good.onnx -p cleanup{": "expected PASS or PASS{key=value}",
    "npuc-opt good.onnx --lower-to-loop=srm=1K": "did you mean 'sram'?",
    "npuc-opt good.onnx --lower-to-loop=sram": "'sram' needs a value",
    "npuc-opt good.onnx --cleanup=lossy=yes": "'lossy' must be true or false",
    "npuc-opt good.onnx --lower-to-npu -o out.onnx": "save a lowered program as .mlir",
    "npuc-opt good.onnx --load-plugin absent.py": "plug-in absent.py: no such file",
    "npuc-opt good.onnx --load-plugin broken.py": "plug-in broken.py:2 failed to load: Attribute",
    "npuc-opt good.onnx --load-plugin unparsed.py": "plug-in unparsed.py failed to load: Syntax",
}


def snapshot():
    return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@pytest.mark.parametrize(("line", "message"), MISTAKES.items(), ids=MISTAKES)
def test_mistake(cli, tmp_path, monkeypatch, line, message):
    monkeypatch.chdir(tmp_path)
    for name, data in FILES.items():
        Path(name).write_bytes(data if isinstance(data, bytes) else data.SerializeToString())
    before = snapshot()
    status, out, err = cli(*line.split())
    assert (status, out) == (1, "")
    assert message in err
    assert err.count("\n") == 1 and len(err) < 300
    assert snapshot() == before


def test_a_small_file_that_claims_a_terabyte_is_refused_under_a_cap_on_memory(tmp_path):
    shape = "float[524288, 524288]"
    onnx.save(model("y = Relu(x)", f"{shape} x", f"{shape} y"), tmp_path / "huge.onnx")
    done = subprocess.run(
        [Path(sys.executable).with_name("npuc"), "run", tmp_path / "huge.onnx"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31)),
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert "huge.onnx" in done.stderr and "above the limit of 64 GiB" in done.stderr
    assert "Traceback" not in done.stderr
