import sys
from dataclasses import dataclass

import numpy as np
import pytest

import surrograph as sg
from surrograph._plugins import registry
from surrograph.extend import Task
from tests.core.planted import karate, linear

GRAPH = karate()
WEIGHTS, PREDICT = linear(GRAPH)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put real packages with entry points on the path."""

    def add(name, source):
        (tmp_path / f"{name}.py").write_text(source)
        info = tmp_path / f"{name}-1.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[surrograph]\n{name} = {name}\n")
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.delitem(sys.modules, name, raising=False)

    registry.cache_clear()
    yield add
    registry.cache_clear()


OFFER = "import surrograph as sg\n@sg.hookimpl\ndef {}(): return {{{!r}: sg.OLS}}\n"


@pytest.mark.parametrize(
    "source",
    [
        "raise ImportError('no such library')",
        OFFER.format("surrograph_surogates", "misspelt"),
        OFFER.format("surrograph_surrogates", "ols"),
    ],
)
def test_a_broken_plugin_is_named_and_the_others_work(install, source):
    install("a_broken", source)
    install("b_sound", OFFER.format("surrograph_surrogates", "sound"))
    with pytest.warns(sg.SurrographWarning, match="'a_broken' failed to load"):
        table = sg.explain(PREDICT, GRAPH, link=(5, 6), hops=1, surrogate="sound").directed_edges
    assert np.allclose(table.coef, WEIGHTS[table.edge_id])
    assert list(registry().failures) == ["a_broken"]


def test_names_registered_at_run_time(install):
    sg.register_sampler("heavy", lambda: sg.Poisson(0.5))
    exp = sg.explain(PREDICT, GRAPH, node=5, hops=2, sampler="heavy", rng=0)
    assert exp.samples.design.masks.mean() == pytest.approx(0.5, abs=0.02)
    with pytest.raises(ValueError, match="already a surrogate named 'ols'"):
        sg.register_surrogate("ols", sg.Ridge)


def test_a_third_party_task(install):
    @dataclass(frozen=True)
    class Doubled(Task):
        def region(self, graph, hops):
            return np.array(self.target)

        def read(self, outputs):
            return 2 * outputs

    class Plugin:
        @sg.hookimpl
        def surrograph_task(self, request):
            return Doubled("graph", (), request["target"], "a clique")

    registry().manager.register(Plugin())
    table = sg.explain(PREDICT, GRAPH, target=[0, 1, 2]).directed_edges
    assert len(table) == 6 and np.allclose(table.coef, 2 * WEIGHTS[table.edge_id])


ONE_ROW = """
import numpy as np
import surrograph as sg
from surrograph.extend import Adapter

class Degree(Adapter):
    def __init__(self, graph):
        self.graph = graph

    def call(self, task, change):
        kept = change.edges_over(np.arange(self.graph.num_edges))[0]
        return float(kept[self.graph.edge_index[1] == task.anchors[0]].sum())

    def version(self):
        return {version}

@sg.hookimpl
def surrograph_adapter(model, graph):
    return Degree(graph) if model == "degree" else None
"""


@pytest.mark.parametrize("version", [None, 1])
def test_an_adapter_that_answers_for_the_target_alone_is_asked_for_each(install, version, tmp_path):
    install("one_row", ONE_ROW.format(version=version))
    explainer, nodes = sg.Explainer("degree", GRAPH, hops=1, rng=0), [0, 5, 9]
    degrees = np.bincount(GRAPH.edge_index[1])[nodes].tolist()
    assert [explainer.explain(node).prediction for node in nodes] == degrees
    for _ in ("first run", "resumed"):
        results = sg.Explainer("degree", GRAPH, hops=1, rng=0).explain_many(
            nodes, store=tmp_path / "s"
        )
        assert [exp.prediction for exp in results] == degrees
