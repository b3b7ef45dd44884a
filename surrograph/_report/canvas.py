"""A picture as plain shapes, which a page writes as SVG and a plot hands to matplotlib.

Lengths are in points, and y points down.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from surrograph._arrays import Floats
from surrograph._report import colours
from surrograph._report.text import ems

_COLLISION = 20  # what it costs a label to touch another
# Outlines after the circle: corners, their turn, and how far every other one reaches.
_SYMBOLS = [(3, 0, 1), (4, 0, 1), (3, np.pi, 1), (10, 0, 0.55), (5, 0, 1), (8, 0, 0.5), (6, 0, 1)]


@dataclass(frozen=True, eq=False)
class Shape:
    """A line through `points`, or a polygon if it has a `fill`."""

    points: Floats
    stroke: str
    width: float
    fill: str | None = None
    dashed: bool = False

    @property
    def path(self) -> str:
        return "M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in self.points) + "Z" * bool(self.fill)


@dataclass(frozen=True, eq=False)
class Label:
    """Text that ends at `at`, is centred on it or starts there, for a `side` of -1, 0 or 1."""

    at: Floats
    text: str
    size: float
    colour: str = colours.INK
    bold: bool = False
    halo: bool = False
    side: int = 0
    tilt: float = 0  # in degrees, for text that ends at `at`

    @property
    def box(self) -> Floats:
        """The two opposite corners."""
        width = ems(self.text) * self.size * (1.1 if self.bold else 1)
        if not self.tilt:
            middle = self.at + np.array([self.side * width / 2, 0])
            return middle + np.outer([-0.5, 0.5], [width, 1.15 * self.size])
        angle = np.radians(self.tilt)
        reach = np.array([[-width * np.cos(angle), 0], [0, width * np.sin(angle)]])
        return self.at + reach + np.outer([-0.5, 0.5], [self.size, self.size])

    def nearest(self, points: Floats) -> Floats:
        """The point of the box that is closest to each of `points`."""
        return np.clip(points, *self.box)


@dataclass(eq=False)
class Canvas:
    """Shapes from the bottom up, with all labels above them."""

    shapes: list[Shape] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    limit: float = 0  # the effect at the ends of the colour scale
    widths: str = ""  # what the lines' widths stand for, if anything
    caption: str = ""
    wide: bool = False

    @property
    def box(self) -> Floats:
        """The two opposite corners of everything, with a margin."""
        corners = [label.box for label in self.labels]
        corners += [s.points + side * s.width / 2 for s in self.shapes for side in (-1, 1)]
        points = np.vstack(corners or [np.zeros((1, 2))])
        return np.array([points.min(axis=0) - 8, points.max(axis=0) + 8])

    def place(self, options: list[Label], avoid: Floats, *, insist: bool) -> Label | None:
        """Add the option that covers least, where earlier ones are preferred.

        `avoid` has a row of x, y and weight per point to keep clear. Without `insist`, a label that
        fits nowhere is left out.
        """
        taken = np.array([label.box for label in self.labels]).reshape(-1, 2, 2)
        costs = []
        for order, option in enumerate(options):
            low, high = option.box
            overlap = np.minimum(taken[:, 1], high) - np.maximum(taken[:, 0], low)
            inside = ((avoid[:, :2] > low) & (avoid[:, :2] < high)).all(axis=1)
            covered = np.maximum(overlap, 0).prod(axis=1)
            costs.append(
                (covered + _COLLISION * (covered > 0)).sum() + avoid[inside, 2].sum() + order / 8
            )
        if not options or not (insist or min(costs) < _COLLISION):
            return None
        self.labels.append(options[int(np.argmin(costs))])
        return self.labels[-1]


def capsule(at: Floats, half_width: float, radius: float) -> Floats:
    """A circle, drawn out sideways if `half_width` is more than `radius`."""
    turn = np.linspace(-np.pi / 2, np.pi / 2, 13)
    cap = radius * np.column_stack([np.cos(turn), np.sin(turn)])
    cap[:, 0] += max(half_width - radius, 0)
    return at + np.vstack([cap, -cap])


def rectangle(at: Floats, half_width: float, half_height: float) -> Floats:
    return at + np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * [half_width, half_height]


def symbol(at: Floats, kind: int, radius: float) -> Floats:
    """A different outline for each kind of node. Squares are kept for the target's box."""
    if kind == 0:
        return capsule(at, radius, radius)
    corners, turned, dent = _SYMBOLS[(kind - 1) % len(_SYMBOLS)]
    turn = 2 * np.pi * np.arange(corners) / corners + turned
    reach = radius * 1.3 * np.where(np.arange(corners) % 2, dent, 1)
    return at + reach[:, None] * np.column_stack([np.sin(turn), -np.cos(turn)])


def curve(start: Floats, end: Floats, bend: float, *, arch: bool = False) -> Floats:
    """A line that bows `bend` to its left, gently or as an `arch`."""
    along = end - start
    across = np.array([along[1], -along[0]]) / max(float(np.linalg.norm(along)), 1e-9)
    t = np.linspace(0, 1, 25)
    if arch:
        t = (1 - np.cos(np.pi * t)) / 2
    bow = 2 * np.sqrt(t * (1 - t)) if arch else 4 * t * (1 - t)
    return start + np.outer(t, along) + np.outer(bow * bend, across)


def arrow(line: Floats, clearance: float, size: float) -> tuple[Floats, Floats]:
    """The shaft and the head of an arrow along `line` that stops short of its end."""
    run = np.concatenate([[0], np.cumsum(np.linalg.norm(np.diff(line, axis=0), axis=1))])
    stops = run[-1] - clearance - np.array([size, 0])
    base, tip = np.column_stack([np.interp(stops, run, line[:, axis]) for axis in (0, 1)])
    across = 0.45 * np.array([base[1] - tip[1], tip[0] - base[0]])
    return np.vstack([line[run < stops[0]], base]), np.array([tip, base + across, base - across])
