"""Holding a random model's noise still, whatever the shape of the graph that it is given."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

_DROPOUTS = {
    *("dropout", "dropout_", "dropout1d", "dropout2d", "dropout3d"),
    *("alpha_dropout", "feature_dropout", "feature_alpha_dropout"),
}
# What stands in for each draw: a value that lets through whatever it masks or scales.
_DRAWS = {
    **dict.fromkeys(("rand", "rand_like", "randn", "randn_like", "uniform_", "normal_"), 0.5),
    **dict.fromkeys(("bernoulli", "bernoulli_", "exponential_"), 1.0),
}


class FrozenNoise(TorchFunctionMode):
    """Makes dropout do nothing and other draws constant, and notes how many rows each had.

    A seed would not do: the same seed gives a node other noise in a crop than in the whole graph.
    """

    def __init__(self) -> None:
        super().__init__()
        self.noisy_rows: set[int] = set()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name in _DROPOUTS and args and _drops(args, kwargs):
            return self._noted(args[0])
        result = func(*args, **kwargs)
        if name in _DRAWS:
            return self._noted(result.fill_(_DRAWS[name]))
        if name == "normal" and args and isinstance(args[0], torch.Tensor):
            spread = args[1] if len(args) > 1 else kwargs.get("std", 1.0)
            return self._noted(result.copy_(args[0] + spread / 2))
        return result

    def was_drawn_per_row(
        self, node_counts: Sequence[int], edge_counts: Sequence[int], n_outputs: int
    ) -> bool:
        """Whether each draw had a row per node, edge or output. Noise in weights has not."""
        if not self.noisy_rows:
            return True
        with_loops = {n_nodes + n_edges for n_nodes in node_counts for n_edges in edge_counts}
        return self.noisy_rows <= {*node_counts, *edge_counts, *with_loops, n_outputs}

    def _noted(self, noisy: torch.Tensor) -> torch.Tensor:
        self.noisy_rows.add(len(noisy) if noisy.ndim else -1)
        return noisy


def _drops(args: Any, kwargs: Any) -> bool:
    given = dict(zip(("p", "training"), args[1:], strict=False)) | kwargs
    return bool(given.get("p", 0.5) and given.get("training", given.get("train", True)))
