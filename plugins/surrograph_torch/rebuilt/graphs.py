"""The graphs that a `Rebuilt` makes, shared by the models that are explained together."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from surrograph.extend import Edits, Rebuilt


class Graphs:
    """A sample is known by its key: a byte for each node and then for each edge of the parts."""

    def __init__(self, rebuilt: Rebuilt) -> None:
        self._rebuilt, self._parts = rebuilt, rebuilt.graph
        self.intact = bytes([True]) * (self._parts.num_nodes + self._parts.num_edges)
        self._kept: dict[bytes, Any] = {}
        self._last: tuple[bytes, Any] = (self.intact, rebuilt.original)
        self.n_users = 0

    def keys(self, batch: Edits) -> list[bytes]:
        nodes = batch.nodes_over(np.arange(self._parts.num_nodes))
        edges = batch.edges_over(np.arange(self._parts.num_edges))
        return [row.tobytes() for row in np.hstack([nodes, edges])]

    def get(self, key: bytes, room: int) -> Any:
        """Up to `room` graphs are kept for the other models."""
        if key in self._kept:
            return self._kept[key]
        graph = self.build(key)
        if self.n_users > 1 and len(self._kept) < room:
            self._kept[key] = graph
        return graph

    def build(self, key: bytes) -> Any:
        nodes, edges = np.split(np.frombuffer(key, bool), [self._parts.num_nodes])
        graph = self._rebuilt.build(nodes, edges)
        # Edited in place, it would be the last sample's graph all through a batch.
        if graph is not None and graph is self._last[1] and key != self._last[0]:
            raise ValueError(
                "rebuild returned the very same object for two samples. Make a new graph each "
                "time, or edit a clone."
            )
        self._last = key, graph
        return graph


_IN_USE: dict[Rebuilt, Graphs] = {}


@contextmanager
def shared(rebuilt: Rebuilt) -> Iterator[Graphs]:
    """The graphs last as long as any model's session, so that no result holds on to them."""
    graphs = _IN_USE.setdefault(rebuilt, Graphs(rebuilt))
    graphs.n_users += 1
    try:
        yield graphs
    finally:
        graphs.n_users -= 1
        if not graphs.n_users:
            del _IN_USE[rebuilt]
