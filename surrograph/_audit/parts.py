"""What an audit removes: a feature or a group of them, a relation, or all the edges."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from surrograph._arrays import Bools, Ints
from surrograph._graph import Graph
from surrograph._players import Edits


class Part(NamedTuple):
    kind: str  # "feature", "feature group", "relation" or "graph"
    name: Hashable

    @property
    def text(self) -> str:
        """Such as "the feature age"."""
        if self.kind == "graph":
            return "the graph as a whole"
        words = " ".join(map(str, self.name)) if isinstance(self.name, tuple) else str(self.name)
        if self.kind == "relation" and words.startswith("relation "):
            return words
        return f"the {self.kind} {words}"


WHOLE_GRAPH = Part("graph", "the graph")


def edge_parts(graph: Graph) -> dict[Part, Ints]:
    """The edges of the whole graph and, if it has several, of each relation with its reverse.

    Loops stay, as in an explanation: they carry a node's own features.
    """
    edges = np.flatnonzero(graph.edge_index[0] != graph.edge_index[1])
    if graph.schema.heterogeneous:
        numbers = graph.schema.split_edges(edges)[0]
        numbers = np.minimum(numbers, np.array(graph.reverse_types)[numbers])
        names = _type_names(graph)
    elif graph.relations is not None:
        numbers = graph.relations.numbers[edges]
        numbers = np.minimum(numbers, graph.relations.inverse(numbers))
        unnamed = [f"relation {number}" for number in range(numbers.max(initial=-1) + 1)]
        names = [*(graph.relations.names or unnamed)]
    else:
        return {WHOLE_GRAPH: edges}
    relations = {Part("relation", names[n]): edges[numbers == n] for n in np.unique(numbers)}
    return {WHOLE_GRAPH: edges, **relations}


def without_edges(edge_sets: Sequence[Ints], n_edges: int) -> Edits:
    """A graph for each set, which lacks it."""
    is_kept = np.ones((len(edge_sets), n_edges), dtype=bool)
    for row, edges in zip(is_kept, edge_sets, strict=True):
        row[edges] = False
    return Edits(np.arange(n_edges), is_kept, complete=True)


def without_features(is_removed: Bools) -> Edits:
    """From graphs x feature columns."""
    return Edits.intact(len(is_removed)).changed(features=~is_removed)


def _type_names(graph: Graph) -> list[Hashable]:
    """An edge type goes by its relation, unless another type than its reverse has that too."""
    types, reverses = graph.schema.edge_types, graph.reverse_types
    counts = Counter(triple[1] for number, triple in enumerate(types) if number <= reverses[number])
    return [triple[1] if counts[triple[1]] == 1 else triple for triple in types]
