"""Reasons as rows of a table and as sentences."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from surrograph._edits import names
from surrograph._edits.causes import Block, Causes
from surrograph._model import Evaluator
from surrograph._players import Attribute
from surrograph._results.readout import quantity_of

OWN = "own feature"
_FEW_ROWS = 30
_MOST_NAMED = 3


def quantity(evaluator: Evaluator, scale: str | None = None) -> str:
    readout = replace(evaluator.readout, scale=scale or evaluator.readout.scale)
    return quantity_of(readout, evaluator.intact.shape[-1], evaluator.task.scores_pairs)


def fields_of(evaluator: Evaluator, causes: Causes, cause: int) -> dict[str, Any]:
    """Its kind, its name in words, and its ids."""
    if causes.is_value(cause):
        return _fields_of_value(evaluator, *causes.value(cause))
    edge, reverse = causes.edge(cause)
    fields = names.edge_fields(evaluator.graph, edge, reverse)
    both_ways = reverse >= 0 and not evaluator.graph.schema.heterogeneous
    return {"kind": "edge", "name": names.edge_text(fields, both_ways), **fields}


def _fields_of_value(evaluator: Evaluator, block: Block, row: int, column: int) -> dict[str, Any]:
    graph, task, attribute = evaluator.graph, evaluator.task, block.attribute
    owner = int(block.ids[row])
    feature = names.column_names(graph, attribute, evaluator.options.feature_names)[column]
    word = _column(feature)
    if attribute.kind == "node":
        fields = names.node_fields(graph, owner)
        kind = OWN if owner in task.anchors else "neighbour feature"
        kind = kind if task.is_local else "node feature"
        is_the_target = task.anchors == (owner,)
        name = f"its own {word}" if is_the_target else f"{names.node_text(fields)}'s {word}"
    else:
        reverse = -1 if block.mirror is None else int(block.mirror.ids[row])
        fields = names.edge_fields(graph, owner, reverse)
        kind = OWN if {owner, reverse} & set(task.own_edges) else "edge attribute"
        where = names.edge_text(fields, reverse >= 0 and not graph.schema.heterogeneous)
        name = f"its own {word}" if kind == OWN else f"the {word} of {where}"
    as_given = int if attribute.is_whole else float
    value, baseline = as_given(block.values[row, column]), as_given(attribute.baseline()[0][column])
    held = {"attribute": attribute.name, "feature": feature, "value": value, "baseline": baseline}
    return {"kind": kind, "name": name, **fields, **held}


def sentence(row: Mapping[str, Any], quantity: str, carried: str | None) -> str:
    """`carried` names a value whose effect is part of this edge's."""
    text = row["name"][0].upper() + row["name"][1:]
    if "value" in row:
        text += f" is {amount(row['value'])}, where {amount(row['baseline'])} is typical. That"
    text += f" raises the {quantity} by {amount(row['coef'], 2)}"
    if not row["exact"]:
        text += f" ({row['ci_low']:.2g} to {row['ci_high']:.2g})"
    if row["stand_ins"]:
        text += f", but only without {_some(row['stand_ins'])}, which can stand in for it"
    if carried:
        text += f", largely through {carried}"
    return f"{text}."


def amount(value: float, digits: int = 3) -> str:
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"


def on_baselines(evaluator: Evaluator, causes: Causes) -> tuple[list[str], list[str]]:
    """Notes and warnings: where the baselines come from, and which of them hide an effect."""
    schema = evaluator.graph.schema
    by_attribute: dict[Attribute, list[Block]] = {}
    for block in causes.blocks:
        by_attribute.setdefault(block.attribute, []).append(block)
    guessed, hidden, typical = [], [], []
    for attribute, blocks in by_attribute.items():
        baseline, is_given = attribute.baseline()
        is_of_nodes = attribute.kind == "node"
        types = schema.node_types if is_of_nodes else [kind[1] for kind in schema.edge_types]
        n_rows = (schema.node_counts if is_of_nodes else schema.edge_counts)[attribute.type]
        of_type = f" of {types[attribute.type]}" if types else ""
        if not is_given:
            guessed.append(f"{attribute.name}{of_type}")
        values = np.vstack([block.values for block in blocks])
        is_at_baseline = np.isclose(values, baseline, rtol=1e-6, atol=0).all(axis=0)
        columns = names.column_names(evaluator.graph, attribute, evaluator.options.feature_names)
        for column in np.flatnonzero(is_at_baseline):
            # With a real sample behind it, a value that equals its baseline is simply typical.
            if is_given or (n_rows >= _FEW_ROWS and baseline[column] == 0):
                typical.append(f"{_column(columns[column])}{of_type}")
            else:
                hidden.append(f"{_column(columns[column])}{of_type}")
    notes, warnings = [], []
    if guessed:
        notes.append(f"Baselines are this graph's own means, for {_some(guessed)}.")
    if typical:
        notes.append(f"These are at their baselines, so they have no effect: {_some(typical)}.")
    if hidden:
        warnings.append(
            f"The baseline equals the value for {_some(hidden)}, so no effect can show there. "
            "Pass your data as background=."
        )
    return notes, warnings


def _column(name: Any) -> str:
    return f"feature {name}" if isinstance(name, int) else str(name)


def _some(listed: list[str]) -> str:
    more = len(listed) - _MOST_NAMED
    named = ", ".join(listed[:_MOST_NAMED])
    return f"{named} and {more:,} more" if more > 0 else named
