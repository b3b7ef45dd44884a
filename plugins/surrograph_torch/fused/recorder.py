"""Follow a forward, and write down what it does with anything that deletions change.

Calls on other tensors simply run. Calls on stand-ins never do, so no message is passed and no
tensor of the user's is written to.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from surrograph_torch.fused.ir.algebra import cast
from surrograph_torch.fused.ir.forms import Form, Matrix, Opaque
from surrograph_torch.fused.ir.values import Value, widened
from surrograph_torch.fused.ops.calls import TorchCall, changed, leaves
from surrograph_torch.fused.ops.rowwise import ELEMENTWISE
from surrograph_torch.fused.ops.shapes import CASTS
from surrograph_torch.fused.ops.translation import translate
from surrograph_torch.fused.standins import Count, Stage, StandIn

# What can be asked of a tensor without learning anything that a deletion changes.
_HARMLESS = {
    "device", "dtype", "element_size", "get_device", "grad_fn", "is_complex", "is_contiguous",
    "is_cpu", "is_cuda", "is_floating_point", "is_nested", "is_pinned", "is_quantized",
    "requires_grad",
}  # fmt: skip
_READS = {
    "__array__", "__bool__", "__contains__", "__dlpack__", "__float__", "__index__", "__int__",
    "allclose", "equal", "item", "numpy", "tolist",
}  # fmt: skip
_SYNONYMS = {
    "__eq__": "eq", "__matmul__": "matmul", "__pow__": "pow", "__truediv__": "div",
    "true_divide": "div", "true_divide_": "div_", "concat": "cat", "concatenate": "cat",
    "__iadd__": "add_", "__isub__": "sub_", "__imul__": "mul_", "__itruediv__": "div_",
    "__idiv__": "div_", "__ipow__": "pow_", "__iand__": "bitwise_and_", "__ior__": "bitwise_or_",
}  # fmt: skip
_NUMPY_KEYWORDS = {"axis": "dim", "keepdims": "keepdim"}
# What surely returns new memory. Anything else is taken to be a view of its first stand-in.
_COPIES = {
    *ELEMENTWISE, "batch_norm", "bmm", "cat", "clone", "embedding", "index_add", "index_select",
    "layer_norm", "linear", "log_softmax", "matmul", "mean", "mm", "normalize", "scatter_add",
    "softmax", "stack", "sum", "_sparse_mm",
}  # fmt: skip
# These return the very tensor that they were given, if it already has the type.
_CONVERSIONS = set(CASTS) - {"clone", "contiguous", "data", "detach"}
_PLAIN = (Tensor, torch.nn.Parameter, StandIn)


class Recorder(TorchFunctionMode):
    def __init__(self, stage: Stage) -> None:
        super().__init__()
        self._stage, self._tripwire = stage, _CompiledCodeGuard(stage)
        # Plain tensors that the recording relies on, with their versions at the time.
        self._relied: list[tuple[Tensor, int]] = []
        # The addresses of plain memory that the model takes to hold a stand-in's numbers.
        self._written: set[int] = set()

    def run(self, forward: Callable[[], Any]) -> Any:
        with self._tripwire, self:
            output = forward()
        if self._stage.refusal:
            raise self._stage.refusal
        if any(_version(tensor) != version for tensor, version in self._relied):
            self._stage.refuse("the model overwrites a tensor that an earlier step has used")
        return output

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name == "__get__":
            name = func.__self__.__name__
        if name in _HARMLESS:
            return func(*args, **kwargs)
        items = list(leaves((*args, *kwargs.values())))
        if not all(type(item) in _PLAIN for item in items if isinstance(item, Tensor)):
            if any(isinstance(item, StandIn | Count) for item in items):
                self._stage.refuse(f"the model gives {name} a special kind of tensor")
            return func(*args, **kwargs)
        with torch._C._DisableTorchDispatch():
            return self._call(_SYNONYMS.get(name, name), func, args, kwargs)

    def _call(self, name: str, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        items = list(leaves((*args, *kwargs.values())))
        recorded = any(isinstance(item, StandIn | Count) for item in items)
        if recorded and args and (plainer := _made_alike(name, args, kwargs)):
            return self._call(*plainer)
        plain = [x for x in items if isinstance(x, Tensor) and not isinstance(x, StandIn)]
        if self._written and not self._written.isdisjoint(map(_address, plain)):
            self._stage.refuse("the model writes to a tensor through a view of it")
        if not recorded:
            return func(*args, **kwargs)
        if name == "numel":
            return args[0].numel()
        if name == "__format__":
            return repr(args[0])
        if name.endswith("dropout"):
            given = dict(zip(("input", "p", "training"), args, strict=False)) | kwargs
            if given.get("training", given.get("train")) and given.get("p"):
                self._stage.refuse("the model applies dropout in eval mode")
            return args[0]
        self._relied += [(tensor, _version(tensor)) for tensor in plain]
        return self._record(name, func, args, dict(kwargs), items)

    def _record(self, name: str, func: Any, args: Any, kwargs: Any, items: list[Any]) -> Any:
        stage, target = self._stage, kwargs.pop("out", None)
        if name == "__setitem__" or kwargs.pop("inplace", False):
            target = args[0]
        elif name.endswith("_") and not name.endswith("__"):
            name, target = name[:-1], args[0] if args else kwargs["input"]
            homes = (Tensor, torch.nn.functional)
            func = next((getattr(home, name) for home in homes if hasattr(home, name)), None)
        forms, named = changed((args, kwargs), lambda x: stage.read(x) if _is_stand_in(x) else x)
        named = {_NUMPY_KEYWORDS.get(key, key): item for key, item in named.items()}
        call = TorchCall(name, func, forms, named, stage.spaces)
        if name in _READS:
            known = (item.reason for item in call.items() if isinstance(item, Opaque))
            stage.refuse(next(known, f"the model reads what deletions change, by {name}"))
        if name == "data":
            call.function = Tensor.detach
        result = translate(call)
        if target is not None:
            self._write(target, result)
            return None if name == "__setitem__" else target
        if name in _CONVERSIONS and result is call.args[0]:
            return args[0]
        picks = name == "__getitem__" and any(isinstance(item, Tensor) for item in items[1:])
        source = None if picks or name in _COPIES else next(filter(_is_stand_in, items), None)
        if isinstance(result, tuple | list):
            return type(result)([stage.stand_in(form, source) for form in result])
        return result if isinstance(result, Tensor) else stage.stand_in(result, source)

    def _write(self, target: Any, form: Form) -> None:
        """The write is only noted: the target may be the user's own data."""
        stage = self._stage
        if isinstance(form, Value):
            form = cast(form, widened(target.dtype))
        if not isinstance(target, StandIn):
            self._written.add(_address(target))
            stage.adopt(target, form)
        elif not (isinstance(form, Matrix) and form is target.form):
            stage.write(target, form)


def _made_alike(name: str, args: Any, kwargs: dict[str, Any]) -> Any:
    """A call that asks a stand-in only for its shape or type, in a form without it; or None."""
    first, other = args[0], args[-1]
    if isinstance(first, Tensor) and (name.startswith("new_") or name.endswith("_like")):
        kind = name.removeprefix("new_").removesuffix("_like")
        if kind in ("empty", "full", "ones", "zeros", "tensor"):
            kept = {"dtype": first.dtype, "device": first.device}
            kept |= {key: item for key, item in kwargs.items() if item is not None}
            kept.pop("memory_format", None)
            shape = (first.shape,) if name.endswith("_like") else ()
            return kind, getattr(torch, kind), (*shape, *args[1:]), kept
    if len(args) == 2 and isinstance(other, Tensor) and StandIn in (type(first), type(other)):
        if name in ("expand_as", "reshape_as", "view_as"):
            return name[:-3], getattr(Tensor, name[:-3]), (first, other.shape), {}
        if name in ("to", "type_as"):
            return "to", Tensor.to, (first, other.device, other.dtype), kwargs
    return None


def _is_stand_in(item: Any) -> bool:
    return isinstance(item, StandIn)


def _address(tensor: Tensor) -> int:
    """Where its memory lies. A tensor that has none is unlike any other."""
    has_memory = tensor.layout == torch.strided and tensor.numel()
    return tensor.untyped_storage().data_ptr() if has_memory else -id(tensor)


def _version(tensor: Tensor) -> int:
    """How often `tensor` has been written to. Inference tensors keep no count."""
    return 0 if tensor.is_inference() else tensor._version


class _CompiledCodeGuard(TorchDispatchMode):
    """Sees the operations of compiled code, which pass the recorder by."""

    def __init__(self, stage: Stage) -> None:
        super().__init__()
        self._stage = stage

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if any(map(_is_stand_in, leaves((*args, *(kwargs or {}).values())))):
            self._stage.refuse("part of the model is compiled")
        return func(*args, **(kwargs or {}))
