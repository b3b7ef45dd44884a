"""From evidence to results, with the fits of all targets done together on their Backend."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from surrograph._engine.oracle import Oracle
from surrograph._engine.plan import Plan
from surrograph._inference import fit_all
from surrograph._options import Options
from surrograph._recorded_options import as_json
from surrograph._results import Analysis, Evidence, Masks, Pooled, Result, Run, Settings
from surrograph._results.moves import flippable
from surrograph._surrogates import Auto, Surrogate


def settings_for(options: Options, surrogate: Surrogate | None, masks: Masks) -> Settings:
    rank_by = options.rank_by
    if rank_by == "auto":
        rank_by = "dependence" if masks.has_flips else "magnitude"
    return Settings(surrogate, rank_by, options.confidence, options.correction, options.min_effect)


def result_of(plan: Plan, evidence: Sequence[Evidence]) -> Result:
    """Nothing is fitted yet."""
    options, masks = plan.source.options, evidence[0].masks
    settings = settings_for(options, plan.surrogate, masks)
    sampler = (
        options.sampler if isinstance(options.sampler, str) else type(options.sampler).__name__
    )
    if sampler == "auto":
        sampler = "poisson" if masks.strata is None else "mixture"
    given, analyses, runs = as_json(options.changed()), [], []
    for game, oracle, doubts, own in zip(
        plan.games, plan.oracles, plan.doubts, evidence, strict=True
    ):
        analyses.append(Analysis(game, own, settings))
        notes = (*oracle.remarks[0], *oracle.reasons, *_notes(oracle, own))
        doubts += oracle.remarks[1]
        if "features" in game.remove:
            doubts += tuple(oracle.adapter.baseline_doubts(game.task))
        packed = oracle.shortcut.run_many is not None
        runs.append(Run(given, sampler, oracle.path, notes, doubts, plan.source, packed=packed))
    if len(runs) == 1:
        return Result(analyses[0], runs[0])
    pooled = Pooled(analyses)
    return Result(pooled, _run_of_all(pooled, runs))


def fit_effects(batch: Sequence[tuple[Plan, Result]]) -> None:
    """Any other surrogate than the default is fitted when its result is first read."""
    analyses = [result.analysis for plan, result in batch if type(plan.surrogate) is Auto]
    _fit_effects(analyses, batch)


def fit_each_model(batch: Sequence[tuple[Plan, Result]]) -> None:
    """What is left once no more samples will come: each model's own effects."""
    own = [
        member for plan, r in batch if type(plan.surrogate) is Auto for member in r.analysis.members
    ]
    _fit_effects(own, batch)
    for _, result in batch:
        result.analysis.part[0].normal.clear()


def _fit_effects(analyses: Sequence[Analysis], batch: Sequence[tuple[Plan, Result]]) -> None:
    # One target's refusal must not cost the others. It is raised when that result is read.
    with suppress(ValueError):
        if analyses:
            found = fit_all(Auto(), [a.observed for a in analyses], batch[0][0].backend)
            for analysis, estimates in zip(analyses, found, strict=True):
                analysis.estimates = estimates


def _notes(oracle: Oracle, evidence: Evidence) -> list[str]:
    notes, task, remove = [], oracle.task, oracle.game.remove
    if not oracle.players.n:
        notes.append(f"Nothing that can be removed reaches {task.label}: no players were sampled.")
    if np.isnan(evidence.baseline).any():
        notes.append("The model fails with every player off, so there is no baseline.")
    screens = [s.flipped for s in evidence.masks.strata or () if s.flipped is not None][:-1]
    if screens and (n_left := int(flippable(oracle.game).sum()) - len(screens[0])):
        notes.append(
            f"The {n_left:,} players with the smallest effects were not flipped. Each has the "
            "median importance of the other minor ones; a larger n_samples measures more."
        )
    if "edges" in remove and "nodes" in remove:
        notes.append(
            "Nodes and edges are removed together, so an edge's effect is scaled by the chance "
            "that both its ends survive."
        )
    if oracle.can_empty and not np.isnan(evidence.baseline).any():
        value = np.array2string(oracle.empty_value, precision=3, threshold=6, separator=", ")
        notes.append(f"A graph with no node left counts as the raw output {value} (empty_value=).")
    return notes


def _run_of_all(pooled: Pooled, runs: Sequence[Run]) -> Run:
    notes = tuple(dict.fromkeys(note for run in runs for note in run.notes))
    doubts = list(dict.fromkeys(doubt for run in runs for doubt in run.warnings))
    if pooled.game.readout.classifier:
        games = [member.game for member in pooled.members]
        labels = [int(p.readout.labels(p.prediction[None])[0]) for p in games]
        if len(set(labels)) > 1:
            votes = ", ".join(f"{labels.count(c)} for class {c}" for c in sorted(set(labels)))
            doubts.append(
                f"The models disagree on the prediction itself: {votes}. All of them are "
                "explained for the same output, whatever each predicts."
            )
    path = "; ".join(dict.fromkeys(run.path for run in runs))
    return replace(runs[0], path=path, notes=notes, warnings=tuple(doubts), members=tuple(runs))
