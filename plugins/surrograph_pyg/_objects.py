"""The graph objects that a model is handed: the user's own, and others of its class."""

import copy
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from typing import Any

import torch
from torch_geometric.data import Batch

from surrograph.extend import agrees
from surrograph_torch import Input
from surrograph_torch.arrays import Outputs
from surrograph_torch.inputs.copies import is_frame
from surrograph_torch.model.model import model_may_fail

# A batch vector may send a layer down another branch, which rounds in another way.
_ALIKE = 1e-4
# By name, then by the key of the store; that of an untyped graph is None.
Named = dict[str, dict[Any, Any]]


class Objects:
    """Makes graphs like `data`. In a batch of one, a string is in a list."""

    def __init__(self, data: Any, device: torch.device) -> None:
        self._data, self._device = data, device

    def original(self, copied: Callable[[Any], Any], given: Collection[str], as_batch: bool) -> Any:
        """The user's own graph, with `copied` values for the attributes that are `given`."""
        graph = copy.copy(self._data)
        for store in graph.stores:
            for name, value in list(store.items()):
                store[name] = copied(value) if name in given else None
        # A batch holds plain numbers as tensors, which PyG makes on the CPU.
        return Batch.from_data_list([graph]).to(self._device) if as_batch else graph

    def built(self, named: Named, n_graphs: int, as_batch: bool) -> Any:
        data = copy.copy(self._blank_batch if as_batch else self._blank)
        put(data, named, n_graphs)
        return data

    def as_in_batch(self, name: str, home: Any, value: Any, n_copies: int) -> Any:
        """What PyG makes of so many graphs that each have this value."""
        if isinstance(value, torch.Tensor):
            if value.layout != torch.strided:
                return value
            axis = self._data.__cat_dim__(name, value, store_of(self._data, home))
            value = value[None] if axis is None or not value.ndim else value
            return value if n_copies == 1 else torch.cat([value] * n_copies, axis or 0)
        if isinstance(value, int | float):
            return torch.tensor([value] * n_copies, device=self._device)
        if isinstance(value, Mapping):
            return {key: self.as_in_batch(key, home, item, n_copies) for key, item in value.items()}
        if isinstance(value, list | tuple) and value and isinstance(value[0], torch.Tensor):
            return [self.as_in_batch(name, home, item, n_copies) for item in value]
        return value if is_frame(value) else [value] * n_copies

    def changes_in_batch(self, item: Input) -> bool:
        return self.as_in_batch(item.name, item.home, item.value, 1) is not item.value

    @cached_property
    def _blank(self) -> Any:
        blank = copy.copy(self._data)
        for store in blank.stores:
            for name in list(store):
                del store[name]
            # A batch's record of where its graphs lie would be wrong after a deletion.
            for name in ("_slice_dict", "_inc_dict", "_num_nodes"):
                vars(store).pop(name, None)
        return blank

    @cached_property
    def _blank_batch(self) -> Any:
        return Batch(_base_cls=type(self._data)).stores_as(self._data)


def store_of(data: Any, key: Any) -> Any:
    return data.stores[0] if key is None else data[key]


def meant_form(output: Callable[[bool, bool], Outputs], usual: bool, rows: Outputs) -> bool | None:
    """Whether the model is meant to get its graph as a batch; None if both forms fit, and differ.

    `output(as_batch, other_text)` is its answer, which is `rows` in the `usual` form. Only in the
    form that it was written for does it notice what the strings say.
    """
    answers = {usual: rows}
    with model_may_fail():  # it may take the usual form only
        answers[not usual] = output(not usual, False)
    if len(answers) == 1 or agrees(answers[not usual], rows, _ALIKE):
        return usual

    def notices(form: bool) -> bool:
        with model_may_fail():
            return not agrees(output(form, True), answers[form], _ALIKE)
        return True

    noticed = list(filter(notices, answers))
    return noticed[0] if len(noticed) == 1 else None


def with_other_text(value: Any) -> Any:
    """The same with other text in every string."""
    if isinstance(value, str):
        return "?" * len(value)
    if type(value) is dict:
        return {key: with_other_text(item) for key, item in value.items()}
    return type(value)(map(with_other_text, value)) if type(value) in (list, tuple) else value


def put(data: Any, named: Named, n_graphs: int) -> None:
    """Store these values in a graph, with what goes with a batch vector."""
    for name, by_store in named.items():
        for key, value in by_store.items():
            store = store_of(data, key)
            store._mapping[name] = value  # which, unlike the store itself, keeps a None
            if name == "batch":
                sizes = value.bincount(minlength=n_graphs)
                store["ptr"] = torch.nn.functional.pad(sizes.cumsum(0), (1, 0))
    if isinstance(data, Batch):
        data._num_graphs = n_graphs
    elif "batch" in named and not hasattr(type(data), "num_graphs"):
        data.num_graphs = n_graphs
