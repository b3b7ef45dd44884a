"""Many small independent GCNs, run as one batched computation."""

import math
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from surrograph_gam._propagation import Propagation

# Sizes of one layer's activations, in numbers. Past a limit the networks run in blocks, which
# the backward pass computes again instead of storing. Blocks under 32 MB would stay on the heap
# when freed, and fragment it.
_LIMIT = 2**24
# A prediction stays whole for longer: the explainer finds the model's reach by counting its
# propagations, and blocks would inflate the count.
_PREDICTION_LIMIT = 2**26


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
            bias.normal_(0, 0.1)
            if self.self_path:
                # Main effects are read without edges, so start by relying little on them.
                weight[:, 0] *= 0.3
        # Terms start nearly flat, so that a useless feature has nothing to unlearn.
        self.weights[-1].mul_(0.1)

    def forward(
        self,
        h: Tensor,
        edge_index: Tensor | None,
        edge_weight: Tensor | None = None,
        dropout: float = 0.0,
        calibrate: bool = False,
        predicting: bool = False,
    ) -> Tensor:
        """With no `edge_index` each node stands alone. `dropout` drops weights, not units.

        `calibrate`, under `no_grad`, also fits the hidden layers' starting values to this input.
        """
        weights = self.weights
        if dropout:
            weights = [nn.functional.dropout(weight, dropout) for weight in weights]
        parameters = [*weights, *self.biases]
        run = partial(self._run, edge_index, edge_weight, calibrate)
        per_network = h.size(0) * max(self.widths)
        limit = _PREDICTION_LIMIT if predicting and not torch.is_grad_enabled() else _LIMIT
        if per_network * h.size(1) <= limit:
            return run(h, *parameters)
        size = max(1, _LIMIT // per_network)
        blocks = zip(h.split(size, 1), *(each.split(size) for each in parameters), strict=True)
        return torch.cat([checkpoint(run, *block, use_reentrant=False) for block in blocks], 1)

    def _run(
        self,
        edge_index: Tensor | None,
        edge_weight: Tensor | None,
        calibrate: bool,
        h: Tensor,
        *parameters: Tensor,
    ) -> Tensor:
        depth = len(self.layers)
        for number, layer in enumerate(self.layers):
            weight, bias = parameters[number], parameters[depth + number]
            propagation = layer.get_submodule("propagation")
            if edge_index is None:
                h = _linear(h, weight.sum(1))
            else:
                # The two steps commute, so propagate on the narrower side.
                if weight.size(3) < weight.size(2):
                    mixed = propagation(_linear(h, weight[:, 0]), edge_index, edge_weight)
                else:
                    mixed = _linear(propagation(h, edge_index, edge_weight), weight[:, 0])
                h = mixed + _linear(h, weight[:, 1]) if self.self_path else mixed
            if number == depth - 1:
                break
            if calibrate:
                h = _calibrate(h, weight, bias)
            h = (h + bias).relu()
        return h + bias


def _linear(h: Tensor, weight: Tensor) -> Tensor:
    return torch.einsum("nti,tio->nto", h, weight)


def _calibrate(h: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Give each unit a spread near 1, and bend its ReLU at a random node. Returns the new `h`.

    Where features are constant the signal is a small ripple from the degrees, which units that
    bend elsewhere take thousands of steps to find.
    """
    # The range bounds the scale of a rare feature, whose deviation is tiny.
    spread = torch.maximum(h.std(0, correction=0), (h.amax(0) - h.amin(0)) / 6)
    spread = torch.where(spread > 1e-3, spread.mean(1, keepdim=True), 1)
    h = h / spread
    weight /= spread[:, None, None]
    nodes = torch.randint(len(h), (1, *bias.shape), device=h.device)
    bias.normal_(0, 0.1).sub_(h.gather(0, nodes)[0])
    return h
