"""Samples as packed switches, and what each switch does to the graph."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from surrograph._arrays import Bools, Ints, to_numpy
from surrograph._players.perturbations import Perturbations

ON = -1  # in place of a switch's number: nothing turns this off


def _none() -> Ints:
    return np.empty(0, dtype=np.int64)


@dataclass(frozen=True, eq=False)
class Wiring:
    """The edges, nodes and features that can go, each with the switches that it needs.

    Examples
    --------
    >>> from surrograph.extend import Wiring
    >>> both_on_one_switch = Wiring(np.array([4, 7]), np.array([[0, 0], [-1, -1], [-1, -1]]))
    >>> both_on_one_switch.perturb(np.array([[False]])).edges
    array([[False, False]])
    """

    edge_ids: Ints
    edge_switches: Ints
    """3 x edges: its own switch and those of its two ends, or -1. It stays while all are on."""
    node_ids: Ints = field(default_factory=_none)
    node_switches: Ints = field(default_factory=_none)
    feature_switches: Ints = field(default_factory=_none)
    """One per feature column; empty unless features are players."""
    absent: Ints = field(default_factory=_none)
    """Edges that are deleted in every sample."""

    def perturb(self, switches: Bools) -> Perturbations:
        """The graphs for these settings (samples x switches)."""
        return self.without_absent(self._switched(switches))

    def without_absent(self, batch: Perturbations) -> Perturbations:
        if not len(self.absent):
            return batch
        edges = np.pad(batch.edges, ((0, 0), (0, len(self.absent))))
        return replace(batch, edge_ids=np.concatenate([batch.edge_ids, self.absent]), edges=edges)

    def _switched(self, switches: Bools) -> Perturbations:
        own, source, target = self.edge_switches
        if not len(self.node_ids) and np.array_equal(own, np.arange(switches.shape[1])):
            return Perturbations(self.edge_ids, switches)
        padded = np.concatenate([switches, np.ones((len(switches), 1), dtype=bool)], axis=1)
        edges = padded[:, own]
        features = padded[:, self.feature_switches] if len(self.feature_switches) else None
        if not len(self.node_ids):
            return Perturbations(self.edge_ids, edges, features=features)
        edges &= padded[:, source] & padded[:, target]
        nodes = padded[:, self.node_switches]
        return Perturbations(self.edge_ids, edges, self.node_ids, nodes, features)


@dataclass(frozen=True, eq=False)
class Switches:
    """One target's samples at a bit per switch, which is how a `Backend` draws them.

    Examples
    --------
    >>> from surrograph.extend import Perturbations, Switches
    >>> Switches.of(Perturbations(np.array([4]), np.array([[True], [False]]))).columns
    array([[128]], dtype=uint8)
    """

    columns: Any
    """uint8, a row per switch, packed as by `numpy.packbits`: an array of the model's Backend."""
    n_samples: int
    wiring: Wiring

    @classmethod
    def of(cls, batch: Perturbations) -> Switches:
        """The same graphs, with a switch for each edge, node and feature that `batch` lists."""
        none = np.empty((len(batch), 0), dtype=bool)
        masks = [none if m is None else m for m in (batch.edges, batch.nodes, batch.features)]
        sizes = np.cumsum([mask.shape[1] for mask in masks])
        edges, nodes, features = np.split(np.arange(sizes[-1]), sizes[:-1])
        own = np.vstack([edges, np.full((2, len(edges)), ON)])
        node_ids = _none() if batch.node_ids is None else batch.node_ids
        wiring = Wiring(batch.edge_ids, own, node_ids, nodes, features)
        return cls(np.packbits(np.hstack(masks).T, axis=1), len(batch), wiring)

    def perturbations(self, start: int, stop: int) -> Perturbations:
        """The graphs of the samples from `start` up to `stop`."""
        part = to_numpy(self.columns[:, start // 8 : (stop + 7) // 8])
        unpacked = np.unpackbits(part, axis=1)[:, start % 8 :][:, : stop - start]
        return self.wiring.perturb(np.ascontiguousarray(unpacked.T).view(bool))
