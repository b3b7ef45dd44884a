"""How many samples to take, and taking them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surrograph._arrays import Floats
from surrograph._inference.fit import fit
from surrograph._inference.intervals import critical_value, standard_errors
from surrograph._samplers.design import Design, Sampler, extended
from surrograph._samplers.draws import can_enumerate
from surrograph._surrogates.estimates import Contrasts, Surrogate

_SMALLEST_DRAW = 4
_MARGIN = 1.25
"""How far to overshoot the samples that seem to be needed.

Stopping the moment the intervals fit would favour runs whose errors came out too small.
"""


def default_budget(n_players: int) -> int:
    """Enough to enumerate 10 players, growing to 5,000 samples at about 7,000 players."""
    return min(5000, 1024 + 2 * int(24 * math.sqrt(n_players)))


def default_cap(n_players: int) -> int:
    """The most samples that `precision=` takes by itself: 200,000, or 125 MB of masks."""
    return max(default_budget(n_players), min(200_000, 10**9 // max(1, n_players)))


def collect(
    ask: Callable[[Design], NDArray[Any]],
    read: Callable[[NDArray[Any]], tuple[Floats, Floats]],
    n_players: int,
    *,
    sampler: Sampler,
    surrogate: Surrogate,
    n_samples: int | None,
    precision: float | None,
    contrasts: Contrasts,
    confidence: float,
    rng: np.random.Generator,
) -> tuple[Design, NDArray[Any], tuple[str, ...]]:
    """Draw a design and run the model on it: the design, the raw outputs, and notes.

    `ask` runs the model, and `read` turns its raw outputs into those explained and their rounding
    noise. With `precision`, sampling goes on until the interval of every one of `contrasts` is at
    most that wide, or `n_samples` are spent.
    """
    z = critical_value(confidence)
    if precision is not None and not 0 < precision < np.inf:
        raise ValueError(f"precision is an interval's width, above zero; got {precision!r}.")

    def draw(size: int) -> Design:
        design: object = sampler.sample(n_players, size, rng)
        name = f"{type(sampler).__name__}.sample"
        if not isinstance(design, Design):
            raise TypeError(f"{name} must return a Design, not {type(design).__name__}.")
        if design.n_players != n_players or (n_players and not design.n_samples):
            raise ValueError(f"{name} was asked for {n_players} players, and returned {design}.")
        return design

    def checked(design: Design) -> Design:
        if n_players and hasattr(surrogate, "check"):
            surrogate.check(design)
        return design

    usual = default_budget(n_players)
    if hasattr(surrogate, "budget"):
        usual = max(usual, min(surrogate.budget(n_players), default_cap(n_players)))
    if precision is None:
        design = checked(draw(usual if n_samples is None else n_samples))
        return design, ask(design), ()

    cap = default_cap(n_players) if n_samples is None else n_samples
    spent = min(usual, cap)
    design = checked(draw(spent))
    raw = ask(design)
    while not design.exact:
        estimates = fit(surrogate, design, *read(raw))
        if estimates.errors is None:
            raise ValueError(
                f"precision= needs intervals, and {estimates.method} gives none with this sampler. "
                "Use n_samples=, or surrogate='auto' and then refit()."
            )
        wanted = contrasts.copy()
        wanted.resize(wanted.shape[0], len(estimates.coef))
        widths = 2 * z * standard_errors(estimates, wanted)
        width = np.nan_to_num(widths, nan=np.inf).max(initial=0)
        verdict = _verdict(design.n_samples, width, precision)
        if width <= precision or cap - spent < _SMALLEST_DRAW:
            return design, raw, (verdict,)
        # The first widths are rough, so grow at most tenfold before looking again.
        total = int(min(cap, spent * min(10, _MARGIN * (width / precision) ** 2)))
        if not (can_enumerate(n_players, total) and (more := draw(total)).exact):
            more = draw(total - spent)
        larger = more if more.exact else extended(design, more)
        try:
            design, spent = checked(larger), total
        except ValueError as limit:  # What has been sampled so far is still worth having.
            return design, raw, (verdict, str(limit))
        raw = ask(more) if more.exact else np.concatenate([raw, ask(more)])
    return design, raw, ("Precision reached: the effects are exact.",)


def _verdict(n_samples: int, width: float, precision: float) -> str:
    found = f"after {n_samples:,} samples the widest interval is {width:.3g}"
    if width <= precision:
        return f"Precision {precision:g} reached: {found}."
    needed = n_samples * (width / precision) ** 2
    remedy = (
        f"It needs n_samples of about {needed:,.0f}." if needed < np.inf else "Raise n_samples."
    )
    return f"Precision {precision:g} not reached: {found}. {remedy}"
