"""The one place where the model reads edges."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn import MessagePassing
from torch_geometric.nn.conv.gcn_conv import gcn_norm


class Propagation(MessagePassing):
    """Multiply by the normalised adjacency with self-loops: a `GCNConv` without weight or bias.

    `h` has nodes on axis 0 and any other axes.
    """

    def __init__(self) -> None:
        super().__init__(aggr="add")

    def forward(self, h: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        size = h.size(0)
        edges, weight = gcn_norm(edge_index, edge_weight, size, dtype=h.dtype)
        # A sparse product stores no message per edge. Edge masks and gradients need the messages.
        if not (self.explain or weight.requires_grad):
            edges = torch.sparse_coo_tensor(
                edges.flip(0), weight, (size, size), check_invariants=True
            )
        return self.propagate(edges, x=h.flatten(1), weight=weight).view(h.shape)

    def surrograph_rule(
        self, ops: Any, h: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None
    ) -> Tensor:
        """`forward`, for the explainer's fused path."""
        return ops.convolve(h, edge_index, edge_weight)

    def message(self, x_j: Tensor, weight: Tensor) -> Tensor:
        return weight[:, None] * x_j

    def message_and_aggregate(self, edge_index: Tensor, x: Tensor) -> Tensor:
        return torch.sparse.mm(edge_index, x)
