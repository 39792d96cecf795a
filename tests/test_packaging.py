import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
NOT_PACKAGED = {"tests", "docs", "examples", "benchmarks", "build", "dist", "npuc.egg-info"}


def source_files():
    folders = [p for p in ROOT.iterdir() if p.name not in NOT_PACKAGED and p.name[0] != "."]
    inner = [p for folder in folders for p in folder.rglob("*") if "__pycache__" not in p.parts]
    files = [*inner, *ROOT.glob("*.py"), ROOT / "py.typed"]
    return {path.relative_to(ROOT).as_posix() for path in files if path.is_file()}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    source, output = tmp_path_factory.mktemp("my-clone"), tmp_path_factory.mktemp("dist")
    for name in (*source_files(), "pyproject.toml", "README.md", "LICENSE"):
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, source / name)
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", output, source]
    subprocess.run(command, check=True, capture_output=True, cwd=output)
    with zipfile.ZipFile(next(output.glob("*.whl"))) as archive:
        yield archive


def test_the_wheel_holds_every_source_and_data_file_under_one_name(wheel):
    packaged = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert packaged == {f"npuc/{name}" for name in source_files()}


def test_the_wheel_runs_a_model_outside_the_checkout(wheel, network, tmp_path):
    wheel.extractall(site := tmp_path / "site")
    script = (
        "import npuc, npuc.tools.main; print(npuc.__file__, flush=True); npuc.tools.main.main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, "run", network, "--report", "report.html"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(str(site))
    assert "agree with the unoptimised graph" in done.stdout
