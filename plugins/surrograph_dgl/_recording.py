"""The fused path for DGL models.

DGL passes messages in kernels of its own, which torch does not see. While a model is recorded, they
are replaced by the gathers and scatters that they stand for.
"""

import copy
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any, NoReturn

import dgl
import torch
from dgl.ops.spmm import reshape_lhs_rhs
from torch import Tensor

from surrograph_torch.fused import (
    Edges,
    Filled,
    Opaque,
    Space,
    Stage,
    StandIn,
    ends_of,
    overridden,
)

# What can be asked of a graph's structure without learning anything that a deletion changes.
_HARMLESS = {
    "ctx", "dtype", "is_metagraph_unibipartite", "is_pinned", "metagraph", "number_of_etypes",
    "number_of_ntypes",
}  # fmt: skip


TRUSTED = (
    "dgl.core.invoke_edge_udf",
    "dgl.frame.Column.__len__",
    "dgl.frame.Frame.__init__",
    "dgl.frame.Frame.subframe",
    "dgl.frame.Frame.update_column",
    "dgl.nn.pytorch.conv.sageconv.SAGEConv.forward",
)


@contextmanager
def recording(graph: dgl.DGLGraph, stage: Stage) -> Iterator[None]:
    """Turn this graph into one whose edges are stand-ins."""
    spaces = stage.spaces
    frames = graph._node_frames + graph._edge_frames
    for frame, space in zip(frames, spaces.nodes + spaces.edges, strict=True):
        frame._num_rows = space.size
    graph._graph = _Structure(graph._graph, spaces.edges, spaces.nodes, stage)
    graph.__class__ = _RecordedGraph
    with ExitStack() as undo:
        for module, name, replacement in _KERNELS:
            undo.enter_context(overridden(import_module(module), name, replacement))
        yield


class _Structure:
    """In place of a graph's index. It has some edge types and node types of the recorded graph."""

    def __init__(
        self, index: Any, edges: Sequence[Edges], nodes: Sequence[Space], stage: Stage
    ) -> None:
        self.index, self.edge_spaces, self.node_spaces, self.stage = index, edges, nodes, stage
        # Whether the infinite extreme of no messages is about to be replaced by 0.
        self.zeroes_extremes = False

    def __getattr__(self, name: str) -> Any:
        if name not in _HARMLESS:
            self.refuse(name)
        return getattr(self.index, name)

    def refuse(self, name: str) -> NoReturn:
        self.stage.refuse(f"the model reads its graph's structure, by {name}")

    def num_nodes(self, kind: int) -> Any:
        return self.stage.count(self.node_spaces[kind])

    def num_edges(self, kind: int) -> Any:
        return self.stage.count(self.edge_spaces[kind])

    def edges(self, kind: int, order: str | None = "eid") -> tuple[Tensor, Tensor, Tensor]:
        if order != "eid":
            self.refuse("edges in another order")
        sources, targets = map(self.stage.stand_in, ends_of(self.edge_spaces[kind]))
        # The edges' own numbers are given to every message function, and few read them.
        return sources, targets, self.stage.stand_in(Opaque("the model reads the ids of its edges"))

    def reduce(self, messages: Tensor, how: str, side: int = 1, kind: int = 0) -> Tensor:
        """At each edge's target or, with `side=0`, at its source."""
        count = self.stage.count(self.edge_spaces[kind].ends[side])
        return _scatter(messages, self.edges(kind)[side], count, how)


class _RecordedGraph(dgl.DGLGraph):
    def __getitem__(self, key: Any) -> Any:
        structure, plain = self._graph, copy.copy(self)
        plain.__class__, plain._graph = dgl.DGLGraph, structure.index
        several = isinstance(key, tuple) and any(isinstance(part, slice) for part in key)
        if several:
            structure.refuse("a slice of several relations")
        edges, relation = structure.edge_spaces[self.get_etype_id(key)], plain[key]
        nodes = list(dict.fromkeys(edges.ends))
        relation._graph = _Structure(relation._graph, [edges], nodes, structure.stage)
        relation._graph.zeroes_extremes = structure.zeroes_extremes
        relation.__class__ = _RecordedGraph
        return relation

    def update_all(
        self, message_func: Any, reduce_func: Any, apply_node_func: Any = None, etype: Any = None
    ) -> None:
        self._graph.zeroes_extremes = apply_node_func is None
        super().update_all(message_func, reduce_func, apply_node_func, etype)
        self._graph.zeroes_extremes = False

    def in_degrees(self, v: Any = dgl.ALL, etype: Any = None) -> Tensor:
        return self._degrees(v, etype, 1)

    def out_degrees(self, u: Any = dgl.ALL, etype: Any = None) -> Tensor:
        return self._degrees(u, etype, 0)

    def _degrees(self, nodes: Any, etype: Any, side: int) -> Tensor:
        kind = self.get_etype_id(etype)
        ones = torch.ones(self._graph.num_edges(kind), dtype=self.idtype, device=self.device)
        degrees = self._graph.reduce(ones, "sum", side, kind)
        return degrees if dgl.base.is_all(nodes) else degrees[nodes]

    def batch_num_nodes(self, ntype: Any = None) -> Tensor:
        return self._tally(self._graph.node_spaces[self.get_ntype_id(ntype)])

    def batch_num_edges(self, etype: Any = None) -> Tensor:
        return self._tally(self._graph.edge_spaces[self.get_etype_id(etype)])

    def _tally(self, space: Space) -> Tensor:
        """The number of rows, with the vector that puts each of them in the one graph."""
        stage = self._graph.stage
        if not stage.spaces.pools:
            self._graph.refuse("a readout")
        members = stage.stand_in(Filled(space, (), torch.int64, 0))
        tally = _scatter(torch.ones_like(members), members, 1, "sum")
        vars(tally)["members"] = members
        return tally

    @property
    def batch_size(self) -> int:
        if not self._graph.stage.spaces.pools:
            self._graph.refuse("batch_size")
        return 1


def _scatter(messages: Tensor, index: Tensor, count: Any, how: str) -> Tensor:
    out = messages.new_zeros((count, *messages.shape[1:]))
    index = index.view(-1, *[1] * (messages.dim() - 1)).expand_as(messages)
    how = f"a{how}" if how in ("max", "min") else how
    return out.scatter_reduce(0, index, messages, how, include_self=False)


def _combined(operation: str, left: Any, right: Any) -> Tensor:
    if operation == "dot":
        return (left * right).sum(-1, keepdim=True)
    if operation.startswith("copy"):
        return left if operation == "copy_lhs" else right
    return getattr(torch, operation)(left, right)


def _gspmm(original: Any, graph: Any, operation: str, how: str, left: Any, right: Any) -> Tensor:
    if not isinstance(graph, _RecordedGraph):
        return original(graph, operation, how, left, right)
    structure = graph._graph
    if len(structure.edge_spaces) > 1:
        structure.refuse("one kernel for several relations")
    if how in ("max", "min") and not structure.zeroes_extremes:
        structure.stage.refuse(f"the model reads the {how} of no messages, which is infinite")
    if not operation.startswith("copy"):
        left, right = reshape_lhs_rhs(left, right)
    sent = None if left is None else left[structure.edges(0)[0]]
    return structure.reduce(_combined(operation, sent, right), how)


def _gsddmm(original: Any, index: Any, operation: str, *operands: Any) -> Tensor:
    if not isinstance(index, _Structure):
        return original(index, operation, *operands)
    ends = dict(zip("uv", index.edges(0), strict=False))
    left, right = (
        x if x is None or home == "e" else x[ends[home]]
        for x, home in zip(operands[:2], operands[2:], strict=True)
    )
    return _combined(operation, left, right).clone()


def _edge_softmax(original: Any, index: Any, scores: Tensor, eids: Any, norm_by: str) -> Tensor:
    if not isinstance(index, _Structure):
        return original(index, scores, eids=eids, norm_by=norm_by)
    if not dgl.base.is_all(eids):
        index.refuse("a softmax over some of the edges")
    side = int(norm_by == "dst")
    end = index.edges(0)[side]
    above = (scores - index.reduce(scores, "max", side)[end]).exp()
    return above / index.reduce(above, "sum", side)[end]


def _segment_reduce(original: Any, lengths: Tensor, value: Tensor, reducer: str = "sum") -> Tensor:
    if "members" not in vars(lengths):
        return _unrecorded(original, lengths, value, reducer)
    return _scatter(value, vars(lengths)["members"], 1, reducer)


def _repeat(original: Any, value: Tensor, repeats: Any, dim: int) -> Tensor:
    members = getattr(repeats, "members", None)
    return original(value, repeats, dim) if members is None or dim else value[members]


def _gather_mm(original: Any, x: Tensor, weights: Tensor, idx_b: Tensor) -> Tensor:
    return (x.unsqueeze(1) @ weights[idx_b]).squeeze(1)


def _unrecorded(original: Any, *args: Any, **kwargs: Any) -> Any:
    """Every one of DGL's other kernels gets its tensors through this."""
    for item in args:
        if isinstance(item, StandIn):
            item.stage.refuse("the model calls a kernel of DGL's that cannot be followed")
    return original(*args, **kwargs)


_KERNELS = (
    ("dgl.ops", "gspmm", _gspmm),
    ("dgl.ops.spmm", "gspmm", _gspmm),
    ("dgl.ops.sddmm", "gsddmm_internal", _gsddmm),
    ("dgl.ops.edge_softmax", "edge_softmax_internal", _edge_softmax),
    ("dgl.ops.segment", "segment_reduce", _segment_reduce),
    ("dgl.nn.pytorch.linear", "gather_mm", _gather_mm),
    ("dgl.backend", "repeat", _repeat),
    ("dgl.backend", "zerocopy_to_dgl_ndarray", _unrecorded),
)
