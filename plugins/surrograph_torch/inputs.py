"""The tensors that go with a graph, and their counterparts for a stack of perturbed copies."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch

from surrograph import Graph
from surrograph.extend import Ints, Stack, to_numpy, unknown
from surrograph_torch.fingerprints import stamp

KINDS = ("node", "edge", "index", "graph")
_WORTH_KEEPING = range(128 << 10, 64 << 20)  # bytes


@dataclass(frozen=True, eq=False)
class Input:
    """A graph attribute: per "node", per "edge", an "index" of nodes, or one for the "graph"."""

    name: str
    kind: str
    value: Any
    # The position of its node or edge type.
    type: int = 0

    def fits(self, parameter: str) -> bool:
        """Whether this edge attribute is what a parameter of that name would expect."""
        if not torch.is_tensor(self.value) or self.value.dtype == torch.bool:
            return False
        if self.name in ("e_id", "_ID") or "label" in self.name or "mask" in self.name:
            return False
        scalar, real = self.value.shape[1:].numel() == 1, self.value.is_floating_point()
        if "type" in parameter or parameter.startswith("rel"):
            return scalar and not real
        if "weight" in parameter or parameter in ("w", "ew", "norm"):
            return scalar and real
        return real or not scalar or "type" not in self.name.lower()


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


def is_index(value: Any, n_nodes: int) -> bool:
    """Whether `value` could be numbers of nodes."""
    index = to_numpy(value)
    return index.dtype.kind in "iu" and bool(((index >= 0) & (index < n_nodes)).all())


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
        self._last: dict[Input, tuple[Ints, torch.Tensor, Hashable]] = {}
        self._left_alone: dict[Input, bool] = {}
        counts = {"node": graph.schema.node_counts, "edge": graph.schema.edge_counts}
        for item in items:
            if item.kind in counts and len(item.value) != counts[item.kind][item.type]:
                raise ValueError(
                    f"{item.name!r} has {len(item.value)} rows, but the graph has "
                    f"{counts[item.kind][item.type]} {item.kind}s."
                )
            if item.kind == "index" and not is_index(item.value, counts["node"][item.type]):
                raise ValueError(f"{item.name!r} is to be an index, but holds no node numbers.")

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
        """Copies on the model's device, so a model may write to them."""
        values = {item: self._gather(item, stack) for item in self.items}
        if stack.features is not None or torch.is_grad_enabled():
            self.release()  # the model will not see these, or they may join a graph of gradients
        if stack.features is not None:
            masks = self.tensor(stack.features).split(list(self.widths().values()), dim=1)
            for item, mask, baseline in zip(self.features, masks, self._baselines, strict=True):
                keep = mask if len(mask) == 1 else mask[self.tensor(stack.node_copy[item.type])]
                replaced = torch.where(keep, values[item].to_dense(), baseline)
                values[item] = _in_layout(replaced, item.value.layout)
        return values

    def disturbed(self, stack: Stack, kind: int, row: int) -> dict[Input, Any]:
        """As `gather`, with other values for one node of one type."""
        values = self.gather(stack)
        self.release()
        for item, value in values.items():
            mine = item.kind == "node" and item.type == kind
            if mine and torch.is_tensor(value) and value.layout == torch.strided:
                if value.is_floating_point():
                    noise = np.random.default_rng(0).normal(size=tuple(value.shape[1:]))
                    value[row] += torch.as_tensor(noise).to(value) * (1 + value[row].abs().max())
                elif item in self.features:  # categories can only be swapped for others
                    value[row] = value[(value != value[row]).sum(dim=1).argmax()].clone()
        return values

    def release(self) -> None:
        """Let go of the copies that were kept for the next `gather`."""
        self._last.clear()

    def tensor(self, array: Any) -> torch.Tensor:
        return torch.tensor(array, device=self.device)

    def _gather(self, item: Input, stack: Stack) -> Any:
        value = item.value
        if item.kind in ("node", "edge"):
            rows = (stack.nodes if item.kind == "node" else stack.edges)[item.type]
            if isinstance(value, torch.Tensor):
                return self._rows(item, rows)
            return value[rows] if isinstance(value, np.ndarray) else [value[row] for row in rows]
        if item.kind == "index":
            return self._renumbered(item, stack)
        if not isinstance(value, torch.Tensor):
            return value
        if stack.n_copies > 1 and (value.ndim == 0 or len(value) == 1):
            return torch.cat([torch.atleast_1d(value)] * stack.n_copies).to(self.device)
        return value.to(self.device, copy=True)

    def _rows(self, item: Input, rows: Ints) -> torch.Tensor:
        # Copying wide features can cost more than the model, and most stacks have the same nodes.
        kept = self._last.get(item)
        if kept and np.array_equal(rows, kept[0][: len(rows)]):
            if item not in self._left_alone and len(rows) == len(kept[0]):
                # A write through `.data` or numpy is not counted, so look at every value once.
                whole = np.array_equal(rows, np.arange(len(item.value)))
                truth = item.value.to(self.device) if whole else self._copy(item, rows)
                self._left_alone[item] = torch.equal(kept[1], truth)
            if self._left_alone.get(item) and stamp(kept[1]) == kept[2]:
                return kept[1][: len(rows)]
        self._last.pop(item, None)
        copy = self._copy(item, rows)
        plain = item.kind == "node" and copy.layout == torch.strided and not copy.is_inference()
        if plain and copy.nbytes in _WORTH_KEEPING and self._left_alone.get(item, True):
            self._last[item] = rows, copy, stamp(copy)
        return copy

    def _copy(self, item: Input, rows: Ints) -> torch.Tensor:
        value = item.value if item.value.layout == torch.strided else item.value.to_sparse_coo()
        copy = value.index_select(0, torch.as_tensor(rows, device=value.device))
        return _in_layout(copy, item.value.layout).to(self.device)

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
        if isinstance(self._baseline, Mapping):
            for name in self._baseline.keys() - self.widths().keys():
                raise unknown("node type in feature_baseline=", name, self._schema.node_types)
        for item, (name, width) in zip(self.features, self.widths().items(), strict=True):
            x, given = item.value.to_dense(), self._baseline
            given = given.get(name) if isinstance(given, Mapping) else given
            if given is None or (isinstance(given, str) and given == "mean"):
                # Whole numbers are usually categories, whose mean is no category.
                given = x.mean(dim=0) if x.is_floating_point() else x.mode(dim=0).values
            if isinstance(given, str) or np.shape(to_numpy(given)) not in ((), (width,)):
                raise ValueError(f"feature_baseline= is 'mean', one number or {width} numbers.")
            exact = torch.as_tensor(given, dtype=torch.float64)
            if not exact.isfinite().all() or (not x.is_floating_point() and exact.frac().any()):
                raise ValueError(f"The features are {x.dtype}; feature_baseline= must fit that.")
            baselines.append(exact.to(self.device, x.dtype))
        return baselines


def _in_layout(tensor: torch.Tensor, layout: torch.layout) -> torch.Tensor:
    if layout == torch.strided:
        return tensor
    return tensor.to_sparse_coo().coalesce().to_sparse(layout=layout)
