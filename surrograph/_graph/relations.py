"""Which relation of a heterogeneous graph is the reverse of which."""

import numpy as np

from surrograph._arrays import Ints
from surrograph._graph.schema import Schema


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
