"""The adapter for `DGLGraph`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import dgl
import numpy as np
import torch

from surrograph import ModelError
from surrograph.extend import Ints, Options, Stack, Task, to_numpy
from surrograph_dgl._base import DGLBase
from surrograph_dgl._calls import BLOCKS
from surrograph_dgl._fusion import DGLFusion
from surrograph_dgl._graphs import core_graph, ends_of, id_tags, like, stores_of
from surrograph_dgl._layers import count_graph_layers
from surrograph_torch.calls import GRAPH, LABEL_NAMES, RELATIONS
from surrograph_torch.fields import Field, Input
from surrograph_torch.prepared import Prepared
from surrograph_torch.transformed import transformed_copy


class DGLAdapter(DGLBase):
    def __init__(self, model: Any, given: Any, options: Options) -> None:
        # Adding or removing edges replaces the index. It is held so that its id stays unique.
        self._index, self._ends = given._graph, ends_of(given)
        ends = dict(zip(given.canonical_etypes, self._ends, strict=True))
        graph = core_graph(ends, {n: given.num_nodes(n) for n in given.ntypes}, given._edge_frames)
        graph.node_tags = id_tags("n_id", given._node_frames, graph.schema.node_counts)
        graph.edge_tags = {
            **id_tags("e_id", given._edge_frames, graph.schema.edge_counts),
            **graph.edge_tags,
        }
        super().__init__(model, graph, options, given)
        # Older models keep the graph as an attribute, which must then be the perturbed one.
        held = [
            (vars(m), n, v)
            for m in self.layers
            for n, v in vars(m).items()
            if isinstance(v, dgl.DGLGraph)
        ]
        self._holders = [(state, name) for state, name, value in held if value is given]
        self._holds_another = len(held) > len(self._holders)
        self._n_blocks = 0 if self.module is None else count_graph_layers(self.module)
        self.fusion = DGLFusion()
        items = [
            Input(n, kind, store[n], at) for kind, at, store in stores_of(given) for n in store
        ]
        self.offer(items, bool(held), self._n_blocks)
        if options.transform is not None:
            after = transformed_copy(options.transform, given)
            self.transformed = DGLAdapter(
                model, after, replace(options, transform=None, inputs=None)
            )

    def find_fields(self, task: Task) -> Sequence[Field]:
        if task.is_pooled and self.given.batch_size > 1:
            raise ValueError("This is a batch of graphs. Use explain_many(graphs=batch).")
        call = self.planned(task)
        if self._holds_another and not (call.takes(GRAPH) or call.takes(BLOCKS)):
            raise ModelError(
                "The model takes no graph, and holds another than the one given, so deleting edges "
                "could not reach it. Pass the model's own graph, such as model.g."
            )
        return self.fields

    def prepare_untouched(self, task: Task) -> Prepared:
        graph = self.given.local_var()
        for _, _, store in stores_of(graph):
            for name in list(store):
                del store[name]
        items = (field.likeliest for field in self.fields)
        values = {item: self.copies.whole(item.value, lasting=True) for item in items}
        return self._prepared(task, graph.to(self.device), values)

    def prepare_with(self, task: Task, stack: Stack, values: Mapping[Input, Any]) -> Prepared:
        graph = like(self.given, stack.edge_index, [len(n) for n in stack.nodes], self.device)
        self._label_copies(graph, stack)
        return self._prepared(task, graph, values)

    def call_on(self, task: Task, graph: Any, pairs: Any, relations: Any) -> Any:
        stores = {(kind, at): store for kind, at, store in stores_of(graph)}
        items = (field.likeliest for field in self.fields)
        values = {
            i: stores[i.kind, i.type][i.name] for i in items if i.name in stores[i.kind, i.type]
        }
        return self._prepared(task, graph, values, relations).call(pairs)

    def describe_blocks(self) -> str:
        return f"[graph] * {self._n_blocks}"

    def labels(self, task: Task) -> Any:
        if not task.shares_output:  # DGL keeps these outside the graph
            return None
        frames = self.given._edge_frames if task.own_edges else self.given._node_frames
        store = frames[task.output_row(self.graph.schema)[0]]
        return next((store[name] for name in LABEL_NAMES[::-1] if name in store), None)

    def graph_state(self) -> Iterator[Any]:
        yield self.given._graph
        yield from self._ends
        for _, _, store in stores_of(self.given):
            yield from store.values()

    def node_attribute(self, graph: Any, name: str) -> Any:
        name = (
            dgl.NID if name == "n_id" and not any(name in f for f in graph._node_frames) else name
        )
        found = {
            t: f[name] for t, f in zip(graph.ntypes, graph._node_frames, strict=True) if name in f
        }
        if not found:
            return getattr(graph, name, None)
        return found if self.graph.schema.heterogeneous else found[graph.ntypes[0]]

    def _prepared(
        self, task: Task, graph: Any, values: Mapping[Input, Any], relations: Any = None
    ) -> Prepared:
        for item, value in values.items():
            (graph._edge_frames if item.kind == "edge" else graph._node_frames)[item.type][
                item.name
            ] = value
        arguments = {GRAPH: graph, BLOCKS: [graph] * self._n_blocks, **self.arguments(values)}
        if relations is not None:
            arguments[RELATIONS] = relations
        counts = {name: graph.num_nodes(name) for name in graph.ntypes}
        return Prepared(partial(self._call, task, counts, arguments), [graph], values)

    def _call(
        self, task: Task, counts: Mapping[str, int], arguments: dict[str, Any], pairs: Any
    ) -> Any:
        for state, name in self._holders:
            state[name] = arguments[GRAPH]
        try:
            return self.call_with(task, counts, arguments, pairs)
        finally:
            for state, name in self._holders:
                state[name] = self.given

    def _label_copies(self, graph: Any, stack: Stack) -> None:
        """Make each copy, or each graph of each copy of a batch, a graph for DGL's readouts."""
        given = self.given
        if stack.n_copies * given.batch_size == 1:
            return

        def sizes(own: Any, rows: Ints, copy: Ints) -> torch.Tensor:
            member = np.searchsorted(np.cumsum(to_numpy(own)), rows, side="right")
            counts = np.bincount(copy * len(own) + member, minlength=stack.n_copies * len(own))
            return torch.tensor(counts, dtype=given.idtype, device=self.device)

        nodes = zip(given.ntypes, stack.nodes, stack.node_copy, strict=True)
        edges = zip(given.canonical_etypes, stack.edges, stack.edge_copy, strict=True)
        graph.set_batch_num_nodes({t: sizes(given.batch_num_nodes(t), *at) for t, *at in nodes})
        graph.set_batch_num_edges({t: sizes(given.batch_num_edges(t), *at) for t, *at in edges})
