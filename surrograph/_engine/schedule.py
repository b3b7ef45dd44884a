"""What to sample for one target, round by round.

A schedule is a generator. It yields a `Round`, is sent the result of all its samples so far, and
returns the last such result. So each target's logic reads in order, while the engine draws, runs
and fits for all targets at once.
"""

import numpy as np
from scipy.sparse import vstack

from surrograph._engine.mixed import Mixed
from surrograph._engine.plan import Plan
from surrograph._engine.rounds import Plain, Rounds, Schedule, TooLarge
from surrograph._inference.intervals import critical_value, far_stretch, standard_errors
from surrograph._results import Result

_SMALLEST_DRAW = 4
_MARGIN = 1.25
"""How far to overshoot the samples that seem to be needed.

Stopping the moment the intervals fit would favour runs whose errors came out too small.
"""


def schedule(plan: Plan) -> Schedule:
    for oracle in plan.oracles:
        oracle.adapter.check_players(oracle.task, oracle.players.wiring)
    obstacle = None
    options = plan.source.options
    if options.sampler == "auto" and not (obstacle := (mixed := Mixed(plan)).obstacle()):
        try:
            return (yield from _to_precision(mixed))
        except Exception:
            if not mixed.failed_far_out():
                raise
            obstacle = "The model fails on graphs that lack most of the players"
    result = yield from _to_precision(Plain(plan))
    if obstacle is None or options.rank_by != "auto":
        return result
    return _noted(result, f"{obstacle}, so importance is the size of the effect.")


def _to_precision(rounds: Rounds) -> Schedule:
    """With `precision`, go on until every interval is at most that wide, or the cap is reached."""
    result, precision = (yield from rounds.begin()), rounds.options.precision
    if precision is None:
        return result
    while not result.evidence.masks.design.exact:
        width = _widest(result)
        verdict = _verdict(result.n_samples, width, precision)
        if width <= precision or rounds.cap - rounds.spent < _SMALLEST_DRAW:
            return _noted(result, verdict)
        try:
            # The first widths are rough, so grow at most tenfold before looking again.
            result = yield from rounds.grow(result, min(10, _MARGIN * (width / precision) ** 2))
        except TooLarge as limit:  # What has been sampled so far is still worth having.
            return _noted(result, verdict, str(limit))
    return _noted(result, "Precision reached: the effects are exact.")


def _widest(result: Result) -> float:
    """Of the sampling intervals of all tables. No number of samples narrows models' differences."""
    analysis = result.analysis
    if analysis.estimates.errors is None:
        raise ValueError(
            f"precision= needs intervals, and {analysis.fit.method} gives none with this sampler. "
            "Use n_samples=, or surrogate='auto' and then refit()."
        )
    tables = [*result.game.remove, "groups", "directed_edges"]
    rows = vstack([analysis.contrasts(table) for table in tables], format="csr")
    errors = np.nan_to_num(standard_errors(analysis.estimates, rows), nan=np.inf)
    z = critical_value(result.settings.confidence)
    return float((errors * (2 * z + far_stretch(analysis.estimates, z))).max(initial=0))


def _verdict(n_samples: int, width: float, precision: float) -> str:
    found = f"after {n_samples:,} samples the widest interval is {width:.3g}"
    if width <= precision:
        return f"Precision {precision:g} reached: {found}."
    needed = n_samples * (width / precision) ** 2
    remedy = (
        f"It needs n_samples of about {needed:,.0f}." if needed < np.inf else "Raise n_samples."
    )
    return f"Precision {precision:g} not reached: {found}. {remedy}"


def _noted(result: Result, *notes: str) -> Result:
    return result.with_run(notes=result.run.notes + notes)
