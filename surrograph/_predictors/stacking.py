"""Cropping and stacking, for every adapter that can build a graph from a `Stack`."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from surrograph._arrays import Ints, distinct
from surrograph._graph import Flow
from surrograph._players import Perturbations, Task
from surrograph._predictors.adapter import Adapter, Shortcut
from surrograph._predictors.stack import Crop, Stack


@dataclass(frozen=True)
class Reach:
    """How far a node's output looks."""

    steps: int | None = None
    # Which edges bring a node its messages.
    flow: Flow = "both"
    # The steps were counted, not measured, so edges out of reach are provably without effect.
    counted: bool = False
    # Which of its senders' edges a layer counts, beside reading their messages; None if unknown.
    degrees: Flow | Literal["none"] | None = None


class StackingAdapter(Adapter):
    """An adapter that builds its framework's graph from a `Stack` and runs the model on it."""

    drops_nodes = True
    # Past this many nodes a stack is no faster, and a model that is quadratic in nodes suffers.
    max_stack_nodes = 8192
    # By `bytes_per_copy`. Larger tensors are slower: they come from the system page by page.
    max_stack_bytes = 128 << 20
    # Set to False where calling the model on renumbered nodes could do harm, not just fail.
    may_renumber = True

    @abstractmethod
    def run(self, task: Task, stack: Stack) -> Any:
        """The model's outputs as a numpy array with one row per copy.

        For a node-level task, one row per node of the target's type instead.
        """

    def reach(self, task: Task) -> Reach:
        return Reach()

    def bytes_per_copy(self, n_nodes: int, n_edges: int) -> int:
        """About how much memory one copy of this size takes while the model runs."""
        return 1024 * (n_nodes + n_edges)

    def fused(self, task: Task) -> Iterator[Shortcut | str]:
        """A shortcut that beats cropping and stacking, or why there is none."""
        return iter(())

    @cached_property
    def whole(self) -> Crop:
        return Crop(self.graph)

    def call(self, task: Task, change: Perturbations) -> Any:
        return self.run(task, self.whole.stack(task, change))

    def steps(self, task: Task) -> int | None:
        return self.reach(task).steps

    def shortcuts(
        self, task: Task, remove: Sequence[str], allowed: Sequence[str]
    ) -> Iterator[Shortcut | str]:
        if "fuse" in allowed and "features" not in remove:
            yield from self.fused(task)
        stacks = "stack" in allowed and self.may_renumber
        reach = self.reach(task) if task.anchors and "crop" in allowed else Reach()
        if task.anchors and "crop" in allowed and reach.steps is None:
            yield "No crop: the model's reach could not be found."

        edges = proven = None
        for edges in self._fields(task, reach):
            proven = edges if reach.counted else None
            ends = self.graph.edge_index[:, edges].ravel()
            nodes = distinct(np.concatenate([ends, task.anchors, self.pinned]))
            crop = Crop(self.graph, nodes, edges)
            if stacks:
                yield self._shortcut("cropped and stacked", task, crop, proven)
        if edges is not None and self.may_renumber:
            yield self._shortcut("cropped", task, crop, proven, stacked=False)
        if stacks and 2 * self.graph.num_nodes <= self.max_stack_nodes:
            yield self._shortcut("stacked", task, self.whole, None, labelled=True)
        elif stacks and edges is None:
            yield "Not stacked: the graph is too large for copies side by side to gain anything."
        if edges is not None:
            # For models that look nodes up by number.
            crop = Crop(self.graph, None, edges)
            yield self._shortcut("edges cropped", task, crop, proven, stacked=False)

    def crops(self, task: Task) -> Iterator[Crop]:
        """Parts of the graph that may be all that the output depends on, smallest first."""
        for edges in self._fields(task, self.reach(task)) if self.may_renumber else ():
            ends = self.graph.edge_index[:, edges].ravel()
            nodes = distinct(np.concatenate([ends, task.anchors, self.pinned]))
            yield Crop(self.graph, nodes, edges)

    def _fields(self, task: Task, reach: Reach) -> Iterator[Ints]:
        """Sets of edges that the output may depend on, smallest first."""
        if reach.steps is None:
            return
        near = self.graph.neighbours
        if reach.degrees is not None and reach.steps:
            edges = near.edges_at(
                near.within(task.anchors, reach.steps - 1, reach.flow), reach.flow
            )
            if reach.degrees != "none":
                senders = near.within(task.anchors, reach.steps, reach.flow)
                edges = np.union1d(edges, near.edges_at(senders, reach.degrees))
            yield edges
        # The farthest senders keep all their edges, which set their degrees.
        yield near.edges_at(near.within(task.anchors, reach.steps))

    def _shortcut(
        self,
        name: str,
        task: Task,
        crop: Crop,
        proven: Ints | None,
        *,
        stacked: bool = True,
        labelled: bool = False,
    ) -> Shortcut:
        def run(batch: Perturbations) -> Any:
            stack = crop.stack(task, batch, labelled)
            if stacked and crop is not self.whole and crop.empties_a_type(stack):
                # Layers treat a graph with no edges as a special case, which the whole is not.
                stack = crop.stack(task, _with_intact_copy(batch), labelled)
            outputs = self.run(task, stack)
            return (outputs[stack.anchors[:, 0]] if task.level == "node" else outputs)[: len(batch)]

        size = self.bytes_per_copy(len(crop.nodes), len(crop.edges))
        most = min(self.max_stack_nodes // len(crop.nodes), self.max_stack_bytes // size)
        return Shortcut(name, run, size, max(2, most) if stacked else 1, proven)


def _with_intact_copy(batch: Perturbations) -> Perturbations:
    masks = {"edges": batch.edges, "nodes": batch.nodes, "features": batch.features}
    longer: dict[str, Any] = {
        name: np.pad(mask, ((0, 1), (0, 0)), constant_values=True)
        for name, mask in masks.items()
        if mask is not None
    }
    return replace(batch, **longer)
