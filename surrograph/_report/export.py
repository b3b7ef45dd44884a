"""A result as CSV, LaTeX and networkx."""

from typing import Any

import numpy as np
import pandas as pd

from surrograph._options import whole_number
from surrograph._report import text
from surrograph._report.forest import agreeing
from surrograph._report.tables import latex_table, latex_text, write_csv
from surrograph._report.text import Destination
from surrograph._report.view import NOUNS, View
from surrograph._results import Result
from surrograph._text import p_value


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
    largest = np.abs(rows["coef"].to_numpy()).max(initial=0) or 1
    power = int(np.floor(np.log10(largest)))
    # A column shares its decimals, enough for three digits of the largest effect.
    unit = 0 if -4 <= power <= 5 else power
    places = max(0, 2 - power + unit)

    def figure(value: float) -> str:
        return f"{value / 10.0**unit:z.{places}f}"

    def chance(value: float) -> str:
        return f"${p_value(value).replace('<', '{<}')}$"

    factor = rf" ($\times 10^{{{unit}}}$)" * bool(unit)
    header = [NOUNS[table].capitalize(), f"Effect{factor}"]
    cells = [[latex_text(row.name), f"${figure(row.coef)}$"] for row in rows.itertuples()]
    if (rows["std_err"].notna() & ~rows["exact"]).any():
        header += [
            f"Std.\\ error{factor}",
            f"{latex_text(view.level)} interval{factor}",
            "$p$",
            "$q$",
        ]
        for line, row in zip(cells, rows.itertuples(), strict=True):
            spread = [
                f"${figure(row.std_err)}$",
                f"$[{figure(row.ci_low)}, {figure(row.ci_high)}]$",
            ]
            tests = [*spread, chance(row.pvalue), chance(row.qvalue)]
            line += ["", "exact", "", ""] if row.exact else tests
    if view.result.n_models > 1:
        header += [f"SD over models{factor}", "Agree"]
        for line, row in zip(cells, rows.itertuples(), strict=True):
            line += [
                f"${figure(row.model_std)}$",
                agreeing(row.sign_agreement, view.result.n_models),
            ]
    if not view.ranks_by_effect:
        header.insert(1, "Importance")
        for line, row in zip(cells, rows.itertuples(), strict=True):
            error = (
                rf" \pm {_math(row.importance_std_err, 2)}" if row.importance_std_err > 0 else ""
            )
            line.insert(1, f"${_math(row.importance, 3)}{error}$")
    align = "l" + "r" * (len(header) - 1)
    return text.deliver(latex_table(header, cells, align, caption=caption, label=label), path)


def _math(value: float, digits: int) -> str:
    mantissa, _, power = f"{value:#.{digits}g}".partition("e")
    return mantissa.removesuffix(".") + (rf" \times 10^{{{int(power)}}}" if power else "")


def to_networkx(result: Result, *, directed: bool = False, k: int | None = None) -> Any:
    import networkx as nx

    view = View(result)
    players, schema = view.players, view.players.schema
    table = "directed_edges" if directed else "edges"
    k = None if k is None else whole_number("k", k, 0)
    ends = np.stack(view.edge_parts(table)[:2])[:, :k]
    pairs = pd.DataFrame((ends if directed else np.sort(ends, axis=0)).T)
    plain, multi = (nx.DiGraph, nx.MultiDiGraph) if directed else (nx.Graph, nx.MultiGraph)
    graph = (multi if pairs.duplicated().any() else plain)(
        explains=view.task.label, quantity=view.quantity, prediction=view.result.prediction
    )

    keys, effects = view.node_keys, view.statistics("nodes").drop(columns="matters")
    records = effects.to_dict("records")
    shown = np.arange(len(keys)) if k is None else np.union1d(ends, view.anchors)
    for node in shown.tolist():
        attributes: dict[str, Any] = {"is_target": node in view.anchors}
        if players.node_labels is not None:
            attributes |= {"label": players.node_labels[node]}
        if schema.heterogeneous:
            attributes |= {"node_type": keys[node][0]}
        if view.node_ranks[node] >= 0:
            attributes |= records[view.node_ranks[node]]
        graph.add_node(keys[node], **attributes)

    rows = view.result.table(table).iloc[:k].filter(regex="^(?!source|target)")
    if schema.heterogeneous:
        rows = rows.assign(edge_type=["__".join(triple) for triple in rows["edge_type"]])
    for (a, b), row in zip(ends.T.tolist(), rows.to_dict("records"), strict=True):
        # GraphML and its kin cannot hold the None of an edge that is in no group.
        known = {name: value for name, value in row.items() if name != "group" or pd.notna(value)}
        graph.add_edge(keys[a], keys[b], **known)
    return graph
