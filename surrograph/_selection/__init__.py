"""From effects to subgraphs."""

from surrograph._selection.rule import Subgraph, subgraph

__all__ = ["Subgraph", "subgraph"]
