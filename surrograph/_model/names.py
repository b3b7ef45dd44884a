"""The names and labels that the options give to an adapter's nodes."""

from collections.abc import Mapping, Sized
from typing import Any

import numpy as np

from surrograph._graph import Graph
from surrograph._model.adapter import Adapter


def named_graph(adapter: Adapter, graph: Any, names: Any, labels: Any) -> Graph:
    """Each is given outright, as an attribute of the user's `graph`, or as a function of it."""
    return adapter.graph.named(*(_read(adapter, graph, given) for given in (names, labels)))


def _read(adapter: Adapter, graph: Any, given: Any) -> Any:
    if isinstance(given, str):
        values = adapter.node_attribute(graph, given)
        if values is None:
            raise ValueError(f"The graph has no attribute {given!r} to take names or labels from.")
    else:
        values = given(graph) if callable(given) else given
    # Hyperedges count as nodes here, come last, and keep the names that they have.
    names, kinds = adapter.graph.node_names, adapter.graph.node_tags.get("kind")
    if (
        names is None
        or kinds is None
        or isinstance(values, Mapping)
        or not isinstance(values, Sized)
    ):
        return values
    if len(values) != np.count_nonzero(kinds == "node"):
        return values
    listed: Any = values.tolist() if hasattr(values, "tolist") else values
    return [*listed, *names[len(values) :]]
