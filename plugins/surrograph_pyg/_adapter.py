"""The adapter for PyG's `Data`, `HeteroData` and `TemporalData`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from torch_geometric.data import TemporalData
from torch_geometric.data.hypergraph_data import HyperGraphData
from torch_geometric.nn import HypergraphConv

from surrograph.extend import Edits, Ints, Options, Reach, Task
from surrograph_pyg._attributes import could_be_per_edge
from surrograph_pyg._builder import QUERY, Builder
from surrograph_pyg._calls import BATCH, EDGES, takes_edges
from surrograph_pyg._direction import follows_edges
from surrograph_pyg._fusion import PyGFusion
from surrograph_pyg._layers import judge_layers, reporting, send_generated_code_along
from surrograph_pyg._structure import INCIDENCES, Structure, edge_keys, edge_stores_of, matrix_keys
from surrograph_torch.calls import GRAPH, arguments_of, entry_point, parameters_of
from surrograph_torch.fields import declared_kinds, shape_of
from surrograph_torch.prepared import Prepared
from surrograph_torch.removal import Entries
from surrograph_torch.session import unwrap
from surrograph_torch.transformed import transformed_copy
from surrograph_torch.watch import Watch

# Before any target is known, the model is asked as for one of these.
_ANY_TASKS = (Task("graph", (), None, "the graph"), Task("link", (0, 0), None, "a link"))


class PyGAdapter(Builder):
    def __init__(self, model: Any, data: Any, options: Options) -> None:
        by_signature = options.forward is None and options.transform is None
        named = parameters_of(entry_point(unwrap(model))) if by_signature else ()
        words = (name for p in named or () for name in (p.name, p.word))
        asked = [*(declared_kinds(options.inputs) or ()), *words]
        stores = edge_stores_of(data)
        keys = [edge_keys(data, store, asked, takes_edges(named or ())) for store in stores]
        is_hyper = isinstance(data, HyperGraphData) or keys == [(INCIDENCES,)]
        super().__init__(model, data, Structure(data, keys, is_hyper), options)
        self.fusion = PyGFusion()
        self._direction_is_known = True
        if options.transform is not None:
            after = transformed_copy(options.transform, data)
            self.transformed = PyGAdapter(
                model, after, replace(options, transform=None, inputs=None)
            )
        if not self.structure.is_typed:
            self._review_edges(stores[0], asked)
        # A memory of events is looked up by number.
        self.may_renumber &= not isinstance(data, TemporalData)
        # A graph that has only hyperedges left is one that no model expects.
        self.drops_nodes = not self.structure.is_hyper
        if any(edges.is_dense for edges in self.edge_forms):
            self.max_stack_nodes //= 16  # a stack's matrix grows with the square of its nodes
        send_generated_code_along()

    def describe_call(self, task: Task) -> str:
        if self.transformed is not None:
            return f"{self.transformed.describe_call(task)}, after transform="
        call, keys = self.planned(task), self.edge_forms[0].keys
        if self.options.forward is not None:
            call_text = f"forward(model, {', '.join(arguments_of(task))})"
        else:
            has_batch = any(field.likeliest.name == BATCH for field in self.fields)
            batched = task.is_pooled or call.needs(BATCH) or has_batch
            call_text = call.describe(absent=() if batched else (BATCH,))
        if not call.takes(GRAPH):
            return call_text.replace(f"{EDGES},", f"{keys[0]},").replace(f"{EDGES})", f"{keys[0]})")
        names = dict.fromkeys(item.name for item in self.items_in_use(task))
        return f"{call_text}, with {', '.join([*keys, *names])}"

    def suggest_forward(self, task: Task) -> str:
        suffix, pairs = (
            "_dict" * self.structure.is_typed,
            "".join(f", {n}" for n in arguments_of(task)[1:]),
        )
        rest = pairs or f", graph.batch{suffix}" * task.is_pooled
        edges = ", ".join(f"graph.{key}{suffix}" for key in self.edge_forms[0].keys)
        if "adj" in self.planned(task).sources and edges == "graph.edge_index":
            edges = f"to_dense_adj({edges}, max_num_nodes=graph.num_nodes)[0]"
        return f"forward=lambda model, graph{pairs}: model(graph.x{suffix}, {edges}{rest})"

    def notes(self, task: Task) -> Sequence[str]:
        notes = list(super().notes(task))
        if not self._direction_is_known:
            key = self.edge_forms[0].key
            notes.append(
                f"The model does not show which way messages flow in {key}, so a row is taken to "
                "be a receiver."
            )
        return notes

    def warnings(self, task: Task) -> Sequence[str]:
        doubts = list(super().warnings(task))
        changed = {item.name for item in self.inputs(task).items if item.kind != "node"}
        guessed = [
            item.name
            for field, place in self.fields.items()
            if field.is_doubtful and could_be_per_edge(place, item := field.likeliest)
            if item.name not in changed
            and (self.planned(task).takes(GRAPH) or self.planned(task).takes(item.name))
        ]
        if guessed:
            doubts.append(
                f"The graph has as many edges as nodes, and {guessed} was taken to be per node. "
                f"To say, list the inputs: inputs={{'x': 'node', {guessed[0]!r}: 'edge'}}."
            )
        trained = [store._key for store in self.data.edge_stores if QUERY in store]
        if (
            self.structure.is_typed
            and task.scores_pairs
            and trained
            and task.edge_type not in trained
        ):
            doubts.append(
                f"The graph's {QUERY} is for {trained[0]}, not {task.edge_type}. Check that the "
                "model scores this relation, with its ends in this order."
            )
        return doubts

    def why_not_fused(self, task: Task) -> str | None:
        if self.structure.is_hyper or not all(form.is_usual for form in self.edge_forms):
            return "the edges are not one edge_index or adj_t"
        return super().why_not_fused(task)

    def watching(self, task: Task, watch: Watch, ready: Prepared) -> AbstractContextManager[Any]:
        watch.follow_edges(ready.edges)
        return reporting(self.module, watch)

    def judge_layers(self, layers: Sequence[Any]) -> Reach:
        return Reach() if self.structure.is_hyper else judge_layers(layers)

    def labels(self, task: Task) -> Any:
        if task.is_pooled:
            return self.data.stores[0].get("y")
        if task.scores_pairs:
            stores = [s for s in self.data.edge_stores if s._key == task.edge_type]
            names = ("edge_label", "pos_edge_label")
            return next((s[name] for s in stores for name in names if name in s), None)
        schema = self.stacked_graph.schema
        kind = task.output_row(schema)[0]
        if task.own_edges:
            store, count = self.structure.edge_stores[kind], schema.edge_counts[kind]
        else:
            store, count = (
                self.structure.node_stores[kind * self.structure.is_typed],
                schema.node_counts[kind],
            )
        # A graph's own label says nothing about its nodes' outputs.
        given = (
            store.get(name) for name in ("edge_label", "edge_y", "y")[2 * (not task.own_edges) :]
        )
        return next((labels for labels in given if (shape_of(labels) or ())[:1] == (count,)), None)

    def graph_state(self) -> Iterator[Any]:
        for store in self.data.stores:
            yield from store.values()

    def matrix_entries(self) -> Iterator[Entries]:
        for form in self.edge_forms:
            yield from form.entries()

    def node_attribute(self, graph: Any, name: str) -> Any:
        if not self.structure.is_typed or name in graph.stores[0]:
            return getattr(graph, name, None)
        by_type = {store._key: store[name] for store in graph.node_stores if name in store}
        return by_type or getattr(graph, name, None)

    def context(self) -> Mapping[str, Any]:
        smiles = self.data.stores[0].get("smiles")
        return {"smiles": smiles} if isinstance(smiles, str) else {}

    def _review_edges(self, store: Any, asked: Sequence[str]) -> None:
        """Take the edges to be what the model takes them to be."""
        keys, matrices = self.structure.keys[0], matrix_keys(store)
        if keys == (EDGES,) and any(isinstance(m, HypergraphConv) for m in self.layers):
            if INCIDENCES not in store:
                self.adopt(Structure(self.data, [keys], is_hyper=True))
        elif keys == (EDGES,) and matrices and EDGES not in asked:
            needed = [key for key in matrices if not self._runs_without(key)]
            if needed and self._runs_without(EDGES):
                self.adopt(Structure(self.data, [tuple(needed)], is_hyper=False))
        if self.edge_forms[0].is_matrix and self.edge_forms[0].key not in (EDGES, "adj_t"):
            with self.session():
                follows = follows_edges(self.graph.edge_index, self.graph.num_nodes, self._probes)
            self._direction_is_known = follows is not None
            if follows is False:
                self.adopt(Structure(self.data, self.structure.keys, False, rows_receive=False))

    def _runs_without(self, name: str) -> bool:
        for task in _ANY_TASKS:
            with suppress(Exception), self.session():
                self.prepare_untouched(task, left_out=[name]).call(
                    self.pairs(task, np.zeros((1, 2), int))
                )
                return True
        return False

    def _probes(self, deleted: Ints, disturbed: Ints) -> list[Callable[[], Any]]:
        change, calls = Edits(deleted, np.zeros((1, len(deleted)), dtype=bool)), []
        for task in _ANY_TASKS:
            with suppress(Exception):  # the model may serve one kind of task only
                stack = self.whole.stack(task, change)
                inputs = self.inputs_of(task, [field.likeliest for field in self.find_fields(task)])
                ready = self.prepare_with(task, stack, inputs.disturbed(stack, disturbed))
                calls.append(partial(self.answer, ready, self.pairs(task, stack.anchors)))
        return list(calls)
