"""The fused path for DGL models.

DGL passes messages in kernels of its own, which torch does not see. While a model is recorded, they
are replaced by the gathers and scatters that they stand for, and so are the few functions that make
new graphs from the old one's edges.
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
    Filled,
    Index,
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


Ends = tuple[Index, Index]
"""Each edge's source, and its target."""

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
    _stand_in(graph, list(map(ends_of, stage.spaces.edges)), stage.spaces.nodes, stage)
    with ExitStack() as undo:
        for module, name, replacement in _OVERRIDES:
            undo.enter_context(overridden(import_module(module), name, replacement))
        undo.enter_context(overridden(dgl.nn.TypedLinear, "forward", _typed_linear))
        yield


def _stand_in(
    graph: dgl.DGLGraph, ends: Sequence[Ends], nodes: Sequence[Space], stage: Stage
) -> dgl.DGLGraph:
    """Make `graph`, which has the right types, one with these edges and nodes."""
    spaces = [*nodes, *(source.space for source, _ in ends)]
    for frame, space in zip(graph._node_frames + graph._edge_frames, spaces, strict=True):
        frame._num_rows = space.size
    graph._graph = _Structure(graph._graph, ends, nodes, stage)
    graph.__class__ = _RecordedGraph
    return graph


class _Structure:
    """In place of a graph's index. By type, it has the ends of the edges and the nodes' space."""

    def __init__(
        self, index: Any, ends: Sequence[Ends], nodes: Sequence[Space], stage: Stage
    ) -> None:
        self.index, self.ends, self.node_spaces, self.stage = index, ends, nodes, stage
        self.edge_spaces = [source.space for source, _ in ends]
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
        sources, targets = map(self.stage.stand_in, self.ends[kind])
        # The edges' own numbers are given to every message function, and few read them.
        return sources, targets, self.stage.stand_in(Opaque("the model reads the ids of its edges"))

    def reduce(self, messages: Tensor, how: str, side: int = 1, kind: int = 0) -> Tensor:
        """At each edge's target or, with `side=0`, at its source."""
        count = self.stage.count(self.ends[kind][side].map.target)
        return _scatter(messages, self.edges(kind)[side], count, how)


class _RecordedGraph(dgl.DGLGraph):
    def __getitem__(self, key: Any) -> Any:
        structure, plain = self._graph, copy.copy(self)
        plain.__class__, plain._graph = dgl.DGLGraph, structure.index
        several = isinstance(key, tuple) and any(isinstance(part, slice) for part in key)
        if several:
            structure.refuse("a slice of several relations")
        ends, relation = structure.ends[self.get_etype_id(key)], plain[key]
        nodes = [end.map.target for end in ends[: len(relation.ntypes)]]
        relation._graph = _Structure(relation._graph, [ends], nodes, structure.stage)
        relation._graph.zeroes_extremes = structure.zeroes_extremes
        relation.__class__ = _RecordedGraph
        return relation

    def update_all(
        self, message_func: Any, reduce_func: Any, apply_node_func: Any = None, etype: Any = None
    ) -> None:
        self._graph.zeroes_extremes = apply_node_func is None
        super().update_all(message_func, reduce_func, apply_node_func, etype)
        self._graph.zeroes_extremes = False

    def add_self_loop(self, *args: Any, **kwargs: Any) -> dgl.DGLGraph:
        return dgl.add_self_loop(self, *args, **kwargs)

    def remove_self_loop(self, *args: Any, **kwargs: Any) -> dgl.DGLGraph:
        return dgl.remove_self_loop(self, *args, **kwargs)

    def with_edges(self, kind: int, source: Tensor, target: Tensor) -> dgl.DGLGraph:
        """A graph with other edges of one type, and no data on those."""
        structure, changed = self._graph, copy.copy(self)
        changed._graph = structure.index
        changed._node_frames = [frame.clone() for frame in self._node_frames]
        changed._edge_frames = [frame.clone() for frame in self._edge_frames]
        changed._edge_frames[kind] = dgl.frame.Frame()
        ends = list(structure.ends)
        ends[kind] = _ends(structure.stage, source, target)
        return _stand_in(changed, ends, structure.node_spaces, structure.stage)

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
        self._require_one_graph()
        members = stage.stand_in(Filled(space, (), torch.int64, 0))
        tally = _scatter(torch.ones_like(members), members, 1, "sum")
        vars(tally)["members"] = members
        return tally

    @property
    def batch_size(self) -> int:
        self._require_one_graph()
        return 1

    def _require_one_graph(self) -> None:
        if any(len(sizes) > 1 for sizes in (self._batch_num_nodes or {}).values()):
            self._graph.stage.refuse("the model tells the graphs of a batch apart")


def _ends(stage: Stage, source: Any, target: Any) -> Ends:
    match [stage.read(end) if isinstance(end, StandIn) else None for end in (source, target)]:
        case [Index(shape=()) as first, Index(shape=()) as second] if first.space is second.space:
            return first, second
    stage.refuse("the model makes a graph of edges of its own")


def _graph(original: Any, data: Any, *args: Any, **kwargs: Any) -> dgl.DGLGraph:
    """A graph of stand-ins, such as one of the pairs to score."""
    if not _has_stand_ins(data):
        return original(data, *args, **kwargs)
    return _of_stand_ins(original(_no_edges(data), *args, **kwargs), [data])


def _heterograph(original: Any, data_dict: Any, *args: Any, **kwargs: Any) -> dgl.DGLGraph:
    if not data_dict or not all(map(_has_stand_ins, data_dict.values())):
        return original(data_dict, *args, **kwargs)
    graph = original({name: _no_edges(data) for name, data in data_dict.items()}, *args, **kwargs)
    return _of_stand_ins(graph, [data_dict[name] for name in graph.canonical_etypes])


def _has_stand_ins(data: object) -> bool:
    return isinstance(data, tuple) and len(data) == 2 and isinstance(data[0], StandIn)


def _no_edges(data: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
    nothing = torch.empty(0, dtype=data[0].dtype, device=data[0].device)
    return nothing, nothing


def _of_stand_ins(graph: dgl.DGLGraph, data: Sequence[tuple[StandIn, StandIn]]) -> dgl.DGLGraph:
    """Give an empty graph these edges, by type."""
    stage = data[0][0].stage
    ends = [_ends(stage, *pair) for pair in data]
    nodes: dict[str, Space] = {}
    for relation, pair in zip(graph.canonical_etypes, ends, strict=True):
        for name, end in zip(relation[::2], pair, strict=True):
            space = nodes.setdefault(name, end.map.target)
            if space is not end.map.target or space.varies or graph.num_nodes(name) != space.size:
                stage.refuse("the model makes a graph with other nodes than it was given")
    for name in graph.ntypes:
        nodes.setdefault(name, Space(graph.num_nodes(name), stage.spaces.device))
    return _stand_in(graph, ends, [nodes[name] for name in graph.ntypes], stage)


def _add_self_loop(
    original: Any, g: Any, edge_feat_names: Any = None, fill_data: Any = 1.0, etype: Any = None
) -> dgl.DGLGraph:
    if not isinstance(g, _RecordedGraph):
        return original(g, edge_feat_names, fill_data, etype)
    kind, n_nodes = g.get_etype_id(etype), g.num_nodes(g.to_canonical_etype(etype)[0])
    if isinstance(fill_data, str):
        g._graph.stage.refuse("self-loops are filled with a sum or a mean of other edges")
    nodes = torch.arange(n_nodes, dtype=g.idtype, device=g.device)
    source, target, _ = g._graph.edges(kind)
    looped = g.with_edges(kind, torch.cat([source, nodes]), torch.cat([target, nodes]))
    for name, column in g._edge_frames[kind].items():
        is_filled = edge_feat_names is None or name in edge_feat_names
        loops = column.new_full((n_nodes, *column.shape[1:]), fill_data if is_filled else 0)
        looped._edge_frames[kind][name] = torch.cat([column, loops])
    return looped


def _remove_self_loop(original: Any, g: Any, etype: Any = None) -> dgl.DGLGraph:
    if not isinstance(g, _RecordedGraph):
        return original(g, etype)
    kind = g.get_etype_id(etype)
    source, target, _ = g._graph.edges(kind)
    is_kept = source != target
    without = g.with_edges(kind, source[is_kept], target[is_kept])
    for name, column in g._edge_frames[kind].items():
        without._edge_frames[kind][name] = column[is_kept]
    return without


def _reverse(
    original: Any, g: Any, copy_ndata: bool = True, copy_edata: bool = False
) -> dgl.DGLGraph:
    if not isinstance(g, _RecordedGraph) or not g.is_homogeneous or not copy_ndata:
        return original(g, copy_ndata, copy_edata)
    source, target, _ = g._graph.edges(0)
    reversed_graph = g.with_edges(0, target, source)
    if copy_edata:
        reversed_graph.edata.update(g.edata)
    return reversed_graph


def _norm_by_dst(original: Any, g: Any, etype: Any = None) -> Tensor:
    if not isinstance(g, _RecordedGraph):
        return original(g, etype)
    target = g._graph.edges(g.get_etype_id(etype))[1]
    return 1.0 / g.in_degrees(etype=etype).float()[target]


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


def _typed_linear(
    original: Any, layer: Any, x: Tensor, x_type: Tensor, sorted_by_type: bool = False
) -> Tensor:
    """DGL's block-diagonal product folds the blocks into the rows, which cannot be followed."""
    if layer.regularizer != "bdd" or not isinstance(x, StandIn):
        return original(layer, x, x_type, sorted_by_type)
    blocks = layer.get_weight().unflatten(1, (-1, layer.submat_in, layer.submat_out))
    parts = x.unflatten(1, (-1, layer.submat_in))
    return torch.einsum("ebi,ebio->ebo", parts, blocks[x_type]).flatten(1)


def _unrecorded(original: Any, *args: Any, **kwargs: Any) -> Any:
    """Every one of DGL's other kernels gets its tensors through this."""
    for item in args:
        if isinstance(item, StandIn):
            item.stage.refuse("the model calls a kernel of DGL's that cannot be followed")
    return original(*args, **kwargs)


_OVERRIDES = (
    ("dgl", "graph", _graph),
    ("dgl", "heterograph", _heterograph),
    ("dgl", "reverse", _reverse),
    ("dgl", "norm_by_dst", _norm_by_dst),
    ("dgl", "add_self_loop", _add_self_loop),
    ("dgl", "remove_self_loop", _remove_self_loop),
    ("dgl.transforms.functional", "add_self_loop", _add_self_loop),
    ("dgl.transforms.functional", "remove_self_loop", _remove_self_loop),
    ("dgl.ops", "gspmm", _gspmm),
    ("dgl.ops.spmm", "gspmm", _gspmm),
    ("dgl.ops.sddmm", "gsddmm_internal", _gsddmm),
    ("dgl.ops.edge_softmax", "edge_softmax_internal", _edge_softmax),
    ("dgl.ops.segment", "segment_reduce", _segment_reduce),
    ("dgl.nn.pytorch.linear", "gather_mm", _gather_mm),
    ("dgl.backend", "repeat", _repeat),
    ("dgl.backend", "zerocopy_to_dgl_ndarray", _unrecorded),
)
