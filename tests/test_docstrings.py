"""Every public callable has an example, and all examples run."""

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
# Methods that the library or a framework calls. Their class's example shows them at work.
CALLED_FOR_YOU = {"budget", "check", "forward", "reset_parameters", "sample", "supports"}
CALLED_FOR_YOU |= {"drop_terms", "pool_terms", "raw_terms", "read_features", "spread_features"}
CALLED_FOR_YOU |= {"surrograph_rule"}


def public():
    found = {"surrograph.Samples": Samples}
    for name in MODULES:
        module = importlib.import_module(name)
        found |= {f"{name}.{each}": getattr(module, each) for each in module.__all__}
    found = {name: one for name, one in found.items() if is_ours(one)}
    for name, kind in list(found.items()):
        # A plugin's author overrides the methods of these, so the class's example serves.
        if inspect.isclass(kind) and not name.startswith("surrograph.extend"):
            methods = (each for each in dir(kind) if each[0] != "_" and each not in CALLED_FOR_YOU)
            own = {f"{name}.{each}": getattr(kind, each) for each in methods}
            found |= {key: one for key, one in own.items() if is_ours(one)}
            if name.startswith("surrograph."):
                found.pop(f"{name}.fit", None)  # a surrogate's
    return found


def is_ours(one):
    plain = inspect.isclass(one) or inspect.isfunction(one) or inspect.ismethod(one)
    return plain and one.__module__.startswith("surrograph")


@pytest.mark.filterwarnings("ignore::surrograph.SurrographWarning")
@pytest.mark.parametrize(("name", "thing"), public().items(), ids=list(public()))
def test_it_has_an_example_that_runs(name, thing, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(thing) or ""
    assert "Examples\n--------\n" in text
    test = doctest.DocTestParser().get_doctest(
        text, {"np": np, "sg": sg, "Graph": sg.Graph}, name, None, 0
    )
    flags = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
    monkeypatch.setattr(registry(), "added", {"sampler": {}, "surrogate": {}})
    with warnings.catch_warnings():
        failed, tried = doctest.DocTestRunner(optionflags=flags).run(test)
    plt.close("all")
    assert tried and not failed


def test_the_typed_keywords_are_the_options():
    names = {field.name for field in dataclasses.fields(Options)}
    assert set(typing.get_type_hints(Keywords)) == names
    assert names < set(inspect.signature(sg.explain).parameters)
    assert all(f"\n{name}" in inspect.getdoc(sg.explain) for name in names)
