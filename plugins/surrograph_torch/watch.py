"""Following one forward pass: its steps, its arithmetic, and what it does with its edges."""

import weakref
from collections.abc import Collection
from typing import Any

import numpy as np
import torch

from surrograph.extend import to_numpy
from surrograph_torch.calm import Calm

_SQUASHES = {"sigmoid", "sigmoid_", "special_expit", "softmax"}
_RANKS = {"sort", "argsort", "topk"}
_ACROSS_ROWS = {
    *("sum", "mean", "max", "min", "amax", "amin", "std", "var", "median", "norm", "prod"),
    *("softmax", "log_softmax", "logsumexp", "normalize", "cumsum", "roll", "quantile"),
}
# These say nothing of which edges there are, and the second kind says only how many.
_NO_USE = {"dtype", "device", "layout", "ndim", "dim", "is_cuda", "is_sparse", "is_floating_point"}
_COUNTS = {"size", "shape", "numel", "__len__"}
_HALVES = (torch.float16, torch.bfloat16)


class Watch(Calm):
    """Notes how many message-passing steps lie behind each tensor, and who reads the edges.

    Counting calls would not do: parallel branches and relations each make one. `counts` are the
    numbers of nodes and edges, by which a sum over the whole graph is known.
    """

    def __init__(self, counts: Collection[int] = ()) -> None:
        super().__init__()
        self.layers: list[Any] = []
        self.deepest = 0
        self.ranks = False
        self.squares: set[int] = set()
        self.eps = 0.0
        self.reads_edges = False
        # Whether the graph was used in a way whose reach is not known.
        self.is_loose = False
        self._counts, self._in_known_layers = counts, 0
        self._depths: dict[int, tuple[weakref.ref[torch.Tensor], int]] = {}
        self._edges: dict[int, torch.Tensor] = {}
        self._squashed: torch.Tensor | None = None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = super().__torch_function__(func, types, args, kwargs)
        name = getattr(func, "__name__", "")
        if name == "__get__":
            name = getattr(func.__self__, "__name__", "")
        if name in _NO_USE:
            return result
        given = tensors_in((args, kwargs) if kwargs else args)
        if any(id(tensor) in self._edges for tensor in given):
            if name in _COUNTS:
                self.is_loose |= not self._in_known_layers
            elif result is not given[0] or name.endswith("_"):  # `.to(device)` may change nothing
                self.use_edges()
        if name in _COUNTS:
            return result
        if isinstance(result, torch.Tensor):
            self._note(name, result)
        if name in _RANKS:
            self.ranks |= any(tensor.is_floating_point() for tensor in given)
        if name in _ACROSS_ROWS and len(given) == 1 and not self._in_known_layers:
            self.is_loose |= self._spans_graph(given[0], args, kwargs or {})
        if self._depths and (depth := self.depth(given)):
            self.mark((result, args[0]) if name == "__setitem__" else result, depth)
        return result

    def follow_edges(self, edges: Any) -> None:
        """Say which tensors hold the graph's edges."""
        self._edges |= {id(tensor): tensor for tensor in tensors_in(edges)}

    def has_edges(self, values: Any) -> bool:
        return any(id(tensor) in self._edges for tensor in tensors_in(values))

    def use_edges(self) -> None:
        self.reads_edges = True
        self.is_loose |= not self._in_known_layers

    def enter_known_layer(self, given_the_edges: bool) -> None:
        """Until it is left, the edges are used in a way whose reach is known."""
        self._in_known_layers += 1
        self.is_loose |= not given_the_edges

    def leave_known_layer(self, outputs: Any) -> None:
        self._in_known_layers -= 1
        # A layer may hand its edges back, with its attention weights.
        self.follow_edges([t for t in tensors_in(outputs) if not t.is_floating_point()])

    def step(self, layer: Any, inputs: Any, outputs: Any) -> None:
        """Record that `layer` passed messages from `inputs` to `outputs`."""
        self.layers.append(layer)
        self.is_loose |= not self._in_known_layers
        self.mark(outputs, self.depth(inputs) + 1)

    def depth(self, values: Any) -> int:
        marks = ((tensor, self._depths.get(id(tensor))) for tensor in tensors_in(values))
        return max((mark[1] for tensor, mark in marks if mark and mark[0]() is tensor), default=0)

    def mark(self, values: Any, depth: int) -> None:
        self.deepest = max(self.deepest, depth)
        for tensor in tensors_in(values):
            self._depths[id(tensor)] = weakref.ref(tensor), max(depth, self.depth(tensor))

    def squashed(self, outputs: Any) -> bool:
        """Whether these numbers came straight out of the last sigmoid or softmax."""
        if self._squashed is None or self._squashed.layout != torch.strided:
            return False
        some = outputs[np.isfinite(outputs).all(axis=1)][:100]
        return bool(np.isin(some, to_numpy(self._squashed.double())).all())

    def finish(self, prediction: torch.Tensor) -> int:
        """Let go of the pass's tensors, and give the steps behind its prediction."""
        # The trail is lost where a value passes through compiled code.
        steps = self.depth(prediction) or self.deepest
        self._depths, self._edges = {}, {}
        return steps

    def _note(self, name: str, result: torch.Tensor) -> None:
        if name in _SQUASHES:
            self._squashed = result
        if result.dtype in _HALVES:
            self.eps = max(self.eps, torch.finfo(result.dtype).eps)
        dense = result.ndim > 1 and result.layout == torch.strided and not result.is_nested
        if dense and result.size(-1) == result.size(-2):
            self.squares.add(result.size(-1))

    def _spans_graph(self, tensor: torch.Tensor, args: Any, kwargs: Any) -> bool:
        if not tensor.is_floating_point() or not tensor.ndim or len(tensor) not in self._counts:
            return False
        axes = kwargs.get("dim", kwargs.get("axis", args[1] if len(args) > 1 else None))
        listed = axes if isinstance(axes, list | tuple) else [axes]
        return any(axis in (None, 0, -tensor.ndim) for axis in listed)


def tensors_in(values: Any) -> list[torch.Tensor]:
    if isinstance(values, torch.Tensor):
        return [values]
    if not isinstance(values, list | tuple | dict):
        return []
    found = []
    for value in values.values() if isinstance(values, dict) else values:
        if isinstance(value, torch.Tensor):
            found.append(value)
        elif isinstance(value, list | tuple | dict):
            found += tensors_in(value)
    return found
