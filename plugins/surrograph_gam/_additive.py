"""The arithmetic of GAM-GCN."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.nn import global_add_pool, global_mean_pool

from surrograph import StatisticsWarning
from surrograph.extend import unknown
from surrograph_gam import _inputs
from surrograph_gam._networks import Networks

_POOLS = {"mean": global_mean_pool, "sum": global_add_pool}


class Units(NamedTuple):
    """The buffers that standardise a model's inputs, and put its outputs in the data's units."""

    input_shift: Tensor
    input_scale: Tensor
    output_shift: Tensor
    output_scale: Tensor


class Additive(nn.Module):
    """`GAMGCN`, short of its training, files and plots, which are built on this."""

    _columns: Tensor
    _input_shift: Tensor
    _input_scale: Tensor
    _output_shift: Tensor
    _output_scale: Tensor

    def __init__(
        self,
        in_features: int,
        out_features: int,
        *,
        hidden: Sequence[int] = (16, 16, 16),
        self_path: bool = True,
        interactions: Literal["all"] | Iterable[Sequence[int | str]] | None = None,
        pooling: Literal["mean", "sum"] | None = None,
        members: int = 1,
        dropout: float = 0.0,
        term_dropout: float = 0.0,
        feature_names: Iterable[str] | None = None,
    ) -> None:
        super().__init__()
        if pooling is not None and pooling not in _POOLS:
            raise unknown("pooling", pooling, [*_POOLS, None])
        if np.ndim(hidden) != 1 or not len(hidden):
            raise ValueError(f"hidden must list one width per layer, as (16, 16), not {hidden!r}.")
        self.in_features = _inputs.count("in_features", in_features)
        self.out_features = _inputs.count("out_features", out_features)
        self.hidden = [_inputs.count("Each width in hidden", width) for width in hidden]
        self.self_path = bool(self_path)
        self.pooling = pooling
        self.members = _inputs.count("members", members)
        self.dropout = _inputs.share("dropout", dropout)
        self.term_dropout = _inputs.share("term_dropout", term_dropout)
        self.feature_names = names = _inputs.feature_names(feature_names, in_features)
        self.interactions = _inputs.pairs(interactions, names)
        self.term_names = [*names, *(f"{names[i]} & {names[j]}" for i, j in self.interactions)]

        # Beside pairs, a single feature is read twice, so that all terms share one batch.
        width = 2 if self.interactions else 1
        terms = [*((j,) * width for j in range(in_features)), *self.interactions]
        self.register_buffer("_columns", torch.tensor(terms * members).flatten(), persistent=False)
        self.networks = Networks(
            members * len(terms), [width, *self.hidden, self.out_features], self.self_path
        )
        self.bias = nn.Parameter(torch.zeros(members, out_features))
        # `fit` sets these, so that one learning rate suits data in any units.
        self.register_buffer("_input_shift", torch.zeros(in_features))
        self.register_buffer("_input_scale", torch.ones(in_features))
        self.register_buffer("_output_shift", torch.zeros(out_features))
        self.register_buffer("_output_scale", torch.ones(out_features))

    def reset_parameters(self) -> None:
        self.networks.reset_parameters()
        nn.init.zeros_(self.bias)

    @property
    def units(self) -> Units:
        return Units(self._input_shift, self._input_scale, self._output_shift, self._output_scale)

    @property
    def intercept(self) -> Tensor:
        """(outputs,): what the contributions are added to."""
        return self._output_shift + self._output_scale * self.bias.mean(0)

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_weight: Tensor | None = None,
        batch: Tensor | None = None,
    ) -> Tensor:
        """(nodes, outputs), or (graphs, outputs) with `pooling`. `batch` is each node's graph."""
        return self.contributions(x, edge_index, edge_weight, batch).sum(1) + self.intercept

    def surrograph_rule(
        self, ops: Any, x: Tensor, edge_index: Tensor, edge_weight: Any = None, batch: Any = None
    ) -> Tensor:
        """`forward`, for the explainer's fused path, which cannot follow the checks of edges."""
        x = self.read_features(x)
        weight = None if edge_weight is None else edge_weight.to(x)
        return self._contributions(x, edge_index, weight, batch).sum(1) + self.intercept

    def contributions(
        self, x: Any, edge_index: Any, edge_weight: Any = None, batch: Any = None
    ) -> Tensor:
        """(nodes, terms, outputs), or graphs for nodes with `pooling`.

        Their sum over the terms, plus `intercept`, is the output.

        Examples
        --------
        >>> import torch
        >>> from surrograph_gam import GAMGCN
        >>> x, edge_index = torch.rand(5, 3), torch.tensor([[0, 1], [1, 2]])
        >>> GAMGCN(3, 2).contributions(x, edge_index).shape
        torch.Size([5, 3, 2])
        """
        x = self.read_features(x)
        return self._contributions(x, *_inputs.edges(edge_index, edge_weight, x), batch)

    @torch.no_grad()
    def main_effects(self, x: Any, *, per_member: bool = False) -> Tensor:
        """(nodes, terms, outputs): what each term gives a node that has no edges.

        `per_member` puts the ensemble's members on a new first axis.

        Examples
        --------
        >>> import torch
        >>> from surrograph_gam import GAMGCN
        >>> x, edge_index = torch.rand(5, 3), torch.tensor([[0, 1], [1, 2]])
        >>> GAMGCN(3, 2).main_effects(x).shape
        torch.Size([5, 3, 2])
        """
        effects = self.raw_terms(self.read_features(x), None, None) * self._output_scale
        return effects.transpose(0, 1) if per_member else effects.mean(1)

    def importance(self, x: Any) -> Tensor:
        """(terms,), summing to one: how far each main effect lies from its mean over the nodes.

        The distance is the mean absolute one, over nodes and outputs.

        Examples
        --------
        >>> import torch
        >>> from surrograph_gam import GAMGCN
        >>> x, edge_index = torch.rand(5, 3), torch.tensor([[0, 1], [1, 2]])
        >>> GAMGCN(3, 2).importance(x).shape
        torch.Size([3])
        """
        x = self.read_features(x)
        effects = self.main_effects(x)
        spread = (effects - effects.mean(0)).abs().mean((0, 2))
        if (x == x[:1]).all() or not spread.any():
            warnings.warn(
                "No main effect varies over these nodes, so all terms get the same importance.",
                StatisticsWarning,
                stacklevel=2,
            )
            spread = torch.ones_like(spread)
        return spread / spread.sum()

    def read_features(self, x: Any) -> Tensor:
        return _inputs.features(x, self.feature_names, self.bias)

    def _contributions(
        self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None, batch: Any
    ) -> Tensor:
        terms = self.pool_terms(self.raw_terms(x, edge_index, edge_weight, predicting=True), batch)
        return self.drop_terms(terms).mean(1) * self._output_scale

    def spread_features(self, x: Tensor) -> Tensor:
        """(nodes, networks, 1 or 2): each network's input."""
        standard = (x - self._input_shift) / self._input_scale
        return standard.index_select(1, self._columns).unflatten(1, (-1, self.networks.widths[0]))

    def raw_terms(
        self,
        x: Tensor,
        edge_index: Tensor | None,
        edge_weight: Tensor | None,
        predicting: bool = False,
    ) -> Tensor:
        """(nodes, members, terms, outputs), before `_output_scale`."""
        # Main effects, which have no edges, are read without dropout in any mode.
        dropout = self.dropout if self.training and edge_index is not None else 0.0
        terms = self.networks(
            self.spread_features(x), edge_index, edge_weight, dropout, predicting=predicting
        )
        return terms.unflatten(1, (self.members, -1))

    def pool_terms(self, terms: Tensor, batch: Any) -> Tensor:
        if self.pooling is None:
            return terms
        if batch is not None:
            batch = _inputs.as_tensor(batch).to(terms.device, torch.long)
            if batch.shape != terms.shape[:1]:
                raise ValueError(f"batch must give a graph for each of the {len(terms)} nodes.")
        return _POOLS[self.pooling](terms.flatten(1), batch).unflatten(1, terms.shape[1:])

    def drop_terms(self, terms: Tensor) -> Tensor:
        if not (self.training and self.term_dropout):
            return terms
        return terms * nn.functional.dropout(torch.ones_like(terms[..., :1]), self.term_dropout)
