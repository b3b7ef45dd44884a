"""The adapter for PyG's `Data` and `HeteroData`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch_geometric.data import Batch, HeteroData

from surrograph import Graph
from surrograph.extend import Options, Reach, Stack, Task, unknown
from surrograph_pyg._attributes import could_be_per_edge, kind_of
from surrograph_pyg._calls import BATCH, COUNT, EDGES, Names
from surrograph_pyg._edges import KEYS, Edges
from surrograph_pyg._fusion import PyGFusion
from surrograph_pyg._layers import judge_layers, message_passing_layers
from surrograph_torch.adapter import TorchAdapter
from surrograph_torch.calls import GRAPH, PAIRS, parameters_of
from surrograph_torch.inputs import Input, declared_kinds
from surrograph_torch.prepared import Prepared
from surrograph_torch.reach import Watch
from surrograph_torch.session import unwrap

_QUERY = "edge_label_index"


class PyGAdapter(TorchAdapter):
    def __init__(self, model: Any, data: Any, options: Options) -> None:
        self._data, self._typed = data, isinstance(data, HeteroData)
        self._node_stores = data.node_stores
        self._edge_stores = [s for s in data.edge_stores if any(key in s for key in KEYS)]
        if not self._edge_stores:
            raise ValueError(
                "The graph has no edge_index, adj_t or adj. If it has no edges, give it "
                "edge_index=torch.empty(2, 0, dtype=torch.long)."
            )
        declared = declared_kinds(options.inputs)
        # A graph may hold its edges in two forms, of which only the matrix has their weights.
        asked = [*(declared or ()), *(p.word for p in parameters_of(unwrap(model)) or ()), *KEYS]
        keys = [next(k for k in asked if k in KEYS and k in s) for s in self._edge_stores]
        self.edge_forms = [Edges(k, s[k]) for k, s in zip(keys, self._edge_stores, strict=True)]
        if self._typed:
            ends = {s._key: e.ends for s, e in zip(self._edge_stores, self.edge_forms, strict=True)}
            graph = Graph.from_types(ends, {s._key: s.num_nodes or 0 for s in self._node_stores})
        else:
            graph = Graph(self.edge_forms[0].ends, data.num_nodes)
        super().__init__(model, graph, options, self._edge_stores[0][keys[0]].device)
        if any(edges.is_dense for edges in self.edge_forms):
            self.max_stack_nodes //= 16  # a stack's matrix grows with the square of its nodes
        # Each attribute, with the key of the store that holds it.
        self._attributes: dict[Input, Any] = {}
        self._guessed: set[Input] = set()
        self._read_attributes(declared)
        names = None if declared is None else list(declared)
        self.vocabulary = Names(list(self._attributes), names, self._typed)
        self.fusion = PyGFusion()

    def find_inputs(self, task: Task) -> tuple[Sequence[Input], Sequence[Input]]:
        if task.level == "graph" and self._n_graphs() > 1:
            raise ValueError("This is a batch of graphs. Use explain_many(graphs=batch).")
        call = self.planned(task)
        items = [item for item in self._attributes if call.takes(GRAPH) or call.takes(item.name)]
        matrices = [
            item
            for item in items
            if item.kind == "node" and torch.is_tensor(item.value) and item.value.ndim == 2
        ]
        names = {item.name for item in matrices} - {"y"}
        return items, [m for m in matrices if m.name == "x" or names == {m.name}]

    def prepare_with(self, task: Task, stack: Stack, values: Mapping[Input, Any]) -> Prepared:
        edges, batches = self._build_edges(stack), self._batches(task, stack, values)

        def call(pairs: Any) -> Any:
            return self.planned(task)(self._arguments(task, stack, values, edges, batches, pairs))

        return Prepared(call, edges, values, batches)

    def describe_call(self, task: Task) -> str:
        call = self.planned(task)
        if self.options.forward is not None:
            call_text = f"forward(model, graph{', pairs' * (task.level == 'link')})"
        else:
            has_batch = any(item.name == BATCH for item in self._attributes)
            batched = task.level == "graph" or call.needs(BATCH) or has_batch
            call_text = call.describe(absent=() if batched else (BATCH,))
        if not call.takes(GRAPH):
            return call_text.replace(EDGES, self.edge_forms[0].key)
        names = dict.fromkeys(item.name for item in self.inputs(task).items)
        return f"{call_text}, with {', '.join([self.edge_forms[0].key, *names])}"

    def suggest_forward(self, task: Task) -> str:
        suffix, pairs = "_dict" * self._typed, ", pairs" * (task.level == "link")
        rest = pairs or f", graph.batch{suffix}" * (task.level == "graph")
        edges = f"graph.{self.edge_forms[0].key}{suffix}"
        if "adj" in self.planned(task).sources and edges == "graph.edge_index":
            edges = f"to_dense_adj({edges}, max_num_nodes=graph.num_nodes)[0]"
        return f"forward=lambda model, graph{pairs}: model(graph.x{suffix}, {edges}{rest})"

    def warnings(self, task: Task) -> Sequence[str]:
        doubts = list(super().warnings(task))
        if guessed := [item.name for item in self.inputs(task).items if item in self._guessed]:
            doubts.append(
                f"The graph has as many edges as nodes, and {guessed} was taken to be per node. "
                f"To say, list the inputs: inputs={{'x': 'node', {guessed[0]!r}: 'edge'}}."
            )
        trained = [store._key for store in self._data.edge_stores if _QUERY in store]
        if self._typed and task.level == "link" and trained and task.edge_type not in trained:
            doubts.append(
                f"The graph's {_QUERY} is for {trained[0]}, not {task.edge_type}. Check that the "
                "model scores this relation, with its ends in this order."
            )
        return doubts

    @contextmanager
    def watching(self, watch: Watch) -> Iterator[None]:
        with ExitStack() as undo:
            for layer in message_passing_layers(self.module):
                undo.callback(layer.register_propagate_forward_hook(watch.step).remove)
            yield

    def judge_layers(self, layers: Sequence[Any]) -> Reach:
        return judge_layers(layers)

    def labels(self, task: Task) -> Any:
        if task.level == "link":
            stores = [s for s in self._data.edge_stores if s._key == task.edge_type]
            names = ("edge_label", "pos_edge_label")
            return next((s[name] for s in stores for name in names if name in s), None)
        if task.level == "graph":
            return self._data.stores[0].get("y")
        store = self._node_stores[self.graph.schema.split_nodes(task.anchors[0])[0]]
        # A graph's own label says nothing about its nodes' outputs.
        return store["y"] if "y" in store and store.is_node_attr("y") else None

    def graph_state(self) -> Iterator[Any]:
        for store in self._data.stores:
            yield from store.values()

    def context(self) -> Mapping[str, Any]:
        smiles = self._data.stores[0].get("smiles")
        return {"smiles": smiles} if isinstance(smiles, str) else {}

    def _read_attributes(self, declared: Mapping[str, str | None] | None) -> None:
        schema = self.graph.schema
        places: list[tuple[Any, int, int | None, int | None]]
        places = [(self._data.stores[0], 0, schema.node_counts[0], schema.edge_counts[0])]
        if self._typed:
            nodes, edges = enumerate(self._node_stores), enumerate(self._edge_stores)
            places = [
                (self._data.stores[0], 0, None, None),
                *((store, i, schema.node_counts[i], None) for i, store in nodes),
                *((store, i, None, schema.edge_counts[i]) for i, store in edges),
            ]
        for store, position, *counts in places:
            for name, value in store.items():
                if name in KEYS or (declared is not None and name not in declared):
                    continue
                given = (declared or {}).get(name)
                if kind := given or kind_of(name, value, *counts):
                    item = Input(name, kind, value, position)
                    self._attributes[item] = store._key if self._typed else None
                    if not given and could_be_per_edge(name, kind, *counts):
                        self._guessed.add(item)
        found = {name for store in self._data.stores for name in store}
        for name in declared or ():
            if name not in found and name != BATCH:
                raise unknown("input", name, sorted(found))

    def _build_edges(self, stack: Stack) -> list[Any]:
        sizes = [len(nodes) for nodes in stack.nodes]
        return [
            edges.build(stack.edge_index[i], stack.edges[i], (sizes[a], sizes[b]), self.device)
            for i, (edges, (a, b)) in enumerate(
                zip(self.edge_forms, self.graph.schema.end_types, strict=True)
            )
        ]

    def _batches(self, task: Task, stack: Stack, values: Mapping[Input, Any]) -> list[Any]:
        """By node type, which graph each node is in; empty where the model need not be told."""
        own = {item.type: value for item, value in values.items() if item.name == BATCH}
        if not (stack.labelled or self.planned(task).needs(BATCH) or own):
            return []
        tensor, per_copy = self.inputs(task).tensor, self._n_graphs()
        return [
            tensor(copy * per_copy) + own[kind]
            if per_copy > 1 and kind in own
            else tensor(copy * per_copy)
            for kind, copy in enumerate(stack.node_copy)
        ]

    def _arguments(
        self,
        task: Task,
        stack: Stack,
        values: Mapping[Input, Any],
        edges: list[Any],
        batches: list[Any],
        pairs: Any,
    ) -> dict[str, Any]:
        """Everything that a parameter may be given, by source."""
        schema, call = self.graph.schema, self.planned(task)
        node_keys, edge_keys = schema.node_types or (None,), schema.edge_types or (None,)
        # By name, then by type; an untyped graph has the one type None.
        named: dict[str, dict[Any, Any]] = {
            COUNT: dict(zip(node_keys, map(len, stack.nodes), strict=True)),
            EDGES: dict(zip(edge_keys, edges, strict=True)),
        }
        for item, value in values.items():
            named.setdefault(item.name, {})[self._attributes[item]] = value
        if batches:
            named[BATCH] = dict(zip(node_keys, batches, strict=True))
        arguments = {name: by_type.get(None, by_type) for name, by_type in named.items()}
        if pairs is not None:
            named[_QUERY] = {task.edge_type: pairs}
            arguments[PAIRS] = named[_QUERY] if f"{_QUERY}_dict" in call.sources else pairs
        if call.takes(GRAPH):
            arguments[GRAPH] = self._as_data(named, stack.n_copies * self._n_graphs())
        return arguments

    def _n_graphs(self) -> int:
        """How many graphs the user's own holds: a plain `Data` too may carry a batch vector."""
        if isinstance(self._data, Batch):
            return int(self._data.num_graphs)
        vectors = [i.value for i in self._attributes if i.name == BATCH and i.kind == "node"]
        return 1 + max((int(vector.max()) for vector in vectors if len(vector)), default=0)

    def _as_data(self, named: dict[str, dict[Any, Any]], n_graphs: int) -> Any:
        data = Batch(_base_cls=type(self._data))
        data._num_graphs = n_graphs
        edge_names = dict(zip(named[EDGES], (edges.key for edges in self.edge_forms), strict=True))
        for name, by_type in named.items():
            for key, value in by_type.items():
                store = data if key is None else data[key]
                store[edge_names[key] if name == EDGES else name] = value
                if name == BATCH:
                    store["ptr"] = torch.nn.functional.pad(
                        value.bincount(minlength=n_graphs).cumsum(0), (1, 0)
                    )
        return data
