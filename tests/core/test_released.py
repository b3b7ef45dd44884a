"""What earlier releases saved. Never remake the samples."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import surrograph as sg
from surrograph._storage import archive
from tests.core.planted import karate, tiny_gnn

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.StatisticsWarning")

GRAPH, SAVED = karate(), Path(__file__).parent / "saved"


def explainer(seed=0):
    return sg.Explainer(tiny_gnn(GRAPH, seed), GRAPH, hops=1, returns="logits", n_samples=500)


def saved_column(path, name):
    with open(path, "rb") as file:
        return np.sort(archive.read(file)["tables"]["edges"][name][:, 0])[::-1]


@pytest.mark.parametrize("name", ["version-1-influence", "version-2", "version-2-default"])
def test_a_result_keeps_the_importance_that_it_was_saved_with(tmp_path, name):
    saved, importance = (
        sg.load(SAVED / f"{name}.sgx"),
        saved_column(SAVED / f"{name}.sgx", "importance"),
    )
    saved.refit(confidence=0.9).save(tmp_path / "again.sgx")
    for exp in (saved, saved.refit(scale="margin"), sg.load(tmp_path / "again.sgx")):
        np.testing.assert_array_equal(exp.edges.importance, importance)
    other = saved.for_output(1 if saved.output == 0 else 0)
    assert other.edges.equals(other.refit(rank_by="magnitude").edges)
    assert len(saved.top(2)) == 2 and saved.subgraph().k and saved.to_html() and saved.methods()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("version-1-store", {}),
        ("version-1-store", {"sampler": "poisson"}),
        ("version-1-store", {"rank_by": "magnitude"}),
        ("version-2-influence-store", {}),
    ],
)
def test_an_old_stores_finished_results_are_reused(tmp_path, name, options):
    store = shutil.copytree(SAVED / name, tmp_path / "store")
    before = {path: path.read_bytes() for path in store.iterdir()}
    old = {exp.target: exp for exp in map(sg.load, store.glob("*.sgx"))}
    results = explainer().explain_many(nodes=[8, 31, 13], store=store, **options)
    assert all(path.read_bytes() == content for path, content in before.items())
    for exp in results:
        expected = old.get(exp.target) or explainer().explain(node=exp.target, rng=3, **options)
        pd.testing.assert_frame_equal(exp.edges, expected.edges, rtol=1e-4)
    assert len(sg.aggregate(results, min_clusters=2).edges)
    with pytest.raises(ValueError, match="another model"):
        explainer(seed=1).explain_many(nodes=[8], store=store)


def test_version_2_holds_several_models_and_their_strata():
    """The sample is of three seeds of `tiny_gnn`, with the defaults."""
    saved = sg.load(SAVED / "version-2.sgx")
    tables = (exp.edges.drop(columns="qvalue") for exp in (saved, saved.refit()))
    pd.testing.assert_frame_equal(*tables, rtol=1e-4)
    own = saved.for_model(2).samples
    assert np.allclose(own.raw_outputs[-1], tiny_gnn(GRAPH, 2)(own.adj_mask(-1))[8])
