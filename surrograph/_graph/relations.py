"""The relations of a graph's edges, and which is the reverse of which."""

import re
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from surrograph._arrays import Ints, to_numpy
from surrograph._errors import unknown
from surrograph._graph.schema import Schema

_INVERSE = re.compile(
    r"(?:rev|reverse|inv|inverse)[_-](.+)|(.+)(?:[_-](?:rev|reverse|inv|inverse)|\^-1)"
)


class Relations:
    """Each edge's relation in a graph without types, from numbers with or without names."""

    def __init__(self, given: Any, names: Sequence[Any] | None, n_edges: int) -> None:
        values = to_numpy(given).ravel()
        if len(values) != n_edges:
            raise ValueError(f"relations has {len(values)} entries for {n_edges} edges.")
        if values.dtype.kind in "OUS":
            found, values = np.unique(values.astype(str), return_inverse=True)
            names = found.tolist()
        elif values.size and values.dtype.kind not in "iub":
            raise ValueError("relations must hold whole numbers or names.")
        self.numbers: Ints = values.astype(np.int64)
        listed = [] if names is None else list(names)
        self.names = tuple(" ".join(n) if isinstance(n, tuple) else str(n) for n in listed)
        if listed and n_edges and not 0 <= self.numbers.min() <= self.numbers.max() < len(listed):
            raise ValueError(f"There are {len(listed)} relation_names, too few for the relations.")
        self._inverses = _inverses([n if isinstance(n, tuple) else ("", n, "") for n in listed])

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

    def column(self) -> Any:
        """Each edge's relation as a table shows it."""
        return np.array(self.names, dtype=object)[self.numbers] if self.names else self.numbers


def _inverses(triples: Sequence[tuple[Any, ...]]) -> Ints:
    place, partner = {triple: i for i, triple in enumerate(triples)}, np.arange(len(triples))
    for i, (source, name, target) in enumerate(triples):
        named = _INVERSE.fullmatch(str(name))
        j = place.get((target, (named[1] or named[2]) if named else name, source), i)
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
        one, other = types[i][1], types[j][1]
        return one == other or any(
            b in (f"rev_{a}", f"rev-{a}", f"{a}_rev") for a, b in [(one, other), (other, one)]
        )

    def mirrored(i: int, j: int) -> bool:
        one, other = (edge_index[:, offsets[k] : offsets[k + 1]] for k in (i, j))
        if one.shape != other.shape or not one.size:
            return False
        forward, turned = _codes(one), _codes(other[::-1])
        # Two symmetric relations over the same pairs are parallel, not each other's reverse.
        return np.array_equal(forward, turned) and not np.array_equal(forward, _codes(other))

    def _codes(edges: Ints) -> Ints:
        return np.sort(edges[0] * schema.node_offsets[-1] + edges[1])

    for matches in (named_alike, mirrored):
        for i, (source, _, target) in enumerate(types):
            for j in range(i + 1, len(types)):
                free = partner[i] == i and partner[j] == j
                if free and (types[j][2], types[j][0]) == (source, target) and matches(i, j):
                    partner[i], partner[j] = j, i
    return tuple(partner)
