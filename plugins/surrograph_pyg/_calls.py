"""What the parameters of a PyG model stand for."""

import re
from collections.abc import Sequence

from surrograph_pyg._attributes import HOP_COUNTS
from surrograph_pyg._edges import EVENTS, KEYS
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

EDGES, BATCH, COUNT = "edge_index", "batch", "num_nodes"

_ALIASES = {
    **dict.fromkeys((*KEYS, "edges", "edge_idx", "edge_indices", "adjacency"), EDGES),
    "hyperedge_index": EDGES,
    **dict.fromkeys(("batch", "batch_index", "batch_idx", "batch_vec", "batch_ids"), BATCH),
}
_PER_EDGE = re.compile(r"(edge|bond)_?(attr|feat|weight|type).*|e|ew|w|weights?")


def takes_edges(parameters: Sequence[Parameter]) -> bool:
    return any(_ALIASES.get(parameter.word) == EDGES for parameter in parameters)


class Names:
    """Matches parameters with the attributes `items`, which the user may have `declared`.

    `keys` are those of the attributes that hold the edges.
    """

    usual: Sequence[Parameter] = (Parameter("x"), Parameter(EDGES))
    pair_graph = GRAPH

    def __init__(
        self,
        items: Sequence[Input],
        keys: Sequence[str],
        declared: Sequence[str] | None,
        typed: bool,
    ) -> None:
        self._keys = tuple(keys)
        self._items = {item.name: item for item in items}
        self._declared, self._suffix = declared, "_dict" if typed else ""
        self.example = f"model(graph.x{self._suffix}, graph.edge_index{self._suffix})"

    def match(
        self, parameters: Sequence[Parameter], link: bool
    ) -> tuple[dict[str, str], list[str]]:
        if not parameters:
            raise cannot_supply([Parameter("graph")], {}, self._items, link)
        pairs = pair_sources(parameters) if link else {}
        if self._keys == EVENTS and PAIRS in pairs.values():  # src and dst are then the events'
            pairs = {name: source for name, source in pairs.items() if source == PAIRS}
        sources = {p.name: s for p in parameters if (s := self._by_name(p))} | pairs
        if BATCH in sources.values():  # beside a batch vector, it is the number of graphs
            sources = {
                p.name: sources[p.name]
                for p in parameters
                if p.name in sources and (p.required or p.name != "batch_size")
            }
        first, required = parameters[0], [p for p in parameters if p.required]
        named = first.word in (BATCH, "events") or GRAPH_NAMES.fullmatch(first.word)
        edges = {EDGES, *self._keys}
        whole = named and not edges & set(sources.values())
        if whole or (len(required) == 1 and not set(sources.values()) & {*edges, first.word}):
            # The graph holds the rest, so only what must be passed beside it is.
            sources = {p.name: sources[p.name] for p in required if p.name in sources} | pairs
            sources[first.name] = GRAPH
        for parameter in [p for p in required if p.name not in sources]:
            if source := self._by_place(parameter, parameter is first, sources, link):
                sources[parameter.name] = source
        if any(p.name not in sources for p in required):
            code = {name: self._code(source) for name, source in sources.items()}
            raise cannot_supply(parameters, code, self._items, link)
        doubts = [
            left_out(p.name, repr(unused[0]))
            for p in parameters
            if p.name not in sources and self._declared is None and GRAPH not in sources.values()
            if (unused := self._edge_data(p, sources))
        ]
        return sources, doubts[:1]

    def _by_name(self, parameter: Parameter) -> str | None:
        asked = parameter.required or self._declared
        for name in (parameter.name.removesuffix("_dict"), parameter.word):
            if name in self._keys:
                return EDGES if len(self._keys) == 1 else name
            # A model is as exact without trimming its layers, and faster ways are open to it.
            if (counts := name.removesuffix("_per_hop")) in HOP_COUNTS.keys() - {"batch_size"}:
                return counts if asked and counts in self._items else None
            if name in self._items and (asked or name not in LABEL_NAMES):
                return name
            if name in _ALIASES:
                return _ALIASES[name] if self._keys or _ALIASES[name] != EDGES or asked else None
        return COUNT if parameter.name == COUNT and parameter.required else None

    def _by_place(
        self, parameter: Parameter, first: bool, sources: dict[str, str], link: bool
    ) -> str | None:
        """Other names are taken in the order that nearly every model uses."""
        taken = set(sources.values())
        if _PER_EDGE.fullmatch(parameter.word):
            unused = self._edge_data(parameter, sources)
            return unused[0] if len(unused) == 1 else None
        features = "x" in self._items and (first or FEATURE_NAMES.fullmatch(parameter.word))
        spare = ["x"] if features else []
        declared = [name for name in self._declared or () if name in self._items]
        if first:
            spare += declared[:1]
        if taken.isdisjoint({GRAPH, *self._keys}):
            spare.append(EDGES)
        spare += declared
        if link and not any(source.startswith(PAIRS) for source in taken):
            spare.append(PAIRS)
        return next((source for source in spare if source not in taken), None)

    def _edge_data(self, parameter: Parameter, sources: dict[str, str]) -> list[str]:
        """The unused edge attributes that `parameter` could stand for."""
        if not _PER_EDGE.fullmatch(parameter.word):
            return []
        return [
            name
            for name, item in self._items.items()
            if item.kind == "edge" and name not in sources.values() and item.fits(parameter.word)
        ]

    def _code(self, source: str) -> str:
        if source == GRAPH or source.startswith(PAIRS):
            return source
        return f"graph.{source}{self._suffix}"
