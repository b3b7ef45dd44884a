"""A result as CSV, LaTeX and networkx."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from surrograph._options import whole_number
from surrograph._report import text
from surrograph._report.forest import agreeing
from surrograph._report.tables import latex_table, latex_text, write_csv
from surrograph._report.text import Destination
from surrograph._report.view import NO_RANK, NOUNS, View
from surrograph._results import Result
from surrograph._text import p_value

if TYPE_CHECKING:
    import networkx as nx


def to_csv(result: Result, path: Destination = None, *, table: str | None = None) -> str | None:
    return write_csv(result.table(View(result).table(table)), path)


def to_latex(
    result: Result,
    path: Destination = None,
    *,
    table: str | None = None,
    k: int | None = 10,
    caption: str | None = None,
    label: str | None = None,
) -> str | None:
    view = View(result)
    table = view.table(table)
    rows = view.rows(table, None if k is None else whole_number("k", k, 1))
    columns = {NOUNS[table].capitalize(): [latex_text(name) for name in rows["name"]]}
    if not view.ranks_by_effect:
        columns["Importance"] = list(
            map(_with_error, rows["importance"], rows["importance_std_err"])
        )
    columns |= _effect_columns(view, rows)
    align = "l" + "r" * (len(columns) - 1)
    cells = list(zip(*columns.values(), strict=True))
    return text.deliver(
        latex_table(list(columns), cells, align, caption=caption, label=label), path
    )


def _effect_columns(view: View, rows: pd.DataFrame) -> dict[str, list[str]]:
    """They share their decimals, enough for three digits of the largest effect."""
    largest = np.abs(rows["coef"].to_numpy()).max(initial=0) or 1
    power = int(np.floor(np.log10(largest)))
    factored_power = 0 if -4 <= power <= 5 else power
    decimals = max(0, 2 - power + factored_power)
    factor = rf" ($\times 10^{{{factored_power}}}$)" if factored_power else ""

    def figure(value: float) -> str:
        return f"{value / 10.0**factored_power:z.{decimals}f}"

    def chance(value: float) -> str:
        return f"${p_value(value).replace('<', '{<}')}$"

    def unless_exact(cells: list[str], instead: str = "") -> list[str]:
        pairs = zip(cells, rows["exact"], strict=True)
        return [instead if is_exact else cell for cell, is_exact in pairs]

    columns = {f"Effect{factor}": [f"${figure(effect)}$" for effect in rows["coef"]]}
    if (rows["std_err"].notna() & ~rows["exact"]).any():
        errors = [f"${figure(error)}$" for error in rows["std_err"]]
        intervals = [
            f"$[{figure(row.ci_low)}, {figure(row.ci_high)}]$" for row in rows.itertuples()
        ]
        columns[f"Std.\\ error{factor}"] = unless_exact(errors)
        columns[f"{latex_text(view.level)} interval{factor}"] = unless_exact(intervals, "exact")
        columns["$p$"] = unless_exact(list(map(chance, rows["pvalue"])))
        columns["$q$"] = unless_exact(list(map(chance, rows["qvalue"])))
    n_models = view.result.n_models
    if n_models > 1:
        columns[f"SD over models{factor}"] = [f"${figure(sd)}$" for sd in rows["model_std"]]
        columns["Agree"] = [agreeing(share, n_models) for share in rows["sign_agreement"]]
    return columns


def _with_error(value: float, error: float) -> str:
    if error > 0:
        return rf"${_math(value, 3)} \pm {_math(error, 2)}$"
    return f"${_math(value, 3)}$"


def _math(value: float, digits: int) -> str:
    mantissa, _, power = f"{value:#.{digits}g}".partition("e")
    return mantissa.removesuffix(".") + (rf" \times 10^{{{int(power)}}}" if power else "")


def to_networkx(result: Result, *, directed: bool = False, k: int | None = None) -> nx.Graph:
    import networkx as nx

    view = View(result)
    table = "directed_edges" if directed else "edges"
    k = None if k is None else whole_number("k", k, 0)
    ends = view.edge_rows(table).ends[:, :k]
    pairs = ends if directed else np.sort(ends, axis=0)
    if pd.DataFrame(pairs.T).duplicated().any():
        graph = nx.MultiDiGraph() if directed else nx.MultiGraph()
    else:
        graph = nx.DiGraph() if directed else nx.Graph()
    graph.graph.update(
        explains=view.task.label, quantity=view.quantity, prediction=view.result.prediction
    )

    keys, schema = view.node_keys, view.players.schema
    node_rows = view.statistics("nodes").drop(columns="matters").to_dict("records")
    nodes = np.arange(view.n_nodes) if k is None else np.union1d(ends, view.target_nodes)
    for node in nodes.tolist():
        attributes: dict[str, object] = {"is_target": node in view.target_nodes}
        if view.players.node_labels is not None:
            attributes["label"] = view.players.node_labels[node]
        if schema.heterogeneous:
            attributes["node_type"] = schema.node_types[view.node_types[node]]
        if view.node_ranks[node] != NO_RANK:
            attributes |= node_rows[view.node_ranks[node]]
        graph.add_node(keys[node], **attributes)

    rows = view.result.table(table).iloc[:k].filter(regex="^(?!source|target)")
    if schema.heterogeneous:
        rows = rows.assign(edge_type=["__".join(triple) for triple in rows["edge_type"]])
    for (source, target), row in zip(ends.T.tolist(), rows.to_dict("records"), strict=True):
        # GraphML and its kin cannot hold the None of an edge that is in no group.
        if "group" in row and pd.isna(row["group"]):
            del row["group"]
        graph.add_edge(keys[source], keys[target], **row)
    return graph
