"""The model's outputs on the user's own graph, with which everything else is compared."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from surrograph._arrays import Outputs
from surrograph._errors import ModelError, if_model_allows
from surrograph._model.adapter import Adapter
from surrograph._model.agreement import gap, size_of, tolerance
from surrograph._players import Edits, Task

TEST_RATES = np.array([[0.0], [0.2], [0.5], [0.8]])
"""The shares that the graphs of a test lose. Identical copies would hide any fault of stacking."""
_LARGE_GRAPH = 5000
"""From this many nodes and edges on, whole-graph runs are slow enough to be spared."""
_INTACT = Edits.intact()


class TestRuns(NamedTuple):
    """Some graphs, and the plain model's outputs for the first so many of them."""

    graphs: Edits
    outputs: Outputs


class Reference:
    """The outputs (rows x outputs) for one kind of target, and how exactly the model repeats them.

    `call(None)` runs the model on the user's own graph, and `call(edits)` on one that the adapter
    builds.
    """

    def __init__(
        self, adapter: Adapter, task: Task, call: Callable[[Edits | None], Outputs]
    ) -> None:
        self.task = task
        self._adapter, self._call = adapter, call
        self._test_runs: dict[int, TestRuns | None] = {}
        self._is_rebuild_checked = False
        self.outputs = self.without_noise(None)
        self.eps = max(float(np.finfo(self.outputs.dtype).eps), adapter.rounding_error(task))
        """The relative rounding error of the model's arithmetic."""
        self.tolerance = tolerance(self.eps)
        self.is_random = False
        self.can_hold_noise = True
        """Whether the same graph can be made to give the same answer, as any comparison needs."""

        draws_noise = adapter.draws_noise(task)
        is_known_to_repeat = draws_noise is False and self._is_large and self._repeats_on_a_crop()
        if not is_known_to_repeat:
            self.check_rebuilt_graph()
        if draws_noise and not self.is_random:
            self.is_random = self._noise_reaches_output()

    @cached_property
    def typical_size(self) -> float:
        """A row that happens to be near 0 still has the rounding errors of the others."""
        sizes = np.abs(self.outputs[:: 1 + len(self.outputs) // 10_000])
        sizes = sizes[np.isfinite(sizes)]
        return float(np.median(sizes)) if len(sizes) else size_of(self.outputs)

    def without_noise(self, edits: Edits | None) -> Outputs:
        with self._adapter.holding_noise():
            return self._call(edits)

    def gap(self, outputs: Outputs, truth: Outputs) -> float:
        """How far `outputs` are from `truth`, as a share of their size; 0 if that is rounding."""
        distance = gap(outputs, truth, self.typical_size)
        return distance if distance > self.tolerance else 0.0

    def check_rebuilt_graph(self) -> None:
        """Make sure that a graph which the adapter builds gives what the user's own does."""
        if self._is_rebuild_checked:
            return
        rebuilt = self.without_noise(_INTACT)
        if self.gap(rebuilt, self.outputs):
            repeats = [self.without_noise(None) for _ in range(2)]
            self._allow_for(max(gap(repeat, self.outputs) for repeat in repeats))
        distance = self.gap(rebuilt, self.outputs)
        if distance and self.can_hold_noise:
            raise ModelError(
                f"The model's output for a rebuilt copy of the graph is off by {distance:.1e} of "
                "its size, so it reads something that the copy lacks. Say what each attribute is "
                "with inputs=, or write the call with forward=, taking every input from its graph."
            )
        self._is_rebuild_checked = True

    def test_runs(self, n_features: int) -> TestRuns | None:
        """Graphs with edges deleted all over, and their outputs (graphs x rows x outputs).

        They test every target's shortcut at no further whole-graph cost, and the verdict does not
        depend on which targets came before. None if the model fails on them: a target's own
        samples are milder, and may yet be fine.
        """
        if n_features not in self._test_runs:
            self._test_runs[n_features] = if_model_allows(partial(self._run_tests, n_features))
        return self._test_runs[n_features]

    def runs_at_hand(self) -> TestRuns:
        """The intact graph and, if it has been run, the one that lacks half its edges."""
        for runs in self._test_runs.values():
            if runs is not None:
                rows = slice(None, None, len(runs.graphs) // 2)
                return TestRuns(runs.graphs[rows], runs.outputs[rows])
        return TestRuns(_INTACT, self.outputs[None])

    @property
    def _is_large(self) -> bool:
        return self._adapter.graph.num_nodes + self._adapter.graph.num_edges >= _LARGE_GRAPH

    def _run_tests(self, n_features: int) -> TestRuns:
        graphs = self._test_graphs(n_features)
        edited = [self.without_noise(graphs[row : row + 1]) for row in range(1, len(graphs))]
        return TestRuns(graphs, np.stack([self.outputs, *edited]))

    def _test_graphs(self, n_features: int) -> Edits:
        rng, n_edges = np.random.default_rng(0), self._adapter.graph.num_edges
        rates = TEST_RATES[::2] if self._is_large else TEST_RATES
        edges = np.ones((len(rates), n_edges), dtype=bool)
        for row in range(1, len(rates)):
            edges[row] = rng.random(n_edges, np.float32) >= rates[row]
        for needed in self._adapter.tied_edges(self.task).values():
            # An edge that points to a deleted one goes too, and may take a third along.
            while (stranded := edges & ~edges[:, needed] & (needed >= 0)).any():
                edges &= ~stranded
        features = rng.random((len(rates), n_features)) >= rates if n_features else None
        return Edits(np.arange(n_edges), edges, features=features, complete=True)

    def _allow_for(self, spread: float) -> None:
        """Take in how far the very same call differs from itself: by rounding, noise or drift."""
        if spread <= max(min(3 * np.sqrt(self.eps), 1e-3), self.tolerance):
            # Sums are taken in no fixed order, as on a GPU.
            self.tolerance = max(self.tolerance, 8 * spread)
            self.eps = max(self.eps, spread / 8)
            return
        calls = np.nan_to_num([self._call(_INTACT).ravel()[:1000] for _ in range(48)])
        mean_square_step = np.square(np.diff(calls, axis=0)).mean()
        # Independent draws take steps of twice their variance. A state creeps, or comes to rest.
        creeps = mean_square_step <= 0.7 * calls.var(axis=0).mean()
        if creeps or (calls[-40:] == calls[-1]).all():
            raise ModelError(
                "The model's answer drifts from one call to the next, so it keeps state where "
                "that cannot be put back. Reset the state at the start of forward= or predict."
            )
        self.is_random, self.can_hold_noise = True, False

    def _noise_reaches_output(self) -> bool:
        self._adapter.reseed(0)
        return any(self.gap(self._call(_INTACT), self.outputs) for _ in range(16))

    def _repeats_on_a_crop(self) -> bool:
        """Whether two calls on a crop agree, which spares a large graph its second call."""
        for excerpt in self._adapter.excerpts([self.task]):
            first, second = (if_model_allows(partial(excerpt, _INTACT)) for _ in range(2))
            if first is not None and second is not None:
                return gap(first, second) <= self.tolerance
        return False
