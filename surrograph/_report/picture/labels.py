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
        costs = self._cost_of_boxes(np.array([option.label.box for option in options]))
        if not must and costs.min() >= COLLISION:
            return None
        costs += np.arange(len(options)) / 8 if penalties is None else penalties
        best = options[int(costs.argmin())]
        self._boxes.append(best.label.box)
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
                for length in (12, 20, 30, 55, 85):
                    at_end = self._within_frame(_moved(replace(label, at=rim), direction, length))
                    options.append(Name(at_end, rim))
                    penalty = self._cost_of_line(rim, at_end.nearest(rim))
                    penalties.append(penalty + 3 * COLLISION if is_hidden else penalty)
        name = self.put(options, must=True, penalties=np.array(penalties))
        assert name is not None
        return name

    def _within_frame(self, label: Label) -> Label:
        """Slid sideways if it sticks out. On a phone, a long name has few other places."""
        left, right = label.box[:, 0]
        shift = max(1 - left, 0) - max(right + 1 - self._width, 0)
        return replace(label, at=label.at + np.array([shift, 0]))

    def _cost_of_boxes(self, boxes: Floats) -> Floats:
        """For what each box covers, for leaving the frame, and for overlapping other names."""
        (left, top), (right, bottom) = boxes.transpose(1, 2, 0)[..., None]
        x, y = self._points.T
        is_covered = (x > left - 3) & (x < right + 3) & (y > top - 3) & (y < bottom + 3)
        sticks_out = ((left < 0) | (right > self._width))[:, 0]
        others = np.array(self._boxes).reshape(-1, 2, 2)
        ends = np.minimum(others[:, 1], boxes[:, None, 1])
        starts = np.maximum(others[:, 0], boxes[:, None, 0])
        areas = np.maximum(ends - starts, 0).prod(axis=2)
        overlaps = (areas + COLLISION * (areas > 0)).sum(axis=1)
        return is_covered @ self._costs + 100 * COLLISION * sticks_out + overlaps

    def _cost_of_line(self, start: Floats, end: Floats) -> float:
        """For its length, for what is drawn under it, and most for striking through a name."""
        n_steps = int(np.linalg.norm(end - start) / 6)
        way = np.linspace(start, end, n_steps + 1)[1:, None]
        is_on_drawing = (np.abs(way - self._points).max(axis=2) < 5).any(axis=1)
        boxes = np.array(self._boxes).reshape(-1, 2, 2)
        is_on_name = ((way > boxes[:, 0]) & (way < boxes[:, 1])).all(axis=2)
        return float(n_steps + 6 * is_on_drawing.sum() + COLLISION * is_on_name.sum())

    def _is_nearest(self, label: Label, node: int) -> bool:
        xy = self._placement.xy
        gaps = np.linalg.norm(label.nearest(xy) - xy, axis=1) - self._placement.half_size[:, 1]
        return bool((np.delete(gaps, node) > gaps[node] + 4).all())


def _moved(label: Label, direction: Floats, distance: Floats | float) -> Label:
    at = label.at + direction * (distance + np.array([0, 0.6 * label.size]))
    return replace(label, at=at, align=_ALIGN_BY_SIDE[int(np.sign(direction[0]))])
