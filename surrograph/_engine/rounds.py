"""A round of samples: what a schedule asks for, and the masks that are drawn for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from surrograph._backend import Backend, Draw, keys_from
from surrograph._players import Edits
from surrograph._results import Game, Masks
from surrograph._samplers import Design
from surrograph._samplers.bits import joined, trimmed
from surrograph._samplers.design import extended
from surrograph._samplers.mixture import Stratum, weighted


@dataclass(frozen=True, eq=False)
class Round:
    """Samples to take: strata to draw, and after them any that come ready as a `design`."""

    design: Design | None
    strata: tuple[Stratum, ...] | None = None
    """As in `Masks`: empty for the default design's enumeration, and None for a named sampler."""
    starts_over: bool = False
    """Whether they take the place of any samples so far."""

    @property
    def is_of_flips(self) -> bool:
        return bool(self.strata) and not _to_draw(self.strata)


class Drawn(NamedTuple):
    edits: Edits
    """The new samples. If they are the first, the graph with every player off follows them."""
    first_sample: int
    """The number of the first of them."""
    masks: Masks
    """All the target's samples, with the new ones last."""


def draw(requests: Sequence[tuple[Game, Round, Masks | None]], backend: Backend) -> list[Drawn]:
    """For each game, its round, and its masks so far. All strata are drawn in one go."""
    draws = [_draws(*request) for request in requests]
    bits = iter(backend.draw([stratum for of_game in draws for stratum in of_game]))
    drawn = []
    for (game, asked, before), of_game in zip(requests, draws, strict=True):
        design = asked.design
        if of_game:
            n_samples = sum(stratum.n_samples for stratum in of_game)
            columns = backend.host(backend.xp.concatenate(list(islice(bits, len(of_game))), 1))
            at_random = Design.from_columns(trimmed(columns, n_samples), n_samples)
            design = at_random if design is None else extended(at_random, design)
        assert design is not None
        columns, n_graphs = design.columns, design.n_samples
        if before is None:
            all_off = np.zeros((design.n_players, 1), np.uint8)
            columns, n_graphs = joined(columns, n_graphs, all_off, 1), n_graphs + 1
        edits = game.players.packed_edits(backend.array(columns), n_graphs, backend)
        first_sample = 0 if before is None else before.design.n_samples
        drawn.append(Drawn(edits, first_sample, _all_masks(before, design, asked)))
    return drawn


def _draws(game: Game, asked: Round, before: Masks | None) -> list[Draw]:
    if not (strata := _to_draw(asked.strata)):
        return []
    # Each stratum has a random stream of its own.
    n_earlier = 0 if before is None else len(_to_draw(before.strata))
    streams = n_earlier + np.arange(len(strata))
    keys = keys_from(game.key, streams[:, None], game.players.keys)
    return [
        Draw(stratum_keys, stratum.rates, stratum.n_samples)
        for stratum_keys, stratum in zip(keys, strata, strict=True)
    ]


def _to_draw(strata: Sequence[Stratum] | None) -> list[Stratum]:
    """Flips are made from their backgrounds, and so come ready."""
    return [stratum for stratum in strata or () if stratum.role != "flip"]


def _all_masks(before: Masks | None, design: Design, asked: Round) -> Masks:
    strata, earlier_weights = asked.strata, None
    if before is not None:
        design = extended(before.design, design)
        strata = strata and (*(before.strata or ()), *strata)
        earlier_weights = before.design.weights if asked.is_of_flips else None
    return Masks(weighted(design, strata, earlier_weights) if strata else design, strata)
