"""From the arguments of a PyG `Explainer` call to a graph, a way to call the model, and targets."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch_geometric.data import Data, HeteroData

from surrograph.extend import unknown
from surrograph_pyg._attributes import kind_of

_PAIRS = ("edge_label_index", "edge_label_index_dict")
_BATCH = ("batch", "batch_dict")
# Counts per hop would be stale after a deletion, and the model is exact without them.
_STALE = ("num_sampled_nodes_per_hop", "num_sampled_edges_per_hop")


@dataclass(frozen=True)
class Forward:
    """Calls `model(x, edge_index, **kwargs)` with the values that a perturbed graph holds."""

    held: Mapping[str, bool]  # the arguments that are in the graph, and whether each is by type
    fixed: Mapping[str, Any]
    pairs_name: str | None
    pairs_key: Any
    counts_graphs: bool

    def __call__(self, model: Any, graph: Any, pairs: Any = None) -> Any:
        given = {
            name: graph.collect(name.removesuffix("_dict")) if typed else graph[name]
            for name, typed in self.held.items()
        }
        if self.pairs_name is not None:
            given[self.pairs_name] = pairs if self.pairs_key is None else {self.pairs_key: pairs}
        if self.counts_graphs:
            given["batch_size"] = graph.num_graphs
        return model(given.pop("x"), given.pop("edge_index"), **given, **self.fixed)


@dataclass(frozen=True)
class Arguments:
    """`graph` holds every tensor, and `batch` says which of its graphs each node is in."""

    graph: Any
    forward: Forward
    pairs: Any
    batch: Mapping[Any, torch.Tensor]

    def part(self, number: int) -> tuple[Any, dict[Any, torch.Tensor]]:
        """One graph of a batch, and the positions of its nodes and edges by type."""
        if not self.batch:
            return self.graph, {}
        inside = {key: batch == number for key, batch in self.batch.items()}
        part, places = self.graph.__copy__(), {}
        for old, new in zip(self.graph.stores, part.stores, strict=True):
            counts = [None, None]
            if "x" in old:
                counts[0], places["node", old._key] = (
                    old.num_nodes,
                    inside[old._key].nonzero()[:, 0],
                )
            if "edge_index" in old:
                ends = (None, None) if old._key is None else old._key[::2]
                rows = inside[ends[0]][old.edge_index[0]].nonzero()[:, 0]
                counts[1], places["edge", old._key] = old.num_edges, rows
                numbers = [inside[end].cumsum(0) - 1 for end in ends]
                new.edge_index = torch.stack(
                    [n[end] for n, end in zip(numbers, old.edge_index[:, rows], strict=True)]
                )
            for name, value in old.items():
                kind = kind_of(name, value, *counts)
                if kind in ("node", "edge"):
                    new[name] = value[places[kind, old._key]]
                elif kind == "graph" and value.ndim and len(value) == self.n_graphs:
                    new[name] = value[[number]]
        return part, places

    @property
    def n_graphs(self) -> int:
        return max((int(batch.max()) + 1 for batch in self.batch.values() if len(batch)), default=1)


def read_arguments(model: Any, level: str, given: dict[str, Any]) -> Arguments:
    """`given` has x, edge_index and the keyword arguments."""
    given = {name: v for name, v in given.items() if name not in _STALE}
    typed = isinstance(given["edge_index"], Mapping)
    graph, held, fixed = HeteroData() if typed else Data(), {}, {}
    pairs_name = pairs_key = pairs = None
    if level == "edge":
        pairs_name = next((name for name in _PAIRS if name in given), None)
        if pairs_name is None:
            raise ValueError("To explain a link, pass the pairs to score as edge_label_index=.")
        pairs = given.pop(pairs_name)
        if isinstance(pairs, Mapping):
            if len(pairs) != 1:
                raise ValueError(f"Pass the pairs of one edge type; got {list(pairs)}.")
            ((pairs_key, pairs),) = pairs.items()

    batch: dict[Any, torch.Tensor] = {}
    counts_graphs = level == "graph" and given.pop("batch_size", None) is not None
    if level == "graph":
        # Told which graph each node is in, the model can take many samples in one call.
        takes = inspect.signature(model.forward).parameters
        for name in (name for name in _BATCH if name in given or name in takes):
            value, held[name] = given.pop(name, None), typed
            if value is not None:
                batch = dict(value) if typed else {None: value}
    for name, value in given.items():
        if isinstance(value, torch.Tensor):
            graph[name], held[name] = value, False
        elif typed and isinstance(value, Mapping) and all(map(torch.is_tensor, value.values())):
            graph.set_value_dict(name.removesuffix("_dict"), dict(value))
            held[name] = True
        else:
            fixed[name] = value
    if "x" not in held:
        raise TypeError("x must be a tensor, or a dict of tensors by node type.")
    return Arguments(
        graph, Forward(held, fixed, pairs_name, pairs_key, counts_graphs), pairs, batch
    )


def node_type_of(graph: HeteroData, n_rows: int, named: str | None) -> str:
    """The node type that the model's output has a row for."""
    if named is not None and named not in graph.node_types:
        raise unknown("node type", named, graph.node_types)
    kinds = [kind for kind in graph.node_types if named in (None, kind)]
    fitting = [kind for kind in kinds if graph[kind].num_nodes == n_rows]
    if len(fitting) != 1:
        raise ValueError(
            f"The model's output has {n_rows} rows, which fits {fitting or 'none'} of {kinds}. "
            "It needs a row per node of one type: name it with SurrographExplainer(node_type=)."
        )
    return fitting[0]
