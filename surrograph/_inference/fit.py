"""Fitting any surrogate, behind the guards that all of them need."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from surrograph._arrays import Floats
from surrograph._backend import NUMPY, Backend
from surrograph._inference.rare import lasting_skew
from surrograph._inference.threads import blas_threads_for
from surrograph._samplers.design import Design, subset
from surrograph._surrogates import Auto, Estimates, Interactions, Surrogate
from surrograph._surrogates.auto import fit_suitably
from surrograph._surrogates.debias import check_rows
from surrograph._surrogates.regression import Regression
from surrograph._surrogates.robust import Robust
from surrograph._text import percent

_POOR_FIT = 0.5
_FEW_CARRIERS = 20
_FLOAT32_EPS = float(np.finfo(np.float32).eps)
# How the warnings open that say a scale is flat or bent, which another scale need not be.
NO_EFFECT, POOR_FIT = "No effect", "Poor fit"


class Observed(NamedTuple):
    """A design with its outputs (samples by outputs), whose rounding noise is `resolution`."""

    design: Design
    outputs: Floats
    resolution: Floats
    baseline: Floats | None = None
    """The outputs with every player off."""
    eps: float = 0.0
    """The relative rounding error of the model's arithmetic."""


def fit(surrogate: Surrogate, design: Design, outputs: Floats, resolution: Floats) -> Estimates:
    return fit_all(surrogate, [Observed(design, outputs, resolution)])[0]


def fit_all(
    surrogate: Surrogate, batch: Sequence[Observed], backend: Backend = NUMPY
) -> list[Estimates]:
    """Fit `surrogate` to each target's samples. The default one fits them together."""
    with_players = {
        position: _without_flicker(observed)
        for position, observed in enumerate(batch)
        if observed.design.n_players
    }
    with blas_threads_for(max(observed.design.n_players for observed in batch)):
        fits = _fit_each(surrogate, list(with_players.values()), backend)
        finished = {
            position: _finished(surrogate, observed, estimates)
            for (position, observed), estimates in zip(with_players.items(), fits, strict=True)
        }
    return [
        finished.get(position) or _nothing(surrogate, observed.outputs)
        for position, observed in enumerate(batch)
    ]


def _fit_each(surrogate: Surrogate, batch: Sequence[Observed], backend: Backend) -> list[Estimates]:
    if type(surrogate) is not Auto:
        return [_checked(surrogate, observed.design, observed.outputs) for observed in batch]
    regressions = []
    for observed in batch:
        check_rows(observed.design)
        regressions.append((Regression(observed.design, backend=backend), observed.outputs))
    return fit_suitably(regressions, backend)


def _nothing(surrogate: Surrogate, outputs: Floats) -> Estimates:
    c = outputs.shape[1]
    return Estimates(
        np.zeros((0, c)),
        outputs[0] if len(outputs) else np.full(c, np.nan),
        exact=True,
        r2=np.full(c, np.nan),
        pairs=np.zeros((0, 2), np.int64) if isinstance(surrogate, Interactions) else None,
        method="nothing to fit",
    )


def _without_flicker(observed: Observed) -> Observed:
    """With outputs that moved only by rounding made constant."""
    outputs, span = observed.outputs, np.ptp(observed.outputs, axis=0)
    flicker = resolution = observed.resolution
    if observed.eps > _FLOAT32_EPS:
        # A few steps of half precision are as large as real effects. Only an output that never
        # moves by more than two is constant. Otherwise the rounding counts as part of the model,
        # and shows in the residuals like any other noise.
        flicker, resolution = resolution / 2, resolution * _FLOAT32_EPS / observed.eps
    # Our own arithmetic rounds too, even when the model's does not.
    our_rounding = 1e-10 * span + 1e-15 * np.abs(outputs[0])
    outputs = np.where(span <= np.maximum(flicker, our_rounding), outputs[0], outputs)
    return observed._replace(outputs=outputs, resolution=np.maximum(resolution, our_rounding))


def _finished(surrogate: Surrogate, observed: Observed, estimates: Estimates) -> Estimates:
    design, outputs, resolution, _, eps = observed
    c = outputs.shape[1]
    constant, r2 = np.ptp(outputs, axis=0) == 0, estimates.r2
    if r2 is None:
        r2 = _held_out_r2(surrogate, design, outputs, estimates)
    r2 = np.where(constant, np.nan, r2)
    notes, warnings = list(estimates.notes), list(estimates.warnings)
    if constant.all():
        warnings = [
            f"{NO_EFFECT}: the output was the same in every sample, up to rounding. Check that "
            "the model uses what is removed."
        ]
    else:
        if constant.any():
            notes.append(f"{constant.sum()} of {c} outputs were the same in every sample.")
        if eps > _FLOAT32_EPS:
            notes.append(
                "The model computes in reduced precision. Its rounding is part of what it does, "
                "so the smallest effects may not hold in float32."
            )
        warnings += _doubts(design, outputs, estimates, r2, resolution)
        # Where nothing but rounding is left unexplained, its shape is of no concern.
        if isinstance(errors := estimates.errors, Robust) and (errors.noise > resolution**2).any():
            carriers = errors.carriers[errors.noise > resolution**2].max()
            warnings += _rare_events(design, carriers)
            if estimates.tail_errors is not None:
                notes.append(
                    "The output is skewed, which makes the smallest p-values too small. "
                    "q-values therefore use the larger of the robust and the classical error."
                )
    if (floor := _floor(observed, estimates)) is not None:
        notes.append(
            "The samples leave nothing unexplained, yet with every player off the output is not "
            "what they predict. Intervals allow for an event too rare for them to have shown."
        )
    if estimates.errors is None and not estimates.exact:
        notes.append("This surrogate gives no inference, so intervals and p-values are empty.")
    penalized = estimates.coef_penalized
    return replace(
        estimates,
        coef=np.where(constant, 0.0, estimates.coef),
        coef_penalized=None if penalized is None else np.where(constant, 0.0, penalized),
        intercept=np.full(c, np.nan) if estimates.intercept is None else estimates.intercept,
        r2=r2,
        method=estimates.method or type(surrogate).__name__,
        notes=tuple(notes),
        warnings=tuple(warnings),
        resolution=resolution,
        constant=constant,
        floor=floor,
        skew=lasting_skew(design, estimates),
    )


def _floor(observed: Observed, estimates: Estimates) -> Floats | None:
    """Errors for outputs that fit perfectly in the samples, and not with every player off.

    By the rule of three, an event that n samples never show has a chance of up to 3 / n.
    """
    design, errors = observed.design, estimates.errors
    if observed.baseline is None or design.rate is None or not isinstance(errors, Robust):
        return None
    assert estimates.intercept is not None
    missed = np.abs(observed.baseline - estimates.intercept)
    room = observed.resolution * (100 + design.n_players)
    unseen = (errors.noise <= observed.resolution**2) & (missed > room) & (estimates.pairs is None)
    if not unseen.any():
        return None
    return np.where(unseen, 1.5 * missed / (design.n_samples * design.rate), 0)


def _checked(surrogate: Surrogate, design: Design, outputs: Floats) -> Estimates:
    estimates: object = surrogate.fit(design, outputs.copy())
    name, c = f"{type(surrogate).__name__}.fit", outputs.shape[1]
    if not isinstance(estimates, Estimates):
        raise TypeError(f"{name} must return Estimates(coef), not {type(estimates).__name__}.")
    pairs = np.zeros((0, 2)) if estimates.pairs is None else estimates.pairs
    if ((pairs < 0) | (pairs >= design.n_players)).any():
        raise ValueError(f"{name} returned pairs of players outside 0 to {design.n_players - 1}.")
    shape = (design.n_players + len(pairs), c)
    wanted = {"coef": shape, "coef_penalized": shape, "intercept": (c,), "r2": (c,)}
    for field, expected in wanted.items():
        if (value := getattr(estimates, field)) is not None and value.shape != expected:
            raise ValueError(
                f"{name} returned {field} of shape {value.shape}. For {design.n_players} players "
                f"and {c} outputs it must have shape {expected}."
            )
    if not np.isfinite(estimates.coef).all():
        raise ValueError(f"{name} returned coefficients that are NaN or infinite.")
    if estimates.exact and not design.exact:
        raise ValueError(f"{name} returned exact=True for a design that was sampled.")
    return estimates


def _held_out_r2(
    surrogate: Surrogate, design: Design, outputs: Floats, estimates: Estimates
) -> Floats:
    """The fit on the last fifth of the rows, of the surrogate fitted again without them."""
    n, unknown = design.n_samples, np.full(outputs.shape[1], np.nan)
    if estimates.pairs is not None or (n < 20 and not design.exact):
        return unknown
    fitted = tested = slice(None)
    if not design.exact:
        fitted, tested = slice(n // 10 * 8), slice(n // 10 * 8, None)
        try:
            estimates = _checked(surrogate, subset(design, fitted), outputs[fitted])
        except ValueError:  # Too few rows are left for this surrogate, or for the constraint.
            return unknown
    step = max(1, 2**20 // design.n_players)
    slopes = [design.rows(at, at + step) @ estimates.coef for at in range(0, n, step)]
    residuals = outputs - np.concatenate(slopes)
    weights = np.ones(n) if design.weights is None else design.weights

    def mean(values: Floats, rows: slice) -> Floats:
        return np.average(values[rows], axis=0, weights=weights[rows])

    residuals -= mean(residuals, fitted) if estimates.intercept is None else estimates.intercept
    spread = mean((outputs - mean(outputs, tested)) ** 2, tested)
    return 1 - np.divide(mean(residuals**2, tested), spread, out=unknown, where=spread > 0)


def _rare_events(design: Design, carriers: float) -> list[str]:
    if carriers >= min(_FEW_CARRIERS, design.n_samples / 20):
        return []
    return [
        f"Rare events: only about {carriers:.0f} of {design.n_samples:,} samples carry the noise, "
        f"so intervals and p-values may be too optimistic. Raise n_samples."
    ]


def _doubts(
    design: Design, outputs: Floats, estimates: Estimates, r2: Floats, resolution: Floats
) -> list[str]:
    if design.sum_constraint:
        sizes = design.sizes()
        total = outputs[sizes.argmax()] - outputs[sizes.argmin()]
        gap = np.abs(estimates.coef[: design.n_players].sum(axis=0) - total)
        if (gap <= resolution + 1e-5 * np.abs(estimates.coef).sum(axis=0)).all():
            return []
        return [
            "The surrogate ignores the sampler's sum constraint: the effects are not Shapley "
            "values, and don't add up to prediction - baseline. Use a built-in surrogate."
        ]
    # Outputs that hardly move are often fitted badly, and count for little.
    spread = np.where(np.isnan(r2), 0, outputs.var(axis=0))
    if not spread.any() or (overall := np.nan_to_num(r2) @ spread / spread.sum()) >= _POOR_FIT:
        return []
    remedies = ["surrogate='interactions'"] if estimates.pairs is None else []
    if not design.exact and design.n_players > design.n_samples / 10:
        remedies.append("a larger n_samples")
    advice = f" Try {' or '.join(remedies)}." if remedies else ""
    return [
        f"{POOR_FIT}: out of sample the surrogate explains {percent(overall)} of the variation. "
        f"Each effect is still a valid average, but together they don't predict the model.{advice}"
    ]
