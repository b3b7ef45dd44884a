"""The values and edges around a target, each set laid out in a row so that it can be halved."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from surrograph._arrays import Bools, Floats, Ints, locate
from surrograph._model import Evaluator
from surrograph._players import HELD, ZERO, Attribute, Edits, Patch


@dataclass(frozen=True, eq=False)
class Sheet:
    """Some rows of an attribute, and of its twin where both directions of an edge hold the same."""

    attribute: Attribute
    ids: Ints  # of the nodes or edges, through all types
    rows: Ints  # within the type
    values: Floats
    twin: tuple[Attribute, Ints, Ints] | None = None  # with its ids and rows


class Things:
    """`cells` are single values, and `links` are edges with both their directions."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator, players, task = evaluator, evaluator.players, evaluator.task
        playing = players.edge_row != HELD
        ids, rows = players.edge_id[playing], players.edge_row[playing]
        first = np.flatnonzero(np.diff(rows, prepend=-1))
        paired = np.diff(first, append=len(rows)) > 1
        self._pairs = np.stack([ids[first], np.where(paired, ids[first + paired], -1)])
        live = (players.edge_switch[playing] != ZERO) | np.isin(ids, task.own_edges)
        self.links = np.unique(rows[live])
        self._nodes = players.node_id
        if task.anchors:
            self._nodes = np.union1d(task.anchors, evaluator.graph.edge_index[:, ids[live]])
        # What is near comes first, so that the target's own values are never pooled with others.
        near = ~np.isin(evaluator.graph.edge_index[:, self._pairs[0, self.links]], task.anchors)
        self.links = self.links[np.argsort(near.all(axis=0), kind="stable")]
        self.sheets = [sheet for sheet in self._sheets() if sheet.values.size]
        self._starts = np.cumsum([0, *(sheet.values.size for sheet in self.sheets)])

    @property
    def n_cells(self) -> int:
        return int(self._starts[-1])

    @property
    def cuts(self) -> list[Ints]:
        """Where the cells pass to another sheet, and where to another row."""
        spans = zip(self._starts, self._starts[1:], self.sheets, strict=False)
        rows = [np.arange(start, stop, sheet.attribute.width) for start, stop, sheet in spans]
        return [self._starts, np.concatenate([*rows, self._starts[-1:]])]

    def cell(self, number: int) -> tuple[Sheet, int, int]:
        """Its sheet, row and column."""
        at = int(np.searchsorted(self._starts, number, side="right")) - 1
        sheet = self.sheets[at]
        return sheet, *divmod(number - int(self._starts[at]), sheet.attribute.width)

    def pair(self, link: int) -> tuple[int, int]:
        """The ids of its two directions; -1 if it has only one."""
        edge, reverse = self._pairs[:, self.links[link]].tolist()
        return edge, reverse

    def without(self, cells: Bools, links: Bools) -> Edits:
        """The graphs in which these cells are at their baselines, and these links are gone."""
        keep = np.ones((len(links), self._pairs.shape[1]), dtype=bool)
        keep[:, self.links] = ~links
        patches = []
        for sheet, start in zip(self.sheets, self._starts, strict=False):
            shape = sheet.values.shape
            replaced = cells[:, start : start + sheet.values.size].reshape(len(cells), *shape)
            used = np.flatnonzero(replaced.any(axis=(0, 2)))
            typical = np.broadcast_to(sheet.attribute.baseline()[0], (len(used), shape[1]))
            for attribute, _, rows in filter(
                None, [(sheet.attribute, None, sheet.rows), sheet.twin]
            ):
                order = used[np.argsort(rows[used])]
                patches += [Patch(attribute, rows[order], typical, replaced[:, order])] * bool(
                    len(used)
                )
        return self._evaluator.players.keep_rows(keep).changed(patches=tuple(patches))

    def _sheets(self) -> list[Sheet]:
        evaluator, task = self._evaluator, self._evaluator.task
        attributes = evaluator.attributes
        own = np.isin(self._nodes, task.anchors)
        sheets = [
            self._sheet(attribute, nodes)
            for nodes in (self._nodes[own], self._nodes[~own])
            for attribute in attributes
            if attribute.kind == "node"
        ]
        of_edges = [attribute for attribute in attributes if attribute.kind == "edge"]
        return sheets + self._of_edges(of_edges)

    def _of_edges(self, attributes: Sequence[Attribute]) -> list[Sheet]:
        graph, pairs = self._evaluator.graph, self._pairs[:, self.links]
        order, sheets, tied = np.argsort(pairs[0]), [], set()
        for attribute in attributes:
            sheet = self._sheet(attribute, pairs[0])
            reverse = pairs[1, order[locate(pairs[0, order], sheet.ids)]]
            wanted = graph.reverse_types[attribute.type], attribute.name, attribute.width
            for twin in (one for one in attributes if (one.type, one.name, one.width) == wanted):
                other = self._sheet(twin, reverse)
                same = reverse >= 0
                same[same] = (sheet.values[same] == other.values).all(axis=1)
                ids = reverse[same]
                tied |= {(twin.name, edge) for edge in ids.tolist()}
                both = twin, ids, graph.schema.split_edges(ids)[1]
                sheets.append(replace(self._sheet(attribute, sheet.ids[same]), twin=both))
                sheet = self._sheet(attribute, sheet.ids[~same])
            sheets.append(sheet)
        for attribute in attributes:
            alone = [edge for edge in pairs[1].tolist() if (attribute.name, edge) not in tied]
            sheets.append(self._sheet(attribute, np.array(alone, dtype=np.int64)))
        return sheets

    def _sheet(self, attribute: Attribute, ids: Ints) -> Sheet:
        schema = self._evaluator.graph.schema
        kinds, rows = (schema.split_nodes if attribute.kind == "node" else schema.split_edges)(ids)
        own = kinds == attribute.type
        return Sheet(attribute, ids[own], rows[own], attribute.read(rows[own]))
