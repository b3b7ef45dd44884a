"""Room for names, where they cover least and cannot be taken for a neighbour's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from surrograph._arrays import Floats
from surrograph._report.picture.layout import Placement, pair_of
from surrograph._report.picture.scene import Scene
from surrograph._report.picture.shapes import Align, Label, capsule

COLLISION = 20
"""What it costs a label to touch another, or a node. A label that costs less is in the clear."""
_ANGLES = np.arange(12) * np.pi / 6
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]).round(6)
_ALIGN_BY_SIDE: dict[int, Align] = {-1: "end", 0: "middle", 1: "start"}


@dataclass(frozen=True, eq=False)
class Name:
    label: Label
    points_at: Floats | None = None
    """Where its line leads, if it is not right beside what it names."""

    @property
    def leader(self) -> Floats | None:
        if self.points_at is None:
            return None
        return np.array([self.label.nearest(self.points_at), self.points_at])


class Placer:
    """Puts labels down one by one, each at the cheapest of the places that it is offered."""

    def __init__(self, scene: Scene, placement: Placement, width: float) -> None:
        self._placement, self._width = placement, width
        self._boxes = [label.box for label in placement.fixed_names.values()]
        self._points, self._costs = np.empty((0, 2)), np.empty(0)

        self.avoid(placement.xy, COLLISION + 5)
        for outline in placement.outlines:
            self.avoid(outline, 6)
        for target in scene.targets:
            self.avoid(capsule(placement.xy[target], *(placement.half_size[target] + 7)), 6)
        marks = scene.edge_marks
        costs = np.where(marks.is_chosen, 2 + 8 * marks.weight, 0.3)
        for (a, b), cost in zip(scene.ends.T.tolist(), costs, strict=True):
            self.avoid(placement.curves[pair_of(a, b)].points(spacing=5), cost)
        if placement.formula is not None:
            for shape in placement.formula.shapes:
                self.avoid(np.linspace(shape.points[0], shape.points[-1], 8), COLLISION)
                self.avoid(shape.points, 6)

    def avoid(self, points: Floats, cost: float) -> None:
        self._points = np.vstack([self._points, points])
        self._costs = np.append(self._costs, np.full(len(points), cost))

    def put(
        self, options: Sequence[Name], *, must: bool, penalties: Floats | None = None
    ) -> Name | None:
        """Earlier options are preferred. Unless it `must` appear, a name may be left out."""
        if not options:
            return None
        costs = np.array([self._cost(option.label.box) for option in options])
        if not must and costs.min() >= COLLISION:
            return None
        costs += np.arange(len(options)) / 8 if penalties is None else penalties
        best = options[int(costs.argmin())]
        self._boxes.append(best.label.box)
        # So that later lines do not run through it.
        self.avoid(np.linspace(best.label.box[0], best.label.box[1], 16), 0)
        if best.leader is not None:
            self.avoid(np.linspace(best.leader[0], best.leader[1], 8), 4)
        return best

    def name_node(self, node: int, label: Label, gap: float, *, must: bool) -> Name | None:
        """Right beside the node if it is then nearest to it, and else further off with a line."""
        xy = self._placement.xy
        reach = self._placement.half_size[node] + gap
        outwards = xy[node] - xy.mean(axis=0)
        directions = _DIRECTIONS[np.argsort(-_DIRECTIONS @ outwards, kind="stable")]
        beside = [_moved(label, direction, reach) for direction in directions]
        options = [Name(option) for option in beside if self._is_nearest(option, node)]
        name = self.put(options, must=False)
        if name is not None:
            return name
        options = [
            Name(_moved(label, direction, reach + further), xy[node] + direction * (reach - gap))
            for further in (14, 30)
            for direction in directions
        ]
        return self.put(options, must=must)

    def name_patch(self, label: Label, centres: Floats, radius: float, hidden: Floats) -> Name:
        """With a line to the rim round one of `centres`.

        `hidden` has the x, y and radius of discs in which the line should not end.
        """
        options, penalties = [], []
        for centre in centres:
            for direction in _DIRECTIONS:
                rim = centre + radius * direction
                is_hidden = (np.linalg.norm(hidden[:, :2] - rim, axis=1) < hidden[:, 2] - 1).any()
                for length in (12, 30, 55, 85):
                    way = np.linspace(rim + 6 * direction, rim + length * direction, length // 6)
                    options.append(Name(_moved(replace(label, at=rim), direction, length), rim))
                    penalty = length / 6 + 6 * self._crossings(way)
                    penalties.append(penalty + 3 * COLLISION if is_hidden else penalty)
        name = self.put(options, must=True, penalties=np.array(penalties))
        assert name is not None
        return name

    def _cost(self, box: Floats) -> float:
        top_left, bottom_right = box
        is_covered = ((self._points > top_left - 3) & (self._points < bottom_right + 3)).all(axis=1)
        cost = self._costs[is_covered].sum()
        if top_left[0] < 0 or bottom_right[0] > self._width:
            cost += 100 * COLLISION
        boxes = np.array(self._boxes).reshape(-1, 2, 2)
        overlap = np.minimum(boxes[:, 1], bottom_right) - np.maximum(boxes[:, 0], top_left)
        areas = np.maximum(overlap, 0).prod(axis=1)
        return float(cost + areas.sum() + COLLISION * np.count_nonzero(areas))

    def _crossings(self, way: Floats) -> int:
        """How many of these points lie on something that is drawn."""
        distances = np.abs(way[:, None] - self._points).max(axis=2)
        return int((distances.min(axis=1) < 5).sum())

    def _is_nearest(self, label: Label, node: int) -> bool:
        xy = self._placement.xy
        gaps = np.linalg.norm(label.nearest(xy) - xy, axis=1) - self._placement.half_size[:, 1]
        return bool((np.delete(gaps, node) > gaps[node] + 4).all())


def _moved(label: Label, direction: Floats, distance: Floats | float) -> Label:
    at = label.at + direction * (distance + np.array([0, 0.6 * label.size]))
    return replace(label, at=at, align=_ALIGN_BY_SIDE[int(np.sign(direction[0]))])
