"""Motifs in words, and as networkx graphs to draw."""

from collections import Counter
from string import ascii_lowercase
from typing import Any

from surrograph._findings.kinds import bond
from surrograph._findings.motifs import Motif


def to_graph(motif: Motif) -> Any:
    """Nodes have a unique `name`, a `text` and `anchor`; edges a `text` and their `sources`."""
    import networkx as nx

    graph = nx.Graph()
    for place, (node, name) in enumerate(zip(motif, _node_names(motif), strict=True)):
        graph.add_node(place, name=name, text=node.text, anchor=node.anchor)
        for tie in node.ties:
            sources = {tie.earlier} if tie.forward else set()
            sources |= {place} if tie.backward else set()
            graph.add_edge(tie.earlier, place, text=tie.text, sources=sources)
    return graph


def describe(motif: Motif) -> str:
    """Walks that cover each edge once, such as "C - N - O1, N - O2", after the shape's name."""
    graph = to_graph(motif)
    shape, walks = _shape(graph), []
    while graph.number_of_edges():
        # A walk from a node of odd degree ends at another, which leaves the fewest walks.
        here = min((n for n in graph if graph[n]), key=lambda n: (graph.degree(n) % 2 == 0, n))
        words = [graph.nodes[here]["name"]]
        while graph[here]:
            there = min(graph[here], key=lambda n: (graph.degree(n) == 1, n))
            edge = graph.edges[here, there]
            words.append(bond(edge["text"], here in edge["sources"], there in edge["sources"]))
            words.append(graph.nodes[there]["name"])
            graph.remove_edge(here, there)
            here = there
        walks.append(" ".join(words))
    return shape + ", ".join(walks)


def _node_names(motif: Motif) -> list[str]:
    letters = iter(ascii_lowercase)
    names = [
        f"{node.text}*" if node.anchor and node.text else "target" if node.anchor else node.text
        for node in motif
    ]
    counts, seen = Counter(names), Counter[str]()
    for place, name in enumerate(names):
        seen[name] += 1
        if not name:
            names[place] = next(letters)
        elif counts[name] > 1:
            names[place] += f"{'#' if name[-1].isdigit() else ''}{seen[name]}"
    return names


def _shape(graph: Any) -> str:
    import networkx as nx

    shapes = {
        "triangle": nx.cycle_graph(3),
        "square": nx.cycle_graph(4),
        "diamond": nx.diamond_graph(),
        "house": nx.house_graph(),
        "clique": nx.complete_graph(4),
        "ring": nx.cycle_graph(max(5, len(graph))),
    }
    return next(
        (f"{name}: " for name, shape in shapes.items() if nx.is_isomorphic(graph, shape)), ""
    )
