"""Graph-level and link tasks."""

from collections.abc import Mapping
from typing import Any

from surrograph import Graph, hookimpl
from surrograph.extend import Task


@hookimpl
def surrograph_task(graph: Graph, request: Mapping[str, Any]) -> Task | None:
    if not request:
        if not graph.num_nodes:
            raise ValueError("The graph has no nodes, so there is no prediction to explain.")
        return Task("graph", (), None, "the graph")
    return _link_task(graph, request["link"]) if "link" in request else None


def _link_task(graph: Graph, link: Any) -> Task:
    schema = graph.schema
    link = link.reshape(-1).tolist() if hasattr(link, "reshape") else link
    if not isinstance(link, tuple | list) or len(link) != 2 + schema.heterogeneous:
        form = "(edge_type, source, target)" if schema.heterogeneous else "(source, target)"
        raise ValueError(f"A link of this graph is {form}; got {link!r}.")
    if not schema.heterogeneous:
        ends = tuple(graph.position(node) for node in link)
        source, target = map(graph.name, ends)
        return Task("link", ends, (source, target), f"link {source} - {target}")
    # The relation to predict need not be one that carries messages.
    spelt_out = isinstance(link[0], tuple | list) and len(link[0]) == 3
    triple = tuple(link[0]) if spelt_out else schema.edge_types[schema.edge_type(link[0])]
    ends = tuple(graph.position(node) for node in zip(triple[::2], link[1:], strict=True))
    source, target = (graph.name(end)[1] for end in ends)
    label = f"link {triple[0]} {source} {triple[1]} {triple[2]} {target}"
    return Task("link", ends, (triple, source, target), label, triple)
