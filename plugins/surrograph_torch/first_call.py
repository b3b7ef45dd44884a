"""The first call, which is made on the user's own graph and watched."""

import re
from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from surrograph import ModelError
from surrograph.extend import Ints, Stack, Task, agrees, to_numpy
from surrograph_torch.baselines import Baselines
from surrograph_torch.calm import Calm
from surrograph_torch.fields import Field, Input, shape_of
from surrograph_torch.held import Held, fits_graph, held_by
from surrograph_torch.inputs import Inputs
from surrograph_torch.lineage import Lineage
from surrograph_torch.outputs import Expected, Pick, pick_output
from surrograph_torch.precision import arithmetic_error, library_error
from surrograph_torch.prepared import Prepared
from surrograph_torch.returns import label_widths
from surrograph_torch.runner import Habits, Runner
from surrograph_torch.watch import OF_GRAPH, Trace, Watch


@dataclass(frozen=True)
class FirstCall(Habits):
    # The outputs, and for links the pairs (numbered within their types) that they are for.
    rows: Any
    anchors: Ints
    watch: Watch
    trace: Trace
    eps: float
    # The tensor that `rows` were read from, as the model returned it.
    prediction: torch.Tensor

    @property
    def held(self) -> list[Held]:
        """What went into the prediction that the model holds itself, and that fits the graph."""
        found = (source for source in self.trace.sources if isinstance(source, Held))
        return sorted(found, key=lambda held: held.name)


class FirstCaller(Runner):
    """A `Runner` that can also hand the model the user's own graph."""

    @abstractmethod
    def find_fields(self, task: Task) -> Sequence[Field]:
        """The attributes that the model gets."""

    @abstractmethod
    def find_features(self, task: Task, items: Sequence[Input]) -> Mapping[str | None, Input]:
        """Those of them that are its node features, by the name of the node type."""

    @abstractmethod
    def prepare_untouched(self, task: Task) -> Prepared:
        """The user's own graph with copies of its values, and nothing taken apart."""

    @abstractmethod
    def describe_call(self, task: Task) -> str:
        """How the model is called, such as "model(x, edge_index)"."""

    @abstractmethod
    def suggest_forward(self, task: Task) -> str:
        """A `forward=` for the user to start from."""

    @abstractmethod
    def watching(self, task: Task, watch: Watch, ready: Prepared) -> AbstractContextManager[Any]:
        """Report to `watch` each message-passing step of `ready.call`, and who uses the edges."""

    @abstractmethod
    def labels(self, task: Task) -> Any:
        """The true labels for this kind of target, or None."""

    def reconsider(self, task: Task, rows: Any, ask: Callable[[Prepared], Any]) -> bool:
        """Change how the graph is handed over, given the `rows` for it, or None if that failed."""
        return False

    def hop_sizes(self, what: str, kind: int) -> Sequence[int]:
        """Where the seeds and each hop end, among the "node"s or "edge"s of a sampled batch."""
        return ()

    def draws_noise(self, task: Task) -> bool:
        return self.is_noisy

    def label_rows(self, task: Task) -> Any:
        labels = self.labels(task)
        labels = labels.float() if getattr(labels, "dtype", None) == torch.bfloat16 else labels
        if labels is None or not (labels := np.atleast_1d(to_numpy(labels))).size:
            return None
        return labels.reshape(1 if task.is_pooled else len(labels), -1)

    def inputs_of(self, task: Task, items: Sequence[Input]) -> Inputs:
        features = self.find_features(task, items)
        baselines = Baselines(self.stacked_graph.schema, self.options, task.is_pooled)
        return Inputs(self.stacked_graph, items, features, baselines, self.copies)

    def ask(self, task: Task, anchors: Ints, pick: Pick, ready: Prepared) -> Any:
        """The rows for a whole graph."""
        output = self.answer(ready, self.pairs(task, anchors))
        return pick.rows(pick.of(output), task, self._n_rows(task, anchors))

    def traced(self, task: Task, anchors: Ints) -> tuple[Any, Lineage]:
        """All that the model returns for the user's own graph, and what went into it."""
        ready, pairs = self.prepare_untouched(task), self.pairs(task, anchors)
        self.rewind()
        with self.noise.borrowed(), self.calling(), Lineage() as lineage:
            return ready.call(pairs), lineage

    def first_call(self, task: Task, anchors: Ints, inputs: Inputs) -> FirstCall:
        try:
            first = self._watched(task, anchors, inputs)
        except Exception as error:
            if _asks_for_gradients(error) and not self.needs_gradients:
                self.needs_gradients = self.copies.keep_gradients = True
                return self.first_call(task, anchors, inputs)
            if self.reconsider(task, None, lambda ready: None):
                try:
                    return self._watched(task, anchors, inputs)
                except Exception:
                    self.reconsider(task, None, lambda ready: None)
            if isinstance(error, ModelError):
                raise
            raise ModelError(
                f"Calling {self.describe_call(task)} failed with {type(error).__name__}: {error}\n"
                f"To say how the model is called, pass {self.suggest_forward(task)}"
            ) from error
        ask = partial(self.ask, task, anchors, first.pick)
        with self.holding_noise():
            changed = self.reconsider(task, first.rows, ask)
        return self._watched(task, anchors, inputs) if changed else first

    def trace_of(self, task: Task, stack: Stack) -> Trace:
        """What lies behind the model's answer for this stack."""
        ready = self.prepare_with(task, stack, self.inputs(task).gather(stack))
        watch = Watch({*map(len, stack.nodes), *map(len, stack.edges)})
        with self.noise.borrowed():
            output = self._follow(task, watch, ready, self.pairs(task, stack.anchors))
        return watch.finish(self.picked(task, output))

    def _follow(self, task: Task, watch: Watch, ready: Prepared, pairs: Any) -> Any:
        """Make one call under `watch`."""
        self.rewind()
        self.n_calls += 1
        for item, value in ready.values.items():
            if item.kind != "index":  # which singles nodes out, as a constant would
                watch.mark(value, OF_GRAPH)
        for held in held_by(self.layers, self.parts):
            if fits_graph(held, self.stacked_graph):
                watch.mark(held.value, Trace(sources=frozenset([held])))
        with self.calling(), self.watching(task, watch, ready), watch:
            return ready.call(pairs)

    def _n_rows(self, task: Task, anchors: Ints) -> int:
        if not task.shares_output:
            return len(anchors)
        schema = self.stacked_graph.schema
        counts = schema.edge_counts if task.own_edges else schema.node_counts
        return counts[task.output_row(schema)[0]]

    def _watched(self, task: Task, anchors: Ints, inputs: Inputs) -> FirstCall:
        schema, pairs = self.stacked_graph.schema, self.pairs(task, anchors)
        parameters = (weight for layer in self.layers for weight in layer._parameters.values())
        if any(isinstance(weight, torch.nn.UninitializedParameter) for weight in parameters):
            self.prepare_untouched(task).call(pairs)  # these draw their weights in the first call
        ready = self.prepare_untouched(task)
        watch = Watch({*schema.node_counts, *schema.edge_counts})
        with self.noise.borrowed():
            self.noise.seed(0)
            before = self.noise.position()
            output = self._follow(task, watch, ready, pairs)
            drew = bool(watch.noisy_rows) or self.noise.position() != before

        expected = self._expected(task, anchors, inputs)
        pick = pick_output(output, schema, task, expected, partial(self.traced, task, anchors))
        prediction = pick.of(output)
        rows, trace = pick.rows(prediction, task, expected.rows), watch.finish(prediction)
        eps = max(watch.eps, float(np.finfo(rows.dtype).eps), self._rounding_of(prediction))
        first = FirstCall(inputs, pick, rows, anchors, watch, trace, eps, prediction.detach())
        if drew and not self.is_noisy:
            self._learn_noise(task, first)
        return first

    def _expected(self, task: Task, anchors: Ints, inputs: Inputs) -> Expected:
        leading: Collection[int] = ()
        if task.level == "node":
            leading = self.hop_sizes("node", task.output_row(self.stacked_graph.schema)[0])
        more_axes = any(i.name == "x" and len(shape_of(i.value) or ()) > 2 for i in inputs.items)
        n_rows = self._n_rows(task, anchors)
        return Expected(n_rows, leading, more_axes, lambda: label_widths(self.label_rows(task)))

    def _rounding_of(self, prediction: torch.Tensor) -> float:
        types = {t.dtype for t in (prediction, *self.weights()) if t.is_floating_point()}
        errors = arithmetic_error(self.device), library_error(self.layers, self.device)
        return max(*errors, *(torch.finfo(dtype).eps for dtype in types))

    def _learn_noise(self, task: Task, first: FirstCall) -> None:
        """Find whether what the model draws reaches its output."""

        def differs(seed: int, mode: AbstractContextManager[Any]) -> bool:
            ready = self.prepare_untouched(task)
            with self.noise.borrowed(), mode:
                self.noise.seed(seed)
                rows = self.ask(task, first.anchors, first.pick, ready)
            return not agrees(rows, first.rows, first.eps)

        if any(differs(seed, nullcontext()) for seed in range(1, 17)):
            # What `Calm` does not catch cannot be seen to be drawn for each node.
            self.shares_noise = any(differs(seed, Calm()) for seed in range(1, 5))
            schema = self.stacked_graph.schema
            self.note_noise(first.watch, schema.node_counts, schema.edge_counts, len(first.anchors))
            self.is_noisy = True


def _asks_for_gradients(error: Exception) -> bool:
    return isinstance(error, RuntimeError) and bool(re.search("requires?[ _]grad", str(error)))
