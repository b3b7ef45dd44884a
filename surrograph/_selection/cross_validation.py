"""How many of the leading edges the surrogate needs to predict samples that it has not seen."""

from dataclasses import replace

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from surrograph._arrays import Bools, Floats
from surrograph._results import Evidence, Masks, Readout, Result
from surrograph._results.analysis import Analysis
from surrograph._samplers.design import subset
from surrograph._selection.ranking import Ranking

_FOLDS = 5
_MOST_EDGES = 256


def cross_validated_size(ranking: Ranking, connected: bool) -> int:
    """The smallest size whose held-out error is within one standard error of the best.

    Each fold ranks the edges afresh, since a ranking that has seen the held-out samples makes
    noise look useful. An enumerated design has no sampling error, so nothing is held out.
    """
    if not len(ranking.live):
        return 0
    whole = _on_effect_samples(ranking.result)
    ranking, design, n = Ranking(whole), whole.evidence.masks.design, whole.n_samples
    weights = np.ones(n) if design.weights is None else design.weights
    usable = np.ones(n, dtype=bool)
    if design.sum_constraint and design.n_players > 1:
        usable = ~np.isin(design.sizes(), (0, design.n_players))
    most = min(len(ranking), _MOST_EDGES, n if design.exact else n // 10)

    losses = np.zeros((n, most + 1))
    if design.exact:
        losses[usable] = _losses(ranking, whole, weights, usable, usable, most, connected)
    elif n < 4 * _FOLDS:
        raise ValueError(f"k='cv' needs at least {4 * _FOLDS} samples; this result has {n}.")
    else:
        folds = np.arange(n) // 2 % _FOLDS  # paired samples stay together
        for fold in range(_FOLDS):
            test = usable & (folds == fold)
            refitted = _ranking_from(whole, ~test)
            losses[test] = _losses(refitted, whole, weights, usable & ~test, test, most, connected)

    share = weights * usable / weights[usable].sum()
    error = share @ losses
    best = int(error.argmin())
    spread = 0.0 if design.exact else np.linalg.norm(share * (losses[:, best] - error[best]))
    return int(np.argmax(error <= error[best] + spread + 1e-9 * error[0]))


def _on_effect_samples(result: Result) -> Result:
    """A result of one model and one design, which is ranked as the subgraph's edges are taken."""
    analysis, game, settings = result.analysis, result.game, result.settings
    if result.evidence.masks.strata is None and not analysis.members and not analysis.saved:
        return result
    design, rows = analysis.part
    readout = Readout("values", "raw", 0, game.readout.eps)
    game = replace(game, readout=readout, prediction=analysis.ends[0])
    evidence = Evidence(Masks(design), analysis.explained(rows)[0], analysis.ends[1])
    if settings.rank_by != "support":
        settings = replace(settings, rank_by="magnitude")
    return Result(Analysis(game, evidence, settings), result.run)


def _ranking_from(result: Result, rows: Bools) -> Ranking:
    masks, raw = Masks(subset(result.evidence.masks.design, rows)), result.evidence.outputs[rows]
    evidence = replace(result.evidence, masks=masks, outputs=raw)
    return Ranking(Result(Analysis(result.game, evidence, result.settings), result.run))


def _losses(
    ranking: Ranking,
    whole: Result,
    weights: Floats,
    train: Bools,
    test: Bools,
    most: int,
    connected: bool,
) -> Floats:
    """Squared errors on `test` (samples by sizes) of least squares on the leading edges."""
    ranks = ranking.grown(most) if connected else np.arange(most)
    # One term per edge, as in the ranking: directions whose effects cancel are no reason to grow.
    edges = ranking.result.analysis.contrasts("edges")[ranking.rows[ranks]]
    used = np.unique(edges.indices)
    on = (whole.evidence.masks.design.bits[:, used // 8] >> (7 - used % 8).astype(np.uint8)) & 1
    x = on @ edges[:, used].T
    share = weights[train] / weights[train].sum()
    y = whole.analysis.explained()[0][:, 0]
    x, y = x - share @ x[train], y - share @ y[train]

    # With orthonormal columns, every nested fit is a partial sum of one fit.
    gram = (x[train].T * share) @ x[train] + 1e-12 * np.eye(len(ranks))
    basis = solve_triangular(cholesky(gram, lower=True), x.T, lower=True).T if len(gram) else x
    terms = basis[test] * ((share * y[train]) @ basis[train])
    fits = np.pad(terms.cumsum(axis=1), ((0, 0), (1, 0)))
    return (y[test, None] - fits[:, np.minimum(np.arange(most + 1), len(ranks))]) ** 2
