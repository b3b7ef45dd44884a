"""The first call: on the user's own graph, watched, and followed by what it takes to rebuild it."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch

from surrograph import ModelError
from surrograph.extend import Ints, Perturbations, Task, agrees, to_numpy
from surrograph_torch.calls import GRAPH
from surrograph_torch.calm import Calm
from surrograph_torch.fields import Field, Input
from surrograph_torch.inputs import Inputs
from surrograph_torch.outputs import Expected, Pick, pick_output
from surrograph_torch.precision import arithmetic_error, library_error
from surrograph_torch.prepared import Prepared
from surrograph_torch.returns import label_width
from surrograph_torch.runner import Habits, Runner
from surrograph_torch.session import layers_of
from surrograph_torch.settle import fields_in_use, settle
from surrograph_torch.watch import Watch


@dataclass(frozen=True)
class FirstCall(Habits):
    # The outputs, and for links the pairs (numbered within their types) that they are for.
    rows: Any
    anchors: Ints
    watch: Watch
    steps: int
    eps: float


class AnchoredRunner(Runner):
    """A `Runner` that learns from the model's answer for the user's own graph."""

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

    def habits(self, task: Task) -> FirstCall:
        return self._first_calls.get(self._key(task)) or self._learn(task, self._anchors(task))

    def items_in_use(self, task: Task) -> Sequence[Input]:
        """What the model is given; before a first call has worked, all that it may be."""
        first = self._first_calls.get(self._key(task))
        return (
            first.inputs.items if first else [field.likeliest for field in self.find_fields(task)]
        )

    def call_untouched(self, task: Task) -> Any:
        rows = self._untouched(task, self._anchors(task))
        return self.in_place(task, rows, np.arange(len(rows))) if task.shares_output else rows

    def call_on_pairs(self, task: Task, pairs: Ints, change: Perturbations | None) -> Any:
        if change is None:
            return self._untouched(task, self.stacked_graph.schema.split_nodes(pairs)[1])
        return super().call_on_pairs(task, pairs, change)

    def draws_noise(self, task: Task) -> bool:
        return self.is_noisy

    def rounding_error(self, task: Task) -> float:
        return self.habits(task).eps

    def label_rows(self, task: Task) -> Any:
        labels = self.labels(task)
        labels = labels.float() if getattr(labels, "dtype", None) == torch.bfloat16 else labels
        if labels is None or not (labels := np.atleast_1d(to_numpy(labels))).size:
            return None
        return labels.reshape(1 if task.is_pooled else len(labels), -1)

    def gives_its_own(self, task: Task, items: Sequence[Input], shuffled: str | None) -> bool:
        """Whether these inputs give the first call's outputs, with nodes or edges shuffled."""
        first, key = self.habits(task), self._key(task)
        whole = replace(self.whole.stack(task, Perturbations.intact()), anchors=first.anchors)
        self._first_calls[key] = replace(first, inputs=self.inputs_of(task, items))
        try:
            # One order could swap a node for its twin, and hide a wrong reading.
            for seed in range(2 if shuffled else 1):
                orders = (self._orders(what, what == shuffled, seed) for what in ("node", "edge"))
                stack = (
                    whole.reordered(self.stacked_graph.schema, task, *orders) if shuffled else whole
                )
                truth = first.rows
                if task.shares_output:
                    truth = truth[stack.row_ids(self.stacked_graph.schema, task)]
                with self.holding_noise():
                    rows = self.run(task, stack)
                if not agrees(
                    rows, truth, first.eps, 4 * np.nan_to_num(np.abs(truth), posinf=0).max()
                ):
                    return False
        except Exception:  # a model may fail in any way on a wrong reading
            return False
        finally:
            self._first_calls[key] = first
        return True

    @cached_property
    def _first_calls(self) -> dict[Hashable, FirstCall]:
        return {}

    def _key(self, task: Task) -> Hashable:
        return task.output_kind(self.stacked_graph.schema)

    def _anchors(self, task: Task) -> Ints:
        return self.stacked_graph.schema.split_nodes(np.array([task.anchors], dtype=np.int64))[1]

    def _untouched(self, task: Task, anchors: Ints) -> Any:
        if self._key(task) not in self._first_calls:
            return self._learn(task, anchors).rows
        return self._ask(task, anchors, self.habits(task).pick, self.prepare_untouched(task))

    def _ask(self, task: Task, anchors: Ints, pick: Pick, ready: Prepared) -> Any:
        output = self.answer(ready, self.pairs(task, anchors))
        return pick.rows(output, task, self._n_rows(task, anchors))

    def _n_rows(self, task: Task, anchors: Ints) -> int:
        if not task.shares_output:
            return len(anchors)
        schema = self.stacked_graph.schema
        return (schema.edge_counts if task.own_edges else schema.node_counts)[
            task.output_row(schema)[0]
        ]

    def inputs_of(self, task: Task, items: Sequence[Input]) -> Inputs:
        features, baseline = self.find_features(task, items), self.options.feature_baseline
        return Inputs(self.stacked_graph, items, features, baseline, self.copies)

    def _learn(self, task: Task, anchors: Ints) -> FirstCall:
        fields, key = self.find_fields(task), self._key(task)
        inputs = self.inputs_of(task, [field.likeliest for field in fields])
        first, output = self._first_answer(task, anchors, inputs)
        self._first_calls[key] = first
        try:
            same = partial(self.gives_its_own, task)
            if self.planned(task).takes(GRAPH):
                fields = fields_in_use(fields, same)
            for axis in first.pick.axes:
                if len(first.pick.axes) > 1:
                    pick = replace(first.pick, axes=(axis,))
                    rows = pick.rows(output, task, len(first.rows))
                    self._first_calls[key] = replace(first, pick=pick, rows=rows)
                items, confirmed = settle(fields, same, always=len(first.pick.axes) > 1)
                if confirmed:
                    break
            if not confirmed and len(first.pick.axes) > 1:
                raise ModelError(
                    f"The model's output has shape {tuple(first.pick.of(output).shape)}, in which "
                    "several axes could be the nodes. Return one row per node from forward=."
                )
        finally:
            first = self._first_calls.pop(key)
        self._first_calls[key] = first = replace(first, inputs=self.inputs_of(task, items))
        self.pinned = np.union1d(self.pinned, first.inputs.pinned)
        if first.inputs.named("unknown"):
            self.may_renumber = self.drops_nodes = False
        if self.graph.num_nodes in first.watch.squares:  # a dense matrix, or attention to all pairs
            self.max_stack_nodes = 512 if self.device.type == "cpu" else 8192
        return first

    def _first_answer(self, task: Task, anchors: Ints, inputs: Inputs) -> tuple[FirstCall, Any]:
        try:
            first, output = self._watched(task, anchors, inputs)
        except Exception as error:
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
        with self.holding_noise():
            changed = self.reconsider(
                task, first.rows, partial(self._ask, task, anchors, first.pick)
            )
        return self._watched(task, anchors, inputs) if changed else (first, output)

    def _watched(self, task: Task, anchors: Ints, inputs: Inputs) -> tuple[FirstCall, Any]:
        schema, pairs, layers = (
            self.stacked_graph.schema,
            self.pairs(task, anchors),
            layers_of(self.module),
        )
        if any(
            map(torch.nn.parameter.is_lazy, () if self.module is None else self.module.parameters())
        ):
            self.prepare_untouched(task).call(pairs)  # these draw their weights in the first call
        ready = self.prepare_untouched(task)
        watch = Watch({*schema.node_counts, *schema.edge_counts} if task.anchors else ())
        watched = replace(ready, call=partial(self._under, task, watch, ready))
        noisy, self.is_noisy = self.is_noisy, False
        with self.noise.borrowed():
            self.noise.seed(0)
            before = self.noise.position()
            output = self.answer(watched, pairs)
            drew = bool(watch.noisy_rows) or self.noise.position() != before

        n_rows = self._n_rows(task, anchors)
        leading: Collection[int] = ()
        if task.level == "node":
            leading = self.hop_sizes("node", task.output_row(schema)[0])
        more_axes = any(
            i.name == "x" and np.ndim(i.value) > 2 for i in inputs.items if torch.is_tensor(i.value)
        )
        expected = Expected(n_rows, leading, more_axes, lambda: label_width(self.label_rows(task)))
        pick = pick_output(output, schema, task, expected)
        rows = pick.rows(output, task, n_rows)
        types = {t.dtype for t in (pick.of(output), *self.weights()) if t.is_floating_point()}
        errors = watch.eps, arithmetic_error(self.device), library_error(layers, self.device)
        eps = max(*errors, np.finfo(rows.dtype).eps, *(torch.finfo(dtype).eps for dtype in types))
        first = FirstCall(
            inputs, pick, rows, anchors, watch, watch.finish(pick.of(output)), float(eps)
        )
        if drew:
            self._learn_noise(task, first)
        self.is_noisy |= noisy
        return first, output

    def _under(self, task: Task, watch: Watch, ready: Prepared, pairs: Any) -> Any:
        with self.watching(task, watch, ready), watch:
            return ready.call(pairs)

    def _learn_noise(self, task: Task, first: FirstCall) -> None:
        def differs(seed: int, calm: bool) -> bool:
            ready = self.prepare_untouched(task)
            ready = replace(ready, call=partial(_calmly, ready)) if calm else ready
            with self.noise.borrowed():
                self.noise.seed(seed)
                return not agrees(
                    self._ask(task, first.anchors, first.pick, ready), first.rows, first.eps
                )

        if any(differs(seed, calm=False) for seed in range(1, 17)):
            # What `Calm` does not catch cannot be seen to be drawn for each node.
            self.shares_noise |= any(differs(seed, calm=True) for seed in range(1, 5))
            schema = self.stacked_graph.schema
            self.note_noise(first.watch, schema.node_counts, schema.edge_counts, len(first.anchors))
            self.is_noisy = True

    def _orders(self, what: str, shuffled: bool, seed: int) -> list[Ints]:
        """For each type, its nodes or edges in an order in which few keep their place."""
        schema, rng = self.stacked_graph.schema, np.random.default_rng(seed)
        orders = []
        for kind, count in enumerate(schema.node_counts if what == "node" else schema.edge_counts):
            order = np.arange(count)
            for block in np.split(order.copy(), self.hop_sizes(what, kind)) if shuffled else ():
                ring = rng.permutation(block)
                order[ring] = np.roll(ring, 1)
            orders.append(order)
        return orders


def _calmly(ready: Prepared, pairs: Any) -> Any:
    with Calm():
        return ready.call(pairs)
