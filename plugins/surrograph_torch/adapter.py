"""An adapter for any torch model, short of building the framework's graph."""

from abc import abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np
import torch

from surrograph import Graph
from surrograph.extend import (
    Attribute,
    Excerpt,
    Ints,
    Options,
    Perturbations,
    Reach,
    Shortcut,
    Task,
)
from surrograph_torch.blindness import Blindness, blindness_of
from surrograph_torch.fields import Input
from surrograph_torch.fingerprints import digest, stamp
from surrograph_torch.learner import Learner
from surrograph_torch.precision import arithmetic_error
from surrograph_torch.reach import Seen, look, modes_see_indexing, steps_for
from surrograph_torch.remarks import notes_on, warnings_on
from surrograph_torch.session import layers_of, settings_of
from surrograph_torch.tables import Table, node_tables

_RELATIONS_KEPT = 8


class Fusion:
    """One adapter's fused path. This one offers none."""

    def steps(self, adapter: "TorchAdapter", task: Task) -> int | None:
        """The message-passing steps that a recording of the model proves."""
        return None

    def shortcuts(
        self, adapter: "TorchAdapter", task: Task, remove: Sequence[str]
    ) -> Iterator[Shortcut | str]:
        return iter(())


class TorchAdapter(Learner):
    """A subclass sets `vocabulary` and `fusion`, builds graphs, and reports the model's layers."""

    fusion: Fusion

    def __init__(self, model: Any, graph: Graph, options: Options, device: torch.device) -> None:
        super().__init__(model, graph, options, device)
        self._by_relation: dict[int, Fusion] = {}
        self._sightings: dict[Hashable, Seen] = {}
        self._own_steps: dict[Hashable, int | None] = {}
        self._blindness: dict[Hashable, Blindness] = {}

    @abstractmethod
    def judge_layers(self, layers: Sequence[Any]) -> Reach:
        """The `flow` and `degrees` of the layers that were reported."""

    @abstractmethod
    def graph_state(self) -> Iterator[Any]:
        """Everything that the user's graph holds now."""

    def why_not_fused(self, task: Task) -> str | None:
        """What the fused path cannot be trusted with, if anything."""
        if odd := [item.name for item in self.inputs(task).items if not _is_simple(item)]:
            return f"{odd[0]!r} is not a plain row per node or edge"
        if self.is_noisy or task.own_edges:
            return "the model is random" if self.is_noisy else "the output has a row per edge"
        return "the model builds its own edges" if self.ignores_edges(task) else None

    def reach(self, task: Task) -> Reach:
        first = self.habits(task)
        if not task.anchors or self.ignores_edges(task):
            return Reach()
        # A recording proves its own depth, which saves the calls that would measure it.
        proves = "fuse" in self.options.shortcuts and modes_see_indexing()
        proves = proves and not self.why_not_fused(task)
        if proves and (steps := self._fusion_for(task).steps(self, task)):
            if steps != first.steps or first.watch.is_loose:
                return Reach(steps)
            return replace(self.judge_layers(first.watch.layers), steps=steps, counted=True)
        seen = self._seen(task)
        if not seen.is_open or first.watch.ranks:
            return seen.reach
        if (key := (self.kind(task), task.anchors, task.own_edges)) not in self._own_steps:
            with self.holding_noise():
                self._own_steps[key] = steps_for(self, task, seen.reach.steps or 1)
        return Reach(self._own_steps[key] or seen.reach.steps)

    def shortcuts(
        self, task: Task, remove: Sequence[str], allowed: Sequence[str]
    ) -> Iterator[Shortcut | str]:
        if "fuse" in allowed:
            if obstacle := self.why_not_fused(task):
                yield f"Not fused: {obstacle}."
            else:
                yield from self._fusion_for(task).shortcuts(self, task, remove)
        rest = [name for name in allowed if name != "fuse"]
        if not rest:
            return
        # Each of these faults may show on a few samples only, where the check could miss it.
        if self.habits(task).watch.ranks:
            yield "Not stacked: the model ranks its nodes, and would break ties in another way."
            return
        if task.anchors and "crop" in rest and (obstacle := self._why_no_crop(task, probe=True)):
            rest.remove("crop")
            yield f"No crop: {obstacle}."
        if self.shares_noise and "stack" in rest:
            rest.remove("stack")
            yield "Not stacked: the copies would share their noise."
        yield from super().shortcuts(task, remove, rest)

    def excerpts(self, tasks: Sequence[Task]) -> Iterator[Excerpt]:
        if self.reach(tasks[0]).steps is None or self.habits(tasks[0]).watch.ranks:
            return
        if self._why_no_crop(tasks[0], probe=False):
            return
        excerpts = super().excerpts(tasks)
        if self._tables and self.may_renumber and (first := next(excerpts, None)):
            # With its whole tables, a model costs as much on a crop as there are nodes.
            yield from (partial(self._with_tables_cut, first), first)
        yield from excerpts

    def ignores_edges(self, task: Task) -> bool:
        return self._blind(task).feels_nodes

    def takes_nodes_out(self, task: Task) -> bool:
        return task.is_pooled or self.ignores_edges(task)

    def tied_edges(self, task: Task) -> Mapping[str, Ints]:
        return self.inputs(task).ties

    def around_additions(self, task: Task) -> Shortcut | None:
        barred = self.habits(task).watch.ranks or not task.anchors
        return None if barred or self._why_no_crop(task, False) else super().around_additions(task)

    def attributes(self, task: Task) -> Sequence[Attribute]:
        # A hypergraph's attributes go by types that the core does not know of.
        attributes = self.inputs(task).attributes
        return [one for one in attributes if self.stacked_graph is self.graph or not one.type]

    def baseline_doubts(self, task: Task) -> Sequence[str]:
        return self.inputs(task).baselines.doubts(self.inputs(task).features)

    def feature_widths(self, task: Task) -> Mapping[str | None, int]:
        return self.inputs(task).widths()

    def bytes_per_copy(self, n_nodes: int, n_edges: int) -> int:
        # A few activations per node and messages per edge are alive at once.
        return 4 * self._widest * (4 * n_nodes + 3 * n_edges) + 64 * (n_nodes + n_edges)

    def out_of_memory(self, error: BaseException) -> bool:
        on_cpu = isinstance(error, RuntimeError) and "can't allocate memory" in str(error)
        return on_cpu or isinstance(error, MemoryError | torch.cuda.OutOfMemoryError)

    def version(self) -> Hashable | None:
        # Putting a buffer back counts as an edit. What is out of sight shows on a target's crop.
        weights = (stamp(w, isinstance(w, torch.nn.Parameter)) for w in self.weights())
        settings = settings_of(layers_of(self.module)), arithmetic_error(self.device)
        return *weights, *map(stamp, self.graph_state()), settings

    def digest(self) -> str:
        return digest(chain(self.weights(), self.graph_state()))

    def notes(self, task: Task) -> Sequence[str]:
        seen = self._sightings.get(self.output_kind(task))
        layers = self.judge_layers(self.habits(task).watch.layers)
        return notes_on(self, task, layers, bool(seen and seen.looks_farther), self._blind(task))

    def warnings(self, task: Task) -> Sequence[str]:
        return warnings_on(self, task)

    @cached_property
    def _tables(self) -> list[Table]:
        return node_tables(self.layers, self.stacked_graph.schema)

    def _with_tables_cut(self, excerpt: Excerpt, batch: Perturbations) -> Any:
        self.cut_tables = self._tables
        try:
            return excerpt(batch)
        finally:
            self.cut_tables = ()

    def _fusion_for(self, task: Task) -> Fusion:
        """A recording holds the relation that it scored, so each has its own, for a while."""
        if task.own_relation is None:
            return self.fusion
        latest = self._by_relation.pop(task.own_relation, None) or type(self.fusion)()
        self._by_relation = dict(list(self._by_relation.items())[-_RELATIONS_KEPT:])
        self._by_relation[task.own_relation] = latest
        return latest

    def _why_no_crop(self, task: Task, probe: bool) -> str | None:
        lists = [
            i.name
            for i in self.inputs(task).items
            if i.kind == "table" and i.numbers in ("node", "ends") and np.ndim(i.value) > 1
        ]
        if lists:
            return f"{lists[0]!r} joins nodes that the graph's edges do not"
        if self.ignores_edges(task):
            return "the model builds its own edges"
        kind = self.output_kind(task)
        seen = self._seen(task) if probe else self._sightings.get(kind)
        # A crop that was grown until it agreed has not been tested by that agreement.
        grown = seen and seen.reach.steps not in (None, self.reach(task).steps)
        if seen and (seen.looks_farther or (seen.is_open and grown)):
            return "the model's output depends on distant nodes"
        return None

    def _seen(self, task: Task) -> Seen:
        if (kind := self.output_kind(task)) not in self._sightings:
            with self.holding_noise():
                layers = self.judge_layers(self.habits(task).watch.layers)
                self._sightings[kind] = look(self, task, layers)
        return self._sightings[kind]

    def _blind(self, task: Task) -> Blindness:
        if (kind := self.output_kind(task)) not in self._blindness:
            self._blindness[kind] = blindness_of(self, task)
        return self._blindness[kind]

    @cached_property
    def _widest(self) -> int:
        """The widest vector per node, going by the weights and features."""
        tensors = [t for t in chain(self.weights(), self.graph_state()) if torch.is_tensor(t)]
        sizes = {size for t in tensors if t.is_floating_point() for size in t.shape[-1:]}
        return max({32, *sizes} - {*self.graph.schema.edge_counts, self.graph.num_nodes} or {32})


def _is_simple(item: Input) -> bool:
    if item.kind in ("node", "edge"):
        return item.axes == (0,) and not item.numbers
    return item.kind in ("index", "graph") or item.name == "batch_size"
