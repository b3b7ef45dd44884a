"""For each finding, two explanations that show it: a typical one and the strongest."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from surrograph._arrays import Ints
from surrograph._findings.cases import Case
from surrograph._findings.motifs import Motif
from surrograph._players import HELD
from surrograph._report import picture
from surrograph._report.story import subject
from surrograph._report.text import signed
from surrograph._report.view import View
from surrograph._results import Result

Means = Mapping[Case, float]  # a finding's mean effect in each case that holds it

_MOST_COPIES = 2000
_MOST_EDGES = 30


@dataclass(frozen=True, eq=False)
class Example:
    role: str
    place: int  # in the caller's list
    result: Result
    case: Case
    effect: float


def kind_means(
    table: pd.DataFrame, cases: Mapping[int, Sequence[Case]], of: str
) -> list[dict[Case, float]]:
    """The `Means` of each row of a table of kinds."""
    means: dict[tuple[int, Hashable], dict[Case, float]] = defaultdict(dict)
    for output, of_output in cases.items():
        for case in of_output:
            effects = defaultdict(list)
            for kind, effect in zip(case.layout.kinds[of], case.coef[of].tolist(), strict=True):
                effects[kind].append(effect)
            for kind, own in effects.items():
                means[output, kind][case] = sum(own) / len(own)
    return [means[row] for row in zip(table["output"], table["kind"], strict=True)]


def pick(
    means: Means, places: Mapping[Case, int], found: Mapping[int, Result]
) -> tuple[Example, ...]:
    sign = np.sign(sum(means.values())) or 1
    ranked = sorted(means, key=lambda case: sign * means[case])
    roles = {ranked[(len(ranked) - 1) // 2]: "Typical", ranked[-1]: "Strongest"}
    return tuple(
        Example(role, places[case], found[places[case]], case, means[case])
        for case, role in roles.items()
    )


def caption(example: Example) -> str:
    name = subject(View(example.result))
    where = f"{name}, " * bool(example.result.task.anchors)
    return f"{where}explanations[{example.place}]. Mean effect there: {signed(example.effect)}."


def draw(example: Example, of: str, pattern: Motif | Hashable) -> picture.Canvas:
    """The example's graph, in which a copy of the motif, or what is of the kind, has colour."""
    view, case = View(example.result.for_output(example.case.output)), example.case
    if of == "motifs":
        assert isinstance(pattern, tuple)
        rows = _copy(case, pattern, example.effect)
    else:
        rows = np.flatnonzero([kind == pattern for kind in case.layout.kinds[of]])
    if of == "groups":
        of, rows = _members(view, rows)
    elif of != "nodes" and case.layout.table == "directed_edges":
        rows = view.players.edge_row[rows]
    table = "nodes" if of == "nodes" else "edges"
    ranks = np.flatnonzero(np.isin(view.order(table), rows))
    focus = picture.Focus(nodes=ranks) if of == "nodes" else picture.Focus(edges=ranks)
    layout = picture.resolve_layout(view, None)
    most_edges = _MOST_EDGES if layout.style == "network" else layout.most_edges
    scene = picture.focused_scene(view, most_edges, focus)
    return picture.paint(view, picture.draw(view, scene, layout, (340, 280)))


def _members(view: View, groups: Ints) -> tuple[str, Ints]:
    """The table and its rows that these groups hold."""
    players = view.players
    nodes, edges = (m[0, np.isin(m[1], groups)] for m in (players.group_nodes, players.group_edges))
    if len(nodes):
        return "nodes", (np.cumsum(players.node_switch != HELD) - 1)[nodes]
    return "edges", players.edge_row[edges]


def _copy(case: Case, motif: Motif, sign: float) -> Ints:
    """The rows of a strong copy. Only the strongest beginnings are followed up."""
    layout, effects = case.layout, (case.coef["edges"] * (sign or 1)).tolist()
    anchors = set(layout.anchors.tolist())
    looks = [(node in anchors, text) for node, text in enumerate(layout.node_texts)]
    steps: dict[Hashable, dict[int, int]] = defaultdict(dict)
    rows = zip(*layout.ends.tolist(), layout.edge_texts, layout.mutual.tolist(), strict=True)
    for row, (a, b, text, mutual) in enumerate(rows):
        steps[a, text, True, mutual][b] = steps[b, text, mutual, True][a] = row

    copies: list[tuple[list[int], list[int]]] = [([], [])]
    for wanted in motif:
        longer = []
        for nodes, used in copies:
            ways = [steps[nodes[tie.earlier], *tie[1:]] for tie in wanted.ties]
            for node in ways[0] if ways else range(len(looks)):
                fits = looks[node] == (wanted.anchor, wanted.text) and node not in nodes
                if fits and all(node in way for way in ways):
                    longer.append(([*nodes, node], used + [way[node] for way in ways]))
        longer.sort(key=lambda copy: -sum(effects[row] for row in copy[1]))
        copies = longer[:_MOST_COPIES]
    return np.array(copies[0][1] if copies else [], dtype=np.int64)
