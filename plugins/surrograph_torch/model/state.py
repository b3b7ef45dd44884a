"""What a model's calls may change in it, saved so that it can be put back."""

from collections.abc import Iterable
from operator import is_
from typing import Any

import torch
from torch import nn

TORCH_OWN = frozenset(vars(nn.Module()))
# Larger tensors and containers are seldom written to, and are not worth a copy in every session.
_SMALL = 1 << 16
_LOOKED_INTO = 32
_UNCHANGING = {bool, int, float, str, tuple, type(None)}


class Snapshot:
    """The attributes of some layers and helpers, with the tensors and containers among them.

    Large ones are saved only if `thorough`. Copies in `earlier` that are still good are shared.
    """

    def __init__(
        self, holders: Iterable[Any], thorough: bool, earlier: "Snapshot | None" = None
    ) -> None:
        # Whether more than attributes had to be put back, as with a memory of events.
        self.was_written = False
        self.tensors: dict[int, tuple[torch.Tensor, int, torch.Tensor]] = {}
        self._thorough, self._earlier = thorough, {} if earlier is None else earlier.tensors
        # The live objects, and a shallow copy of each.
        self._attributes: tuple[list[Any], list[Any]] = [], []
        self._containers: tuple[list[Any], list[Any]] = [], []
        self._scripted: list[tuple[Any, str, Any]] = []
        for holder in holders:
            if isinstance(holder, torch.jit.ScriptModule):
                self._save_scripted(holder)
            elif isinstance(holder, nn.Module):
                self._save_layer(holder)
            else:
                self._save(holder, 1)

    def restore(self, compare: bool) -> None:
        """With `compare`, writes that torch does not count (through `.data`) are found too."""
        if compare or not _look_equal(*self._attributes):
            for state, saved in zip(*self._attributes, strict=True):
                _refill(state, saved)
        if not _look_equal(*self._containers):
            for container, saved in zip(*self._containers, strict=True):
                # A list of numbers is someone's log of the calls, which they will want to read.
                if _differs(container, saved) and (_has_tensors(container) or _has_tensors(saved)):
                    _refill(container, saved)
                    self.was_written = True
        for layer, name, value in self._scripted:
            setattr(layer, name, value)
        for key, (tensor, version, copy) in self.tensors.items():
            if tensor._version != version or (compare and not _same_bits(tensor, copy)):
                if tensor.shape == copy.shape:
                    tensor.detach().copy_(copy)
                else:
                    tensor.data = copy.clone()
                self.tensors[key], self.was_written = (tensor, tensor._version, copy), True

    def _save_layer(self, layer: nn.Module) -> None:
        state = vars(layer)
        _keep(self._attributes, state)
        _keep(self._attributes, layer._buffers)
        for buffer in layer._buffers.values():
            self._save(buffer, 0)
        for name in state.keys() - TORCH_OWN:
            if type(state[name]) not in _UNCHANGING and not name.endswith("_hooks"):
                # A library's private objects can lead anywhere, such as to a whole trainer.
                self._save(state[name], int(not name.startswith("_")))

    def _save_scripted(self, layer: Any) -> None:
        for name in scripted_attributes(layer):
            self._scripted.append((layer, name, value := getattr(layer, name)))
            self._save(value, 0)

    def _save(self, value: Any, depth: int) -> None:
        if type(value) is torch.Tensor:
            self._save_tensor(value)
        elif isinstance(value, dict | list):
            if self._thorough or len(value) <= _LOOKED_INTO:
                _keep(self._containers, value)
            if depth and len(value) <= _LOOKED_INTO:
                for item in _items(value):
                    self._save(item, 0)
        elif depth and not callable(value) and _has_tensors(getattr(value, "__dict__", ())):
            _keep(self._attributes, vars(value))
            for item in vars(value).values():
                self._save(item, 0)

    def _save_tensor(self, tensor: torch.Tensor) -> None:
        if tensor.layout != torch.strided or tensor.is_inference() or tensor.is_meta:
            return
        if self._thorough or tensor.numel() <= _SMALL:
            known = self._earlier.get(id(tensor))
            good = known is not None and known[1] == tensor._version
            copy = known[2] if known and good else tensor.detach().clone()
            self.tensors[id(tensor)] = tensor, tensor._version, copy


def scripted_attributes(layer: Any) -> list[str]:
    """Those that can be set. They live outside Python, and can only be asked for by name."""
    listed = layer._concrete_type.get_attributes() if hasattr(layer, "_concrete_type") else {}
    usual = ("training", "cached", "_cached_edge_index", "_cached_adj_t", "_cached_x", "_cached_h")
    names = {*usual, *(name for name in listed if "cache" in name), *layer._buffers.keys()}
    return [name for name in names if layer._c.hasattr(name)]


def holds_tensors(value: Any) -> bool:
    if isinstance(value, tuple):
        return any(map(holds_tensors, value))
    # torch_sparse's matrix is no Tensor.
    return isinstance(value, torch.Tensor) or type(value).__name__ == "SparseTensor"


def _keep(saved: tuple[list[Any], list[Any]], container: Any) -> None:
    saved[0].append(container)
    saved[1].append(container.copy())


def _look_equal(live: list[Any], saved: list[Any]) -> bool:
    """Quick, as Python compares only the values that are not the very same objects."""
    try:
        return live == saved
    except Exception:  # a model's attribute may raise anything when compared, as tensors do
        return False


def _items(container: Any) -> Any:
    return container.values() if isinstance(container, dict) else container


def _has_tensors(container: Any) -> bool:
    return isinstance(container, dict | list) and any(map(holds_tensors, _items(container)))


def _differs(container: Any, saved: Any) -> bool:
    return len(container) != len(saved) or not all(map(is_, _items(container), _items(saved)))


def _refill(container: Any, saved: Any) -> None:
    if isinstance(container, list):
        container[:] = saved
        return
    container.update(saved)
    if len(container) > len(saved):
        for name in container.keys() - saved.keys():
            del container[name]


def _same_bits(tensor: torch.Tensor, copy: torch.Tensor) -> bool:
    if tensor.shape != copy.shape:
        return False
    return torch.equal(tensor, copy) or bool(((tensor == copy) | (copy != copy)).all())
