"""A batch of targets from start to end. One target is a batch of one.

    targets --plan--> Problems --run--> Evidence --fit--> Results --verify--> Results

A target's schedule sees each fit, and may ask for more samples: flips, or more for a precision or
for rare events. An error takes a target's place, and costs the others nothing.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from surrograph._engine.fit import fit_each_model, fit_effects, result_of
from surrograph._engine.plan import Plan, Target, plan
from surrograph._engine.rounds import Schedule
from surrograph._engine.run import Round, run
from surrograph._engine.schedule import schedule
from surrograph._errors import attempt
from surrograph._results import Evidence, Result


def explain_batch(targets: Sequence[Target]) -> Iterator[Result | Exception]:
    """Each target's outcome, in order. Call this inside the adapters' sessions."""
    in_turn = iter(targets)
    for plans in plan(targets):
        outcomes: dict[int, Result | Exception] = {}
        sound = {at: one for at, one in enumerate(plans) if isinstance(one, Plan)}
        schedules = {at: schedule(one) for at, one in sound.items()}
        evidence: dict[int, Sequence[Evidence]] = dict.fromkeys(sound, ())
        rounds = _next_rounds(schedules, dict.fromkeys(sound), outcomes)
        latest: dict[int, Result] = {}
        while rounds:
            gathered = run([(sound[at], asked, evidence[at]) for at, asked in rounds.items()])
            results: dict[int, Result | Exception | None] = {}
            unfitted = []
            for at, found in zip(rounds, gathered, strict=True):
                if isinstance(found, Exception):
                    results[at] = found
                    continue
                result = result_of(sound[at], found)
                if rounds[at].is_of_flips:
                    result.analysis.take_fit_of(latest[at].analysis)
                else:
                    unfitted.append((sound[at], result))
                evidence[at], results[at], latest[at] = found, result, result
            fit_effects(unfitted)
            rounds = _next_rounds(schedules, results, outcomes)
        fit_each_model([(sound[at], r) for at, r in outcomes.items() if isinstance(r, Result)])
        for at, one in enumerate(plans):
            target = next(in_turn)
            yield one if isinstance(one, Exception) else _verified(target, one, outcomes[at])


def _verified(target: Target, plan: Plan, outcome: Result | Exception) -> Result | Exception:
    """The outcome, if the plain models bear out its samples; else that of a run on slower paths."""
    refuted = dict(target.refuted)
    for predictor, oracle in zip(target.predictors, plan.oracles, strict=True):
        refutation = attempt(oracle.verifier.refutation)
        if isinstance(refutation, Exception):
            return refutation
        if refutation is not None:
            name, fault = refutation
            refuted[predictor] = {**refuted.get(predictor, {}), name: fault}
    if refuted == target.refuted:
        return outcome
    # The plan starts over, as the shortcut may have ruled some edges out as players.
    return next(explain_batch([replace(target, refuted=refuted)]))


def _next_rounds(
    schedules: dict[int, Schedule],
    results: dict[int, Result | Exception | None],
    outcomes: dict[int, Result | Exception],
) -> dict[int, Round]:
    """What each schedule asks for, given its last result. Those that end go into `outcomes`."""
    rounds = {}
    for at, result in results.items():
        try:
            resume: Any = (
                schedules[at].throw if isinstance(result, Exception) else schedules[at].send
            )
            rounds[at] = resume(result)
        except StopIteration as end:
            outcomes[at] = end.value
        except Exception as error:
            outcomes[at] = error
    return rounds
