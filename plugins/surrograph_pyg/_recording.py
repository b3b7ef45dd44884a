"""The fused path for PyG models, whose layers are plain torch and are recorded as they are."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
import torch_geometric
from torch import Tensor
from torch_geometric.data.storage import BaseStorage
from torch_geometric.utils import scatter, sparse

from surrograph.extend import to_numpy
from surrograph_pyg._rules import Ops, rule_of
from surrograph_pyg._structure import Structure
from surrograph_torch import Call, PreparedCall
from surrograph_torch.fused import (
    Edges,
    Index,
    Matrix,
    NotFusable,
    Stacked,
    Stage,
    StandIn,
    Table,
    ends_of,
    has_all_loops,
    overridden,
    without_repeats,
)
from surrograph_torch.recording import is_changed

TRUSTED = (
    "torch_geometric.nn.aggr.base.Aggregation.__call__",
    "torch_geometric.nn.conv.gat_conv.GATConv.edge_update",
    "torch_geometric.utils._scatter.scatter",
)


@contextmanager
def recording(
    layers: Sequence[torch.nn.Module],
    structure: Structure,
    call: Call,
    prepared: PreparedCall,
    stage: Stage,
) -> Iterator[None]:
    """Have stand-ins take the place of the edges. The layers are put back by the caller."""
    for given, form, edges in zip(prepared.edges, structure.forms, stage.spaces.edges, strict=True):
        if len(form.keys) > 1 or not torch.is_tensor(given) or given.dim() != 2:
            stage.refuse("the edges are not one edge_index or one matrix of torch's")
        stage.adopt(given, _matrix(given, edges) if form.is_matrix else Stacked(ends_of(edges)))
    for layer in layers:
        if rule := rule_of(layer):
            vars(layer)["forward"] = partial(rule, layer, Ops())
    reads = _Reads(prepared, stage, structure.graph.schema.node_types)
    for name in filter(call.takes, reads.changes):
        reads.note(name)
    with ExitStack() as undo:
        undo.enter_context(overridden(sparse, "coalesce", _coalesce))
        if any(form.is_matrix for form in structure.forms):
            # The warning would be of a layout that the user's matrix may not have.
            undo.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("ignore", "Converting sparse tensor")
        for method in ("__getitem__", "get"):
            undo.enter_context(overridden(BaseStorage, method, reads.answer))
        # RGCN would count its relations' edges, only to choose between two equal kernels.
        backend = torch_geometric.backend
        undo.callback(setattr, backend, "use_segment_matmul", backend.use_segment_matmul)
        backend.use_segment_matmul = False
        yield


class _Reads:
    """Watches the attributes of a graph for which the model holds no stand-ins."""

    def __init__(self, prepared: PreparedCall, stage: Stage, node_types: tuple[str, ...]) -> None:
        self._stage, self._node_types = stage, node_types
        # By name, whether deletions change it. Any other is one that differs from graph to graph.
        self.changes = {
            item.name: is_changed(item, stage.spaces)
            for item, value in prepared.values.items()
            if not isinstance(value, StandIn)
        }
        if stage.spaces.nodes[0].varies:
            self.changes |= {"num_nodes": True, "ptr": True}

    def note(self, name: str) -> None:
        if self.changes[name]:
            self._stage.refuse(f"the model reads {name}, which deletions change")
        self._stage.spaces.is_reusable = False

    def answer(self, original: Any, store: Any, name: str, *default: Any) -> Any:
        value, stage = original(store, name, *default), self._stage
        if name not in self.changes or isinstance(value, StandIn):
            return value
        if name == "num_nodes" and any(isinstance(held, StandIn) for held in store.values()):
            kind = self._node_types.index(store._key) if self._node_types else 0
            return stage.count(stage.spaces.nodes[kind])
        self.note(name)
        return value


def _matrix(given: Tensor, edges: Edges) -> Matrix:
    entries = given if given.layout == torch.sparse_coo else given.to_sparse_coo()
    places, ends = to_numpy(entries._indices()), ends_of(edges)
    tables = np.stack([end.map.table() for end in ends])
    rows, columns = ends[::-1] if np.array_equal(places, tables[::-1]) else ends
    if rows is ends[0] and not np.array_equal(places, tables):
        raise NotFusable("the matrix does not list its entries in the graph's order")
    # PyG treats all sparse layouts alike, and reads this one in the plainest way.
    layout = torch.strided if given.layout == torch.strided else torch.sparse_coo
    return Matrix(rows, columns, Table.of(entries._values(), edges), layout)


def _coalesce(original: Any, edge_index: Any, numbers: Any, *args: Any, **kwargs: Any) -> Any:
    """Merge the repeated entries of a matrix. Their order does not matter to the recording."""
    if not isinstance(edge_index, StandIn):
        return original(edge_index, numbers, *args, **kwargs)
    stage, (rows, columns) = edge_index.stage, _ends(edge_index)
    if without_repeats(rows, columns, stage.spaces):
        return edge_index, numbers
    if has_all_loops(rows.space) and numbers is not None:
        # Loops were added to a graph that had some.
        loop, count = edge_index[0] == edge_index[1], stage.count(rows.map.target)
        if without_repeats(*_ends(others := edge_index[:, ~loop]), stage.spaces):
            nodes = torch.arange(count, device=edge_index.device)
            merged = scatter(numbers[loop], edge_index[0][loop], 0, count)
            edges = torch.cat([others, torch.stack([nodes, nodes])], 1)
            return edges, torch.cat([numbers[~loop], merged])
    stage.refuse("the model merges the repeated entries of a sparse matrix")


def _ends(edge_index: Any) -> tuple[Index, Index]:
    match edge_index.stage.read(edge_index):
        case Stacked((Index() as rows, Index() as columns)):
            return rows, columns
    raise NotFusable("the model makes a sparse matrix of edges of its own")
