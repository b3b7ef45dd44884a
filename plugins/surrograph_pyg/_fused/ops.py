"""The kinds of message passing that a layer's rule is written in."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from surrograph.extend import to_numpy

from .messages import Aggregate, Attend
from .recorder import Recorder
from .values import NotFusable, Value, version
from .wiring import Wiring

_FORWARD = "source_to_target"


class Ops:
    """Each method takes `x` with one row per node, and returns a tensor of the same shape."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        # Holding each weight tensor keeps its id, which is part of the key, from being reused.
        self._wirings: dict[tuple[Any, ...], tuple[Wiring, Tensor | None]] = {}

    def aggregate(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_weight: Tensor | None = None,
        reduce: str = "sum",
        flow: str = _FORWARD,
    ) -> Tensor:
        """The "sum", "mean", "max" or "min" of the neighbours' rows, each times its weight."""
        with self._recorder.paused():
            if reduce not in ("sum", "mean", "max", "min"):
                raise NotFusable(f"a layer aggregates by {reduce}")
            wiring = self._wiring(x, edge_index, edge_weight, False, 1.0, flow)
            return self._result(x, Aggregate(self._recorder.operand(x), wiring, reduce))

    def convolve(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_weight: Tensor | None = None,
        self_loops: bool = True,
        fill: float = 1.0,
        flow: str = _FORWARD,
    ) -> Tensor:
        """The sum under the weights of PyG's `gcn_norm`. `fill=2` is its `improved=True`."""
        with self._recorder.paused():
            wiring = self._wiring(x, edge_index, edge_weight, self_loops, fill, flow)
            return self._result(x, Aggregate(self._recorder.operand(x), wiring, "symmetric"))

    def attend(
        self,
        x: Tensor,
        edge_index: Tensor,
        keys: Tensor,
        queries: Tensor,
        slope: float = 0.2,
        mix: Tensor | None = None,
        self_loops: bool = True,
        flow: str = _FORWARD,
    ) -> Tensor:
        """Attention over `x`, nodes x heads x channels. `Attend` has the formula."""
        with self._recorder.paused():
            wiring = self._wiring(x, edge_index, None, self_loops, 1.0, flow)
            operands = [self._recorder.operand(tensor) for tensor in (x, keys, queries)]
            return self._result(x, Attend(operands, wiring, slope, mix))

    def _wiring(
        self,
        x: Tensor,
        edge_index: Tensor,
        weight: Tensor | None,
        loops: bool,
        fill: float,
        flow: Any,
    ) -> Wiring:
        recorder = self._recorder
        if edge_index is not recorder.edge_index:
            raise NotFusable("a layer gets other edges than the graph's own edge_index")
        if len(x) != recorder.num_nodes:
            raise NotFusable("a layer's input does not have one row per node")
        if x.dtype not in (torch.float32, torch.float64) or x.layout != torch.strided:
            raise NotFusable(f"a layer's input is not dense float32 or float64, but {x.type()}")
        if recorder.format not in (None, (x.dtype, x.device)):
            raise NotFusable("the layers work in several precisions or on several devices")
        recorder.format = x.dtype, x.device
        if weight is not None and not recorder.is_edge_weight(weight):
            raise NotFusable("a layer's edge weights are not one number per edge from the graph")
        key = (None if weight is None else (id(weight), version(weight)), loops, fill, flow)
        if key not in self._wirings:
            ends = to_numpy(edge_index).astype(np.int64, copy=False)
            weights = None if weight is None else weight.detach().to(x.dtype).view(-1)
            self._wirings[key] = Wiring(ends, len(x), weights, loops, fill, flow), weight
        return self._wirings[key][0]

    def _result(self, like: Tensor, value: Value) -> Tensor:
        # Recording needs only the shape. NaN gives away any use that the recorder cannot see.
        out = like.new_full(like.shape, torch.nan)
        self._recorder.values[out] = value
        return out
