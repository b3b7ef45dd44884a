"""The targets of `explain_many`, and what becomes of each."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from surrograph._explanation import Explanation
from surrograph._explanation.provenance import Source
from surrograph._options import Options
from surrograph._players.lookup import is_mask
from surrograph._plugins import registry

if TYPE_CHECKING:
    from surrograph._explainer import Explainer


@dataclass(frozen=True)
class Failure:
    """Holds the place of a target that could not be explained. It is false in an `if`."""

    target: Any
    """The node or link as it was given, or a graph's position in the list."""
    error: Exception

    def __bool__(self) -> bool:
        return False


@dataclass(frozen=True, eq=False)
class Job:
    position: int
    target: Any
    request: Mapping[str, Any]
    graph: Any = None

    def run(self, explainer: Explainer, options: Options) -> Explanation | Failure:
        try:
            return explainer._explain(self.graph, self.request, options)
        except Exception as error:  # one target must not cost the others
            return Failure(self.target, error)


def with_source(result: Explanation, source: Source) -> Explanation:
    """A result from a file or another process, linked again to its graph and options."""
    return replace(result, _provenance=replace(result._provenance, source=source))


def list_jobs(nodes: Any, links: Any, graphs: Any, targets: Any) -> list[Job]:
    given = {"nodes": nodes, "links": links, "graphs": graphs, "targets": targets}
    kinds = [kind for kind, value in given.items() if value is not None]
    if len(kinds) != 1:
        raise ValueError("explain_many takes exactly one of nodes=, links= and graphs=.")
    if graphs is not None:
        split = registry().hook.surrograph_split(graphs=graphs)
        if split is None and hasattr(graphs, "num_nodes"):
            raise TypeError("graphs= is a list, a data set or a batch; got a single graph.")
        listed = _listed(graphs if split is None else split, "graphs")
        # DGL's data sets give (graph, label).
        listed = [item[0] if isinstance(item, tuple) else item for item in listed]
        return [Job(i, i, {}, graph) for i, graph in enumerate(listed)]
    read = {"nodes": _nodes, "links": _links}.get(kinds[0], lambda v: _listed(v, "targets"))
    return [Job(i, one, {kinds[0][:-1]: one}) for i, one in enumerate(read(given[kinds[0]]))]


def _nodes(nodes: Any) -> list[Any]:
    if isinstance(nodes, Mapping):
        return [(kind, node) for kind, part in nodes.items() for node in _nodes(part)]
    listed = _listed(nodes, "nodes")
    return np.flatnonzero(listed).tolist() if is_mask(listed) else listed


def _links(links: Any) -> list[Any]:
    if isinstance(links, Mapping):
        return [(kind, *pair) for kind, part in links.items() for pair in _links(part)]
    shape = tuple(getattr(links, "shape", ()))
    if shape == (2, 2):
        raise ValueError("A 2 x 2 array of links can be read two ways. Pass a list of pairs.")
    listed = _listed(links, "links")
    if len(shape) == 2 and shape[0] == 2:  # as PyG holds them
        listed = list(zip(*listed, strict=True))
    return [tuple(link) if isinstance(link, list) else link for link in listed]


def _listed(values: Any, name: str) -> list[Any]:
    values = values.tolist() if hasattr(values, "tolist") else values
    if isinstance(values, str) or not (isinstance(values, Iterable) or hasattr(values, "__len__")):
        raise TypeError(f"{name}= is a list; got {values!r}. For one target, use explain.")
    return list(values)
