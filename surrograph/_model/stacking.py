"""Cropping and stacking, for every adapter that can build a graph from a `Stack`."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from surrograph._arrays import Ints, distinct, locate
from surrograph._errors import if_model_allows
from surrograph._graph import Flow, Graph
from surrograph._model.adapter import Adapter, Excerpt, Shortcut
from surrograph._model.stack import Crop, Stack
from surrograph._players import Edits, Task


@dataclass(frozen=True)
class Reach:
    """How far a node's output looks.

    Examples
    --------
    >>> from surrograph.extend import Reach
    >>> two_layers = Reach(steps=2, flow="in")
    """

    steps: int | None = None
    # Which edges bring a node its messages.
    flow: Flow = "both"
    # The steps were counted, not measured, so edges out of reach are provably without effect.
    counted: bool = False
    # Which of its senders' edges a layer counts, beside reading their messages; None if unknown.
    degrees: Flow | Literal["none"] | None = None


class StackingAdapter(Adapter):
    """An adapter that builds its framework's graph from a `Stack` and runs the model on it.

    Examples
    --------
    >>> from surrograph.extend import Edits, StackingAdapter, Task
    >>> class Degrees(StackingAdapter):
    ...     graph = sg.Graph([[1, 2], [0, 0]])
    ...
    ...     def run(self, task, stack):
    ...         return np.bincount(stack.edge_index[0][1], minlength=len(stack.nodes[0]))[:, None]
    >>> Degrees().call(Task("node", (0,), 0, "node 0"), Edits.intact()).ravel().tolist()
    [2, 0, 0]
    """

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

        For a node or an edge, one row per node or edge of the target's type instead.
        """

    def run_in_place_of_whole(self, task: Task, stack: Stack, is_cropped: bool) -> Any:
        """`run`, as a shortcut. It may raise if the call shows that the shortcut does not hold."""
        return self.run(task, stack)

    def reach(self, task: Task) -> Reach:
        return Reach()

    def bytes_per_copy(self, n_nodes: int, n_edges: int) -> int:
        """About how much memory one copy of this size takes while the model runs."""
        return 1024 * (n_nodes + n_edges)

    @property
    def stacked_graph(self) -> Graph:
        """`graph`, or the same nodes and edges divided into the types that a `Stack` is to have."""
        return self.graph

    @cached_property
    def whole(self) -> Crop:
        return Crop(self.stacked_graph)

    def call(self, task: Task, change: Edits) -> Any:
        stack = self.whole.stack(task, change, takes_out=self._takes_out(task, change))
        outputs = self.run(task, stack)
        if not task.shares_output:
            return outputs
        if task.own_edges and change.added is not None:  # new edges have no place among the rows
            return outputs[stack.target_rows(self.stacked_graph.schema, task)]
        return self.in_place(task, outputs, stack.row_ids(self.stacked_graph.schema, task))

    def in_place(self, task: Task, outputs: Any, ids: Ints) -> Any:
        """The rows of these nodes or edges, with NaN for the rest of their type."""
        schema = self.graph.schema
        row = task.output_row(schema)[1]
        count = task.n_output_rows(schema)
        if len(ids) == count or len(outputs) != len(ids):
            return outputs
        rows = np.full((count, *outputs.shape[1:]), np.nan, np.result_type(outputs, np.float16))
        rows[ids + row - task.output_row(self.stacked_graph.schema)[1]] = outputs
        return rows

    def call_on_pairs(self, task: Task, pairs: Ints, change: Edits | None) -> Any:
        stack = self.whole.stack(task, Edits.intact() if change is None else change)
        anchors = self.stacked_graph.schema.split_nodes(pairs)[1]
        return self.run(task, replace(stack, anchors=anchors))

    def call_empty(self, task: Task) -> Any:
        if not self.may_renumber:
            return super().call_empty(task)
        # Alone, an empty graph leaves a pooling layer with no row to give.
        is_there = np.array([[False], [True]])
        edges, nodes = np.arange(self.graph.num_edges), np.arange(self.graph.num_nodes)
        edge_masks, node_masks = is_there.repeat(len(edges), 1), is_there.repeat(len(nodes), 1)
        pair = self.whole.stack(task, Edits(edges, edge_masks, nodes, node_masks, complete=True))
        if (outputs := if_model_allows(partial(self.run, task, pair))) is not None:
            return outputs[0]
        if self.graph.num_nodes > 1:
            return super().call_empty(task)
        # With no second node to extrapolate from, a twin of the only one serves.
        twins = self.whole.stack(task, Edits.intact(2))
        nodes_in, edges_in = ([0 * c for c in copy] for copy in (twins.node_copy, twins.edge_copy))
        as_one = replace(
            twins, n_copies=1, node_copy=nodes_in, edge_copy=edges_in, anchors=twins.anchors[:1]
        )
        return 2 * self.call(task, Edits.intact()) - self.run(task, as_one)

    def centres(self, task: Task) -> Ints:
        """The nodes from whose rows the model may take its answer."""
        return np.concatenate([task.anchors, self.pinned, self.nodes_read(task)]).astype(np.int64)

    def may_renumber_for(self, task: Task) -> bool:
        """A node that the model reads by its number must keep it, unless an input names it."""
        return self.may_renumber and bool(np.isin(self.nodes_read(task), self.pinned).all())

    def steps(self, task: Task) -> int | None:
        return self.reach(task).steps

    def shortcuts(
        self, task: Task, remove: Sequence[str], allowed: Sequence[str]
    ) -> Iterator[Shortcut | str]:
        may_renumber = self.may_renumber_for(task)
        stacks = "stack" in allowed and may_renumber
        reach = self.reach(task) if task.is_local and "crop" in allowed else Reach()
        if task.is_local and "crop" in allowed and reach.steps is None:
            yield "No crop: the model's reach could not be found."

        edges = None
        for edges in self._receptive_fields(self.centres(task), reach):
            if stacks:
                yield self._cropped("cropped and stacked", task, edges, reach.counted)
        if edges is not None and may_renumber:
            yield self._cropped("cropped", task, edges, reach.counted)
        if stacks and 2 * self.graph.num_nodes <= self.max_stack_nodes:
            yield self._shortcut("stacked", task, self.whole)
        elif stacks and edges is None:
            yield "Not stacked: the graph is too large for copies side by side to gain anything."
        if edges is not None:
            # For models that look nodes up by number.
            yield self._cropped("edges cropped", task, edges, reach.counted)

    def check_addition(self, task: Task) -> None:
        return

    def around_additions(self, task: Task) -> Shortcut | None:
        reach = self.reach(task)
        if not task.is_local or reach.steps is None or not self.may_renumber_for(task):
            return None

        def run(batch: Edits) -> Any:
            centres = np.concatenate(
                [self.centres(task), *([batch.added.nodes] if batch.added else [])]
            )
            edges = next(self._receptive_fields(centres, reach))
            return self._shortcut("cropped", task, self.crop_to(centres, edges)).run(batch)

        return Shortcut("cropped around the new edges", run, 1, max_batch=1)

    def crops(self, task: Task) -> Iterator[Crop]:
        """Parts of the graph that may be all that the output depends on, smallest first."""
        if self.may_renumber_for(task):
            for edges in self._receptive_fields(self.centres(task), self.reach(task)):
                yield self.crop_to(task.anchors, edges)

    def crop_to(self, anchors: Sequence[int] | Ints, edges: Ints) -> Crop:
        """These sorted edges, with their ends and the nodes that must stay."""
        ends = self.graph.edge_index[:, edges].ravel()
        nodes = distinct(np.concatenate([ends, anchors, self.pinned]))
        return Crop(self.stacked_graph, nodes, edges)

    def excerpts(self, tasks: Sequence[Task]) -> Iterator[Excerpt]:
        reaches = [self.reach(task) for task in tasks]
        if not tasks[0].is_local or any(reach.steps is None for reach in reaches):
            return
        reach = max(reaches, key=lambda reach: reach.steps or 0)
        anchors = tuple(anchor for task in tasks for anchor in task.anchors)
        together = replace(tasks[0], anchors=anchors)
        edges = next(self._receptive_fields(np.concatenate(list(map(self.centres, tasks))), reach))
        run = partial(self._excerpt, tasks[0], together)
        if self.may_renumber_for(tasks[0]):
            crop = self.crop_to(anchors, edges)
            yield partial(run, crop, True)
            yield partial(run, crop, False)
        yield partial(run, Crop(self.stacked_graph, None, edges), False)

    def _excerpt(self, task: Task, together: Task, crop: Crop, stacked: bool, batch: Edits) -> Any:
        if not stacked and len(batch) > 1:
            parts = (batch[i : i + 1] for i in range(len(batch)))
            return np.vstack([self._excerpt(task, together, crop, False, part) for part in parts])
        stack = crop.stack(together, batch)
        outputs = self.run(task, stack)
        if together.anchors != task.anchors:  # several nodes
            return outputs[stack.anchors]
        return outputs[stack.target_rows(self.stacked_graph.schema, task), None]

    def _receptive_fields(self, centres: Ints, reach: Reach) -> Iterator[Ints]:
        """Sets of edges that the output may depend on, smallest first."""
        if reach.steps is None:
            return
        near = self.graph.neighbours
        if reach.degrees is not None and reach.steps:
            edges = near.edges_at(near.within(centres, reach.steps - 1, reach.flow), reach.flow)
            if reach.degrees != "none":
                senders = near.within(centres, reach.steps, reach.flow)
                edges = np.union1d(edges, near.edges_at(senders, reach.degrees))
            yield edges
        # The farthest senders keep all their edges, which set their degrees.
        yield near.edges_at(near.within(centres, reach.steps))

    def _cropped(self, name: str, task: Task, edges: Ints, proven: bool) -> Shortcut:
        renumbers = name != "edges cropped"
        crop = (
            self.crop_to(task.anchors, edges)
            if renumbers
            else Crop(self.stacked_graph, None, edges)
        )
        shortcut = self._shortcut(name, task, crop)
        if proven:
            return replace(shortcut, edges=edges)

        def widened(players: Ints) -> Shortcut:
            # Left out, they would come out as having no effect, which nothing has shown.
            if not len(beyond := players[locate(edges, players) < 0]):
                return shortcut
            more = self.graph.neighbours.edges_at(
                distinct(self.graph.edge_index[:, beyond].ravel())
            )
            return self._cropped(name, task, np.union1d(edges, more), proven=False)

        return replace(shortcut, widened=widened)

    def _shortcut(self, name: str, task: Task, crop: Crop) -> Shortcut:
        stacked, whole = name.endswith("stacked"), crop is self.whole

        def run(batch: Edits) -> Any:
            kept = batch.keeping(task.own_edges)
            build = partial(crop.stack, labelled=whole, takes_out=self._takes_out(task, batch))
            stack = build(task, kept)
            if stacked and not whole and crop.empties_a_type(stack):
                # Layers treat a graph with no edges as a special case, which the whole is not.
                stack = build(task, _with_intact_copy(kept))
            outputs = self.run_in_place_of_whole(task, stack, is_cropped=not whole)
            if task.shares_output:
                outputs = outputs[stack.target_rows(self.stacked_graph.schema, task)]
            return outputs[: len(batch)]

        size = self.bytes_per_copy(len(crop.nodes), len(crop.edges))
        most = min(self.max_stack_nodes // len(crop.nodes), self.max_stack_bytes // size)
        return Shortcut(name, run, size, max(2, most) if stacked else 1)

    def _takes_out(self, task: Task, batch: Edits) -> bool:
        return batch.nodes is not None and self.takes_nodes_out(task)


def _with_intact_copy(batch: Edits) -> Edits:
    masks = {"edges": batch.edges, "nodes": batch.nodes, "features": batch.features}
    longer: dict[str, Any] = {
        name: np.pad(mask, ((0, 1), (0, 0)), constant_values=True)
        for name, mask in masks.items()
        if mask is not None
    }
    more = (0, 1), (0, 0), (0, 0)
    patches = tuple(
        replace(patch, replaced=np.pad(patch.replaced, more)) for patch in batch.patches
    )
    added = batch.added and replace(batch.added, present=np.pad(batch.added.present, more[:2]))
    return batch.changed(patches=patches, added=added, **longer)
