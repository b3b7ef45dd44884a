"""Reasons as rows of a table and as sentences."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from surrograph._edits import names
from surrograph._edits.things import Sheet, Things
from surrograph._model import Evaluator
from surrograph._results.readout import quantity_of

OWN = "own feature"
_FEW_ROWS = 30
_MOST_NAMED = 3


def quantity(evaluator: Evaluator, scale: str | None = None) -> str:
    readout = replace(evaluator.readout, scale=scale or evaluator.readout.scale)
    return quantity_of(readout, evaluator.intact.shape[-1], evaluator.task.scores_pairs)


def cell(evaluator: Evaluator, things: Things, number: int) -> dict[str, Any]:
    sheet, row, column = things.cell(number)
    graph, task, attribute, owner = (
        evaluator.graph,
        evaluator.task,
        sheet.attribute,
        int(sheet.ids[row]),
    )
    feature = names.column_names(graph, attribute, evaluator.options.feature_names)[column]
    word = f"feature {feature}" if isinstance(feature, int) else str(feature)
    if attribute.kind == "node":
        fields = names.node_fields(graph, owner)
        kind = OWN if owner in task.anchors else "neighbour feature"
        kind = kind if task.anchors else "node feature"
        alone = task.anchors == (owner,)
        name = f"its own {word}" if alone else f"{names.node_text(fields)}'s {word}"
    else:
        reverse = -1 if sheet.twin is None else int(sheet.twin[1][row])
        fields = names.edge_fields(graph, owner, reverse)
        kind = OWN if {owner, reverse} & set(task.own_edges) else "edge attribute"
        where = names.edge_text(fields, reverse >= 0 and not graph.schema.heterogeneous)
        name = f"its own {word}" if kind == OWN else f"the {word} of {where}"
    as_given = int if attribute.is_whole else float
    value, baseline = as_given(sheet.values[row, column]), as_given(attribute.baseline()[0][column])
    held = {"attribute": attribute.name, "feature": feature, "value": value, "baseline": baseline}
    return {"kind": kind, "name": name, **fields, **held}


def link(evaluator: Evaluator, things: Things, number: int) -> dict[str, Any]:
    edge, reverse = things.pair(number)
    fields = names.edge_fields(evaluator.graph, edge, reverse)
    both_ways = reverse >= 0 and not evaluator.graph.schema.heterogeneous
    return {"kind": "edge", "name": names.edge_text(fields, both_ways), **fields}


def sentence(row: Mapping[str, Any], quantity: str) -> str:
    subject = row["name"][0].upper() + row["name"][1:]
    if "value" in row:
        subject += f" is {amount(row['value'])}, where {amount(row['baseline'])} is typical. That"
    within = f" ({row['ci_low']:.2g} to {row['ci_high']:.2g})" * (not row["exact"])
    return f"{subject} raises the {quantity} by {amount(row['coef'], 2)}{within}."


def amount(value: float, digits: int = 3) -> str:
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"


def on_baselines(evaluator: Evaluator, things: Things) -> tuple[list[str], list[str]]:
    """Notes and warnings: where the baselines come from, and which of them hide an effect."""
    by_attribute: dict[Any, list[Sheet]] = {}
    for sheet in things.sheets:
        by_attribute.setdefault(sheet.attribute, []).append(sheet)
    guessed: list[str] = []
    hidden: list[str] = []
    unseen: list[str] = []
    for attribute, sheets in by_attribute.items():
        schema, (row, given) = evaluator.graph.schema, attribute.baseline()
        is_node = attribute.kind == "node"
        types = schema.node_types if is_node else [kind[1] for kind in schema.edge_types]
        count = (schema.node_counts if is_node else schema.edge_counts)[attribute.type]
        of = f" of {types[attribute.type]}" if types else ""
        guessed += [f"{attribute.name}{of}"] * (not given)
        values = np.vstack([sheet.values for sheet in sheets])
        same = np.isclose(values, row, rtol=1e-6, atol=0).all(axis=0)
        columns = names.column_names(evaluator.graph, attribute, evaluator.options.feature_names)
        # With a real sample behind it, a value that equals its baseline is simply typical.
        doubtful = not given and (count < _FEW_ROWS) | (row != 0)
        for listed, which in (hidden, same & doubtful), (unseen, same & ~np.asarray(doubtful)):
            listed += [f"{_column(columns[i])}{of}" for i in np.flatnonzero(which)]
    notes = [f"Baselines are this graph's own means, for {_some(guessed)}."] * bool(guessed)
    notes += [f"These are at their baselines, so they have no effect: {_some(unseen)}."] * bool(
        unseen
    )
    doubt = (
        f"The baseline equals the value for {_some(hidden)}, so no effect can show there. Pass "
        "your data as background=."
    )
    return notes, [doubt] * bool(hidden)


def _column(name: Any) -> str:
    return f"feature {name}" if isinstance(name, int) else str(name)


def _some(listed: list[str]) -> str:
    more = len(listed) - _MOST_NAMED
    return ", ".join(listed[:_MOST_NAMED]) + f" and {more:,} more" * (more > 0)
