"""Flips: pairs of samples that differ in one player, against a background of random deletions.

Backgrounds come in blocks, and each player is off in just one background of a block. So each
background alone has independent deletions, at a rate of one over the block's size, and in every
block each player is flipped once while any other one is gone.

By default a player is flipped in at least 32 backgrounds. Past about 130 players, a screen picks
the leaders, which the largest effects join, and the others keep the screen's value. Past some
2,000, the smallest effects are not flipped at all, and get the median of the minor ones.
"""

from dataclasses import dataclass

import numpy as np

from surrograph._arrays import Bools, Ints
from surrograph._samplers.design import Design

_FEWEST_BACKGROUNDS = 32


@dataclass(frozen=True)
class FlipBudget:
    """If not all players can be flipped in many backgrounds, a screen first picks the leaders."""

    n_screened: int
    screen_backgrounds: int
    n_leaders: int
    n_backgrounds: int

    @property
    def n_samples(self) -> int:
        screen = self.screen_backgrounds * (self.n_screened + 1) if self.n_screened else 0
        return screen + self.n_backgrounds * (self.n_leaders + 1)


def flip_budget(
    n_players: int, block: int, screen_backgrounds: int, wanted: int, most: int
) -> FlipBudget:
    """Spend about `wanted` samples if all players fit into those, and never more than `most`."""
    if _FEWEST_BACKGROUNDS * (n_players + 1) <= most:
        n_blocks = min(wanted, most) // (block * (n_players + 1))
        return FlipBudget(0, 0, n_players, max(_FEWEST_BACKGROUNDS, n_blocks * block))
    # In whole bytes, a hub's samples are joined with no shifted copy of them.
    n_screened = min(n_players, most // 2 // screen_backgrounds // 8 * 8 - 1)
    left = most - screen_backgrounds * (n_screened + 1)
    n_leaders = max(1, left // _FEWEST_BACKGROUNDS - 1)
    return FlipBudget(n_screened, screen_backgrounds, n_leaders, _FEWEST_BACKGROUNDS)


def backgrounds_from(keys: Ints, block: int) -> Bools:
    """Backgrounds by players, True for on, from a random key for each block and player."""
    turns = keys[:, None, :] % block
    return (turns != np.arange(block)[:, None]).reshape(-1, keys.shape[1])


def flip_design(backgrounds: Bools, flipped: Ints) -> Design:
    """Each background, and after it a copy for each of `flipped` with that player the other way."""
    bits = np.repeat(np.packbits(backgrounds, axis=1)[:, None], len(flipped) + 1, axis=1)
    bits[:, 1 + np.arange(len(flipped)), flipped // 8] ^= (0x80 >> flipped % 8).astype(np.uint8)
    return Design.from_bits(bits.reshape(-1, bits.shape[2]), backgrounds.shape[1])
