"""The relations of a graph's edges, and which is the reverse of which."""

import re
from collections.abc import Sequence
from itertools import combinations
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surrograph._arrays import Ints, to_numpy
from surrograph._errors import unknown
from surrograph._graph.schema import Schema

_INVERSE = re.compile(
    r"(?:rev|reverse|inv|inverse)[_-](?P<after>.+)"
    r"|(?P<before>.+)(?:[_-](?:rev|reverse|inv|inverse)|\^-1)"
)


class Relations:
    """Each edge's relation in a graph without types, from numbers with or without names."""

    def __init__(self, given: Any, names: Sequence[Any] | None, n_edges: int) -> None:
        values = to_numpy(given).ravel()
        if len(values) != n_edges:
            raise ValueError(f"relations has {len(values)} entries for {n_edges} edges.")
        if values.dtype.kind in "OUS":
            distinct_names, values = np.unique(values.astype(str), return_inverse=True)
            names = distinct_names.tolist()
        elif values.size and values.dtype.kind not in "iub":
            raise ValueError("relations must hold whole numbers or names.")
        self.numbers: Ints = values.astype(np.int64)
        listed = [] if names is None else list(names)
        self.names = tuple(
            " ".join(name) if isinstance(name, tuple) else str(name) for name in listed
        )
        if listed and n_edges and not 0 <= self.numbers.min() <= self.numbers.max() < len(listed):
            raise ValueError(f"There are {len(listed)} relation_names, too few for the relations.")
        self._inverses = _inverses(
            [name if isinstance(name, tuple) else ("", name, "") for name in listed]
        )

    def inverse(self, numbers: Ints) -> Ints:
        """The relation that holds the other direction: itself, unless one is named for that."""
        return self._inverses[numbers] if self.names else numbers

    def number(self, relation: Any) -> int:
        """A relation's number, from its name or number."""
        relation = relation.item() if hasattr(relation, "item") else relation
        if relation in self.names:
            return self.names.index(relation)
        # A relation to predict need not have edges, so only names set an upper limit.
        if isinstance(relation, Integral) and 0 <= int(relation) < (len(self.names) or np.inf):
            return int(relation)
        raise unknown(
            "relation", relation, self.names[:20] or np.unique(self.numbers)[:20].tolist()
        )

    def column(self) -> NDArray[Any]:
        """Each edge's relation as a table shows it."""
        return np.array(self.names, dtype=object)[self.numbers] if self.names else self.numbers


def _inverses(triples: Sequence[tuple[Any, ...]]) -> Ints:
    """For each (source type, name, target type), the one named as its inverse, or itself."""
    place, partner = {triple: i for i, triple in enumerate(triples)}, np.arange(len(triples))
    for i, (source, name, target) in enumerate(triples):
        marked = _INVERSE.fullmatch(str(name))
        plain_name = name if marked is None else marked["after"] or marked["before"]
        j = place.get((target, plain_name, source), i)
        if partner[i] == i and partner[j] == j:
            partner[i], partner[j] = j, i
    return partner


def reverse_types(schema: Schema, edge_index: Ints) -> tuple[int, ...]:
    """For each edge type, the one that holds its other direction; itself if there is no other.

    Names decide first (`rev_writes`, or one name used both ways). Of the rest, two relations pair
    up when one holds exactly the other's edges, turned round.
    """
    types, offsets = schema.edge_types, schema.edge_offsets
    partner = list(range(len(schema.edge_counts)))

    def named_alike(i: int, j: int) -> bool:
        first, second = types[i][1], types[j][1]
        return first == second or _is_named_after(first, second) or _is_named_after(second, first)

    def mirrored(i: int, j: int) -> bool:
        first, second = (edge_index[:, offsets[k] : offsets[k + 1]] for k in (i, j))
        if first.shape != second.shape or not first.size:
            return False
        is_turned = np.array_equal(sorted_pairs(first), sorted_pairs(second[::-1]))
        # Two symmetric relations over the same pairs are parallel, not each other's reverse.
        return is_turned and not np.array_equal(sorted_pairs(first), sorted_pairs(second))

    def sorted_pairs(edges: Ints) -> Ints:
        return np.sort(edges[0] * schema.node_offsets[-1] + edges[1])

    for are_reverses in (named_alike, mirrored):
        for i, j in combinations(range(len(types)), 2):
            are_unpaired = partner[i] == i and partner[j] == j
            ends_fit = (types[i][0], types[i][2]) == (types[j][2], types[j][0])
            if are_unpaired and ends_fit and are_reverses(i, j):
                partner[i], partner[j] = j, i
    return tuple(partner)


def _is_named_after(reverse: str, relation: str) -> bool:
    return reverse in (f"rev_{relation}", f"rev-{relation}", f"{relation}_rev")
