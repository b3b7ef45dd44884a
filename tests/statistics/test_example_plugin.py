"""The example package, which also has tests of its own for when it is installed."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "examples" / "surrograph-example-plugin"


def test_its_entry_point_is_found_and_it_conforms(tmp_path):
    project = tomllib.loads((PACKAGE / "pyproject.toml").read_text())["project"]
    info = tmp_path / f"{project['name'].replace('-', '_')}-{project['version']}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    ((name, module),) = project["entry-points"]["surrograph"].items()
    (info / "entry_points.txt").write_text(f"[surrograph]\n{name} = {module}\n")
    run = subprocess.run(
        [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", PACKAGE / "tests"],
        env=os.environ | {"PYTHONPATH": f"{tmp_path}{os.pathsep}{PACKAGE}"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout


def test_the_docs_show_its_real_sampler():
    page = (ROOT / "docs" / "plugins.md").read_text()
    definitions = (PACKAGE / "surrograph_example.py").read_text().split("\n\n\n")
    of_sampler = [definition.strip() for definition in definitions if "LeaveOut" in definition]
    assert of_sampler
    assert [definition for definition in of_sampler if definition not in page] == []
