"""How much the answer depends on each row of a table, from the players' mean moves m.

A node, a feature or a group has its own mean move. An edge between u and v also takes in its ends:

    around a node or link    (m * min(s_u, s_v)^2)^(1/3),  where s_u sums the moves of u's edges
    in a whole graph         m + m_u / d_u^2 + m_v / d_v^2,  where d_u is u's degree

Errors are carried through these formulas by applying them to the moves plus each background's
deviation, as a jackknife does. docs/statistics.md gives the reasons.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from surrograph._arrays import Floats
from surrograph._players import HELD, Players
from surrograph._results.contrasts import contrasts, directions
from surrograph._results.moves import Mean
from surrograph._results.naming import edge_positions
from surrograph._results.records import Game

_MOST_INDEPENDENT = 3
"""However many rows there are, they count for at most so many in the degrees of freedom.

This cap, and the square in `_error_over_backgrounds`, follow from no theory. They are kept for the
coverage that they give in docs/benchmarks/calibration.md.
"""


def importance_of(game: Game, moves: Mean, table: str) -> Mean:
    """A table's rows, from the switches' mean moves."""
    players, n_outputs = game.players, moves.value.shape[1]
    # The formulas are applied to all these variants at once, each in a column.
    shifts = np.concatenate([[np.zeros_like(moves.value), moves.screen_error], moves.deviations])
    variants = np.maximum(moves.value + shifts, 0)
    of_switches = variants.swapaxes(0, 1).reshape(players.n, -1)

    of_rows = contrasts(players, table) @ of_switches
    if table.endswith("edges") and players.n_rows:
        with_ends = _joined_with_ends if game.task.is_local else _plus_shares_of_ends
        of_rows = with_ends(players, table, of_rows, of_switches)

    by_variant = of_rows.reshape(len(of_rows), len(variants), n_outputs).swapaxes(0, 1)
    value, with_screen_error, with_deviations = by_variant[0], by_variant[1], by_variant[2:]
    return Mean(value, with_deviations - value, with_screen_error - value, moves.block)


def mean_of(models: Sequence[Mean]) -> Mean:
    """Of several models on the same samples."""
    return Mean(
        np.mean([model.value for model in models], axis=0),
        np.mean([model.deviations for model in models], axis=0),
        np.mean([model.screen_error for model in models], axis=0),
        models[0].block,
    )


def error_and_half_width(mean: Mean, confidence: float) -> tuple[Floats, Floats]:
    """Each row's standard error, and half the width of its interval.

    The backgrounds' error and the screen's are independent. Each has Student's quantile for its own
    degrees of freedom, and the two add in squares.
    """
    error, freedom = np.zeros_like(mean.value), np.ones(mean.value.shape[1])
    if len(mean.deviations):
        for column in range(len(freedom)):
            deviations = mean.deviations[:, :, column]
            error[:, column], freedom[column] = _error_over_backgrounds(deviations, mean.block)
    level = 0.5 + confidence / 2
    from_backgrounds = stdtrit(freedom, level) * error
    from_screen = stdtrit(_MOST_INDEPENDENT, level) * mean.screen_error
    return np.hypot(error, mean.screen_error), np.hypot(from_backgrounds, from_screen)


def _error_over_backgrounds(deviations: Floats, block: int) -> tuple[Floats, float]:
    """Standard errors and their degrees of freedom, from backgrounds x rows.

    Blocks are more precise than independent backgrounds, but two blocks cannot show by how much for
    each row. So a row's variance is that of independent backgrounds, times the mean over all rows
    of (variance by blocks / variance by backgrounds).
    """
    independent_error = np.linalg.norm(deviations, axis=0)
    varies = independent_error > 0
    if not varies.any():
        return independent_error, 1.0
    unit = deviations[:, varies] / independent_error[varies]
    n, n_blocks = len(deviations), len(deviations) // block
    of_blocks = unit.reshape(n_blocks, block, -1).mean(axis=1)
    ratio = np.square(of_blocks).sum(axis=0).mean() * n * (n - 1) / (n_blocks * (n_blocks - 1))
    # Rows that rise and fall together count as one: Satterthwaite's rule, on their correlations.
    # That count errs on the wide side for trained models, so it is squared.
    products = unit @ unit.T if n < unit.shape[1] else unit.T @ unit
    n_independent = np.trace(products) ** 2 / np.square(products).sum()
    freedom = (n_blocks - 1) * min(n_independent**2, _MOST_INDEPENDENT)
    return independent_error * np.sqrt(ratio), freedom


def _joined_with_ends(players: Players, table: str, of_edges: Floats, moves: Floats) -> Floats:
    """An edge that leads on to more evidence thus beats one that ends at a leaf."""
    sums = players.incidence @ (contrasts(players, "edges") @ moves)
    source, target = players.edge_ends[:, edge_positions(players, table)]
    return np.cbrt(of_edges) * np.cbrt(np.minimum(sums[source], sums[target])) ** 2


def _plus_shares_of_ends(players: Players, table: str, of_edges: Floats, moves: Floats) -> Floats:
    """An edge's two directions divide its ends' shares between them."""
    shares = np.zeros((len(players.node_id), moves.shape[1]))
    shares[players.node_switch != HELD] = contrasts(players, "nodes") @ moves
    degrees = np.bincount(players.incidence.indices, minlength=len(shares))
    shares /= np.maximum(degrees, 1)[:, None] ** 2
    source, target = players.edge_ends[:, edge_positions(players, table)]
    of_ends = shares[source] + shares[target]
    if table == "directed_edges":
        of_ends /= directions(players)[players.edge_row[players.edge_row != HELD], None]
    return of_edges + of_ends
