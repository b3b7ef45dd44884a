"""How much the answer depends on each row of a table, under each ranking but the effect's own.

Everything here is worked out for the estimate and for each of its replicates, along a first axis,
and their spread is its error. docs/statistics.md gives the reasons for the default's form.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from surrograph._arrays import Floats
from surrograph._players import HELD, Players
from surrograph._results.contrasts import contrasts, directions
from surrograph._results.naming import edge_positions
from surrograph._results.records import Evidence, Problem
from surrograph._samplers import Design
from surrograph._samplers.mixture import RATES, Role
from surrograph._surrogates.replicates import Slopes

# A squared distance below this share of the mean counts as none: by default, and for "influence".
_NEAR, _NEARER = 1e-4, 1e-5
# A node's share of the variance has a floor, well above its noise, so no edge is weighted to zero.
_LEAST_SHARE = 0.005
# For a pooled model, what an edge's own influence counts for beside its ends'.
_OWN_WEIGHT = 0.4
# A node can look like any other in graphs that lack most, and yet hold the real graph's answer.
_HOLD_WEIGHT = 0.7


def responses(problem: Problem, evidence: Evidence) -> dict[Role, tuple[Design, Floats]]:
    """What the default ranking regresses in each stratum that it uses.

    The effects' stratum has each output's distance and then, unless nodes are pooled, its value.
    """
    readout, pooled, whole = problem.readout, problem.pooled, problem.prediction[None]
    if exclusive := readout.exclusive(whole):
        readout = replace(readout, output=int(whole.argmax()))

    def samples(role: Role) -> tuple[Design, Floats]:
        design, rows = evidence.masks.part(role, pooled)
        return design, evidence.rows(rows)

    def moves(raw: Floats) -> Floats:
        moved = _moved(problem, raw)
        return moved.mean(axis=1, keepdims=True) if exclusive else moved[:, readout.columns(whole)]

    def values(raw: Floats, scale: str) -> Floats:
        read, noise = replace(readout, scale=scale if readout.classifier else "raw").read(raw)
        return np.where(np.ptp(read, axis=0) <= noise, 0, read)

    found: dict[Role, tuple[Design, Floats]] = {}
    if not pooled.all():
        design, raw = samples("light")
        found["light"] = design, _logarithm(moves(raw), design, _NEAR)
    design, raw = samples("effect")
    distances = np.sqrt(moves(raw))
    # Near the real graph a probability hardly moves, and far from it logits run wild.
    if pooled.any():
        heavy, far = samples("heavy")
        return found | {"effect": (design, distances), "heavy": (heavy, values(far, "probability"))}
    return found | {"effect": (design, np.hstack([distances, values(raw, "margin")]))}


def dependence(problem: Problem, slopes: dict[Role, Slopes], table: str) -> Floats:
    """The default: a player's influence, weighted for an edge by what its two ends carry."""
    players, pooled = problem.players, problem.pooled
    scaled = {role: _correlations(found, RATES[role]) for role, found in slopes.items()}
    shape = scaled.get("light", scaled["effect"]).shape
    own = np.zeros((shape[0], players.n, shape[2]))
    if "light" in scaled:
        own[:, ~pooled] = -scaled["light"]
    if "heavy" in scaled:
        own[:, pooled] = scaled["heavy"][:, pooled]
    else:
        # An edge that another backs up shows no influence while few go, so its effect counts too.
        own += _size(_squares(scaled["effect"][:, :, shape[2] :]))
    values = _rows(players, table, own)
    if not table.endswith("edges") or not players.n_rows:
        return values
    ends = players.edge_ends[:, edge_positions(players, table)]
    if "heavy" in scaled:
        # Only a node that holds the answer near the real one gains: the smooth positive part.
        hold = -_rows(players, "nodes", scaled["effect"])
        hold = (hold + _size(_squares(hold))) / 2
        far = _size(_squares(_rows(players, "nodes", own)))
        sizes = np.zeros((shape[0], len(players.node_id), shape[2]))
        sizes[:, players.node_switch != HELD] = far + _HOLD_WEIGHT * hold
        sizes /= _degrees(players)[:, None]
        return _OWN_WEIGHT * values + sizes[:, ends[0]] + sizes[:, ends[1]]
    # The value misses an edge that helps as often as it harms; the distance, one that opposes.
    shares = _squares(_apply(contrasts(players, "edges"), scaled["effect"]))
    shares = (shares[:, :, : shape[2]] + shares[:, :, shape[2] :]) / 2
    weights = _root(_apply(players.incidence, shares))
    return values * weights[:, ends[0]] * weights[:, ends[1]]


def over_logits(
    problem: Problem, raw: Floats, design: Design, rank_by: str
) -> tuple[Floats, Floats]:
    """What "all_outputs", "with_nodes" and "influence" regress, and its rounding noise."""
    if rank_by == "influence":
        moved = np.square(problem.readout.centred(raw) - _whole(problem)).mean(axis=1)[:, None]
        moved[moved <= _noise(problem, raw) ** 2] = 0
        return _logarithm(moved, design, _NEARER), np.zeros(1)
    return problem.readout.centred(raw), np.full(raw.shape[1], _noise(problem, raw))


def mean_size(players: Players, effects: Floats, table: str, with_nodes: bool) -> Floats:
    """The mean absolute effect over outputs. `with_nodes` adds each edge's share of its ends'."""

    def sizes(name: str) -> Floats:
        rows = _rows(players, name, effects)
        return (rows * np.where(rows[0] < 0, -1, 1)).mean(axis=2, keepdims=True)

    if not with_nodes or not table.endswith("edges"):
        return sizes(table)
    nodes = np.zeros((len(effects), len(players.node_id), 1))
    nodes[:, players.node_switch != HELD] = sizes("nodes")
    nodes /= _degrees(players)[:, None]
    source, target = players.edge_ends[:, edge_positions(players, table)]
    return sizes(table) + nodes[:, source] + nodes[:, target]


def error_of(replicates: Floats) -> Floats:
    pulls = replicates[1:] - replicates[0]
    return np.sqrt(np.einsum("g...,g...->...", pulls, pulls))


def _whole(problem: Problem) -> Floats:
    return problem.readout.centred(problem.prediction[None])


def _noise(problem: Problem, raw: Floats) -> float:
    return 4 * problem.readout.eps * float(np.abs(problem.readout.centred(raw)).max(initial=0))


def _moved(problem: Problem, raw: Floats) -> Floats:
    """Each output's squared distance from the whole graph's, in logits."""
    logits = problem.readout.centred(raw)
    moved = np.abs(logits - _whole(problem))
    # Classes are computed together, so each is as noisy as the largest. Values may have units.
    sizes = np.abs(logits).max(axis=None if problem.readout.classifier else 0)
    moved[moved <= 4 * problem.readout.eps * sizes] = 0
    return np.square(moved / np.maximum(sizes, 1e-300))


def _logarithm(moved: Floats, design: Design, near: float) -> Floats:
    """A distance has no sign, so an edge that helps in some samples and harms in others does not
    cancel out. The logarithm keeps a few large moves from drowning the rest."""
    floor = near * np.average(moved, axis=0, weights=design.weights)
    return np.log1p(moved / np.where(floor > 0, floor, 1)) / 2


def _correlations(slopes: Slopes, rate: float) -> Floats:
    """Between keeping each player and the response, the others allowed for."""
    scaled = slopes.replicates / np.sqrt(slopes.variance / (rate * (1 - rate)))[:, None]
    return np.where(np.abs(scaled) < 1e-12, 0, scaled)


def _squares(correlations: Floats) -> Floats:
    """Shares of the variance, less what noise adds to a square."""
    return correlations**2 - error_of(correlations) ** 2


def _root(shares: Floats) -> Floats:
    return np.sqrt(np.maximum(_LEAST_SHARE + shares, _LEAST_SHARE / 4))


def _size(shares: Floats) -> Floats:
    """Like a correlation's absolute value, but smooth at zero, where noise would bias that."""
    return _root(shares) - np.sqrt(_LEAST_SHARE)


def _degrees(players: Players) -> Floats:
    return np.maximum(np.diff(players.incidence.indptr), 1.0)


def _rows(players: Players, table: str, values: Floats) -> Floats:
    """From switches to a table's rows. An edge has the mean of its directions."""
    rows = _apply(contrasts(players, table), values)
    return rows / directions(players)[:, None] if table == "edges" else rows


def _apply(matrix: Any, values: Floats) -> Floats:
    """`matrix @ value` for each of `values`."""
    count, width, c = values.shape
    flat = matrix @ values.swapaxes(0, 1).reshape(width, count * c)
    return flat.reshape(len(flat), count, c).swapaxes(0, 1)
