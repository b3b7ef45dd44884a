"""How many samples to take for one target, what for, and what they cost."""

import math
from collections.abc import Sequence
from functools import cached_property

from surrograph._options import Options
from surrograph._results import Game
from surrograph._results.moves import block_size, flippable
from surrograph._samplers.flips import FlipBudget, flip_budget
from surrograph._samplers.mixture import FLIP_SHARE, Stratum, first_strata
from surrograph._surrogates import Surrogate

_USUAL_FLIPS = 4096
"""The most that the leaders get by default: 127 of them, in 32 backgrounds."""
_MOST_BY_DEFAULT = 10_000
"""Of all samples, which keeps a hub within the default memory."""
# Per sample: the fit's working rows, each raw output's readings, and each fitted output's.
_FIT_BYTES, _RAW_BYTES, _OUTPUT_BYTES = 250, 40, 80
_ROUTE_BYTES = 400
"""About what a route keeps for each player."""
_TRIFLE = 16e6
"""Work in fewer bytes hides in Python's own, so only the samples that are kept count."""


class TooLarge(ValueError):
    """The samples would not fit the memory or the surrogate."""


class Budget:
    """`n_samples` are planned from the start, and `precision=` may go on to the `most`."""

    def __init__(
        self, games: Sequence[Game], options: Options, surrogate: Surrogate, with_flips: bool
    ) -> None:
        self._game, self._n_models, self._memory = games[0], len(games), options.memory
        n_players = self._game.players.n
        usual = default_budget(n_players)
        if hasattr(surrogate, "budget"):
            usual = max(usual, min(surrogate.budget(n_players), _default_most(n_players)))
        if with_flips:  # the effects get half
            usual *= 2
        self.most = options.n_samples or _default_most(n_players)
        self.n_samples = min(usual, self.most) if options.precision else options.n_samples or usual
        self.is_given = self.n_samples == options.n_samples

    @cached_property
    def flips(self) -> FlipBudget:
        n_players, block = int(flippable(self._game).sum()), block_size(self._game)
        wanted = most = int(FLIP_SHARE * self.n_samples)
        if not self.is_given:  # flips may then take more than their share, on top of the rest
            room = min(self.most, max(_MOST_BY_DEFAULT, self.n_samples)) - (self.n_samples - most)
            wanted, most = self.n_samples // 2, min(_USUAL_FLIPS + n_players, room)
        # The intact graph is the best single background, if the others hardly differ from it.
        screen_backgrounds = 1 if self._game.task.is_local else block
        return flip_budget(n_players, block, screen_backgrounds, wanted, most)

    def first_strata(self, rate: float) -> list[Stratum]:
        return first_strata(self.n_samples, self._n_for_flips, rate)

    @property
    def n_first(self) -> int:
        """The samples of the default design's first round."""
        return sum(stratum.n_samples for stratum in self.first_strata(rate=0))

    @property
    def n_in_reserve(self) -> int:
        return self.n_samples - self._n_for_flips - self.n_first

    def require_room(self, n_samples: float) -> None:
        n_players = self._game.players.n
        n_bytes = self._n_models * _bytes_for(n_samples, self._game)
        if n_bytes < _TRIFLE:
            n_bytes = n_samples * (n_players / 8 + 8 * len(self._game.prediction))
        if n_bytes > self._memory:
            raise TooLarge(
                f"Keeping {n_samples:,.0f} samples of {n_players:,} players would take "
                f"{n_bytes / 1e6:,.1f} MB, past memory={self._memory:g} bytes. Lower "
                "n_samples= or hops=, narrow the players with candidates=, or raise memory=."
            )

    @property
    def _n_for_flips(self) -> int:
        return self.flips.n_samples if self.is_given else int(FLIP_SHARE * self.n_samples)


def default_budget(n_players: int) -> int:
    """The samples behind the effects: enough to enumerate 10 players, and at most 5,000."""
    return min(5000, 1024 + 2 * int(24 * math.sqrt(n_players)))


def expected_bytes(game: Game, options: Options) -> float:
    """What one model's work on a target is likely to take, before its budget is known."""
    if options.precision is not None:  # it may take all there is
        return options.memory
    n_players = game.players.n
    n_samples = options.n_samples or min(3 * default_budget(n_players), _MOST_BY_DEFAULT)
    return _bytes_for(n_samples, game) + _ROUTE_BYTES * n_players


def _default_most(n_players: int) -> int:
    """The most samples that `precision=` takes by itself: 200,000, or 125 MB of masks."""
    return max(2 * default_budget(n_players), min(200_000, 10**9 // max(1, n_players)))


def _bytes_for(n_samples: float, game: Game) -> float:
    """What it takes to keep and to fit one model's samples. The masks are copied while drawn."""
    n_outputs = len(game.prediction)
    n_fitted = n_outputs if game.readout.output == "all" else 1
    masks = 3 * game.players.n / 8
    return n_samples * (masks + _FIT_BYTES + _RAW_BYTES * n_outputs + _OUTPUT_BYTES * n_fitted)
