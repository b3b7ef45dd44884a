"""Whatever a graph holds and a model does with it, the samples are right or it says no.

SURROGRAPH_CASES=1000 runs that many cases of each test.
"""

import os

import numpy as np
import pytest
import torch

import surrograph as sg
from tests.pyg.random_fields import Case
from tests.pyg.random_pitfalls import FAMILIES, pitfall

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.SurrographWarning")
N_CASES = int(os.environ.get("SURROGRAPH_CASES", 40))


def is_explained(seed):
    case = Case(seed)
    options = {"returns": "values", "n_samples": 16, "rng": seed, "progress": False}
    try:
        samples = sg.explain(
            case.model, case.data, **case.target, **case.options, **options
        ).samples
    except ValueError as refusal:
        assert any(repr(name) in str(refusal) for name in case.model.read), refusal
        return False
    for i, stored in enumerate(samples.raw_outputs):
        if samples.node_mask(i).any():
            truth = case.plain(samples.adj_mask(i), samples.node_mask(i))
            np.testing.assert_allclose(stored, truth, rtol=0, atol=1e-4, err_msg=f"case {seed}")
    return True


def test_samples_are_the_plain_models_or_a_field_is_named():
    explained = [is_explained(seed) for seed in range(N_CASES)]
    print(f"{sum(explained)} of {N_CASES} explained, and the rest refused")
    assert np.mean(explained) > 0.6


def avoids(family, seed):
    """Whether the model is explained. Every sample must be right, or the refusal name a remedy."""
    case, name = pitfall(family, seed), f"{family.__name__} {seed}"
    options = {"returns": "values", "n_samples": 160, "rng": seed, "progress": False}
    try:
        samples = sg.explain(case.model.eval(), case.data, **case.arguments, **options).samples
    except ValueError as refusal:
        assert case.remedy and case.remedy in str(refusal), f"{name}: {refusal}"
        return False
    assert case.plain, f"{name} was not refused"
    for i, stored in enumerate(samples.raw_outputs):
        edges, nodes = torch.tensor(samples.adj_mask(i)), torch.tensor(samples.node_mask(i))
        if nodes.any():
            truth = case.plain(edges, nodes).detach().numpy()
            np.testing.assert_allclose(stored, truth, rtol=1e-4, atol=1e-4, err_msg=name)
    return True


def test_no_pitfall_gives_a_wrong_sample():
    n_each = -(-N_CASES // len(FAMILIES))
    explained = {f.__name__: sum(avoids(f, seed) for seed in range(n_each)) for f in FAMILIES}
    print(f"Explained, of {n_each} each, with the rest refused: {explained}")
    assert sum(explained.values()) >= 0.8 * n_each * len(FAMILIES)
