"""Names and values, wherever they cover least and cannot be taken for a neighbour's."""

from dataclasses import replace

import numpy as np

from surrograph._arrays import Floats
from surrograph._report import colours, text
from surrograph._report.canvas import Canvas, Label, Shape, capsule
from surrograph._report.fragments import Patch
from surrograph._report.glyphs import FONT, Glyphs
from surrograph._report.scene import Scene

_VALUES = 3
_NAMES_AT_ANY_COST = 8
_MOST_NAMES = 100
_UNITS = np.array([[np.cos(turn), np.sin(turn)] for turn in np.arange(12) * np.pi / 6]).round(6)


def annotate(
    canvas: Canvas, scene: Scene, nodes: Glyphs, lines: list[Floats], named: dict[Patch, str]
) -> None:
    """`named` has the patches of the scene's groups, in their order."""
    avoid = _obstacles(scene, nodes, lines)
    _groups(canvas, scene, nodes, named, avoid)
    _names(canvas, scene, nodes, avoid)
    if not nodes.fanned:  # there the edges lie too close to tell whose a value is
        _values(canvas, scene, nodes, lines)


def _obstacles(scene: Scene, nodes: Glyphs, lines: list[Floats], but: int = -1) -> Floats:
    """Points to keep clear, as rows of x, y and how much they matter."""
    weights = np.where(scene.edges.lit, 2 + 5 * scene.edges.weight, 0.3)
    parts = [(nodes.xy, 25.0), *((outline, 6.0) for outline in nodes.outlines)]
    parts += [(capsule(nodes.xy[i], *(nodes.half[i] + 7)), 6.0) for i in scene.anchors]
    for i, (line, weight) in enumerate(zip(lines, weights, strict=False)):
        across = _across(line)
        if nodes.strokes is not None:  # a bond is broad
            parts += [(line + side * 0.11 * across, weight + 2) for side in (-1, 0, 1)]
        elif i != but:  # and so is a strong edge
            sides = (-3, 0, 3) if weight > 4 else (0,)
            parts += [(line + side * across / (np.hypot(*across) or 1), weight) for side in sides]
    return np.vstack([np.column_stack([xy, np.full(len(xy), weight)]) for xy, weight in parts])


def _groups(
    canvas: Canvas, scene: Scene, nodes: Glyphs, named: dict[Patch, str], avoid: Floats
) -> None:
    """Each group's name and effect, with a line to a stretch of its rim that nothing hides."""
    spines = [np.vstack([np.linspace(a, b, 5) for a, b in patch.lines]) for patch in named]
    for patch, own in zip(named, scene.members, strict=True):
        discs = [
            capsule(at, r, r) for at in nodes.xy[own] for r in patch.radius * np.array([0.6, 1])
        ]
        avoid = np.vstack([avoid, np.pad(np.vstack(discs), ((0, 0), (0, 1)), constant_values=6)])
    for i, (patch, name) in enumerate(named.items()):
        effect = scene.groups.effect[i]
        colour = colours.of_sign(effect if scene.groups.lit[i] else 0)
        label = Label(np.zeros(2), f"{name} {text.signed(effect)}", FONT, colour, True, halo=True)
        options: list[tuple[float, Label, Floats]] = []
        inner = [m for o, m in zip(named, scene.members, strict=True) if o.radius < patch.radius]
        exposed = np.setdiff1d(scene.members[i], np.concatenate([[], *inner]))
        for at in nodes.xy[exposed if len(exposed) else scene.members[i]]:
            for unit in _UNITS:
                rim = at + patch.radius * unit
                # How deep this point lies in each patch, its own included.
                depths = [
                    other.radius - np.linalg.norm(spine - rim, axis=1).min()
                    for other, spine in zip(named, spines, strict=True)
                ]
                hidden = any(
                    d > 1 for o, d in zip(named, depths, strict=True) if o.radius <= patch.radius
                )
                crowded = sum(d > -4 for d in depths)
                outward = unit @ (at - nodes.xy.mean(axis=0)) / 1000
                for reach in () if hidden else (14 + max(depths), 34 + max(depths)):
                    option = _towards(replace(label, at=rim), reach, unit)
                    options.append((crowded + reach / 20 - outward, option, rim))
        rims = {option: rim for _, option, rim in sorted(options, key=lambda o: o[0])[:60]}
        if placed := canvas.place(list(rims), avoid, insist=True):
            _point_at(canvas, placed, rims[placed], colour)


def _names(canvas: Canvas, scene: Scene, nodes: Glyphs, avoid: Floats) -> None:
    standing = np.where(scene.nodes.chosen, 1e-9 + scene.nodes.weight, 0)
    for ends in scene.ends:
        np.maximum.at(standing, ends, np.where(scene.edges.chosen, 1e-9 + scene.edges.weight, 0))
    standing[scene.added] = standing[scene.anchors] = np.inf
    atoms, centre = nodes.strokes is not None, nodes.xy.mean(axis=0)
    for order, i in enumerate(np.argsort(-standing, kind="stable")):
        at, boxed = nodes.xy[i], i in scene.anchors
        colour = colours.MUTED if atoms or not standing[i] else colours.INK
        label = Label(at, nodes.captions[i], FONT - (3 if atoms else 1), colour, boxed, halo=True)
        gap = nodes.half[i] + (8 if boxed else 3)
        if nodes.fanned and not boxed:
            canvas.labels.append(_around(label, gap, at * [1, 0])[0])
        elif atoms and any(i in own for own in scene.members):
            continue  # Its group's name says more than its number.
        elif label.text and order < _MOST_NAMES and (standing[i] or len(standing) <= 40):
            options = [o for o in _around(label, gap, at - centre) if _nearest_to(o, nodes, i)]
            if canvas.place(options, avoid, insist=atoms) or atoms:
                continue
            further = [o for far in (14, 30) for o in _around(label, gap + far, at - centre)]
            insist = order < _NAMES_AT_ANY_COST and standing[i] > 0
            if placed := canvas.place(further, avoid, insist=insist):
                _point_at(canvas, placed, at, colours.MUTED)


def _values(canvas: Canvas, scene: Scene, nodes: Glyphs, lines: list[Floats]) -> None:
    """The most important edges' effects, written on them. A bond is too short for that."""
    edges = scene.edges
    lit = np.flatnonzero(edges.lit)
    for i in lit[np.argsort(edges.rank[lit], kind="stable")][:_VALUES]:
        effect, line = edges.effect[i], lines[i]
        label = Label(line[12], text.signed(effect), FONT - 2, colours.of_sign(effect), True)
        avoid = _obstacles(scene, nodes, lines, but=i)
        roomy = np.linalg.norm(line[-1] - line[0]) > 80 or (nodes.xy[:, 1] == 0).all()
        if nodes.strokes is not None:
            across = _across(line)
            options = _around(replace(label, halo=True), np.full(2, 0.18 * nodes.bond), across)
            canvas.place([o for o in options if _beside(o, lines, i)], avoid, insist=False)
            continue
        # On two coloured edges at once, it would be unclear whose it is.
        avoid[avoid[:, 2] > 1, 2] = 25
        options = [replace(label, at=at) for at in line[[12, 14, 10, 16, 8]] if roomy]
        if placed := canvas.place(options, avoid, insist=False):
            pill = capsule(placed.at, np.ptp(placed.box[:, 0]) / 2 + 3, 0.75 * placed.size)
            canvas.shapes.append(Shape(pill, placed.colour, 0.7, colours.PAPER))


def _nearest_to(label: Label, nodes: Glyphs, own: int) -> bool:
    gaps = np.linalg.norm(label.nearest(nodes.xy) - nodes.xy, axis=1) - nodes.half[:, 1]
    return bool((np.delete(gaps, own) > gaps[own] + 4).all())


def _beside(label: Label, lines: list[Floats], own: int) -> bool:
    middles = np.array([line[12] for line in lines])
    return np.linalg.norm(middles - label.box.mean(axis=0), axis=1).argmin() == own


def _point_at(canvas: Canvas, label: Label, at: Floats, colour: str) -> None:
    canvas.shapes.append(Shape(np.array([label.nearest(at), at]), colour, 0.7))


def _around(label: Label, gap: Floats, towards: Floats) -> list[Label]:
    """`label` on every side of its point, those that lie `towards` first."""
    return [_towards(label, gap, u) for u in _UNITS[np.argsort(-_UNITS @ towards, kind="stable")]]


def _towards(label: Label, gap: Floats | float, unit: Floats) -> Label:
    at = label.at + unit * (gap + np.array([0, 0.6 * label.size]))
    return replace(label, at=at, side=int(np.sign(unit[0])))


def _across(line: Floats) -> Floats:
    along = line[-1] - line[0]
    return np.array([along[1], -along[0]])
