"""One model's way to one target's outputs, in batches that fit the memory."""

from __future__ import annotations

import time
import warnings
from collections.abc import Sequence
from functools import cached_property, partial
from typing import NoReturn

import numpy as np

from surrograph._arrays import Bools, Floats, Outputs, to_numpy
from surrograph._backend import keys_from
from surrograph._errors import ModelError, if_model_allows
from surrograph._model.adapter import Shortcut
from surrograph._model.batching import run_together
from surrograph._model.suspects import Suspects
from surrograph._model.verifier import Verifier
from surrograph._options import Options
from surrograph._players import Edits, Task
from surrograph._progress import PATIENCE, progress_bar
from surrograph._results import Game

PLAIN = "whole graph, one sample at a time"
_MOST_LONE_NODES = 16
_QUICK_BYTES = 2**30
"""Work on more than this goes in steps, so that it can show its progress and mind its time."""


class SampleFailed(Exception):
    """The model raised `error` on the drawn sample with this `number`, or gave NaN for it."""

    def __init__(self, number: int, error: Exception) -> None:
        super().__init__(number, error)
        self.number, self.error = number, error


class Route:
    """Runs graphs through a shortcut, or with none through the plain model.

    Outputs are the model's own, graphs x outputs, in float64.
    """

    def __init__(
        self,
        verifier: Verifier,
        task: Task,
        game: Game,
        options: Options,
        shortcut: Shortcut | None = None,
        notes: tuple[str, ...] = (),
    ) -> None:
        self.verifier, self.adapter, self.task = verifier, verifier.adapter, task
        self.notes = notes
        self.is_random = verifier.reference(task).is_random
        self._game, self._options = game, options
        self.width = len(verifier.prediction(task))
        self._stated_empty_value = _checked_empty_value(options.empty_value, self.width)
        self._suspects = Suspects(verifier, task)
        self._faults: dict[str, str] = {}
        self._take(shortcut)

    @property
    def is_plain(self) -> bool:
        return self.shortcut.name == PLAIN

    @property
    def shares_calls(self) -> bool:
        """Whether other targets' graphs can run in the same call. Only a proof allows that."""
        shortcut = self.shortcut
        return shortcut.proved and shortcut.run_many is not None and not self.is_random

    @property
    def can_empty(self) -> bool:
        """Whether the players include every node of a whole graph."""
        return self._are_all_nodes(len(self._game.players.wiring.node_ids))

    def through(self, shortcut: Shortcut | None) -> Route:
        """The same model and target by another shortcut, or with None by none."""
        return Route(self.verifier, self.task, self._game, self._options, shortcut, self.notes)

    def run(self, edits: Edits, first_sample: int | None = None) -> Floats:
        """The outputs for any number of graphs.

        For drawn samples, give the number of the first. It seeds a random model, and a failure is
        then raised as `SampleFailed`.
        """
        if self.is_random and first_sample is not None:
            self.adapter.reseed(int(keys_from(self._game.seed % 2**62, first_sample)[0]) % 2**32)
        n_graphs, progress = len(edits), self._options.progress
        if progress is None and n_graphs <= self._batch_size:
            progress = False
        outputs, began, start = np.empty((n_graphs, self.width)), time.perf_counter(), 0
        with progress_bar(progress, n_graphs, self.task.label, "sample") as bar:
            while start < n_graphs:
                stop = min(n_graphs, start + self._batch_size)
                batch = edits if stop - start == n_graphs else edits[start:stop]
                try:
                    outputs[start:stop] = self._run_batch(batch)
                except Exception as error:  # from the user's model, so of any kind
                    if self._recovers_from(error, len(batch)):
                        continue
                    error.add_note(f"This was on {self._name(first_sample, start)}.")
                    _fail(error, first_sample, start)
                is_finite = np.isfinite(outputs[start:stop]).all(axis=1)
                if not is_finite.all():
                    row = start + int(is_finite.argmin())
                    _fail(self._not_finite(edits, first_sample, row), first_sample, row)
                bar.update(stop - start)
                start = stop
                self._check_pace(time.perf_counter() - began, start, n_graphs)
        return outputs

    def faults(self) -> dict[str, str]:
        """By name, a shortcut that the plain model shows to have been wrong since the last call."""
        faults, self._faults = self._faults, {}
        return faults or self._suspects.faults()

    @cached_property
    def empty_value(self) -> Floats:
        """The raw output of a graph with no node left.

        A fixed number would turn a constant in the model's output into an effect of every node.
        """
        if self._stated_empty_value is not None:
            return self._stated_empty_value
        with self.adapter.holding_noise(), np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            output = if_model_allows(partial(self.adapter.call_empty, self.task))
        if output is not None and np.size(output) == self.width and np.isfinite(output).all():
            return np.asarray(output, np.float64).ravel()
        return self._extrapolated_empty_value()

    def _take(self, shortcut: Shortcut | None) -> None:
        self.shortcut = shortcut or Shortcut(PLAIN, self._run_plainly, 1, max_batch=1, proved=True)
        players, most = self._game.players, self.shortcut.max_batch
        bytes_per_graph = self.shortcut.bytes_per_sample + 4 * (len(players.edge_id) + players.n)
        size = max(1, int(self._options.memory / 2 // bytes_per_graph))
        size = 1 if most == 1 else self._options.batch_size or min(size, most or size)
        if self.shortcut.run_many is not None and size > 8:
            size -= size % 8  # it reads packed samples, which are cheapest to cut between bytes
        self._batch_size = size

    def _run_plainly(self, edits: Edits) -> Outputs:
        self.verifier.reference(self.task).check_rebuilt_graph()
        output = self.verifier.plain(self.task, edits)
        if output.shape[1] != self.width:
            raise ModelError(
                f"The model gave {self.width} outputs on the whole graph but {output.shape[1]} on "
                "a perturbed one. If they are per node, link or edge, pass node=, link= or edge=."
            )
        return output

    def _run_batch(self, edits: Edits) -> Outputs:
        is_empty = self._empty_graphs(edits)
        if is_empty is None or self.shares_calls:
            return self._filled(self._call(edits), is_empty)
        outputs = np.empty((len(edits), self.width))
        if not is_empty.all():  # most models cannot be given a graph with no node
            outputs[~is_empty] = self._call(edits[~is_empty])
        return self._filled(outputs, is_empty)

    def _call(self, edits: Edits) -> Outputs:
        shortcut = self.shortcut
        if shortcut.run_many is None:
            outputs = shortcut.run(edits)
        else:
            request = shortcut, edits.narrowed(shortcut.edges)
            (outputs,) = shortcut.run_many([request], self._options.memory / 2)
        if outputs.shape != (len(edits), self.width):
            raise ModelError(f"{len(edits)} graphs gave outputs of shape {outputs.shape}.")
        if not shortcut.proved:
            self._suspects.consider(shortcut, edits, outputs)
        return outputs

    def _are_all_nodes(self, n_nodes: int) -> bool:
        return self.task.is_pooled and n_nodes == self.adapter.graph.num_nodes

    def _empty_graphs(self, edits: Edits) -> Bools | None:
        """Which of the graphs have no node left; None if there are none such."""
        if not self.task.is_pooled or not self._are_all_nodes(len(edits.wiring.node_ids)):
            return None
        node_bits = to_numpy(edits.columns)[edits.wiring.node_switches]
        is_empty = np.unpackbits(np.bitwise_or.reduce(node_bits, axis=0), count=len(edits)) == 0
        return is_empty if is_empty.any() else None

    def _filled(self, outputs: Outputs, is_empty: Bools | None) -> Outputs:
        return (
            outputs if is_empty is None else np.where(is_empty[:, None], self.empty_value, outputs)
        )

    def _extrapolated_empty_value(self) -> Floats:
        """The mean of f(a) + f(b) - f(a and b) over some nodes, with no edge between them.

        That is exact where the model sums over its nodes, and their mean where it averages.
        """
        players = self._game.players
        nodes = np.unique(players.wiring.node_switches)
        nodes = nodes[nodes < players.n][:: 1 + len(nodes) // _MOST_LONE_NODES]
        lone = np.arange(players.n) == nodes[:, None]
        switches = np.vstack([lone, lone | np.roll(lone, 1, axis=0)])
        switches[:, players.feature_switch] = True
        graphs = players.edits(switches)
        graphs = graphs.changed(edges=np.zeros_like(graphs.edges))

        def run() -> Outputs:
            size = self._batch_size
            starts = range(0, len(graphs), size)
            return np.vstack([self.shortcut.run(graphs[start : start + size]) for start in starts])

        with self.adapter.holding_noise():
            outputs = if_model_allows(run) if len(nodes) > 1 else None
        if outputs is None or not np.isfinite(outputs).all():
            raise ModelError(
                "The model has no answer for a graph with no node. Say what that counts as with "
                "empty_value=, or pass remove='edges'."
            )
        singles, pairs = outputs.reshape(2, len(nodes), -1).mean(axis=1, dtype=float)
        readout = self._game.readout
        # A step beyond the lone nodes could lead out of the range of probabilities.
        return singles if "probs" in (readout.versus or readout).returns else 2 * singles - pairs

    def _recovers_from(self, error: Exception, batch_size: int) -> bool:
        """Make room, or drop a shortcut that passed its test and then failed."""
        if self.adapter.out_of_memory(error):
            self._batch_size = max(1, batch_size // 2)
            return batch_size > 1
        if self.is_plain:
            return False
        name, fault = self.shortcut.name, f"it raised {type(error).__name__} on some samples"
        self.notes += (f"Not {name}: {fault}.",)
        if self.shortcut.edges is not None and not self.shortcut.proved:
            # The edges that it ruled out as players may matter after all.
            self._faults[name] = fault
        self._take(None)
        return True

    def _check_pace(self, elapsed: float, n_done: int, n_graphs: int) -> None:
        limit, forecast = self._options.time_limit, elapsed * n_graphs / n_done
        if limit is None or n_done == n_graphs or elapsed < min(PATIENCE, limit):
            return
        if forecast > limit:
            raise ValueError(
                f"{n_graphs:,} samples would take about {forecast:,.0f} s (path: "
                f"{self.shortcut.name}), past time_limit={limit:g}. Lower n_samples= or hops=, or "
                "raise time_limit=."
            )

    def _name(self, first_sample: int | None, row: int) -> str:
        graph = "a candidate subgraph" if first_sample is None else f"sample {first_sample + row}"
        return f"{graph} for {self.task.label}"

    def _not_finite(self, edits: Edits, first_sample: int | None, row: int) -> ModelError:
        graph = edits[row : row + 1]
        deleted = self._game.players.schema.split_edges(np.sort(graph.edge_ids[~graph.edges[0]]))[1]
        listed = ", ".join(map(str, deleted[:10])) + (", ..." if len(deleted) > 10 else "")
        return ModelError(
            f"The model gave NaN or infinity on {self._name(first_sample, row)}, which lacks the "
            f"edges [{listed}]. A common cause is dividing by the degree of a node that has lost "
            "its edges: clamp it, or hold those edges in place with candidates=."
        )

    def _joins_others(self, edits: Edits) -> bool:
        is_quick = len(edits) * self.shortcut.bytes_per_sample <= _QUICK_BYTES
        is_free = self._options.batch_size is None and not self._options.progress
        return self.shares_calls and is_quick and is_free


def run_shared(requests: Sequence[tuple[Route, Edits]]) -> dict[int, Floats]:
    """By position, the outputs of those requests that could share calls, and went well."""
    shared = {
        position: (route.shortcut, edits)
        for position, (route, edits) in enumerate(requests)
        if route._joins_others(edits)
    }
    if not shared:
        return {}
    answers = {}
    for position, raw in run_together(shared, requests[0][0]._options.memory / 2).items():
        route, edits = requests[position]
        outputs = if_model_allows(partial(route._filled, raw, route._empty_graphs(edits)))
        if outputs is not None and np.isfinite(outputs).all():
            answers[position] = outputs.astype(np.float64)
    return answers


def _fail(error: Exception, first_sample: int | None, row: int) -> NoReturn:
    raise error if first_sample is None else SampleFailed(first_sample + row, error)


def _checked_empty_value(given: object, width: int) -> Floats | None:
    if given is None:
        return None
    value = np.asarray(given, dtype=np.float64).ravel()
    if len(value) not in (1, width) or not np.isfinite(value).all():
        raise ValueError(f"empty_value= must be one finite number, or {width} of them.")
    return np.broadcast_to(value, width)
