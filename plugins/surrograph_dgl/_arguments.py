"""What a DGL model is given, whether it runs on a graph or on sampled blocks."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import dgl
import torch

from surrograph.extend import Schema, Task, unknown
from surrograph_dgl._calls import BLOCKS, PAIR_GRAPH, RELATION, Names, source_of
from surrograph_dgl._layers import reporting_graphs
from surrograph_torch import Call, Candidates, Framework, Input, PreparedCall, Tracer
from surrograph_torch.calls import LABEL_NAMES, PAIRS, RELATIONS, arguments_of, plan_call
from surrograph_torch.inputs.kinds import (
    as_indices,
    declared_kinds,
    named_for_edges,
    what_it_may_index,
)

_PLAIN = {*LABEL_NAMES, dgl.NID, dgl.NTYPE, "feat", "attr", "x", "etype", "edge_type", "rel_type"}


class Arguments:
    """For a `framework` whose graph, or first block, is `given` and holds `items`."""

    def __init__(
        self,
        framework: Framework,
        given: dgl.DGLGraph,
        items: Sequence[Input],
        holds_graph: bool,
        n_blocks: int,
    ) -> None:
        self._framework, self._given = framework, given
        self._model, self._forward = framework.model, framework.options.forward
        declared = declared_kinds(framework.options.inputs)
        chosen = list(items) if declared is None else _declared_items(items, declared)
        self.attributes = [
            _candidates_of(item, framework.graph.schema, bool((declared or {}).get(item.name)))
            for item in chosen
        ]
        self._names = Names(
            chosen, None if declared is None else list(declared), holds_graph, n_blocks
        )
        self._takes_dicts = any(isinstance(m, dgl.nn.HeteroGraphConv) for m in self._model.layers)
        # While a call is traced, the graph of pairs must report to the tracer too.
        self._pair_graph_class: type | None = None

    @property
    def items(self) -> list[Input]:
        return [candidates.likeliest for candidates in self.attributes]

    def plan_call(self, task: Task) -> Call:
        return plan_call(self._model.given, self._forward, task, self._names)

    def features(self, call: Call, inputs: Sequence[Input]) -> dict[str | None, Input]:
        passed = [source for source in call.sources.values() if source.startswith("ndata")]
        source = passed[0] if passed else self._names.features
        type_names: Sequence[str | None] = self._framework.graph.schema.node_types or (None,)
        features = [item for item in inputs if source_of(item) == source and item.value.ndim == 2]
        return {type_names[item.type]: item for item in features}

    def by_source(self, values: Mapping[Input, Any]) -> dict[str, Any]:
        """Each attribute as `ndata` or `edata` gives it: by type, if there are several."""
        node_types = self._given.srctypes if self._given.is_block else self._given.ntypes
        arguments: dict[str, Any] = {}
        for item, value in values.items():
            types = self._given.canonical_etypes if item.kind == "edge" else node_types
            if len(types) > 1 or (item.kind != "edge" and self._takes_dicts):
                arguments.setdefault(source_of(item), {})[types[item.type]] = value
            else:
                arguments[source_of(item)] = value
        return arguments

    def call(
        self,
        task: Task,
        call: Call,
        counts: Mapping[str, int],
        arguments: dict[str, Any],
        pairs: torch.Tensor | None,
    ) -> Any:
        """`counts` are the numbers of nodes that the model computes, by type."""
        if pairs is not None:
            relation = task.edge_type or self._given.canonical_etypes[0]
            arguments = {**arguments, RELATION: relation, PAIRS: pairs}
            if task.own_relation is not None:
                arguments.setdefault(RELATIONS, self._framework.relations(task.own_relation, pairs))
            if call.takes(PAIR_GRAPH):
                ends = {relation: tuple(pairs.to(self._given.idtype))}
                pair_graph = dgl.heterograph(ends, dict(counts), device=self._model.device)
                if self._pair_graph_class is not None:
                    pair_graph.__class__ = self._pair_graph_class
                arguments[PAIR_GRAPH] = pair_graph
        output = call(arguments)
        # Such a model scores its positive edges and then the negative ones, which are the pairs.
        scores_negatives = any(
            "neg" in name and source == PAIR_GRAPH for name, source in call.sources.items()
        )
        if scores_negatives and isinstance(output, tuple) and len(output) == 2:
            return output[1]
        return output

    def describe(self, task: Task, call: Call, inputs: Sequence[Input], blocks: str) -> str:
        """`blocks` says what a model that takes blocks is given."""
        text = call.describe().replace(BLOCKS, blocks)
        if self._forward is not None:
            text = f"forward(model, {', '.join(arguments_of(task))})"
        if any(source.startswith("ndata") for source in call.sources.values()):
            return text
        sources = dict.fromkeys(map(source_of, inputs))
        return f"{text}, with {', '.join(sources) or 'no ndata or edata'}"

    def suggest_forward(self, task: Task) -> str:
        pairs = "".join(f", {name}" for name in arguments_of(task)[1:])
        return (
            f"forward=lambda model, graph{pairs}: {self._names.example.removesuffix(')')}{pairs})"
        )

    @contextmanager
    def tracing(self, tracer: Tracer, prepared: PreparedCall) -> Iterator[None]:
        try:
            with reporting_graphs(self._model.layers, tracer, prepared.edges) as reporting_class:
                self._pair_graph_class = reporting_class
                yield
        finally:
            self._pair_graph_class = None


def _declared_items(items: Sequence[Input], declared: Mapping[str, str | None]) -> list[Input]:
    chosen = []
    for name, kind in declared.items():
        matches = [item for item in items if item.name == name and kind in (None, item.kind)]
        if not matches:
            wanted = name if kind is None else {name: kind}
            raise unknown("input", wanted, [{item.name: item.kind} for item in items])
        chosen += matches
    return chosen


def _candidates_of(item: Input, schema: Schema, is_declared: bool) -> Candidates:
    """Its rows are known, but whole numbers may point to other nodes or edges."""
    is_whole = not item.value.is_floating_point() and item.value.dtype != torch.bool
    if is_declared or item.name in _PLAIN or not is_whole:
        return Candidates((item,))
    n_nodes: int | None = None
    n_edges: int | None = None
    if item.kind == "edge":
        n_edges = schema.edge_counts[item.type]
    if item.kind != "edge" or not schema.heterogeneous:
        n_nodes = schema.node_counts[item.type]
    indices = list(as_indices(item, n_nodes, n_edges))
    likely = [index for index in indices if index.numbers == "edge" and named_for_edges(item.name)]
    unlikely = [index for index in indices if index not in likely]
    may_index = frozenset() if likely else what_it_may_index(item, n_nodes, n_edges)
    return Candidates((*likely, item, *unlikely), bool(indices), may_index & {"edge"})
