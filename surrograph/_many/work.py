"""The targets of `explain_many`, and what becomes of each."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, count
from typing import Any

from surrograph._engine import Job
from surrograph._players.lookup import listed_nodes, listed_pairs
from surrograph._plugins import registry


@dataclass(frozen=True, eq=False)
class Item:
    """A job, and its place among the results."""

    position: int
    job: Job

    @property
    def graph_name(self) -> int | str | None:
        """If the target is one of many graphs. Any other is named by its task."""
        return None if self.job.request else self.job.name


Work = list[Item] | Iterator[list[Item]]
"""All the items, or those of one sampled batch after another."""


def list_work(given: Mapping[str, Any]) -> Work:
    kinds = [kind for kind, value in given.items() if value is not None]
    if len(kinds) != 1:
        raise ValueError(
            "explain_many takes exactly one of nodes=, links=, edges=, graphs= and loader=."
        )
    kind, values = kinds[0], given[kinds[0]]
    if kind == "loader" or (hasattr(values, "dataset") and hasattr(values, "collate_fn")):
        return _from_loader(iter(values))
    if kind == "graphs":
        if isinstance(values, dict):
            return _graph_items(_graphs(list(values.values())), values.keys())
        return _graph_items(_graphs(values))
    read = {"nodes": _ids, "edges": _ids, "links": _links}.get(kind, _listed)
    targets = read(values, kind)
    return [
        Item(position, Job({kind.removesuffix("s"): target}, name=target))
        for position, target in enumerate(targets)
    ]


def _from_loader(batches: Iterator[Any]) -> Work:
    if (first := next(batches, None)) is None:
        return []
    if registry().hook.surrograph_seeds(batch=first) is not None:
        return _seeds(chain([first], batches))
    # DGL's loaders give (graphs, labels).
    each = (
        b[0] if isinstance(b, tuple | list) and len(b) == 2 else b for b in chain([first], batches)
    )
    return _graph_items([graph for batch in each for graph in _graphs(batch)])


def _seeds(batches: Iterable[Any]) -> Iterator[list[Item]]:
    positions = count()
    for batch in batches:
        graph, requests = registry().hook.surrograph_seeds(batch=batch)
        yield [
            Item(next(positions), Job(request, graph, name=next(iter(request.values()))))
            for request in requests
        ]


def _graph_items(graphs: list[Any], keys: Iterable[Any] | None = None) -> list[Item]:
    names = count() if keys is None else (k if isinstance(k, int) else str(k) for k in keys)
    named = enumerate(zip(names, graphs, strict=False))
    return [Item(position, Job({}, graph, name=name)) for position, (name, graph) in named]


def _graphs(graphs: Any) -> list[Any]:
    split = registry().hook.surrograph_split(graphs=graphs)
    if split is None and hasattr(graphs, "num_nodes"):
        raise TypeError("graphs= is a list, a data set or a batch; got a single graph.")
    listed = _listed(graphs if split is None else split, "graphs")
    # DGL's data sets give (graph, label).
    return [item[0] if isinstance(item, tuple) else item for item in listed]


def _ids(given: Any, name: str) -> list[Any]:
    return listed_nodes(given if isinstance(given, Mapping) else _listed(given, name))


def _links(links: Any, name: str) -> list[Any]:
    if isinstance(links, Mapping):
        return [(kind, *pair) for kind, part in links.items() for pair in _links(part, name)]
    _require_several(links, name)
    return listed_pairs(links, f"{name}=")


def _listed(values: Any, name: str) -> list[Any]:
    _require_several(values, name)
    return list(values.tolist() if hasattr(values, "tolist") else values)


def _require_several(values: Any, name: str) -> None:
    is_iterable = isinstance(values, Iterable) or hasattr(values, "__len__")
    if isinstance(values, str) or not is_iterable or getattr(values, "ndim", 1) == 0:
        raise TypeError(f"{name}= is a list; got {values!r}. For one target, use explain.")
