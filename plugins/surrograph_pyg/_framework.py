"""PyG's `Data`, `HeteroData` and `TemporalData`, and the arguments that they give a model."""

import copy
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Batch, TemporalData
from torch_geometric.data.hypergraph_data import HyperGraphData
from torch_geometric.nn import HypergraphConv

from surrograph import Graph, ModelError
from surrograph.extend import Attribute, Edits, Options, Reach, Stack, Task, to_numpy
from surrograph_pyg._attributes import HOP_COUNTS, REBUILT, could_be_per_edge, read_attributes
from surrograph_pyg._calls import BATCH, COUNT, EDGES, Names, takes_edges
from surrograph_pyg._direction import follows_edges
from surrograph_pyg._layers import judge_layers, reporting, send_generated_code_along
from surrograph_pyg._objects import Named, Objects, meant_form, put, store_of, with_other_text
from surrograph_pyg._recording import TRUSTED, recording
from surrograph_pyg._structure import INCIDENCES, Structure, edge_keys, edge_stores_of, matrix_keys
from surrograph_torch import Call, Candidates, Framework, Input, PreparedCall, Tracer
from surrograph_torch.arrays import Ints, Outputs
from surrograph_torch.calls import (
    GRAPH,
    PAIRS,
    RELATIONS,
    Parameter,
    arguments_of,
    entry_point,
    parameters_of,
    plan_call,
)
from surrograph_torch.framework import Entries
from surrograph_torch.fused import Stage
from surrograph_torch.inputs.kinds import declared_kinds, shape_of
from surrograph_torch.model.model import model_may_fail
from surrograph_torch.model.modules import unwrap
from surrograph_torch.transforms import call_after_transform, check_target_stays, transformed_copy

_QUERY = "edge_label_index"
# Before any target is known, the model is asked as for one of these.
_ANY_TASKS = (Task("graph", (), None, "the graph"), Task("link", (0, 0), None, "a link"))


class PyG(Framework):
    trusted = TRUSTED

    def __init__(self, model: Any, data: Any, options: Options) -> None:
        self._data, self._declared = data, declared_kinds(options.inputs)
        self._declares_kinds = any((self._declared or {}).values())
        structure, asked = _structure_of(model, data, options)
        tensors = (v for store in data.stores for v in store.values() if torch.is_tensor(v))
        device = next((tensor.device for tensor in tensors), torch.device("cpu"))
        super().__init__(model, structure.graph, options, device)
        self._objects = Objects(data, self.device)
        self._adopt(structure)

        # With `transform=`, the framework of the transformed graph knows how the model is called.
        self._transformed: PyG | None = None
        if options.transform is not None:
            after = transformed_copy(options.transform, data)
            self._transformed = PyG(model, after, replace(options, transform=None, inputs=None))
        self._knows_direction = True
        if not structure.is_typed:
            self._review_edges(asked)

        # A memory of events is looked up by number.
        self.may_renumber = not isinstance(data, TemporalData)
        # A graph that has only hyperedges left is one that no model expects.
        self.drops_nodes = not self._structure.is_hyper
        self.has_dense_edges = any(form.is_dense for form in self._structure.forms)
        self.records_with_edges = any(form.is_matrix for form in self._structure.forms)
        send_generated_code_along()

    # How the model is called.

    def plan_call(self, task: Task) -> Call:
        after, transform = self._transformed, self.options.transform
        if after is not None and transform is not None:
            check_target_stays(self.graph, after.graph, task)
            return call_after_transform(transform, after._call_on, after.plan_call(task), task)
        call = plan_call(self.model.given, self.options.forward, task, self._names)
        if task.is_pooled and self._may_batch(call) and not self._declares_kinds:
            return replace(call, as_batch=True)
        return call

    def other_form(self, call: Call) -> Call | None:
        return replace(call, as_batch=not call.as_batch) if self._may_batch(call) else None

    def choose_form(
        self, task: Task, call: Call, rows: Outputs, ask: Callable[[PreparedCall], Outputs]
    ) -> Call:
        """Choose between the graph alone and as a batch of one, in which a string is in a list."""
        if not self._may_batch(call) or self._declares_kinds:
            return call
        items = [candidates.likeliest for candidates in self.candidates(task, call)]
        changed = [item.name for item in items if self._objects.changes_in_batch(item)]
        if not changed or not HOP_COUNTS.keys().isdisjoint(changed):
            return call

        def output(as_batch: bool, other_text: bool) -> Outputs:
            trial = replace(call, as_batch=as_batch)
            return ask(self.prepare_original(task, trial, other_text=other_text))

        as_batch = meant_form(output, call.as_batch, rows)
        if as_batch is None and task.is_pooled:
            raise ModelError(
                f"The model reads one of {changed} in another way in a batch, and gives another "
                "output there. If it was trained on batches, pass Batch.from_data_list([graph]). "
                "If not, list the inputs with their kinds: "
                f"inputs={{{changed[0]!r}: 'graph', ...}}."
            )
        if as_batch is None or as_batch == call.as_batch:
            return call
        return replace(call, as_batch=as_batch)

    def describe(self, task: Task, call: Call, inputs: Sequence[Input]) -> str:
        if (after := self._transformed) is not None:
            inner_call = after.plan_call(task)
            items = [candidates.likeliest for candidates in after.candidates(task, inner_call)]
            return f"{after.describe(task, inner_call, items)}, after transform="
        if self.options.forward is not None:
            text = super().describe(task, call, inputs)
        else:
            has_batch = any(candidates.likeliest.name == BATCH for candidates in self._attributes)
            gets_batch = task.is_pooled or call.needs(BATCH) or has_batch
            text = call.describe(absent=() if gets_batch else (BATCH,))
        keys = self._structure.forms[0].keys
        if not call.takes(GRAPH):
            return text.replace(f"{EDGES},", f"{keys[0]},").replace(f"{EDGES})", f"{keys[0]})")
        names = dict.fromkeys(item.name for item in inputs)
        return f"{text}, with {', '.join([*keys, *names])}"

    def suggest_forward(self, task: Task, call: Call) -> str:
        suffix = "_dict" if self._structure.is_typed else ""
        edges = ", ".join(f"graph.{key}{suffix}" for key in self._structure.forms[0].keys)
        if "adj" in call.sources and edges == "graph.edge_index":
            edges = f"to_dense_adj({edges}, max_num_nodes=graph.num_nodes)[0]"
        parameters = arguments_of(task)
        arguments = [f"graph.x{suffix}", edges, *parameters[1:]]
        if task.is_pooled:
            arguments.append(f"graph.batch{suffix}")
        return f"forward=lambda model, {', '.join(parameters)}: model({', '.join(arguments)})"

    # What the graph holds.

    @property
    def stacked_graph(self) -> Graph:
        return self._structure.divided or self.graph

    def candidates(self, task: Task, call: Call) -> Sequence[Candidates]:
        if task.is_pooled and self._n_graphs > 1:
            raise ValueError("This is a batch of graphs. Use explain_many(graphs=batch).")

        def is_passed(name: str) -> bool:
            if task.scores_pairs and "edge_label" in name:  # the target takes these pairs' place
                return False
            return call.takes(GRAPH) or call.takes(name)

        return [attribute for attribute in self._attributes if is_passed(attribute.likeliest.name)]

    def features(self, task: Task, call: Call, inputs: Sequence[Input]) -> dict[str | None, Input]:
        matrices = [
            item
            for item in inputs
            if item.kind == "node" and item.axes == (0,) and not item.numbers
            if torch.is_tensor(item.value) and item.value.ndim == 2
            if self._structure.is_typed or not item.type
        ]
        names = {item.name for item in matrices} - {"y"}
        type_names: Sequence[str | None] = self.graph.schema.node_types or (None,)
        features = [item for item in matrices if item.name == "x" or names == {item.name}]
        return {type_names[item.type]: item for item in features}

    def labels(self, task: Task) -> Any:
        if task.is_pooled:
            return self._data.stores[0].get("y")
        if task.scores_pairs:
            stores = [store for store in self._data.edge_stores if store._key == task.edge_type]
            keys = ("edge_label", "pos_edge_label")
            return next((store[key] for store in stores for key in keys if key in store), None)

        schema, structure = self.stacked_graph.schema, self._structure
        kind = task.output_row(schema)[0]
        if task.own_edges:
            store, count = structure.edge_stores[kind], schema.edge_counts[kind]
            given = [store.get("edge_label"), store.get("edge_y"), store.get("y")]
        else:
            store = structure.node_stores[kind if structure.is_typed else 0]
            given, count = [store.get("y")], schema.node_counts[kind]
        # A graph's own label says nothing about its nodes' outputs.
        return next((labels for labels in given if (shape_of(labels) or ())[:1] == (count,)), None)

    def hop_sizes(self, what: str, kind: int) -> Sequence[int]:
        ends: set[int] = set()
        for candidates in self._attributes:
            item = candidates.likeliest
            if item.kind == "count" and item.numbers == what and item.type == kind:
                ends.update(np.cumsum(to_numpy(item.value)).tolist())
        return sorted(ends)

    def state(self) -> Iterator[Any]:
        for store in self._data.stores:
            yield from store.values()

    def matrix_entries(self) -> Iterator[Entries]:
        for form in self._structure.forms:
            yield from form.entries()

    def node_attribute(self, graph: Any, name: str) -> Any:
        if not self._structure.is_typed or name in graph.stores[0]:
            return getattr(graph, name, None)
        by_type = {store._key: store[name] for store in graph.node_stores if name in store}
        return by_type or getattr(graph, name, None)

    def can_replace(self, attribute: Attribute) -> bool:
        # A hypergraph's attributes go by types that the core does not know of.
        return not (self._structure.is_hyper and attribute.type)

    # Building graphs.

    def prepare_original(
        self, task: Task, call: Call, left_out: Collection[str] = (), other_text: bool = False
    ) -> PreparedCall:
        """To see if they matter, some attributes may be `left_out`, and strings get other text."""

        def copied(value: Any) -> Any:
            return self.copies.whole(with_other_text(value) if other_text else value, lasting=True)

        forms, counts = self._structure.forms, self.stacked_graph.schema.node_counts
        items = [candidates.likeliest for candidates in self.candidates(task, call)]
        passed = {
            item: copied(item.value)
            for item in items
            if call.takes(item.name) or item.name == BATCH
        }
        one_copy = [np.zeros(count, dtype=np.int64) for count in counts]
        batches = self._batch_vectors(call, one_copy, task.is_pooled, passed)
        if not call.takes(GRAPH):
            edges = [self.copies.whole(dict(form.given)) for form in forms]
            named = self._named(counts, passed, edges, batches)
            return PreparedCall(
                partial(self._call, task, call, named, None), edges, passed, batches
            )

        kept = {item.name for item in items} | {key for form in forms for key in form.keys}
        graph = self._objects.original(copied, {*kept, *REBUILT} - set(left_out), call.as_batch)
        values = {item: store_of(graph, item.home).get(item.name) for item in items} | passed
        edges = []
        for original_store, form in zip(self._structure.edge_stores, forms, strict=True):
            store = store_of(graph, original_store._key)
            edges.append({key: store[key] for key in form.keys if key in store})
        named = self._named(counts, passed, edges, batches)
        if batches and BATCH not in graph:
            put(graph, {BATCH: named[BATCH]}, 1)
        return PreparedCall(partial(self._call, task, call, named, graph), edges, values, batches)

    def prepare(
        self, task: Task, call: Call, stack: Stack, values: Mapping[Input, Any]
    ) -> PreparedCall:
        return self._prepare(task, call, stack, values, plain_edges=False)

    def prepare_recording(
        self, task: Task, call: Call, stack: Stack, values: Mapping[Input, Any]
    ) -> PreparedCall:
        return self._prepare(task, call, stack, values, plain_edges=True)

    # How messages pass.

    def tracing(self, tracer: Tracer, prepared: PreparedCall) -> AbstractContextManager[object]:
        tracer.follow_edges(prepared.edges)
        return reporting(self.model.layers, tracer)

    def judge_layers(self, layers: Sequence[Any]) -> Reach:
        return Reach() if self._structure.is_hyper else judge_layers(layers)

    def why_not_fused(self) -> str | None:
        if self._structure.is_hyper or not all(form.is_usual for form in self._structure.forms):
            return "the edges are not one edge_index or adj_t"
        return None

    def recording(
        self, call: Call, prepared: PreparedCall, stage: Stage
    ) -> AbstractContextManager[object]:
        return recording(self.model.layers, self._structure, call, prepared, stage)

    # What a result says.

    def notes(self) -> Sequence[str]:
        if self._knows_direction:
            return []
        return [
            f"The model does not show which way messages flow in {self._structure.forms[0].key}, "
            "so a row is taken to be a receiver."
        ]

    def warnings(self, task: Task, call: Call, inputs: Sequence[Input]) -> Sequence[str]:
        warnings, guessed = [], []
        not_per_node = {item.name for item in inputs if item.kind != "node"}
        for candidates, place in self._attributes.items():
            name = candidates.likeliest.name
            is_guess = candidates.may_be_unused and could_be_per_edge(place, candidates.likeliest)
            if is_guess and name not in not_per_node and (call.takes(GRAPH) or call.takes(name)):
                guessed.append(name)
        if guessed:
            warnings.append(
                f"The graph has as many edges as nodes, and {guessed} was taken to be per node. "
                f"To say, list the inputs: inputs={{'x': 'node', {guessed[0]!r}: 'edge'}}."
            )
        if self._structure.is_typed and task.scores_pairs:
            trained = [store._key for store in self._data.edge_stores if _QUERY in store]
            if trained and task.edge_type not in trained:
                warnings.append(
                    f"The graph's {_QUERY} is for {trained[0]}, not {task.edge_type}. Check that "
                    "the model scores this relation, with its ends in this order."
                )
        return warnings

    def context(self) -> Mapping[str, Any]:
        smiles = self._data.stores[0].get("smiles")
        return {"smiles": smiles} if isinstance(smiles, str) else {}

    # Finding which attributes are the edges.

    def _adopt(self, structure: Structure) -> None:
        """Take these to be the graph's nodes and edges. Only while the framework is made."""
        self._structure, self.graph = structure, structure.graph
        vars(self).pop("whole", None)
        self._attributes = read_attributes(self._data, structure, self._declared)
        items = [candidates.likeliest for candidates in self._attributes]
        declared = None if self._declared is None else list(self._declared)
        self._names = Names(items, structure.keys[0], declared, structure.is_typed)

    def _review_edges(self, asked: Sequence[str]) -> None:
        """Take the edges to be what the model takes them to be."""
        keys, store = self._structure.keys[0], self._structure.edge_stores[0]
        if keys == (EDGES,) and any(isinstance(m, HypergraphConv) for m in self.model.layers):
            if INCIDENCES not in store:
                self._adopt(Structure(self._data, [keys], is_hyper=True))
        elif keys == (EDGES,) and EDGES not in asked:
            needed = [key for key in matrix_keys(store) if not self._runs_without(key)]
            if needed and self._runs_without(EDGES):
                self._adopt(Structure(self._data, [tuple(needed)], is_hyper=False))

        form = self._structure.forms[0]
        if form.is_matrix and form.key not in (EDGES, "adj_t"):
            with self.model.session():
                follows = follows_edges(self.graph.edge_index, self.graph.num_nodes, self._probes)
            self._knows_direction = follows is not None
            if follows is False:
                self._adopt(Structure(self._data, self._structure.keys, False, rows_receive=False))

    def _runs_without(self, name: str) -> bool:
        for task in _ANY_TASKS:
            with model_may_fail(), self.model.session():
                prepared = self.prepare_original(task, self.plan_call(task), left_out=[name])
                prepared.call(self.pairs(task, np.zeros((1, 2), int)))
                return True
        return False

    def _probes(self, deleted: Ints, perturbed: Ints) -> list[Callable[[], object]]:
        """Calls of the model without these edges, and with other inputs at these nodes."""

        def run(prepared: PreparedCall, pairs: torch.Tensor | None) -> object:
            with self.model.fresh_call():
                return prepared.call(pairs)

        edits = Edits(deleted, np.zeros((1, len(deleted)), dtype=bool))
        probes: list[Callable[[], object]] = []
        for task in _ANY_TASKS:
            with model_may_fail():  # it may serve one kind of task only
                call, stack = self.plan_call(task), self.whole.stack(task, edits)
                values = self.likeliest_inputs(task, call).perturbed(stack, perturbed)
                prepared = self.prepare(task, call, stack, values)
                probes.append(partial(run, prepared, self.pairs(task, stack.anchors)))
        return probes

    # The parts of a call.

    def _may_batch(self, call: Call) -> bool:
        """Whether the model gets a graph that can be made into a batch of one."""
        stays = isinstance(self._data, Batch | TemporalData) or self._transformed is not None
        return call.takes(GRAPH) and not stays

    @cached_property
    def _n_graphs(self) -> int:
        """How many graphs the user's own holds: a plain `Data` too may carry a batch vector."""
        if isinstance(self._data, Batch):
            return int(self._data.num_graphs)
        items = (candidates.likeliest for candidates in self._attributes)
        vectors = [item.value for item in items if item.name == BATCH and item.kind == "node"]
        return 1 + max((int(vector.max()) for vector in vectors if len(vector)), default=0)

    def _prepare(
        self, task: Task, call: Call, stack: Stack, values: Mapping[Input, Any], plain_edges: bool
    ) -> PreparedCall:
        forms, counts = self._structure.forms, [len(nodes) for nodes in stack.nodes]
        edges = []
        for kind, (senders, receivers) in enumerate(self.stacked_graph.schema.end_types):
            form, sizes = forms[kind], (counts[senders], counts[receivers])
            built = form.build(stack.edge_index[kind], stack.edges[kind], sizes, self.device)
            edges.append(built if plain_edges else built | form.in_own_class(built, sizes))
        is_labelled = stack.labelled or call.as_batch
        batches = self._batch_vectors(call, stack.node_copy, is_labelled, values)
        values = {
            item: self._repeated(item, value, stack.n_copies, call.as_batch)
            for item, value in values.items()
        }
        named, graph = self._named(counts, values, edges, batches), None
        if call.takes(GRAPH):
            has_list = (EDGES,) in self._structure.keys
            stored = {name: value for name, value in named.items() if name != EDGES or has_list}
            graph = self._objects.built(stored, stack.n_copies * self._n_graphs, call.as_batch)
        main_edges = [built[form.key] for built, form in zip(edges, forms, strict=True)]
        function = partial(self._call, task, call, named, graph)
        return PreparedCall(function, main_edges, values, batches)

    def _call_on(self, task: Task, call: Call, graph: Any, pairs: Any, relations: Any) -> Any:
        """What the model returns for another graph that has the attributes of this one."""
        if task.is_pooled and _has_stale_batch(graph):
            for store in graph.node_stores:  # the transform has added or removed nodes
                vector = torch.zeros(store.num_nodes, dtype=torch.long, device=self.device)
                put(graph, {BATCH: {store._key: vector}}, 1)
        named = Named()
        for store in graph.stores:
            for name, value in store.items():
                named.setdefault(name, {})[store._key] = value
        for original, form in zip(self._structure.edge_stores, self._structure.forms, strict=True):
            store = store_of(graph, original._key)
            edges = form.as_one({key: store.get(key) for key in form.keys})
            named.setdefault(EDGES, {})[original._key] = edges
        if call.takes(COUNT):
            named[COUNT] = {store._key: store.num_nodes for store in graph.node_stores}
        if call.needs(BATCH) and BATCH not in named:
            one_graph = [np.zeros(store.num_nodes, np.int64) for store in graph.node_stores]
            vectors = self._batch_vectors(call, one_graph, True, {})
            named[BATCH] = dict(zip((s._key for s in graph.node_stores), vectors, strict=True))
        return self._call(task, call, named, graph, pairs, relations)

    def _batch_vectors(
        self, call: Call, copies: Sequence[Ints], is_labelled: bool, values: Mapping[Input, Any]
    ) -> list[torch.Tensor]:
        """By node type, which graph each node is in; empty where the model need not be told."""
        given = {
            item.type: value
            for item, value in values.items()
            if item.name == BATCH and item.kind == "node"
        }
        if not (is_labelled or call.needs(BATCH) or given):
            return []
        vectors = [torch.tensor(copy * self._n_graphs, device=self.device) for copy in copies]
        if self._n_graphs > 1:
            for kind, vector in given.items():
                vectors[kind] = vectors[kind] + vector
        return vectors

    def _repeated(self, item: Input, value: Any, n_copies: int, as_batch: bool) -> Any:
        """A value as so many copies have it. One for the whole graph is there once for each."""
        times = n_copies if item.kind in ("graph", "unknown") else 1
        if as_batch:
            return self._objects.as_in_batch(item.name, item.home, value, times)
        is_dense = torch.is_tensor(value) and value.layout == torch.strided
        if times > 1 and is_dense and value.shape[:1] in ((), (self._n_graphs,)):
            return torch.cat([torch.atleast_1d(value)] * times)
        return value

    def _named(
        self,
        counts: Sequence[int],
        values: Mapping[Input, Any],
        edges: Sequence[Mapping[str, Any]],
        batches: Sequence[torch.Tensor],
    ) -> Named:
        """Everything that a parameter may be given, or a graph hold."""
        structure = self._structure
        homes: list[Hashable] = [store._key for store in structure.node_stores]
        named: Named = {COUNT: dict(zip(homes, counts, strict=False))}
        for item, value in values.items():
            named.setdefault(item.name, {})[item.home] = value
        for store, form, built in zip(structure.edge_stores, structure.forms, edges, strict=True):
            for key, value in built.items():
                named.setdefault(key, {})[store._key] = value
            if built:
                named.setdefault(EDGES, {})[store._key] = form.as_one(built)
        if batches:
            named[BATCH] = dict(zip(homes, batches, strict=False))
        return named

    def _call(
        self, task: Task, call: Call, named: Named, graph: Any, pairs: Any, relations: Any = None
    ) -> Any:
        arguments = {name: by_home.get(None, by_home) for name, by_home in named.items()}
        query: Named = {}
        if pairs is not None:
            query[_QUERY] = {task.edge_type: pairs}
            arguments[PAIRS] = query[_QUERY] if f"{_QUERY}_dict" in call.sources else pairs
        if task.own_relation is not None:
            if relations is None:
                relations = self.relations(task.own_relation, pairs)
            arguments[RELATIONS] = relations
            query["edge_label_type"] = {None: relations}
        if graph is not None:
            # The model may write to the graph's attributes, and be called again.
            arguments[GRAPH] = copy.copy(graph)
            for name, by_home in query.items():
                for home, value in by_home.items():
                    store_of(arguments[GRAPH], home)[name] = value
        return call(arguments)


def _structure_of(model: Any, data: Any, options: Options) -> tuple[Structure, list[str]]:
    """The graph's nodes and edges, and the names that `inputs=` or the signature asks for."""
    asked = list(declared_kinds(options.inputs) or ())
    parameters: Sequence[Parameter] = ()
    if options.forward is None and options.transform is None:
        parameters = parameters_of(entry_point(unwrap(model))) or ()
    for parameter in parameters:
        asked += (parameter.name, parameter.word)
    keys = [
        edge_keys(data, store, asked, takes_edges(parameters)) for store in edge_stores_of(data)
    ]
    is_hyper = isinstance(data, HyperGraphData) or keys == [(INCIDENCES,)]
    return Structure(data, keys, is_hyper), asked


def _has_stale_batch(graph: Any) -> bool:
    """Whether the batch vector of a single graph is missing, or no longer fits its nodes."""
    return getattr(graph, "num_graphs", 1) == 1 and any(
        BATCH not in store or store[BATCH].size(0) != store.num_nodes for store in graph.node_stores
    )
