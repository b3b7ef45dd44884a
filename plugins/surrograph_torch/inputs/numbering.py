"""Attributes whose values number nodes or edges, rewritten for a stack."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from surrograph import ModelError
from surrograph.extend import Schema, Stack, locate, to_numpy
from surrograph_torch.arrays import Ints
from surrograph_torch.inputs.kinds import Input, shape_of, whole_numbers


class Numbering:
    """Where the original's nodes and edges are in one stack."""

    def __init__(self, schema: Schema, stack: Stack) -> None:
        self._schema, self._stack = schema, stack
        self._codes: dict[tuple[str, int], tuple[Ints, Ints, int]] = {}

    def renumbered(self, item: Input, ids: Ints, copy: Ints) -> Ints:
        """The new numbers of `ids` in those copies, with -1 for what is gone."""
        if item.numbers != "ends":
            return self._places(str(item.numbers), item.type, ids, copy)
        ends = zip(self._schema.end_types[item.type], ids, strict=True)
        return np.stack([self._places("node", kind, row, copy) for kind, row in ends])

    def of_rows(self, item: Input, rows: Ints, copy: Ints) -> Any:
        """The values of these rows, each in its copy."""
        ids = np.moveaxis(whole_numbers(item.value), item.axes[0], -1)[..., rows]
        numbers = self.renumbered(item, ids, copy)
        if ((numbers < 0) & (ids >= 0)).any():
            raise ModelError(f"{item.name!r} points to a {item.numbers} that is not in the graph.")
        return np.moveaxis(numbers, -1, item.axes[0])

    def of_index(self, item: Input) -> Any:
        """All its values, once for each copy."""
        ids = whole_numbers(item.value)
        copies = [self.renumbered(item, ids, np.array(c)) for c in range(self._stack.n_copies)]
        if len(copies) == 1:
            return np.asarray(copies[0])
        return np.concatenate([np.atleast_1d(part) for part in copies], item.axes[0])

    def table_rows(self, members: Sequence[Input]) -> tuple[Ints, Ints]:
        """The rows of a table all of whose nodes and edges are there, and the copy of each."""
        n_rows = (shape_of(members[0].value) or ())[members[0].axes[0]]
        copy, rows = np.divmod(np.arange(self._stack.n_copies * n_rows), max(n_rows, 1))
        keep = np.ones(len(rows), dtype=bool)
        for item in (member for member in members if member.numbers):
            ids = np.moveaxis(whole_numbers(item.value), item.axes[0], -1)[..., rows]
            there = (self.renumbered(item, ids, copy) >= 0) | (ids < 0)
            keep &= there.all(axis=tuple(range(there.ndim - 1)))
        return rows[keep], copy[keep]

    def counts(self, item: Input) -> Any:
        """How many of the first so many nodes or edges, hop by hop, the stack has."""
        rows = (self._stack.nodes if item.numbers == "node" else self._stack.edges)[item.type]
        bounds = np.cumsum(np.atleast_1d(to_numpy(item.value)))
        hops = np.searchsorted(bounds, rows, side="right")
        if (np.diff(hops) < 0).any():
            raise ModelError(f"{item.name!r} holds only where the hops come in order.")
        counts = np.bincount(hops, minlength=len(bounds))[: len(bounds)]
        return counts if np.ndim(item.value) else counts[0]

    def _places(self, what: str, kind: int, ids: Ints, copy: Ints) -> Ints:
        if (what, kind) not in self._codes:
            self._codes[what, kind] = self._sorted_codes(what, kind)
        codes, places, count = self._codes[what, kind]
        at = locate(codes, ids + copy * np.int64(count))
        return np.where(ids >= 0, places[at], -1)

    def _sorted_codes(self, what: str, kind: int) -> tuple[Ints, Ints, int]:
        stack, schema = self._stack, self._schema
        rows, copy, count = stack.edges, stack.edge_copy, schema.edge_counts
        if what == "node":
            rows, copy, count = stack.nodes, stack.node_copy, schema.node_counts
        codes = copy[kind] * count[kind] + rows[kind]
        order = np.argsort(codes, kind="stable")
        if what == "node" and stack.removed is not None:
            order = order[~stack.removed[kind][order]]
        return codes[order], np.append(order, -1), count[kind]


def in_form_of(value: Any, numbers: Any, device: torch.device) -> Any:
    """The numbers as a tensor, an array, a list or one number, as `value` is."""
    if isinstance(value, torch.Tensor):
        return torch.tensor(numbers, dtype=value.dtype, device=device)
    if isinstance(value, np.ndarray):
        return numbers.astype(value.dtype)
    if np.ndim(numbers) > np.ndim(value):  # one number for each copy, as in a batch
        return torch.tensor(numbers, device=device)
    return tuple(numbers.tolist()) if isinstance(value, tuple) else numbers.tolist()
