"""An audit from start to end: remove each part alone, and see what that does to every target.

    cost of a part = mean over targets of  loss(without it) - loss(intact)

Each target's difference is exact, so the intervals are over targets and models only. Where there
are more features than runs to spend, a screen picks those that are measured.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from surrograph._arrays import Bools, Floats, Ints, to_numpy
from surrograph._audit.parts import Part
from surrograph._audit.result import Audit
from surrograph._audit.scoring import Scorer
from surrograph._audit.targets import Answers, Targets
from surrograph._engine import Engine, Job
from surrograph._inference import corrected
from surrograph._inference.clusters import cluster_means
from surrograph._model import Evaluator
from surrograph._options import Options, seed_of
from surrograph._players.features import feature_players
from surrograph._results.readout import OWN_NUMBERS, Readout

DEFAULT_RUNS = 400
_FEWEST_RUNS = 40
_N_PARTITIONS = 3
_SCREEN_SHARE = 0.5
_N_EXAMPLES = 3
_VALUES_AT_ONCE = 1_000_000


def audit(engine: Engine, jobs: Sequence[Job], labels: Any, options: Options) -> Audit:
    if len(jobs) < 2:
        raise ValueError("An audit needs two targets or more. For one, use explain or reasons.")
    if "nodes" in (options.remove or ()):
        raise ValueError("An audit removes 'edges' and 'features', not 'nodes'.")
    targets = Targets(engine, jobs, options)
    with targets.first() as evaluator:
        player_of_column, features = _features(evaluator, options)
        readouts = [game.readout for game in evaluator.games]
        true_labels = _labels(labels, jobs, evaluator)
        # An audit removes edges all over the graph, so nothing lies past its hops.
        notes = [note for note in evaluator.notes if "past hops=" not in note]
        warnings = [warning for warning in evaluator.warnings if warning != OWN_NUMBERS]
    with_edges = "edges" in (options.remove or ("edges",))

    def columns_of(sets: Bools) -> Bools:
        return sets[:, player_of_column]

    n_runs = options.n_samples or DEFAULT_RUNS
    if n_runs < min(len(features), _FEWEST_RUNS):
        raise ValueError(f"A screen of the features needs n_samples={_FEWEST_RUNS} or more.")
    is_screened = len(features) > n_runs
    if is_screened:
        bins = _partitions(len(features), n_runs, seed_of(options.rng))
        removed = np.vstack([partition == np.arange(bins.max() + 1)[:, None] for partition in bins])
    else:
        removed = np.eye(len(features), dtype=bool)
    scorer, answers = _ask(targets, true_labels, readouts, options, columns_of(removed), with_edges)
    is_wrong = scorer.is_wrong(answers.intact)

    measured, of_features = np.arange(len(features)), answers.without_features
    if is_screened:
        measured = _leaders(answers, bins, is_wrong, n_runs - len(removed))
        alone = measured[:, None] == np.arange(len(features))
        of_features = targets.ask(scorer, columns_of(alone), with_edges=False).without_features
        notes.append(
            f"A screen picked the {len(measured):,} of {len(features):,} features that are listed. "
            f"n_samples={len(features)} measures them all."
        )
    parts = [*answers.without_edges, *(features[number] for number in measured)]
    if not parts:
        raise ValueError("The model gets no features and no edges that an audit could remove.")
    changes = np.array([*answers.without_edges.values(), *of_features]) - answers.intact
    tables = _Tables(parts, len(features) - len(measured), jobs, options)
    loss, right, _ = answers.intact
    return Audit(
        loss=float(loss.mean()),
        accuracy=None if scorer.task == "values" else float(right.mean()),
        n_targets=len(jobs),
        n_wrong=int(is_wrong.any(axis=0).sum()),
        n_models=len(readouts),
        confidence=options.confidence,
        returns=scorer.returns,
        notes=tuple(notes),
        warnings=tuple(warnings),
        _noun=next(iter(jobs[0].request), "graph"),
        _table=tables.costs(changes, has_accuracy=scorer.task != "values"),
        _errors=tables.errors(changes, is_wrong, right if scorer.task != "values" else None),
    )


def _ask(
    targets: Targets,
    labels: Floats,
    readouts: Sequence[Readout],
    options: Options,
    removed_columns: Bools,
    with_edges: bool,
) -> tuple[Scorer, Answers]:
    """How the outputs are scored depends on all the intact ones, so those must come first."""
    is_stated = options.returns is not None

    def keep_raw(raw: Floats, _: slice) -> Floats:
        return raw.swapaxes(1, 2)

    if not targets.are_graphs:
        intact = targets.ask(keep_raw, removed_columns[:0], with_edges=False).intact
        scorer = Scorer(labels, intact.swapaxes(1, 2), readouts, is_stated)
        return scorer, targets.ask(scorer, removed_columns, with_edges)

    # Setting a graph up costs more than its runs, so it is visited once and scored afterwards.
    raw = targets.ask(keep_raw, removed_columns, with_edges)
    scorer = Scorer(labels, raw.intact.swapaxes(1, 2), readouts, is_stated)

    def scored(outputs: Floats) -> Floats:
        return scorer(outputs.swapaxes(1, 2), slice(None))

    of_edges = {part: scored(outputs) for part, outputs in raw.without_edges.items()}
    return scorer, Answers(scored(raw.intact), of_edges, list(map(scored, raw.without_features)))


def _features(evaluator: Evaluator, options: Options) -> tuple[Ints, list[Part]]:
    """Each column's place among the features and their groups, and those."""
    widths: Mapping[str | None, int] = {}
    if "features" in (options.remove or ("features",)):
        try:
            widths = evaluator.feature_widths
        except ValueError:  # The model gets none, which is an error only if they were asked for.
            if options.remove:
                raise
    player_of_column, names = feature_players(widths, options)
    groups = options.feature_groups or {}
    parts = [Part("feature group" if name in groups else "feature", name) for name in names]
    return player_of_column, parts


def _labels(given: Any, jobs: Sequence[Job], evaluator: Evaluator) -> Floats:
    """A row for each target, from one for each target or one for each node of their type."""
    if isinstance(given, list | tuple):
        given = [np.ravel(to_numpy(label)) for label in given]
    try:
        labels = np.atleast_1d(to_numpy(given)).astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError("labels= must be numbers: classes counted from 0, or values.") from error
    if len(labels) == len(jobs):
        return labels
    graph, task = evaluator.graph, evaluator.task
    if task.shares_output and len(labels) == task.n_output_rows(graph.schema):
        kinds, rows = np.array([job.task_on(graph).output_row(graph.schema) for job in jobs]).T
        if (kinds == kinds[0]).all():
            return labels[rows]
    raise ValueError(f"labels= has {len(labels):,} entries for {len(jobs):,} targets.")


def _partitions(n_features: int, n_runs: int, seed: int) -> Ints:
    """Partitions x features: each feature's bin, in several random partitions into equal bins."""
    n_bins = int(_SCREEN_SHARE * n_runs) // _N_PARTITIONS
    rng = np.random.default_rng(seed)
    return np.array([rng.permutation(n_features) % n_bins for _ in range(_N_PARTITIONS)])


def _leaders(screen: Answers, bins: Ints, is_wrong: Bools, count: int) -> Ints:
    """The features that seem to matter most, to the loss or to the errors, from their bins' runs.

    Two bins of different partitions have little but that feature in common. So the product of their
    changes, summed over the targets, estimates the squared size of its own. Its mean change is
    estimated by the median of its bins', as in a count sketch (Charikar et al. 2002).
    """
    changes = np.array(screen.without_features) - screen.intact
    by_bin = changes.reshape(len(bins), -1, *changes.shape[1:])
    loss = by_bin[:, :, 0].reshape(*by_bin.shape[:2], -1)
    wrongness = by_bin[:, :, 2][:, :, is_wrong]

    def squared_size(of_bins: Floats) -> Floats:
        products = [
            (of_bins[first] @ of_bins[second].T)[bins[first], bins[second]]
            for first, second in combinations(range(len(bins)), 2)
        ]
        return np.median(products, axis=0)

    partitions = np.arange(len(bins))
    cost = np.array([np.median(loss[partitions, its_bins], axis=0).mean() for its_bins in bins.T])
    scores = [cost, squared_size(loss)]
    if is_wrong.any():
        scores.append(squared_size(wrongness))
    best_rank = np.min([np.argsort(np.argsort(-score)) for score in scores], axis=0)
    return np.sort(np.argsort(best_rank, kind="stable")[:count])


class _Tables:
    """Each takes `changes`: parts x (loss, share right, wrongness) x models x targets."""

    def __init__(
        self, parts: Sequence[Part], n_left_out: int, jobs: Sequence[Job], options: Options
    ) -> None:
        self._parts, self._n_left_out, self._options = parts, n_left_out, options
        self._names: list[Hashable] = [job.name for job in jobs]

    def costs(self, changes: Floats, has_accuracy: bool) -> pd.DataFrame:
        everything = np.ones(changes.shape[2:], dtype=bool)
        table = self._table(changes[:, 0], everything)
        accuracy = self._means(-changes[:, 1], everything)
        for name, column in {"": "coef", "_ci_low": "ci_low", "_ci_high": "ci_high"}.items():
            values = accuracy[column] + 0.0 if has_accuracy else np.nan
            table.insert(len(table.columns) - 1, f"accuracy{name}", values)
        return _ranked(table)

    def errors(self, changes: Floats, is_wrong: Bools, right: Floats | None) -> pd.DataFrame:
        if not is_wrong.any():
            return self.errors(changes, ~is_wrong, right).head(0)
        table = self._table(-changes[:, 2], is_wrong)
        fixed = np.nan
        if right is not None:
            fixed = np.isclose(right + changes[:, 1], 1)[:, is_wrong].mean(axis=1)
        table.insert(len(table.columns) - 1, "fixed", fixed)
        return _ranked(table)

    def _table(self, values: Floats, counts: Bools) -> pd.DataFrame:
        """From parts x models x targets, of which only those that `counts` marks are used."""
        table = self._means(values, counts)
        # The features that the screen left out were tried too, so they belong to the family.
        pvalues = np.concatenate([table["pvalue"].fillna(1), np.ones(self._n_left_out)])
        qvalues = corrected(pvalues, self._options.correction, 1 - self._options.confidence)
        table["qvalue"] = np.where(table["pvalue"].isna(), np.nan, qvalues[: len(table)])
        table.insert(0, "kind", [part.kind for part in self._parts])
        table.insert(1, "name", pd.Series([part.name for part in self._parts], dtype=object))
        table["examples"] = pd.Series(list(self._examples(values * counts)), dtype=object)
        return table

    def _means(self, values: Floats, counts: Bools) -> pd.DataFrame:
        models, targets = np.nonzero(counts)
        tables, step = [], max(1, _VALUES_AT_ONCE // len(targets))
        for start in range(0, len(values), step):
            part = values[start : start + step][:, counts]
            cells = {
                "row": np.repeat(np.arange(len(part)), len(targets)),
                "cluster": np.tile(targets, len(part)),
                "model": np.tile(models, len(part)),
                "value": part.ravel(),
            }
            tables.append(
                cluster_means(
                    pd.DataFrame(cells),
                    min_clusters=2,
                    confidence=self._options.confidence,
                    correction="none",
                )
            )
        table = pd.concat(tables, ignore_index=True)
        return table[["coef", "std_err", "ci_low", "ci_high", "pvalue"]].copy()

    def _examples(self, values: Floats) -> Iterator[list[Hashable]]:
        """For each part, the targets on which it has its effect most strongly."""
        for of_targets in values.mean(axis=1):
            strength = of_targets * np.sign(of_targets.sum())
            strongest = np.argsort(-strength, kind="stable")[:_N_EXAMPLES]
            yield [self._names[target] for target in strongest if strength[target] > 0]


def _ranked(table: pd.DataFrame) -> pd.DataFrame:
    return table.sort_values("coef", ascending=False, kind="stable", ignore_index=True)
