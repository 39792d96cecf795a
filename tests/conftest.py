import runpy
from pathlib import Path
from typing import NamedTuple

import pytest
from npuc.tools import main, opt, process


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run `npuc` or `npuc-opt` in this process. Any error but a user's is raised."""

    def run(name, *arguments):
        command = {"npuc": main.npuc, "npuc-opt": opt.opt}[name]
        status = process.guarded(command, list(map(str, arguments)))
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def network(tmp_path_factory):
    """The example network's ONNX file."""
    build = runpy.run_path(str(Path(__file__).parent.parent / "examples" / "network.py"))["build"]
    path = tmp_path_factory.mktemp("example") / "network.onnx"
    path.write_bytes(build().SerializeToString())
    return path
