"""Many small independent GCNs, run as one batched computation."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from surrograph_gam._propagation import Propagation

# Sizes of one layer's activations, in numbers. Past a limit the networks run in blocks, which
# the backward pass computes again instead of storing.
_LIMIT_WITH_GRADIENTS = 2**24
_LIMIT = 2**26
_BLOCK = 2**20


class _Layer(nn.Module):
    """The parameters of one layer, with the networks on axis 0."""

    def __init__(self, count: int, inputs: int, outputs: int, paths: int) -> None:
        super().__init__()
        # Path 0 reads the propagated features; path 1, if there is one, the node's own.
        self.weight = nn.Parameter(torch.empty(count, paths, inputs, outputs))
        self.bias = nn.Parameter(torch.empty(count, outputs))
        self.propagation = Propagation()


class Networks(nn.Module):
    """`count` GCNs with the given layer `widths`: (nodes, count, in) to (nodes, count, out)."""

    def __init__(self, count: int, widths: list[int], self_path: bool) -> None:
        super().__init__()
        self.widths = widths
        self.self_path = self_path
        self.layers = nn.ModuleList(
            _Layer(count, *pair, 1 + self_path) for pair in pairwise(widths)
        )
        self.reset_parameters()

    @property
    def weights(self) -> list[Tensor]:
        return [layer.get_parameter("weight") for layer in self.layers]

    @property
    def biases(self) -> list[Tensor]:
        return [layer.get_parameter("bias") for layer in self.layers]

    @torch.no_grad()
    def reset_parameters(self) -> None:
        for weight, bias in zip(self.weights, self.biases, strict=True):
            weight.normal_(0, math.sqrt(2 / weight.size(2)))
            bias.zero_()
            if self.self_path:
                weight[:, 0] *= NEIGHBOUR
        # With zero biases every ReLU would bend at zero. Spread the bends over the inputs' range.
        first = self.weights[0].sum(1).norm(dim=1)
        self.biases[0].uniform_(-1.5, 1.5).mul_(first)
        # Terms start nearly flat, so that a useless feature has nothing to unlearn.
        self.weights[-1].mul_(0.1)

    def forward(
        self,
        h: Tensor,
        edge_index: Tensor | None,
        edge_weight: Tensor | None = None,
        dropout: float = 0.0,
    ) -> Tensor:
        """With no `edge_index` each node stands alone. `dropout` drops weights, not units."""
        weights = self.weights
        if dropout:
            weights = [nn.functional.dropout(weight, dropout) for weight in weights]
        parameters = [*weights, *self.biases]
        per_network = h.size(0) * max(self.widths)
        learning = torch.is_grad_enabled()
        if per_network * h.size(1) <= (_LIMIT_WITH_GRADIENTS if learning else _LIMIT):
            return self._run(edge_index, edge_weight, h, *parameters)
        size = max(1, _BLOCK // per_network)
        blocks = zip(h.split(size, 1), *(each.split(size) for each in parameters), strict=True)
        parts = [
            checkpoint(self._run, edge_index, edge_weight, *block, use_reentrant=False)
            for block in blocks
        ]
        return torch.cat(parts, 1)

    def _run(
        self, edge_index: Tensor | None, edge_weight: Tensor | None, h: Tensor, *parameters: Tensor
    ) -> Tensor:
        depth = len(self.layers)
        for number, layer in enumerate(self.layers):
            weight, bias = parameters[number], parameters[depth + number]
            propagation = layer.get_submodule("propagation")
            if edge_index is None:
                h = _linear(h, weight.sum(1))
            elif weight.size(3) < weight.size(2):
                # The two steps commute, so propagate on the narrower side.
                mixed = propagation(_linear(h, weight[:, 0]), edge_index, edge_weight)
                h = mixed + _linear(h, weight[:, 1]) if self.self_path else mixed
            else:
                mixed = propagation(h, edge_index, edge_weight)
                paths = torch.cat([mixed, h], 2) if self.self_path else mixed
                h = _linear(paths, weight.flatten(1, 2))
            h = h + bias
            if number < depth - 1:
                h = h.relu()
        return h


NEIGHBOUR = 0.3


def _linear(h: Tensor, weight: Tensor) -> Tensor:
    return torch.einsum("nti,tio->nto", h, weight)
