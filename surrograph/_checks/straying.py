"""How far a result's perturbed graphs lie from the real one, as the model sees them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from surrograph._arrays import Floats
from surrograph._engine import Engine
from surrograph._players import Edits
from surrograph._results import Result
from surrograph._weights import Weights

_SAMPLES, _MOVED = 16, 16


def straying(
    engine: Engine, result: Result, graph: Any, weights: Sequence[Weights | None]
) -> float:
    """In a typical sample, how far the strangest node is from the nearest real one.

    The unit is the distance between two real nodes. It is NaN where no hidden values can be read.
    """
    samples, distances = result.players.edits(result.analysis.part[0].rows(0, _SAMPLES)), []
    with engine.evaluator_of(result, graph) as evaluator:
        for model, of_model in enumerate(weights):
            if of_model is None:
                return np.nan
            plain = evaluator.for_model(model).plain()
            with of_model.watching() as hidden_values:
                plain.without_noise(Edits.intact())
                real = hidden_values()
                if real is None or not (unit := np.sqrt(2 * real.var(axis=0).sum())):
                    return np.nan
                for row in range(len(samples)):
                    plain.without_noise(samples[row : row + 1])
                    values = hidden_values()
                    if values is not None and values.shape[1] == real.shape[1]:
                        distances.append(_farthest(values, real) / unit)
    return float(np.median(distances)) if distances else np.nan


def _farthest(values: Floats, real: Floats) -> float:
    if len(values) == len(real):  # only the rows that moved most can be far from all
        values = values[np.argsort(np.abs(values - real).sum(axis=1))[-_MOVED:]]
    parts = np.array_split(real, -(-len(real) * len(values) // 2**22))
    return float(np.min([cdist(values, part).min(axis=1) for part in parts], axis=0).max())
