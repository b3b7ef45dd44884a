"""The plain model, and the check that decides which shortcut may stand in for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surrograph._errors import ModelError
from surrograph._options import Options
from surrograph._players import Perturbations, Players, Task
from surrograph._predictors.adapter import Adapter, Shortcut

# Identical copies hide every fault of stacking, so each graph of a check loses a different share.
_CHECK_RATES = np.array([[0.0], [0.2], [0.5], [0.8]])


@dataclass(frozen=True)
class Route:
    """How one target's samples are computed, and why faster ways were passed over."""

    shortcut: Shortcut
    reasons: tuple[str, ...]


class Predictor:
    """An adapter, with the whole-graph runs that its targets can share."""

    def __init__(self, adapter: Adapter) -> None:
        self.adapter = adapter
        self.version = adapter.version()
        self._intact: dict[Any, Any] = {}
        self._references: dict[Any, tuple[Perturbations, Any] | None] = {}
        self._returns: dict[Any, tuple[str, bool]] = {}
        self._typical: dict[Any, float] = {}

    def intact(self, task: Task) -> Any:
        """The outputs on the untouched graph: the target's row, or every node's."""
        key = self._key(task)
        if key not in self._intact:
            change = Perturbations.intact()
            first = self._rows(task, self.adapter.call(task, change))
            second = self._rows(task, self.adapter.call(task, change))
            if not np.isfinite(self._pick(task, first)).all():
                raise ModelError(
                    f"The model gives NaN or infinity for {task.label} on the untouched graph. "
                    "Check its weights and features."
                )
            finite = np.abs(first[np.isfinite(first)])
            if _gap(second, first, finite.max()) > _tolerance(first):
                raise ModelError(
                    "The model is random, even in eval mode: two identical calls differ by "
                    f"{np.nanmax(np.abs(first - second)):.3g}. Look for dropout that is not given "
                    "training=self.training, or fix the seed inside forward= or predict."
                )
            if task.level != "node":  # nothing for the next target to share
                self._intact.clear()
                self._typical.clear()
            self._intact[key], self._typical[key] = first, float(np.median(finite))
        return self._intact[key]

    def prediction(self, task: Task) -> Any:
        return self._pick(task, self.intact(task))

    def returns(self, task: Task) -> tuple[str, bool]:
        """What the outputs are, and whether that is a guess."""
        key = self._key(task) if task.level == "node" else (task.level, task.edge_type)
        if key not in self._returns:
            self._returns[key] = self.adapter.returns(task, self.intact(task))
        return self._returns[key]

    def plain(self, task: Task) -> Shortcut:
        """No shortcut at all, in the same form."""
        width = len(self.prediction(task))

        def run(batch: Perturbations) -> Any:
            output = self._pick(task, self._rows(task, self.adapter.call(task, batch)))
            if len(output) != width:
                raise ModelError(
                    f"The model gave {width} outputs on the whole graph but {len(output)} on a "
                    "perturbed one. If they are per node or per link, pass node= or link=."
                )
            return output[None]

        return Shortcut("whole graph, one sample at a time", run, 1, max_batch=1)

    def eps(self, task: Task) -> float:
        """The relative rounding error of the model's arithmetic."""
        return float(np.finfo(self.prediction(task).dtype).eps)

    def is_random(self, task: Task) -> bool:
        """Whether the model gives another answer each time."""
        return False

    def holds(self, tasks: Sequence[Task]) -> bool:
        """Whether what was kept from earlier calls is still true of the live model and graph."""
        return self.version is not None and self.version == self.adapter.version()

    def routes(
        self, asked: Sequence[tuple[Task, Players, Sequence[str]]], options: Options
    ) -> list[Route | Exception]:
        """For each target, with its players and their kinds, its route or what prevents one."""
        found: list[Route | Exception] = []
        for one in asked:
            try:
                found.append(self.route(*one, options))
            except Exception as error:  # one target must not cost the others
                found.append(error)
        return found

    def route(self, task: Task, players: Players, remove: Sequence[str], options: Options) -> Route:
        """The first shortcut that agrees with whole-graph runs for this very target."""
        checks, reasons = None, {}
        for offer in self.adapter.shortcuts(task, remove, options.shortcuts) if players.n else ():
            if isinstance(offer, str):
                reasons[offer] = offer
                continue
            checks = checks or list(self._checks(task, players, options))
            fault = self._fault(task, offer, checks)
            if fault is None:
                reasons.pop(offer.name, None)
                return Route(offer, tuple(reasons.values()))
            reasons[offer.name] = f"Not {offer.name}: {fault}."
        return Route(self.plain(task), tuple(reasons.values()))

    def _fault(
        self, task: Task, shortcut: Shortcut, checks: list[tuple[Perturbations, Any]]
    ) -> str | None:
        for batch, truth in checks:
            step = 1 if shortcut.max_batch == 1 else len(batch)
            try:
                starts = range(0, len(batch), step)
                outputs = np.concatenate([shortcut.run(batch[i : i + step]) for i in starts])
            except Exception as error:  # a model may fail in any way on a graph it never expected
                return f"the model raised {type(error).__name__} ({str(error)[:80].strip()})"
            if outputs.shape != truth.shape:
                return f"its outputs had shape {outputs.shape}, not {truth.shape}"
            size = max(np.abs(truth[np.isfinite(truth)]).max(), self._typical[self._key(task)])
            if (gap := _gap(outputs, truth, size)) > _tolerance(truth):
                return f"it differed from whole-graph runs by {gap:.1e} of the output's size"
        return None

    def _checks(
        self, task: Task, players: Players, options: Options
    ) -> Iterator[tuple[Perturbations, Any]]:
        """Perturbed graphs, with what the plain model gives on them."""
        shared = None
        if task.level == "node" and self.version is not None:
            shared = self._shared_runs(task, len(players.feature_switch))
        if shared is not None:
            yield shared[0], self._pick(task, shared[1].swapaxes(0, 1))
        if shared is None or options.check == "each":
            yield self._own_runs(task, players)

    def _own_runs(self, task: Task, players: Players) -> tuple[Perturbations, Any]:
        """Runs with this target's players removed at random."""
        # The user's generator is left alone, so a check never changes the samples.
        switches = np.random.default_rng(0).random((4, players.n)) >= _CHECK_RATES
        if task.level == "graph":
            switches[:, players.node_switch[players.node_switch >= 0][:1]] = True
        batch, plain = players.perturb(switches), self.plain(task)
        truth = {0: plain.run(batch[:1]) if len(players.absent) else self.prediction(task)}
        for row in range(1, len(batch)):
            try:
                truth[row] = plain.run(batch[row : row + 1])
            except Exception:
                # Many models fail on a lone node (`x.squeeze()`), though they run it in a stack.
                if row == len(batch) - 1 and len(truth) == 1:
                    raise
        return batch[list(truth)], np.vstack(list(truth.values()))

    def _shared_runs(self, task: Task, n_features: int) -> tuple[Perturbations, Any] | None:
        """Runs with edges deleted all over the graph, which test every node's shortcut at once.

        So each target is checked, at no further whole-graph cost, and the verdict does not depend
        on which targets came before it.
        """
        key = (self._key(task), n_features)
        if key not in self._references:
            rng, n_edges = np.random.default_rng(0), self.adapter.graph.num_edges
            edges = np.stack([rng.random(n_edges, np.float32) >= rate for rate in _CHECK_RATES])
            features = rng.random((4, n_features)) >= _CHECK_RATES if n_features else None
            batch = Perturbations(np.arange(n_edges), edges, features=features, complete=True)
            try:
                runs = [self.adapter.call(task, batch[i : i + 1]) for i in range(1, len(batch))]
                self._references[key] = batch, np.stack([self.intact(task), *runs])
            except Exception:  # the target's own samples are milder, and may yet be fine
                self._references[key] = None
        return self._references[key]

    def _key(self, task: Task) -> Any:
        if task.level == "node":
            return "node", int(self.adapter.graph.schema.split_nodes(task.anchors[0])[0])
        return task.level, task.anchors, task.edge_type

    def _rows(self, task: Task, output: Any) -> Any:
        """A model's answer as a matrix: one row, or one per node for a node-level task."""
        output = np.atleast_2d(output)
        wanted = "a number or a vector"
        counts = [1]
        if task.level == "node":
            counts.append(self.adapter.graph.schema.node_counts[self._key(task)[1]])
            wanted += f", or a 2-D array with one row for each of the {counts[1]} nodes"
        if output.ndim != 2 or len(output) not in counts or not output.size:
            remedy = " To explain one of its rows, pass node=." if task.level == "graph" else ""
            raise ModelError(
                f"The model's output has shape {output.shape}; for {task.label} it must be "
                f"{wanted}.{remedy}"
            )
        return output

    def _pick(self, task: Task, rows: Any) -> Any:
        if len(rows) == 1:
            return rows[0]
        return rows[self.adapter.graph.schema.split_nodes(task.anchors[0])[1]]


def _tolerance(outputs: Any) -> float:
    """Relative to the outputs' size: room for sums taken in another order, and no more."""
    return {8: 1e-10, 4: 8e-6}.get(outputs.dtype.itemsize, 2e-2)


def _gap(outputs: Any, truth: Any, size: float) -> float:
    finite = np.isfinite(truth)
    if outputs.shape != truth.shape or not np.array_equal(finite, np.isfinite(outputs)):
        return np.inf
    return float(np.abs(outputs[finite] - truth[finite]).max(initial=0)) / max(float(size), 1e-300)
