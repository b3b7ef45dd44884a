"""A module's own account of its message passing, for a forward that cannot be recorded."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import (
    add_remaining_self_loops,
    add_self_loops,
    remove_self_loops,
    scatter,
    softmax,
)

_FORWARD = "source_to_target"
# What a subclass must leave alone for its parent's rule to hold.
_BEHAVIOUR = ("forward", "message", "aggregate", "message_and_aggregate", "update", "edge_update")


class Ops:
    """What a `surrograph_rule` is written in. Each method returns a tensor of the shape of `x`."""

    def aggregate(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_weight: Tensor | None = None,
        reduce: str = "sum",
        flow: str = _FORWARD,
    ) -> Tensor:
        """The "sum", "mean", "max" or "min" of the neighbours' rows, each times its weight."""
        senders, receivers = _ends(edge_index, flow)
        messages = x[senders]
        if edge_weight is not None:
            messages = messages * edge_weight.to(x.dtype).view(-1, *[1] * (x.dim() - 1))
        return scatter(messages, receivers, 0, x.size(0), reduce)

    def convolve(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_weight: Tensor | None = None,
        self_loops: bool = True,
        fill: float = 1.0,
        flow: str = _FORWARD,
    ) -> Tensor:
        """The sum under the weights of PyG's `gcn_norm`. `fill=2` is its `improved=True`."""
        edges, weight = edge_index, None if edge_weight is None else edge_weight.view(-1)
        if self_loops:
            edges, weight = add_remaining_self_loops(edges, weight, fill, x.size(0))
        edges, weight = gcn_norm(edges, weight, x.size(0), False, False, flow, x.dtype)
        return self.aggregate(x, edges, weight, flow=flow)

    def attend(
        self,
        x: Tensor,
        edge_index: Tensor,
        keys: Tensor,
        queries: Tensor,
        slope: float = 0.2,
        mix: Tensor | None = None,
        self_loops: bool = True,
        flow: str = _FORWARD,
    ) -> Tensor:
        """The mean of `x` (nodes x heads x channels) under a softmax over each node's edges.

        An edge's score is `leaky_relu(keys[sender] + queries[receiver])`. Keys and queries have one
        number per head, or one per channel, and then `mix` (heads x channels) sums the channels.
        """
        if self_loops:
            edge_index, _ = add_self_loops(remove_self_loops(edge_index)[0], num_nodes=x.size(0))
        senders, receivers = _ends(edge_index, flow)
        scores = torch.nn.functional.leaky_relu(keys[senders] + queries[receivers], slope)
        scores = scores if mix is None else (scores * mix).sum(-1)
        shares = softmax(scores, receivers, num_nodes=x.size(0))
        return scatter(x[senders] * shares.unsqueeze(-1), receivers, 0, x.size(0))


def _ends(edge_index: Tensor, flow: str) -> tuple[Tensor, Tensor]:
    return (edge_index[0], edge_index[1]) if flow == _FORWARD else (edge_index[1], edge_index[0])


def rule_of(module: torch.nn.Module) -> Any:
    """The module's rule, unless it has been changed from the class that has one."""
    if not hasattr(type(module), "surrograph_rule"):
        return None
    # Hooks on the module as a whole run outside its forward, and are recorded like other code.
    outer = vars(torch.nn.Module())
    inner = (
        held for name, held in vars(module).items() if name.endswith("_hooks") and name not in outer
    )
    if any(inner) or getattr(module, "explain", False):
        return None
    for members in (vars(module), *map(vars, type(module).__mro__)):
        if "surrograph_rule" in members:
            return members["surrograph_rule"]
        if any(name in members for name in _BEHAVIOUR):
            break
    return None
