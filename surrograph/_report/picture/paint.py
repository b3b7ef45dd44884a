"""A drawing in the colours of its scene's effects, for where no script runs."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import numpy as np

from surrograph._report import colours, text
from surrograph._report.picture import shapes
from surrograph._report.picture.drawing import Drawing, prominence
from surrograph._report.picture.labels import Name
from surrograph._report.picture.layout import Pair, pair_of
from surrograph._report.picture.shapes import FONT, Canvas, Curve, Label, Shape

LANE = 12
"""The distance between edges that join the same two nodes."""
_MOST_VALUES = 3
_SHORTEST_WITH_VALUE = 70


def paint(drawing: Drawing) -> Canvas:
    scene = drawing.scene
    canvas = Canvas(
        drawing.box,
        colour_limit=scene.colour_limit,
        shows_importance=bool(scene.edge_marks.weight[scene.edge_marks.is_chosen].any()),
        caption=f"{scene.caption} {drawing.layout.caption}".strip(),
        is_wide=drawing.layout.style == "sentence",
    )
    n_edges, curves = scene.ends.shape[1], _curves(drawing)
    _paint_groups(canvas, drawing)
    _paint_edges(canvas, drawing, curves[:n_edges])
    canvas.shapes += [Shape(new.path, colours.INK, 1.3, is_dashed=True) for new in curves[n_edges:]]
    _paint_nodes(canvas, drawing)
    canvas.shapes += drawing.overlay
    _write_names(canvas, drawing)
    if scene.focus is not None and scene.focus.is_deleted:
        for edge in np.flatnonzero(scene.edge_marks.is_chosen):
            cross = Label(curves[edge].at(0.5), "\N{MULTIPLICATION SIGN}", FONT + 7, is_bold=True)
            canvas.labels.append(replace(cross, has_halo=True))
    if drawing.placement.has_room_for_values:
        _write_values(canvas, drawing, curves[:n_edges])
    canvas.labels += drawing.legend
    return canvas


def _curves(drawing: Drawing) -> list[Curve]:
    """The course of each of the scene's pairs."""
    ends = drawing.scene.pairs.T.tolist()
    n_lanes = Counter(pair_of(a, b) for a, b in ends)
    n_taken: Counter[Pair] = Counter()
    curves = []
    for a, b in ends:
        pair = pair_of(a, b)
        lane = n_taken[pair] - (n_lanes[pair] - 1) / 2
        n_taken[pair] += 1
        curve = drawing.placement.curves[pair].bowed(LANE * lane)
        curves.append(curve if a <= b else curve.reversed())
    return curves


def _paint_groups(canvas: Canvas, drawing: Drawing) -> None:
    """The widest first, so that all stay in sight."""
    marks = drawing.scene.group_marks
    effects = np.where(marks.is_coloured, marks.effect, 0)
    for effect, patch in sorted(
        zip(effects, drawing.patches, strict=True), key=lambda item: -item[1].radius
    ):
        colour = colours.of_effect(effect / (canvas.colour_limit or 1))
        canvas.shapes.append(Shape(patch.path, colour, 2 * patch.radius))
        canvas.shapes.append(Shape(patch.path, colours.tint(colour), 2 * patch.radius - 2.6))


def _paint_edges(canvas: Canvas, drawing: Drawing, curves: list[Curve]) -> None:
    scene, placement = drawing.scene, drawing.placement
    marks, is_molecule = scene.edge_marks, placement.formula is not None
    weights = np.where(marks.is_chosen, marks.weight, 0)
    for edge in np.lexsort((weights, marks.is_coloured)).tolist():
        curve, weight = curves[edge], weights[edge]
        colour, thinnest = colours.TRIVIAL, 0.9
        if marks.is_coloured[edge]:
            colour, thinnest = colours.of_effect(marks.effect[edge] / canvas.colour_limit), 1.5
        is_in_focus = scene.focus is not None and marks.is_chosen[edge]
        if is_molecule:  # The formula has the bonds, so this is a band beneath one.
            if marks.is_coloured[edge] or is_in_focus or weight > 0.5:
                width = placement.widest_edge * (1 + weight) / 2
                canvas.shapes.append(Shape(curve.path, colours.band(colour), width))
            continue
        if is_in_focus:
            thinnest = 2.5
        width = thinnest + (placement.widest_edge - thinnest) * weight
        if is_in_focus:  # A dark rim shows it, however pale it is.
            canvas.shapes.append(Shape(curve.path, colours.MUTED, width + 1.4))
        canvas.shapes.append(Shape(curve.path, colour, width))
        if scene.is_one_way[edge]:
            rim = colours.MUTED if is_in_focus else colour
            canvas.shapes.append(Shape(curve.arrowhead(5 + 1.6 * width), rim, 0.5, colour))


def _paint_nodes(canvas: Canvas, drawing: Drawing) -> None:
    marks, placement = drawing.scene.node_marks, drawing.placement
    for node, outline in enumerate(placement.outlines):
        path = shapes.polygon(outline)
        if marks.is_coloured[node]:
            colour = colours.of_effect(marks.effect[node] / canvas.colour_limit)
            fill = colours.tint(colour) if placement.has_text_inside else colour
            # A rim would run through an atom's letters.
            rim = colour if placement.formula is None else fill
            canvas.shapes.append(Shape(path, rim, 2, fill))
        elif placement.formula is None:
            fill = colours.PAPER if placement.has_text_inside else colours.RULE
            canvas.shapes.append(Shape(path, colours.OUTLINE, 0.9, fill))


def _write_names(canvas: Canvas, drawing: Drawing) -> None:
    def write(name: Name, colour: str) -> None:
        canvas.labels.append(replace(name.label, colour=colour))
        if name.leader is not None:
            canvas.shapes.append(Shape(shapes.line(name.leader), colour, 0.7))

    marks = drawing.scene.group_marks
    for patch, effect, is_coloured in zip(
        drawing.patches, marks.effect, marks.is_coloured, strict=True
    ):
        write(patch.name, colours.of_sign(effect) if is_coloured else colours.MUTED)
    needs = prominence(drawing.scene)
    for node, name in drawing.names.items():
        is_needed = needs[node] or drawing.placement.has_text_inside
        write(name, colours.INK if is_needed else colours.MUTED)


def _write_values(canvas: Canvas, drawing: Drawing, curves: list[Curve]) -> None:
    """The most important edges' effects, on them, where that hides nothing."""
    marks = drawing.scene.edge_marks
    coloured = np.flatnonzero(marks.is_coloured).tolist()
    for edge in sorted(coloured, key=lambda edge: marks.rank[edge])[:_MOST_VALUES]:
        curve, effect = curves[edge], marks.effect[edge]
        if len(curve.points(spacing=1)) < _SHORTEST_WITH_VALUE:
            continue
        obstacles = [*drawing.placement.outlines]
        obstacles += [curves[other].points(spacing=4) for other in coloured if other != edge]
        obstacles += [np.linspace(label.box[0], label.box[1], 9) for label in canvas.labels]
        points = np.vstack(obstacles)
        # An arrowhead is just past the middle.
        shares = (0.33, 0.25) if drawing.scene.is_one_way[edge] else (0.5, 0.6, 0.4, 0.68, 0.32)
        for share in shares:
            colour = colours.of_sign(effect)
            label = Label(curve.at(share), text.signed(effect), FONT - 2, colour, is_bold=True)
            if np.linalg.norm(label.nearest(points) - points, axis=1).min() > 3:
                pill = shapes.capsule(label.at, np.ptp(label.box[:, 0]) / 2 + 3, 0.75 * label.size)
                canvas.shapes.append(Shape(shapes.polygon(pill), colour, 0.7, colours.PAPER))
                canvas.labels.append(label)
                break
