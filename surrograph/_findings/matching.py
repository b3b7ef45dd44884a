"""Every copy of a motif in many explanations at once, found without a look at the effects."""

from collections.abc import Hashable, Sequence

import numpy as np

from surrograph._arrays import Floats, Ints
from surrograph._findings.cases import Case
from surrograph._findings.motifs import Motif

# Past this many partial copies in one explanation, an even sample of them is followed up.
MOST_COPIES = 5000
_CASES_AT_ONCE = 64


def mean_effects(
    cases: Sequence[Case], motifs: Sequence[Motif], rng: np.random.Generator
) -> Floats:
    """Motifs by cases: the summed effect of a copy's edges, averaged over copies; NaN for none."""
    means = np.empty((len(motifs), len(cases)))
    for start in range(0, len(cases) if motifs else 0, _CASES_AT_ONCE):
        part = slice(start, start + _CASES_AT_ONCE)
        union = _Union(cases[part])
        means[:, part] = [union.mean_effects(motif, rng) for motif in motifs]
    return means


class _Union:
    """The cases side by side as one graph, with each edge listed from both ends.

    An entry's colour stands for the edge's text and directions and for the node it leads to.
    Entries are sorted by (node, colour, other end), so every look-up is a range.
    """

    def __init__(self, cases: Sequence[Case]) -> None:
        self._numbers: dict[Hashable, int] = {}
        node_colours: list[Hashable] = []
        colours, ends = [], []
        for case in cases:
            layout, anchors = case.layout, case.layout.anchors.tolist()
            nodes = [(i in anchors, text) for i, text in enumerate(layout.node_texts)]
            rows = zip(
                *layout.ends.tolist(), layout.edge_texts, layout.mutual.tolist(), strict=True
            )
            for a, b, text, mutual in rows:
                colours += [(text, True, mutual, nodes[b]), (text, mutual, True, nodes[a])]
            ends.append(layout.ends + len(node_colours))
            node_colours += nodes
        self._node_colour, colour = self._number(node_colours), self._number(colours)
        sizes = [len(case.layout.node_texts) for case in cases]
        self._n_cases, self._case = len(cases), np.repeat(np.arange(len(cases)), sizes)
        pairs = np.hstack(ends)
        node, other = pairs.T.ravel(), pairs[::-1].T.ravel()
        keys = self._key(node, colour, other)
        order = np.argsort(keys, kind="stable")
        self._keys, self._other = keys[order], other[order]
        self._coef = np.repeat(np.concatenate([case.coef["edges"] for case in cases]), 2)[order]

    def mean_effects(self, motif: Motif, rng: np.random.Generator) -> Floats:
        first = self._numbers.get((motif[0].anchor, motif[0].text), -1)
        copies = np.flatnonzero(self._node_colour == first)[:, None]
        total = np.zeros(len(copies))
        for place, node in enumerate(motif):
            for tie in node.ties:
                colour = self._numbers.get((*tie[1:], (node.anchor, node.text)))
                if colour is None:
                    return np.full(self._n_cases, np.nan)
                closing = copies.shape[1] > place
                low = self._key(copies[:, tie.earlier], colour, copies[:, place] if closing else 0)
                high = low + (1 if closing else len(self._case))
                start, stop = np.searchsorted(self._keys, [low, high])
                copy, offset = self._spread(self._case[copies[:, 0]], stop - start, rng)
                entry = start[copy] + offset
                copies, total = copies[copy], total[copy] + self._coef[entry]
                if not closing:
                    fresh = (copies != self._other[entry, None]).all(axis=1)
                    copies, total = (
                        np.column_stack([copies, self._other[entry]])[fresh],
                        total[fresh],
                    )
        case = self._case[copies[:, 0]]
        counts = np.bincount(case, minlength=self._n_cases)
        return np.bincount(case, total, self._n_cases) / np.where(counts, counts, np.nan)

    def _spread(self, case: Ints, counts: Ints, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """Each copy's `counts` ways on, as (copy, which way); in a crowded case, a sample."""
        totals = np.bincount(case, counts, self._n_cases).astype(np.int64)
        taken = np.minimum(totals, MOST_COPIES)
        of = np.repeat(np.arange(self._n_cases), taken)
        rank = np.arange(len(of)) - (np.cumsum(taken) - taken)[of]
        # One draw from each of `taken` equal stretches: all ways are as likely, and if there is
        # room for all, each is drawn once.
        within = (rank * totals[of] + rng.integers(totals[of])) // taken[of]
        way, stops = (np.cumsum(totals) - totals)[of] + within, np.cumsum(counts)
        copy = np.searchsorted(stops, way, side="right")
        return copy, way - (stops - counts)[copy]

    def _key(self, node: Ints, colour: Ints | int, other: Ints | int) -> Ints:
        return np.asarray((node * len(self._numbers) + colour) * len(self._case) + other)

    def _number(self, values: Sequence[Hashable]) -> Ints:
        numbers = self._numbers
        return np.array([numbers.setdefault(v, len(numbers)) for v in values], dtype=np.int64)
