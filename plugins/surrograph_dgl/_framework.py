"""DGL's `DGLGraph`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Any

import dgl
import numpy as np
import torch

from surrograph import ModelError
from surrograph.extend import Options, Reach, Stack, Task, to_numpy
from surrograph_dgl._arguments import Arguments
from surrograph_dgl._calls import BLOCKS
from surrograph_dgl._graphs import core_graph, ends_of, like, stores_of
from surrograph_dgl._layers import count_graph_layers, judge_layers
from surrograph_dgl._recording import TRUSTED, recording
from surrograph_torch import Call, Candidates, Framework, Input, PreparedCall, Tracer
from surrograph_torch.arrays import Ints
from surrograph_torch.calls import GRAPH, LABEL_NAMES, RELATIONS
from surrograph_torch.fused import Stage
from surrograph_torch.transforms import call_after_transform, check_target_stays, transformed_copy


class DGLGraphs(Framework):
    trusted = TRUSTED

    def __init__(self, model: Any, given: dgl.DGLGraph, options: Options) -> None:
        # Adding or removing edges replaces the index. It is held so that its id stays unique.
        self._given, self._index, self._ends = given, given._graph, ends_of(given)
        ends = dict(zip(given.canonical_etypes, self._ends, strict=True))
        counts = {name: given.num_nodes(name) for name in given.ntypes}
        graph = core_graph(ends, counts, given._node_frames, given._edge_frames)
        super().__init__(model, graph, options, given.device)

        # Older models keep the graph as an attribute, which must then be the changed one.
        held = [
            (vars(layer), name, value)
            for layer in self.model.layers
            for name, value in vars(layer).items()
            if isinstance(value, dgl.DGLGraph)
        ]
        self._holders = [(state, name) for state, name, value in held if value is given]
        self._holds_another = len(held) > len(self._holders)
        module = self.model.module
        self._n_blocks = 0 if module is None else count_graph_layers(module)
        items = [
            Input(name, kind, store[name], position)
            for kind, position, store in stores_of(given)
            for name in store
        ]
        self._arguments = Arguments(self, given, items, bool(held), self._n_blocks)

        # With `transform=`, the framework of the transformed graph knows how the model is called.
        self._transformed: DGLGraphs | None = None
        if options.transform is not None:
            after = transformed_copy(options.transform, given)
            plain_options = replace(options, transform=None, inputs=None)
            self._transformed = DGLGraphs(model, after, plain_options)

    def plan_call(self, task: Task) -> Call:
        after, transform = self._transformed, self.options.transform
        if after is None or transform is None:
            return self._arguments.plan_call(task)
        check_target_stays(self.graph, after.graph, task)
        return call_after_transform(transform, after._call_on, after.plan_call(task), task)

    def describe(self, task: Task, call: Call, inputs: Sequence[Input]) -> str:
        if (after := self._transformed) is not None:
            text = after.describe(task, after.plan_call(task), after._arguments.items)
            return f"{text}, after transform="
        return self._arguments.describe(task, call, inputs, f"[graph] * {self._n_blocks}")

    def candidates(self, task: Task, call: Call) -> Sequence[Candidates]:
        if task.is_pooled and self._given.batch_size > 1:
            raise ValueError("This is a batch of graphs. Use explain_many(graphs=batch).")
        if self._holds_another and not (call.takes(GRAPH) or call.takes(BLOCKS)):
            raise ModelError(
                "The model takes no graph, and holds another than the one given, so deleting edges "
                "could not reach it. Pass the model's own graph, such as model.g."
            )
        return self._arguments.attributes

    def prepare_original(self, task: Task, call: Call) -> PreparedCall:
        graph = self._given.local_var()
        for _, _, store in stores_of(graph):
            for name in list(store):
                del store[name]
        values = {
            item: self.copies.whole(item.value, lasting=True) for item in self._arguments.items
        }
        return self._prepared(task, call, graph.to(self.device), values)

    def prepare(
        self, task: Task, call: Call, stack: Stack, values: Mapping[Input, Any]
    ) -> PreparedCall:
        graph = like(self._given, stack.edge_index, list(map(len, stack.nodes)), self.device)
        self._label_copies(graph, stack)
        return self._prepared(task, call, graph, values)

    def labels(self, task: Task) -> Any:
        if not task.shares_output:  # DGL keeps these outside the graph
            return None
        frames = self._given._edge_frames if task.own_edges else self._given._node_frames
        store = frames[task.output_row(self.graph.schema)[0]]
        return next((store[name] for name in LABEL_NAMES[::-1] if name in store), None)

    def state(self) -> Iterator[Any]:
        yield self._given._graph
        yield from self._ends
        for _, _, store in stores_of(self._given):
            yield from store.values()

    def node_attribute(self, graph: Any, name: str) -> Any:
        stores = dict(zip(graph.ntypes, graph._node_frames, strict=True))
        if name == "n_id" and not any(name in store for store in stores.values()):
            name = dgl.NID
        by_type = {kind: store[name] for kind, store in stores.items() if name in store}
        if not by_type:
            return getattr(graph, name, None)
        return by_type if self.graph.schema.heterogeneous else by_type[graph.ntypes[0]]

    def features(self, task: Task, call: Call, inputs: Sequence[Input]) -> dict[str | None, Input]:
        return self._arguments.features(call, inputs)

    def suggest_forward(self, task: Task, call: Call) -> str:
        return self._arguments.suggest_forward(task)

    def tracing(self, tracer: Tracer, prepared: PreparedCall) -> AbstractContextManager[object]:
        return self._arguments.tracing(tracer, prepared)

    def judge_layers(self, layers: Sequence[Any]) -> Reach:
        return judge_layers(layers)

    def recording(
        self, call: Call, prepared: PreparedCall, stage: Stage
    ) -> AbstractContextManager[object]:
        return recording(prepared.edges[0], stage)

    def _call_on(self, task: Task, call: Call, graph: Any, pairs: Any, relations: Any) -> Any:
        """What the model returns for another graph that has the attributes of this one."""
        stores = {(kind, position): store for kind, position, store in stores_of(graph)}
        values = {
            item: stores[item.kind, item.type][item.name]
            for item in self._arguments.items
            if item.name in stores[item.kind, item.type]
        }
        return self._prepared(task, call, graph, values, relations).call(pairs)

    def _prepared(
        self,
        task: Task,
        call: Call,
        graph: dgl.DGLGraph,
        values: Mapping[Input, Any],
        relations: torch.Tensor | None = None,
    ) -> PreparedCall:
        for item, value in values.items():
            frames = graph._edge_frames if item.kind == "edge" else graph._node_frames
            frames[item.type][item.name] = value
        arguments = {GRAPH: graph, BLOCKS: [graph] * self._n_blocks}
        arguments |= self._arguments.by_source(values)
        if relations is not None:
            arguments[RELATIONS] = relations
        counts = {name: graph.num_nodes(name) for name in graph.ntypes}
        return PreparedCall(partial(self._call, task, call, counts, arguments), [graph], values)

    def _call(
        self,
        task: Task,
        call: Call,
        counts: Mapping[str, int],
        arguments: dict[str, Any],
        pairs: torch.Tensor | None,
    ) -> Any:
        for state, name in self._holders:
            state[name] = arguments[GRAPH]
        try:
            return self._arguments.call(task, call, counts, arguments, pairs)
        finally:
            for state, name in self._holders:
                state[name] = self._given

    def _label_copies(self, graph: dgl.DGLGraph, stack: Stack) -> None:
        """Make each copy, or each graph of each copy of a batch, a graph for DGL's readouts."""
        given = self._given
        if stack.n_copies * given.batch_size == 1:
            return

        def sizes(original_sizes: torch.Tensor, rows: Ints, copy: Ints) -> torch.Tensor:
            n_graphs = len(original_sizes)
            member = np.searchsorted(np.cumsum(to_numpy(original_sizes)), rows, side="right")
            counts = np.bincount(copy * n_graphs + member, minlength=stack.n_copies * n_graphs)
            return torch.tensor(counts, dtype=given.idtype, device=self.device)

        nodes = zip(given.ntypes, stack.nodes, stack.node_copy, strict=True)
        edges = zip(given.canonical_etypes, stack.edges, stack.edge_copy, strict=True)
        graph.set_batch_num_nodes(
            {name: sizes(given.batch_num_nodes(name), rows, copy) for name, rows, copy in nodes}
        )
        graph.set_batch_num_edges(
            {name: sizes(given.batch_num_edges(name), rows, copy) for name, rows, copy in edges}
        )
