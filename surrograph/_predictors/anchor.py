"""The user's own call, on which every result rests, and whole-graph runs that targets share."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from surrograph._errors import ModelError
from surrograph._players import Edits, Task
from surrograph._predictors.adapter import Adapter
from surrograph._predictors.agreement import gap, size_of, tolerance

# Identical copies hide every fault of stacking, so each graph of a check loses a different share.
CHECK_RATES = np.array([[0.0], [0.2], [0.5], [0.8]])
# From this many nodes and edges on, whole-graph runs are spared and crops do part of their work.
_LARGE = 200_000
_INTACT = Edits.intact()


class Anchor:
    """The outputs (rows x outputs) of `ask(None)`, the call on the user's own graph.

    `ask(change)` is the same on a rebuilt graph. A random model's noise is held still for both.
    """

    def __init__(self, adapter: Adapter, task: Task, ask: Callable[[Edits | None], Any]) -> None:
        self._adapter, self._task, self._ask = adapter, task, ask
        self._runs: dict[int, tuple[Edits, Any] | None] = {}
        self.outputs = self.still(None)
        self.eps = max(float(np.finfo(self.outputs.dtype).eps), adapter.rounding_error(task))
        self.tolerance = tolerance(self.eps)
        self.is_random = False
        # Whether the model's noise can be held still, without which nothing can be checked.
        self.is_steady = True
        self._confirmed = False
        draws = adapter.draws_noise(task)
        if draws is not False or not self.is_large or not self._repeats_nearby():
            self.confirm()
        if draws and not self.is_random:
            self.is_random = self._varies()

    @property
    def is_large(self) -> bool:
        return self._adapter.graph.num_nodes + self._adapter.graph.num_edges >= _LARGE

    def still(self, change: Edits | None) -> Any:
        with self._adapter.holding_noise():
            return self._ask(change)

    def gap(self, outputs: Any, truth: Any) -> float:
        """How far `outputs` are from `truth`, if that is more than rounding; else 0."""
        found = gap(outputs, truth, self.typical_size)
        return found if found > self.tolerance else 0.0

    def confirm(self) -> None:
        """Make sure that a rebuilt graph gives what the user's own does."""
        if self._confirmed:
            return
        rebuilt = self.still(_INTACT)
        if self.gap(rebuilt, self.outputs):
            self._allow_for(max(gap(self.still(None), self.outputs) for _ in range(2)))
        if self.is_steady and (apart := self.gap(rebuilt, self.outputs)):
            raise ModelError(
                f"The model's output for a rebuilt copy of the graph is off by {apart:.1e} of its "
                "size, so it reads something that the copy lacks. Say what each attribute is "
                "with inputs=, or write the call with forward=, taking every input from its graph."
            )
        self._confirmed = True

    def runs(self, n_features: int) -> tuple[Edits, Any] | None:
        """Graphs with edges deleted all over, and their outputs (graphs x rows x outputs).

        They test every target's shortcut at once, so that each is checked at no further
        whole-graph cost, and the verdict does not depend on which targets came before.
        """
        if n_features not in self._runs:
            batch = self._scattered(n_features)
            try:
                runs = [self.still(batch[i : i + 1]) for i in range(1, len(batch))]
                self._runs[n_features] = batch, np.stack([self.outputs, *runs])
            except Exception:  # the target's own samples are milder, and may yet be fine
                self._runs[n_features] = None
        return self._runs[n_features]

    def known_runs(self) -> tuple[Edits, Any]:
        """The intact graph and, if it has been run, one that lacks half its edges."""
        if not (made := [runs for runs in self._runs.values() if runs is not None]):
            return _INTACT, self.outputs[None]
        batch, outputs = made[0]
        rows = slice(None, None, len(batch) // 2)
        return batch[rows], outputs[rows]

    def _scattered(self, n_features: int) -> Edits:
        rng, n_edges = np.random.default_rng(0), self._adapter.graph.num_edges
        rates = CHECK_RATES[::2] if self.is_large else CHECK_RATES
        edges = np.ones((len(rates), n_edges), dtype=bool)
        for row in range(1, len(rates)):
            edges[row] = rng.random(n_edges, np.float32) >= rates[row]
        for needs in self._adapter.tied_edges(self._task).values():
            while (stranded := edges & ~edges[:, needs] & (needs >= 0)).any():
                edges &= ~stranded
        features = rng.random((len(rates), n_features)) >= rates if n_features else None
        return Edits(np.arange(n_edges), edges, features=features, complete=True)

    @cached_property
    def typical_size(self) -> float:
        """A row that happens to be near 0 still has the rounding errors of the others."""
        some = np.abs(self.outputs[:: 1 + len(self.outputs) // 10_000])
        some = some[np.isfinite(some)]
        return float(np.median(some)) if len(some) else size_of(self.outputs)

    def _allow_for(self, wobble: float) -> None:
        """Take in how far the very same call differs from itself."""
        if wobble <= min(3 * np.sqrt(self.eps), 1e-3) or wobble <= self.tolerance:
            # Sums in no fixed order, as on a GPU.
            self.tolerance, self.eps = max(self.tolerance, 8 * wobble), max(self.eps, wobble / 8)
            return
        calls = np.nan_to_num([self._ask(_INTACT).ravel()[:1000] for _ in range(48)])
        steps, spread = np.square(np.diff(calls, axis=0)).mean(), calls.var(axis=0).mean()
        # Independent draws take steps of twice their variance. State creeps, or settles.
        if steps <= 0.7 * spread or (calls[-40:] == calls[-1]).all():
            raise ModelError(
                "The model's answer drifts from one call to the next, so it keeps state where "
                "that cannot be put back. Reset the state at the start of forward= or predict."
            )
        self.is_random, self.is_steady = True, False

    def _varies(self) -> bool:
        """Whether what the model draws reaches its output."""
        self._adapter.reseed(0)
        return any(self.gap(self._ask(_INTACT), self.outputs) for _ in range(16))

    def _repeats_nearby(self) -> bool:
        """Whether two calls on a crop agree, which spares a large graph its second call."""
        for excerpt in self._adapter.excerpts([self._task]):
            try:
                return gap(excerpt(_INTACT), excerpt(_INTACT)) <= self.tolerance
            except Exception:  # the model may not take a crop of this form
                continue
        return False
