"""Learning, once for each kind of target, how to rebuild the graph so that the model agrees."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from surrograph import ModelError
from surrograph.extend import Edits, Ints, Task, agrees
from surrograph_torch.calls import GRAPH
from surrograph_torch.fields import Field, Input
from surrograph_torch.first_call import FirstCall, FirstCaller
from surrograph_torch.held import Held
from surrograph_torch.returns import infer_returns
from surrograph_torch.settle import fields_in_use, settle
from surrograph_torch.watch import tensors_in

_MORE_PAIRS = 256


class Learner(FirstCaller):
    def habits(self, task: Task) -> FirstCall:
        return self._learnt.get(self.output_kind(task)) or self._learn(task, self._anchors(task))

    def items_in_use(self, task: Task) -> Sequence[Input]:
        """What the model is given; before a first call has worked, all that it may be."""
        first = self._learnt.get(self.output_kind(task))
        return first.inputs.items if first else [f.likeliest for f in self.find_fields(task)]

    def call_untouched(self, task: Task) -> Any:
        rows = self._untouched(task, self._anchors(task))
        return self.in_place(task, rows, np.arange(len(rows))) if task.shares_output else rows

    def call_on_pairs(self, task: Task, pairs: Ints, change: Edits | None) -> Any:
        if change is None:
            return self._untouched(task, self.stacked_graph.schema.split_nodes(pairs)[1])
        return super().call_on_pairs(task, pairs, change)

    def rounding_error(self, task: Task) -> float:
        return self.habits(task).eps

    def returns(self, task: Task, outputs: Any) -> tuple[str, bool]:
        first = self.habits(task)

        def are_scores() -> bool:
            output, lineage = self.traced(task, first.anchors)
            return lineage.origin(first.pick.of(output)).is_score

        return infer_returns(
            outputs,
            first.eps,
            self.label_rows(task),
            scores_pairs=task.scores_pairs,
            left_a_sigmoid=partial(first.watch.squashed, first.rows),
            are_scores=are_scores,
        )

    def gives_its_own(
        self, task: Task, first: FirstCall, items: Sequence[Input], shuffled: str | None
    ) -> bool | None:
        """Whether these inputs give the outputs of `first`, with the nodes or edges shuffled.

        None if the model fails on them.
        """
        schema, kind = self.stacked_graph.schema, self.output_kind(task)
        whole = replace(self.whole.stack(task, Edits.intact()), anchors=first.anchors)
        size = 4 * np.nan_to_num(np.abs(first.rows), posinf=0).max()
        learnt = dict(self._learnt)
        self._learnt[kind] = replace(first, inputs=self.inputs_of(task, items))
        try:
            # One order could swap a node for its twin, and hide a wrong reading.
            for seed in range(2 if shuffled else 1):
                orders = (self._orders(what, what == shuffled, seed) for what in ("node", "edge"))
                stack = whole.reordered(schema, task, *orders) if shuffled else whole
                truth = (
                    first.rows[stack.row_ids(schema, task)] if task.shares_output else first.rows
                )
                with self.holding_noise():
                    if not agrees(self.run(task, stack), truth, first.eps, size):
                        return False
            if shuffled == "edge" and set(schema.node_counts) & set(schema.edge_counts):
                self._run_with_fewer_edges(task)
        except Exception:  # a model may fail in any way on a wrong reading
            return None
        finally:
            self._learnt = learnt
        return True

    @cached_property
    def _learnt(self) -> dict[Hashable, FirstCall]:
        return {}

    def _anchors(self, task: Task) -> Ints:
        return self.stacked_graph.schema.split_nodes(np.array([task.anchors], dtype=np.int64))[1]

    def _untouched(self, task: Task, anchors: Ints) -> Any:
        if self.output_kind(task) not in self._learnt:
            return self._learn(task, anchors).rows
        return self.ask(task, anchors, self.habits(task).pick, self.prepare_untouched(task))

    def _learn(self, task: Task, anchors: Ints) -> FirstCall:
        fields = self.find_fields(task)
        inputs = self.inputs_of(task, [field.likeliest for field in fields])
        first = self.first_call(task, anchors, inputs)
        while any(self._empties_cache(task, first, held) for held in first.held):
            first = self.first_call(task, anchors, inputs)
        if self.planned(task).takes(GRAPH):
            fields = fields_in_use(fields, partial(self.gives_its_own, task, first))
        first = self._learnt[self.output_kind(task)] = self._settled(task, first, fields)
        self.pinned = np.union1d(self.pinned, first.inputs.pinned)
        if first.inputs.named("unknown"):
            self.may_renumber = self.drops_nodes = False
        if self.graph.num_nodes in first.watch.squares:  # a dense matrix, or attention to all pairs
            self.max_stack_nodes = 512 if self.device.type == "cpu" else 8192
        return first

    def _empties_cache(self, task: Task, first: FirstCall, held: Held) -> bool:
        """If the model fills this anew and then answers as before, have it do so in every call."""
        for empty in held.ways_to_empty():
            self.cache_emptiers.append(empty)
            with suppress(Exception), self.holding_noise():  # it may be no cache at all
                rows = self.ask(task, first.anchors, first.pick, self.prepare_untouched(task))
                refilled = tensors_in(held.store[held.key])
                is_new = set(map(id, refilled)).isdisjoint(map(id, tensors_in(held.value)))
                if refilled and is_new and agrees(rows, first.rows, first.eps):
                    return True
            self.cache_emptiers.pop()
            held.store[held.key] = held.value
        return False

    def _settled(self, task: Task, first: FirstCall, fields: Sequence[Field]) -> FirstCall:
        """`first`, with the readings and the axis of the output that the model bears out."""
        axes = first.pick.axes
        for axis in axes:
            if len(axes) > 1:
                pick = replace(first.pick, axes=(axis,))
                rows = pick.rows(first.prediction, task, len(first.rows))
                first = replace(first, pick=pick, rows=rows)
            in_doubt = task.scores_pairs and any(len(f.readings) > 1 or f.risks for f in fields)
            evidence = self.with_more_pairs(task, first) if in_doubt else first
            same = partial(self.gives_its_own, task, evidence)
            items, confirmed = settle(fields, same, always=len(axes) > 1)
            if confirmed or len(axes) == 1:
                return replace(first, inputs=self.inputs_of(task, items))
        raise ModelError(
            f"The model's output has shape {tuple(first.prediction.shape)}, in which several axes "
            "could be the nodes. Return one row per node from forward=."
        )

    def with_more_pairs(self, task: Task, first: FirstCall) -> FirstCall:
        """One pair's score shows only what lies near it."""
        schema, rng = self.stacked_graph.schema, np.random.default_rng(0)
        counts = [schema.node_counts[kind] for kind in schema.split_nodes(task.anchors)[0]]
        n_pairs = min(max(counts), _MORE_PAIRS)
        anchors = np.column_stack([np.resize(rng.permutation(n), n_pairs) for n in counts])
        with suppress(Exception), self.holding_noise():  # the model may take one pair at a time
            rows = self.ask(task, anchors, first.pick, self.prepare_untouched(task))
            return replace(first, anchors=anchors, rows=rows)
        return first

    def _run_with_fewer_edges(self, task: Task) -> None:
        """Rows that are all alike pass any shuffle, but must still fit the edges that are left."""
        firsts = np.setdiff1d(self.graph.schema.edge_offsets[:-1], [self.graph.num_edges])
        change = Edits(firsts, np.zeros((1, len(firsts)), dtype=bool))
        with suppress(ModelError):  # another edge points to one of these
            self.run(task, self.whole.stack(task, change))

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
