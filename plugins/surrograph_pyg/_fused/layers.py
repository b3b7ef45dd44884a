"""The rule for each supported layer: its forward, with `ops` in place of message passing.

To support another layer, write its rule here and list it in `RULES`. A layer from elsewhere can
carry its own, as a method `surrograph_rule(self, ops, ...)`.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch_geometric import nn
from torch_geometric.nn import aggr

from .ops import Ops
from .values import NotFusable

Rule = Callable[..., Tensor]

_REDUCTIONS = {
    aggr.SumAggregation: "sum",
    aggr.MeanAggregation: "mean",
    aggr.MaxAggregation: "max",
    aggr.MinAggregation: "min",
}
# What a subclass must leave alone for its parent's rule to hold.
_BEHAVIOUR = (
    "forward", "message", "aggregate", "message_and_aggregate", "update", "edge_update",
    "propagate", "edge_updater",
)  # fmt: skip


def _reduction(layer: Any, allowed: tuple[str, ...] = ("sum", "mean", "max", "min")) -> str:
    reduce = _REDUCTIONS.get(type(layer.aggr_module), "")
    if reduce not in allowed:
        raise NotFusable(f"{type(layer).__name__} aggregates by {layer.aggr}")
    return reduce


def _pair(x: Any) -> tuple[Tensor, Tensor]:
    """The features of senders and of receivers."""
    if not isinstance(x, Tensor) and x[1] is None:
        raise NotFusable("a layer is called on a bipartite graph")
    return (x, x) if isinstance(x, Tensor) else x


def _biased(out: Tensor, layer: Any) -> Tensor:
    return out if layer.bias is None else out + layer.bias


def _spread(layer: Any, ops: Ops, x: Tensor, edge_index: Tensor, weight: Tensor | None) -> Tensor:
    """One step of GCN's propagation, which several layers share."""
    if not getattr(layer, "normalize", True):
        return ops.aggregate(x, edge_index, weight, reduce=_reduction(layer), flow=layer.flow)
    _reduction(layer, ("sum",))
    loops, fill = getattr(layer, "add_self_loops", False), 1 + getattr(layer, "improved", False)
    return ops.convolve(x, edge_index, weight, self_loops=loops, fill=fill, flow=layer.flow)


def _gcn(layer: Any, ops: Ops, x: Tensor, edge_index: Tensor, edge_weight: Any = None) -> Tensor:
    return _biased(_spread(layer, ops, layer.lin(x), edge_index, edge_weight), layer)


def _sgc(layer: Any, ops: Ops, x: Tensor, edge_index: Tensor, edge_weight: Any = None) -> Tensor:
    for _ in range(layer.K):
        x = _spread(layer, ops, x, edge_index, edge_weight)
    return layer.lin(x)


def _appnp(layer: Any, ops: Ops, x: Tensor, edge_index: Tensor, edge_weight: Any = None) -> Tensor:
    start = layer.alpha * x
    for _ in range(layer.K):
        x = _spread(layer, ops, x, edge_index, edge_weight) * (1 - layer.alpha) + start
    return x


def _sage(layer: Any, ops: Ops, x: Any, edge_index: Tensor, size: Any = None) -> Tensor:
    sent, own = _pair(x)
    sent = layer.lin(sent).relu() if layer.project else sent
    out = layer.lin_l(ops.aggregate(sent, edge_index, reduce=_reduction(layer), flow=layer.flow))
    out = out + layer.lin_r(own) if layer.root_weight else out
    return torch.nn.functional.normalize(out, dim=-1) if layer.normalize else out


def _gin(layer: Any, ops: Ops, x: Any, edge_index: Tensor, size: Any = None) -> Tensor:
    sent, own = _pair(x)
    gathered = ops.aggregate(sent, edge_index, reduce=_reduction(layer), flow=layer.flow)
    return layer.nn(gathered + (1 + layer.eps) * own)


def _graph_conv(
    layer: Any, ops: Ops, x: Any, edge_index: Tensor, edge_weight: Any = None, size: Any = None
) -> Tensor:
    sent, own = _pair(x)
    out = ops.aggregate(sent, edge_index, edge_weight, reduce=_reduction(layer), flow=layer.flow)
    return layer.lin_rel(out) + layer.lin_root(own)


def _attention(
    layer: Any,
    ops: Ops,
    x: Any,
    edge_index: Tensor,
    edge_attr: Any = None,
    size: Any = None,
    return_attention_weights: Any = None,
) -> Tensor:
    """GAT and GATv2, which differ only in where the scores' non-linearity comes."""
    _reduction(layer, ("sum",))
    if edge_attr is not None and layer.lin_edge is not None:
        raise NotFusable(f"{type(layer).__name__} attends to edge features")
    if return_attention_weights is not None or not isinstance(x, Tensor):
        raise NotFusable(f"{type(layer).__name__} gets a pair of inputs or returns its attention")
    shape = (-1, layer.heads, layer.out_channels)
    if isinstance(layer, nn.GATv2Conv):
        sent = keys = layer.lin_l(x).view(shape)
        queries, mix = sent if layer.share_weights else layer.lin_r(x).view(shape), layer.att[0]
    else:
        sent = (layer.lin or layer.lin_src)(x).view(shape)
        own = sent if layer.lin else layer.lin_dst(x).view(shape)
        keys, queries, mix = (sent * layer.att_src).sum(-1), (own * layer.att_dst).sum(-1), None
    out = ops.attend(
        sent,
        edge_index,
        keys,
        queries,
        slope=layer.negative_slope,
        mix=mix,
        self_loops=layer.add_self_loops,
        flow=layer.flow,
    )
    out = out.flatten(1) if layer.concat else out.mean(1)
    return _biased(out if layer.res is None else out + layer.res(x), layer)


RULES: dict[type, Rule] = {
    nn.APPNP: _appnp,
    nn.GATConv: _attention,
    nn.GATv2Conv: _attention,
    nn.GCNConv: _gcn,
    nn.GINConv: _gin,
    nn.GraphConv: _graph_conv,
    nn.SAGEConv: _sage,
    nn.SGConv: _sgc,
}


def is_layer(module: torch.nn.Module) -> bool:
    return isinstance(module, nn.MessagePassing) or hasattr(module, "surrograph_rule")


def rule_for(layer: torch.nn.Module, own_attributes: dict[str, Any]) -> Rule:
    """The rule that `layer` follows, unless it has been changed from the class that has one."""
    name = type(layer).__name__
    hooks = [hooks for key, hooks in own_attributes.items() if key.endswith("_hooks")]
    # Hooks on the module as a whole run outside its forward, and are recorded like other code.
    outer = [own_attributes[key] for key in vars(torch.nn.Module()) if key.endswith("_hooks")]
    if sum(map(len, hooks)) > sum(map(len, outer)) or getattr(layer, "explain", False):
        raise NotFusable(f"{name} has hooks or masks on its messages")
    members = [own_attributes]
    for cls in type(layer).__mro__:
        if rule := vars(cls).get("surrograph_rule") or RULES.get(cls):
            if any(_is_users(held.get(method)) for held in members for method in _BEHAVIOUR):
                raise NotFusable(f"{name} changes how {cls.__name__} works")
            return rule
        members.append(dict(vars(cls)))
    raise NotFusable(f"there is no fused rule for {name}")


def _is_users(method: Any) -> bool:
    """PyG gives every class its own generated `propagate` and `edge_updater`; those don't count."""
    module = getattr(method, "__module__", None) or ""
    generated = module.endswith(("_propagate", "_edge_updater", ".message_passing"))
    return method is not None and not (generated and method.__name__ in _BEHAVIOUR[-2:])
