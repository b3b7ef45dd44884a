"""Write down what a forward does with anything that the edges affect."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakTensorKeyDictionary

from .links import End, Pairs
from .narrow import narrowed
from .plan import Program
from .rowwise import LINEAR, Call, RowWise, is_known, linear_parts, tensors_in, translate
from .values import NotFusable, Value, version

# What can be asked of a tensor without learning anything that a deletion changes.
_HARMLESS = {
    "device", "dim", "dtype", "is_contiguous", "is_cuda", "is_floating_point", "is_nested",
    "is_sparse", "layout", "ndim", "requires_grad", "new_zeros", "new_ones", "new_full",
    "new_empty",
}  # fmt: skip
# The same, for a tensor with a row per node. Deletions do change the size of edge data.
_SHAPES = {"__len__", "numel", "shape", "size", "zeros_like", "ones_like", "full_like"}
_MAY_DO_NOTHING = {
    "alpha_dropout", "contiguous", "cpu", "cuda", "double", "dropout", "float", "long", "to",
    "type", "type_as",
}  # fmt: skip
_AUGMENTED = {
    "__iadd__": "add_", "__isub__": "sub_", "__imul__": "mul_", "__itruediv__": "div_",
    "__idiv__": "div_", "__ipow__": "pow_",
}  # fmt: skip


class Recorder(TorchFunctionMode):
    """Sees every torch call, and sorts its tensors into fixed ones, edge data and `values`."""

    def __init__(
        self, edge_index: Tensor, num_nodes: int, edge_data: Sequence[Tensor], pairs: Pairs | None
    ) -> None:
        super().__init__()
        self._pairs = pairs
        self.edge_index, self.num_nodes, self._num_edges = (
            edge_index,
            num_nodes,
            edge_index.shape[1],
        )
        self.values = WeakTensorKeyDictionary()
        self.format: tuple[torch.dtype, torch.device] | None = None
        self.refusal: NotFusable | None = None
        self._edge_data = WeakTensorKeyDictionary(dict.fromkeys(edge_data, True))
        self._paused = False
        # Fixed tensors that the recording relies on, with their versions at the time.
        self._fixed: list[tuple[Tensor, int]] = []
        # By address, the memory that a value was written to: the tensor, and the value's serial.
        self._written: dict[int, tuple[Tensor, int]] = {}

    @contextmanager
    def refusals(self) -> Iterator[None]:
        try:
            yield
        except NotFusable as refusal:
            self.refusal = self.refusal or refusal
            raise

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._paused = True
        try:
            yield
        finally:
            self._paused = False

    def is_edge_weight(self, tensor: Tensor) -> bool:
        return tensor in self._edge_data and tensor.numel() == self._num_edges

    def operand(self, tensor: Tensor) -> Value | Tensor:
        """The value that `tensor` stands for, or itself if it is fixed."""
        self._require_current(tensor)
        if tensor in self.values:
            return self.values[tensor]
        if tensor in self._edge_data or tensor is self.edge_index:
            raise NotFusable("the model mixes edge data with node features outside its layers")
        self._fixed.append((tensor, version(tensor)))
        return tensor

    def finish(self, output: Any) -> Program:
        if self.refusal:
            raise self.refusal
        if not isinstance(output, Tensor) or output not in self.values or self.format is None:
            raise NotFusable("the output was not seen to come from a supported layer")
        self._require_current(output)
        if any(version(tensor) != seen for tensor, seen in self._fixed):
            raise NotFusable("the model overwrites a tensor that an earlier step has used")
        if self._pairs and len(output) != self._pairs.count:
            raise NotFusable("the output does not have one row per pair")
        program = Program(self.values[output], self.num_nodes, *self.format, bool(self._pairs))
        fixed = [x for value in program.values for x in value.operands if isinstance(x, Tensor)]
        if any(tensor.sum().isnan() for tensor in fixed):
            raise NotFusable("the features hold NaN, or part of the model is compiled")
        return program

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        name = getattr(func, "__name__", "")
        if name == "__get__":
            name = func.__self__.__name__  # type: ignore[attr-defined]
        if self._paused or name in _HARMLESS:
            return func(*args, **kwargs)
        tensors = tensors_in((args, kwargs))
        with self.refusals():
            for tensor in tensors:
                self._require_current(tensor)
            varies = any(tensor in self.values for tensor in tensors)
            per_edge = any(x is self.edge_index or x in self._edge_data for x in tensors)
            per_pair = self._pairs is not None and any(map(self._pairs.holds, tensors))
            if not per_edge and (not (varies or per_pair) or name in _SHAPES):
                return func(*args, **kwargs)
            if "dropout" in name and kwargs.get("training") and kwargs.get("p"):
                raise NotFusable("the model applies dropout in eval mode")
            if name in _MAY_DO_NOTHING and args and func(*args, **kwargs) is args[0]:
                return args[0]
            call = Call(name, func, args, dict(kwargs), self.values.__contains__, self.num_nodes)
            if per_pair:
                return self._on_pairs(call)
            if per_edge and not varies:
                return self._on_edges(call, tensors)
            return self._on_rows(call, tensors)

    def _on_edges(self, call: Call, tensors: list[Tensor]) -> Any:
        """Edge data may be transformed edge by edge: the survivors then get the same numbers."""
        if any(tensor is self.edge_index for tensor in tensors) or not is_known(call.name):
            raise NotFusable(f"the model reads its edges outside a supported layer, by {call.name}")
        call.varies, call.num_rows = self._edge_data.__contains__, self._num_edges
        result = call.function(*call.args, **call.kwargs)
        operands, _ = translate(call, result)
        call.require(all(map(call.varies, operands)))
        self._edge_data.update(dict.fromkeys(tensors_in(result), True))
        return result

    def _on_pairs(self, call: Call) -> Any:
        assert self._pairs is not None
        if call.args and call.args[0] is self._pairs.tensor:
            return self._pairs.split(call)
        end, nodes = self._pairs.end_picked(call), call.args[0]
        call.require(len(nodes) == self.num_nodes)
        result = call.function(*call.args, **call.kwargs)
        self.values[result] = End(self.operand(nodes), end, self.num_nodes)
        return result

    def _on_rows(self, call: Call, tensors: list[Tensor]) -> Any:
        call.num_rows = len(next(filter(call.varies, tensors)))
        target = _take_out_of_place(call)
        if not is_known(call.name) or call.kwargs.pop("out", None) is not None:
            raise NotFusable(f"the model applies {call.name} to the output of a layer")
        # Refused before the call, which would update the running statistics.
        if call.name == "batch_norm" and call.get(5, "training"):
            raise NotFusable("a batch norm takes its statistics from the whole graph")
        known = {id(tensor): self.operand(tensor) for tensor in tensors}
        result = call.function(*call.args, **call.kwargs)
        per_row, replay = translate(call, result)
        operands = [known[id(tensor)] for tensor in per_row]
        # What is fixed for the stand-in pairs says nothing about other pairs.
        call.require(call.num_rows == self.num_nodes or all(map(call.varies, per_row)))
        if not isinstance(result, Tensor):
            for place, part in enumerate(result):
                self.values[part] = RowWise(operands, part.shape[1:], partial(_pick, replay, place))
            return result
        value = None
        if call.name in LINEAR:
            x, weight, bias = linear_parts(call)
            value = narrowed(self.values[x], weight, bias)
        plus = call.name in ("add", "__add__") and len(operands) == 2 and not call.kwargs
        value = value or RowWise(operands, result.shape[1:], replay, "plus" if plus else "")
        if target is not None:
            # The write is only noted: the target may be the user's own data.
            call.require(target.dtype == result.dtype)
            self._written[target.untyped_storage().data_ptr()] = target, value.serial
            result = target
        self.values[result] = value
        return result

    def _require_current(self, tensor: Tensor) -> None:
        """Refuse a tensor whose memory has since been written to through another view."""
        if self._written and tensor.layout == torch.strided:
            _, serial = self._written.get(tensor.untyped_storage().data_ptr(), (None, -1))
            if serial > (self.values[tensor].serial if tensor in self.values else -1):
                raise NotFusable("the model writes to a tensor through a view of it")


def _take_out_of_place(call: Call) -> Tensor | None:
    """Turn an in-place call into its plain form, and return the tensor that it would write to."""
    name = _AUGMENTED.get(call.name, call.name)
    if call.kwargs.get("inplace"):
        call.kwargs["inplace"] = False
    elif name.endswith("_") and is_known(name[:-1]):
        call.name = name[:-1]
        call.function = getattr(Tensor, call.name, None) or getattr(torch.nn.functional, call.name)
    else:
        return None
    return call.args[0]


def _pick(function: Callable[..., Any], place: int, *inputs: Tensor) -> Tensor:
    return function(*inputs)[place]
