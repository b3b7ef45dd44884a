"""A batch of targets from start to end. One target is a batch of one.

    Target --> Game --schedule--> Edits --Evaluator--> outputs --fit--> Result

A target's schedule sees each fit, and may ask for another round: flips, or more samples for rare
events or for a precision. An error ends the whole batch.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from surrograph._arrays import Floats
from surrograph._engine.budget import expected_bytes
from surrograph._engine.games import Target, make_games, mark_of
from surrograph._engine.notes import describe_run
from surrograph._engine.rounds import Round, draw
from surrograph._engine.schedule import Schedule
from surrograph._model.evaluator import (
    Evaluator,
    Question,
    evaluate_samples,
    make_evaluators,
)
from surrograph._model.route import SampleFailed
from surrograph._results import Analysis, Evidence, Masks, Result
from surrograph._results.fit import analysis_of, fit, fit_members


class Batch(NamedTuple):
    results: list[Result]
    """For the leading targets: at least one, and as many as fit the memory."""
    shares_calls: bool
    """Whether the targets can run in one call of the model, and so gain from being together."""


def explain_batch(targets: Sequence[Target]) -> Batch:
    """Call this within the adapters' sessions."""
    questions = _questions_that_fit(targets)
    evaluators = make_evaluators(questions, targets[0].source.options)
    shares_calls = [all(route.shares_calls for route in each.routes) for each in evaluators]

    together = [position for position, shares in enumerate(shares_calls) if shares]
    results = {}
    if len(together) > 1:
        schedules = [Schedule(evaluators[position]) for position in together]
        finished = zip(together, schedules, _sample_and_fit(schedules), strict=True)
        for position, schedule, analysis in finished:
            results[position] = _result(targets[position], schedule, analysis)
    for position, evaluator in enumerate(evaluators):
        if position not in results:
            results[position] = _explain_alone(targets[position], questions[position], evaluator)
    return Batch([results[position] for position in range(len(questions))], any(shares_calls))


def _questions_that_fit(targets: Sequence[Target]) -> list[Question]:
    """For as many targets as leave most of the memory to the model."""
    options, questions, n_bytes = targets[0].source.options, [], 0.0
    marks = [mark_of(model) for model in targets[0].setup.models]
    for target in targets:
        games = make_games(target, marks)
        questions.append(Question(games, target.setup.verifiers))
        n_bytes += sum(expected_bytes(game, options) for game in games)
        if n_bytes > options.memory / 4:
            break
    return questions


def _explain_alone(target: Target, question: Question, evaluator: Evaluator) -> Result:
    """The result, once the plain model has borne out its samples."""
    try:
        schedule, analysis = _sample_what_the_model_can_take(evaluator)
    except Exception:  # if a shortcut gave wrong outputs, they may be the cause
        faults = evaluator.faults()
        if not faults:
            raise
    else:
        faults = evaluator.faults()
        if not faults:
            return _result(target, schedule, analysis)

    # It all starts over, as the wrong shortcut may have ruled some edges out as players.
    refuted = dict(question.refuted)
    for verifier, of_model in faults.items():
        refuted[verifier] = {**refuted.get(verifier, {}), **of_model}
    question = replace(question, refuted=refuted)
    return _explain_alone(target, question, make_evaluators([question], evaluator.options)[0])


def _sample_what_the_model_can_take(evaluator: Evaluator) -> tuple[Schedule, Analysis]:
    """Some models fail on the nearly empty graphs of the default design, and on no others."""
    schedule = Schedule(evaluator)
    while True:
        try:
            return schedule, _sample_and_fit([schedule])[0]
        except SampleFailed as failure:
            error, is_avoidable = failure.error, schedule.is_far_out(failure.number)
        if not is_avoidable:
            raise error
        schedule = Schedule(evaluator, "The model fails on graphs that lack most of the players")


def _sample_and_fit(schedules: Sequence[Schedule]) -> list[Analysis]:
    """Draw, evaluate and fit for all targets at once, and again for those that need more."""
    backend = schedules[0].backend
    analyses: dict[Schedule, Analysis] = {}
    rounds = {schedule: schedule.first_round() for schedule in schedules}
    while rounds:
        earlier = {s: analyses[s] for s, asked in rounds.items() if not asked.starts_over}
        evidence = _evaluate(rounds, earlier)
        for schedule, asked in rounds.items():
            # Flips add nothing to the effects' samples, so the last fit of those still holds.
            estimates = earlier[schedule].estimates if asked.is_of_flips else None
            games, settings = schedule.evaluator.games, schedule.settings
            analyses[schedule] = analysis_of(games, evidence[schedule], settings, estimates)
        analyses.update(zip(rounds, fit([analyses[s] for s in rounds], backend), strict=True))
        rounds = {s: more for s in rounds if (more := s.next_round(analyses[s]))}
    return fit_members([analyses[schedule] for schedule in schedules], backend)


def _evaluate(
    rounds: dict[Schedule, Round], earlier: dict[Schedule, Analysis]
) -> dict[Schedule, list[Evidence]]:
    """For each target, each model's evidence: what it had, and its answers to the new round."""
    masks_so_far = {schedule: analysis.evidence.masks for schedule, analysis in earlier.items()}
    drawn = draw(
        [(s.game, asked, masks_so_far.get(s)) for s, asked in rounds.items()],
        next(iter(rounds)).backend,
    )
    outputs = evaluate_samples(
        [(s.evaluator, new.edits, new.first_sample) for s, new in zip(rounds, drawn, strict=True)]
    )

    evidence = {}
    for schedule, new, raw in zip(rounds, drawn, outputs, strict=True):
        if schedule in earlier:
            evidence[schedule] = _extended(earlier[schedule], new.masks, raw)
        else:
            evidence[schedule] = [Evidence(new.masks, rows[:-1], rows[-1].copy()) for rows in raw]
    return evidence


def _extended(analysis: Analysis, masks: Masks, outputs: Floats) -> list[Evidence]:
    return [
        Evidence(masks, np.concatenate([model.evidence.outputs, raw]), model.evidence.baseline)
        for model, raw in zip(analysis.of_each_model, outputs, strict=True)
    ]


def _result(target: Target, schedule: Schedule, analysis: Analysis) -> Result:
    return Result(
        analysis, describe_run(schedule.evaluator, analysis, target.source, schedule.notes)
    )
