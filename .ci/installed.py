"""Run by check-install inside a fresh environment: installed.py REPO SAVED [--plot]."""

import sys
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import surrograph as sg

repo, saved = Path(sys.argv[1]), sys.argv[2]
assert find_spec("torch") is None
assert repo not in Path(sg.__file__).parents

installed = distribution("surrograph")
packages = {path.name for path in (repo / "plugins").glob("surrograph_*")}
assert packages | {"surrograph"} <= {file.parts[0] for file in installed.files}
hooked = {entry.module for entry in installed.entry_points if entry.group == "surrograph"}
assert {module.partition(".")[0] for module in hooked} == packages

weights = np.array([1.0, -2.0, 0.5])
exp = sg.explain(lambda mask: mask @ weights, sg.Graph([[0, 1, 2], [1, 2, 0]]), link=(0, 2))
assert np.allclose(exp.edges.coef, [-2, 1, 0.5])

loaded = sg.load(saved)
assert len(loaded.refit("ridge").edges) == len(loaded.edges) > 0
assert "<html" in loaded.to_html()
if "--plot" in sys.argv:
    loaded.plot().figure.savefig("plot.png")
print(f"installed without torch, on numpy {np.__version__}: ok")
