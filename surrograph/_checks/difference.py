"""How two results' effects differ, with errors that allow for what the two share."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from surrograph._arrays import Floats, Ints
from surrograph._inference.intervals import qvalues
from surrograph._inference.retraining import Across
from surrograph._results import Analysis, Result, naming
from surrograph._results.meaning import meaning_of
from surrograph._surrogates.normal_equations import GROUPS
from surrograph._surrogates.replicates import pulls_on_slopes

_KEYS = ("edge_id", "edge_type", "node", "node_type", "feature", "group")
# These decide which players there are, or how the output was read, but not what an effect is.
_MAY_DIFFER = ("hops", "returns", "the number of outputs")


def check_comparable(a: Result, b: Result) -> None:
    if (a.task.anchors, a.task.edge_type) != (b.task.anchors, b.task.edge_type):
        raise ValueError(f"These explain {a.task.label} and {b.task.label}. Give one target's.")
    mine, theirs = a.players, b.players
    _, here, there = np.intersect1d(mine.edge_id, theirs.edge_id, return_indices=True)
    ends = mine.node_id[mine.edge_ends[:, here]], theirs.node_id[theirs.edge_ends[:, there]]
    if mine.schema != theirs.schema or not np.array_equal(*ends):
        raise ValueError("These explain different graphs, so their edges cannot be matched.")
    for (name, first), second in zip(meaning_of(a).items(), meaning_of(b).values(), strict=True):
        if first != second and name not in _MAY_DIFFER:
            remedy = "Use refit(scale=...)" if name == "scale" else "Explain them alike"
            raise ValueError(
                f"These differ in {name}, {first!r} against {second!r}, so their effects are not "
                f"the same quantity. {remedy}."
            )


def uncertainty(a: Result, b: Result) -> str:
    """What the intervals cover, in words."""
    if a.n_models > 1 and _same_models(a, b):
        return f"sampling and retraining, paired within each of {a.n_models} models"
    if max(a.n_models, b.n_models) > 1:
        return f"sampling and retraining, over {a.n_models} and {b.n_models} separate models"
    if a.game.seed == b.game.seed:
        return "sampling only, paired on shared samples"
    return "sampling only; with one rng= for both, shared samples would narrow the intervals"


def differences(a: Result, b: Result, table: str) -> pd.DataFrame:
    """The rows that both have, with `a`'s effect less `b`'s, the largest first."""
    frame, rows = _shared_rows(a, b, table)
    effects = [_column(r.analysis, table, "coef", at) for r, at in zip((a, b), rows, strict=True)]
    coef, settings = effects[0] - effects[1], a.settings
    error, df = _error(a, b, table, rows)
    # A difference within the models' rounding owes nothing to chance, however small its error.
    noise = sum(2 * r.analysis.explained()[1].max(initial=0) for r in (a, b))
    rounding = (np.abs(coef) <= noise) & (error <= noise)
    half_width = (
        np.where(rounding, np.abs(coef), 0) + stdtrit(df, 0.5 + settings.confidence / 2) * error
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        pvalue = np.where(rounding, 1, 2 * stdtr(df, -np.abs(coef) / error))
    tested = (coef != 0) | (error != 0)
    qvalue = qvalues(pvalue[:, None], tested, settings.correction, settings.confidence)[:, 0]
    frame = frame.assign(
        coef=coef, std_err=error, ci_low=coef - half_width, ci_high=coef + half_width
    )
    frame = frame.assign(pvalue=pvalue, qvalue=qvalue, coef_a=effects[0], coef_b=effects[1])
    frame["name"] = np.array(naming.row_names(a.players, table), dtype=object)[rows[0]]
    return frame.iloc[np.argsort(-np.abs(coef), kind="stable")].reset_index(drop=True)


def _shared_rows(a: Result, b: Result, table: str) -> tuple[pd.DataFrame, tuple[Ints, Ints]]:
    mine, theirs = (pd.DataFrame(naming.identify(r.players, table)) for r in (a, b))
    keys = [key for key in _KEYS if key in mine and (key != "group" or table == "groups")]
    places = pd.MultiIndex.from_frame(theirs[keys]).get_indexer(
        pd.MultiIndex.from_frame(mine[keys])
    )
    return mine[places >= 0], (np.flatnonzero(places >= 0), places[places >= 0])


def _error(a: Result, b: Result, table: str, rows: tuple[Ints, Ints]) -> tuple[Floats, Any]:
    """The differences' standard errors, and their degrees of freedom."""
    if a.n_models > 1 and _same_models(a, b):
        pairs = list(zip(a.analysis.members, b.analysis.members, strict=True))
        gaps = [
            _column(x, table, "coef", rows[0]) - _column(y, table, "coef", rows[1])
            for x, y in pairs
        ]
        errors = [_sampling_error(*pair, table, rows) for pair in pairs]
        shared = _sampling_error(a.analysis, b.analysis, table, rows)
        across = Across(np.array(gaps), np.array(errors), shared)
        return across.std_err, np.minimum(across.freedom, max(GROUPS, a.n_models) - 1)
    if max(a.n_models, b.n_models) == 1:
        return _sampling_error(a.analysis, b.analysis, table, rows), GROUPS - 1
    # Welch's test. The noise that the two sets share only makes it cautious.
    squares = [
        _column(r.analysis, table, "std_err", at) ** 2 for r, at in zip((a, b), rows, strict=True)
    ]
    total = np.maximum(squares[0] + squares[1], 1e-300)
    freedoms = (r.n_models - 1 or np.inf for r in (a, b))
    doubt = sum((square / total) ** 2 / df for square, df in zip(squares, freedoms, strict=True))
    return np.sqrt(squares[0] + squares[1]), 1 / np.maximum(doubt, 1e-6)


def _sampling_error(a: Analysis, b: Analysis, table: str, rows: tuple[Ints, Ints]) -> Floats:
    """sqrt((s_a - s_b)^2 + s_a s_b |u_a - u_b|^2), for standard errors s.

    Each u is the unit vector of the samples' influences, so this is the usual error of a difference
    with the correlation u_a . u_b.
    """
    mine, theirs = (
        Analysis.test(analysis, analysis.contrasts(table))["std_err"][at, 0]
        if analysis.members
        else _column(analysis, table, "std_err", at)
        for analysis, at in zip((a, b), rows, strict=True)
    )
    if a.game.seed != b.game.seed or not (mine * theirs > 0).any():
        return np.hypot(mine, theirs)
    x, y = _unit_influences(a, table)[rows[0]], _unit_influences(b, table)[rows[1]]
    apart = np.square(x - y).sum(axis=1) if x.shape == y.shape else np.nan
    return np.sqrt((mine - theirs) ** 2 + mine * theirs * np.nan_to_num(apart, nan=2))


def _unit_influences(analysis: Analysis, table: str) -> Floats:
    design, samples = analysis.part
    by_player = pulls_on_slopes(design, analysis.explained(samples)[0])[:, :, 0]
    influences = analysis.contrasts(table)[:, : design.n_players] @ by_player.T.astype(float)
    with np.errstate(invalid="ignore"):
        return influences / np.linalg.norm(influences, axis=1, keepdims=True)


def _column(analysis: Analysis, table: str, name: str, rows: Ints) -> Floats:
    return analysis.statistics(table)[name][rows, 0]


def _same_models(a: Result, b: Result) -> bool:
    mine, theirs = ([m.game.prediction.tolist() for m in r.analysis.members] for r in (a, b))
    return mine == theirs
