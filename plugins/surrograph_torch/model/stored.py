"""What a model holds besides its weights, such as a cache or a copy of the graph's edges."""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from surrograph import Graph
from surrograph.extend import to_numpy
from surrograph_torch.arrays import Ints
from surrograph_torch.model.fingerprints import plain
from surrograph_torch.model.state import TORCH_OWN
from surrograph_torch.tensors import tensors_in

_SETTINGS = frozenset({bool, int, float, str, type(None)})
_DICTS = frozenset({dict, OrderedDict})


@dataclass(frozen=True, eq=False)
class Stored:
    """An attribute, a buffer or an entry of a dict, with a tensor or several in it."""

    store: dict[Any, Any]
    key: Any
    value: Any

    @property
    def name(self) -> str:
        return str(self.key)

    def ways_to_empty(self) -> list[Callable[[], object]]:
        """How a cache may have looked before its first use."""
        blank = type(self.value) if type(self.value) in (dict, list) else lambda: None
        return [
            lambda: self.store.update({self.key: blank()}),
            lambda: self.store.update({self.key: None}),
            lambda: self.store.pop(self.key, None),
        ]


def stored_by(layers: Sequence[torch.nn.Module], parts: Sequence[Any]) -> list[Stored]:
    """What the layers hold, and the other objects and dicts that the call refers to."""
    stores: list[dict[Any, Any]] = []
    for layer in layers:
        # torch's own layers know nothing of graphs.
        if not type(layer).__module__.startswith(("torch.nn", "torch.jit")):
            stores += [vars(layer), layer._buffers]
    for part in parts:
        if torch.is_tensor(part):
            stores.append({f"a tensor of shape {tuple(part.shape)}": part})
        elif not callable(part):
            stores.append(part if isinstance(part, dict) else getattr(part, "__dict__", {}))
    stored = []
    for store in stores:
        for key, value in store.items():
            # Most of a layer's attributes are settings, or torch's own empty dicts of hooks.
            if (
                key in TORCH_OWN
                or type(value) in _SETTINGS
                or (type(value) in _DICTS and not value)
            ):
                continue
            if any(not isinstance(tensor, torch.nn.Parameter) for tensor in _tensors(value)):
                stored.append(Stored(store, key, value))
    return stored


def fits_graph(stored: Stored, graph: Graph) -> bool:
    """Whether some axis could run over the graph's nodes or edges, with or without self-loops."""
    nodes, edges = graph.schema.node_counts, graph.schema.edge_counts
    sizes = {*nodes, *edges, graph.num_nodes, *(n + m for n in nodes for m in edges)} - {0, 1}
    return any(sizes.intersection(tensor.shape) for tensor in tensors_in(stored.value))


def is_made_of_edges(stored: Stored, graph: Graph) -> bool:
    """Whether it lists the graph's own edges, or has an entry for just those, loops aside."""
    of_graph = _codes(graph.edge_index, graph.num_nodes)
    return bool(len(of_graph)) and any(
        np.array_equal(_codes(ends, graph.num_nodes), of_graph)
        for tensor in tensors_in(stored.value)
        for ends in _as_edges(plain(tensor).detach().cpu(), graph.num_nodes)
    )


def _tensors(value: Any) -> list[torch.Tensor]:
    # A long container is a vocabulary or a log, and slow to search.
    if isinstance(value, dict | list | tuple) and len(value) > 64:
        return []
    return tensors_in(value)


def _as_edges(tensor: torch.Tensor, n_nodes: int) -> Iterator[Ints]:
    """The edge lists that this tensor may stand for."""
    if tensor.shape[-2:] == (n_nodes, n_nodes):
        entries = tensor.to_sparse_coo().coalesce()
        ends = to_numpy(entries.indices()[-2:])
    elif tensor.ndim == 2 and len(tensor) == 2 and not tensor.is_floating_point():
        ends = to_numpy(tensor).astype(np.int64)
    else:
        return
    yield from (ends, ends[::-1])


def _codes(ends: Ints, n_nodes: int) -> Ints:
    source, target = ends
    return np.unique((source * n_nodes + target)[source != target])
