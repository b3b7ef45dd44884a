"""What was explained, and how: the part of a result that `refit` leaves alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from surrograph._arrays import Floats
from surrograph._explanation.decomposition import Terms
from surrograph._options import Options
from surrograph._players import Task


@dataclass(frozen=True, eq=False)
class Source:
    """The graph and options behind a result, so that its Explainer can ask the model again."""

    graph: Any
    options: Options

    def __reduce__(self) -> tuple[Any, ...]:
        # A result that goes to another process must not take the whole graph along.
        return type(None), ()


@dataclass(frozen=True, eq=False)
class Provenance:
    task: Task
    prediction: Floats  # raw, on the whole graph
    baseline: Floats  # raw, with every player off
    seed: int
    options: Mapping[str, Any]  # as JSON values: those that the caller set
    remove: tuple[str, ...]
    hops: int | None
    sampler: str
    path: str
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    context: Mapping[str, Any]
    terms: Terms | None
    source: Source | None
