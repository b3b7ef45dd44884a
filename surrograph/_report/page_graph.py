"""What the page needs to name, find and draw any row. Rows are in the players' order."""

from typing import Any

import numpy as np

from surrograph._arrays import Ints
from surrograph._players import HELD
from surrograph._report import layout as layouts
from surrograph._report.glyphs import node_words, spread
from surrograph._report.scene import Choice, choose, ways_home
from surrograph._report.text import one_line
from surrograph._report.view import View
from surrograph._report.what_if import removable
from surrograph._results import naming


def graph(view: View, layout: Any) -> dict[str, Any]:
    players, schema = view.players, view.players.schema
    everyone = np.arange(len(players.node_id))
    names = [key[1] if schema.heterogeneous else key for key in view.node_keys]
    ids = {"node": names, **({"label": players.node_labels} if players.node_labels else {})}
    return {
        "nodes": {
            "text": view.node_texts,
            "word": [one_line(word) for word in node_words(view, everyone)],
            "ids": _texts(ids | dict(players.node_tags)),
            "kind": schema.split_nodes(players.node_id)[0],
            "kinds": [one_line(name) for name in schema.node_types] * schema.heterogeneous,
            "anchors": view.anchors.tolist(),
            "parent": ways_home(view),
        },
        "links": {
            "source": players.edge_ends[0],
            "target": players.edge_ends[1],
            "ids": {"edge_id": schema.split_edges(players.edge_id)[1], **_texts(players.edge_tags)},
        },
        "tables": [_table(view, table) for table in view.tables],
        "picture": None if view.game.remove == ("features",) else _picture(view, layout),
    }


def _texts(columns: Any) -> dict[str, list[str]]:
    return {name: [one_line(value) for value in values] for name, values in columns.items()}


def _table(view: View, table: str) -> dict[str, Any]:
    players, ranks = view.players, np.argsort(view.order(table))
    found = {"key": table, "noun": view.noun(table), "size": len(ranks)}
    found["removable"] = removable(view, table)
    if table in ("edges", "directed_edges"):
        _, _, one_way, suffix = (column[ranks] for column in view.edge_parts(table))
        links = naming.edge_positions(players, table)
        return found | {"link": links, "oneWay": one_way, "suffix": suffix.tolist()}
    if table == "nodes":
        return found | {"node": np.flatnonzero(players.node_switch != HELD)}
    found["names"] = view.names(table, ranks)
    if table == "groups":
        found["members"] = [one_line(words, 300) for words in view.members]
        (edges, of_edge), (nodes, of_node) = players.group_edges, players.group_nodes
        sets = [(edges[of_edge == g], nodes[of_node == g]) for g in range(len(ranks))]
    elif table == "interactions":
        pairs, switches = view.analysis.fit.pairs, (players.edge_switch, players.node_switch)
        assert pairs is not None
        sets = [tuple(np.flatnonzero(np.isin(own, pair)) for own in switches) for pair in pairs]
    else:
        return found
    return found | {"parts": [_parts(view, *members) for members in sets]}


def _parts(view: View, edges: Ints, nodes: Ints) -> dict[str, Any]:
    """A set's nodes, and one link for each of its edges with whether that is one-way."""
    _, first, counts = np.unique(
        view.players.edge_row[edges], return_index=True, return_counts=True
    )
    links = np.column_stack([edges[first], counts == 1])
    return {"links": links.tolist(), "nodes": nodes.tolist()}


def _picture(view: View, layout: Any) -> dict[str, Any]:
    """A graph that is drawn `whole` comes with its positions, as does one of the caller's."""
    chosen = layouts.resolve(view, layout)
    scene = choose(view, Choice(1), layouts.ROOM[chosen.style])
    found = {"style": chosen.style, "whole": scene.whole, "dashed": view.is_link}
    found |= {"caption": chosen.caption, "strokes": [], "symbols": []}
    xy = chosen.xy
    if (formula := chosen.formula) is not None:
        xy = formula.xy[view.players.node_id]
        found["strokes"] = [stroke.round(3).tolist() for _, stroke in formula.strokes]
        atoms = zip(formula.xy.round(3).tolist(), formula.symbols, strict=True)
        found["symbols"] = [[at, symbol] for at, symbol in atoms if symbol]
    elif xy is not None:
        xy = (xy - xy.mean(axis=0)) / (np.ptp(xy, axis=0).max() or 1) * 100
    elif scene.whole and chosen.style == "network":
        xy = spread(scene)
    return found | {"xy": None if xy is None else xy.round(3).tolist()}
