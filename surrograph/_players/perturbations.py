"""A batch of perturbed graphs, described by how they differ from the original."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surrograph._arrays import Bools, Ints, locate
from surrograph._players.changes import Added, Patch


@dataclass(frozen=True)
class Perturbations:
    """One row per graph, True for kept. Whatever is not listed stays.

    `edges` has a column for each of `edge_ids`, and already lacks the edges of removed nodes.
    `nodes` has one for each of `node_ids`, and `features` one for every feature.

    Examples
    --------
    >>> from surrograph.extend import Perturbations
    >>> Perturbations(np.array([2]), np.array([[False]])).edges_over(np.arange(3))
    array([[ True,  True, False]])
    """

    edge_ids: Ints
    edges: Bools
    node_ids: Ints | None = None
    nodes: Bools | None = None
    features: Bools | None = None
    # `edge_ids` is every edge in order, so a part can be read without a pass over the rest.
    complete: bool = False
    # Only an adapter that lists `attributes`, or passes `check_addition`, is given these.
    patches: tuple[Patch, ...] = ()
    added: Added | None = None

    @classmethod
    def intact(cls) -> Perturbations:
        return cls(np.empty(0, dtype=np.int64), np.ones((1, 0), dtype=bool))

    def __len__(self) -> int:
        return len(self.edges)

    def __getitem__(self, rows: Any) -> Perturbations:
        nodes, features = (None if m is None else m[rows] for m in (self.nodes, self.features))
        patches, added = (
            tuple(patch[rows] for patch in self.patches),
            self.added and self.added[rows],
        )
        return replace(
            self,
            edges=self.edges[rows],
            nodes=nodes,
            features=features,
            patches=patches,
            added=added,
        )

    def keeping(self, ids: tuple[int, ...]) -> Perturbations:
        """The same graphs, but with these edges in each."""
        return replace(self, edges=self.edges | np.isin(self.edge_ids, ids)) if ids else self

    def edges_over(self, ids: Ints) -> Bools:
        """The masks over the sorted edges `ids`."""
        return self.edges.take(ids, 1) if self.complete else _over(ids, self.edge_ids, self.edges)

    def nodes_over(self, ids: Ints) -> Bools:
        """The masks over the sorted nodes `ids`."""
        if self.node_ids is None or self.nodes is None:
            return np.ones((len(self), len(ids)), dtype=bool)
        return _over(ids, self.node_ids, self.nodes)


def _over(ids: Ints, listed: Ints, keep: Bools) -> Bools:
    masks = np.ones((len(keep), len(ids)), dtype=bool)
    at = locate(ids, listed)
    masks[:, at[at >= 0]] = keep[:, at >= 0]
    return masks
