"""What calling a DGL model is like, whether on a graph or on sampled blocks."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import dgl
import torch

from surrograph import Graph
from surrograph.extend import Options, Reach, Task, unknown
from surrograph_dgl._calls import BLOCKS, PAIR_GRAPH, RELATION, Names, source_of
from surrograph_dgl._layers import judge_layers, reporting_graphs
from surrograph_torch.adapter import TorchAdapter
from surrograph_torch.calls import LABEL_NAMES, PAIRS, RELATIONS, arguments_of
from surrograph_torch.fields import (
    Field,
    Input,
    declared_kinds,
    named_for_edges,
    numbered_readings,
    risks_of,
)
from surrograph_torch.prepared import Prepared
from surrograph_torch.watch import Watch

_PLAIN = {*LABEL_NAMES, dgl.NID, dgl.NTYPE, "feat", "attr", "x", "etype", "edge_type", "rel_type"}


class DGLBase(TorchAdapter):
    vocabulary: Names

    def __init__(self, model: Any, graph: Graph, options: Options, given: Any) -> None:
        """`given` is the graph or the first block."""
        super().__init__(model, graph, options, given.device)
        self.given, self.fields = given, list[Field]()
        self._pair_class = dgl.DGLGraph
        self._by_type = any(isinstance(m, dgl.nn.HeteroGraphConv) for m in self.layers)

    @abstractmethod
    def describe_blocks(self) -> str:
        """What a model that takes blocks is given."""

    def offer(self, items: Sequence[Input], holds_graph: bool, n_blocks: int) -> None:
        """Make these the attributes that the model may get, as far as `inputs=` lists them."""
        declared = declared_kinds(self.options.inputs)
        chosen = list(items) if declared is None else []
        for name, kind in (declared or {}).items():
            found = [item for item in items if item.name == name and kind in (None, item.kind)]
            if not found:
                wanted = name if kind is None else {name: kind}
                raise unknown("input", wanted, [{item.name: item.kind} for item in items])
            chosen += found
        self.fields = [self._field(item, bool((declared or {}).get(item.name))) for item in chosen]
        self.vocabulary = Names(
            chosen, None if declared is None else list(declared), holds_graph, n_blocks
        )

    def find_features(self, task: Task, items: Sequence[Input]) -> Mapping[str | None, Input]:
        passed = [s for s in self.planned(task).sources.values() if s.startswith("ndata")]
        source = passed[0] if passed else self.vocabulary.features
        names: Sequence[str | None] = self.graph.schema.node_types or (None,)
        return {names[i.type]: i for i in items if source_of(i) == source and i.value.ndim == 2}

    def arguments(self, values: Mapping[Input, Any]) -> dict[str, Any]:
        """Each attribute as `ndata` or `edata` gives it: by type, if there are several."""
        arguments: dict[str, Any] = {}
        for item, value in values.items():
            types = (
                self.given.canonical_etypes
                if item.kind == "edge"
                else self.given.srctypes
                if self.given.is_block
                else self.given.ntypes
            )
            if len(types) > 1 or (item.kind != "edge" and self._by_type):
                arguments.setdefault(source_of(item), {})[types[item.type]] = value
            else:
                arguments[source_of(item)] = value
        return arguments

    def call_with(
        self, task: Task, counts: Mapping[str, int], arguments: dict[str, Any], pairs: Any
    ) -> Any:
        """`counts` are the numbers of nodes that the model computes, by type."""
        call = self.planned(task)
        if task.scores_pairs:
            relation = task.edge_type or self.given.canonical_etypes[0]
            arguments = {**arguments, RELATION: relation, PAIRS: pairs}
            if task.own_relation is not None:
                arguments.setdefault(RELATIONS, self.relations(task.own_relation, pairs))
            if call.takes(PAIR_GRAPH):
                ends = {relation: tuple(pairs.to(self.given.idtype))}
                arguments[PAIR_GRAPH] = dgl.heterograph(ends, dict(counts), device=self.device)
                arguments[PAIR_GRAPH].__class__ = self._pair_class
        output = call(arguments)
        # Such a model scores its positive edges and then the negative ones, which are the pairs.
        negatives = any("neg" in name and s == PAIR_GRAPH for name, s in call.sources.items())
        return output[1] if negatives and isinstance(output, tuple) and len(output) == 2 else output

    def describe_call(self, task: Task) -> str:
        if self.transformed is not None:
            return f"{self.transformed.describe_call(task)}, after transform="
        call = self.planned(task)
        text = call.describe().replace(BLOCKS, self.describe_blocks())
        if self.options.forward is not None:
            text = f"forward(model, {', '.join(arguments_of(task))})"
        if any(source.startswith("ndata") for source in call.sources.values()):
            return text
        names = dict.fromkeys(map(source_of, self.items_in_use(task)))
        return f"{text}, with {', '.join(names) or 'no ndata or edata'}"

    def suggest_forward(self, task: Task) -> str:
        pairs = "".join(f", {name}" for name in arguments_of(task)[1:])
        return f"forward=lambda model, graph{pairs}: {self.vocabulary.example[:-1]}{pairs})"

    @contextmanager
    def watching(self, task: Task, watch: Watch, ready: Prepared) -> Iterator[None]:
        try:
            with reporting_graphs(self.module, watch, ready.edges) as self._pair_class:
                yield
        finally:
            self._pair_class = dgl.DGLGraph

    def judge_layers(self, layers: Sequence[Any]) -> Reach:
        return judge_layers(layers)

    def _field(self, item: Input, declared: bool) -> Field:
        """Its rows are known, but whole numbers may point to other nodes or edges."""
        schema = self.graph.schema
        if (
            declared
            or item.name in _PLAIN
            or item.value.is_floating_point()
            or item.value.dtype == torch.bool
        ):
            return Field((item,))
        n_edges = schema.edge_counts[item.type] if item.kind == "edge" else None
        n_nodes = (
            None if item.kind == "edge" and schema.heterogeneous else schema.node_counts[item.type]
        )
        numbered = list(numbered_readings(item, n_nodes, n_edges))
        told = [i for i in numbered if i.numbers == "edge" and named_for_edges(item.name)]
        rest = [i for i in numbered if i not in told]
        risks = frozenset() if told else risks_of(item, n_nodes, n_edges)
        return Field((*told, item, *rest), bool(numbered), risks & {"edge"})
