import sys
from collections import namedtuple

import pytest

from surrograph._cli import main

Run = namedtuple("Run", "status out err")


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Run a command line in an empty folder. `@name` stands for a function of `sources`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(line, *more):
        try:
            status = main([*line.replace("@", "tests.cli.sources:").split(), *map(str, more)])
        except SystemExit as stop:
            status = stop.code
        return Run(status, *capsys.readouterr())

    return run
