"""Groups of nodes, such as a molecule's fragments, as shaded patches."""

from dataclasses import dataclass

import numpy as np

from surrograph._arrays import Floats, Ints
from surrograph._report import colours
from surrograph._report.canvas import Shape
from surrograph._report.glyphs import Glyphs
from surrograph._report.scene import Scene


@dataclass(frozen=True, eq=False)
class Patch:
    """Everything within `radius` of the `lines`, which are the group's nodes and their edges."""

    lines: list[Floats]
    radius: float
    colour: str

    @property
    def shapes(self) -> list[Shape]:
        tint = colours.mix(self.colour, colours.PAPER, 0.6)
        coats = ((self.colour, 2 * self.radius), (tint, 2 * self.radius - 2.6))
        return [Shape(line, colour, width) for colour, width in coats for line in self.lines]


def patches(scene: Scene, nodes: Glyphs) -> list[Patch]:
    """One for each of the scene's groups. Painted widest first, all of them stay in sight."""
    unit = nodes.bond if nodes.strokes is not None else 50
    # A molecule's patches are wide enough for the letters of its atoms.
    least = max(0.3 * unit, nodes.half[:, 1].max(initial=0) + 3)
    found = []
    for i, (own, layer) in enumerate(zip(scene.members, _layers(scene.members), strict=True)):
        lines = [nodes.xy[pair] for pair in scene.ends.T if np.isin(pair, own).all()]
        spans = np.maximum(nodes.half[own, 0] - nodes.half[own, 1], 0.1)
        lines += [
            at + np.outer([-1, 1], [s, 0]) for at, s in zip(nodes.xy[own], spans, strict=True)
        ]
        share = scene.groups.effect[i] / scene.limit if scene.groups.lit[i] else 0
        found.append(Patch(lines, least + 0.12 * unit * layer, colours.of_effect(share)))
    return found


def _layers(members: list[Ints]) -> list[int]:
    """A group reaches further out than the smaller ones that it overlaps."""
    layers: dict[int, int] = {}
    for i in np.argsort([len(own) for own in members], kind="stable").tolist():
        under = [layer for j, layer in layers.items() if np.isin(members[i], members[j]).any()]
        layers[i] = max(under, default=-1) + 1
    return [layers[i] for i in range(len(members))]
