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
