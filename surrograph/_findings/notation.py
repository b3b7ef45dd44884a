"""Motifs in words, and as networkx graphs to draw."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain, pairwise
from string import ascii_lowercase
from typing import TYPE_CHECKING

from surrograph._findings.kinds import bond
from surrograph._findings.motifs import Motif, Node

if TYPE_CHECKING:
    import networkx as nx


def to_graph(motif: Motif) -> nx.Graph:
    """Nodes have a `text` and `anchor`; edges a `text`, and the `sources` that they run from."""
    import networkx as nx

    graph = nx.Graph()
    for place, node in enumerate(motif):
        graph.add_node(place, text=node.text, anchor=node.anchor)
        for tie in node.ties:
            sources = {tie.earlier} if tie.forward else set()
            sources |= {place} if tie.backward else set()
            graph.add_edge(tie.earlier, place, text=tie.text, sources=sources)
    return graph


def describe(motif: Motif) -> str:
    """Walks that cover each edge once, such as "C - N - O1, N - O2", after the shape's name."""
    if len(motif) == 1:
        return _node_text(motif[0]) or "any node"
    graph = to_graph(motif)
    walks, texts = _walks(graph.copy()), []
    names = _node_names(motif, dict.fromkeys(chain(*walks)))
    for walk in walks:
        words = [names[walk[0]]]
        for here, there in pairwise(walk):
            edge = graph.edges[here, there]
            words += [bond(edge["text"], here in edge["sources"], there in edge["sources"])]
            words += [names[there]]
        texts.append(" ".join(words))
    return _shape(graph) + ", ".join(texts)


def _walks(graph: nx.Graph) -> list[list[int]]:
    """Uses up the graph's edges."""
    walks = []
    while graph.number_of_edges():
        # A walk from a node of odd degree ends at another, which leaves the fewest walks.
        starts = [node for node in graph if graph.degree(node)]
        walk = [min([node for node in starts if graph.degree(node) % 2] or starts)]
        while neighbours := list(graph[walk[-1]]):
            # A dead end comes last, so that the walk goes on for as long as it can.
            walk.append(min([node for node in neighbours if graph.degree(node) > 1] or neighbours))
            graph.remove_edge(*walk[-2:])
        walks.append(walk)
    return walks


def _node_names(motif: Motif, order: Iterable[int]) -> dict[int, str]:
    """Letters for nodes with no text, and numbers after texts that repeat, in reading order."""
    texts = [_node_text(node) for node in motif]
    letters, seen, names = iter(ascii_lowercase), Counter[str](), {}
    for place in order:
        text = texts[place]
        seen[text] += 1
        if text and texts.count(text) > 1:
            # An element takes its number as chemists write it. A word would run into it, and a
            # second "CH" would read as "CH2".
            is_symbol = re.fullmatch(r"[^\W\d][a-z]?\*?", text)
            separator = "" if is_symbol else " #"
            text = f"{text}{separator}{seen[text]}"
        names[place] = text or next(letters)
    return names


def _node_text(node: Node) -> str:
    if not node.anchor:
        return node.text
    return f"{node.text}*" if node.text else "target"


def _shape(graph: nx.Graph) -> str:
    import networkx as nx

    shapes = {
        "triangle": nx.cycle_graph(3),
        "square": nx.cycle_graph(4),
        "diamond": nx.diamond_graph(),
        "house": nx.house_graph(),
        "clique": nx.complete_graph(4),
        "ring": nx.cycle_graph(max(5, len(graph))),
    }
    for name, shape in shapes.items():
        if nx.is_isomorphic(graph, shape):
            return f"{name}: "
    return ""
