"""An adapter for any torch model, short of building the framework's graph."""

from abc import abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np
import torch

from surrograph import Graph, ModelError
from surrograph.extend import (
    Attribute,
    Edits,
    Excerpt,
    Ints,
    Options,
    Reach,
    Shortcut,
    Stack,
    Task,
    Wiring,
)
from surrograph_torch.blindness import Blindness, blindness_of
from surrograph_torch.calls import Call
from surrograph_torch.fields import Input
from surrograph_torch.fingerprints import fingerprint, plain
from surrograph_torch.held import held_by
from surrograph_torch.learner import Learner
from surrograph_torch.precision import arithmetic_error
from surrograph_torch.reach import Seen, look, modes_see_indexing, steps_for
from surrograph_torch.remarks import notes_on, warnings_on
from surrograph_torch.removal import Entries, check_nothing_goes_stale
from surrograph_torch.session import layers_of, settings_of
from surrograph_torch.tables import Table, node_tables
from surrograph_torch.transformed import call_after_transform
from surrograph_torch.watch import Lookout

_RELATIONS_KEPT = 8


class Fusion:
    """One adapter's fused path. This one offers none."""

    def steps(self, adapter: "TorchAdapter", task: Task) -> int | None:
        """The message-passing steps that a recording of the model proves."""
        return None

    def proves_order_free(self, adapter: "TorchAdapter", task: Task) -> bool:
        """Whether a recording shows that a whole graph's output does not depend on node order."""
        return False

    def shortcuts(
        self, adapter: "TorchAdapter", task: Task, remove: Sequence[str]
    ) -> Iterator[Shortcut | str]:
        return iter(())


class TorchAdapter(Learner):
    """A subclass sets `vocabulary` and `fusion`, builds graphs, and reports the model's layers."""

    fusion: Fusion
    # With `transform=`, the adapter of the transformed graph, which knows how the model is called.
    transformed: "TorchAdapter | None" = None

    def __init__(self, model: Any, graph: Graph, options: Options, device: torch.device) -> None:
        super().__init__(model, graph, options, device)
        self._by_relation: dict[int, Fusion] = {}
        self._sightings: dict[Hashable, Seen] = {}
        self._own_steps: dict[Hashable, int | None] = {}
        self._blindness: dict[Hashable, Blindness] = {}
        self._links_reads: dict[Hashable, Ints] = {}
        self._knows_positions: dict[Hashable, bool] = {}
        self._mixes: dict[Hashable, bool] = {}
        self._seen_graph_wide: set[Hashable] = set()
        self._fresh: set[Hashable] = set()

    @abstractmethod
    def judge_layers(self, layers: Sequence[Any]) -> Reach:
        """The `flow` and `degrees` of the layers that were reported."""

    @abstractmethod
    def graph_state(self) -> Iterator[Any]:
        """Everything that the user's graph holds now."""

    def call_on(self, task: Task, graph: Any, pairs: Any, relations: Any) -> Any:
        """What the model returns for another graph that has the attributes of this one."""
        raise NotImplementedError

    def matrix_entries(self) -> Iterator[Entries]:
        """The adjacency matrices in which the model gets its edges, if any."""
        return iter(())

    def plan(self, task: Task) -> Call:
        if self.transformed is None:
            return super().plan(task)
        return call_after_transform(self, self.transformed, task)

    def why_not_fused(self, task: Task) -> str | None:
        """What the fused path cannot be trusted with, if anything."""
        if odd := [item.name for item in self.inputs(task).items if not _is_simple(item)]:
            return f"{odd[0]!r} is not a plain row per node or edge"
        if self.needs_gradients:
            return "the model differentiates"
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
            if steps != first.trace.steps or first.watch.is_loose:
                return Reach(steps)
            return replace(self.judge_layers(first.watch.layers), steps=steps, counted=True)
        seen = self._seen(task)
        if not seen.is_open or first.watch.ranks or first.trace.is_graph_wide:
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
        if "stack" in rest and self._mixes_copies(task):
            rest.remove("stack")
            yield "Not stacked: the model would take a sum or a maximum over all the copies."
        yield from super().shortcuts(task, remove, rest)

    def run_in_place_of_whole(self, task: Task, stack: Stack, is_cropped: bool) -> Any:
        # A branch that the intact graph did not take may look at all nodes.
        with Lookout({*map(len, stack.nodes), *map(len, stack.edges)}) as lookout:
            outputs = self.run(task, stack)
        is_partial = is_cropped or stack.n_copies > 1
        if lookout.saw_reduction and is_partial and self.trace_of(task, stack).is_graph_wide:
            self._seen_graph_wide.add((self.kind(task), task.anchors))
            raise ModelError("it takes a sum or a maximum over all the nodes that it is given")
        return outputs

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

    def nodes_read(self, task: Task) -> Ints:
        first = self.habits(task)
        if not task.anchors:
            return np.empty(0, dtype=np.int64)
        read = self._nodes_in(first.trace.rows_read)
        if not task.scores_pairs:
            return read
        kinds = self.stacked_graph.schema.split_nodes(task.anchors)[0]
        asked = self._nodes_in(
            (row, self.stacked_graph.schema.node_counts[kind])
            for kind, rows in zip(kinds, first.anchors.T, strict=True)
            for row in rows
        )
        if not len(others := np.setdiff1d(read, asked)):
            return others
        # Which other nodes a link's score reads may depend on the link.
        if (key := (self.kind(task), task.anchors)) not in self._links_reads:
            trace = self.trace_of(task, self.whole.stack(task, Edits.intact()))
            self._links_reads[key] = np.setdiff1d(self._nodes_in(trace.rows_read), task.anchors)
        return self._links_reads[key]

    def removes_nodes(self, task: Task) -> bool:
        return self.drops_nodes and not self._knows_nodes_by_position(task)

    def check_removal(self, task: Task, wiring: Wiring) -> None:
        if len(wiring.edge_ids):
            self._check_nothing_goes_stale(task)
        if not task.is_pooled or not len(wiring.node_ids):
            return
        if unknown := self.inputs(task).named("unknown"):
            raise ValueError(
                f"{unknown[0]!r} may refer to nodes in a way that could not be followed, so none "
                "can be taken out. Pass remove='edges', or say what it is with inputs=."
            )
        if self._knows_nodes_by_position(task):
            raise ValueError(
                "The model knows its nodes by their position, so taking one out would move the "
                "others into its place. Pass remove='edges' or remove='features'."
            )

    def check_players(self, task: Task, wiring: Wiring) -> None:
        blindness = self._blind(task)
        nodes_reach = len(wiring.node_ids) and blindness.feels_nodes
        if not blindness.to_edges or nodes_reach or len(wiring.feature_switches):
            return
        if task.anchors and not self.graph.num_edges:  # there is truly nothing to explain
            return
        pins = [item.name for item in self.inputs(task).items if item.numbers == "node"]
        if blindness.feels_nodes and not pins:
            if not len(wiring.edge_ids):
                return
            remedy = "Pass remove='nodes'."
        elif pins:
            remedy = (
                f"If {pins[0]!r} lists neighbours, give the graph those edges, and make it from "
                "them with transform=."
            )
        else:
            remedy = (
                "If it builds or holds its own edges, take them from the graph in forward=. If it "
                "uses none, pass remove='features'."
            )
        raise ModelError(
            f"No deletion would reach the model: called as {self.describe_call(task)}, it does not "
            f"read the graph's edges. {remedy}"
        )

    def check_addition(self, task: Task) -> None:
        self._check_nothing_goes_stale(task)
        tied = [
            item.name
            for item in self.inputs(task).items
            if item.kind in ("table", "unknown")
            or (item.kind == "edge" and item.numbers)
            or (item.kind == "node" and len(item.axes) > 1)
        ]
        if tied or self.stacked_graph is not self.graph:
            raise ValueError(
                f"A new edge would need its own entry in {(*tied, 'the hypergraph')[0]}, which "
                "cannot be made up. Work that out in forward=, or edit the graph yourself."
            )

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
        # What is out of sight, such as a global variable, shows on a target's crop.
        state = list(self.graph_state())
        # An equal tensor in another's place counts too, since later edits will go to the new one.
        objects = tuple(map(_identity, [*self.weights(), *state]))
        vars(self).pop("model_version", None)
        return self.model_version, fingerprint(state), objects

    @cached_property
    def model_version(self) -> Hashable:
        """The model's part of the last `version`."""
        layers = layers_of(self.module)
        held = [held.value for held in held_by(layers, self.parts) if "cache" not in held.name]
        settings = settings_of(layers), arithmetic_error(self.device)
        return fingerprint([*self.weights(), *held]), settings

    def digest(self) -> str:
        tensors = filter(torch.is_tensor, chain(self.weights(), self.graph_state()))
        return fingerprint(sorted(fingerprint([tensor]) for tensor in tensors))

    def notes(self, task: Task) -> Sequence[str]:
        seen = self._sightings.get(self.output_kind(task))
        layers = self.judge_layers(self.habits(task).watch.layers)
        looks_farther = bool(seen and seen.looks_farther) or self._is_graph_wide(task)
        notes = notes_on(self, task, layers, looks_farther, self._blind(task))
        if self._knows_positions.get(self.output_kind(task)):
            notes.append("The model knows its nodes by their position, so none is taken out.")
        return notes

    def warnings(self, task: Task) -> Sequence[str]:
        return warnings_on(self, task)

    @cached_property
    def _tables(self) -> list[Table]:
        return node_tables(self.layers, self.stacked_graph.schema)

    def _with_tables_cut(self, excerpt: Excerpt, batch: Edits) -> Any:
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

    def _check_nothing_goes_stale(self, task: Task) -> None:
        if (kind := self.output_kind(task)) not in self._fresh:
            check_nothing_goes_stale(self, task, self.matrix_entries())
            self._fresh.add(kind)

    def _nodes_in(self, rows: Iterable[tuple[int, int]]) -> Ints:
        """The nodes that these may be, each a row and the length of the tensor that it is in."""
        schema = self.stacked_graph.schema
        types = list(zip(schema.node_counts, schema.node_offsets, strict=False))
        nodes = [start + row for row, n_rows in rows for count, start in types if count == n_rows]
        return np.unique(np.array(nodes, dtype=np.int64))

    def _knows_nodes_by_position(self, task: Task) -> bool:
        """Whether a whole graph's output changes when its nodes come in another order."""
        if (kind := self.output_kind(task)) not in self._knows_positions:
            first = self.habits(task)
            may_fuse = "fuse" in self.options.shortcuts and not self.why_not_fused(task)
            self._knows_positions[kind] = (
                task.is_pooled
                and not first.watch.ranks  # where only ties would be broken in another way
                and not (may_fuse and self.fusion.proves_order_free(self, task))
                and self.gives_its_own(task, first, first.inputs.items, "node") is False
            )
        return self._knows_positions[kind]

    def _is_graph_wide(self, task: Task) -> bool:
        in_samples = (self.kind(task), task.anchors) in self._seen_graph_wide
        return bool(task.anchors) and (in_samples or self.habits(task).trace.is_graph_wide)

    def _mixes_copies(self, task: Task) -> bool:
        """Told which copy each node is in, a graph-wide layer may yet keep them apart."""
        if not self.habits(task).trace.is_graph_wide or not self.may_renumber:
            return False
        if (kind := self.output_kind(task)) not in self._mixes:
            self._mixes[kind] = True
            two = self.whole.stack(task, Edits.intact()[[0, 0]], labelled=True)
            with suppress(Exception):  # the model may take one graph only
                self._mixes[kind] = self.trace_of(task, two).is_graph_wide
        return self._mixes[kind]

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
        if self._is_graph_wide(task):
            return "the model's output depends on distant nodes"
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


def _identity(value: Any) -> int | None:
    """DGL hands out a new tensor object for the same memory each time."""
    if torch.is_tensor(value) and value.layout == torch.strided:
        return plain(value).data_ptr()
    return None if isinstance(value, str | int | float) else id(value)
