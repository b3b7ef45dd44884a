"""How many samples to take, and what they cost."""

import math

from surrograph._results import Game

USUAL_FLIPS = 4096
"""The most that the leaders get by default: 127 of them, in 32 backgrounds."""
MOST_BY_DEFAULT = 10_000
"""Of all samples, which keeps a hub within the default memory."""

# Per sample: the fit's working rows, each raw output's readings, and each fitted output's.
_FIT_BYTES, _RAW_BYTES, _OUTPUT_BYTES = 250, 40, 80


def default_budget(n_players: int) -> int:
    """The samples behind the effects: enough to enumerate 10 players, and at most 5,000."""
    return min(5000, 1024 + 2 * int(24 * math.sqrt(n_players)))


def default_cap(n_players: int) -> int:
    """The most samples that `precision=` takes by itself: 200,000, or 125 MB of masks."""
    return max(2 * default_budget(n_players), min(200_000, 10**9 // max(1, n_players)))


def bytes_for(n_samples: float, game: Game) -> float:
    """What it takes to keep and to fit one model's samples. The masks are copied while drawn."""
    width = len(game.prediction)
    fitted = width if game.readout.output == "all" else 1
    each = 3 * game.players.n / 8 + _FIT_BYTES + _RAW_BYTES * width + _OUTPUT_BYTES * fitted
    return n_samples * each
