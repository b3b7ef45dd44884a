"""The neighbourhood of a prediction as a picture: a network, a sentence or a molecule."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np

from surrograph._arrays import Floats
from surrograph._report import canvas, colours, text
from surrograph._report import layout as layouts
from surrograph._report.annotate import annotate
from surrograph._report.canvas import Canvas, Label, Shape
from surrograph._report.fragments import patches
from surrograph._report.glyphs import FONT, Glyphs, glyphs
from surrograph._report.scene import Choice, Scene, choose
from surrograph._report.view import View


def picture(
    view: View,
    layout: Any,
    size: tuple[float, float],
    choice: Choice,
    line_width: float | None = None,
    room: int | None = None,
) -> Canvas:
    """Fill about `size`; a sentence may take `line_width` instead.

    A network of more than `room` edges is drawn in part.
    """
    chosen = layouts.resolve(view, layout)
    limited = room if chosen.style == "network" else None
    scene = choose(view, choice, limited or layouts.ROOM[chosen.style])
    if chosen.style == "sentence":
        size = (line_width or size[0], size[1])
    nodes = glyphs(view, scene, chosen, size)
    result = Canvas(limit=scene.limit, wide=chosen.style == "sentence")
    result.caption = " ".join(filter(None, [scene.caption, chosen.caption]))
    result.widths = " Width: importance." * bool(scene.edges.weight[scene.edges.chosen].any())
    shaded = patches(scene, nodes)
    for patch in sorted(shaded, key=lambda patch: -patch.radius):
        result.shapes += patch.shapes
    lines = _lines(view, scene, nodes, chosen.style)
    _edges(result, scene, nodes, lines)
    for line in lines[scene.ends.shape[1] :]:
        result.shapes.append(Shape(line, colours.INK, 1.3, dashed=True))
    _nodes(result, scene, nodes)
    if scene.focus is not None and scene.focus.deleted:
        _cross_out(result, [lines[edge] for edge in np.flatnonzero(scene.edges.chosen)])
    names = view.names("groups", scene.groups.rank, 14)
    annotate(result, scene, nodes, lines, dict(zip(shaded, names, strict=True)))
    _legend(result, nodes)
    return result


def _lines(view: View, scene: Scene, nodes: Glyphs, style: str) -> list[Floats]:
    """The course of each edge, then of each added pair and of the link that is explained."""
    pairs = scene.pairs.T.tolist() + [scene.anchors.tolist()] * view.is_link
    copies = Counter(frozenset(pair) for pair in pairs)
    seen: Counter[frozenset[int]] = Counter()
    lines = []
    for a, b in pairs:
        pair, side = frozenset((a, b)), 1 if a < b else -1
        if style == "sentence":
            top = nodes.xy[[a, b]] - [0, nodes.half[a, 1]]
            bend = 15 * abs(a - b) ** 0.65 + 8 * seen[pair]
            lines.append(canvas.curve(top[0], top[1], side * bend, arch=True))
        else:
            bend = 14 * (seen[pair] - (copies[pair] - 1) / 2)
            if copies[pair] == 1 and style == "network":
                bend = side * _detour(nodes, a, b)
            lines.append(canvas.curve(nodes.xy[a], nodes.xy[b], side * bend))
        seen[pair] += 1
    return lines


def _detour(nodes: Glyphs, a: int, b: int) -> float:
    """The least bend that keeps an edge from seeming to end at a node that it only passes."""
    others = np.ones(len(nodes.xy), dtype=bool)
    others[[a, b]] = False
    for bend in (0, 7, -7, 13, -13, 19, -19, 26, -26):
        offsets = canvas.curve(nodes.xy[a], nodes.xy[b], bend)[:, None] - nodes.xy[others]
        if (np.linalg.norm(offsets / (nodes.half[others] + 3), axis=2) > 1).all():
            return bend
    return 0


def _edges(result: Canvas, scene: Scene, nodes: Glyphs, lines: list[Floats]) -> None:
    marks, atoms = scene.edges, nodes.strokes is not None
    weights = marks.weight * marks.chosen
    for edge in np.lexsort((weights, marks.lit)).tolist():
        weight, lit, line = weights[edge], marks.lit[edge], _simplified(lines[edge])
        colour = colours.of_effect(marks.effect[edge] / scene.limit) if lit else colours.TRIVIAL
        # What is in focus must show however pale it is, so it has a dark rim.
        rimmed = scene.focus is not None and marks.chosen[edge]
        if atoms:
            if lit or rimmed or weight > 0.5:
                result.shapes.append(Shape(line, colour, nodes.bond * (0.16 + 0.16 * weight)))
            continue
        thinnest = 2.5 if rimmed else 1.5 if lit else 0.9
        width = thinnest + (nodes.bond - thinnest) * weight
        heads = []
        if scene.one_way[edge]:
            clearance = 0 if result.wide else nodes.half[scene.ends[1, edge]].max() + 2
            line, head = canvas.arrow(line, clearance, 4.5 + 1.3 * width)
            heads = [Shape(head, colours.MUTED if rimmed else colour, 0.5, colour)]
        rims = [Shape(line, colours.MUTED, width + 1.4)] * bool(rimmed)
        result.shapes += [*rims, Shape(line, colour, width), *heads]


def _nodes(result: Canvas, scene: Scene, nodes: Glyphs) -> None:
    marks, atoms = scene.nodes, nodes.strokes is not None
    written = {tuple(label.at) for label in nodes.labels}
    shaded = {node for own in scene.members for node in own.tolist()}
    for i, outline in enumerate(nodes.outlines):
        if marks.lit[i]:
            colour = colours.of_effect(marks.effect[i] / scene.limit)
            # Words stay legible on a tint.
            fill = colours.mix(colour, colours.PAPER, 0.55) if nodes.worded else colour
            result.shapes.append(Shape(outline, colour, 2, fill))
        elif not atoms:
            fill = colours.PAPER if nodes.worded else colours.RULE
            result.shapes.append(Shape(outline, colours.OUTLINE, 0.9, fill))
        elif tuple(nodes.xy[i]) in written and i not in shaded:
            result.shapes.append(Shape(outline, colours.PAPER, 0.1, colours.PAPER))
    result.shapes += nodes.strokes or []
    for i in scene.anchors:
        box = canvas.rectangle(nodes.xy[i], *(nodes.half[i] + 4.5))
        result.shapes.append(Shape(np.vstack([box, box[:2]]), colours.INK, 1.6))
    result.labels += nodes.labels


def _cross_out(result: Canvas, lines: list[Floats]) -> None:
    """As labels, so that values keep clear of them."""
    cross = "\N{MULTIPLICATION SIGN}"
    result.labels += [Label(line[12], cross, FONT + 7, bold=True, halo=True) for line in lines]


def _legend(result: Canvas, nodes: Glyphs) -> None:
    (left, _), (right, bottom) = result.box
    widths = np.array([text.ems(name) * (FONT - 1) + 32 for name in nodes.kinds.values()])
    starts = (left + right - widths.sum()) / 2 + np.cumsum(widths) - widths
    for (kind, name), x, width in zip(nodes.kinds.items(), starts, widths, strict=True):
        outline = canvas.symbol(np.array([x + 10, bottom + 10]), kind, 4.5)
        result.shapes.append(Shape(outline, colours.OUTLINE, 0.9, colours.RULE))
        at = np.array([x + 4 + width / 2, bottom + 10])
        result.labels.append(Label(at, name, FONT - 1, colours.MUTED))


def _simplified(line: Floats) -> Floats:
    straight = np.allclose(line[len(line) // 2], (line[0] + line[-1]) / 2)
    return line[[0, -1]] if straight else line
