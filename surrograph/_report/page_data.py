"""All that an explanation's page needs to name, find, list and draw any row.

A "row" is in the players' order, and is the same for every output and scale. A "link" is one
direction of an edge. The keys are the script's names.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from surrograph._arrays import Floats, Ints
from surrograph._players import HELD
from surrograph._report import agreement, colours
from surrograph._report.forest import is_clear
from surrograph._report.picture import Drawing, Focus, Layout, draw, focused_scene, leading_scene
from surrograph._report.picture.labels import Name
from surrograph._report.picture.paint import LANE
from surrograph._report.picture.scene import Scene, fits_whole, steps_to_target
from surrograph._report.picture.shapes import Label, line, polygon
from surrograph._report.text import one_line
from surrograph._report.view import BOTH_WAYS, EDGE_TABLES, ONE_WAY, View
from surrograph._results import naming

Json = dict[str, Any]

PAGE_SIZE = 25
_PALETTE = ("SCALE", "TRIVIAL", "INK", "MUTED", "OUTLINE", "RULE", "PAPER", "SUPPORTS", "OPPOSES")
_FIGURES = (
    *("importance", "importance_ci_low", "importance_ci_high"),
    *("coef", "ci_low", "ci_high"),
    *("model_std", "pred_low", "pred_high"),
)
# The first variant has every row. The others share what it leaves of this, about 1.5 MB.
_MOST_ROWS = 100_000
_FEWEST_ROWS = 400
# The frames that a picture is drawn for, the widest first: beside the table, and on a phone.
_FRAMES = ((420, 400), (320, 420))
_SENTENCE_FRAMES = ((1000, 400), (320, 420))


def page_data(
    views: list[View], layout: Layout, k: int, sanity_pvalues: Mapping[str, Floats]
) -> Json:
    """`views` are the outputs and scales, the one that the page opens with first."""
    view = views[0]
    levels = sorted({0.001, 0.01, 0.05, 0.1, 0.2, view.q})
    variants = _variants(views, levels)
    for table, pvalues in sanity_pvalues.items():
        variants[0]["tables"][table]["untrained"] = _as_shown(pvalues[view.order(table)])
    return {
        "explained": one_line(view.task.label),
        "nodes": _nodes(view),
        "links": _links(view),
        "tables": [_table(view, table) for table in view.tables],
        "variants": variants,
        "picture": _picture(view, layout, k) if view.has_picture and view.tables else None,
        "scaleEnds": view.scale_ends,
        "opening": view.opening_table,
        "k": k,
        "pageSize": PAGE_SIZE,
        "levels": levels,
        "level": levels.index(view.q),
        "percent": view.level,
        "models": view.result.n_models,
        "joints": [BOTH_WAYS, ONE_WAY],
        "nodeNoun": view.noun("nodes"),
        "colours": {name.lower(): getattr(colours, name) for name in _PALETTE},
    }


# What the rows are


def _nodes(view: View) -> Json:
    players, schema = view.players, view.players.schema
    ids: dict[str, Iterable[object]] = {"node": view.node_names}
    if schema.heterogeneous:
        ids["type"] = [schema.node_types[node_type] for node_type in view.node_types]
    if players.node_labels:
        ids["label"] = players.node_labels
    return {
        "text": view.node_texts,
        "ids": _as_texts(ids | dict(players.node_tags)),
        "targets": view.target_nodes.tolist(),
        "next": steps_to_target(view),
    }


def _links(view: View) -> Json:
    players, schema = view.players, view.players.schema
    edge_types, edge_ids = schema.split_edges(players.edge_id)
    ids = dict(players.edge_tags)
    if schema.heterogeneous:
        ids["relation"] = [schema.edge_types[edge_type][1] for edge_type in edge_types]
    sources, targets = players.edge_ends
    return {"source": sources, "target": targets, "ids": {"edge_id": edge_ids, **_as_texts(ids)}}


def _as_texts(columns: Mapping[str, Iterable[object]]) -> dict[str, list[str]]:
    return {name: [one_line(value) for value in values] for name, values in columns.items()}


def _table(view: View, table: str) -> Json:
    players, rank_of_row = view.players, np.argsort(view.order(table))
    described: Json = {"key": table, "noun": view.noun(table), "size": len(rank_of_row)}
    if table in EDGE_TABLES:
        rows = view.edge_rows(table)
        described["link"] = naming.edge_positions(players, table)
        described["oneWay"] = rows.is_one_way[rank_of_row]
        described["suffix"] = [rows.suffixes[rank] for rank in rank_of_row]
    elif table == "nodes":
        described["node"] = np.flatnonzero(players.node_switch != HELD)
    else:
        described["names"] = view.names(table, rank_of_row)
    if table == "groups":
        (links, group_of_link), (nodes, group_of_node) = players.group_edges, players.group_nodes
        described["members"] = [one_line(words, 300) for words in view.members]
        described["parts"] = [
            _parts(view, links[group_of_link == group], nodes[group_of_node == group])
            for group in range(len(rank_of_row))
        ]
    if table == "interactions":
        assert view.analysis.fit.pairs is not None
        described["parts"] = [
            _parts(
                view,
                np.flatnonzero(np.isin(players.edge_switch, pair)),
                np.flatnonzero(np.isin(players.node_switch, pair)),
            )
            for pair in view.analysis.fit.pairs
        ]
    return described


def _parts(view: View, links: Ints, nodes: Ints) -> Json:
    """A row's nodes, and one link for each of its edges with whether that is one-way."""
    edges = view.players.edge_row[links]
    _, first, n_directions = np.unique(edges, return_index=True, return_counts=True)
    first_links = np.column_stack([links[first], n_directions == 1])
    return {"links": first_links.tolist(), "nodes": nodes.tolist()}


# Their numbers, column by column and by rank


def _variants(views: list[View], levels: list[float]) -> list[Json]:
    first, *others = views
    spare_rows = _MOST_ROWS - sum(map(first.n_rows, first.tables))
    most_rows = max(_FEWEST_ROWS, spare_rows // max(len(others) * len(first.tables), 1))
    return [_variant(first, levels, None), *(_variant(view, levels, most_rows) for view in others)]


def _variant(view: View, levels: list[float], most_rows: int | None) -> Json:
    return {
        "output": int(view.result.readout.output),
        "explainedOutput": int((view.result.readout.versus or view.result.readout).output),
        "scale": view.result.readout.scale,
        "quantity": view.quantity,
        "least": view.result.least_effect,
        "tables": {table: _columns(view, table, levels, most_rows) for table in view.tables},
    }


def _columns(view: View, table: str, levels: list[float], most_rows: int | None) -> Json:
    all_rows = rows = view.statistics(table)
    if most_rows is not None:
        is_mattering = rows["matters"] & (rows["matters"].cumsum() <= most_rows)
        rows = rows[(rows.index < most_rows) | is_mattering]
    ranks = rows.index.to_numpy()
    columns: Json = {name: rows[name].to_numpy(float) for name in _FIGURES if name in rows}
    if view.result.n_models > 1:
        agreed = agreement.of(view, table)
        columns["agree"] = agreed.n_agreeing[ranks]
        columns["oppose"] = agreed.n_opposing[ranks]
        columns["verdict"] = agreed.verdicts[ranks]
    return columns | {
        "rank": ranks,
        "row": view.order(table)[ranks],
        "qvalue": _as_shown(rows["qvalue"].to_numpy()),
        "exact": rows["exact"].to_numpy(),
        "matters": rows["matters"].to_numpy(),
        "opposes": np.isin(ranks, view.result.opponents(table)),
        # The strictest level that a row passes, judged before any rounding.
        "passes": np.sum([~is_clear(rows, level) for level in levels], axis=0),
        "tested": bool((rows["qvalue"].notna() & ~rows["exact"]).any()),
        "limit": max(float(all_rows["coef"].abs().max()), view.result.least_effect),
    }


def _as_shown(pvalues: Floats) -> Floats:
    """Rounded to three decimals here, or packing would round twice. Smaller ones keep digits."""
    return np.where(pvalues < 0.001, np.minimum(pvalues, 0.000999), np.round(pvalues, 3))


# The picture


def _picture(view: View, layout: Layout, k: int) -> Json:
    """The script takes the first drawing that holds the rows in view and fits its frame."""
    frames = _SENTENCE_FRAMES if layout.style == "sentence" else _FRAMES
    return {
        "style": layout.style,
        "whole": fits_whole(view, layout.most_edges),
        "asked": view.asked_pairs,
        "caption": layout.caption,
        "lane": LANE,
        "drawings": [
            [_drawing(view, draw(view, scene, layout, frame, zooms=True)) for frame in frames]
            for scene in _scenes(view, layout.most_edges, k)
        ],
    }


def _scenes(view: View, most_edges: int, k: int) -> list[Scene]:
    """The whole graph, with and without its groups; or else the rows of the first pages."""

    def leading(table: str, n_rows: int) -> Ints:
        first = np.arange(min(n_rows, view.n_rows(table)))
        return np.union1d(first, view.result.opponents(table))

    if fits_whole(view, most_edges):
        focus = Focus(leading("edges", PAGE_SIZE), leading("nodes", PAGE_SIZE))
        scenes = [focused_scene(view, most_edges, focus)]
        if view.players.group_nodes.size:
            scenes.append(leading_scene(view, most_edges, PAGE_SIZE, view.q))
        return scenes
    scenes = []
    for n_rows in sorted({min(k, PAGE_SIZE), PAGE_SIZE}):
        if "edges" in view.tables:
            scenes.append(focused_scene(view, most_edges, Focus(edges=leading("edges", n_rows))))
        if "nodes" in view.tables:
            scenes.append(focused_scene(view, most_edges, Focus(nodes=leading("nodes", n_rows))))
    return scenes


def _drawing(view: View, drawing: Drawing) -> Json:
    placement, nodes = drawing.placement, drawing.scene.nodes.tolist()
    group_rows = view.order("groups")[drawing.scene.group_marks.rank].tolist()
    return {
        "box": _rounded(drawing.box),
        "hasTextInside": placement.has_text_inside,
        "isMolecule": placement.formula is not None,
        "widestEdge": placement.widest_edge,
        "nodes": [
            {"node": node, "at": _rounded(at), "half": _rounded(half), "path": polygon(outline)}
            for node, at, half, outline in zip(
                nodes, placement.xy, placement.half_size, placement.outlines, strict=True
            )
        ],
        "curves": [
            {
                "a": nodes[a],
                "b": nodes[b],
                "points": _rounded(np.array([curve.start, curve.control, curve.end])),
            }
            for (a, b), curve in placement.curves.items()
        ],
        "names": [_name(name) | {"node": nodes[node]} for node, name in drawing.names.items()],
        "smallNames": [
            _name(name) | {"node": nodes[node]} for node, name in drawing.small_names.items()
        ],
        "patches": [
            {
                "row": row,
                "path": patch.path,
                "radius": patch.radius,
                "name": _name(patch.name) | {"text": patch.title},
            }
            for row, patch in zip(group_rows, drawing.patches, strict=True)
        ],
        "overlay": [vars(shape) for shape in drawing.overlay],
        "legend": [_label(label) for label in drawing.legend],
    }


def _name(name: Name) -> Json:
    return _label(name.label) | {"leader": None if name.leader is None else line(name.leader)}


def _label(label: Label) -> Json:
    return vars(label) | {"at": _rounded(label.at)}


def _rounded(points: Floats) -> list[Any]:
    return points.round(1).tolist()
