"""Which way messages flow in an adjacency matrix, which people write both ways round."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from surrograph.extend import to_numpy
from surrograph_torch.arrays import Ints
from surrograph_torch.model.model import model_may_fail
from surrograph_torch.tracing.frozen_noise import FrozenNoise

# From edges to delete and nodes to give other features, to the ways in which to call the model.
Calls = Callable[[Ints, Ints], list[Callable[[], Any]]]


class _RowSums(FrozenNoise):
    """Keeps, of every tensor with an axis for the nodes, a number that stands for each node."""

    def __init__(self, n_nodes: int) -> None:
        super().__init__()
        self._n_nodes = n_nodes
        self._plain: list[Any] = []
        # These may be scores of pairs, so they tell less.
        self._square: list[Any] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = super().__torch_function__(func, types, args, kwargs)
        dense = type(result) is torch.Tensor and result.layout == torch.strided
        if dense and result.is_floating_point() and (count := result.shape.count(self._n_nodes)):
            rows = result.movedim(result.shape.index(self._n_nodes), 0).reshape(self._n_nodes, -1)
            (self._plain if count == 1 else self._square).append(
                to_numpy(rows.sin().sum(1).cpu().double())
            )
        return result

    @property
    def sums(self) -> list[Any]:
        return self._plain + self._square


def follows_edges(ends: Ints, n_nodes: int, calls: Calls) -> bool | None:
    """Whether messages go from `ends[0]` to `ends[1]`; None if that does not show.

    The first tensor in which a change to one node has spread shows where its messages go.
    """
    source, target = ends
    between = np.flatnonzero(source != target)
    for edge in between[:: 1 + len(between) // 3]:
        # With no way back, the two inputs differ even where the matrix is symmetric.
        back = (source == target[edge]) & (target == source[edge])
        for node in ends[:, edge]:
            ahead = {node, *target[(source == node) & ~back]}
            behind = {node, *source[(target == node) & ~back]}
            runs = (_sums(n_nodes, calls(np.flatnonzero(back), np.full(n, node))) for n in (0, 1))
            for before, after in zip(*runs, strict=False):
                moved = {node, *np.flatnonzero(~np.isclose(before, after, 1e-5, 1e-6, True))}
                if (moved <= ahead) != (moved <= behind):
                    return moved <= ahead
    return None


def _sums(n_nodes: int, calls: list[Callable[[], Any]]) -> list[Any]:
    row_sums = _RowSums(n_nodes)
    for call in calls:
        with model_may_fail(), row_sums:  # what came before a failure serves as well
            call()
            break
    return row_sums.sums
