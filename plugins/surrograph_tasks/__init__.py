"""Graph-level, link and edge tasks."""

from collections.abc import Mapping
from typing import Any

from surrograph import Graph, hookimpl
from surrograph.extend import Task
from surrograph_tasks._edges import edge_task
from surrograph_tasks._links import link_task


@hookimpl
def surrograph_task(graph: Graph, request: Mapping[str, Any]) -> Task | None:
    if not request:
        if not graph.num_nodes:
            raise ValueError("The graph has no nodes, so there is no prediction to explain.")
        return Task("graph", (), None, "the graph")
    for key, make in (("link", link_task), ("edge", edge_task)):
        if key in request:
            given = request[key]
            return make(graph, given.reshape(-1).tolist() if hasattr(given, "reshape") else given)
    return None
