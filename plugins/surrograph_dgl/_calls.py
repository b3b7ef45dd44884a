"""What the parameters of a DGL model stand for."""

import re
from collections.abc import Sequence

import torch

from surrograph_dgl._layers import is_block
from surrograph_torch.calls import (
    FEATURE_NAMES,
    GRAPH,
    GRAPH_NAMES,
    LABEL_NAMES,
    PAIRS,
    Parameter,
    cannot_supply,
    left_out,
    pair_sources,
)
from surrograph_torch.inputs.kinds import Input

BLOCKS, PAIR_GRAPH, RELATION = "blocks", "pair_graph", "etype"

_PAIR_GRAPHS = re.compile(r"(pos|neg|pair|dec)[a-z_]*_(g|graph)|g_(pos|neg)")
_PER_EDGE = re.compile(r"(edge|bond|rel|e_).*|e(feat|type|weight|attr)s?|e|ew|w|weights?|norm")
# In order of preference: "h" is often left in the graph by the model itself.
_FEATURES = ("feat", "features", "feature", "feats", "attr", "node_attr", "x", "h")


def source_of(item: Input) -> str:
    return f"{'edata' if item.kind == 'edge' else 'ndata'}[{item.name!r}]"


class Names:
    """Matches parameters with the attributes `items`, which the user may have `declared`."""

    usual: Sequence[Parameter] = (Parameter(GRAPH), Parameter("feat"))
    pair_graph = PAIR_GRAPH

    def __init__(
        self, items: Sequence[Input], declared: Sequence[str] | None, holds_graph: bool, blocks: int
    ) -> None:
        self._items = {source_of(item): item for item in items}
        self._declared, self._holds_graph, self._blocks = declared, holds_graph, blocks
        self.features = self._node_data([])
        self.example = f"model(graph, graph.{self.features or 'ndata[...]'})"

    def match(
        self, parameters: Sequence[Parameter], link: bool
    ) -> tuple[dict[str, str], list[str]]:
        sources, doubts = pair_sources(parameters) if link else {}, []
        sources |= {p.name: s for p in parameters if (s := self._by_name(p, link))}
        required = [p for p in parameters if p.required]
        unnamed = [p for p in required if p.name not in sources]
        if unnamed and not self._holds_graph and not {GRAPH, BLOCKS} & set(sources.values()):
            first = unnamed[0].word
            if not FEATURE_NAMES.fullmatch(first) and not _PER_EDGE.fullmatch(first):
                sources[unnamed[0].name] = GRAPH
        for parameter in required:
            if parameter.name not in sources:
                if source := self._by_place(parameter, list(sources.values()), link):
                    sources[parameter.name] = source
                if source and source != f"ndata[{parameter.name!r}]" in self._items:
                    doubts.append(
                        f"The model's {parameter.name!r} was given {source}, not the graph's own "
                        f"ndata[{parameter.name!r}]. To say which is right, pass inputs=."
                    )
        if any(p.name not in sources for p in required):
            code = {name: self._code(source) for name, source in sources.items()}
            raise cannot_supply(parameters, code, self._items, link)
        for parameter in (p for p in parameters if p.name not in sources):
            if unused := self._edge_data(parameter, list(sources.values())):
                if self._declared is None:
                    doubts.append(left_out(parameter.name, unused[0]))
                else:
                    sources[parameter.name] = unused[0]
        return sources, doubts

    def _by_name(self, parameter: Parameter, link: bool) -> str | None:
        word, name = parameter.word, parameter.name.removesuffix("_dict")
        if link and _PAIR_GRAPHS.fullmatch(word):
            return PAIR_GRAPH
        if link and word == RELATION and f"edata[{name!r}]" not in self._items:
            return RELATION
        if word in ("blocks", "mfgs"):
            return BLOCKS if self._blocks else None
        if word in ("input_nodes", "nids", "n_id") and "ndata['_ID']" in self._items:
            return "ndata['_ID']"
        if GRAPH_NAMES.fullmatch(word) or is_block(parameter):
            return GRAPH
        if (name in LABEL_NAMES and not parameter.required) or (name == "h" and parameter.required):
            return None
        homes = ("edata",) if _PER_EDGE.fullmatch(word) else ("ndata", "edata")
        homes = ("ndata",) if FEATURE_NAMES.fullmatch(word) else homes
        return next((s for home in homes if (s := f"{home}[{name!r}]") in self._items), None)

    def _by_place(self, parameter: Parameter, taken: list[str], link: bool) -> str | None:
        if _PER_EDGE.fullmatch(parameter.word):
            unused = self._edge_data(parameter, taken)
            if len(unused) > 1 and self._declared is None:
                unused = [source for source in unused if self._items[source].name in _FEATURES]
            return unused[0] if unused else None
        if parameter.word in ("blocks", "mfgs"):
            return None
        has_features = any(source.startswith("ndata") for source in taken)
        named = FEATURE_NAMES.fullmatch(parameter.word)
        if (named or self._declared or not has_features) and (features := self._node_data(taken)):
            return features
        has_pairs = any(source.startswith((PAIRS, PAIR_GRAPH)) for source in taken)
        return PAIRS if link and not has_pairs and not named else None

    def _node_data(self, taken: list[str]) -> str | None:
        """The node features: as declared, by a usual name, or the only matrix of numbers."""
        free = {i.name: i for s, i in self._items.items() if i.kind == "node" and s not in taken}
        for name in (*(self._declared or ()), *_FEATURES):
            if name in free:
                return source_of(free[name])
        matrices = [
            source_of(item)
            for name, item in free.items()
            if name not in (*LABEL_NAMES, "norm") and item.value.ndim == 2
            if torch.is_floating_point(item.value)
        ]
        return matrices[0] if len(matrices) == 1 else None

    def _edge_data(self, parameter: Parameter, taken: list[str]) -> list[str]:
        """The unused edge attributes that `parameter` could stand for."""
        if not _PER_EDGE.fullmatch(parameter.word):
            return []
        return [
            source
            for source, item in self._items.items()
            if item.kind == "edge" and source not in taken and item.fits(parameter.word)
        ]

    def _code(self, source: str) -> str:
        if source == BLOCKS:
            return f"[graph] * {self._blocks}"
        if source == PAIR_GRAPH:
            return "dgl.graph(tuple(pairs), num_nodes=graph.num_nodes())"
        return f"graph.{source}" if source in self._items else source
