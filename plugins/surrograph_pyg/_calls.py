"""What the parameters of a PyG model stand for."""

import re
from collections.abc import Sequence

from surrograph_pyg._edges import KEYS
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
from surrograph_torch.inputs import Input

EDGES, BATCH, COUNT = "edge_index", "batch", "num_nodes"

_ALIASES = {
    **dict.fromkeys((*KEYS, "edges", "edge_idx", "edge_indices", "adjacency"), EDGES),
    **dict.fromkeys(("batch", "batch_index", "batch_idx", "batch_vec", "batch_ids"), BATCH),
}
_PER_EDGE = re.compile(r"(edge|bond)_?(attr|feat|weight|type).*|e|ew|w|weights?")


class Names:
    """Matches parameters with the attributes `items`, which the user may have `declared`."""

    usual: Sequence[Parameter] = (Parameter("x"), Parameter(EDGES))
    pair_graph = GRAPH

    def __init__(self, items: Sequence[Input], declared: Sequence[str] | None, typed: bool) -> None:
        self._items = {item.name: item for item in items}
        self._declared, self._suffix = declared, "_dict" * typed
        self.example = f"model(graph.x{self._suffix}, graph.edge_index{self._suffix})"

    def match(
        self, parameters: Sequence[Parameter], link: bool
    ) -> tuple[dict[str, str], list[str]]:
        if not parameters:
            raise cannot_supply([Parameter("graph")], {}, self._items, link)
        pairs = pair_sources(parameters) if link else {}
        sources = {p.name: s for p in parameters if (s := self._by_name(p))} | pairs
        first, required = parameters[0], [p for p in parameters if p.required]
        named = first.word == BATCH or GRAPH_NAMES.fullmatch(first.word)
        whole = named and EDGES not in sources.values()
        if whole or (len(required) == 1 and not set(sources.values()) & {EDGES, first.word}):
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
        for name in (parameter.name.removesuffix("_dict"), parameter.word):
            if name in _ALIASES:
                return _ALIASES[name]
            if name in self._items and (
                parameter.required or self._declared or name not in LABEL_NAMES
            ):
                return name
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
        spare += declared[:1] * first + [EDGES] * (GRAPH not in taken) + declared
        spare += [PAIRS] * (link and not any(source.startswith(PAIRS) for source in taken))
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
