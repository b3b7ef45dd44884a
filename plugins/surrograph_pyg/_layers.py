"""What is known about PyG's layers."""

from collections.abc import Sequence
from typing import Any

import torch
from torch_geometric import nn

from surrograph.extend import Flow, Reach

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


def message_passing_layers(module: torch.nn.Module | None) -> list[Any]:
    return [
        m for m in (() if module is None else module.modules()) if isinstance(m, nn.MessagePassing)
    ]


def judge_layers(layers: Sequence[Any]) -> Reach:
    """Which edges bring messages, and which are counted into degrees."""
    flows: set[Flow] = {"in" if layer.flow == "source_to_target" else "out" for layer in layers}
    flow = flows.pop() if len(flows) == 1 else "both"
    others = [layer for layer in layers if type(layer) not in _MESSAGES_ONLY]
    if any(type(layer) not in _NORMALISED for layer in others):
        return Reach(flow=flow)
    normalises = any(getattr(layer, "normalize", True) for layer in others)
    return Reach(flow=flow, degrees=flow if normalises else "none")
