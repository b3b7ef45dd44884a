"""Deleting atoms from the featurised graph, which leaves their neighbours' features as they are."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from surrograph import Graph
from surrograph.extend import Edits, Options, Relay, Shortcut, Task, Wiring
from surrograph_torch.arrays import Ints


@dataclass(frozen=True, eq=False)
class Deletion:
    """As `Rebuilt`, but `owners` finds the atom that each node of a graph goes with."""

    owners: Callable[[Callable[[Any], Graph]], Ints]
    parts: Graph
    original: Any
    context: Mapping[str, Any]
    notes: Sequence[str]
    warnings: Sequence[str]


class DeletionAdapter(Relay):
    drops_nodes = True

    def __init__(self, model: Any, deletion: Deletion, options: Options) -> None:
        super().__init__(model, deletion.original, deletion.parts, options)
        self._deletion = deletion
        self._owners = deletion.owners(lambda graph: self.adapter_for(graph).graph)

    def call(self, task: Task, change: Edits) -> Any:
        return self.inner.call(task, self._of_nodes(change))

    def shortcuts(
        self, task: Task, remove: Sequence[str], allowed: Sequence[str]
    ) -> Iterator[Shortcut | str]:
        for offer in self.inner.shortcuts(task, remove, allowed):
            if isinstance(offer, str):
                yield offer
            else:
                run = partial(self._run, offer)
                run_many = None if offer.run_many is None else partial(self._run_many, offer)
                size = offer.bytes_per_sample
                yield Shortcut(offer.name, run, size, offer.max_batch, run_many=run_many)

    def check_removal(self, task: Task, wiring: Wiring) -> None:
        nodes = np.flatnonzero(np.isin(self._owners, wiring.node_ids))
        if np.isin(nodes, self.inner.pinned).any():
            raise ValueError(
                "An attribute of the graph points to an atom of a group, which so cannot be "
                "deleted. Leave out replacement=None, and the molecule is featurised again."
            )
        self.inner.check_removal(task, Wiring(nodes[:0], np.empty((3, 0), np.int64), nodes, nodes))

    def notes(self, task: Task) -> Sequence[str]:
        return [*self._deletion.notes, *self.inner.notes(task)]

    def warnings(self, task: Task) -> Sequence[str]:
        return [*self._deletion.warnings, *super().warnings(task)]

    def context(self) -> Mapping[str, Any]:
        return self._deletion.context

    def _run(self, offer: Shortcut, batch: Edits) -> Any:
        return offer.run(self._of_nodes(batch))

    def _run_many(
        self, offer: Shortcut, items: Sequence[tuple[Shortcut, Edits]], memory: float
    ) -> list[Any]:
        assert offer.run_many is not None
        return offer.run_many([(offer, self._of_nodes(edits)) for _, edits in items], memory)

    def _of_nodes(self, batch: Edits) -> Edits:
        nodes = batch.nodes_over(np.arange(self.graph.num_nodes))[:, self._owners]
        source, target = self.inner.graph.edge_index
        edges = nodes[:, source] & nodes[:, target]
        return Edits(np.arange(edges.shape[1]), edges, np.arange(nodes.shape[1]), nodes)
