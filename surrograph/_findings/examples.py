"""For each finding, two explanations that show it: a typical one and the strongest."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from surrograph._arrays import Floats, Ints
from surrograph._findings.cases import Case, Layout
from surrograph._findings.motifs import Motif
from surrograph._players import HELD
from surrograph._report.examples import Card, Reports, example_name, thumbnail
from surrograph._report.picture import Focus
from surrograph._report.text import signed
from surrograph._report.view import View
from surrograph._results import Result

Means = Mapping[Case, float]  # a finding's mean effect in each case that holds it

_MOST_COPIES = 2000


@dataclass(frozen=True, eq=False)
class Example:
    role: str
    place: int  # in the caller's list
    result: Result
    case: Case
    effect: float


class _Copy(NamedTuple):
    """Where the first nodes of a motif lie in a graph, and the rows of the edges among them."""

    nodes: list[int]
    rows: list[int]


def kind_means(
    table: pd.DataFrame, cases: Mapping[int, Sequence[Case]], of: str
) -> list[dict[Case, float]]:
    """The `Means` of each row of a table of kinds."""
    means: dict[tuple[int, Hashable], dict[Case, float]] = defaultdict(dict)
    for output, of_output in cases.items():
        for case in of_output:
            effects_by_kind = defaultdict(list)
            for kind, effect in zip(case.layout.kinds[of], case.coef[of].tolist(), strict=True):
                effects_by_kind[kind].append(effect)
            for kind, effects in effects_by_kind.items():
                means[output, kind][case] = sum(effects) / len(effects)
    return [means[row] for row in zip(table["output"], table["kind"], strict=True)]


def pick(
    means: Means, places: Mapping[Case, int], results: Mapping[int, Result]
) -> tuple[Example, ...]:
    sign = np.sign(sum(means.values())) or 1
    ranked = sorted(means, key=lambda case: sign * means[case])
    roles = {ranked[(len(ranked) - 1) // 2]: "Typical", ranked[-1]: "Strongest"}
    return tuple(
        Example(role, places[case], results[places[case]], case, means[case])
        for case, role in roles.items()
    )


def card(
    example: Example, key: str, pattern: Motif | Hashable, reports: Reports | None, anchor: str
) -> Card:
    """For a row of the table `key`. The report opens on that, and leads back to `anchor`."""
    case = example.case
    view = View(example.result.for_output(case.output))
    table = case.layout.table if key in ("edges", "motifs") else key
    if key == "motifs":
        assert isinstance(pattern, tuple)
        rows = strong_copy(case.layout, case.coef["edges"] * (example.effect or 1), pattern)
        colour_key = "In colour: its strongest copy."
    else:
        rows = np.flatnonzero([kind == pattern for kind in case.layout.kinds[key]])
        colour_key = view.reworded(f"In colour: the {key} of this kind.")

    link = None
    if reports is not None:
        state: dict[str, object] = {"output": case.output, "table": table, "back": anchor}
        if len(rows):
            effects = case.coef["edges" if key == "motifs" else key]
            state["row"] = rows[np.abs(effects[rows]).argmax()]
        link = reports.link(example.result, **state)
    canvas = None if key == "features" else thumbnail(view, focus_on(view, table, rows))
    remark = f"Mean effect there: {signed(example.effect)}."
    return Card(example.role, example_name(view, example.place), remark, canvas, colour_key, link)


def focus_on(view: View, table: str, rows: Ints) -> Focus:
    """From rows of any table with a place in the graph, in the players' order."""
    players, nodes, edges = view.players, rows[:0], rows[:0]
    if table == "nodes":
        nodes = rows
    elif table == "edges":
        edges = rows
    elif table == "directed_edges":
        edges = players.edge_row[rows]
    else:
        member_nodes = players.group_nodes[0, np.isin(players.group_nodes[1], rows)]
        member_edges = players.group_edges[0, np.isin(players.group_edges[1], rows)]
        row_of_node = np.cumsum(players.node_switch != HELD) - 1
        nodes, edges = row_of_node[member_nodes], players.edge_row[member_edges]
    return Focus(
        edges=np.flatnonzero(np.isin(view.order("edges"), edges)),
        nodes=np.flatnonzero(np.isin(view.order("nodes"), nodes)),
    )


def strong_copy(layout: Layout, strengths: Floats, motif: Motif) -> Ints:
    """The rows of a copy whose edges are strong. Only the strongest beginnings are followed up."""
    targets, strength_of = set(layout.anchors.tolist()), strengths.tolist()
    # From a node, by an edge's text and whether it runs forwards and backwards: neighbour to row.
    steps: dict[tuple[int, str, bool, bool], dict[int, int]] = defaultdict(dict)
    edges = zip(*layout.ends.tolist(), layout.edge_texts, layout.mutual.tolist(), strict=True)
    for row, (source, target, text, is_mutual) in enumerate(edges):
        steps[source, text, True, is_mutual][target] = row
        steps[target, text, is_mutual, True][source] = row

    copies = [_Copy([], [])]
    for wanted in motif:
        longer = []
        for copy in copies:
            ways = [
                steps[copy.nodes[tie.earlier], tie.text, tie.forward, tie.backward]
                for tie in wanted.ties
            ]
            for node in ways[0] if ways else range(len(layout.node_texts)):
                is_alike = (node in targets, layout.node_texts[node]) == (
                    wanted.anchor,
                    wanted.text,
                )
                if is_alike and node not in copy.nodes and all(node in way for way in ways):
                    longer.append(
                        _Copy([*copy.nodes, node], copy.rows + [way[node] for way in ways])
                    )
        longer.sort(key=lambda copy: -sum(strength_of[row] for row in copy.rows))
        copies = longer[:_MOST_COPIES]
    return np.array(copies[0].rows if copies else [], dtype=np.int64)
