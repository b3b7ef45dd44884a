"""Graphs as the core sees them: one list of directed edges, whatever framework they came from."""

from surrograph._graph.graph import Graph, Position
from surrograph._graph.pairing import pair_directions
from surrograph._graph.schema import EdgeType, Mask, Schema
from surrograph._graph.traversal import Flow, Neighbours

__all__ = [
    "EdgeType",
    "Flow",
    "Graph",
    "Mask",
    "Neighbours",
    "Position",
    "Schema",
    "pair_directions",
]
