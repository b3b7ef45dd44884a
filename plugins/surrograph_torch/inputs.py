"""The tensors that go with a graph, and their counterparts for a stack of perturbed copies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch

from surrograph import Graph
from surrograph._arrays import Ints, to_numpy
from surrograph._errors import unknown
from surrograph.extend import Stack

KINDS = ("node", "edge", "index", "graph")


@dataclass(frozen=True, eq=False)
class Input:
    """A graph attribute: per "node", per "edge", an "index" of nodes, or one for the "graph"."""

    name: str
    kind: str
    value: Any
    # The position of its node or edge type.
    type: int = 0


def declared_kinds(inputs: Any) -> dict[str, str | None] | None:
    """`inputs=` as a dict from name to kind, with None where the kind is left to be found."""
    if inputs is None:
        return None
    if not isinstance(inputs, Mapping):
        return dict.fromkeys([inputs] if isinstance(inputs, str) else inputs)
    for kind in inputs.values():
        if kind not in KINDS:
            raise unknown("kind of input", kind, KINDS)
    return dict(inputs)


class Inputs:
    """The attributes that the model gets. `features` are those whose columns can be players."""

    def __init__(
        self,
        graph: Graph,
        items: Sequence[Input],
        features: Sequence[Input],
        baseline: Any,
        device: torch.device,
    ) -> None:
        self.items, self.features, self.device = items, features, device
        self._schema, self._baseline = graph.schema, baseline
        counts = {"node": graph.schema.node_counts, "edge": graph.schema.edge_counts}
        for item in items:
            if item.kind in counts and len(item.value) != counts[item.kind][item.type]:
                raise ValueError(
                    f"{item.name!r} has {len(item.value)} rows, but the graph has "
                    f"{counts[item.kind][item.type]} {item.kind}s."
                )

    @cached_property
    def pinned(self) -> Ints:
        """The nodes that an index refers to."""
        offsets = self._schema.node_offsets
        parts = [
            to_numpy(i.value).ravel() + offsets[i.type] for i in self.items if i.kind == "index"
        ]
        return np.unique(np.concatenate([np.empty(0, dtype=np.int64), *parts]))

    def widths(self) -> dict[str | None, int]:
        if not self.features:
            raise ValueError("To remove features, the model must get a matrix of node features.")
        names: Sequence[str | None] = self._schema.node_types or (None,)
        return {names[item.type]: item.value.shape[1] for item in self.features}

    def gather(self, stack: Stack) -> dict[Input, Any]:
        """Fresh tensors on the model's device, so a model may write to them."""
        values = {item: self._gather(item, stack) for item in self.items}
        if stack.features is not None:
            masks = self.tensor(stack.features).split(list(self.widths().values()), dim=1)
            for item, mask, baseline in zip(self.features, masks, self._baselines, strict=True):
                keep = mask if len(mask) == 1 else mask[self.tensor(stack.node_copy[item.type])]
                values[item] = torch.where(keep, values[item], baseline)
        return values

    def tensor(self, array: Any) -> torch.Tensor:
        return torch.tensor(array, device=self.device)

    def _gather(self, item: Input, stack: Stack) -> Any:
        value = item.value
        if item.kind in ("node", "edge"):
            rows = (stack.nodes if item.kind == "node" else stack.edges)[item.type]
            if isinstance(value, torch.Tensor):
                return value.index_select(0, torch.as_tensor(rows, device=value.device)).to(
                    self.device
                )
            return value[rows] if isinstance(value, np.ndarray) else [value[row] for row in rows]
        if item.kind == "index":
            return self._renumbered(item, stack)
        if not isinstance(value, torch.Tensor):
            return value
        if stack.n_copies > 1 and (value.ndim == 0 or len(value) == 1):
            return torch.cat([torch.atleast_1d(value)] * stack.n_copies).to(self.device)
        return value.to(self.device, copy=True)

    def _renumbered(self, item: Input, stack: Stack) -> Any:
        count = self._schema.node_counts[item.type]
        codes = stack.node_copy[item.type] * count + stack.nodes[item.type]
        index = to_numpy(item.value)
        copies = [np.searchsorted(codes, index + copy * count) for copy in range(stack.n_copies)]
        if len(copies) == 1 and not isinstance(item.value, torch.Tensor):
            return np.asarray(copies[0]).tolist()
        return self.tensor(copies[0] if len(copies) == 1 else np.hstack(copies))

    @cached_property
    def _baselines(self) -> list[torch.Tensor]:
        baselines = []
        for item, (name, width) in zip(self.features, self.widths().items(), strict=True):
            x, given = item.value, self._baseline
            given = given.get(name) if isinstance(given, Mapping) else given
            if given is None or (isinstance(given, str) and given == "mean"):
                # Whole numbers are usually categories, whose mean is no category.
                given = x.mean(dim=0) if x.is_floating_point() else x.mode(dim=0).values
            if isinstance(given, str) or np.shape(to_numpy(given)) not in ((), (width,)):
                raise ValueError(f"feature_baseline= is 'mean', one number or {width} numbers.")
            baselines.append(torch.as_tensor(given).to(self.device, x.dtype))
        return baselines
