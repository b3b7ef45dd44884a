"""Building PyG's graphs and arguments, from the user's own or from a stack."""

import copy
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Batch, TemporalData

from surrograph import Graph, ModelError
from surrograph.extend import Ints, Options, Stack, Task, agrees, to_numpy, unknown
from surrograph_pyg._attributes import HOP_COUNTS, REBUILT, Place, field_of
from surrograph_pyg._calls import BATCH, COUNT, EDGES, Names
from surrograph_pyg._objects import Named, Objects, garbled, put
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
        self._objects, self._declared = Objects(data), declared_kinds(options.inputs)
        self._declares_kinds = any((self._declared or {}).values())
        self._collated: dict[str, bool] = {}
        self.adopt(structure)

    def adopt(self, structure: Structure) -> None:
        """Take these to be the graph's nodes and edges. Only before the first call."""
        self.structure, self.graph, self.edge_forms = structure, structure.graph, structure.forms
        self.forget_graph()
        self.fields = self._read_fields()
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
        named = ((field, field.likeliest.name) for field in self.fields)
        return [
            f
            for f, name in named
            if name not in replaced and (call.takes(GRAPH) or call.takes(name))
        ]

    def find_features(self, task: Task, items: Sequence[Input]) -> Mapping[str | None, Input]:
        matrices = [
            item
            for item in items
            if item.kind == "node" and item.axes == (0,) and not item.numbers
            if torch.is_tensor(item.value) and item.value.ndim == 2
            if self.structure.is_typed or not item.type
        ]
        names = {item.name for item in matrices} - {"y"}
        return {m.home: m for m in matrices if m.name == "x" or names == {m.name}}  # type: ignore[misc]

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

        schema = self.stacked_graph.schema
        copies = [np.zeros(count, dtype=np.int64) for count in schema.node_counts]
        own = None
        if self.planned(task).takes(GRAPH):
            given = {field.likeliest.name for field in self.find_fields(task)}
            withheld = {name for store in self.data.stores for name in store} - given
            withheld -= {*REBUILT, *(key for keys in self.structure.keys for key in keys)}
            own = self._objects.untouched(copied, {*withheld, *left_out}, self._collates(task))
            stores = [
                own.stores[0] if s._key is None else own[s._key] for s in self.structure.edge_stores
            ]
            edges = [
                {key: s[key] for key in keys if key in s}
                for s, keys in zip(stores, self.structure.keys, strict=True)
            ]
        else:
            edges = [self.copies.whole(dict(form.given)) for form in self.edge_forms]
        items = (field.likeliest for field in self.find_fields(task))
        values = {
            i: copied(i.value) for i in items if self.planned(task).takes(i.name) or i.name == BATCH
        }
        batches = self._batches(task, copies, task.is_pooled, values)
        named = self._named(task, schema.node_counts, values, edges, batches)
        if (
            own is not None
            and batches
            and not self._collates(task)
            and not any(i.name == BATCH for i in values)
        ):
            put(own, {BATCH: named[BATCH]}, 1)
        return Prepared(partial(self._call, task, named, own), edges, values, batches)

    def prepare_with(self, task: Task, stack: Stack, values: Mapping[Input, Any]) -> Prepared:
        sizes, ends = [len(nodes) for nodes in stack.nodes], self.stacked_graph.schema.end_types
        edges = [
            form.build(stack.edge_index[i], stack.edges[i], (sizes[a], sizes[b]), self.device)
            for i, (form, (a, b)) in enumerate(zip(self.edge_forms, ends, strict=True))
        ]
        collated = self._collates(task)
        batches = self._batches(task, stack.node_copy, stack.labelled or collated, values)
        values = {i: self._repeated(i, v, stack.n_copies, collated) for i, v in values.items()}
        named, graph = self._named(task, sizes, values, edges, batches), None
        if self.planned(task).takes(GRAPH):
            stored = {
                name: v
                for name, v in named.items()
                if name != EDGES or (EDGES,) in self.structure.keys
            }
            graph = self._objects.built(stored, stack.n_copies * self._n_graphs, collated)
        firsts = [built[form.key] for built, form in zip(edges, self.edge_forms, strict=True)]
        return Prepared(partial(self._call, task, named, graph), firsts, values, batches)

    def reconsider(self, task: Task, rows: Any, ask: Callable[[Prepared], Any]) -> bool:
        """Choose between the graph alone and as a batch of one, in which a string is in a list."""
        if not self.planned(task).takes(GRAPH) or isinstance(self.data, Batch | TemporalData):
            return False
        usual = self._collates(task)
        items = [field.likeliest for field in self.find_fields(task)]
        odd = [i.name for i in items if self._objects.changes_in_batch(i.name, i.home, i.value)]
        if rows is not None and (not odd or self._declares_kinds or set(odd) & HOP_COUNTS.keys()):
            return False
        self._collated[task.level] = not usual
        if rows is None:
            return True
        try:
            other = ask(self.prepare_untouched(task))
        except Exception:  # the model takes the usual form only
            other = rows
        chosen = usual
        if not agrees(other, rows, 1e-4):
            felt = [
                form
                for form, own in ((usual, rows), (not usual, other))
                if self._feels_text(task, form, own, ask)
            ]
            if len(felt) != 1 and task.is_pooled:
                raise ModelError(
                    f"The model reads one of {odd} in another way in a batch, and gives another "
                    "output there. If it was trained on batches, pass "
                    "Batch.from_data_list([graph]). If not, list the inputs with their kinds: "
                    f"inputs={{{odd[0]!r}: 'graph', ...}}."
                )
            chosen = felt[0] if len(felt) == 1 else usual
        self._collated[task.level] = chosen
        return chosen != usual

    def _feels_text(
        self, task: Task, collated: bool, rows: Any, ask: Callable[[Prepared], Any]
    ) -> bool:
        """Whether the graph's strings matter in this form, as in the one that was meant."""
        self._collated[task.level] = collated
        with suppress(Exception):
            return not agrees(ask(self.prepare_untouched(task, garble=True)), rows, 1e-4)
        return True

    def _collates(self, task: Task) -> bool:
        usual = task.is_pooled and not (
            self._declares_kinds or isinstance(self.data, Batch | TemporalData)
        )
        return self.planned(task).takes(GRAPH) and self._collated.get(task.level, usual)

    def _replaced(self, task: Task) -> set[str]:
        """The attributes that describe the pairs to score, where those are the target's."""
        stores = self.data.stores if task.scores_pairs else ()
        return {name for store in stores for name in store if "edge_label" in name}

    def _read_fields(self) -> dict[Field, Place]:
        structure, data, schema = self.structure, self.data, self.stacked_graph.schema
        counts = dict(enumerate(schema.node_counts))
        places = [Place(data, data.stores[0], counts, (0, self.edge_forms[0].ends))]
        if structure.is_typed:
            nodes = {store._key: {i: counts[i]} for i, store in enumerate(structure.node_stores)}
            edges = {
                s._key: (i, self.edge_forms[i].ends) for i, s in enumerate(structure.edge_stores)
            }
            places = [Place(data, s, nodes.get(s._key, {}), edges.get(s._key)) for s in data.stores]
        fields, declared = {}, self._declared
        for place in places:
            taken = structure.keys[place.edges[0]] if place.edges else ()
            for name in place.store:
                if name not in (*taken, *REBUILT) and (declared is None or name in declared):
                    fields[field_of(place, name, (declared or {}).get(name))] = place
        found = {name for store in data.stores for name in store}
        for name in declared or ():
            if name not in found and name != BATCH:
                raise unknown("input", name, sorted(found))
        return fields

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
        task: Task,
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

    def _call(self, task: Task, named: Named, graph: Any, pairs: Any) -> Any:
        call = self.planned(task)
        arguments = {name: by_home.get(None, by_home) for name, by_home in named.items()}
        asked: Named = {}
        if pairs is not None:
            asked[QUERY] = {task.edge_type: pairs}
            arguments[PAIRS] = asked[QUERY] if f"{QUERY}_dict" in call.sources else pairs
        if task.own_relation is not None:
            arguments[RELATIONS] = torch.full(
                pairs.shape[1:], task.own_relation, device=self.device
            )
            asked["edge_label_type"] = {None: arguments[RELATIONS]}
        if graph is not None:
            # The model may write to the graph's attributes, and be called again.
            arguments[GRAPH] = copy.copy(graph)
            for name, by_home in asked.items():
                for home, value in by_home.items():
                    (arguments[GRAPH] if home is None else arguments[GRAPH][home])[name] = value
        return call(arguments)
