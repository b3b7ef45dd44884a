"""A scene with everything in its place, and nothing yet coloured by effect."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from surrograph._arrays import Floats, Ints
from surrograph._report import colours, text
from surrograph._report.picture import shapes
from surrograph._report.picture.labels import Name, Placer
from surrograph._report.picture.layout import Layout, Placement, Size, pair_of, place
from surrograph._report.picture.scene import Scene
from surrograph._report.picture.shapes import FONT, Label, Shape
from surrograph._report.view import View

_MOST_NAMES = 100
_NAMES_AT_ANY_COST = 8
_FEW_NODES = 40


@dataclass(frozen=True, eq=False)
class Patch:
    """A group's shading: everything within `radius` of the `path` through its nodes."""

    path: str
    radius: float
    title: str
    name: Name
    """Its title and its effect."""


@dataclass(frozen=True, eq=False)
class Drawing:
    scene: Scene
    layout: Layout
    placement: Placement
    names: dict[int, Name]
    small_names: dict[int, Name]
    """Those that fit only at half the size, for a reader who zooms in."""
    patches: list[Patch]
    """Of the scene's groups, in their order."""
    overlay: list[Shape]
    """What goes on top and never changes: a formula, the targets' boxes, the legend's symbols."""
    legend: list[Label]
    box: Floats


def draw(view: View, scene: Scene, layout: Layout, size: Size, *, zooms: bool = False) -> Drawing:
    """It is no wider than `size`, and taller only if its text needs that.

    Only a picture that `zooms` gets `small_names`.
    """
    placement = place(view, scene, layout, size)
    placer = Placer(scene, placement, size[0])
    patches = _patches(view, scene, placement, placer)
    names, small_names = _names(scene, placement, placer, zooms)

    overlay = [] if placement.formula is None else list(placement.formula.shapes)
    for target in scene.targets:
        frame = shapes.rectangle(placement.xy[target], *(placement.half_size[target] + 4.5))
        overlay.append(Shape(shapes.polygon(frame), colours.INK, 1.6))

    extents = [
        *placement.outlines,
        *(curve.points(spacing=20) for curve in placement.curves.values()),
        *(name.label.box for name in [*names.values(), *small_names.values()]),
        *(patch.name.label.box for patch in patches),
        *(Shape(patch.path, width=2 * patch.radius).box for patch in patches),
        *(shape.box for shape in overlay),
    ]
    symbols, legend = _legend(view, scene, shapes.box_around(extents), size[0])
    box = shapes.box_around([*extents, *(label.box for label in legend)])
    overlay += symbols
    return Drawing(scene, layout, placement, names, small_names, patches, overlay, legend, box)


def prominence(scene: Scene) -> Floats:
    """How much each node's name is needed. It is 0 for a node that no chosen row touches."""
    needs = np.where(scene.node_marks.is_chosen, 1 + scene.node_marks.weight, 0)
    of_edges = np.where(scene.edge_marks.is_chosen, 1 + scene.edge_marks.weight, 0)
    for ends in scene.ends:
        np.maximum.at(needs, ends, of_edges)
    needs[scene.added] = needs[scene.targets] = np.inf
    return needs


def _names(
    scene: Scene, placement: Placement, placer: Placer, zooms: bool
) -> tuple[dict[int, Name], dict[int, Name]]:
    names = {node: Name(label) for node, label in placement.fixed_names.items()}
    needs = prominence(scene)
    by_need = np.argsort(-needs, kind="stable").tolist()
    loose = [node for node in by_need if node in placement.loose_names][:_MOST_NAMES]

    def name_for(node: int, size: float, *, must: bool) -> Name | None:
        is_target = node in scene.targets
        words = placement.loose_names[node]
        label = Label(placement.xy[node], words, size, is_bold=is_target, has_halo=True)
        return placer.name_node(node, label, gap=8 if is_target else 3, must=must)

    for order, node in enumerate(loose):
        if needs[node] or len(needs) <= _FEW_NODES:
            name = name_for(node, FONT, must=order < _NAMES_AT_ANY_COST and needs[node] > 0)
            if name is not None:
                names[node] = name
    small_names = {}
    for node in loose:
        if zooms and node not in names:
            name = name_for(node, FONT / 2, must=True)
            assert name is not None
            small_names[node] = name
    return names, small_names


def _patches(view: View, scene: Scene, placement: Placement, placer: Placer) -> list[Patch]:
    unit = 50 if placement.formula is None else placement.formula.bond_length
    # A patch is wide enough for the text of its nodes.
    least_radius = max(0.3 * unit, placement.half_size[:, 1].max(initial=0) + 3)
    radii = [least_radius + max(4, 0.12 * unit) * layer for layer in _layers(scene.members)]
    discs = [
        np.column_stack([placement.xy[members], np.full(len(members), radius)])
        for members, radius in zip(scene.members, radii, strict=True)
    ]
    all_discs = np.vstack(discs or [np.empty((0, 3))])
    for x, y, radius in all_discs:
        placer.avoid(shapes.capsule(np.array([x, y]), radius, radius), 6)

    patches = []
    titles = view.names("groups", scene.group_marks.rank, most=12)
    for members, radius, title, effect in zip(
        scene.members, radii, titles, scene.group_marks.effect, strict=True
    ):
        label = Label(np.zeros(2), f"{title} {text.signed(effect)}", is_bold=True, has_halo=True)
        # A line that ended on a patch inside this one would seem to name that.
        hidden = all_discs[all_discs[:, 2] <= radius]
        name = placer.name_patch(label, _outermost(placement.xy, members), radius, hidden)
        patches.append(Patch(_spine(scene, placement, members), radius, title, name))
    return patches


def _outermost(xy: Floats, members: Ints) -> Floats:
    """The few members that are furthest from the picture's middle."""
    distances = np.linalg.norm(xy[members] - xy.mean(axis=0), axis=1)
    return xy[members[np.argsort(-distances, kind="stable")[:4]]]


def _spine(scene: Scene, placement: Placement, members: Ints) -> str:
    """A path along a group's edges, and across each of its nodes."""
    inside = scene.ends[:, np.isin(scene.ends, members).all(axis=0)]
    paths = [placement.curves[pair_of(a, b)].path for a, b in inside.T.tolist()]
    for at, (half_width, half_height) in zip(
        placement.xy[members], placement.half_size[members], strict=True
    ):
        across = np.array([max(half_width - half_height, 0.1), 0])
        paths.append(shapes.line([at - across, at + across]))
    return "".join(paths)


def _layers(members: list[Ints]) -> list[int]:
    """A group reaches further out than the smaller ones that it overlaps, so that all show."""
    layers: dict[int, int] = {}
    for group in np.argsort(list(map(len, members)), kind="stable").tolist():
        below = [layers[other] for other in layers if np.isin(members[group], members[other]).any()]
        layers[group] = max(below, default=-1) + 1
    return [layers[group] for group in range(len(members))]


def _legend(view: View, scene: Scene, box: Floats, width: float) -> tuple[list[Shape], list[Label]]:
    """The node types' symbols and names, in lines below `box`."""
    schema = view.players.schema
    symbols: list[Shape] = []
    labels: list[Label] = []
    if not schema.heterogeneous:
        return symbols, labels
    (left, _), (_, bottom) = box
    x, y = left + 12, bottom + 10
    for node_type in np.unique(view.node_types[scene.nodes]).tolist():
        words = text.one_line(schema.node_types[node_type], 26)
        span = text.ems(words) * FONT + 32
        if x + span > width and x > left + 12:
            x, y = left + 12, y + 18
        outline = shapes.polygon(shapes.symbol(np.array([x, y]), node_type, 4.5))
        symbols.append(Shape(outline, colours.OUTLINE, 0.9, colours.RULE))
        labels.append(Label(np.array([x + 10, y]), words, colour=colours.MUTED, align="start"))
        x += span
    return symbols, labels
