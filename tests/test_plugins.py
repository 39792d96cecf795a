"""A plug-in changes the whole process, so each of these tests starts its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parent.parent / "examples" / "plugins"
WRONG_RULE = """
from npuc.extend import graph, producer, rule

@rule("drop-sign-before-sin", graph.Sin)
def drop(op, b):
    inner = producer(op.x, graph.Neg)
    return inner and b.like(op, inner.x)
"""


def run(folder, tool, *arguments):
    command = [Path(sys.executable).with_name(tool), *arguments]
    env = os.environ | {"PYTHONPATH": str(folder)}
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


def announce(folder, module):
    (info := folder / "my_ops-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: my-ops\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[npuc.plugins]\nmine = {module}\n")


def test_an_installed_plugin_loads_by_itself_in_every_worker(tmp_path):
    shutil.copy(EXAMPLES / "snake.py", tmp_path)
    announce(tmp_path, "snake")
    done = run(tmp_path, "npuc", "sweep", EXAMPLES / "snake.mlir", "--sram", "4K,8K")
    assert (done.returncode, done.stderr) == (0, "")
    assert "host" not in done.stdout


def test_threads_that_ask_for_one_plugin_run_it_once(tmp_path):
    (tmp_path / "slow.py").write_text("import time; time.sleep(0.1); print('ran')")
    script = """import concurrent.futures, npuc
list(concurrent.futures.ThreadPoolExecutor(4).map(npuc.load_plugin, ["slow.py"] * 4))"""
    assert run(tmp_path, "python", "-c", script).stdout == "ran\n"


def test_a_broken_installed_plugin_is_named(tmp_path):
    announce(tmp_path, "absent_module")
    done = run(tmp_path, "npuc-opt", "--list-passes")
    assert done.returncode == 1
    assert done.stderr.startswith("error: plug-in 'mine' (absent_module) failed to load: Module")


def test_a_plugin_that_fails_later_is_named_with_its_line(tmp_path):
    source = (EXAMPLES / "snake.py").read_text().replace("np.sin", "np.sine")
    (tmp_path / "snake.py").write_text(source)
    done = run(tmp_path, "npuc", "run", EXAMPLES / "snake.mlir", "--load-plugin", "snake.py")
    assert done.returncode == 1
    assert f"snake.py:{source.count(chr(10))} failed: AttributeError" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_plugin_that_returns_nonsense_is_named(tmp_path):
    (tmp_path / "wrong.py").write_text(WRONG_RULE.replace("b.like(op, inner.x)", "True"))
    done = run(tmp_path, "npuc", "run", EXAMPLES / "even_functions.mlir", "--load-plugin=wrong.py")
    assert done.returncode == 1
    assert "wrong.py" in done.stderr and "Traceback" not in done.stderr


def test_an_op_whose_result_would_only_broadcast_is_named(tmp_path):
    source = (EXAMPLES / "snake.py").read_text().replace("return x +", "return x.max() #")
    (tmp_path / "snake.py").write_text(source)
    done = run(tmp_path, "npuc", "run", EXAMPLES / "snake.mlir", "--load-plugin", "snake.py")
    assert "the op example.snake computes the shape [], not [" in done.stderr


def test_a_wrong_rule_is_caught_and_nothing_is_written(tmp_path):
    (tmp_path / "wrong.py").write_text(WRONG_RULE)
    given = EXAMPLES / "even_functions.mlir", "--load-plugin", "wrong.py"
    done = run(tmp_path, "npuc", "optimize", *given, "-o", "out.onnx", "--verify")
    assert "rule 'drop-sign-before-sin' on 'odd', changes the results" in done.stderr
    done = run(tmp_path, "npuc", "run", *given, "--outputs", "out.npz")
    assert "disagrees with the unoptimised graph" in done.stderr
    assert not list(tmp_path.glob("out.*"))


def test_an_op_with_no_meaning_is_named(tmp_path):
    (tmp_path / "snake.py").write_text(
        (EXAMPLES / "snake.py").read_text().replace("evaluate", "run")
    )
    done = run(tmp_path, "npuc", "run", EXAMPLES / "snake.mlir", "--load-plugin", "snake.py")
    assert done.stderr == "error: the op example.snake defines neither `evaluate` nor `decompose`\n"


def test_a_plugins_onnx_mappings_win_over_those_that_load_later(tmp_path):
    script = """import npuc, onnx.parser
from npuc.extend import exporter, graph, importer
from npuc.formats.onnx import count_ops

importer("Relu", "Resize")(lambda n: n.b(graph.Neg, n.input(0)))
exporter(graph.Neg)(lambda op, e: e.node("Abs", op.x))
text = '<ir_version: 8, opset_import: ["": 17]> g (float[2] x) => (float[2] z) {'
onnx.save(onnx.parser.parse_model(text + "y = Relu(x) z = Resize(y) }"), "a.onnx")
npuc.save(npuc.load("a.onnx"), "b.onnx")
print(dict(count_ops("b.onnx")))"""
    assert run(tmp_path, "python", "-c", script).stdout == "{'Abs': 2}\n"


def test_the_rare_onnx_families_leave_the_common_ops_alone(tmp_path):
    script = """from npuc.dialects import graph as g
from npuc.formats.onnx import ops
from npuc.formats.onnx.ops.table import own_node

load, waited = ops.load_rare_families, []
ops.load_rare_families = lambda: waited.append(True)

def found(find, *key):
    waited.clear()
    return find(*key), bool(waited)

kinds = [kind for kind in g.OPS.values() if not found(ops.exporters_for, kind, False)[1]]
names = [*ops.IMPORTERS, *filter(None, map(own_node, g.OPS.values()))]

def mappings():
    readers = {name: ops.importer_for(name, 29) for name in names}
    return readers | {kind.name: ops.exporters_for(kind, False) for kind in kinds}

before = mappings()
load()
print([key for key, after in mappings().items() if after != before[key]])"""
    assert run(tmp_path, "python", "-c", script).stdout == "[]\n"
