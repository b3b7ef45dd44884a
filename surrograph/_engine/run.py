"""From games to evidence: draw each target's masks, and put them to its models."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surrograph._arrays import Ints
from surrograph._backend import Draw, keys_from
from surrograph._engine.oracle import Oracle, ask_together, baselines
from surrograph._engine.plan import Plan
from surrograph._players import Edits
from surrograph._results import Evidence, Game, Masks
from surrograph._samplers import Design
from surrograph._samplers.bits import trimmed
from surrograph._samplers.design import extended
from surrograph._samplers.mixture import Stratum, weighted


@dataclass(frozen=True, eq=False)
class Round:
    """Samples to take: a design that is drawn already, or else strata to draw."""

    design: Design | None
    strata: tuple[Stratum, ...] | None = None
    fresh: bool = False
    """Whether they replace the samples so far."""

    @property
    def is_of_flips(self) -> bool:
        return any(stratum.role == "flip" for stratum in self.strata or ())


def run(
    batch: Sequence[tuple[Plan, Round, Sequence[Evidence]]],
) -> list[list[Evidence] | Exception]:
    """For each plan, each model's evidence: what it had, and its answers to the round."""
    batch = [(plan, asked, () if asked.fresh else had) for plan, asked, had in batch]
    backend = batch[0][0].backend
    drawn = iter(backend.draw([draw for one in batch for draw in _draws(*one)]))
    questions: list[tuple[Oracle, Edits, int]] = []
    masks = []
    for plan, asked, had in batch:
        columns, design = None, asked.design
        if design is None:
            n = sum(stratum.n_samples for stratum in asked.strata or ())
            columns = backend.xp.concatenate([next(drawn) for _ in asked.strata or ()], 1)
            design = Design.from_columns(trimmed(backend.host(columns), n), n)
        masks.append(_masks(design, asked, had))
        for oracle in plan.oracles:
            own = oracle.adapter.backend
            there = columns if columns is not None and own == backend else own.array(design.columns)
            switches = oracle.players.packed_edits(there, design.n_samples, own)
            questions.append((oracle, switches, len(had[0].raw) if had else 0))
    answers = iter(ask_together(questions))
    outputs = [[next(answers) for _ in plan.oracles] for plan, _, _ in batch]
    errors = [next((raw for raw in own if isinstance(raw, Exception)), None) for own in outputs]
    new = [one for one, error in zip(batch, errors, strict=True) if not one[2] and not error]
    bare = iter(baselines([oracle for plan, _, _ in new for oracle in plan.oracles]))
    return [
        error
        or [_evidence(shared, raw, had[i] if had else next(bare)) for i, raw in enumerate(own)]
        for (_, _, had), shared, own, error in zip(batch, masks, outputs, errors, strict=True)
    ]


def _draws(plan: Plan, asked: Round, had: Sequence[Evidence]) -> list[Draw]:
    if asked.design is not None or asked.strata is None:
        return []
    before = len(had[0].masks.strata or ()) if had else 0
    streams = before + np.arange(len(asked.strata))
    keys = keys_from(target_key(plan.games[0]), streams[:, None], plan.games[0].players.keys)
    return [Draw(own, s.rates, s.n_samples) for own, s in zip(keys, asked.strata, strict=True)]


def target_key(game: Game) -> Ints:
    """Targets draw apart, and alike whether they are explained alone or among others."""
    marks = game.task.anchors or (zlib.crc32(game.players.structure),)
    return keys_from(game.seed % (2**63 - 25), *marks)


def _masks(design: Design, asked: Round, had: Sequence[Evidence]) -> Masks:
    design = extended(had[0].masks.design, design) if had else design
    if not asked.strata:
        return Masks(design, asked.strata)
    strata = (*((had[0].masks.strata or ()) if had else ()), *asked.strata)
    return Masks(weighted(design, strata), strata)


def _evidence(masks: Masks, raw: Any, before: Any) -> Evidence:
    """`before` is the earlier evidence or, in a first round, the baseline."""
    if not isinstance(before, Evidence):
        return Evidence(masks, raw, before)
    return Evidence(masks, np.concatenate([before.raw, raw]), before.baseline)
