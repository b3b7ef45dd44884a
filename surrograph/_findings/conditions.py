"""What a rule may ask of a target: whether it has a motif, or a kind of group.

Motifs are grown an edge at a time, by a beam search. The explanations steer it, and leave out
whatever the model does not use, however well that goes with its answers.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from surrograph._arrays import Bools, Floats, Ints
from surrograph._findings.matching import GRAPHS_AT_ONCE, MOST_COPIES, DisjointUnion
from surrograph._findings.motifs import Motif, Node, extended, size
from surrograph._findings.notation import describe
from surrograph._findings.outlines import Outline, colours_of

_BEAM = 20
"""Of each size, so many motifs are kept for their importance, and as many for their class."""
_COPIES_IN_SEARCH = 300
_LEAST_IMPORTANCE = 0.25
"""As a share of the mean over all nodes or groups. The model makes no use of what has less."""
_FEWEST_HOLDERS = 3


@dataclass(frozen=True)
class Condition:
    """That a target has a `motif` or, if that is None, a kind of `group`. Or that it has not."""

    motif: Motif | None = None
    group: Hashable = None
    present: bool = True

    @property
    def name(self) -> str:
        return str(self.group) if self.motif is None else describe(self.motif)

    @property
    def n_edges(self) -> int:
        return 0 if self.motif is None else size(self.motif)


class Proposer(NamedTuple):
    """One model's explanation of one target, as the search sees it."""

    outline: Outline
    is_of_class: bool
    node_importance: Floats
    group_importance: Mapping[Hashable, float]


class _Grown(NamedTuple):
    """A motif with the importance of its best copy in each graph; NaN where it has none."""

    motif: Motif
    importance: Floats


def holds(conditions: Sequence[Condition], outlines: Sequence[Outline]) -> Bools:
    """Conditions by targets."""
    has = np.zeros((len(conditions), len(outlines)), dtype=bool)
    for start in range(0, len(outlines), GRAPHS_AT_ONCE):
        part = outlines[start : start + GRAPHS_AT_ONCE]
        union = _union(part, MOST_COPIES)
        for row, condition in zip(has[:, start : start + len(part)], conditions, strict=True):
            if condition.motif is None:
                row[:] = [condition.group in outline.groups for outline in part]
            else:
                row[union.graph_of_node[union.copies(condition.motif).nodes[:, 0]]] = True
    is_wanted = np.array([condition.present for condition in conditions], dtype=bool)
    return np.asarray(has == is_wanted[:, None])


def propose(proposers: Sequence[Proposer], max_edges: int) -> list[Condition]:
    """The groups and motifs that the model makes use of, the simplest first."""
    groups = [Condition(group=kind) for kind in _used_groups(proposers)]
    return groups + [Condition(motif) for motif in _used_motifs(proposers, max_edges)]


def _used_groups(proposers: Sequence[Proposer]) -> list[Hashable]:
    by_kind = defaultdict(list)
    for proposer in proposers:
        for kind, importance in proposer.group_importance.items():
            by_kind[kind].append(importance)
    if not by_kind:
        return []
    least = _LEAST_IMPORTANCE * np.concatenate(list(by_kind.values())).mean()
    means = {kind: np.mean(by_kind[kind]) for kind in by_kind}
    used = [kind for kind in by_kind if means[kind] > least]
    return sorted(used, key=lambda kind: (-means[kind], str(kind)))


def _used_motifs(proposers: Sequence[Proposer], max_edges: int) -> Iterator[Motif]:
    importance = np.concatenate([proposer.node_importance for proposer in proposers])
    if not len(importance):
        return
    union = _union([proposer.outline for proposer in proposers], _COPIES_IN_SEARCH)
    is_of_class = np.array([proposer.is_of_class for proposer in proposers])
    least = _LEAST_IMPORTANCE * importance.mean()

    grown = []
    for colour, nodes in union.nodes_by_colour.items():
        best = _best_by_graph(union.graph_of_node[nodes], importance[nodes], union.n_graphs)
        grown.append(_Grown((Node(*colour, ()),), best))
    for n_edges in range(max_edges + 1):
        beam = _beam(grown, is_of_class, least)
        yield from beam
        if n_edges < max_edges:
            longer = (_extensions(motif, union, importance) for motif in beam)
            # A motif is reached from each of its parts, and is kept once.
            grown = list({new.motif: new for of_motif in longer for new in of_motif}.values())


def _beam(grown: Collection[_Grown], is_of_class: Bools, least: float) -> list[Motif]:
    """The motifs that hold the most importance, and those that go best with or against the class.

    The latter is measured by |P(motif and class) - P(motif) P(class)|. Every new cycle is kept too.
    """
    total, association = {}, {}
    for motif, importance in grown:
        is_held = ~np.isnan(importance)
        if is_held.sum() >= _FEWEST_HOLDERS and importance[is_held].mean() > least:
            total[motif] = importance[is_held].sum()
            association[motif] = abs((is_of_class - is_of_class.mean())[is_held].sum())
    by_total = sorted(total, key=lambda motif: (-total[motif], motif))
    by_class = sorted(by_total, key=lambda motif: -association[motif])
    cycles = [motif for motif in by_total if size(motif) >= len(motif)]
    kept = {*by_total[:_BEAM], *by_class[:_BEAM], *cycles[:_BEAM]}
    return [motif for motif in by_total if motif in kept]


def _extensions(motif: Motif, union: DisjointUnion, importance: Floats) -> Iterator[_Grown]:
    """The motifs of one more edge that some copy grows into.

    A copy's importance is the mean over its nodes.
    """
    nodes = union.copies(motif).nodes
    graphs, totals = union.graph_of_node[nodes[:, 0]], importance[nodes].sum(axis=1)
    new_place = len(motif)
    for start in range(len(motif)):
        copy, step, other = union.steps_from(nodes, start)
        is_at = nodes[copy] == other[:, None]
        is_new = ~is_at.any(axis=1)
        end = np.where(is_new, new_place, is_at.argmax(axis=1))
        means = (totals[copy] + importance[other] * is_new) / (len(motif) + is_new)
        ways = step * (new_place + 1) + end
        for way in np.unique(ways).tolist():
            step_number, place = divmod(way, new_place + 1)
            text, forward, backward, colour = union.steps[step_number]
            if place == new_place:
                longer = extended(motif, start, text, (forward, backward), colour)
            elif place > start and all(tie.earlier != start for tie in motif[place].ties):
                longer = extended(motif, start, text, (forward, backward), place)
            else:
                continue  # The motif has this edge, or it is found from its other end.
            taken = ways == way
            yield _Grown(longer, _best_by_graph(graphs[copy[taken]], means[taken], union.n_graphs))


def _best_by_graph(graphs: Ints, values: Floats, n_graphs: int) -> Floats:
    best = np.full(n_graphs, np.nan)
    np.fmax.at(best, graphs, values)
    return best


def _union(outlines: Sequence[Outline], most_copies: int) -> DisjointUnion:
    layouts = [outline.layout for outline in outlines]
    colours = [colours_of(layout) for layout in layouts]
    # Only a hub's copies are sampled, and with a fixed seed a graph always gets the same answer.
    return DisjointUnion(layouts, np.random.default_rng(0), colours, most_copies)
