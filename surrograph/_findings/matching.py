"""Every copy of a motif in many graphs at once, found without a look at the effects."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from surrograph._arrays import Floats, Ints
from surrograph._findings.cases import Case, Layout
from surrograph._findings.motifs import Colour, Motif

MOST_COPIES = 5000
"""Past this many partial copies in one graph, an even sample of them is followed up."""
GRAPHS_AT_ONCE = 64


class Step(NamedTuple):
    """An edge as seen from one of its ends, with the colour of the node that it leads to."""

    text: str
    forward: bool
    backward: bool
    colour: Colour


class Copies(NamedTuple):
    nodes: Ints  # copies x the motif's nodes
    rows: Ints  # copies x the motif's edges


def mean_effects(
    cases: Sequence[Case], motifs: Sequence[Motif], rng: np.random.Generator
) -> Floats:
    """Motifs by cases: the summed effect of a copy's edges, averaged over copies; NaN for none."""
    means = np.empty((len(motifs), len(cases)))
    if not motifs:
        return means
    for start in range(0, len(cases), GRAPHS_AT_ONCE):
        part = cases[start : start + GRAPHS_AT_ONCE]
        union = DisjointUnion([case.layout for case in part], rng)
        coef = np.concatenate([case.coef["edges"] for case in part])
        for motif_number, motif in enumerate(motifs):
            copies = union.copies(motif)
            graph = union.graph_of_node[copies.nodes[:, 0]]
            totals = np.bincount(graph, coef[copies.rows].sum(axis=1), len(part))
            counts = np.bincount(graph, minlength=len(part))
            means[motif_number, start : start + len(part)] = totals / np.where(
                counts, counts, np.nan
            )
    return means


class DisjointUnion:
    """Some graphs side by side as one, whose nodes and rows are numbered through.

    Each edge has an entry at both its ends. Entries are sorted by (node, step, other end), so every
    look-up is a range. `colours` has, for each graph's every node, all the colours that it may
    stand for; by default just the one of its text.
    """

    def __init__(
        self,
        layouts: Sequence[Layout],
        rng: np.random.Generator,
        colours: Sequence[Sequence[Sequence[Colour]]] | None = None,
        most_copies: int = MOST_COPIES,
    ) -> None:
        self._rng, self._most_copies, self.n_graphs = rng, most_copies, len(layouts)
        sizes = [len(layout.node_texts) for layout in layouts]
        self.graph_of_node = np.repeat(np.arange(len(layouts)), sizes)
        if colours is None:
            colours = [[[colour] for colour in plain_colours(layout)] for layout in layouts]
        colours_of_node = [of_node for of_graph in colours for of_node in of_graph]

        self.nodes_by_colour: dict[Colour, list[int]] = {}
        for node, of_node in enumerate(colours_of_node):
            for colour in of_node:
                self.nodes_by_colour.setdefault(colour, []).append(node)

        self._step_numbers: dict[Step, int] = {}
        entries = []
        for row, (source, target, text, mutual) in enumerate(_rows(layouts)):
            for node, other, ways in (
                (source, target, (True, mutual)),
                (target, source, (mutual, True)),
            ):
                for colour in colours_of_node[other]:
                    step = Step(text, *ways, colour)
                    number = self._step_numbers.setdefault(step, len(self._step_numbers))
                    entries.append((node, number, other, row))
        self.steps = list(self._step_numbers)
        table = np.array(entries, dtype=np.int64).reshape(-1, 4)
        keys = self._key(table[:, 0], table[:, 1], table[:, 2])
        order = np.argsort(keys, kind="stable")
        self._keys = keys[order]
        _, self._step, self._other, self._row = table[order].T

    def copies(self, motif: Motif) -> Copies:
        """Match the motif's nodes in their order, one edge at a time."""
        first_nodes = self.nodes_by_colour.get((motif[0].anchor, motif[0].text), [])
        nodes = np.array(first_nodes, dtype=np.int64)[:, None]
        rows = np.empty((len(nodes), 0), dtype=np.int64)
        for place, node in enumerate(motif):
            for tie in node.ties:
                step = Step(tie.text, tie.forward, tie.backward, (node.anchor, node.text))
                if step not in self._step_numbers:
                    nothing = np.empty((0, len(motif)), dtype=np.int64)
                    return Copies(nothing, nothing)
                first_key = self._key(nodes[:, tie.earlier], self._step_numbers[step], 0)
                closes_cycle = nodes.shape[1] > place
                if closes_cycle:
                    copy, entry = self._entries(nodes, first_key + nodes[:, place], 1)
                    nodes = nodes[copy]
                else:
                    copy, entry = self._entries(nodes, first_key, len(self.graph_of_node))
                    is_new = (nodes[copy] != self._other[entry, None]).all(axis=1)
                    copy, entry = copy[is_new], entry[is_new]
                    nodes = np.column_stack([nodes[copy], self._other[entry]])
                rows = np.column_stack([rows[copy], self._row[entry]])
        return Copies(nodes, rows)

    def steps_from(self, nodes: Ints, place: int) -> tuple[Ints, Ints, Ints]:
        """The edges at one place of these copies: the copy, the step's number and the other end."""
        n_keys = len(self.steps) * len(self.graph_of_node)
        copy, entry = self._entries(nodes, self._key(nodes[:, place], 0, 0), n_keys)
        return copy, self._step[entry], self._other[entry]

    def _entries(self, nodes: Ints, first_key: Ints, n_keys: int) -> tuple[Ints, Ints]:
        """Pairs of a copy and an entry in its range of keys. In a crowded graph, a sample."""
        start, stop = np.searchsorted(self._keys, [first_key, first_key + n_keys])
        counts = stop - start
        totals = np.bincount(self.graph_of_node[nodes[:, 0]], counts, self.n_graphs).astype(
            np.int64
        )
        n_drawn = np.minimum(totals, self._most_copies)
        graph = np.repeat(np.arange(self.n_graphs), n_drawn)
        rank = np.arange(len(graph)) - _starts(n_drawn)[graph]
        # One draw from each of `n_drawn` equal stretches: all pairs are as likely, and if there is
        # room for all, each is drawn once.
        within_graph = (rank * totals[graph] + self._rng.integers(totals[graph])) // n_drawn[graph]
        pair = _starts(totals)[graph] + within_graph
        copy = np.searchsorted(np.cumsum(counts), pair, side="right")
        return copy, start[copy] + pair - _starts(counts)[copy]

    def _key(self, node: Ints, step: Ints | int, other: Ints | int) -> Ints:
        return np.asarray((node * len(self.steps) + step) * len(self.graph_of_node) + other)


def plain_colours(layout: Layout) -> list[Colour]:
    anchors = layout.anchors.tolist()
    return [(node in anchors, text) for node, text in enumerate(layout.node_texts)]


def _rows(layouts: Sequence[Layout]) -> list[tuple[int, int, str, bool]]:
    """Every row's ends, text and whether it is mutual, with the nodes numbered through."""
    rows: list[tuple[int, int, str, bool]] = []
    first_node = 0
    for layout in layouts:
        sources, targets = (layout.ends + first_node).tolist()
        rows += zip(sources, targets, layout.edge_texts, layout.mutual.tolist(), strict=True)
        first_node += len(layout.node_texts)
    return rows


def _starts(counts: Ints) -> Ints:
    return np.cumsum(counts) - counts
