"""Plain, frozen data: what was asked, what the model answered, and how it was run."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from surrograph._arrays import Floats, Ints, Outputs
from surrograph._backend import keys_from
from surrograph._options import Options
from surrograph._players import Players, Task
from surrograph._results.readout import Readout
from surrograph._samplers import Design
from surrograph._samplers.mixture import Role, Stratum, part
from surrograph._surrogates import Surrogate


@dataclass(frozen=True, eq=False)
class Terms:
    """What an additive model gives for a target without any edge."""

    intercept: Floats  # per output
    names: tuple[Any, ...]
    effects: Floats  # terms by outputs


@dataclass(frozen=True, eq=False)
class Game:
    """One prediction: its players, and the number that is read from the model's output."""

    task: Task
    request: Mapping[str, Any]
    """What the task was made from, so that its plugin can make it again."""
    task_type: str
    """The name of its class. A loaded result holds only a plain `Task`."""
    players: Players
    remove: tuple[str, ...]
    hops: int | None
    readout: Readout
    prediction: Floats  # raw, on the whole graph
    seed: int
    context: Mapping[str, Any]
    terms: Terms | None

    @cached_property
    def key(self) -> Ints:
        """What the default design's masks are drawn from, beside each player's own key.

        Targets draw apart, and alike whether they are explained alone or among others.
        """
        identity = self.task.anchors or (zlib.crc32(self.players.structure),)
        return keys_from(self.seed % (2**63 - 25), *identity)

    def generator(self) -> np.random.Generator:
        """Likewise, what a named sampler draws from."""
        identity = self.task.anchors or (self.players.n, zlib.crc32(self.players.structure))
        return np.random.default_rng([self.seed, *identity])


@dataclass(frozen=True, eq=False)
class Masks:
    """The switches as drawn, which several models can share."""

    design: Design
    strata: tuple[Stratum, ...] | None = None
    """Those of the default design, and none if it was enumerated. None for any other design."""

    @property
    def has_flips(self) -> bool:
        """Whether importance can be measured. An enumeration holds every flip there is."""
        strata = self.strata
        return strata is not None and (not strata or any(s.role == "flip" for s in strata))

    @cached_property
    def for_effects(self) -> tuple[Design, Ints | slice]:
        """Kept, as every model, output and scale is fitted to it."""
        return self.part("effect")

    def part(self, role: Role) -> tuple[Design, Ints | slice]:
        """The samples that serve one purpose, and which rows they are."""
        if not self.strata:
            return self.design, slice(None)
        return part(self.design, self.strata, role)


@dataclass(frozen=True, eq=False)
class Evidence:
    """One model's raw outputs: for each sample, and with every player off."""

    masks: Masks
    outputs: Outputs
    """Most of a result's memory, so in single precision if that loses nothing. Read `raw`."""
    baseline: Floats

    def __post_init__(self) -> None:
        # Sums over a few outputs are several times faster where each output's samples lie together.
        with np.errstate(over="ignore"):
            single = np.asfortranarray(self.outputs, np.float32)
        is_lossless = single is self.outputs or np.array_equal(single, self.outputs)
        vars(self)["outputs"] = single if is_lossless else np.asfortranarray(self.outputs)

    @property
    def raw(self) -> Floats:
        return self.rows(slice(None))

    def rows(self, rows: Ints | slice) -> Floats:
        """Some samples' outputs, in double precision."""
        outputs = self.outputs
        picked = outputs[rows] if isinstance(rows, slice) else outputs.T.take(rows, axis=1).T
        return picked.astype(np.float64, copy=False)


@dataclass(frozen=True)
class Settings:
    """How the evidence is analysed. None of it needs the model."""

    surrogate: Surrogate | None  # None where a loaded result had a custom one
    rank_by: str
    confidence: float
    correction: str
    min_effect: float

    @classmethod
    def of(cls, options: Options, surrogate: Surrogate | None, has_flips: bool) -> Settings:
        rank_by = options.rank_by
        if rank_by == "auto":
            rank_by = "dependence" if has_flips else "magnitude"
        return cls(surrogate, rank_by, options.confidence, options.correction, options.min_effect)


@dataclass(frozen=True, eq=False)
class Source:
    """The graph and options behind a result, so that its Explainer can ask the model again."""

    graph: Any
    options: Options
    given: bool = False
    """Whether the graph came with the target, in place of the Explainer's own."""

    def __reduce__(self) -> tuple[Any, ...]:
        # A result that goes to another process must not take the whole graph along.
        return type(None), ()


@dataclass(frozen=True)
class Call:
    """One call of a public function, such as "refit", with its arguments as JSON values."""

    function: str
    arguments: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Run:
    """How the evidence was gathered."""

    options: Mapping[str, Any]  # as JSON values: those that the caller set
    sampler: str
    path: str
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    source: Source | None = None
    members: tuple[Run, ...] = ()
    """Each model's own, if there are several."""
    model: int | None = None
    """Which of an Explainer's several models this is about, if just one."""
    calls: tuple[Call, ...] = ()
    """The calls that made the result, in order, if there were others than the first."""
    name: int | str | None = None
    """What the caller calls a graph that was one of many: its place in the list, or its key."""
