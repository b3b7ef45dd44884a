"""How much the answer depends on each row of a table. docs/statistics.md has the equations."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from surrograph._arrays import Floats
from surrograph._players import HELD, Players
from surrograph._results.contrasts import contrasts, directions
from surrograph._results.moves import Estimate
from surrograph._results.naming import edge_positions
from surrograph._results.records import Game

_MOST_INDEPENDENT = 3
"""However many rows there are, they count for at most so many in the degrees of freedom."""


def importance_of(game: Game, moves: Estimate, table: str) -> Estimate:
    """A table's rows, from the switches' mean moves."""
    players = game.players
    changes = np.concatenate([np.zeros_like(moves.value)[None], [moves.screen_error], moves.pulls])
    replicates = np.maximum(moves.value + changes, 0)
    by_switch = replicates.swapaxes(0, 1).reshape(players.n, -1)
    rows = contrasts(players, table) @ by_switch
    if table.endswith("edges") and players.n_rows:
        with_ends = _joined_with_ends if game.task.anchors else _plus_shares_of_ends
        rows = with_ends(players, table, rows, by_switch)
    rows = rows.reshape(len(rows), len(replicates), moves.value.shape[1]).swapaxes(0, 1)
    return Estimate(rows[0], rows[2:] - rows[0], rows[1] - rows[0], moves.block)


def mean_of(estimates: Sequence[Estimate]) -> Estimate:
    """Of several models on the same samples."""
    parts = [(one.value, one.pulls, one.screen_error) for one in estimates]
    value, pulls, screen_error = (np.mean(part, axis=0) for part in zip(*parts, strict=True))
    return Estimate(value, pulls, screen_error, estimates[0].block)


def error_and_reach(estimate: Estimate, confidence: float) -> tuple[Floats, Floats]:
    """Each row's standard error, and half the width of its interval."""
    error, freedom = np.zeros_like(estimate.value), np.ones(estimate.value.shape[1])
    for column in range(len(freedom)) if len(estimate.pulls) else ():
        error[:, column], freedom[column] = _error(estimate.pulls[:, :, column], estimate.block)
    level, of_screen = 0.5 + confidence / 2, estimate.screen_error
    reach = np.hypot(stdtrit(freedom, level) * error, stdtrit(_MOST_INDEPENDENT, level) * of_screen)
    return np.hypot(error, of_screen), reach


def _error(pulls: Floats, block: int) -> tuple[Floats, float]:
    """Standard errors and their degrees of freedom, from backgrounds by rows.

    Blocks are more precise than independent backgrounds, but two blocks cannot show by how much for
    each row. So a row's variance between backgrounds is scaled by the mean ratio over all rows.
    """
    spread = np.linalg.norm(pulls, axis=0)
    if not (varies := spread > 0).any():
        return spread, 1.0
    unit = pulls[:, varies] / spread[varies]
    n, n_blocks = len(pulls), len(pulls) // block
    of_blocks = unit.reshape(n_blocks, block, -1).mean(axis=1)
    ratio = np.square(of_blocks).sum(axis=0).mean() * n * (n - 1) / (n_blocks * (n_blocks - 1))
    # Rows that rise and fall together count as one: Satterthwaite's rule, on their correlations.
    # That count errs on the wide side for trained models, so it is squared.
    products = unit @ unit.T if n < unit.shape[1] else unit.T @ unit
    n_independent = np.trace(products) ** 2 / np.square(products).sum()
    return spread * np.sqrt(ratio), (n_blocks - 1) * min(n_independent**2, _MOST_INDEPENDENT)


def _joined_with_ends(players: Players, table: str, own: Floats, moves: Floats) -> Floats:
    """(m min(s_u, s_v)^2)^(1/3), where a node's s is the sum of its edges' moves m.

    An edge that leads on to more evidence thus beats one that ends at a leaf.
    """
    totals = players.incidence @ (contrasts(players, "edges") @ moves)
    source, target = players.edge_ends[:, edge_positions(players, table)]
    return np.cbrt(own) * np.cbrt(np.minimum(totals[source], totals[target])) ** 2


def _plus_shares_of_ends(players: Players, table: str, own: Floats, moves: Floats) -> Floats:
    """m_u / d_u^2 + m_v / d_v^2, for ends with moves m and degrees d. Directions share that."""
    shares = np.zeros((len(players.node_id), moves.shape[1]))
    shares[players.node_switch != HELD] = contrasts(players, "nodes") @ moves
    shares /= np.maximum(np.diff(players.incidence.indptr), 1)[:, None] ** 2
    source, target = players.edge_ends[:, edge_positions(players, table)]
    of_ends = shares[source] + shares[target]
    if table == "directed_edges":
        of_ends /= directions(players)[players.edge_row[players.edge_row != HELD], None]
    return own + of_ends
