"""Models and targets as crossed sources of error, and findings by group."""

import numpy as np
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.nn import GIN

import surrograph as sg

pytestmark = pytest.mark.filterwarnings("ignore:There are too few targets")

STARS = [sg.Graph([list(range(1, n)), [0] * (n - 1)]) for n in range(2, 14)]


def linear(slope, star, **options):
    models = [lambda mask, s=s: s * mask.sum() for s in np.atleast_1d(slope)]
    return sg.explain(models, star, node=0, returns="values", n_samples=80, **options)


def test_the_spread_between_models_does_not_shrink_with_more_targets():
    slopes = np.array([0.5, 1.0, 1.8])
    results = [linear(slopes, star, rng=i) for i, star in enumerate(STARS)]
    findings = sg.aggregate(results, motif_size=0)
    (row,) = findings.edges.itertuples()
    assert (row.n_clusters, row.n_edges) == (12, sum(range(1, 13)))
    assert row.coef == pytest.approx(slopes.mean())
    assert row.std_err == pytest.approx(slopes.std(ddof=1) / np.sqrt(3))
    assert "over 3 models" in findings.summary()


def test_separate_results_of_plain_functions_are_crossed_too():
    slopes = [0.5, 1.0, 1.8]
    results = [linear(s, star, rng=i) for s in slopes for i, star in enumerate(STARS)]
    with pytest.warns(sg.StatisticsWarning, match="3 models"):
        (row,) = sg.aggregate(results, motif_size=0).edges.itertuples()
    assert row.n_clusters == 12
    assert row.std_err == pytest.approx(np.std(slopes, ddof=1) / np.sqrt(3))


def test_seeds_explained_apart_give_what_they_give_together(tmp_path):
    torch.manual_seed(0)
    models = [GIN(2, 4, 1, 1, act="tanh").eval() for _ in range(3)]
    # Look-alikes, which only their features tell apart.
    graphs = [Data(torch.randn(3, 2), torch.tensor([[1, 2], [0, 0]])) for _ in range(10)]

    def explained(model):
        return [sg.explain(model, g, node=0, returns="values", rng=0) for g in graphs]

    together = explained(models)
    for i, exp in enumerate(exp.for_model(m) for m in range(3) for exp in together):
        exp.save(tmp_path / f"{i}.sgx")
    loaded = [sg.load(tmp_path / f"{i}.sgx") for i in range(30)]
    wanted = sg.aggregate(together).edges[["coef", "std_err", "n_clusters"]]
    assert wanted.n_clusters.tolist() == [10]
    for results in (loaded, [exp for model in models for exp in explained(model)]):
        np.testing.assert_allclose(sg.aggregate(results).edges[wanted.columns], wanted, rtol=1e-5)


def test_few_targets_are_marked_and_said():
    results = [linear(1.0, star, rng=i) for i, star in enumerate(STARS)]
    with pytest.warns(sg.StatisticsWarning, match="too few targets"):
        assert sg.aggregate(results).edges.few_targets.all()


def test_groups_are_averaged_by_name():
    results = [linear(2.0, star, groups={"pair": [0, 1]}, rng=0) for star in STARS[1:]]
    findings = sg.aggregate(results, motif_size=0)
    pair = findings.groups.set_index("kind").loc["pair"]
    assert (pair.coef, pair.n_clusters) == (pytest.approx(4), 11)
    assert "pair (+4" in findings.summary() and "Examples of pair" in findings.to_html()
