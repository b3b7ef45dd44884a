"""Whatever a graph holds and a model does with it, the samples are right or it says no.

SURROGRAPH_CASES=1000 runs that many cases.
"""

import os

import numpy as np
import pytest

import surrograph as sg
from tests.pyg.random_fields import Case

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
