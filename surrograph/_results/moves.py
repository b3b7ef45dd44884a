"""How far flipping each player alone moves the answer. Importance is made of these mean moves.

With s(G) the scores of a graph, and B a background of random deletions, player j's mean move is

    m_j = mean over B of  size( s(B with j) - s(B without j) )

This is Morris's mu*. What the scores and their size are depends on the output:

    around a node or link, rival classes    the centred logits; their Euclidean length
    around a node or link, other outputs    the logit or value; its absolute value
    a whole graph's class                   its log-probability; the gain, or 0 for a loss
    a whole graph's value                   the value; its absolute value
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import log_expit, log_softmax

from surrograph._arrays import Bools, Floats, Ints
from surrograph._players import HELD
from surrograph._results.records import Evidence, Game
from surrograph._samplers.bits import bits_at

_LOCAL_BLOCK, _WHOLE_GRAPH_BLOCK = 16, 2
_SINGLE_EPS = float(np.finfo(np.float32).eps)


@dataclass(frozen=True, eq=False)
class Mean:
    """A mean over backgrounds (rows x outputs), with what its error is worked out from."""

    value: Floats
    deviations: Floats
    """Backgrounds x rows x outputs: (move - mean) / sqrt(n (n - 1)), for n backgrounds.

    Were those independent, the root sum of squares would be the standard error.
    """
    screen_error: Floats
    """The error that comes from the players that were flipped in the screen at most."""
    block: int
    """How many backgrounds in a row were drawn together."""


class Flips(NamedTuple):
    """One stratum of flips."""

    switches: Ints
    moves: Floats
    """Backgrounds x switches x outputs."""


def block_size(game: Game) -> int:
    """A background lacks each player with a chance of one over this.

    Around a node or a link, paths are cut unless most edges stay. A pooled model shows what it
    makes of a node only where many others are gone.
    """
    return _LOCAL_BLOCK if game.task.is_local else _WHOLE_GRAPH_BLOCK


def flippable(game: Game) -> Bools:
    """Every switch but, in a whole graph, those of edges that take their ends' importance."""
    players, is_flippable = game.players, np.ones(game.players.n, dtype=bool)
    if not game.task.is_local:
        has_playing_end = (players.node_switch[players.edge_ends] >= 0).any(axis=0)
        switches = players.edge_switch[has_playing_end & (players.edge_group == HELD)]
        is_flippable[switches[switches >= 0]] = False
    return is_flippable


def mean_moves(game: Game, evidence: Evidence) -> Mean:
    """Each switch's mean move, by explained output, or in one column for rival classes."""
    block = block_size(game)
    if not evidence.masks.strata:
        value = _over_all_backgrounds(game, evidence)
        return Mean(value, np.zeros((0, *value.shape)), np.zeros_like(value), block)
    *screen, leaders = flips_in(game, evidence)
    n_backgrounds, means = len(leaders.moves), leaders.moves.mean(axis=0)
    if screen:
        value, screen_error = _from_screen(game, screen[0], leaders.switches, means)
    else:
        value, screen_error = np.zeros((2, game.players.n, means.shape[1]))
    value[leaders.switches], screen_error[leaders.switches] = means, 0
    deviations = np.zeros((n_backgrounds, *value.shape))
    scale = np.sqrt(n_backgrounds * (n_backgrounds - 1))
    deviations[:, leaders.switches] = (leaders.moves - means) / scale
    return Mean(value, deviations, screen_error, block)


def largest_move(game: Game, evidence: Evidence) -> Floats:
    """The farthest that any sample is from the whole graph, in the columns of `mean_moves`."""
    scores = _Scores(game, np.vstack([game.prediction, evidence.raw]))
    return scores.size(scores.values[:1] - scores.values).max(axis=0)


def flips_in(game: Game, evidence: Evidence) -> list[Flips]:
    """The screen's flips, if there was one, and then the leaders'."""
    flips, start = [], 0
    for stratum in evidence.masks.strata or ():
        stop = start + stratum.n_samples
        if stratum.flipped is not None:
            moves = _moves_in(game, evidence, stratum.flipped, start, stop)
            flips.append(Flips(stratum.flipped, moves))
        start = stop
    return flips


def _moves_in(game: Game, evidence: Evidence, flipped: Ints, start: int, stop: int) -> Floats:
    """The samples are a background, then its copy with each switch flipped, then the next."""
    scores = _Scores(game, evidence.rows(slice(start, stop)))
    by_background = scores.values.reshape(-1, len(flipped) + 1, scores.values.shape[1])
    falls = by_background[:, :1] - by_background[:, 1:]
    backgrounds = np.arange(start, stop, len(flipped) + 1)
    was_on = bits_at(evidence.masks.design.columns[flipped], backgrounds).T
    return scores.size(np.where(was_on[:, :, None], falls, -falls))


def _over_all_backgrounds(game: Game, evidence: Evidence) -> Floats:
    """In an enumeration, switch j is off in the rows whose number has bit j set."""
    scores, is_flippable = _Scores(game, evidence.raw), flippable(game)
    rates = is_flippable / block_size(game)
    chances = np.where(evidence.masks.design.masks, 1 - rates, rates).prod(axis=1)
    value = np.zeros((len(is_flippable), scores.size(scores.values[:1]).shape[1]))
    for switch in np.flatnonzero(is_flippable):
        on_and_off = scores.values.reshape(-1, 2, 2**switch, scores.values.shape[1])
        of_background = chances.reshape(-1, 2, 2**switch).sum(axis=1)
        moves = scores.size(on_and_off[:, 0] - on_and_off[:, 1])
        value[switch] = np.tensordot(of_background, moves, 2)
    return value


def _from_screen(
    game: Game, screen: Flips, leaders: Ints, leaders_means: Floats
) -> tuple[Floats, Floats]:
    """Every switch's mean move by the screen alone, and its error.

    The leaders were measured both ways, and show by what share the screen is typically off.
    """
    is_flippable, rough = flippable(game)[:, None], screen.moves.mean(axis=0)
    minor = rough[~np.isin(screen.switches, leaders)]
    minor = minor if len(minor) else rough
    # A player that was not even screened is taken to be like those that did not lead.
    value, error = is_flippable * np.median(minor, axis=0), is_flippable * minor.std(axis=0)
    value[screen.switches] = rough
    gaps, sizes = value[leaders] - leaders_means, (value[leaders] + leaders_means) / 2
    relative_gaps = np.divide(gaps, sizes, out=np.zeros_like(gaps), where=sizes > 0)
    error[screen.switches] = rough * np.sqrt(np.square(relative_gaps).mean(axis=0))
    return value, error


class _Scores:
    """The scores of some samples, and the size of a change in them, as in the table above."""

    def __init__(self, game: Game, raw: Floats) -> None:
        readout, prediction = game.readout, game.prediction[None]
        logits, columns = readout.centred(raw), readout.columns(prediction)
        has_rivals = readout.exclusive(prediction)
        self._counts_gains_only = readout.classifier and not game.task.is_local
        self._is_distance = has_rivals and not self._counts_gains_only
        if self._is_distance:
            self.values = logits
        elif not self._counts_gains_only:
            self.values = logits[:, columns]
        elif has_rivals:
            self.values = log_softmax(logits, axis=1)[:, columns]
        else:
            predicted_sides = np.where(readout.centred(prediction)[0] > 0, 1, -1)
            self.values = log_expit(logits * predicted_sides)[:, columns]
        # Half precision rounds by more than weak players move, and averages out instead.
        largest = np.abs(logits).max(axis=0, initial=0)
        magnitude = largest.max() if readout.classifier else largest[columns]
        self._rounding = 4 * min(readout.eps, _SINGLE_EPS) * magnitude

    def size(self, gains: Floats) -> Floats:
        """Of the scores with a player less those without it, which are on the last axis."""
        if self._counts_gains_only:  # a log-probability near 0 is far finer than its logits
            return np.maximum(gains, 0)
        sizes = np.where(np.abs(gains) > self._rounding, np.abs(gains), 0)
        return np.linalg.norm(sizes, axis=-1, keepdims=True) if self._is_distance else sizes
