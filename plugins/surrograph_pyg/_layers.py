"""What is known about PyG's layers."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, Literal

import cloudpickle
import torch
from torch_geometric import nn

from surrograph.extend import Reach
from surrograph_torch.model.modules import layers_of
from surrograph_torch.tracing.tracer import Dependencies, Tracer, modes_see_indexing

# A node's output from these depends on its incoming edges and their senders' values alone.
# A subclass may do anything, so it does not count.
_MESSAGES_ONLY = {
    nn.CGConv,
    nn.EdgeConv,
    nn.FastRGCNConv,
    nn.GATConv,
    nn.GATv2Conv,
    nn.GatedGraphConv,
    nn.GINConv,
    nn.GINEConv,
    nn.GraphConv,
    nn.HGTConv,
    nn.NNConv,
    nn.PNAConv,
    nn.ResGatedGraphConv,
    nn.RGCNConv,
    nn.SAGEConv,
    nn.TransformerConv,
}
# These also count the edges that bring each sender its own messages.
_NORMALISED = {nn.APPNP, nn.GCN2Conv, nn.GCNConv, nn.LGConv, nn.SGConv, nn.SSGConv, nn.TAGConv}


def judge_layers(layers: Sequence[Any]) -> Reach:
    """Which edges bring messages, and which are counted into degrees."""
    flows = {layer.flow for layer in layers}
    flow: Literal["in", "out", "both"] = "both"
    if len(flows) == 1:
        flow = "in" if flows == {"source_to_target"} else "out"
    others = [layer for layer in layers if type(layer) not in _MESSAGES_ONLY]
    if any(type(layer) not in _NORMALISED for layer in others):
        return Reach(flow=flow)
    normalises = any(getattr(layer, "normalize", True) for layer in others)
    return Reach(flow=flow, degrees=flow if normalises else "none")


def is_known(layer: Any) -> bool:
    """Whether this layer does with its edges just what its class is known to do."""
    patched = vars(layer).keys() & {"forward", "propagate", "message", "aggregate", "update"}
    hooked = layer._propagate_forward_pre_hooks or layer._aggregate_forward_pre_hooks
    return (
        (type(layer) in _MESSAGES_ONLY or type(layer) in _NORMALISED) and not patched and not hooked
    )


def _pads_to_largest_degree(layer: Any) -> bool:
    """A recurrent aggregation runs as many steps at every node as the busiest one has messages."""
    return any(isinstance(part, torch.nn.RNNBase) for part in layers_of(layer.aggr_module))


@contextmanager
def reporting(layers: Sequence[Any], tracer: Tracer) -> Iterator[None]:
    """Have the layers tell `tracer` of their steps, and of when a known one has the edges."""

    def enter(layer: Any, args: Any, kwargs: Any) -> None:
        tracer.enter_known_layer(tracer.has_edges((args, kwargs)))

    def leave(layer: Any, args: Any, outputs: Any) -> None:
        tracer.leave_known_layer(outputs)

    def spans_graph(layer: Any, inputs: Any, outputs: Any) -> None:
        tracer.has_unknown_reach = True
        tracer.mark(outputs, Dependencies(is_graph_wide=True))

    scripted = any(isinstance(layer, torch.jit.ScriptModule) for layer in layers)
    tracer.has_unknown_reach |= scripted or not modes_see_indexing()
    with ExitStack() as undo:
        for layer in layers:
            if not isinstance(layer, nn.MessagePassing):
                continue
            if is_known(layer):
                # Innermost, so that the user's own hooks count as outside the layer.
                undo.enter_context(layer.register_forward_pre_hook(enter, with_kwargs=True))
                undo.enter_context(layer.register_forward_hook(leave, prepend=True))
            undo.enter_context(layer.register_propagate_forward_hook(tracer.step))
            if _pads_to_largest_degree(layer):
                undo.enter_context(layer.register_propagate_forward_hook(spans_graph))
        yield


def send_generated_code_along() -> None:
    """Let layers from a script or a notebook be pickled for other processes.

    PyG gives each class a `propagate` from a module that it generates, which they cannot import.
    """
    classes = nn.MessagePassing.__subclasses__()
    while classes:
        classes += (layer := classes.pop()).__subclasses__()
        if layer.__module__ == "__main__" or "<locals>" in layer.__qualname__:
            for method in ("propagate", "edge_updater"):
                if module := sys.modules.get(f"{layer.__module__}_{layer.__name__}_{method}"):
                    cloudpickle.register_pickle_by_value(module)
