"""Following one forward pass: its steps, its arithmetic, and what it does with its edges."""

import weakref
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from surrograph.extend import to_numpy
from surrograph_torch.tensors import tensors_in
from surrograph_torch.tracing.frozen_noise import FrozenNoise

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
_OUTPUTS_COMPARED = 1000
_HALVES = (torch.float16, torch.bfloat16)


@dataclass(frozen=True)
class Dependencies:
    """What went into one tensor."""

    steps: int = 0
    # Whether it was computed from the graph's inputs, and not from weights and constants alone.
    is_of_graph: bool = False
    # Whether a sum, a maximum or the like over all nodes or edges went into it.
    is_graph_wide: bool = False
    # The rows that were singled out by number, each with the length of the tensor that had it.
    rows_read: frozenset[tuple[int, int]] = frozenset()
    # The keys of the followed tensors that went into it.
    sources: frozenset[Hashable] = frozenset()

    def __or__(self, other: "Dependencies") -> "Dependencies":
        if other is self or other is _BLANK:
            return self
        if self is _BLANK:
            return other
        return Dependencies(
            max(self.steps, other.steps),
            self.is_of_graph or other.is_of_graph,
            self.is_graph_wide or other.is_graph_wide,
            self.rows_read | other.rows_read,
            self.sources | other.sources,
        )


_BLANK, OF_GRAPH = Dependencies(), Dependencies(is_of_graph=True)


@dataclass(frozen=True, eq=False)
class Trace:
    """What one forward pass did."""

    output: Dependencies
    """What went into the prediction."""
    layers: Sequence[Any]
    """The layer of each message-passing step that the framework reported."""
    reads_edges: bool
    has_unknown_reach: bool
    """Whether the graph was used in some way other than by layers whose reach is known."""
    ranks_nodes: bool
    """Whether it sorted real numbers, as top-k pooling does."""
    square_sizes: frozenset[int]
    """The sizes of its square matrices."""
    last_sigmoid: torch.Tensor | None
    """What the last sigmoid or softmax gave."""
    some_outputs: torch.Tensor
    """The first numbers of the prediction."""

    def ends_in_sigmoid(self) -> bool:
        """Whether the prediction came straight out of the last sigmoid or softmax."""
        if self.last_sigmoid is None or self.last_sigmoid.layout != torch.strided:
            return False
        outputs = to_numpy(self.some_outputs.cpu().double())
        return bool(
            np.isin(outputs[np.isfinite(outputs)], to_numpy(self.last_sigmoid.cpu().double())).all()
        )


class Tracer(FrozenNoise):
    """Keeps the `Dependencies` of each tensor, and notes who reads the edges.

    Counting the layers' calls would not give the steps: parallel branches and relations each make
    one. `counts` are the numbers of nodes and edges, by which a sum over the whole graph is known.
    """

    def __init__(self, counts: Collection[int] = ()) -> None:
        super().__init__()
        self._layers: list[Any] = []
        self._most_steps = 0
        self._ranks_nodes = False
        self._square_sizes: set[int] = set()
        self.eps = 0.0
        self._reads_edges = False
        # Whether the graph was used in a way whose reach is not known.
        self.has_unknown_reach = False
        self._counts, self._in_known_layers = counts, 0
        self._known: dict[int, tuple[weakref.ref[torch.Tensor], Dependencies]] = {}
        self._edges: dict[int, torch.Tensor] = {}
        self._last_sigmoid: torch.Tensor | None = None
        self._last_stack: torch.Tensor | None = None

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
                self.has_unknown_reach |= not self._in_known_layers
            elif result is not given[0] or name.endswith("_"):  # `.to(device)` may change nothing
                self.use_edges()
        if name in _COUNTS:
            return result
        if isinstance(result, torch.Tensor):
            self._note(name, result)
        if name in _RANKS:
            self._ranks_nodes |= any(tensor.is_floating_point() for tensor in given)
        dependencies = self.dependencies(given)
        if name == "stack":
            self._last_stack = result
        # Relations or layers that were just stacked may by chance be as many as a type's nodes.
        may_be_of_nodes = not self._in_known_layers and not (args and args[0] is self._last_stack)
        if may_be_of_nodes and _is_across_rows(name, args, kwargs, self._counts):
            self.has_unknown_reach = True
            dependencies |= Dependencies(is_graph_wide=dependencies.is_of_graph)
        if name in _SELECTIONS and dependencies.steps and not self._in_known_layers:
            dependencies |= Dependencies(rows_read=self._rows_singled_out(name, args))
        if dependencies is not _BLANK:
            self.mark((result, args[0]) if name == "__setitem__" else result, dependencies)
        return result

    def follow_edges(self, edges: Any) -> None:
        """Say which tensors hold the graph's edges."""
        self._edges |= {id(tensor): tensor for tensor in tensors_in(edges)}
        self.mark(edges, OF_GRAPH)

    def has_edges(self, values: Any) -> bool:
        return any(id(tensor) in self._edges for tensor in tensors_in(values))

    def use_edges(self) -> None:
        """Say that the edges were read, where torch cannot see it."""
        self._reads_edges = True
        self.has_unknown_reach |= not self._in_known_layers

    def enter_known_layer(self, given_the_edges: bool) -> None:
        """Until it is left, the edges are used in a way whose reach is known."""
        self._in_known_layers += 1
        self.has_unknown_reach |= not given_the_edges

    def leave_known_layer(self, outputs: Any) -> None:
        self._in_known_layers -= 1
        # A layer may hand its edges back, with its attention weights.
        self.follow_edges([t for t in tensors_in(outputs) if not t.is_floating_point()])

    def step(self, layer: Any, inputs: Any, outputs: Any) -> None:
        """Record that `layer` passed messages from `inputs` to `outputs`."""
        self._layers.append(layer)
        self.has_unknown_reach |= not self._in_known_layers
        before = self.dependencies(inputs)
        self.mark(outputs, before | Dependencies(before.steps + 1, is_of_graph=True))

    def dependencies(self, values: Any) -> Dependencies:
        """What went into any of these tensors."""
        joined = _BLANK
        for tensor in tensors_in(values):
            known = self._known.get(id(tensor))
            if known is not None and known[0]() is tensor:
                joined |= known[1]
        return joined

    def mark(self, values: Any, dependencies: Dependencies) -> None:
        """Add to what went into each of these tensors."""
        self._most_steps = max(self._most_steps, dependencies.steps)
        for tensor in tensors_in(values):
            self._known[id(tensor)] = weakref.ref(tensor), dependencies | self.dependencies(tensor)

    def finish(self, prediction: torch.Tensor) -> Trace:
        """Let go of the pass's tensors, and say what it did."""
        output = self.dependencies(prediction)
        if not output.steps:  # the trail is lost where a value passes through compiled code
            output |= Dependencies(self._most_steps)
        self._known, self._edges, self._last_stack = {}, {}, None
        return Trace(
            output,
            tuple(self._layers),
            self._reads_edges,
            self.has_unknown_reach,
            self._ranks_nodes,
            frozenset(self._square_sizes),
            self._last_sigmoid,
            prediction.detach().flatten()[:_OUTPUTS_COMPARED].clone(),
        )

    def _note(self, name: str, result: torch.Tensor) -> None:
        if name in _SQUASHES:
            self._last_sigmoid = result
        if result.dtype in _HALVES:
            self.eps = max(self.eps, torch.finfo(result.dtype).eps)
        dense = result.ndim > 1 and result.layout == torch.strided and not result.is_nested
        if dense and result.size(-1) == result.size(-2):
            self._square_sizes.add(result.size(-1))

    def _rows_singled_out(self, name: str, args: Any) -> frozenset[tuple[int, int]]:
        """The rows that `z[30]` or the like reads, unless the graph's own inputs chose them."""
        if name == "__getitem__":
            index = args[1][0] if isinstance(args[1], tuple) and args[1] else args[1]
        else:
            index = args[2] if len(args) == 3 and args[1] == 0 else None
        n_rows = len(args[0]) if args and args[0].ndim else 0
        if n_rows not in self._counts or not n_rows or self.dependencies(index).is_of_graph:
            return frozenset()
        if not isinstance(index, int | list | np.integer | np.ndarray | torch.Tensor):
            return frozenset()
        rows = np.ravel(to_numpy(index))
        if rows.dtype.kind not in "iu" or len(rows) > _FEW_ROWS or len(rows) == n_rows:
            return frozenset()
        return frozenset((row % n_rows, n_rows) for row in rows.tolist())


class ReductionDetector(TorchFunctionMode):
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


@cache
def modes_see_indexing() -> bool:
    """Whether this torch shows `x[0]` to a mode, which old releases such as 2.2 don't."""
    tracer, tensor = Tracer(), torch.zeros(2)
    tracer.mark(tensor, Dependencies(steps=1))
    with tracer:
        part = tensor[0]
    return tracer.dependencies(part).steps == 1
