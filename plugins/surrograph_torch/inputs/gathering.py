"""The attributes that the model gets, and their counterparts for a stack of perturbed copies."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from surrograph import Graph
from surrograph.extend import Attribute, Stack
from surrograph_torch.arrays import Ints
from surrograph_torch.inputs.attributes import NO_MEASUREMENT, attributes_of, patched
from surrograph_torch.inputs.baselines import Baselines
from surrograph_torch.inputs.copies import Copies, in_layout
from surrograph_torch.inputs.kinds import Input, whole_numbers
from surrograph_torch.inputs.numbering import Numbering, in_form_of

_IDENTITY = ("name", "kind", "type")


class Inputs:
    """`features` are those of the `items` whose columns can be players, by node type's name."""

    def __init__(
        self,
        graph: Graph,
        items: Sequence[Input],
        features: Mapping[str | None, Input],
        baselines: Baselines,
        copies: Copies,
    ) -> None:
        self.items, self.features, self.device = items, list(features.values()), copies.device
        self._graph, self._schema, self._names = graph, graph.schema, list(features)
        self.baselines, self._copies = baselines, copies
        self._tables: dict[Hashable, list[Input]] = {}
        for item in (item for item in items if item.kind == "table"):
            self._tables.setdefault(item.table, []).append(item)

    @cached_property
    def pinned(self) -> Ints:
        """The nodes that an input points to."""
        parts = [np.empty(0, dtype=np.int64)]
        for item in self.items:
            if item.numbers == "node" and item.kind in ("index", "node", "edge"):
                ids = np.atleast_1d(whole_numbers(item.value))
                if item.kind == "edge":  # an edge's own ends are there whenever it is
                    ids = np.moveaxis(ids, item.axes[0], -1)
                    ids = ids[
                        (ids != self._graph.edge_index[0]) & (ids != self._graph.edge_index[1])
                    ]
                parts.append(ids[ids >= 0] + self._schema.node_offsets[item.type])
        return np.unique(np.concatenate(parts))

    @cached_property
    def ties(self) -> dict[str, Ints]:
        """By input: for each edge of the graph, the edge that it points to, or -1."""
        ties: dict[str, Ints] = {}
        for item in self.items:
            if item.kind == item.numbers == "edge":
                start, stop = self._schema.edge_offsets[item.type : item.type + 2]
                ids = np.moveaxis(whole_numbers(item.value), item.axes[0], -1)
                for i, row in enumerate(ids.reshape(-1, stop - start)):
                    needs = ties.setdefault(item.name + "'" * i, np.full(self._graph.num_edges, -1))
                    needs[start:stop] = np.where(row >= 0, row + start, -1)
        return ties

    def named(self, *kinds: str) -> list[str]:
        return list(dict.fromkeys(item.name for item in self.items if item.kind in kinds))

    def widths(self) -> dict[str | None, int]:
        if not self.features:
            raise ValueError("To remove features, the model must get a matrix of node features.")
        return {n: item.value.shape[1] for n, item in zip(self._names, self.features, strict=True)}

    def gather(self, stack: Stack) -> dict[Input, Any]:
        """Copies on the model's device, so a model may write to them."""
        numbering = Numbering(self._schema, stack)
        tables = {key: numbering.table_rows(members) for key, members in self._tables.items()}
        values = {item: self._gather(item, stack, numbering, tables) for item in self.items}
        if stack.features is not None or stack.patches or torch.is_grad_enabled():
            self.release()  # the model will not see these, or they may join a graph of gradients
        if stack.features is not None:
            masks = self.tensor(stack.features).split(list(self.widths().values()), dim=1)
            for item, mask in zip(self.features, masks, strict=True):
                baseline = self.baselines.of(item, True)[0].to(self.device)
                keep = mask if len(mask) == 1 else mask[self.tensor(stack.node_copy[item.type])]
                replaced = torch.where(keep, values[item].to_dense(), baseline)
                values[item] = in_layout(replaced, item.value.layout)
        for patch in stack.patches:
            # The patch may be made from another model's attribute, which this one need not read.
            for attribute, item in self.attributes.items():
                if all(getattr(attribute, n) == getattr(patch.attribute, n) for n in _IDENTITY):
                    values[item] = patched(values[item], patch, stack)
        return values

    @cached_property
    def attributes(self) -> dict[Attribute, Input]:
        return attributes_of(self.items, self.features, self.baselines)

    @cached_property
    def perturbable(self) -> list[Input]:
        """The inputs in which a node can be given other values."""
        return [
            item
            for item in self._node_data
            if len(item.axes) == 1 and torch.is_tensor(item.value) and item.value.numel()
            if item.value.layout == torch.strided
            if item.value.is_floating_point() or len(_some_categories(item)) > 1
        ]

    @property
    def perturbs_all(self) -> bool:
        """Whether a perturbed node differs in all that the model is told of it."""
        return 0 < len(self.perturbable) == len(self._node_data)

    @property
    def _node_data(self) -> list[Input]:
        return [
            item
            for item in self.items
            if item.kind == "node" and not item.numbers and item.name != "batch"
            if not NO_MEASUREMENT.fullmatch(item.name)
        ]

    def perturbed(self, stack: Stack, nodes: Ints) -> dict[Input, Any]:
        """As `gather`, with other values for these nodes of the graph."""
        values = self.gather(stack)
        self.release()
        kinds, positions = self._schema.split_nodes(nodes)
        for item in self.perturbable:
            rows = np.flatnonzero(np.isin(stack.nodes[item.type], positions[kinds == item.type]))
            if not len(rows) or not (value := values[item].movedim(item.axes[0], 0)).numel():
                continue
            at = self.tensor(rows)
            if value.is_floating_point():
                noise = np.random.default_rng(0).normal(size=tuple(value.shape[1:]))
                value[at] += torch.as_tensor(noise).to(value) * (1 + value[at].abs().max())
            else:  # categories can only be swapped for others
                first, second = _some_categories(item).to(self.device)
                is_first = (value[at] == first).reshape(len(at), -1).all(dim=1)
                value[at] = first
                value[at[is_first]] = second
        return values

    def release(self) -> None:
        """Let go of the copies that were kept for the next `gather`."""
        self._copies.release()

    def tensor(self, array: Any) -> torch.Tensor:
        return torch.tensor(array, device=self.device)

    def _gather(
        self, item: Input, stack: Stack, numbering: Numbering, tables: Mapping[Any, Any]
    ) -> Any:
        value = item.value
        if item.kind in ("index", "count"):
            numbers = numbering.of_index(item) if item.kind == "index" else numbering.counts(item)
            return in_form_of(value, numbers, self.device)
        if item.kind == "node":
            rows, copy = stack.nodes[item.type], stack.node_copy[item.type]
        elif item.kind == "edge":
            rows, copy = stack.edges[item.type], stack.edge_copy[item.type]
        elif item.kind == "table":
            rows, copy = tables[item.table]
        else:
            return self._copies.whole(value)
        if item.kind == "edge" and torch.is_tensor(value) and not len(value):
            # The first edges of a type have no others to be like. A patch gives their values.
            return value.new_zeros((len(rows), *value.shape[1:]), device=self.device)
        if item.numbers:
            return in_form_of(value, numbering.of_rows(item, rows, copy), self.device)
        taken = self._copies.rows(value, rows, item.axes, lasting=item.kind == "node")
        if len(item.axes) == 2 and stack.n_copies > 1 and torch.is_tensor(taken):
            # In a matrix over pairs of nodes, those of different copies are not joined.
            apart = self.tensor(copy[:, None] != copy)
            taken.movedim(item.axes, (-2, -1)).masked_fill_(apart, 0)
        return taken


def _some_categories(item: Input) -> torch.Tensor:
    """The first node's row, and if there is one, the row that differs most from it."""
    rows = item.value.movedim(item.axes[0], 0)
    distance = (rows != rows[0]).reshape(len(rows), -1).sum(dim=1)
    return rows[sorted({0, int(distance.argmax())})]
