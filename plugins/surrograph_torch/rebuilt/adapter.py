"""The adapter for `Rebuilt`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial, wraps
from typing import Any

import numpy as np

from surrograph import ModelError
from surrograph.extend import Edits, Noise, Options, Rebuilt, Relay, Shortcut, Task, Wiring, agrees
from surrograph_torch.adapter import TorchAdapter
from surrograph_torch.model.model import model_may_fail
from surrograph_torch.rebuilt.caller import Caller
from surrograph_torch.rebuilt.graphs import Graphs, shared
from surrograph_torch.transforms import transformed_copy


class RebuiltAdapter(Relay):
    inner: TorchAdapter

    def __init__(self, model: Any, rebuilt: Rebuilt, options: Options) -> None:
        if options.transform is not None:
            rebuilt = _followed_by(rebuilt, options.transform)
            options = replace(options, transform=None)
        self._rebuilt, self._graphs, self._original = rebuilt, Graphs(rebuilt), rebuilt.original
        if self._original is None:
            with Noise(()).borrowed():
                self._original = self._graphs.build(self._graphs.intact)
        super().__init__(model, self._original, rebuilt.graph, options)
        if not isinstance(self.inner, TorchAdapter):
            kind = type(self._original).__name__
            raise TypeError(f"rebuild must return a PyG or DGL graph; got {kind}.")
        self.drops_nodes = "node_mask" in rebuilt.masks
        self._caller = Caller(self.inner, self.adapter_for)
        size = self.inner.graph
        self._bytes = self.inner.bytes_per_copy(size.num_nodes, size.num_edges)
        self._room = int(options.memory / 4 // (64 * (size.num_nodes + size.num_edges) + 4096))
        self._begin()

    @contextmanager
    def session(self) -> Iterator[None]:
        with super().session(), shared(self._rebuilt) as self._graphs:
            self._begin()
            try:
                yield
            finally:
                self._answers.clear()
                self._batched.clear()
                self._graphs = Graphs(self._rebuilt)

    def call_untouched(self, task: Task) -> Any:
        output = super().call_untouched(task)
        if self._graphs.intact not in self._answers:
            self._answers[self._graphs.intact] = np.ravel(output)
            with self.holding_noise():
                self._compare_intact(task, np.ravel(output))
        return output

    def call(self, task: Task, change: Edits) -> Any:
        (key,) = self._graphs.keys(change)
        if self._is_random(task):
            intact = key == self._graphs.intact
            return self.inner.call_untouched(task) if intact else self._alone(task, key)
        if key not in self._answers:
            self._answers[key] = self._alone(task, key)
        return self._answers[key]

    def shortcuts(
        self, task: Task, remove: Sequence[str], allowed: Sequence[str]
    ) -> Iterator[Shortcut | str]:
        if "stack" in allowed and not self._is_random(task):
            most = self.inner.max_stack_nodes // max(1, self.inner.graph.num_nodes)
            run = partial(self._run, task)
            yield Shortcut("rebuilt, once for each distinct sample", run, self._bytes, max(2, most))

    def ignores_edges(self, task: Task) -> bool:
        return "adj_mask" not in self._rebuilt.masks

    def check_removal(self, task: Task, wiring: Wiring) -> None:
        if self.ignores_edges(task) and (wiring.edge_switches[0] >= 0).any():
            raise ValueError("To remove edges, rebuild must have a parameter named adj_mask.")
        if len(wiring.node_ids) and not self.drops_nodes:
            raise ValueError("To remove nodes, rebuild must have a parameter named node_mask.")

    def feature_widths(self, task: Task) -> Mapping[str | None, int]:
        raise ValueError("A Rebuilt has no features to remove. Make each one of its parts instead.")

    def notes(self, task: Task) -> Sequence[str]:
        called = f"The model was called as {self.inner.profile(task).description}."
        return [*self._rebuilt.notes, called]

    def warnings(self, task: Task) -> Sequence[str]:
        return [*self._rebuilt.warnings, *self._doubts, *super().warnings(task)]

    def context(self) -> Mapping[str, Any]:
        return self._rebuilt.context

    def _begin(self) -> None:
        """The model may have changed since the last session."""
        self._answers: dict[bytes, Any] = {}
        # These are kept apart, since the answers to lone graphs are what they are checked against.
        self._batched: dict[bytes, Any] = {}
        self._doubts: list[str] = []
        self._is_unsteady = False

    def _is_random(self, task: Task) -> bool:
        return self._is_unsteady or bool(self.draws_noise(task))

    def _alone(self, task: Task, key: bytes) -> Any:
        return self._caller.alone(task, self._graphs.get(key, self._room))

    def _run(self, task: Task, batch: Edits) -> Any:
        keys = self._graphs.keys(batch)
        if new := [key for key in dict.fromkeys(keys) if key not in self._batched]:
            graphs = [self._graphs.get(key, self._room) for key in new]
            self._batched |= zip(new, self._caller.together(task, graphs), strict=True)
        return np.stack([self._batched[key] for key in keys])

    def _compare_intact(self, task: Task, truth: Any) -> None:
        """With nothing removed, a rebuilt graph should give the prediction. If not, find why."""

        def same(output: Any, other: Any) -> bool:
            # The nodes may be in another order, and an output near 0 has the errors of its terms.
            size = 10 * max(1.0, float(np.nan_to_num(np.abs(other), posinf=0).max()))
            return agrees(output, other, self.rounding_error(task), size)

        def gives_truth(graph: Any) -> bool:
            with model_may_fail():
                return same(self._caller.alone(task, graph), truth)
            return False

        intact, noise = self._graphs.intact, Noise(())
        with noise.borrowed():
            noise.seed(1)  # else a random rebuild would repeat the draws behind the original
            graph = self._graphs.get(intact, self._room)
        if gives_truth(graph):
            return
        if not same(np.ravel(self.inner.call_untouched(task)), truth):
            self._is_unsteady = True  # the core tells noise from drift
            return
        if not gives_truth(self._original):
            profile = self.inner.profile(task)
            raise ModelError(
                f"{profile.description} could not be repeated on another graph. Say how the "
                f"model is called: {self.inner.framework.suggest_forward(task, profile.call)}"
            )
        first = self._caller.alone(task, graph)
        if not same(self._caller.alone(task, self._graphs.build(intact)), first):
            raise ModelError(
                "Building the same graph twice gives two predictions, and that noise would pass "
                "for effects. Fix the seed of whatever is random in building it."
            )
        if not same(first, truth):
            self._doubts.append(
                "Rebuilt with nothing removed, the graph moves the raw output by "
                f"{np.abs(first - truth).max():.2g}, so each effect may be off by as much."
            )


def _followed_by(rebuilt: Rebuilt, transform: Callable[[Any], Any]) -> Rebuilt:
    @wraps(rebuilt.rebuild)  # whose parameters say which masks it gets
    def rebuild(*masks: Any, **named_masks: Any) -> Any:
        return transform(rebuilt.rebuild(*masks, **named_masks))

    original = None if rebuilt.original is None else transformed_copy(transform, rebuilt.original)
    return replace(rebuilt, rebuild=rebuild, original=original)
