"""What a result tells of how it came about."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surrograph._model import Evaluator
from surrograph._recorded_options import as_json
from surrograph._results import Analysis, Run, Source
from surrograph._results.moves import flippable


def describe_run(
    evaluator: Evaluator, analysis: Analysis, source: Source, last_notes: Sequence[str]
) -> Run:
    sampler = source.options.sampler
    if not isinstance(sampler, str):
        sampler = type(sampler).__name__
    elif sampler == "auto":
        sampler = "poisson" if analysis.evidence.masks.strata is None else "mixture"
    options, runs = as_json(source.options.changed()), []
    for model, of_model in enumerate(analysis.of_each_model):
        alone = evaluator.for_model(model) if analysis.members else evaluator
        notes = (*alone.notes, *alone.route_notes, *_notes_on_samples(alone, of_model))
        runs.append(Run(options, sampler, alone.path, notes, alone.warnings, source))
    run = _run_of_ensemble(analysis, runs) if analysis.members else runs[0]
    return replace(run, notes=(*run.notes, *last_notes)) if last_notes else run


def _notes_on_samples(evaluator: Evaluator, analysis: Analysis) -> list[str]:
    game, evidence, route = analysis.game, analysis.evidence, evaluator.routes[0]
    has_baseline, notes = not np.isnan(evidence.baseline).any(), []
    if not game.players.n:
        label = game.task.label
        notes.append(f"Nothing that can be removed reaches {label}: no players were sampled.")
    if not has_baseline:
        notes.append("The model fails with every player off, so there is no baseline.")
    flipped = [s.flipped for s in evidence.masks.strata or () if s.flipped is not None]
    has_screen = len(flipped) > 1
    if has_screen and (n_left := int(flippable(game).sum()) - len(flipped[0])):
        notes.append(
            f"The {n_left:,} players with the smallest effects were not flipped. Each has the "
            "median importance of the other minor ones; a larger n_samples measures more."
        )
    if "edges" in game.remove and "nodes" in game.remove:
        notes.append(
            "Nodes and edges are removed together, so an edge's effect is scaled by the chance "
            "that both its ends survive."
        )
    if route.can_empty and has_baseline:
        value = np.array2string(route.empty_value, precision=3, threshold=6, separator=", ")
        notes.append(f"A graph with no node left counts as the raw output {value} (empty_value=).")
    return notes


def _run_of_ensemble(analysis: Analysis, runs: Sequence[Run]) -> Run:
    notes = tuple(dict.fromkeys(note for run in runs for note in run.notes))
    warnings = list(dict.fromkeys(warning for run in runs for warning in run.warnings))
    if analysis.game.readout.classifier:
        games = [member.game for member in analysis.members]
        labels = [int(game.readout.labels(game.prediction[None])[0]) for game in games]
        if len(set(labels)) > 1:
            readout, prediction = games[0].readout, games[0].prediction
            votes = ", ".join(
                f"{labels.count(label)} for {readout.name_of_label(label, prediction)}"
                for label in sorted(set(labels))
            )
            warnings.append(
                f"The models disagree on the prediction itself: {votes}. All of them are "
                "explained for the same output, whatever each predicts."
            )
    path = "; ".join(dict.fromkeys(run.path for run in runs))
    return replace(runs[0], path=path, notes=notes, warnings=tuple(warnings), members=tuple(runs))
