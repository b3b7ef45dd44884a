"""Why this rather than that: the gap between two classes' logits, or between two links'."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from surrograph._arrays import Floats, Ints
from surrograph._graph import Graph
from surrograph._players import Task
from surrograph._plugins import make_task
from surrograph._results.readout import Readout, Versus


@dataclass(frozen=True, kw_only=True)
class Contrast(Task):
    """Its one output is the gap. To all other code that is the logit of "this rather than that"."""

    sides: tuple[Task, ...]
    """The one target whose classes are compared, or the two links."""
    versus: Versus
    eps: float

    @classmethod
    def of(cls, sides: tuple[Task, ...], versus: Versus, eps: float) -> "Contrast":
        anchors = tuple(dict.fromkeys(node for side in sides for node in side.anchors))
        first, label = sides[0], " versus ".join(side.label for side in sides)
        if len(sides) == 1:
            anchors = first.anchors
        fields = first.level, anchors, first.target, label, first.edge_type
        return cls(*fields, sides=sides, versus=versus, eps=eps)

    @property
    def parts(self) -> tuple[Task, ...]:
        return self.sides

    @property
    def own_edges(self) -> tuple[int, ...]:
        return self.sides[0].own_edges

    def region(self, graph: Graph, hops: int | None) -> Ints:
        return reduce(np.union1d, (side.region(graph, hops) for side in self.sides))

    def read(self, outputs: Floats) -> Floats:
        versus = self.versus
        of_model = Readout(versus.returns, "margin", versus.output, self.eps)
        by_side = zip(self.sides, np.hsplit(outputs, len(self.sides)), strict=True)
        raw = [side.read(of_side) for side, of_side in by_side]
        if len(raw) == 2:
            return of_model.values(raw[0]) - of_model.values(raw[1])
        logits = of_model.logits(raw[0])
        return logits[:, [versus.output]] - logits[:, [versus.rival]]

    def readout(self, scale: str, class_names: Any, prediction: Floats) -> Readout:
        """How to read the gap. `prediction` is the model's own output for the first side."""
        versus = self.versus
        if len(self.sides) == 2:
            names = [side.label for side in self.sides]
        else:
            of_model = Readout(versus.returns, "raw", 0, self.eps).named(
                class_names, len(prediction)
            )
            noun = "class" if of_model.classifier else "output"
            names = [
                of_model.class_names[output] if of_model.class_names else f"{noun} {output}"
                for output in (versus.output, versus.rival)
            ]
        returns = "values" if versus.returns == "values" else "logits"
        return Readout(returns, scale, 0, self.eps, (names[1], names[0]), versus)


def sides_of(graph: Graph, task: Task, rival: Any) -> tuple[Task, ...]:
    """The target, and the other link if `rival` is one."""
    if not isinstance(rival, tuple):
        return task.parts
    if not task.scores_pairs:
        raise ValueError(
            f"For {task.label}, versus= is the number of another class; got {rival!r}. Only a "
            "link can be set against another link."
        )
    other = make_task(graph, {"link": rival})
    if other == task:
        raise ValueError(f"versus= is {task.label} itself. Name another link.")
    return task, other


def versus_of(sides: tuple[Task, ...], of_model: Readout, rival: Any, n_outputs: int) -> Versus:
    """Checked against `of_model`, the reading of the first side alone."""
    if of_model.output == "all":
        raise ValueError("versus= sets one output against another. Name it with output=.")
    versus = Versus(of_model.returns, of_model.output, rival)
    if len(sides) == 2:
        return replace(versus, rival=sides[1].target)
    if n_outputs == 1:
        raise ValueError(
            "The model has one output, so there is no other class for versus=. A single logit is "
            "already the gap between its two classes: pass scale='margin'."
        )
    if rival >= n_outputs:
        raise ValueError(
            f"versus={rival} is out of range: the model's outputs are 0 to {n_outputs - 1}."
        )
    if rival == of_model.output:
        raise ValueError(
            f"versus={rival} is the output that is explained for {sides[0].label}. Name another "
            "with output= or versus=."
        )
    return versus
