"""Neighbourhoods, at a cost that depends on their size and not on the graph's."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any, Literal

import numpy as np
from scipy.sparse import csr_array

from surrograph._arrays import Ints, distinct, locate

# The edges of a node: those that arrive at it, those that leave it, or both.
Flow = Literal["in", "out", "both"]
_SIDES = {"out": [0], "in": [1], "both": [0, 1]}
_FEW_EDGES = 2000


class Neighbours:
    """An index of a graph's edges by either end."""

    def __init__(self, edge_index: Ints, num_nodes: int) -> None:
        self._edge_index = edge_index
        self._order, self._starts = zip(
            *(_grouped(ends, num_nodes) for ends in edge_index), strict=True
        )

    @cached_property
    def with_loops(self) -> Ints:
        """The sorted nodes that have a self-loop."""
        source, target = self._edge_index
        return distinct(source[source == target])

    def edges_at(self, nodes: Ints, flow: Flow = "both") -> Ints:
        """The sorted ids of the edges of `nodes`."""
        return distinct(np.concatenate([self._edges_at(nodes, side) for side in _SIDES[flow]]))

    def edges_among(self, nodes: Ints) -> Ints:
        """The sorted ids of the edges with both ends in the sorted array `nodes`."""
        leaving = self._edges_at(nodes, 0)
        return np.sort(leaving[locate(nodes, self._edge_index[1, leaving]) >= 0])

    def rings(self, centres: Any, flow: Flow = "both") -> Iterator[Ints]:
        """The nodes at distance 0, 1, 2... from `centres`, while there are any."""
        ring = seen = distinct(np.asarray(centres, dtype=np.int64))
        while len(ring):
            yield ring
            across = [self._edge_index[1 - s][self._edges_at(ring, s)] for s in _SIDES[flow]]
            ends = distinct(np.concatenate(across))
            last, ring = ring, ends[locate(seen, ends) < 0]
            # Followed both ways, an edge cannot lead back past the last ring.
            earlier = last if flow == "both" else seen
            seen = np.sort(np.concatenate([earlier, ring]), kind="stable")

    def within(self, centres: Any, hops: int, flow: Flow = "both") -> Ints:
        """The sorted nodes at most `hops` from `centres`."""
        return np.sort(np.concatenate(list(islice(self.rings(centres, flow), hops + 1))))

    def _edges_at(self, nodes: Ints, side: int) -> Ints:
        """The edges that have one of `nodes` as their source (side 0) or target (side 1)."""
        starts = self._starts[side][nodes]
        counts = self._starts[side][nodes + 1] - starts
        # The ranges starts[i] to starts[i] + counts[i], one after another.
        shifts = (starts - counts.cumsum() + counts).repeat(counts)
        return self._order[side][np.arange(len(shifts)) + shifts].astype(np.int64)


def _grouped(ends: Ints, num_nodes: int) -> tuple[Any, Ints]:
    """The edges' ids in the order of these ends, and where each node's begin."""
    n = len(ends)
    if n < _FEW_EDGES:
        order = np.argsort(ends, kind="stable")
        return order, np.searchsorted(ends[order], np.arange(num_nodes + 1))
    # Transposing a sparse matrix is a counting sort, several times faster than argsort.
    index = np.int32 if max(n, num_nodes) < 2**31 - 1 else np.int64
    entries = np.ones(n, bool), ends.astype(index), np.arange(n + 1, dtype=index)
    by_end = csr_array(entries, (n, num_nodes)).tocsc()
    return by_end.indices, by_end.indptr.astype(np.int64)
