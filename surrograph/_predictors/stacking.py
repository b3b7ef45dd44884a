"""Cropping and stacking, for every adapter that can build a graph from a `Stack`."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from surrograph._arrays import Ints
from surrograph._graph import Flow
from surrograph._graph.traversal import distinct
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
    # Every layer is known to read messages alone, and not its senders' degrees.
    messages_only: bool = False


class StackingAdapter(Adapter):
    """An adapter that builds its framework's graph from a `Stack` and runs the model on it."""

    drops_nodes = True
    # Past this many nodes a stack is no faster, and a model that is quadratic in nodes suffers.
    max_stack_nodes = 8192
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
        if edges is not None:
            # For models that look nodes up by number.
            crop = Crop(self.graph, None, edges)
            yield self._shortcut("edges cropped", task, crop, proven, stacked=False)

    def _fields(self, task: Task, reach: Reach) -> Iterator[Ints]:
        """Sets of edges that the output may depend on, smallest first."""
        if reach.steps is None:
            return
        near = self.graph.neighbours
        if reach.messages_only and reach.steps:
            yield near.edges_at(near.within(task.anchors, reach.steps - 1, reach.flow), reach.flow)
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
            outputs = self.run(task, stack)
            return outputs[stack.anchors[:, 0]] if task.level == "node" else outputs

        size = self.bytes_per_copy(len(crop.nodes), len(crop.edges))
        most = max(2, self.max_stack_nodes // max(1, len(crop.nodes))) if stacked else 1
        return Shortcut(name, run, size, most, proven)
