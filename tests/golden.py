"""The net for a refactoring: every number, path and note of the zoo and the examples.

    python -m tests.golden record before.json    # on the commit to start from
    python -m tests.golden compare before.json   # after each step

The numbers must stay equal to 1e-6. They depend on the processor and on torch's release, so the
file is not committed.
"""

import argparse
import contextlib
import io
import json
import math
import runpy
import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

import surrograph as sg
from tests.conftest import DATA
from tests.zoo import dgl_kinds, dgl_tutorials, production_kinds, pyg_kinds, pyg_tutorials
from tests.zoo.kinds import FUSED, PLAIN

KINDS = [*pyg_kinds.KINDS, *production_kinds.KINDS, *dgl_kinds.KINDS]
KINDS += [*pyg_tutorials.KINDS, *dgl_tutorials.KINDS]
EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("*.py"))
TABLES = ("edges", "directed_edges", "nodes", "features", "groups")
TOLERANCE = 1e-6
# Queries are slow, and models that take the same path ask alike.
EVERY_NTH_IS_QUERIED = 4


def as_json(value):
    if isinstance(value, sg.Explanation):
        names = (*TABLES, "path", "notes", "warnings", "prediction", "baseline", "r2")
        return {name: as_json(getattr(value, name)) for name in names}
    if isinstance(value, pd.DataFrame):
        return {str(name): as_json(value[name].tolist()) for name in value}
    if isinstance(value, list | tuple | np.ndarray):
        return [as_json(item) for item in value]
    if isinstance(value, float | np.floating):
        return float(value)
    return str(value)


def answer(question):
    """A refusal is an answer too, and must stay the same."""
    try:
        return as_json(question())
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def record_kind(number):
    kind = KINDS[number]
    model, graph = kind.build()
    model = kind.prepare(model, graph)
    n_samples = None if kind.path == FUSED else 200 if kind.path == PLAIN else 600
    explainer = sg.Explainer(model, graph, **{"rng": 0, "n_samples": n_samples, **kind.options})
    exp = explainer.explain(**kind.target)
    answers = {"explain": as_json(exp)}
    if number % EVERY_NTH_IS_QUERIED:
        return answers
    questions = {
        "nodes": lambda: explainer.explain(**kind.target, remove="nodes", n_samples=200),
        "features": lambda: explainer.explain(**kind.target, remove="features", n_samples=200),
        "shapley": lambda: explainer.explain(**kind.target, sampler="shapley", n_samples=200),
        "poisson": lambda: explainer.explain(**kind.target, sampler="poisson", n_samples=200),
        "precision": lambda: explainer.explain(**kind.target, precision=0.01, n_samples=1500),
        "select": lambda: explainer.select(exp, 3, budget=60),
        "counterfactual": lambda: explainer.counterfactual(exp, budget=60, add=True),
        "evaluate": lambda: explainer.evaluate(exp, k=[1, 4]).table,
        "reestimate": lambda: explainer.reestimate(exp, exp.subgraph(3)),
        "reasons": lambda: explainer.reasons(**kind.target).table,
        "additions": lambda: explainer.additions(**kind.target),
        "two models": lambda: sg.explain(
            [model, model], graph, **kind.target, **{"rng": 0, "n_samples": 200, **kind.options}
        ),
    }
    return answers | {name: answer(question) for name, question in questions.items()}


def record_example(path):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(DATA, "data", copy_function=shutil.copyfile)
        for directory in Path().rglob("*/"):
            directory.chmod(0o755)
        sys.argv = [path.stem, "data"]
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            variables = runpy.run_path(str(path), run_name="__main__")
    results = {
        name: as_json(value)
        for name, value in variables.items()
        if isinstance(value, sg.Explanation)
    }
    return results | {"printed": printed.getvalue()}


def quietly(record, subject):
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
        return record(subject)


def record_all(with_examples):
    jobs = {f"{number} {kind.name}": (record_kind, number) for number, kind in enumerate(KINDS)}
    if with_examples:
        jobs = {path.name: (record_example, path) for path in EXAMPLES} | jobs
    records = joblib.Parallel(-1)(joblib.delayed(quietly)(*job) for job in jobs.values())
    return dict(zip(jobs, records, strict=True))


def differences(old, new, where=""):
    """The first place in each column or text at which two records differ."""
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        for name in old:
            yield from differences(old[name], new[name], f"{where} / {name}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for before, after in zip(old, new, strict=True):
            if difference := next(differences(before, after, where), None):
                yield difference
                return
    elif not is_equal(old, new):
        yield f"{where}: {str(old)[:300]} became {str(new)[:300]}"


def is_equal(old, new):
    if not (isinstance(old, float) and isinstance(new, float)):
        return old == new
    both_nan = math.isnan(old) and math.isnan(new)
    return both_nan or math.isclose(old, new, rel_tol=TOLERANCE, abs_tol=TOLERANCE)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("file", type=Path)
    parser.add_argument("--zoo-only", action="store_true")
    arguments = parser.parse_args()
    new = record_all(with_examples=not arguments.zoo_only)
    if arguments.action == "record":
        arguments.file.write_text(json.dumps(new))
        return
    old = json.loads(arguments.file.read_text())
    changes = list(differences({name: old[name] for name in new}, new))
    print(*changes, f"{len(changes)} differences in {len(new)} cases", sep="\n")
    sys.exit(bool(changes))


if __name__ == "__main__":
    main()
