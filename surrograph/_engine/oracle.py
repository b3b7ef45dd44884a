"""A model's outputs for any number of perturbed graphs, in batches that fit the budget."""

import copy
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from surrograph._arrays import Floats, to_numpy
from surrograph._backend import keys_from
from surrograph._errors import ModelError, attempt
from surrograph._options import Options
from surrograph._players import Edits
from surrograph._predictors.predictor import Predictor, Route
from surrograph._progress import PATIENCE, progress_bar
from surrograph._results import Game

REPEATS = 32
"""How often a query asks a random model about each graph."""
_LONE_NODES = 16
_QUICK_BYTES = 2**30
"""Work on more than this goes in steps, so that it can show its progress and mind its time."""


class Oracle:
    """Answers "what would the model say without these?" for one target.

    Outputs are raw, samples x outputs, and in float64. Use it inside the adapter's session.
    """

    def __init__(self, predictor: Predictor, game: Game, route: Route, options: Options) -> None:
        self.game, self.task, self.players = game, game.task, game.players
        self.adapter, self.options = predictor.adapter, options
        self.shortcut, self.reasons = route.shortcut, route.reasons
        self.verifier = route.verifier
        self.random, self._plain = predictor.is_random(self.task), predictor.plain(self.task)
        self._width = len(predictor.prediction(self.task))
        self._stated_empty_value = _checked_empty_value(options.empty_value, self._width)
        self.failed_at: int | None = None
        """The sample on which the model failed."""
        masks = 4 * (len(self.players.edge_id) + self.players.n)
        fitting = max(1, int(options.memory / 2 // (self.shortcut.bytes_per_sample + masks)))
        most = self.shortcut.max_batch
        self._batch_size = 1 if most == 1 else options.batch_size or min(fitting, most or fitting)

    @property
    def path(self) -> str:
        return self.shortcut.name

    @property
    def is_plain(self) -> bool:
        return self.path == self._plain.name

    @cached_property
    def remarks(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The adapter's notes and warnings."""
        return tuple(self.adapter.notes(self.task)), tuple(self.adapter.warnings(self.task))

    @cached_property
    def empty_value(self) -> Floats:
        """The raw output of a graph with no node left.

        A fixed number would turn a constant in the model's output into an effect of every node.
        """
        if self._stated_empty_value is not None:
            return self._stated_empty_value
        with self.adapter.holding_noise(), np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with suppress(Exception):  # many models fail on an empty graph
                own = np.asarray(self.adapter.call_empty(self.task), np.float64).ravel()
                if own.shape == (self._width,) and np.isfinite(own).all():
                    return own
        return self._extrapolated_to_nothing()

    def ask(self, switches: Edits, first: int = 0) -> Floats:
        """The outputs for drawn samples, which are numbered from `first`."""
        if self.random:
            self.adapter.reseed(int(keys_from(self.game.seed % 2**62, first)[0]) % 2**32)

        def answer(start: int, stop: int) -> Any:
            part = switches[start:stop]
            if self.shortcut.run_many is None or self.random:
                return self._evaluate(part)
            (outputs,) = self.shortcut.run_many([(self.shortcut, part)], self.options.memory / 2)
            return self.filled(outputs, part)

        return self._run(len(switches), answer, lambda a, b: switches[a:b], first)

    def predict(self, batch: Edits) -> Floats:
        """The outputs for these graphs, which differ from the original in players only."""
        return self._run(
            len(batch), lambda a, b: self._evaluate(batch[a:b]), lambda a, b: batch[a:b], None
        )

    def repeated(self, batch: Edits, turn: int = 0) -> Floats:
        """A random model's outputs, as repeats x graphs x outputs. Each `turn` has other noise."""
        draws = []
        for seed in range(turn * REPEATS, (turn + 1) * REPEATS):
            self.adapter.reseed(seed)
            draws.append(self.predict(batch))
        return np.array(draws)

    def bears_out(self, batch: Edits | None = None) -> bool:
        """Whether the plain model confirms the answers so far, and those for each of `batch`."""
        if self.is_plain:
            return True
        if batch is not None and len(batch):
            plain = copy.copy(self)
            plain.use_plain_model()
            with self.adapter.holding_noise():
                if self.verifier.fault(self.predict(batch), plain.predict(batch)):
                    return False
        return self.verifier.refutation() is None

    def use_plain_model(self) -> None:
        """From now on, take no shortcut."""
        self.shortcut, self._batch_size = self._plain, 1

    def joins_others(self, switches: Edits) -> bool:
        """Whether these samples can go in one call with other targets'."""
        quick = len(switches) * self.shortcut.bytes_per_sample <= _QUICK_BYTES
        free = self.options.batch_size is None and not self.options.progress and not self.random
        return self.shortcut.run_many is not None and quick and free

    def filled(self, outputs: Any, switches: Edits) -> Floats:
        """A shortcut's outputs, with the value of an empty graph where no node is left."""
        outputs, nodes = np.array(outputs, dtype=np.float64), switches.wiring.node_switches
        if self._can_empty(len(nodes)):
            left = np.bitwise_or.reduce(to_numpy(switches.columns)[nodes], axis=0)
            if (is_empty := np.unpackbits(left, count=len(switches)) == 0).any():
                outputs[is_empty] = self.empty_value
        return outputs

    def _extrapolated_to_nothing(self) -> Floats:
        """The mean of f(a) + f(b) - f(a and b) over some nodes, with no edge between them.

        That is exact where the model sums over its nodes, and their mean where it averages.
        """
        nodes = np.unique(self.players.wiring.node_switches)
        nodes = nodes[nodes < self.players.n][:: 1 + len(nodes) // _LONE_NODES]
        lone = np.arange(self.players.n) == nodes[:, None]
        switches = np.vstack([lone, lone | np.roll(lone, 1, axis=0)])
        switches[:, self.players.feature_switch] = True
        graphs = self.players.edits(switches)
        graphs = graphs.changed(edges=np.zeros_like(graphs.edges))
        with self.adapter.holding_noise():
            starts = range(0, len(graphs), self._batch_size)
            parts = [attempt(self.shortcut.run, graphs[i : i + self._batch_size]) for i in starts]
        if len(nodes) < 2 or any(
            isinstance(p, Exception) or not np.isfinite(p).all() for p in parts
        ):
            raise ModelError(
                "The model has no answer for a graph with no node. Say what that counts as with "
                "empty_value=, or pass remove='edges'."
            )
        answers: Any = parts
        singles, pairs = np.vstack(answers).reshape(2, len(nodes), -1).mean(axis=1, dtype=float)
        # A step beyond the lone nodes could lead out of the range of probabilities.
        return singles if "probs" in self.game.readout.returns else 2 * singles - pairs

    @property
    def can_empty(self) -> bool:
        """Whether the players include every node of a whole graph."""
        return self._can_empty(len(self.players.wiring.node_ids))

    def _can_empty(self, n_removable: int) -> bool:
        return not self.task.anchors and n_removable == self.adapter.graph.num_nodes

    def _run(
        self,
        n: int,
        answer: Callable[[int, int], Any],
        graphs: Callable[[int, int], Edits],
        first: int | None,
    ) -> Floats:
        def name(row: int) -> str:
            self.failed_at = None if first is None else first + row
            return "a candidate subgraph" if first is None else f"sample {first + row}"

        outputs = np.empty((n, self._width))
        progress, began, start = self.options.progress, time.perf_counter(), 0
        if progress is None and n <= self._batch_size:
            progress = False
        with progress_bar(progress, n, self.task.label, "sample") as bar:
            while start < n:
                whole_bytes = self._batch_size > 8 and self.shortcut.run_many is not None
                stop = min(n, start + self._batch_size - self._batch_size % 8 * whole_bytes)
                try:
                    outputs[start:stop] = answer(start, stop)
                except Exception as error:
                    if self._recover(error, stop - start):
                        continue
                    error.add_note(f"This was on {name(start)} for {self.task.label}.")
                    raise
                if not (finite := np.isfinite(outputs[start:stop])).all():
                    row = start + int(finite.argmin()) // self._width
                    raise ModelError(self._not_finite(name(row), graphs(row, row + 1)))
                bar.update(stop - start)
                start = stop
                self._check_pace(time.perf_counter() - began, start, n)
        return self.task.read(outputs)

    def _evaluate(self, batch: Edits) -> Any:
        if batch.nodes is not None and self._can_empty(batch.nodes.shape[1]):
            occupied = batch.nodes.any(axis=1)
            if not occupied.all():
                outputs = np.tile(self.empty_value, (len(batch), 1))
                if occupied.any():
                    outputs[occupied] = self._evaluate(batch[occupied])
                return outputs
        outputs = self.shortcut.run(batch)
        if outputs.shape != (len(batch), self._width):
            raise ModelError(f"{len(batch)} graphs gave outputs of shape {outputs.shape}.")
        if not self.shortcut.proved:
            self.verifier.note(self.shortcut, batch, outputs)
        return outputs

    def _recover(self, error: Exception, size: int) -> bool:
        """Make room, or drop a shortcut that passed its check and then failed."""
        if self.adapter.out_of_memory(error):
            self._batch_size = max(1, size // 2)
            return size > 1
        if self.is_plain:
            return False
        fault = f"it raised {type(error).__name__} on some samples"
        self.reasons += (f"Not {self.path}: {fault}.",)
        if self.shortcut.edges is not None and not self.shortcut.proved:
            # The edges that it ruled out as players may matter after all.
            self.verifier.refute(self.path, fault)
        self.use_plain_model()
        return True

    def _check_pace(self, elapsed: float, done: int, total: int) -> None:
        limit, forecast = self.options.time_limit, elapsed * total / done
        if limit is None or done == total or elapsed < min(PATIENCE, limit):
            return
        if forecast > limit:
            raise ValueError(
                f"{total:,} samples would take about {forecast:,.0f} s (path: {self.path}), past "
                f"time_limit={limit:g}. Lower n_samples= or hops=, or raise time_limit=."
            )

    def _not_finite(self, name: str, change: Edits) -> str:
        deleted = self.players.schema.split_edges(np.sort(change.edge_ids[~change.edges[0]]))[1]
        listed = ", ".join(map(str, deleted[:10])) + (", ..." if len(deleted) > 10 else "")
        return (
            f"The model gave NaN or infinity on {name} for {self.task.label}, which lacks the "
            f"edges [{listed}]. A common cause is dividing by the degree of a node that has lost "
            "its edges: clamp it, or hold those edges in place with candidates=."
        )


def _checked_empty_value(given: Any, width: int) -> Floats | None:
    if given is None:
        return None
    value = np.asarray(given, dtype=np.float64).ravel()
    if len(value) not in (1, width) or not np.isfinite(value).all():
        raise ValueError(f"empty_value= must be one finite number, or {width} of them.")
    return np.broadcast_to(value, width)


def ask_together(questions: Sequence[tuple[Oracle, Edits, int]]) -> list[Floats | Exception]:
    """`Oracle.ask` for each, in as few calls as their shortcuts allow."""
    alike = defaultdict(list)
    for place, (oracle, switches, _) in enumerate(questions):
        if oracle.joins_others(switches):
            alike[oracle.shortcut.run_many].append(place)
    answers: dict[int, Floats] = {}
    for run_many, places in alike.items():
        asked = [questions[place] for place in places]
        with suppress(Exception):  # each is then asked alone, which finds the cause
            assert run_many is not None
            items = [(oracle.shortcut, switches) for oracle, switches, _ in asked]
            found = run_many(items, asked[0][0].options.memory / 2)
            for place, (oracle, switches, _), outputs in zip(places, asked, found, strict=True):
                if np.isfinite(outputs := oracle.filled(outputs, switches)).all():
                    answers[place] = oracle.task.read(outputs)
    return [
        answers[place] if place in answers else attempt(oracle.ask, switches, first)
        for place, (oracle, switches, first) in enumerate(questions)
    ]


def baselines(oracles: Sequence[Oracle]) -> list[Floats]:
    """Each one's output with every player off. No sample need be so bare, so it may be NaN."""
    questions = []
    for oracle in oracles:
        off = oracle.adapter.backend.array(np.zeros((oracle.players.n, 1), np.uint8))
        questions.append((oracle, oracle.players.packed_edits(off, 1, oracle.adapter.backend), -1))
    return [
        np.full(len(oracle.game.prediction), np.nan) if isinstance(found, Exception) else found[0]
        for oracle, found in zip(oracles, ask_together(questions), strict=True)
    ]
