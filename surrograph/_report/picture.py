"""The neighbourhood of a prediction as a picture: a network, a sentence or a molecule."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np

from surrograph._arrays import Floats
from surrograph._report import canvas, colours, text
from surrograph._report import layout as layouts
from surrograph._report.annotate import annotate
from surrograph._report.canvas import Canvas, Handle, Label, Shape
from surrograph._report.glyphs import FONT, Glyphs, glyphs
from surrograph._report.scene import Scene, choose
from surrograph._report.view import View


def picture(
    view: View,
    layout: Any,
    size: tuple[float, float],
    *,
    leading: int,
    k: int | None,
    q: float,
    line_width: float | None = None,
) -> Canvas:
    """Fill about `size`; a sentence may take `line_width` instead. See `choose` for the rest."""
    chosen = layouts.resolve(view, layout)
    scene = choose(view, room=layouts.ROOM[chosen.style], leading=leading, k=k, q=q)
    if chosen.style == "sentence":
        size = (line_width or size[0], size[1])
    nodes = glyphs(view, scene, chosen, size)
    caption = " ".join(filter(None, [scene.caption, chosen.caption]))
    result = Canvas(limit=scene.limit, caption=caption, wide=chosen.style == "sentence")
    lines = _lines(view, scene, nodes, chosen.style)
    _edges(result, view, scene, nodes, lines)
    if view.task.level == "link":
        result.shapes.append(Shape(lines[-1], colours.INK, 1.3, dashed=True))
    _nodes(result, view, scene, nodes)
    annotate(result, scene, nodes, lines)
    _legend(result, nodes)
    return result


def _lines(view: View, scene: Scene, nodes: Glyphs, style: str) -> list[Floats]:
    """The course of each edge, then of the link that is explained, if any."""
    pairs = scene.ends.T.tolist() + [scene.anchors.tolist()] * (view.task.level == "link")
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
    others = np.setdiff1d(np.arange(len(nodes.xy)), [a, b])
    for bend in (0, 7, -7, 13, -13, 19, -19, 26, -26):
        offsets = canvas.curve(nodes.xy[a], nodes.xy[b], bend)[:, None] - nodes.xy[others]
        if (np.linalg.norm(offsets / (nodes.half[others] + 3), axis=2) > 1).all():
            return bend
    return 0


def _edges(result: Canvas, view: View, scene: Scene, nodes: Glyphs, lines: list[Floats]) -> None:
    marks, atoms = scene.edges, nodes.strokes is not None

    def stroke(edge: int, colour: str, width: float, mark: str = "") -> list[Shape]:
        line = _simplified(lines[edge])
        if not scene.one_way[edge] or atoms:
            return [Shape(line, colour, width, mark=mark)]
        clearance = 0 if result.wide else nodes.half[scene.ends[1, edge]].max() + 2
        shaft, head = canvas.arrow(line, clearance, 4.5 + 1.3 * width)
        return [Shape(shaft, colour, width, mark=mark), Shape(head, colour, 0.5, colour, mark=mark)]

    for edge in range(0 if atoms else len(marks.rank)):
        result.shapes += stroke(edge, colours.TRIVIAL, 0.9)
    playing = np.flatnonzero(marks.rank >= 0)
    playing = playing[np.argsort(np.abs(marks.effect[playing]), kind="stable")]
    for edge, name in zip(playing.tolist(), view.names("edges", marks.rank[playing]), strict=True):
        mark, effect = f"e{marks.rank[edge]}", marks.effect[edge]
        if marks.lit[edge]:
            share = effect / scene.limit
            width = (
                nodes.bond * (0.16 + 0.16 * abs(share))
                if atoms
                else nodes.bond * (0.24 + 0.76 * abs(share))
            )
            result.shapes += stroke(edge, colours.of_effect(share), width, mark)
        handle = Shape(_simplified(lines[edge]), "", nodes.bond / 2 if atoms else 14, mark=mark)
        result.handles.append(Handle(handle, f"{name}: {text.signed(effect)}"))


def _nodes(result: Canvas, view: View, scene: Scene, nodes: Glyphs) -> None:
    marks, atoms = scene.nodes, nodes.strokes is not None
    written = {tuple(label.at) for label in nodes.labels}
    for i, outline in enumerate(nodes.outlines):
        mark = f"n{marks.rank[i]}" if marks.rank[i] >= 0 else ""
        title = view.node_texts[scene.node[i]]
        if mark:
            title += f": {text.signed(marks.effect[i])}"
        result.handles.append(
            Handle(Shape(outline, "", 8, "none", mark=mark), title, scene.node[i])
        )
        if not atoms:
            fill = colours.PAPER if nodes.worded else colours.RULE
            result.shapes.append(Shape(outline, colours.OUTLINE, 0.9, fill))
        elif tuple(nodes.xy[i]) in written:
            result.shapes.append(Shape(outline, colours.PAPER, 0.1, colours.PAPER))
        if marks.lit[i]:
            colour = colours.of_effect(marks.effect[i] / scene.limit)
            # Words stay legible on a tint.
            fill = colours.mix(colour, colours.PAPER, 0.55) if nodes.worded else colour
            result.shapes.append(Shape(outline, colour, 2, fill, mark=mark))
    result.shapes += nodes.strokes or []
    for i in scene.anchors:
        box = canvas.rectangle(nodes.xy[i], *(nodes.half[i] + 4.5))
        result.shapes.append(Shape(np.vstack([box, box[:2]]), colours.INK, 1.6))
    result.labels += nodes.labels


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
