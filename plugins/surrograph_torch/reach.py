"""How many steps a message travels: counted along the data flow, and measured as a check."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from surrograph import Graph
from surrograph.extend import Flow, Ints, Reach, to_numpy

# Enough of a large graph to find a quiet spot in.
_SEARCHED = 20_000
_SQUASHES = {"sigmoid", "sigmoid_", "special_expit", "softmax"}
_RANKS = {"sort", "argsort", "topk"}


class Watch(TorchFunctionMode):
    """Follows a forward pass, noting how many message-passing steps lie behind each tensor.

    Counting calls would not do: parallel branches and relations each make one.
    """

    def __init__(self) -> None:
        super().__init__()
        self._depths = WeakIdKeyDictionary()
        self._squashed: torch.Tensor | None = None
        self.layers: list[Any] = []
        self.deepest = 0
        self.ranks = False
        self.squares: set[int] = set()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        name = getattr(func, "__name__", "")
        if name in _SQUASHES:
            self._squashed = result
        if isinstance(result, torch.Tensor) and result.layout == torch.strided and result.ndim > 1:
            self.squares |= {result.size(-1)} & {result.size(-2)}
        if name in _RANKS:
            self.ranks |= any(tensor.is_floating_point() for tensor in _tensors((args, kwargs)))
        if depth := self.depth((args, kwargs)):
            self.mark((result, args[0]) if name == "__setitem__" else result, depth)
        return result

    def step(self, layer: Any, inputs: Any, outputs: Any) -> None:
        """Record that `layer` passed messages from `inputs` to `outputs`."""
        self.layers.append(layer)
        self.mark(outputs, self.depth(inputs) + 1)

    def depth(self, values: Any) -> int:
        return max((self._depths.get(tensor, 0) for tensor in _tensors(values)), default=0)

    def mark(self, values: Any, depth: int) -> None:
        self.deepest = max(self.deepest, depth)
        for tensor in _tensors(values):
            self._depths[tensor] = max(depth, self._depths.get(tensor, 0))

    def squashed(self, outputs: Any) -> bool:
        """Whether these numbers came straight out of the last sigmoid or softmax."""
        if self._squashed is None or self._squashed.layout != torch.strided:
            return False
        return bool(np.isin(outputs[:100], to_numpy(self._squashed.double())).all())


@cache
def modes_see_indexing() -> bool:
    """Whether this torch shows `x[0]` to a mode, which old releases such as 2.2 don't."""
    watch, tensor = Watch(), torch.zeros(2)
    watch.mark(tensor, 1)
    with watch:
        part = tensor[0]
    return watch.depth(part) == 1


def _tensors(values: Any) -> Iterator[torch.Tensor]:
    if isinstance(values, torch.Tensor):
        yield values
    elif isinstance(values, Mapping | list | tuple):
        for value in values.values() if isinstance(values, Mapping) else values:
            yield from _tensors(value)


@dataclass(frozen=True)
class Seen:
    """What watching and probing a model showed."""

    reach: Reach
    looks_farther: bool
    ranks: bool


def conclude(layers: Reach, steps: int, spread: int, stopped: bool, ranks: bool) -> Seen:
    """Weigh the `steps` that were counted against the `spread` that was measured."""
    if steps and spread <= steps:
        return Seen(replace(layers, steps=steps, counted=True), False, ranks)
    if stopped:
        return Seen(Reach(max(spread, 1)), False, ranks)
    return Seen(Reach(steps or None), bool(steps), ranks)


def probe_nodes(graph: Graph, flow: Flow) -> list[int]:
    """A node far upstream of a busy one, so that its messages have a long way to go, and others."""
    upstream: Flow = "out" if flow == "out" else "in"
    senders, receivers = graph.edge_index[:: -1 if flow == "out" else 1]
    hub = int(np.bincount(receivers[senders != receivers], minlength=1).argmax())
    rings, seen = [], 0
    for ring in graph.neighbours.rings([hub], upstream):
        rings.append(ring)
        if (seen := seen + len(ring)) > _SEARCHED or len(rings) > 30:
            break
    probes = rings[-1][0], np.bincount(senders).argmax(), rings[len(rings) // 2][-1]
    return list(dict.fromkeys(map(int, probes)))


def measure_spread(
    graph: Graph, probes: Iterable[int], moved_by: Callable[[int], Ints]
) -> tuple[int, bool]:
    """The farthest that changing one node's inputs was felt, and whether it stopped there.

    It has not been seen to stop if it ran out of graph, or crossed to another component.
    """
    farthest, stopped_at = 0, -1
    for probe in probes:
        moved, distance = moved_by(probe), 0
        if not len(moved):
            continue
        for distance, ring in enumerate(graph.neighbours.rings([probe])):
            if not len(moved):
                distance -= 1
                stopped_at = max(stopped_at, distance)
                break
            moved = np.setdiff1d(moved, ring, assume_unique=True)
        farthest = max(farthest, graph.num_nodes if len(moved) else distance)
    return farthest, stopped_at == farthest
