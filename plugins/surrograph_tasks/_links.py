"""The score of a pair of nodes, which need not be joined."""

from dataclasses import dataclass
from typing import Any

from surrograph import Graph
from surrograph.extend import Task


@dataclass(frozen=True)
class RelationTask(Task):
    """A link of one relation, in a graph without types."""

    relation: int = 0

    @property
    def own_relation(self) -> int:
        return self.relation


def link_task(graph: Graph, link: Any) -> Task:
    size = len(link) if isinstance(link, tuple | list) else 0
    if graph.schema.heterogeneous:
        if size != 3:
            raise ValueError(f"A link of this graph is (edge_type, source, target); got {link!r}.")
        return _typed(graph, link)
    if size != 2 and (size != 3 or graph.relations is None):
        other = "" if graph.relations is None else " or (relation, source, target)"
        raise ValueError(f"A link of this graph is (source, target){other}; got {link!r}.")
    ends = tuple(graph.position(node) for node in link[-2:])
    source, target = map(graph.name, ends)
    if graph.relations is None or size == 2:
        return Task("link", ends, (source, target), f"link {source} - {target}")
    number = graph.relations.number(link[0])
    name = graph.relations.names[number] if graph.relations.names else number
    label = f"link {source} - {target} of relation {name}"
    return RelationTask("link", ends, (name, source, target), label, relation=number)


def _typed(graph: Graph, link: Any) -> Task:
    schema = graph.schema
    # The relation to predict need not be one that carries messages.
    spelt_out = isinstance(link[0], tuple | list) and len(link[0]) == 3
    triple = tuple(link[0]) if spelt_out else schema.edge_types[schema.edge_type(link[0])]
    ends = tuple(graph.position(node) for node in zip(triple[::2], link[1:], strict=True))
    source, target = (graph.name(end)[1] for end in ends)
    label = f"link {triple[0]} {source} {triple[1]} {triple[2]} {target}"
    return Task("link", ends, (triple, source, target), label, triple)
