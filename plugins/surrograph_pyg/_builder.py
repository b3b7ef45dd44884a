"""Building PyG's graphs and arguments, from the user's own or from a stack."""

import copy
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Batch, TemporalData

from surrograph import Graph, ModelError
from surrograph.extend import Ints, Options, Stack, Task, to_numpy
from surrograph_pyg._attributes import HOP_COUNTS, REBUILT, read_fields
from surrograph_pyg._calls import BATCH, COUNT, EDGES, Names
from surrograph_pyg._objects import Named, Objects, garbled, meant_form, put, store_of
from surrograph_pyg._structure import Structure
from surrograph_torch.adapter import TorchAdapter
from surrograph_torch.calls import GRAPH, PAIRS, RELATIONS
from surrograph_torch.fields import Field, Input, declared_kinds
from surrograph_torch.prepared import Prepared

QUERY = "edge_label_index"


class Builder(TorchAdapter):
    def __init__(self, model: Any, data: Any, structure: Structure, options: Options) -> None:
        tensors = (v for store in data.stores for v in store.values() if torch.is_tensor(v))
        device = next((tensor.device for tensor in tensors), torch.device("cpu"))
        super().__init__(model, structure.graph, options, device)
        self.data = data
        self._objects, self._declared = Objects(data, self.device), declared_kinds(options.inputs)
        self._declares_kinds = any((self._declared or {}).values())
        self._collated: dict[str, bool] = {}
        self.adopt(structure)

    def adopt(self, structure: Structure) -> None:
        """Take these to be the graph's nodes and edges. Only before the first call."""
        self.structure, self.graph, self.edge_forms = structure, structure.graph, structure.forms
        self.forget_graph()
        self.fields = read_fields(self.data, structure, self._declared)
        items = [field.likeliest for field in self.fields]
        names = None if self._declared is None else list(self._declared)
        self.vocabulary = Names(items, structure.keys[0], names, structure.is_typed)

    @property
    def stacked_graph(self) -> Graph:
        return self.structure.divided or self.graph

    def find_fields(self, task: Task) -> Sequence[Field]:
        if task.is_pooled and self._n_graphs > 1:
            raise ValueError("This is a batch of graphs. Use explain_many(graphs=batch).")
        call, replaced = self.planned(task), self._replaced(task)
        fields = [field for field in self.fields if field.likeliest.name not in replaced]
        return [f for f in fields if call.takes(GRAPH) or call.takes(f.likeliest.name)]

    def find_features(self, task: Task, items: Sequence[Input]) -> Mapping[str | None, Input]:
        matrices = [
            item
            for item in items
            if item.kind == "node" and item.axes == (0,) and not item.numbers
            if torch.is_tensor(item.value) and item.value.ndim == 2
            if self.structure.is_typed or not item.type
        ]
        names = {item.name for item in matrices} - {"y"}
        types: Sequence[str | None] = self.graph.schema.node_types or (None,)
        return {types[m.type]: m for m in matrices if m.name == "x" or names == {m.name}}

    def hop_sizes(self, what: str, kind: int) -> Sequence[int]:
        items = (field.likeliest for field in self.fields)
        own = [i.value for i in items if i.kind == "count" and (i.numbers, i.type) == (what, kind)]
        return sorted({int(end) for value in own for end in np.cumsum(to_numpy(value))})

    def prepare_untouched(
        self, task: Task, left_out: Collection[str] = (), garble: bool = False
    ) -> Prepared:
        """To see if they matter, some attributes may be `left_out`, and the strings garbled."""

        def copied(value: Any) -> Any:
            return self.copies.whole(garbled(value) if garble else value, lasting=True)

        call, counts = self.planned(task), self.stacked_graph.schema.node_counts
        items = [field.likeliest for field in self.find_fields(task)]
        passed = {i: copied(i.value) for i in items if call.takes(i.name) or i.name == BATCH}
        one_copy = [np.zeros(count, dtype=np.int64) for count in counts]
        batches, own, values = self._batches(task, one_copy, task.is_pooled, passed), None, passed
        if call.takes(GRAPH):
            keys = (key for form in self.edge_forms for key in form.keys)
            given = {*(item.name for item in items), *keys, *REBUILT} - set(left_out)
            own = self._objects.untouched(copied, given, self._collates(task))
            values = {i: store_of(own, i.home).get(i.name) for i in items} | passed
            stores = (store_of(own, store._key) for store in self.structure.edge_stores)
            edges = [
                {key: store[key] for key in form.keys if key in store}
                for store, form in zip(stores, self.edge_forms, strict=True)
            ]
        else:
            edges = [self.copies.whole(dict(form.given)) for form in self.edge_forms]
        named = self._named(counts, passed, edges, batches)
        if own is not None and batches and BATCH not in own:
            put(own, {BATCH: named[BATCH]}, 1)
        return Prepared(partial(self._call, task, named, own), edges, values, batches)

    def prepare_with(self, task: Task, stack: Stack, values: Mapping[Input, Any]) -> Prepared:
        sizes, ends = [len(nodes) for nodes in stack.nodes], self.stacked_graph.schema.end_types
        edges = [
            form.build(stack.edge_index[i], stack.edges[i], (sizes[a], sizes[b]), self.device)
            for i, (form, (a, b)) in enumerate(zip(self.edge_forms, ends, strict=True))
        ]
        if not self.is_recording:  # a stand-in can take the place of a plain tensor only
            for built, form, (a, b) in zip(edges, self.edge_forms, ends, strict=True):
                built |= form.in_own_class(built, (sizes[a], sizes[b]))
        collated = self._collates(task)
        batches = self._batches(task, stack.node_copy, stack.labelled or collated, values)
        values = {i: self._repeated(i, v, stack.n_copies, collated) for i, v in values.items()}
        named, graph = self._named(sizes, values, edges, batches), None
        if self.planned(task).takes(GRAPH):
            has_list = (EDGES,) in self.structure.keys
            stored = {name: held for name, held in named.items() if name != EDGES or has_list}
            graph = self._objects.built(stored, stack.n_copies * self._n_graphs, collated)
        firsts = [built[form.key] for built, form in zip(edges, self.edge_forms, strict=True)]
        return Prepared(partial(self._call, task, named, graph), firsts, values, batches)

    def call_on(self, task: Task, graph: Any, pairs: Any, relations: Any) -> Any:
        if task.is_pooled and _has_stale_batch(graph):
            for store in graph.node_stores:  # the transform has added or removed nodes
                vector = torch.zeros(store.num_nodes, dtype=torch.long, device=self.device)
                put(graph, {BATCH: {store._key: vector}}, 1)
        call, named = self.planned(task), Named()
        for store in graph.stores:
            for name, value in store.items():
                named.setdefault(name, {})[store._key] = value
        for store, form in zip(self.structure.edge_stores, self.edge_forms, strict=True):
            own = store_of(graph, store._key)
            named.setdefault(EDGES, {})[store._key] = form.as_one(
                {k: own.get(k) for k in form.keys}
            )
        if call.takes(COUNT):
            named[COUNT] = {store._key: store.num_nodes for store in graph.node_stores}
        if call.needs(BATCH) and BATCH not in named:
            one_graph = [np.zeros(store.num_nodes, np.int64) for store in graph.node_stores]
            homes = (store._key for store in graph.node_stores)
            named[BATCH] = dict(zip(homes, self._batches(task, one_graph, True, {}), strict=True))
        return self._call(task, named, graph, pairs, relations)

    def reconsider(self, task: Task, rows: Any, ask: Callable[[Prepared], Any]) -> bool:
        """Choose between the graph alone and as a batch of one, in which a string is in a list."""
        if not self.planned(task).takes(GRAPH) or self._stays_as_it_is:
            return False
        usual = self._collates(task)
        items = [field.likeliest for field in self.find_fields(task)]
        odd = [i.name for i in items if self._objects.changes_in_batch(i.name, i.home, i.value)]
        chosen: bool | None = not usual
        if rows is not None:
            if not odd or self._declares_kinds or set(odd) & HOP_COUNTS.keys():
                return False
            chosen = meant_form(partial(self._output_in_form, task, ask), usual, rows)
        self._collated[task.level] = usual if chosen is None else chosen
        if chosen is None and task.is_pooled:
            raise ModelError(
                f"The model reads one of {odd} in another way in a batch, and gives another output "
                "there. If it was trained on batches, pass Batch.from_data_list([graph]). If not, "
                f"list the inputs with their kinds: inputs={{{odd[0]!r}: 'graph', ...}}."
            )
        return self._collates(task) != usual

    def _output_in_form(
        self, task: Task, ask: Callable[[Prepared], Any], collated: bool, garble: bool
    ) -> Any:
        self._collated[task.level] = collated
        return ask(self.prepare_untouched(task, garble=garble))

    @property
    def _stays_as_it_is(self) -> bool:
        """Whether the graph is never made into a batch of one."""
        return isinstance(self.data, Batch | TemporalData) or self.transformed is not None

    def _collates(self, task: Task) -> bool:
        usual = task.is_pooled and not self._declares_kinds and not self._stays_as_it_is
        return self.planned(task).takes(GRAPH) and self._collated.get(task.level, usual)

    def _replaced(self, task: Task) -> set[str]:
        """The attributes that describe the pairs to score, where those are the target's."""
        stores = self.data.stores if task.scores_pairs else ()
        return {name for store in stores for name in store if "edge_label" in name}

    @cached_property
    def _n_graphs(self) -> int:
        """How many graphs the user's own holds: a plain `Data` too may carry a batch vector."""
        if isinstance(self.data, Batch):
            return int(self.data.num_graphs)
        items = (field.likeliest for field in self.fields)
        vectors = [item.value for item in items if item.name == BATCH and item.kind == "node"]
        return 1 + max((int(vector.max()) for vector in vectors if len(vector)), default=0)

    def _batches(
        self, task: Task, copies: Sequence[Ints], labelled: bool, values: Mapping[Input, Any]
    ) -> list[Any]:
        """By node type, which graph each node is in; empty where the model need not be told."""
        own = {
            item.type: value
            for item, value in values.items()
            if item.name == BATCH and item.kind == "node"
        }
        if not (labelled or self.planned(task).needs(BATCH) or own):
            return []
        vectors = [torch.tensor(copy * self._n_graphs, device=self.device) for copy in copies]
        return [
            v + own[kind] if self._n_graphs > 1 and kind in own else v
            for kind, v in enumerate(vectors)
        ]

    def _repeated(self, item: Input, value: Any, n_copies: int, collated: bool) -> Any:
        """A value as so many copies have it. One for the whole graph is there once for each."""
        whole = item.kind in ("graph", "unknown")
        if collated:
            return self._objects.as_in_batch(item.name, item.home, value, n_copies if whole else 1)
        dense = torch.is_tensor(value) and value.layout == torch.strided
        if whole and n_copies > 1 and dense and value.shape[:1] in ((), (self._n_graphs,)):
            return torch.cat([torch.atleast_1d(value)] * n_copies)
        return value

    def _named(
        self,
        sizes: Sequence[int],
        values: Mapping[Input, Any],
        edges: Sequence[Mapping[str, Any]],
        batches: Sequence[Any],
    ) -> Named:
        """Everything that a parameter may be given, or a graph hold."""
        homes: list[Hashable] = [store._key for store in self.structure.node_stores]
        named: Named = {COUNT: dict(zip(homes, sizes, strict=False))}
        for item, value in values.items():
            named.setdefault(item.name, {})[item.home] = value
        for store, form, built in zip(
            self.structure.edge_stores, self.edge_forms, edges, strict=True
        ):
            for key, value in built.items():
                named.setdefault(key, {})[store._key] = value
            if built:
                named.setdefault(EDGES, {})[store._key] = form.as_one(built)
        if batches:
            named[BATCH] = dict(zip(homes, batches, strict=False))
        return named

    def _call(self, task: Task, named: Named, graph: Any, pairs: Any, relations: Any = None) -> Any:
        call = self.planned(task)
        arguments = {name: by_home.get(None, by_home) for name, by_home in named.items()}
        asked: Named = {}
        if pairs is not None:
            asked[QUERY] = {task.edge_type: pairs}
            arguments[PAIRS] = asked[QUERY] if f"{QUERY}_dict" in call.sources else pairs
        if task.own_relation is not None:
            own = self.relations(task.own_relation, pairs) if relations is None else relations
            arguments[RELATIONS] = own
            asked["edge_label_type"] = {None: arguments[RELATIONS]}
        if graph is not None:
            # The model may write to the graph's attributes, and be called again.
            arguments[GRAPH] = copy.copy(graph)
            for name, by_home in asked.items():
                for home, value in by_home.items():
                    store_of(arguments[GRAPH], home)[name] = value
        return call(arguments)


def _has_stale_batch(graph: Any) -> bool:
    """Whether the batch vector of a single graph is missing, or no longer fits its nodes."""
    return getattr(graph, "num_graphs", 1) == 1 and any(
        BATCH not in store or store[BATCH].size(0) != store.num_nodes for store in graph.node_stores
    )
