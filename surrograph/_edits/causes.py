"""The values and edges around a target, numbered so that a range of them can be taken away."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from surrograph._arrays import Bools, Floats, Ints, locate
from surrograph._model import Evaluator
from surrograph._players import HELD, ZERO, Attribute, Edits, Patch


@dataclass(frozen=True, eq=False)
class Block:
    """Some rows of an attribute."""

    attribute: Attribute
    ids: Ints  # of the nodes or edges, through all types
    rows: Ints  # within the type
    values: Floats
    mirror: "Block | None" = None
    """The other directions of its edges, which hold the same values and change with them."""


class Causes:
    """What could be a reason: first each single value, and then each edge with both directions.

    In both parts, what belongs to the target itself comes first.
    """

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator, players, task = evaluator, evaluator.players, evaluator.task
        edge_index = evaluator.graph.edge_index
        is_playing = players.edge_row != HELD
        ids, rows = players.edge_id[is_playing], players.edge_row[is_playing]
        first = np.flatnonzero(np.diff(rows, prepend=-1))
        has_reverse = np.diff(first, append=len(rows)) > 1
        self._directions = np.stack(
            [ids[first], np.where(has_reverse, ids[first + has_reverse], -1)]
        )
        """For each row of the players' edges, the ids of its two directions, or -1 for a second."""

        can_reach = (players.edge_switch[is_playing] != ZERO) | np.isin(ids, task.own_edges)
        reaching_rows = np.unique(rows[can_reach])
        ends = edge_index[:, self._directions[0, reaching_rows]]
        is_at_target = np.isin(ends, task.anchors).any(axis=0)
        self._edge_rows = reaching_rows[np.argsort(~is_at_target, kind="stable")]
        self.n_edges_at_target = int(is_at_target.sum())

        nodes = players.node_id
        if task.is_local:
            nodes = np.union1d(task.anchors, edge_index[:, ids[can_reach]])
        blocks = [*self._blocks_of_nodes(nodes), *self._blocks_of_edges()]
        self.blocks = [block for block in blocks if block.values.size]
        self._starts = np.cumsum([0, *(block.values.size for block in self.blocks)])
        self.n_values = int(self._starts[-1])
        self.n = self.n_values + len(self._edge_rows)

    @property
    def boundaries(self) -> list[Ints]:
        """The numbers at which another block starts, and those at which another row does."""
        spans = zip(self._starts, self._starts[1:], self.blocks, strict=False)
        rows = [np.arange(start, stop, block.attribute.width) for start, stop, block in spans]
        return [self._starts, np.concatenate([*rows, self._starts[-1:]])]

    def is_value(self, cause: int) -> bool:
        return cause < self.n_values

    def value(self, cause: int) -> tuple[Block, int, int]:
        """Its block, row and column."""
        position = int(np.searchsorted(self._starts, cause, side="right")) - 1
        block = self.blocks[position]
        return block, *divmod(cause - int(self._starts[position]), block.attribute.width)

    def edge(self, cause: int) -> tuple[int, int]:
        """The ids of its two directions; -1 if it has only one."""
        edge, reverse = self._directions[:, self._edge_rows[cause - self.n_values]].tolist()
        return edge, reverse

    def without(self, is_gone: Bools) -> Edits:
        """A graph for each row, with the marked values at their baselines and the edges deleted."""
        n_graphs, patches = len(is_gone), []
        for block, start in zip(self.blocks, self._starts, strict=False):
            is_replaced = is_gone[:, start : start + block.values.size]
            if is_replaced.any():
                patches += _patches(block, is_replaced.reshape(n_graphs, *block.values.shape))
        is_kept = np.ones((n_graphs, self._directions.shape[1]), dtype=bool)
        is_kept[:, self._edge_rows] = ~is_gone[:, self.n_values :]
        return self._evaluator.players.keep_rows(is_kept).changed(patches=tuple(patches))

    def _blocks_of_nodes(self, nodes: Ints) -> list[Block]:
        is_target = np.isin(nodes, self._evaluator.task.anchors)
        return [
            self._block(attribute, some_nodes)
            for some_nodes in (nodes[is_target], nodes[~is_target])
            for attribute in self._attributes("node")
        ]

    def _blocks_of_edges(self) -> list[Block]:
        attributes, blocks = self._attributes("edge"), []
        forward, backward = self._directions[:, self._edge_rows]
        order = np.argsort(forward)
        mirrored: dict[str, list[int]] = {attribute.name: [] for attribute in attributes}
        for attribute in attributes:
            block = self._block(attribute, forward)
            if opposite := self._of_reverse_type(attribute, attributes):
                reverses = backward[order[locate(forward[order], block.ids)]]
                is_same = reverses >= 0
                of_reverses = self._block(opposite, reverses).values
                is_same[is_same] = (block.values[is_same] == of_reverses).all(axis=1)
                mirror = self._block(opposite, reverses[is_same])
                mirrored[opposite.name] += mirror.ids.tolist()
                blocks.append(replace(self._block(attribute, block.ids[is_same]), mirror=mirror))
                block = self._block(attribute, block.ids[~is_same])
            blocks.append(block)
        for attribute in attributes:
            is_mirror = np.isin(backward, mirrored[attribute.name])
            blocks.append(self._block(attribute, backward[~is_mirror]))
        return blocks

    def _attributes(self, kind: str) -> list[Attribute]:
        return [attribute for attribute in self._evaluator.attributes if attribute.kind == kind]

    def _of_reverse_type(
        self, attribute: Attribute, among: Sequence[Attribute]
    ) -> Attribute | None:
        wanted = (
            self._evaluator.graph.reverse_types[attribute.type],
            attribute.name,
            attribute.width,
        )
        return next((a for a in among if (a.type, a.name, a.width) == wanted), None)

    def _block(self, attribute: Attribute, ids: Ints) -> Block:
        """Of those nodes or edges that are of the attribute's type."""
        schema = self._evaluator.graph.schema
        split = schema.split_nodes if attribute.kind == "node" else schema.split_edges
        types, rows = split(ids)
        has_it = (types == attribute.type) & (ids >= 0) & (rows < attribute.n_rows)
        return Block(attribute, ids[has_it], rows[has_it], attribute.read(rows[has_it]))


def _patches(block: Block, is_replaced: Bools) -> list[Patch]:
    """`is_replaced` is graphs x rows x columns."""
    touched = np.flatnonzero(is_replaced.any(axis=(0, 2)))
    baselines = np.broadcast_to(block.attribute.baseline()[0], block.values[touched].shape)
    patches = []
    for side in (block, block.mirror) if block.mirror else (block,):
        in_order = touched[np.argsort(side.rows[touched])]
        patches.append(
            Patch(side.attribute, side.rows[in_order], baselines, is_replaced[:, in_order])
        )
    return patches
