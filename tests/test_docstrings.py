"""The examples in the public docstrings run."""

import dataclasses
import doctest
import importlib
import inspect
import typing
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pytest

import surrograph as sg
from surrograph._front.keywords import Keywords
from surrograph._front.samples import Samples
from surrograph._options import Options
from surrograph._plugins import registry

MODULES = ["surrograph", *(f"surrograph.{name}" for name in ("datasets", "extend", "testing"))]
MODULES += [f"surrograph_{name}" for name in ("gam", "pyg")]


def with_examples():
    things = {"surrograph.Samples": Samples}
    for name in MODULES:
        module = importlib.import_module(name)
        things |= {f"{name}.{export}": getattr(module, export) for export in module.__all__}
    for name, kind in list(things.items()):
        if inspect.isclass(kind) and is_ours(kind):
            methods = (method for method in dir(kind) if not method.startswith("_"))
            things |= {f"{name}.{method}": getattr(kind, method) for method in methods}
    return {
        name: thing
        for name, thing in things.items()
        if is_ours(thing) and ">>>" in (inspect.getdoc(thing) or "")
    }


def is_ours(one):
    plain = inspect.isclass(one) or inspect.isfunction(one) or inspect.ismethod(one)
    return plain and one.__module__.startswith("surrograph")


@pytest.mark.filterwarnings("ignore::surrograph.SurrographWarning")
@pytest.mark.parametrize(("name", "thing"), with_examples().items(), ids=list(with_examples()))
def test_its_example_runs(name, thing, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(thing) or ""
    test = doctest.DocTestParser().get_doctest(
        text, {"np": np, "sg": sg, "Graph": sg.Graph}, name, None, 0
    )
    flags = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
    monkeypatch.setattr(registry(), "added", {"sampler": {}, "surrogate": {}})
    with warnings.catch_warnings():
        failed, _ = doctest.DocTestRunner(optionflags=flags).run(test)
    plt.close("all")
    assert not failed


def test_the_typed_keywords_are_the_options():
    names = {field.name for field in dataclasses.fields(Options)}
    assert set(typing.get_type_hints(Keywords)) == names
    assert names < set(inspect.signature(sg.explain).parameters)
    assert all(f"\n{name}" in inspect.getdoc(sg.explain) for name in names)
