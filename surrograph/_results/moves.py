"""How far flipping each player alone moves the answer. Importance is made of these mean moves."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_expit, log_softmax

from surrograph._arrays import Bools, Floats, Ints
from surrograph._players import HELD
from surrograph._results.records import Evidence, Game
from surrograph._samplers.mixture import Stratum

_NEAR_BLOCK, _WHOLE_GRAPH_BLOCK = 16, 2
_SINGLE_EPS = float(np.finfo(np.float32).eps)


@dataclass(frozen=True, eq=False)
class Estimate:
    """Rows by outputs, with the changes to them from which their errors are worked out."""

    value: Floats
    pulls: Floats
    """One for each background. Its root sum of squares is the error of independent ones."""
    screen_error: Floats
    """What comes from the players that were flipped in the screen at most."""
    block: int


def block_size(game: Game) -> int:
    """A background lacks each player with a chance of one over this.

    Around a node or a link, paths are cut unless most edges stay. A pooled model shows what it
    makes of a node only where many others are gone.
    """
    return _NEAR_BLOCK if game.task.anchors else _WHOLE_GRAPH_BLOCK


def flippable(game: Game) -> Bools:
    """Every switch but, in a whole graph, those of edges that take their ends' importance."""
    players, chosen = game.players, np.ones(game.players.n, dtype=bool)
    if not game.task.anchors:
        has_playing_end = (players.node_switch[players.edge_ends] >= 0).any(axis=0)
        switches = players.edge_switch[has_playing_end & (players.edge_group == HELD)]
        chosen[switches[switches >= 0]] = False
    return chosen


def mean_moves(game: Game, evidence: Evidence) -> Estimate:
    """Each switch's mean move, by explained output, or in one column for rival classes."""
    block = block_size(game)
    if not evidence.masks.strata:
        value = _over_all_backgrounds(game, evidence)
        return Estimate(value, np.zeros((0, *value.shape)), np.zeros_like(value), block)
    *screens, (leaders, moves) = flips_in(game, evidence)
    n, means = len(moves), moves.mean(axis=0)
    value, screen_error = np.zeros((2, game.players.n, moves.shape[2]))
    for screened, rough in screens:
        value, screen_error = _from_screen(game, screened, rough.mean(axis=0), leaders, means)
    pulls = np.zeros((n, *value.shape))
    value[leaders], screen_error[leaders] = means, 0
    pulls[:, leaders] = (moves - means) / np.sqrt(n * (n - 1))
    return Estimate(value, pulls, screen_error, block)


def largest_move(game: Game, evidence: Evidence) -> Floats:
    """The farthest that any sample is from the whole graph, in the columns of `mean_moves`."""
    scores = _Scores(game, np.vstack([game.prediction, evidence.raw]))
    return scores.move(scores.values[:1] - scores.values).max(axis=0)


def flips_in(game: Game, evidence: Evidence) -> list[tuple[Ints, Floats]]:
    """For each stratum of flips, its switches, and their moves by background, switch and output."""
    flips, start = [], 0
    for stratum in evidence.masks.strata or ():
        if stratum.flipped is not None:
            flips.append((stratum.flipped, _moves_in(game, evidence, stratum, start)))
        start += stratum.n_samples
    return flips


def _moves_in(game: Game, evidence: Evidence, stratum: Stratum, start: int) -> Floats:
    flipped, stop = stratum.flipped, start + stratum.n_samples
    assert flipped is not None
    scores = _Scores(game, evidence.raw[start:stop])
    by_background = scores.values.reshape(-1, len(flipped) + 1, scores.values.shape[1])
    rows = np.arange(start, stop, len(flipped) + 1)
    packed = evidence.masks.design.columns[flipped[:, None], rows // 8]
    was_on = (packed >> (7 - rows % 8) & 1).T[:, :, None] == 1
    falls = by_background[:, :1] - by_background[:, 1:]
    return scores.move(np.where(was_on, falls, -falls))


def _over_all_backgrounds(game: Game, evidence: Evidence) -> Floats:
    """In an enumeration, switch j is off in the rows whose number has bit j set."""
    scores, playing = _Scores(game, evidence.raw), flippable(game)
    masks, width = evidence.masks.design.masks, scores.values.shape[1]
    rates = playing / block_size(game)
    chances = np.where(masks, 1 - rates, rates).prod(axis=1)
    value = np.zeros((len(playing), scores.move(scores.values[:1]).shape[1]))
    for switch in np.flatnonzero(playing):
        pairs = scores.values.reshape(-1, 2, 2**switch, width)
        weights = chances.reshape(-1, 2, 2**switch).sum(axis=1)
        value[switch] = np.tensordot(weights, scores.move(pairs[:, 0] - pairs[:, 1]), 2)
    return value


def _from_screen(
    game: Game, screened: Ints, rough: Floats, leaders: Ints, means: Floats
) -> tuple[Floats, Floats]:
    """Every switch's value and error by the screen alone. The leaders show how far that is off."""
    playing = flippable(game)[:, None]
    others = rough[~np.isin(screened, leaders)]
    others = others if len(others) else rough
    # A player that was not even screened is taken to be like those that did not lead.
    value, error = playing * np.median(others, axis=0), playing * others.std(axis=0)
    value[screened] = rough
    gaps, sizes = value[leaders] - means, (value[leaders] + means) / 2
    relative = np.divide(gaps, sizes, out=np.zeros_like(gaps), where=sizes > 0)
    error[screened] = rough * np.sqrt(np.square(relative).mean(axis=0))
    return value, error


class _Scores:
    """The numbers whose changes are moves: logits, or a whole graph's log-probability."""

    def __init__(self, game: Game, raw: Floats) -> None:
        readout, whole = game.readout, game.prediction[None]
        logits, columns = readout.centred(raw), readout.columns(whole)
        self._is_one_sided = readout.classifier and not game.task.anchors
        self._is_distance = readout.exclusive(whole) and not self._is_one_sided
        if self._is_distance:
            self.values = logits
        elif not self._is_one_sided:
            self.values = logits[:, columns]
        elif readout.exclusive(whole):
            self.values = log_softmax(logits, axis=1)[:, columns]
        else:  # of the side that is predicted
            sides = np.where(readout.centred(whole)[0] > 0, 1, -1)
            self.values = log_expit(logits * sides)[:, columns]
        # Half precision rounds by more than weak players move, and averages out instead.
        sizes = np.abs(logits).max(axis=0, initial=0)
        size = sizes.max() if readout.classifier else sizes[columns]
        self._rounding = 4 * min(readout.eps, _SINGLE_EPS) * size

    def move(self, gains: Floats) -> Floats:
        """From the scores with a player less those without it, on the last axis."""
        if self._is_one_sided:  # a log-probability near 0 is far finer than its logits
            return np.maximum(gains, 0)
        sizes = np.where(np.abs(gains) > self._rounding, np.abs(gains), 0)
        return np.linalg.norm(sizes, axis=-1, keepdims=True) if self._is_distance else sizes
