"""What the questions that replace values or add edges share: their Evaluator, and intervals."""

from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from surrograph._arrays import Floats
from surrograph._engine import Engine, Job
from surrograph._inference.retraining import Across
from surrograph._model import Evaluator
from surrograph._options import Options


def asking(
    engine: Engine, job: Job, options: Options, *, one_edit: bool = False
) -> AbstractContextManager[Evaluator]:
    """An Evaluator whose players are the edges around the target.

    For `one_edit` the plain model is quickest.
    """
    if options.output == "all":
        raise ValueError("This question is about one output. Name it with output=.")
    if one_edit:
        return engine.plain_evaluator_for(job, options)
    options = replace(options, remove=("edges",), candidates=None, groups=None, feature_groups=None)
    return engine.evaluator_for(job, options, fuse=False)


def estimates(values: Floats, confidence: float) -> dict[str, NDArray[Any]]:
    """A table's columns for the means over repeats and models, which are the first two axes.

    For one model the interval is Student's, over its repeats. For several it is that of `Across`.
    """
    n_repeats, n_models = values.shape[:2]

    def error_of_mean(repeats: Floats) -> Floats:
        return repeats.std(axis=0, ddof=min(1, n_repeats - 1)) / np.sqrt(n_repeats)

    mean, std_err = values.mean(axis=(0, 1)), error_of_mean(values.mean(axis=1))
    half_width = stdtrit(max(n_repeats - 1, 1), 0.5 + confidence / 2) * std_err
    if n_models > 1:
        across = Across(values.mean(axis=0), error_of_mean(values), std_err)
        std_err, half_width = across.std_err, across.half_width(confidence)
    return {
        "coef": mean,
        "std_err": std_err,
        "ci_low": mean - half_width,
        "ci_high": mean + half_width,
        "exact": np.full(len(mean), n_repeats == n_models == 1),
    }


def uncertainty(evaluator: Evaluator) -> str:
    """Which kind the intervals carry."""
    if (n_models := len(evaluator.games)) > 1:
        noise = ", and their noise" if evaluator.is_random else ""
        return f"retraining, over {n_models} models{noise}"
    kind = "the model's own noise" if evaluator.is_random else "none, as the effects are exact"
    return f"{kind}, for this one model; a retrained one may differ"
