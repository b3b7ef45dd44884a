"""What is known about PyG's layers."""

from collections.abc import Sequence
from typing import Any

import torch
from torch_geometric import nn

from surrograph._graph import Flow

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


def message_passing_layers(module: torch.nn.Module | None) -> list[Any]:
    return [
        m for m in (() if module is None else module.modules()) if isinstance(m, nn.MessagePassing)
    ]


def judge_layers(layers: Sequence[Any]) -> tuple[Flow, bool]:
    """Which edges bring messages, and whether no layer also reads its senders' degrees."""
    flows: set[Flow] = {"in" if layer.flow == "source_to_target" else "out" for layer in layers}
    messages_only = all(
        type(layer) in _MESSAGES_ONLY or (type(layer) is nn.GCNConv and not layer.normalize)
        for layer in layers
    )
    return flows.pop() if len(flows) == 1 else "both", messages_only
