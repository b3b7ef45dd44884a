"""What the first release saved, and what its calls gave. Never remake the samples."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import surrograph as sg
from tests.core.planted import karate, tiny_gnn

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.StatisticsWarning")

GRAPH, SAVED = karate(), Path(__file__).parent / "saved"


def explainer(seed=0):
    return sg.Explainer(tiny_gnn(GRAPH, seed), GRAPH, hops=1, returns="logits", n_samples=500)


def test_a_call_that_names_its_ranking_gives_what_it_gave():
    saved = sg.load(SAVED / "version-1-influence.sgx")
    options = {"rank_by": "influence", "rate": 0.05, "groups": {"pair": [(0, 8), (2, 8)]}}
    fresh = explainer().explain(node=8, rng=3, **options)
    assert np.array_equal(fresh.samples.design.bits, saved.samples.design.bits)
    for table in ("edges", "directed_edges", "groups"):
        pd.testing.assert_frame_equal(getattr(saved, table), getattr(fresh, table), rtol=1e-4)
    assert saved.top(2).importance_std_err.gt(0).all()


@pytest.mark.parametrize("options", [{}, {"sampler": "poisson"}, {"rank_by": "magnitude"}])
def test_a_store_goes_on_with_the_options_that_it_was_made_with(tmp_path, options):
    store = shutil.copytree(SAVED / "version-1-store", tmp_path / "store")
    before = {path: path.read_bytes() for path in store.iterdir()}
    results = explainer().explain_many(nodes=[8, 31, 13], store=store, **options)
    assert all(path.read_bytes() == content for path, content in before.items())
    for exp in results:
        plain = explainer().explain(node=exp.target, rng=3, sampler="poisson")
        pd.testing.assert_frame_equal(exp.edges, plain.edges, rtol=1e-4)
    assert len(sg.aggregate(results, min_clusters=2).edges)
    with pytest.raises(ValueError, match="another model"):
        explainer(seed=1).explain_many(nodes=[8], store=store)


def test_version_2_holds_several_models_and_their_strata():
    """The sample is of three seeds of `tiny_gnn`, with the defaults."""
    saved = sg.load(SAVED / "version-2.sgx")
    pd.testing.assert_frame_equal(saved.edges, saved.refit().edges, rtol=1e-4)
    own = saved.for_model(2).samples
    assert np.allclose(own.raw_outputs[-1], tiny_gnn(GRAPH, 2)(own.adj_mask(-1))[8])
