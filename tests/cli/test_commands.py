import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import surrograph as sg


def python(script, *arguments, **settings):
    command = [sys.executable, "-c", f"{script}; from surrograph._cli import main; exit(main())"]
    return subprocess.run([*command, *arguments], capture_output=True, text=True, **settings)


def test_version_and_help(cli):
    assert cli("--version")[:2] == (0, f"surrograph {sg.__version__}\n")
    assert cli("").status == 2
    for command in ("demo", "explain", "report", "plugins"):
        assert command in cli("--help").out
        assert cli(f"{command} --help").out.startswith(f"usage: surrograph {command}")


def test_the_demo_prints_a_table_and_writes_a_report(cli):
    run = cli("demo -o report.html -o a.sgx")
    assert run.status == 0 and "95% interval" in run.out and "warning" not in run.out.lower()
    assert (sg.load("a.sgx").edges.qvalue < 0.05).any()
    assert Path("report.html").read_text(encoding="utf-8").lstrip().startswith("<!doctype html>")


def test_the_cora_demo_leaves_a_read_only_folder_as_it_was(cli, data_root, tmp_path):
    root = tmp_path / "data"
    shutil.copytree(data_root / "Cora" / "raw", root / "Cora" / "raw")

    def state():
        return {path: path.stat().st_mtime_ns for path in [root, *root.rglob("*")]}

    for path in (before := state()):
        path.chmod(0o555)
    try:
        run = cli("demo --dataset cora --root", root)
        assert run.status == 0 and "node 1708" in run.out
        assert state() == before
    finally:
        for path in before:
            path.chmod(0o755)


@pytest.mark.parametrize("flags", ["", "--root ."])
def test_cora_says_how_to_get_it(cli, flags):
    run = cli(f"demo --dataset cora {flags}")
    assert run.status == 2 and "Planetoid" in run.err
    assert not os.listdir()


def test_without_pyg_the_demo_says_what_to_install():
    run = python("import sys; sys.modules['torch_geometric'] = None", "demo")
    assert (run.returncode, run.stderr.count("\n")) == (1, 1)
    assert "surrograph[pyg]" in run.stderr


def test_plugins_lists_what_loaded(cli):
    run = cli("plugins")
    lines = {line.split()[0]: line for line in run.out.splitlines() if line}
    assert run.status == 0 and "adapter" in lines["pyg"] and "shapley" in lines["samplers:"]


def test_plugins_names_one_that_failed(tmp_path):
    info = tmp_path / "broken-1.2.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: broken\nVersion: 1.2\n")
    (info / "entry_points.txt").write_text("[surrograph]\nbroken = broken_plugin\n")
    (tmp_path / "broken_plugin.py").write_text("raise OSError('no driver')")
    run = python("pass", "plugins", cwd=tmp_path)
    assert (run.returncode, run.stderr) == (1, "")
    assert "broken 1.2" in run.stdout and "FAILED: OSError: no driver" in run.stdout
    assert "adapter" in run.stdout


def test_a_closed_pipe_is_no_error_message():
    read, write = os.pipe()
    os.close(read)
    command = [sys.executable, "-m", "surrograph", "plugins"]
    run = subprocess.run(command, stdout=write, stderr=subprocess.PIPE)
    os.close(write)
    assert (run.returncode, run.stderr) == (141, b"")
