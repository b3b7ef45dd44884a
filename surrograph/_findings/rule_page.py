"""A list of rules as the table of a page, with targets that each rule matches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from surrograph._arrays import Ints
from surrograph._findings.aggregation import Targets
from surrograph._findings.examples import focus_on
from surrograph._findings.kinds import group_kinds
from surrograph._findings.matching import MOST_COPIES, DisjointUnion
from surrograph._findings.motifs import Motif
from surrograph._findings.outlines import (
    colours_of,
    node_importance,
    outline_of_result,
    outlined_nodes,
)
from surrograph._findings.rules import Rule, RuleList, matches, predicts
from surrograph._findings.views import sketch
from surrograph._report.answers import Row, Table, examples_anchor
from surrograph._report.examples import Card, Reports, example_name, thumbnail
from surrograph._report.forest import ForestCell
from surrograph._report.picture import Focus
from surrograph._report.story import value
from surrograph._report.text import one_line
from surrograph._report.view import NO_RANK, View
from surrograph._results import Result

TERMS = {
    "Rule": "All of its conditions must hold. A motif in brackets is a small pattern of edges, and "
    "one that must be absent is struck through.",
    "Precision": "Of the targets that the rule matches, the share to which the model gives the "
    "class. The upright line is that share among all targets.",
    "Matches": "The share of all targets that the rule matches.",
    "Recall": "The share of the class that the rule matches.",
    "Agreement": "The share of all targets for which the rules so far, together, say what the "
    "model says.",
    "Examples": "A typical target that the rule gets right and, if there is one, the target "
    "that it gets most wrong.",
}
_TABLE_ID = "rules"


class _Match(NamedTuple):
    probability: float
    place: int
    result: Result


def table(rule_list: RuleList, level: str, cards: Sequence[Sequence[Card]]) -> Table:
    rows = []
    for rule, row, of_rule in zip(
        rule_list.rules, rule_list.table.itertuples(), cards, strict=True
    ):
        is_measured = not np.isnan(row.precision)
        shares = (row.base_rate, row.precision_ci_low, row.precision, row.precision_ci_high)
        cell = ForestCell(
            name=one_line(row.rule),
            effect=f"{row.precision:.0%}" if is_measured else "",
            interval=f"{row.precision_ci_low:.0%} to {row.precision_ci_high:.0%}",
            q="",
            tone="supports" if row.precision_ci_low > row.base_rate else "unclear",
            at=[f"{4 + 92 * share:.1f}%" for share in np.nan_to_num(shares, nan=row.base_rate)],
        )
        sketches = [
            sketch(condition.motif)._replace(is_absent=not condition.present)
            for condition in rule
            if condition.motif is not None
        ]
        figures = [f"{share:.0%}" for share in (row.coverage, row.recall, row.fidelity)]
        rows.append(Row(cell, figures, sketches=sketches, cards=of_rule))
    columns = ["Matches", "Recall", "Agreement"]
    return Table(_TABLE_ID, "Rule", rows, level, "Precision", columns, has_q=False)


def examples(
    rules: Sequence[Rule], targets: Targets, output: int, reports: Reports | None
) -> list[list[Card]]:
    everything = [
        _Match(_probability(result, output), place, result)
        for place, result in targets.results.items()
    ]
    matched = matches(rules, [outline_of_result(match.result) for match in everything])
    cards = []
    for number, (rule, is_matched) in enumerate(zip(rules, matched, strict=True)):
        of_rule = [everything[target] for target in np.flatnonzero(is_matched)]
        of_rule.sort(key=lambda match: match.probability)
        right = [match for match in of_rule if predicts(match.result, output)]
        wrong = [match for match in of_rule if not predicts(match.result, output)]
        roles = {}
        if right:
            roles["Typical"] = right[len(right) // 2]
        if wrong:
            roles["Exception"] = wrong[0]
        anchor = examples_anchor(_TABLE_ID, number)
        cards.append(
            [
                _card(role, match, rule, output, targets, reports, anchor)
                for role, match in roles.items()
            ]
        )
    return cards


def _probability(result: Result, output: int) -> float:
    return float(result.readout.probabilities(result.game.prediction[None])[0, output])


def _card(
    role: str,
    match: _Match,
    rule: Rule,
    output: int,
    targets: Targets,
    reports: Reports | None,
    anchor: str,
) -> Card:
    view = View(match.result.for_output(output), targets.class_names)
    link = None if reports is None else reports.link(match.result, output=output, back=anchor)
    remark = f"The {view.quantity} is {value(view, view.result.prediction)}."
    canvas = thumbnail(view, _focus(view, match.result, rule)) if view.has_picture else None
    key = "Marked: what the rule asks for, in the colour of its effect."
    return Card(role, example_name(view, match.place), remark, canvas, key, link)


def _focus(view: View, result: Result, rule: Rule) -> Focus:
    present = [condition for condition in rule if condition.present]
    kinds = [condition.group for condition in present if condition.motif is None]
    groups = focus_on(view, "groups", np.flatnonzero([k in kinds for k in group_kinds(result)]))
    edges, nodes, ends = [groups.edges], [groups.nodes], view.edge_rows("edges").ends
    for condition in present:
        if condition.motif is not None:
            copy = _most_important_copy(result, condition.motif)
            edges.append(np.flatnonzero(np.isin(ends, copy).all(axis=0)))
            nodes.append(view.node_ranks[copy][view.node_ranks[copy] != NO_RANK])
    return Focus(np.unique(np.concatenate(edges)), np.unique(np.concatenate(nodes)))


def _most_important_copy(result: Result, motif: Motif) -> Ints:
    """Its nodes, among the result's. There are none if a hub's sample of copies has missed it."""
    layout = outline_of_result(result).layout
    union = DisjointUnion([layout], np.random.default_rng(0), [colours_of(layout)], MOST_COPIES)
    copies = union.copies(motif).nodes
    order = np.argsort(-node_importance(result)[copies].sum(axis=1), kind="stable")
    return outlined_nodes(result)[copies[order[:1]].ravel()]
