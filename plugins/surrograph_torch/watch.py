"""Following one forward pass: its steps, its arithmetic, and what it does with its edges."""

import weakref
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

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
_SELECTIONS = {"__getitem__", "index_select", "select"}
# More rows than this are not singled out, but put in another order or divided into kinds.
_FEW_ROWS = 64
_HALVES = (torch.float16, torch.bfloat16)


@dataclass(frozen=True)
class Trace:
    """What lies behind one tensor."""

    steps: int = 0
    # Whether it was computed from the graph's inputs, and not from weights and constants alone.
    is_of_graph: bool = False
    # Whether a sum, a maximum or the like over all nodes or edges went into it.
    is_graph_wide: bool = False
    # The rows that were singled out by number, each with the length of the tensor that had it.
    rows_read: frozenset[tuple[int, int]] = frozenset()
    # The keys of the followed tensors that went into it.
    sources: frozenset[Hashable] = frozenset()

    def __or__(self, other: "Trace") -> "Trace":
        if other is self or other is _BLANK:
            return self
        if self is _BLANK:
            return other
        return Trace(
            max(self.steps, other.steps),
            self.is_of_graph or other.is_of_graph,
            self.is_graph_wide or other.is_graph_wide,
            self.rows_read | other.rows_read,
            self.sources | other.sources,
        )


_BLANK, OF_GRAPH = Trace(), Trace(is_of_graph=True)


class Watch(Calm):
    """Keeps a `Trace` for each tensor, and notes who reads the edges.

    Counting the layers' calls would not give the steps: parallel branches and relations each make
    one. `counts` are the numbers of nodes and edges, by which a sum over the whole graph is known.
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
        self._traces: dict[int, tuple[weakref.ref[torch.Tensor], Trace]] = {}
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
        trace = self.trace(given)
        if not self._in_known_layers and _is_across_rows(name, args, kwargs, self._counts):
            self.is_loose = True
            trace |= Trace(is_graph_wide=trace.is_of_graph)
        if name in _SELECTIONS and trace.steps and not self._in_known_layers:
            trace |= Trace(rows_read=self._rows_singled_out(name, args))
        if trace is not _BLANK:
            self.mark((result, args[0]) if name == "__setitem__" else result, trace)
        return result

    def follow_edges(self, edges: Any) -> None:
        """Say which tensors hold the graph's edges."""
        self._edges |= {id(tensor): tensor for tensor in tensors_in(edges)}
        self.mark(edges, OF_GRAPH)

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
        before = self.trace(inputs)
        self.mark(outputs, before | Trace(before.steps + 1, is_of_graph=True))

    def trace(self, values: Any) -> Trace:
        """What lies behind any of these tensors."""
        joined = _BLANK
        for tensor in tensors_in(values):
            known = self._traces.get(id(tensor))
            if known is not None and known[0]() is tensor:
                joined |= known[1]
        return joined

    def mark(self, values: Any, trace: Trace) -> None:
        """Add to what lies behind each of these tensors."""
        self.deepest = max(self.deepest, trace.steps)
        for tensor in tensors_in(values):
            self._traces[id(tensor)] = weakref.ref(tensor), trace | self.trace(tensor)

    def squashed(self, outputs: Any) -> bool:
        """Whether these numbers came straight out of the last sigmoid or softmax."""
        if self._squashed is None or self._squashed.layout != torch.strided:
            return False
        some = outputs[np.isfinite(outputs).all(axis=1)][:100]
        return bool(np.isin(some, to_numpy(self._squashed.cpu().double())).all())

    def finish(self, prediction: torch.Tensor) -> Trace:
        """Let go of the pass's tensors, and say what lies behind its prediction."""
        trace = self.trace(prediction)
        self._traces, self._edges = {}, {}
        # The trail is lost where a value passes through compiled code.
        return trace if trace.steps else trace | Trace(self.deepest)

    def _note(self, name: str, result: torch.Tensor) -> None:
        if name in _SQUASHES:
            self._squashed = result
        if result.dtype in _HALVES:
            self.eps = max(self.eps, torch.finfo(result.dtype).eps)
        dense = result.ndim > 1 and result.layout == torch.strided and not result.is_nested
        if dense and result.size(-1) == result.size(-2):
            self.squares.add(result.size(-1))

    def _rows_singled_out(self, name: str, args: Any) -> frozenset[tuple[int, int]]:
        """The rows that `z[30]` or the like reads, unless the graph's own inputs chose them."""
        if name == "__getitem__":
            index = args[1][0] if isinstance(args[1], tuple) and args[1] else args[1]
        else:
            index = args[2] if len(args) == 3 and args[1] == 0 else None
        n_rows = len(args[0]) if args and args[0].ndim else 0
        if n_rows not in self._counts or not n_rows or self.trace(index).is_of_graph:
            return frozenset()
        if not isinstance(index, int | list | np.integer | np.ndarray | torch.Tensor):
            return frozenset()
        rows = np.ravel(to_numpy(index))
        if rows.dtype.kind not in "iu" or len(rows) > _FEW_ROWS or len(rows) == n_rows:
            return frozenset()
        return frozenset((row % n_rows, n_rows) for row in rows.tolist())


class Lookout(TorchFunctionMode):
    """Notes only whether a call reduces over all rows, which is cheap enough for every call."""

    def __init__(self, counts: Collection[int]) -> None:
        super().__init__()
        self._counts, self.saw_reduction = counts, False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        self.saw_reduction |= _is_across_rows(name, args, kwargs, self._counts)
        return func(*args, **(kwargs or {}))


def _is_across_rows(name: str, args: Any, kwargs: Any, counts: Collection[int]) -> bool:
    if name not in _ACROSS_ROWS or len(given := tensors_in((args, kwargs))) != 1:
        return False
    (tensor,), named = given, kwargs or {}
    if not tensor.is_floating_point() or not tensor.ndim or len(tensor) not in counts:
        return False
    axes = named.get("dim", named.get("axis", args[1] if len(args) > 1 else None))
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
