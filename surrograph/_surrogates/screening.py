"""Cross-fitting: pick and fit the leading players on some samples, and judge them on the rest."""

import numpy as np
from scipy.linalg import lapack

from surrograph._arrays import Floats, Ints
from surrograph._surrogates.debias import Scores, debiased
from surrograph._surrogates.estimates import Estimates
from surrograph._surrogates.regression import Regression

FOLDS = 4
_ROUNDS = 6
_RUN = 8192
"""Samples unpacked at a time."""
_MOST = 150
"""The most regressors in one fold's fit."""


def folds(n: int, count: int = FOLDS) -> list[slice]:
    """Rows are independent draws, so runs of them are as good as random folds, and cost nothing."""
    return [slice(n * k // count, n * (k + 1) // count) for k in range(count)]


def screened(regression: Regression, outputs: Floats) -> Estimates:
    scores = Scores(regression)
    fits = [screen(scores, y) for y in regression.response(outputs).T]
    rough = np.column_stack([coef.mean(axis=1) for coef, _ in fits])
    held_out = np.column_stack([residuals for _, residuals in fits])
    method = "cross-fitted least squares with robust errors"
    return debiased(scores, outputs, rough, held_out, method=method)


def screen(scores: Scores, y: Floats) -> tuple[Floats, Floats]:
    """A sparse fit without each fold, as regressors by folds, and each row's held-out residual.

    Strong players hide weak ones, so each round adds those that stand out in what is left.
    """
    regression = scores.regression
    n, parts = regression.n, folds(regression.n)
    size = np.ptp(y) or 1.0
    y = (y - y[0]) / size
    training = np.tile(regression.weighted(np.ones((n, 1))).T, (FOLDS, 1))
    for row, part in zip(training, parts, strict=True):
        row[part] = 0
    counts = training.sum(axis=1)
    centres = training @ y / counts
    centred = y - centres[:, None]
    left, coef = centred, np.zeros((regression.width, FOLDS))
    chosen = np.zeros((regression.width, FOLDS), bool)
    most = min(_MOST, n // 10)
    # A player that matters not at all seldom passes; each that does costs a little precision.
    bar = max(2.0, np.sqrt(2 * np.log(regression.width)) - 0.5)
    before = np.full(FOLDS, np.inf)
    for _ in range(_ROUNDS):
        seen = left * training
        missed = (seen**2).sum(axis=1)
        # Unless the last round cleared much of the noise, another would find little more.
        if (missed > 0.7 * before).all() or missed.max() < 1e-20:
            break
        before = missed
        noise = np.sqrt(missed / n * scores.scale[:, None])
        strength = np.abs(scores.contrast(seen.T)) / np.maximum(noise, 1e-300)
        fresh = (strength > bar) & ~chosen
        for k, room in enumerate(most - chosen.sum(axis=0)):
            if len(entering := np.flatnonzero(fresh[:, k])) > room:
                fresh[entering[np.argsort(-strength[entering, k])[room:]], k] = False
        if not fresh.any():
            break
        chosen |= fresh
        union = np.flatnonzero(chosen.any(axis=1))
        coef[union], left = _fit(regression, union, chosen[union], centred, training, parts)
    return coef * size, np.concatenate([left[k, part] for k, part in enumerate(parts)]) * size


def _fit(
    regression: Regression,
    union: Ints,
    chosen: Floats,
    y: Floats,
    training: Floats,
    parts: list[slice],
) -> tuple[Floats, Floats]:
    """Least squares per fold on its `chosen` among `union`: coefficients, and all residuals."""
    counts, right = training.sum(axis=1), np.vstack([training, y * training]).T
    runs = [slice(at, at + _RUN) for at in range(0, regression.n, _RUN)]
    sums, grams = np.zeros((len(union), 2 * FOLDS)), np.zeros((FOLDS, len(union), len(union)))
    for run in runs:
        x = regression.take(union, rows=run)
        sums += x @ right[run]
        if regression.weights is not None:
            same = x * np.sqrt(regression.weights[run])
        else:  # Sums of zeros and ones are exact in single precision.
            same = x.astype(np.float32) if regression.binary else x
        for gram, part in zip(grams, parts, strict=True):
            selected = same[:, max(0, part.start - run.start) : max(0, part.stop - run.start)]
            gram += selected @ selected.T
    means, moments = sums[:, :FOLDS] / counts, sums[:, FOLDS:]
    total = grams.sum(axis=0)
    coef = np.zeros((len(union), len(parts)))
    for k, gram in enumerate(grams):
        if len(selected := np.flatnonzero(chosen[:, k])):
            mean = means[selected, k]
            matrix = (total - gram)[selected][:, selected] - counts[k] * mean[:, None] * mean
            # A trace of ridge settles players that coincide in this fold.
            matrix.flat[:: len(selected) + 1] += 1e-11 * counts[k]
            coef[selected, k] = lapack.dposv(matrix, moments[selected, k])[1]
    left = y + (coef * means).sum(axis=0)[:, None]
    for run in runs:
        left[:, run] -= coef.T @ (x if len(runs) == 1 else regression.take(union, rows=run))
    return coef, left
