"""What is known about DGL's layers, and how their message-passing steps are counted."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import dgl
import torch
from dgl import nn

from surrograph.extend import Reach
from surrograph_torch.calls import GRAPH_NAMES, parameters_of
from surrograph_torch.tracing.tracer import Tracer

# Which of its senders' edges each layer counts. A subclass may do anything, so it is not known.
_DEGREES = {
    **dict.fromkeys(
        (nn.AGNNConv, nn.DotGatConv, nn.EdgeConv, nn.GATConv, nn.GATv2Conv, nn.GatedGraphConv),
        "none",
    ),
    **dict.fromkeys((nn.GINConv, nn.GINEConv, nn.NNConv, nn.RelGraphConv, nn.SAGEConv), "none"),
    **dict.fromkeys((nn.APPNPConv, nn.GCN2Conv, nn.SGConv, nn.TAGConv), "in"),
}
# The methods of a graph that look at its index for something other than its edges.
_WITHOUT_EDGES = {
    *("num_nodes", "num_src_nodes", "num_dst_nodes", "is_homogeneous", "get_ntype_id"),
    *("device", "idtype", "_idtype_str", "_set_n_repr", "is_pinned", "is_unibipartite"),
}


def judge_layers(layers: Sequence[Any]) -> Reach:
    degrees: set[Any] = {_degrees(layer) for layer in layers} - {"none"}
    if None in degrees or not layers:
        return Reach(flow="in")
    return Reach(flow="in", degrees="both" if len(degrees) > 1 else next(iter(degrees), "none"))


def _degrees(layer: Any) -> str | None:
    if type(layer) is not nn.GraphConv:
        return _DEGREES.get(type(layer))
    return "out" if layer._norm in ("left", "both") else "none"


def count_graph_layers(module: torch.nn.Module) -> int:
    """How many layers take a graph, not counting those inside them: one for each block."""
    count = 0
    for child in module.children():
        first = [] if type(child).forward is torch.nn.Module.forward else parameters_of(child)
        takes_graph = bool(first and (GRAPH_NAMES.fullmatch(first[0].word) or is_block(first[0])))
        count += 1 if takes_graph else count_graph_layers(child)
    return count


def is_block(parameter: Any) -> bool:
    return parameter.word in ("block", "mfg")


@contextmanager
def reporting_graphs(
    layers: Sequence[torch.nn.Module], tracer: Tracer, graphs: Sequence[Any]
) -> Iterator[type]:
    """Have these graphs tell `tracer` of their message passing, which torch cannot see.

    Gives a class for graphs of pairs to score, whose edges are not those that are explained.
    """
    running: list[Any] = [None]

    class Reporting:
        def update_all(self, message_func: Any, *args: Any, **kwargs: Any) -> None:
            with _reported(self, tracer, running[-1], passes=True) as followed:
                super().update_all(followed(message_func), *args, **kwargs)  # type: ignore[misc]

        def multi_update_all(self, etype_dict: Any, *args: Any, **kwargs: Any) -> None:
            with _reported(self, tracer, running[-1], passes=True) as followed:
                functions = {name: (followed(f[0]), *f[1:]) for name, f in etype_dict.items()}
                super().multi_update_all(functions, *args, **kwargs)  # type: ignore[misc]

        def apply_edges(self, func: Any, *args: Any, **kwargs: Any) -> None:
            with _reported(self, tracer, running[-1], passes=False) as followed:
                super().apply_edges(followed(func), *args, **kwargs)  # type: ignore[misc]

    class Explained(Reporting):
        # Whatever DGL does with a graph's edges goes through this index.
        @property
        def _graph(self) -> Any:
            if sys._getframe(1).f_code.co_name not in _WITHOUT_EDGES:
                tracer.use_edges()
            return vars(self)["_graph"]

        @_graph.setter
        def _graph(self, index: Any) -> None:
            vars(self)["_graph"] = index

    def enter(layer: Any, args: Any, kwargs: Any) -> None:
        running.append(layer)
        if _is_known(layer):
            tracer.enter_known_layer(
                any(isinstance(a, Explained) for a in (*args, *kwargs.values()))
            )

    def leave(layer: Any, args: Any, outputs: Any) -> None:
        if _is_known(running.pop()):
            tracer.leave_known_layer(())

    with ExitStack() as undo:
        for layer in layers:
            if not isinstance(layer, torch.jit.ScriptModule):
                undo.enter_context(layer.register_forward_pre_hook(enter, with_kwargs=True))
                undo.enter_context(layer.register_forward_hook(leave, prepend=True))
        for graph in graphs:
            graph.__class__ = type(type(graph).__name__, (Explained, type(graph)), {})
        yield type("DGLGraph", (Reporting, dgl.DGLGraph), {})


def _is_known(layer: Any) -> bool:
    """Whether this layer does with its graph just what its class is known to do."""
    if type(layer) is nn.HeteroGraphConv:
        return all(map(_is_known, layer.mods.values()))
    return _degrees(layer) is not None and "forward" not in vars(layer)


@contextmanager
def _reported(graph: Any, tracer: Tracer, layer: Any, passes: bool) -> Iterator[Callable[..., Any]]:
    """Tell `tracer` what went into the columns that DGL's kernels write to the graph.

    Gives a wrapper for each message function, by which its inputs become known.
    """

    def columns() -> list[tuple[str, torch.Tensor]]:
        frames = [*graph._node_frames, *graph._edge_frames]
        return [(name, frame[name]) for frame in frames for name in frame]

    before = columns()
    inputs: list[torch.Tensor] = []

    def followed(function: Any) -> Any:
        if dgl.core.is_builtin(function):  # which names what it reads
            names = {getattr(function, key, None) for key in ("in_field", "lhs_field", "rhs_field")}
            inputs.extend(tensor for name, tensor in before if name in names)
            return function

        def noting_messages(edges: Any) -> Any:
            messages = function(edges)
            inputs.extend(messages.values())
            return messages

        return noting_messages

    yield followed
    old = {id(tensor) for _, tensor in before}
    written = [tensor for _, tensor in columns() if id(tensor) not in old]
    if passes:
        tracer.step(layer, [*inputs, *written], written)
    else:
        tracer.mark(written, tracer.dependencies(inputs))
