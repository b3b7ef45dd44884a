import numpy as np
import pytest
from threadpoolctl import ThreadpoolController

import surrograph as sg
from surrograph._inference.threads import blas_threads_for

STAR = sg.Graph([np.arange(1, 13), np.zeros(12, dtype=int)])


@pytest.fixture
def threads():
    """Reads how many threads numpy's and scipy's BLAS have, which is 3 to begin with."""
    pools = ThreadpoolController().select(prefix="libscipy_openblas")
    if not len(pools):
        pytest.skip("numpy and scipy use another BLAS than their wheels'")
    with pools.limit(limits=3):
        yield lambda: {pool["num_threads"] for pool in pools.info()}


def test_only_the_fit_is_limited_and_an_error_lifts_the_limit(threads):
    seen = {}

    def predict(kept):
        seen["model"] = threads()
        return kept.sum()

    class Failing:
        def fit(self, design, outputs):
            seen["fit"] = threads()
            raise RuntimeError("on purpose")

    with pytest.raises(RuntimeError, match="on purpose"):
        sg.explain(predict, STAR, node=0, n_samples=50, surrogate=Failing())
    assert seen == {"model": {3}, "fit": {1}}
    assert threads() == {3}


def test_overlapping_fits_leave_the_threads_as_found(threads):
    first, second = blas_threads_for(10), blas_threads_for(10)
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert threads() == {1}
    second.__exit__(None, None, None)
    assert threads() == {3}
