"""Names beside nodes and values beside the leading edges, wherever they cover least."""

from dataclasses import replace

import numpy as np

from surrograph._arrays import Floats
from surrograph._report import colours, text
from surrograph._report.canvas import Canvas, Label, capsule
from surrograph._report.glyphs import FONT, Glyphs
from surrograph._report.scene import Scene

_VALUES = 3
_NAMES_AT_ANY_COST = 8
_MOST_NAMES = 100


def annotate(canvas: Canvas, scene: Scene, nodes: Glyphs, lines: list[Floats]) -> None:
    avoid = _obstacles(scene, nodes, lines)
    _names(canvas, scene, nodes, avoid)
    if not nodes.fanned:  # there the edges lie too close to tell whose a value is
        _values(canvas, scene, nodes, lines, avoid)


def _obstacles(scene: Scene, nodes: Glyphs, lines: list[Floats]) -> Floats:
    """Points to keep clear, as rows of x, y and how much they matter."""
    edges = scene.edges
    weights = np.where(edges.lit, 1 + 5 * np.abs(edges.effect) / (scene.limit or 1), 0.3)
    parts = [(nodes.xy, 25.0), *((outline, 6.0) for outline in nodes.outlines)]
    parts += [(capsule(nodes.xy[i], *(nodes.half[i] + 7)), 6.0) for i in scene.anchors]
    for line, weight in zip(lines, weights, strict=False):
        parts.append((line, weight))
        across = _across(line)
        if nodes.strokes is not None:  # a bond is broad
            parts += [(line + side * 0.11 * across, weight + 2) for side in (-1, 0, 1)]
        elif weight > 3:  # and so is a strong edge
            parts += [(line + side * across / (np.hypot(*across) or 1), weight) for side in (-3, 3)]
    return np.vstack([np.column_stack([xy, np.full(len(xy), weight)]) for xy, weight in parts])


def _names(canvas: Canvas, scene: Scene, nodes: Glyphs, avoid: Floats) -> None:
    standing = np.where(scene.nodes.lit, np.abs(scene.nodes.effect), 0)
    for ends in scene.ends:
        np.maximum.at(standing, ends, np.where(scene.edges.lit, np.abs(scene.edges.effect), 0))
    standing[scene.anchors] = np.inf
    atoms, centre = nodes.strokes is not None, nodes.xy.mean(axis=0)
    for order, i in enumerate(np.argsort(-standing, kind="stable")):
        at, boxed = nodes.xy[i], i in scene.anchors
        colour = colours.MUTED if atoms or not standing[i] else colours.INK
        label = Label(at, nodes.captions[i], FONT - (3 if atoms else 1), colour, boxed, halo=True)
        gap = nodes.half[i] + (8 if boxed else 3)
        if nodes.fanned and not boxed:
            canvas.labels.append(_around(label, gap, at * [1, 0])[0])
        elif label.text and order < _MOST_NAMES and (standing[i] or len(standing) <= 40):
            insist = order < _NAMES_AT_ANY_COST and standing[i] > 0
            canvas.place(_around(label, gap, at - centre), avoid, insist=insist)


def _values(
    canvas: Canvas, scene: Scene, nodes: Glyphs, lines: list[Floats], avoid: Floats
) -> None:
    edges = scene.edges
    lit = np.flatnonzero(edges.lit)
    for i in lit[np.argsort(-np.abs(edges.effect[lit]), kind="stable")][:_VALUES]:
        effect, line, mark = edges.effect[i], lines[i], f"e{edges.rank[i]}"
        label = Label(line[12], text.signed(effect), FONT - 1.5, colours.of_sign(effect), True)
        gap = np.full(2, 3.5 if nodes.strokes is None else 0.18 * nodes.bond)
        across = _across(line)
        upward = -across if across[1] > 0 else across
        spots = [replace(label, at=at, halo=True, mark=mark) for at in line[[12, 14, 10]]]
        options = [option for spot in spots for option in _around(spot, gap, upward)]
        canvas.place(options, avoid, insist=False)


def _around(label: Label, gap: Floats, towards: Floats) -> list[Label]:
    """`label` on every side of its point, those that lie `towards` first."""
    turn = np.arange(12) * np.pi / 6
    units = np.column_stack([np.cos(turn), np.sin(turn)]).round(6)
    options = []
    for unit in units[np.argsort(-units @ towards, kind="stable")]:
        at = label.at + unit * (gap + np.array([0, 0.6 * label.size]))
        options.append(replace(label, at=at, side=int(np.sign(unit[0]))))
    return options


def _across(line: Floats) -> Floats:
    along = line[-1] - line[0]
    return np.array([along[1], -along[0]])
