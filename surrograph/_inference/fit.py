"""Fitting any surrogate, behind the guards that all of them need."""

from dataclasses import replace

import numpy as np

from surrograph._arrays import Floats
from surrograph._inference.threads import blas_threads_for
from surrograph._samplers.design import Design, subset
from surrograph._surrogates import Estimates, Interactions, Surrogate
from surrograph._surrogates.robust import Robust

_POOR_FIT = 0.5
_FEW_CARRIERS = 20


def fit(
    surrogate: Surrogate,
    design: Design,
    outputs: Floats,
    resolution: Floats,
    *,
    saturates: bool = False,
) -> Estimates:
    """Fit `surrogate` to `outputs` (samples by outputs), whose rounding noise is `resolution`.

    `saturates` says that the outputs are probabilities, for which warnings have another remedy.
    """
    c, hint = outputs.shape[1], " For a near-certain class, try scale='margin'." * saturates
    if not design.n_players:
        return Estimates(
            np.zeros((0, c)),
            outputs[0] if len(outputs) else np.full(c, np.nan),
            exact=True,
            r2=np.full(c, np.nan),
            pairs=np.zeros((0, 2), np.int64) if isinstance(surrogate, Interactions) else None,
            method="nothing to fit",
        )
    span = np.ptp(outputs, axis=0)
    # Our own arithmetic rounds too, even when the model's does not.
    resolution = np.maximum(resolution, 1e-10 * span + 1e-15 * np.abs(outputs[0]))
    constant = span <= resolution
    outputs = np.where(constant, outputs[0], outputs)

    with blas_threads_for(design.n_players):
        estimates = _checked(surrogate, design, outputs)
        r2 = estimates.r2
        if r2 is None:
            r2 = _held_out_r2(surrogate, design, outputs, estimates)
    r2 = np.where(constant, np.nan, r2)
    notes, warnings = list(estimates.notes), list(estimates.warnings)
    if constant.all():
        warnings = [
            "No effect: the output was the same in every sample, up to rounding. Check that the "
            f"model uses what is removed.{hint}"
        ]
    else:
        if constant.any():
            notes.append(f"{constant.sum()} of {c} outputs were the same in every sample.")
        warnings += _doubts(design, outputs, estimates, r2, resolution, hint)
        # Where nothing but rounding is left unexplained, its shape is of no concern.
        if isinstance(errors := estimates.errors, Robust) and (errors.noise > resolution**2).any():
            carriers = errors.carriers[errors.noise > resolution**2].max()
            warnings += _rare_events(design, carriers, hint)
            if estimates.tail_errors is not None:
                notes.append(
                    "The output is skewed, which makes the smallest p-values too small. "
                    "q-values therefore use the larger of the robust and the classical error."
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
    )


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


def _rare_events(design: Design, carriers: float, hint: str) -> list[str]:
    if carriers >= min(_FEW_CARRIERS, design.n_samples / 20):
        return []
    return [
        f"Rare events: only about {carriers:.0f} of {design.n_samples:,} samples carry the noise, "
        f"so intervals and p-values may be too optimistic. Raise n_samples.{hint}"
    ]


def _doubts(
    design: Design, outputs: Floats, estimates: Estimates, r2: Floats, resolution: Floats, hint: str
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
        f"Poor fit: out of sample the surrogate explains {max(overall, 0):.0%} of the variation. "
        "Each effect is still a valid average, but together they don't predict the model."
        f"{advice}{hint}"
    ]
