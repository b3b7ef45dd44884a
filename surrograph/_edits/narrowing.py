"""Finding the few things that raise an output among very many, by splitting the sets that do.

A set is judged twice: by taking it from the whole, which shows a thing that needs others, and by
leaving only it, which shows one that others could stand in for. Nothing is drawn at random, so the
same case always gets the same reasons.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from math import factorial

import numpy as np

from surrograph._arrays import Bools, Floats, Ints

Span = tuple[int, int]
_FIRST_PARTS, _PARTS = 16, 6
_LEAST_SHARE = 0.03
"""A set that does less than this share of what the strongest does is not followed."""
_MASK_BYTES = 2**25


def narrow(
    n: int,
    cuts: Sequence[Ints],
    ask: Callable[[Bools], Floats],
    most: int,
    hurried: Callable[[], bool],
) -> list[int]:
    """Up to `most` of `n` things, the strongest first.

    `ask` gives the output with the things of each row taken away. A set is split at the first of
    `cuts` that has a place within it. Once `hurried`, only the strongest set is followed.
    """
    if not n:
        return []
    singles: dict[int, float] = {}
    spans, ends = _split((0, n), cuts, _FIRST_PARTS), None
    if len(spans) < _FIRST_PARTS // 2:
        spans = [part for span in spans for part in _split(span, cuts, _PARTS)]
    while spans:
        outputs = _outputs(n, [(0, 0)] * (ends is None) + spans, ask)
        if ends is None:
            ends, outputs = outputs[:, 0], outputs[:, 1:]
        lost, alone = np.nan_to_num([ends[0] - outputs[0], outputs[1] - ends[1]])
        singles |= {
            start: (a + b) / 2
            for (start, stop), a, b in zip(spans, lost, alone, strict=True)
            if stop - start == 1 and a + b > 0
        }
        # A set that lowers the output may yet hold a thing that raises it.
        promise = np.maximum(np.maximum(lost, alone), -np.minimum(lost, alone) / 2)
        least = _LEAST_SHARE * max([promise.max(), *singles.values()])
        wide = [i for i in np.argsort(-promise) if spans[i][1] - spans[i][0] > 1]
        followed = [spans[i] for i in wide if promise[i] > least][: 1 if hurried() else most + 2]
        spans = [part for span in followed for part in _split(span, cuts, _PARTS)]
    least = _LEAST_SHARE * max(singles.values(), default=0)
    return sorted((i for i in singles if singles[i] > least), key=lambda i: -singles[i])[:most]


def subsets(m: int) -> Bools:
    """Every subset of `m` things; thing j is bit j of the row's number."""
    return (np.arange(2**m)[:, None] >> np.arange(m) & 1).astype(bool)


def shares(outputs: Floats) -> Floats:
    """Shapley's split of an output's fall. The last axis has each of `subsets` taken away."""
    gone = subsets(m := outputs.shape[-1].bit_length() - 1)
    weights = np.array([factorial(s) * factorial(m - s - 1) / factorial(m) for s in range(m)] + [0])
    sizes = gone.sum(axis=1, keepdims=True)
    return outputs @ np.where(gone, -weights[sizes - 1], weights[sizes])


def _outputs(n: int, spans: Sequence[Span], ask: Callable[[Bools], Floats]) -> Floats:
    """The outputs without each span, above those with it alone."""
    parts, step = [], max(1, _MASK_BYTES // (2 * n))
    for at in range(0, len(spans), step):
        inside = np.zeros((len(spans[at : at + step]), n), dtype=bool)
        for row, (start, stop) in zip(inside, spans[at : at + step], strict=True):
            row[start:stop] = True
        parts.append(ask(np.vstack([inside, ~inside])).reshape(2, -1))
    return np.hstack(parts)


def _split(span: Span, cuts: Sequence[Ints], n_parts: int) -> list[Span]:
    start, stop = span
    within = (own[(own > start) & (own < stop)] for own in cuts)
    places = next((own for own in within if len(own)), np.arange(start + 1, stop))
    bounds = np.concatenate([[start], places, [stop]])
    chosen = np.unique(np.linspace(0, len(bounds) - 1, n_parts + 1).round().astype(int))
    return list(pairwise(bounds[chosen].tolist()))
