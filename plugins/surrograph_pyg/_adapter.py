"""The adapter for PyG's `Data` and `HeteroData`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Batch, HeteroData

from surrograph import Graph
from surrograph._errors import unknown
from surrograph._graph import Flow
from surrograph.extend import Options, Perturbations, Shortcut, Stack, Task
from surrograph_pyg._attributes import kind_of
from surrograph_pyg._calls import BATCH, DATA, EDGES, PAIRS, Call, plan_call
from surrograph_pyg._edges import KEYS, Edges
from surrograph_pyg._fused import NotFusable, Program, trace
from surrograph_pyg._layers import judge_layers, message_passing_layers
from surrograph_torch.adapter import TorchAdapter
from surrograph_torch.inputs import Input, declared_kinds
from surrograph_torch.reach import Watch


class PyGAdapter(TorchAdapter):
    def __init__(self, model: Any, data: Any, options: Options) -> None:
        self._data, self._typed = data, isinstance(data, HeteroData)
        self._node_stores = data.node_stores
        self._edge_stores = [s for s in data.edge_stores if any(key in s for key in KEYS)]
        if not self._edge_stores:
            raise ValueError("The graph has no edge_index, adj_t or adj.")
        keys = [next(key for key in KEYS if key in store) for store in self._edge_stores]
        self._edges = [Edges(k, s[k]) for k, s in zip(keys, self._edge_stores, strict=True)]
        if self._typed:
            ends = {s._key: e.ends for s, e in zip(self._edge_stores, self._edges, strict=True)}
            graph = Graph.from_types(ends, {s._key: s.num_nodes for s in self._node_stores})
        else:
            graph = Graph(self._edges[0].ends, data.num_nodes)
        super().__init__(model, graph, options, self._edge_stores[0][keys[0]].device)
        self._attributes = self._read_attributes()
        self._calls: dict[str, Call] = {}
        self._program: Program | str | None = None

    def find_inputs(self, task: Task) -> tuple[Sequence[Input], Sequence[Input]]:
        if task.level == "graph" and getattr(self._data, "num_graphs", 1) > 1:
            raise ValueError("This is a batch of graphs. Use explain_many(graphs=batch).")
        sources = self._call(task).sources.values()
        items = [item for item in self._attributes if DATA in sources or item.name in sources]
        matrices = [item for item in items if item.kind == "node" and np.ndim(item.value) == 2]
        return items, [item for item in matrices if item.name == "x"]

    def invoke(self, task: Task, stack: Stack, values: Mapping[Input, Any]) -> Any:
        return self._call(task)(self._arguments(task, stack, values, self._build_edges(stack)))

    def fused(self, task: Task) -> Iterator[Shortcut | str]:
        if task.level != "node" or self._typed or self._edges[0].is_matrix or self.module is None:
            return
        if self._program is None:
            self._program = self._trace(task)
        if isinstance(self._program, str):
            yield self._program
            return
        plan = self._program.plan(task.anchors[0])

        def run(batch: Perturbations) -> Any:
            if batch.complete:
                return plan.run(plan.edges, batch.edges_over(plan.edges))
            return plan.run(batch.edge_ids, batch.edges)

        yield Shortcut("fused", run, plan.bytes_per_sample, edges=plan.edges)

    def describe_call(self, task: Task) -> str:
        call = self._call(task)
        if self.options.forward is not None:
            call_text = f"forward(model, graph{', pairs' * (task.level == 'link')})"
        else:
            has_batch = any(item.name == BATCH for item in self._attributes)
            batched = task.level == "graph" or call.needs(BATCH) or has_batch
            call_text = call.describe(absent=() if batched else (BATCH,))
        if DATA not in call.sources.values():
            return call_text
        names = dict.fromkeys(item.name for item in self.inputs(task).items)
        return f"{call_text}, with {', '.join([self._edges[0].key, *names])}"

    def suggest_forward(self, task: Task) -> str:
        suffix, pairs = "_dict" * self._typed, ", pairs" * (task.level == "link")
        rest = pairs or f", graph.batch{suffix}" * (task.level == "graph")
        given = f"graph.x{suffix}, graph.{self._edges[0].key}{suffix}{rest}"
        return f"forward=lambda model, graph{pairs}: model({given})"

    @contextmanager
    def watching(self, watch: Watch) -> Iterator[None]:
        with ExitStack() as undo:
            for layer in message_passing_layers(self.module):
                undo.callback(layer.register_propagate_forward_hook(watch.step).remove)
            yield

    def judge_layers(self, layers: Sequence[Any]) -> tuple[Flow, bool]:
        return judge_layers(layers)

    def labels(self, task: Task) -> Any:
        if task.level == "link":
            stores = [s for s in self._data.edge_stores if s._key == task.edge_type]
            return next((s["edge_label"] for s in stores if "edge_label" in s), None)
        kind = self.graph.schema.split_nodes(task.anchors)[0]
        return (self._node_stores[kind[0]] if task.anchors else self._data.stores[0]).get("y")

    def graph_state(self) -> Iterator[Any]:
        for store in self._data.stores:
            yield from store.values()

    def context(self) -> Mapping[str, Any]:
        smiles = self._data.stores[0].get("smiles")
        return {"smiles": smiles} if isinstance(smiles, str) else {}

    def _read_attributes(self) -> list[Input]:
        schema, declared = self.graph.schema, declared_kinds(self.options.inputs)
        places: list[tuple[Any, int, int | None, int | None]]
        places = [(self._data, 0, schema.node_counts[0], schema.edge_counts[0])]
        if self._typed:
            nodes, edges = enumerate(self._node_stores), enumerate(self._edge_stores)
            places = [
                (self._data.stores[0], 0, None, None),
                *((store, i, schema.node_counts[i], None) for i, store in nodes),
                *((store, i, None, schema.edge_counts[i]) for i, store in edges),
            ]
        self._stores: dict[Input, Any] = {}
        for store, position, n_nodes, n_edges in places:
            for name, value in store.items():
                if name in KEYS or (declared is not None and name not in declared):
                    continue
                if kind := (declared or {}).get(name) or kind_of(name, value, n_nodes, n_edges):
                    key = store._key if self._typed else None
                    self._stores[Input(name, kind, value, position)] = key
        found = {name for store in self._data.stores for name in store}
        for name in declared or ():
            if name not in found:
                raise unknown("input", name, sorted(found))
        return list(self._stores)

    def _call(self, task: Task) -> Call:
        if task.level not in self._calls:
            names, link = {item.name for item in self._attributes}, task.level == "link"
            self._calls[task.level] = plan_call(self.model, self.options.forward, names, link)
        return self._calls[task.level]

    def _build_edges(self, stack: Stack) -> list[Any]:
        sizes = [len(nodes) for nodes in stack.nodes]
        return [
            edges.build(stack.edge_index[i], stack.edges[i], (sizes[a], sizes[b]), self.device)
            for i, (edges, (a, b)) in enumerate(
                zip(self._edges, self.graph.schema.end_types, strict=True)
            )
        ]

    def _arguments(
        self, task: Task, stack: Stack, values: Mapping[Input, Any], edges: list[Any]
    ) -> dict[str, Any]:
        """Everything that a parameter may be given, by source."""
        schema, call, tensor = self.graph.schema, self._call(task), self.inputs(task).tensor
        node_keys, edge_keys = schema.node_types or (None,), schema.edge_types or (None,)
        # By name, then by type; an untyped graph has the one type None.
        named: dict[str, dict[Any, Any]] = {EDGES: dict(zip(edge_keys, edges, strict=True))}
        for item, value in values.items():
            named.setdefault(item.name, {})[self._stores[item]] = value
        n_graphs = stack.n_copies * getattr(self._data, "num_graphs", 1)
        if stack.labelled or call.needs(BATCH) or BATCH in named:
            own = named.get(BATCH, {}) if n_graphs > stack.n_copies else {}
            named[BATCH] = {
                key: tensor(copy) * (n_graphs // stack.n_copies) + own.get(key, 0)
                for key, copy in zip(node_keys, stack.node_copy, strict=True)
            }
        if task.level == "link":
            named[PAIRS] = {task.edge_type: tensor(stack.anchors.T)}

        arguments = {name: by_type.get(None, by_type) for name, by_type in named.items()}
        if task.level == "link" and f"{PAIRS}_dict" not in call.sources:
            arguments[PAIRS] = named[PAIRS][task.edge_type]
        if DATA in call.sources.values():
            arguments[DATA] = self._as_data(named, stack, n_graphs)
        return arguments

    def _as_data(self, named: dict[str, dict[Any, Any]], stack: Stack, n_graphs: int) -> Any:
        data = Batch(_base_cls=type(self._data))
        data._num_graphs = n_graphs
        edge_names = dict(zip(named[EDGES], (edges.key for edges in self._edges), strict=True))
        for key, nodes in zip(self.graph.schema.node_types or (None,), stack.nodes, strict=True):
            (data if key is None else data[key]).num_nodes = len(nodes)
        for name, by_type in named.items():
            for key, value in by_type.items():
                store = data if key is None else data[key]
                store[edge_names[key] if name == EDGES else name] = value
                if name == BATCH:
                    store["ptr"] = torch.nn.functional.pad(
                        value.bincount(minlength=n_graphs).cumsum(0), (1, 0)
                    )
        return data

    def _trace(self, task: Task) -> Program | str:
        assert self.module is not None
        stack = self.whole.stack(task, Perturbations.intact())
        values, edges = self.inputs(task).gather(stack), self._build_edges(stack)
        per_edge = [v for item, v in values.items() if item.kind == "edge" and torch.is_tensor(v)]
        arguments = self._arguments(task, stack, values, edges)
        try:
            return trace(
                self.module,
                lambda: self._call(task)(arguments),
                edges[0],
                self.graph.num_nodes,
                edge_data=per_edge,
            )
        except NotFusable as reason:
            return f"Not fused: {str(reason).rstrip('.')}."
        except Exception as error:  # the plain model runs, so this must not stop the user
            return f"Not fused: tracing the model raised {type(error).__name__}."
