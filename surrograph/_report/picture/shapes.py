"""Plain shapes, which a page writes as SVG and a plot hands to matplotlib.

Lengths are in points, and y points down. A path is SVG's, with the commands M, L, Q and Z.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from surrograph._arrays import Floats
from surrograph._report import colours
from surrograph._report.text import ems

FONT = 11.0
Align = Literal["start", "middle", "end"]

_NUMBER = re.compile(r"-?[\d.]+")
_MARGIN = 6


class _Star(NamedTuple):
    corners: int
    rotation: float = 0
    inner_radius: float = 1


# A node type's outline, after the circle. Upright squares are kept for the target's box.
_SYMBOLS = (
    _Star(3),
    _Star(4),
    _Star(3, rotation=np.pi),
    _Star(10, inner_radius=0.55),
    _Star(5),
    _Star(8, inner_radius=0.5),
    _Star(6),
)


@dataclass(frozen=True)
class Shape:
    path: str
    stroke: str = "none"
    width: float = 0
    fill: str = "none"
    is_dashed: bool = False

    @property
    def points(self) -> Floats:
        return points_of(self.path)

    @property
    def box(self) -> Floats:
        """The top left and bottom right corners."""
        points = self.points
        return np.array([points.min(axis=0) - self.width / 2, points.max(axis=0) + self.width / 2])


@dataclass(frozen=True, eq=False)
class Label:
    at: Floats
    text: str
    size: float = FONT
    colour: str = colours.INK
    is_bold: bool = False
    has_halo: bool = False
    align: Align = "middle"
    tilt: float = 0
    """In degrees, for text that ends at `at`."""

    @cached_property
    def box(self) -> Floats:
        """The top left and bottom right corners."""
        width = ems(self.text) * self.size * (1.1 if self.is_bold else 1)
        x, y = self.at
        if self.tilt:
            angle, pad = np.radians(self.tilt), self.size / 2
            left, bottom = x - width * np.cos(angle), y + width * np.sin(angle)
            return np.array([[left - pad, y - pad], [x + pad, bottom + pad]])
        left = x - width * {"start": 0, "middle": 0.5, "end": 1}[self.align]
        half_height = 0.58 * self.size
        return np.array([[left, y - half_height], [left + width, y + half_height]])

    def nearest(self, points: Floats) -> Floats:
        """The point of the box that is closest to each of `points`."""
        return np.clip(points, *self.box)


@dataclass(frozen=True, eq=False)
class Curve:
    """A quadratic Bezier curve."""

    start: Floats
    control: Floats
    end: Floats

    @classmethod
    def straight(cls, start: Floats, end: Floats) -> Curve:
        return cls(start, (start + end) / 2, end)

    def bowed(self, distance: float) -> Curve:
        """With its middle moved this far to its left."""
        along = self.end - self.start
        left = np.array([along[1], -along[0]]) / (np.hypot(*along) or 1)
        return Curve(self.start, self.control + 2 * distance * left, self.end)

    def reversed(self) -> Curve:
        return Curve(self.end, self.control, self.start)

    def at(self, share: float | Floats) -> Floats:
        """The point or points at this share of the way, from 0 to 1."""
        t = np.asarray(share)[..., None]
        return (1 - t) ** 2 * self.start + 2 * t * (1 - t) * self.control + t**2 * self.end

    def points(self, spacing: float) -> Floats:
        length = np.hypot(*(self.control - self.start)) + np.hypot(*(self.end - self.control))
        return self.at(np.linspace(0, 1, 3 + int(length / spacing)))

    @property
    def path(self) -> str:
        return f"M{_pair(self.start)}Q{_pair(self.control)} {_pair(self.end)}"

    def arrowhead(self, size: float) -> str:
        """A little past the middle, since heads at a hub would pile up."""
        centre, along = self.at(0.6), self.at(0.61) - self.at(0.59)
        along *= size / (np.hypot(*along) or 1)
        base, across = centre - along / 2, 0.5 * np.array([along[1], -along[0]])
        return polygon([centre + along / 2, base + across, base - across])


@dataclass(eq=False)
class Canvas:
    """A finished picture: shapes from the bottom up, with all labels above them."""

    box: Floats
    shapes: list[Shape] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    colour_limit: float = 0
    """The size of effect at the ends of the colour scale."""
    shows_importance: bool = False
    caption: str = ""
    is_wide: bool = False


def points_of(path: str) -> Floats:
    return np.array(_NUMBER.findall(path), dtype=float).reshape(-1, 2)


def box_around(boxes: Iterable[Floats]) -> Floats:
    corners = np.vstack(list(boxes) or [np.zeros((1, 2))])
    return np.array([corners.min(axis=0) - _MARGIN, corners.max(axis=0) + _MARGIN])


def line(points: Iterable[Floats]) -> str:
    return "M" + "L".join(map(_pair, points))


def polygon(points: Iterable[Floats]) -> str:
    return line(points) + "Z"


def capsule(at: Floats, half_width: float, radius: float) -> Floats:
    """The corners of a circle, drawn out sideways if `half_width` is more than `radius`."""
    angles = np.linspace(-np.pi / 2, np.pi / 2, 13)
    cap = radius * np.column_stack([np.cos(angles), np.sin(angles)])
    cap[:, 0] += max(half_width - radius, 0)
    return at + np.vstack([cap, -cap])


def rectangle(at: Floats, half_width: float, half_height: float) -> Floats:
    return at + np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * [half_width, half_height]


def symbol(at: Floats, node_type: int, radius: float) -> Floats:
    """The corners of an outline that differs for each node type."""
    if node_type == 0:
        return capsule(at, radius, radius)
    star = _SYMBOLS[(node_type - 1) % len(_SYMBOLS)]
    angles = 2 * np.pi * np.arange(star.corners) / star.corners + star.rotation
    radii = np.full(star.corners, 1.3 * radius)
    radii[1::2] *= star.inner_radius
    return at + radii[:, None] * np.column_stack([np.sin(angles), -np.cos(angles)])


def _pair(point: Floats) -> str:
    return f"{point[0]:.1f},{point[1]:.1f}"
