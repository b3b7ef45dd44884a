"""A second device that computes on the CPU, under an accelerator's rules.

Tensors of two devices may not meet, an index out of range is counted as fatal, and float64 can be
taken away, as on Apple's MPS. Importing this patches torch, so it needs a process of its own.
"""

import contextlib
import copy

import torch
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from surrograph_torch.fused import recorder, standins

_setup_privateuseone_for_python_backend("sim")
DEVICE, CPU, aten = torch.device("sim", 0), torch.device("cpu"), torch.ops.aten
# These take an index that is on the CPU, as they do on CUDA.
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
without_dispatch = torch._C._DisableTorchDispatch


class Rules:
    has_float64 = True
    fatal_errors = []  # noqa: RUF012 - one list for the process


def is_on_device(value):
    return isinstance(value, torch.Tensor) and "contents" in vars(value)


def contents(value):
    return value.contents if is_on_device(value) else value


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, tensor):
        if tensor.dtype == torch.float64 and not Rules.has_float64:
            raise TypeError("This device has no float64.")
        wrapper = torch.Tensor._make_wrapper_subclass(
            cls,
            tensor.shape,
            strides=tensor.stride(),
            storage_offset=tensor.storage_offset(),
            dtype=tensor.dtype,
            device=DEVICE,
        )
        wrapper.contents = tensor
        return wrapper

    def __repr__(self):
        return f"OnDevice({self.contents})"

    def __deepcopy__(self, memo):
        twin = OnDevice(self.contents.clone())
        is_weight = isinstance(self, torch.nn.Parameter)
        return torch.nn.Parameter(twin, self.requires_grad) if is_weight else twin

    def tolist(self):
        return self.contents.tolist()

    def data_ptr(self):
        return self.contents.data_ptr()

    def untyped_storage(self):
        return self.contents.untyped_storage()

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if torch.is_tensor(leaf)]
        exempt = tree_leaves(args[1]) if func.overloadpacket in INDEXING else []
        strays = [t for t in tensors if t.ndim and not is_on_device(t)]
        if func is not aten.copy_.default and set(map(id, strays)) - set(map(id, exempt)):
            raise RuntimeError(f"Expected all tensors to be on the same device ({func})")
        goes_to_cpu = kwargs.get("device") is not None and torch.device(kwargs["device"]) == CPU
        if kwargs.get("device") is not None:
            kwargs["device"] = CPU
        try:
            result = func(*tree_map(contents, args), **tree_map(contents, kwargs))
        except (IndexError, RuntimeError) as error:
            if "out of" in str(error) and "imension out of range" not in str(error):
                Rules.fatal_errors.append(f"{func}: {error}")
            raise
        written = {id(contents(t)): t for t in tensors} if func._schema.is_mutable else {}

        def wrapped(value):
            if not torch.is_tensor(value) or goes_to_cpu:
                return value
            if (own := written.get(id(value))) is None:
                return OnDevice(value)
            if is_on_device(own) and (own.shape, own.stride()) != (value.shape, value.stride()):
                with without_dispatch():
                    own.data = OnDevice(value)
            return own

        return tree_map(wrapped, result)


def moved(value):
    """A copy of a model or graph on the device."""
    return copy.deepcopy(value).to(DEVICE)


def _register_kernels(library):
    def factory(op):
        def make(*args, pin_memory=None, **kwargs):
            return OnDevice(op(*args, **kwargs | {"device": CPU}))

        library.impl(op, make, "PrivateUse1")

    def copy_from(source, target, non_blocking=False):
        contents(target).copy_(contents(source))
        return target

    factory(aten.empty.memory_format)
    for op in (aten.arange.start, aten.arange.start_step, aten.eye.m):
        factory(op)
    for name in ("empty_strided", "arange", "eye", "full", "zeros", "ones", "scalar_tensor"):
        factory(getattr(aten, name).default)
    library.impl("_copy_from", copy_from, "PrivateUse1")


def _let_the_recorder_in():
    """On a real device tensors are plain ones. Here the recorder must take a subclass for those."""
    adopt, clear, run = standins.Stage.adopt, standins.Stage.clear, recorder.Recorder.run
    address = recorder._address

    def adopting(stage, tensor, *rest):
        if type(tensor) is OnDevice:
            vars(stage).setdefault("borrowed", []).append((tensor, tensor.contents))
            tensor.__class__ = torch.Tensor
        return adopt(stage, tensor, *rest)

    def clearing(stage):
        clear(stage)
        for tensor, inside in vars(stage).pop("borrowed", []):
            tensor.__class__, tensor.contents = OnDevice, inside

    def running(self, call):
        self._tripwire = contextlib.nullcontext()
        return run(self, call)

    standins.StandIn.__torch_dispatch__ = classmethod(OnDevice.__torch_dispatch__.__func__)
    standins.Stage.adopt, standins.Stage.clear, recorder.Recorder.run = adopting, clearing, running
    recorder._PLAIN += (OnDevice,)
    recorder._address = lambda tensor: address(contents(tensor))
    torch._C._DisableTorchDispatch = contextlib.nullcontext


torch.sim.get_amp_supported_dtype = lambda: [torch.float16, torch.bfloat16]
torch.sim.get_rng_state, torch.sim.set_rng_state = lambda *_: torch.get_rng_state(), lambda *_: None
torch.__future__.set_overwrite_module_params_on_conversion(True)
torch.inference_mode = lambda mode=True: torch.no_grad()
_register_kernels(LIBRARY := torch.library.Library("aten", "IMPL"))
_let_the_recorder_in()
