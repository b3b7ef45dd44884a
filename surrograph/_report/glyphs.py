"""How each style of picture places, outlines and names its nodes."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from surrograph._arrays import Floats, Ints
from surrograph._report import canvas, colours
from surrograph._report import layout as layouts
from surrograph._report.canvas import Label, Shape
from surrograph._report.layout import Layout
from surrograph._report.scene import Scene
from surrograph._report.text import ems, one_line
from surrograph._report.view import View

FONT = 11.0


@dataclass(frozen=True, eq=False)
class Glyphs:
    xy: Floats
    half: Floats  # each node's half width and half height
    outlines: list[Floats]
    labels: list[Label]  # those with a fixed place
    captions: list[str]  # per node: what to write beside it, if there is room
    worded: bool = False  # whether the labels are inside the outlines
    fanned: bool = False  # whether the nodes are in rows, with room to their sides
    bond: float = 6  # a bond's length; in a network, the widest edge's width
    strokes: list[Shape] | None = None  # a molecule's formula
    kinds: dict[int, str] = field(default_factory=dict)  # the node types, for a legend


def glyphs(view: View, scene: Scene, layout: Layout, size: tuple[float, float]) -> Glyphs:
    if layout.style == "molecule":
        return _atoms(view, scene, layout, size)
    words = [one_line(word, 26) for word in node_words(view, scene.node)]
    if layout.style == "sentence":
        return _sentence(words, size[0])

    schema, n = view.players.schema, len(words)
    kinds = schema.split_nodes(view.players.node_id[scene.node])[0].tolist()
    widths = np.array([ems(word) for word in words])
    worded = not schema.heterogeneous and widths.max() <= 3.3 and n <= 60
    half = np.full((n, 2), 5.5 if n <= 60 else 3.0 if n <= 400 else 1.5)
    if worded:
        half = np.column_stack([np.maximum(10, widths * (FONT - 1) / 2 + 4), np.full(n, 10)])
    room = np.array(size) - (30 if worded else [30 + 1.4 * FONT * widths.mean(), 44])
    degrees = np.bincount(scene.pairs.ravel(), minlength=n)
    hub = degrees[scene.anchors].sum() >= 10 and scene.ends.shape[1] < 1.5 * n
    fanned = bool(hub and len(scene.anchors) < 3 and not worded and layout.xy is None)
    if layout.xy is not None:
        xy = _fitted(layout.xy[scene.node], room, np.inf)
    elif fanned:
        xy = layouts.fan(n, scene.pairs, scene.anchors)
        xy *= [110, -np.clip(room[1] / max(np.ptp(xy[:, 1]), 1), 17, 28)]
    else:
        xy = spread(scene)
        xy = _fitted(xy, room, 95 if worded else 130, stretch=1.35)
        xy = layouts.separate(xy, half[:, 0] + 5 + 5 * np.isin(np.arange(n), scene.anchors))
    if worded:
        labels = [
            Label(xy[i], word, FONT - 1, bold=i in scene.anchors) for i, word in enumerate(words)
        ]
        outlines = [canvas.capsule(at, *extent) for at, extent in zip(xy, half, strict=True)]
        return Glyphs(xy, half, outlines, labels, [""] * n, worded)
    outlines = [canvas.symbol(at, kind, half[0, 0]) for at, kind in zip(xy, kinds, strict=True)]
    legend = {k: one_line(name, 26) for k, name in enumerate(schema.node_types) if k in kinds}
    return Glyphs(xy, half, outlines, [], words, False, fanned, 6 if n <= 60 else 4, kinds=legend)


def spread(scene: Scene) -> Floats:
    """Positions by the graph's distances, in which important edges get more room."""
    ends = np.hstack([scene.pairs, np.stack([scene.anchors[:-1], scene.anchors[1:]])])
    lengths = np.full(ends.shape[1], 1.3)
    lengths[: scene.ends.shape[1]] = 0.9 + 0.45 * np.sqrt(scene.edges.weight)
    return layouts.spread(len(scene.node), ends, lengths)


def node_words(view: View, nodes: Ints) -> list[str]:
    """Labels where there are no names, and names with their labels where there are."""
    players = view.players
    keys = [view.node_keys[node] for node in nodes]
    names = [str(key[1] if players.schema.heterogeneous else key) for key in keys]
    if players.node_labels is None:
        return names
    labels = [players.node_labels[node] for node in nodes]
    if players.node_names is None:
        return labels
    return [a if a == b else f"{a} ({b})" for a, b in zip(labels, names, strict=True)]


def _sentence(words: list[str], width: float) -> Glyphs:
    n = len(words)
    half = np.array([[max(9, ems(word) * (FONT + 1) / 2 + 6), 10.5] for word in words])
    taken = 2 * half[:, 0] + 5
    if taken.sum() <= 1.2 * width:
        xy = np.column_stack([np.cumsum(taken) - taken / 2, np.zeros(n)])
        outlines = [canvas.capsule(at, *extent) for at, extent in zip(xy, half, strict=True)]
        labels = [Label(at, word, FONT + 1) for at, word in zip(xy, words, strict=True)]
        return Glyphs(xy, half, outlines, labels, [""] * n, worded=True, bond=5)
    xy = np.column_stack([np.arange(n) * max(15, (width - 50) / n), np.zeros(n)])
    below = xy + np.array([2, 11])
    labels = [
        Label(at, word, FONT, side=-1, tilt=50) for at, word in zip(below, words, strict=True)
    ]
    outlines = [canvas.capsule(at, 5, 5) for at in xy]
    return Glyphs(xy, np.full((n, 2), 5.0), outlines, labels, [""] * n, bond=5)


def _atoms(view: View, scene: Scene, layout: Layout, size: tuple[float, float]) -> Glyphs:
    formula = layout.formula
    assert formula is not None
    extent = np.maximum(np.ptp(formula.xy, axis=0), 1e-9)
    bond = float(np.clip(((np.array(size) - 60) / extent).min(), 24, 54))
    scale, font = np.array([bond, -bond]), min(14, 0.36 * bond)
    atoms, written = formula.xy * scale, np.array([bool(symbol) for symbol in formula.symbols])
    labels = [
        Label(at, symbol, font, colours.MUTED if symbol in ("C", "H") else colours.INK)
        for at, symbol in zip(atoms, formula.symbols, strict=True)
        if symbol
    ]
    radius = np.where(written, 0.75, 0.5) * font
    widths = np.maximum(radius, [ems(symbol) * font / 2 + 2.5 for symbol in formula.symbols])
    half, strokes = np.column_stack([widths, radius]), []
    for pair, stroke in formula.strokes:
        # A bond stops short of a written atom.
        along = (stroke[1] - stroke[0]) * scale
        along /= max(float(np.linalg.norm(along)), 1e-9)
        gaps = written[pair] * np.linalg.norm(half[pair] * along, axis=1) * [1, -1]
        strokes.append(Shape(stroke * scale + np.outer(gaps, along), colours.INK, 1.3))
    ids = view.players.node_id[scene.node]
    xy, half = atoms[ids], half[ids]
    outlines = [canvas.capsule(at, *extent) for at, extent in zip(xy, half, strict=True)]
    captions = [one_line(view.node_keys[node], 12) for node in scene.node]
    return Glyphs(xy, half, outlines, labels, captions, worded=True, bond=bond, strokes=strokes)


def _fitted(xy: Floats, room: Floats, most: float, stretch: float = 1) -> Floats:
    """Scale by at most `most` to fill `room`, one way up to `stretch` times more than the other."""
    extent = np.maximum(np.ptp(xy, axis=0), 1e-6 * np.ptp(xy, axis=0).max() or 1)
    scale = np.minimum(np.maximum(room, 100) / extent, most)
    return (xy - xy.mean(axis=0)) * np.minimum(scale, stretch * scale.min()) * [1, -1]
