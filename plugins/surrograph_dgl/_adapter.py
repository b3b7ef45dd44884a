"""The adapter for `DGLGraph`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import dgl
import numpy as np
import torch

from surrograph import Graph, ModelError
from surrograph.extend import Ints, Options, Reach, Stack, Task, to_numpy, unknown
from surrograph_dgl._calls import BLOCKS, PAIR_GRAPH, RELATION, Names, source_of
from surrograph_dgl._fusion import DGLFusion
from surrograph_dgl._layers import count_graph_layers, judge_layers, reporting_graphs
from surrograph_torch.adapter import TorchAdapter
from surrograph_torch.calls import GRAPH, LABEL_NAMES, PAIRS
from surrograph_torch.inputs import Input, declared_kinds
from surrograph_torch.prepared import Prepared
from surrograph_torch.reach import Watch


class DGLAdapter(TorchAdapter):
    vocabulary: Names

    def __init__(self, model: Any, given: Any, options: Options) -> None:
        if given.is_block:
            raise ValueError(
                "This is a sampled block. Pass the whole graph: a model that takes blocks is given "
                "that graph for each of them."
            )
        # Adding or removing edges replaces the index. It is held so that its id stays unique.
        self._given, self._index, self._class = given, given._graph, dgl.DGLGraph
        # A graph that is held to a compressed format cannot list its edges by id.
        listed = given if "coo" in given.formats()["created"] else given.formats("coo")
        self._ends = [torch.stack(listed.edges(etype=name)) for name in given.canonical_etypes]
        if given.is_homogeneous:
            graph = Graph(self._ends[0], given.num_nodes())
        else:
            ends = dict(zip(given.canonical_etypes, self._ends, strict=True))
            graph = Graph.from_types(ends, {name: given.num_nodes(name) for name in given.ntypes})
        super().__init__(model, graph, options, given.device)
        layers = [] if self.module is None else list(self.module.modules())
        # Older models keep the graph as an attribute, which must then be the perturbed one.
        held = [(vars(m), n, v) for m in layers for n, v in vars(m).items() if _is_graph(v)]
        self._holders = [(state, name) for state, name, value in held if value is given]
        self._holds_another = len(held) > len(self._holders)
        self._by_type = any(isinstance(layer, dgl.nn.HeteroGraphConv) for layer in layers)
        self._n_blocks = 0 if self.module is None else count_graph_layers(self.module)
        self.fusion = DGLFusion()
        declared = declared_kinds(options.inputs)
        self._attributes = self._read_attributes(declared)
        names = None if declared is None else list(declared)
        self.vocabulary = Names(self._attributes, names, bool(held), self._n_blocks)

    def find_inputs(self, task: Task) -> tuple[Sequence[Input], Sequence[Input]]:
        if task.level == "graph" and self._given.batch_size > 1:
            raise ValueError("This is a batch of graphs. Use explain_many(graphs=batch).")
        call = self.planned(task)
        if self._holds_another and not (call.takes(GRAPH) or call.takes(BLOCKS)):
            raise ModelError(
                "The model takes no graph, and holds another than the one given, so deleting edges "
                "could not reach it. Pass the model's own graph, such as model.g."
            )
        passed = [source for source in call.sources.values() if source.startswith("ndata")]
        source = passed[0] if passed else self.vocabulary.features
        features = [i for i in self._attributes if source_of(i) == source and i.value.ndim == 2]
        return self._attributes, features

    def prepare_with(self, task: Task, stack: Stack, values: Mapping[Input, Any]) -> Prepared:
        given = self._given
        graph = self._build(dict(zip(given.canonical_etypes, stack.edge_index, strict=True)), stack)
        self._label_copies(graph, stack)
        for item, value in values.items():
            self._store(graph, item.kind, item.type)[item.name] = value
        arguments: dict[str, Any] = {GRAPH: graph, BLOCKS: [graph] * self._n_blocks}
        for item in values:
            value = (graph.edata if item.kind == "edge" else graph.ndata)[item.name]
            if item.kind == "node" and self._by_type and not isinstance(value, Mapping):
                value = {given.ntypes[0]: value}
            arguments[source_of(item)] = value
        return Prepared(partial(self._call, task, stack, arguments), [graph], values)

    def _call(self, task: Task, stack: Stack, arguments: dict[str, Any], pairs: Any) -> Any:
        call, given, graph = self.planned(task), self._given, arguments[GRAPH]
        if task.level == "link":
            relation = arguments[RELATION] = task.edge_type or given.canonical_etypes[0]
            arguments[PAIRS] = pairs
            if call.takes(PAIR_GRAPH):
                arguments[PAIR_GRAPH] = self._build({relation: to_numpy(pairs)}, stack)
        for state, name in self._holders:
            state[name] = graph
        try:
            output = call(arguments)
        finally:
            for state, name in self._holders:
                state[name] = given
        # Such a model scores its positive edges and then the negative ones, which are the pairs.
        both = (
            PAIR_GRAPH in call.sources.values() and isinstance(output, tuple) and len(output) == 2
        )
        return output[1] if both and self._takes_negatives(task) else output

    def describe_call(self, task: Task) -> str:
        call = self.planned(task)
        text = call.describe().replace(BLOCKS, f"[graph] * {self._n_blocks}")
        if self.options.forward is not None:
            text = f"forward(model, graph{', pairs' * (task.level == 'link')})"
        if any(source.startswith("ndata") for source in call.sources.values()):
            return text
        names = dict.fromkeys(map(source_of, self._attributes))
        return f"{text}, with {', '.join(names) or 'no ndata or edata'}"

    def suggest_forward(self, task: Task) -> str:
        pairs = ", pairs" * (task.level == "link")
        return f"forward=lambda model, graph{pairs}: {self.vocabulary.example[:-1]}{pairs})"

    @contextmanager
    def watching(self, watch: Watch) -> Iterator[None]:
        try:
            with reporting_graphs(self.module, watch) as self._class:
                yield
        finally:
            self._class = dgl.DGLGraph

    def judge_layers(self, layers: Sequence[Any]) -> Reach:
        return judge_layers(layers)

    def labels(self, task: Task) -> Any:
        if task.level != "node":  # DGL keeps these outside the graph
            return None
        kind = int(self.graph.schema.split_nodes(task.anchors[0])[0])
        store = self._store(self._given, "node", kind)
        return next((store[name] for name in LABEL_NAMES[::-1] if name in store), None)

    def graph_state(self) -> Iterator[Any]:
        yield self._given._graph
        yield from self._ends
        for _, _, store in self._stores():
            yield from store.values()

    def _takes_negatives(self, task: Task) -> bool:
        sources = self.planned(task).sources
        return any("neg" in name and source == PAIR_GRAPH for name, source in sources.items())

    def _store(self, graph: Any, kind: str, position: int) -> Any:
        if kind == "edge":
            return graph.edges[self._given.canonical_etypes[position]].data
        return graph.nodes[self._given.ntypes[position]].data

    def _stores(self) -> Iterator[tuple[str, int, Any]]:
        for kind, types in (("node", self._given.ntypes), ("edge", self._given.etypes)):
            for position in range(len(types)):
                yield kind, position, self._store(self._given, kind, position)

    def _read_attributes(self, declared: Mapping[str, str | None] | None) -> list[Input]:
        items = [
            Input(name, kind, store[name], position)
            for kind, position, store in self._stores()
            for name in store
        ]
        if declared is None:
            return items
        chosen = []
        for name, kind in declared.items():
            found = [item for item in items if item.name == name and kind in (None, item.kind)]
            if not found:
                wanted = name if kind is None else {name: kind}
                raise unknown("input", wanted, [{item.name: item.kind} for item in items])
            chosen += found
        return chosen

    def _build(self, edges: Mapping[Any, Ints], stack: Stack) -> Any:
        """A graph of the user's own kind, on the stack's nodes."""
        idtype = self._given.idtype
        graph = dgl.heterograph(
            {name: tuple(torch.tensor(ends, dtype=idtype)) for name, ends in edges.items()},
            dict(zip(self._given.ntypes, map(len, stack.nodes), strict=True)),
            idtype=idtype,
            device=self.device,
        )
        graph.__class__ = self._class
        return graph

    def _label_copies(self, graph: Any, stack: Stack) -> None:
        """Make each copy, or each graph of each copy of a batch, a graph for DGL's readouts."""
        given = self._given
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


def _is_graph(value: Any) -> bool:
    return isinstance(value, dgl.DGLGraph)
