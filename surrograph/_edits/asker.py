"""The models' answers to edited graphs, and what a few such answers say together."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import stdtrit

from surrograph._arrays import Floats
from surrograph._engine import Engine, Job, Oracle
from surrograph._engine.plan import plan
from surrograph._inference.retraining import Across
from surrograph._options import Options
from surrograph._players import Edits
from surrograph._results.readout import Readout, consensus

_NOT_FOR_EDITS: dict[str, Any] = dict.fromkeys(("candidates", "groups", "feature_groups"))


class Asker:
    """Raw outputs have the axes: repeats, models, graphs, outputs."""

    def __init__(self, oracles: Sequence[Oracle]) -> None:
        self.oracles, first = list(oracles), oracles[0]
        self.task, self.players, self.adapter = first.task, first.players, first.adapter
        self.graph, self.options = self.adapter.graph, first.options
        self.readouts = [oracle.game.readout for oracle in oracles]
        self.intact = np.array([oracle.game.prediction for oracle in oracles])[None, :, None]
        self.is_random = any(oracle.random for oracle in oracles)
        self.calls = 0
        self.readout = self.readouts[0]
        if len(oracles) > 1:
            self.readout = Readout.of_consensus(self.readouts, self.joined(self.intact)[0])
        self.notes = tuple(dict.fromkeys(n for one in oracles for n in one.remarks[0]))
        self.doubts = tuple(dict.fromkeys(n for one in oracles for n in one.remarks[1]))

    def ask(self, batch: Edits) -> Floats:
        """With a random model's noise, which each repeat draws from a seed of its own."""
        if not self.is_random:
            return self.still(batch)
        draws = np.stack([oracle.repeated(batch) for oracle in self.oracles], axis=1)
        self.calls += len(draws) * len(batch)
        return draws

    def still(self, batch: Edits) -> Floats:
        """One repeat, with any noise held still."""
        self.calls += len(batch)
        return _still(self.oracles, batch)

    def bears_out(self, batch: Edits) -> bool:
        """Whether the plain models confirm these graphs' outputs and the answers so far.

        If not, they answer from now on.
        """
        if all(oracle.bears_out(batch) for oracle in self.oracles):
            return True
        self.oracles = _plain(self.oracles)
        return False

    def for_new_edges(self) -> "Asker":
        """One whose crops hold what new edges bring within reach."""
        twin = copy.copy(self)
        twin.oracles = _plain(self.oracles)
        for oracle, before in zip(twin.oracles, self.oracles, strict=True):
            oracle.adapter.check_addition(self.task)
            if not before.is_plain:
                oracle.shortcut = oracle.adapter.around_additions(self.task) or oracle.shortcut
        return twin

    def values(self, raw: Floats, scale: str | None = None) -> Floats:
        """The explained output, as repeats x models x graphs."""
        readouts = [replace(one, scale=scale or one.scale) for one in self.readouts]
        return np.array(
            [[r.values(own)[:, 0] for r, own in zip(readouts, one, strict=True)] for one in raw]
        )

    def joined(self, raw: Floats) -> Floats:
        """One raw output for each graph, as `readout` reads it: several models are an ensemble."""
        mean = raw.mean(axis=0)
        return mean[0] if len(mean) == 1 else consensus(self.readouts, mean)


@contextmanager
def asking(
    engine: Engine, job: Job, options: Options, fast: bool = True, model: int | None = None
) -> Iterator[Asker]:
    """An Asker for the job's target; with `model`, of just that one among several.

    The fused path holds the attributes and edges that it recorded, so it cannot serve.
    """
    if options.output == "all":
        raise ValueError("This question is about one output. Name it with output=.")
    shortcuts = tuple(name for name in options.shortcuts if name != "fuse" and fast)
    options = replace(options, remove=("edges",), shortcuts=shortcuts, **_NOT_FOR_EDITS)
    if not fast:  # one edit, which is checked for itself
        options = replace(options, candidates=[])
    with engine.ready(job, options) as target:
        ((planned,),) = plan([target])
        if isinstance(planned, Exception):
            raise planned
        oracles = planned.oracles
        asker = Asker(oracles if model is None or len(oracles) == 1 else [oracles[model]])
        asker.doubts += tuple(dict.fromkeys(doubt for own in planned.doubts for doubt in own))
        yield asker


def estimates(values: Floats, confidence: float) -> dict[str, Any]:
    """The columns for means over repeats and models, which are the first two axes."""
    n_repeats, n_models = values.shape[:2]

    def error(of: Floats) -> Floats:
        return of.std(axis=0, ddof=min(1, n_repeats - 1)) / np.sqrt(n_repeats)

    mean, std_err = values.mean(axis=(0, 1)), error(values.mean(axis=1))
    reach = stdtrit(max(n_repeats - 1, 1), 0.5 + confidence / 2) * std_err
    if n_models > 1:
        across = Across(values.mean(axis=0), error(values), std_err)
        std_err, reach = across.std_err, across.reach(confidence)
    exact = np.full(len(mean), n_repeats == n_models == 1)
    names = "coef", "std_err", "ci_low", "ci_high", "exact"
    return dict(zip(names, (mean, std_err, mean - reach, mean + reach, exact), strict=True))


def uncertainty(asker: Asker) -> str:
    """Which kind the intervals carry."""
    if (n_models := len(asker.oracles)) > 1:
        return f"retraining, over {n_models} models" + ", and their noise" * asker.is_random
    own = "the model's own noise" if asker.is_random else "none, as the effects are exact"
    return f"{own}, for this one model; a retrained one may differ"


def _plain(oracles: Sequence[Oracle]) -> list[Oracle]:
    twins = [copy.copy(oracle) for oracle in oracles]
    for twin in twins:
        twin.use_plain_model()
    return twins


def _still(oracles: Sequence[Oracle], batch: Edits) -> Floats:
    with ExitStack() as held:
        for oracle in oracles:
            held.enter_context(oracle.adapter.holding_noise())
        return np.array([[oracle.predict(batch) for oracle in oracles]])
