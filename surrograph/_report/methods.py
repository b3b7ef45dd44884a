"""The paragraph for a paper: what was sampled, the equations, the intervals and the numbers."""

from importlib.metadata import version

from surrograph._report.summary import Summary, output_text, players_of, quantity
from surrograph._results import Result
from surrograph._results.moves import block_size

_CORRECTIONS = {"fdr_bh": "the Benjamini-Hochberg procedure"}


def methods(whole: Result) -> Summary:
    result = whole.for_output()
    subject = f"the mean over {result.n_models} models of " if result.n_models > 1 else ""
    opening = (
        f"We explained {subject}the {quantity(result)} for {result.task.label} "
        f"({output_text(result, result.prediction, 3)}) with surrograph {version('surrograph')} "
        f"(seed {result.game.seed}). The players were {players_of(result)}."
    )
    if not result.players.n:
        return Summary(opening)
    return Summary(" ".join([opening, _effects(result), _tests(result), _importance(result)]))


def _effects(result: Result) -> str:
    design, fit = result.analysis.part[0], result.analysis.fit
    if design.sum_constraint:
        meaning = "A player's effect is its Shapley value."
    elif design.rate is None:
        meaning = (
            "A player's effect is its coefficient in a linear model of the output, under "
            f"deletions by the {result.run.sampler} sampler."
        )
    else:
        meaning = (
            "Player i's effect is E[f(Z, i kept) - f(Z, i deleted)], where f is that output and Z "
            f"deletes each other player independently with probability {design.rate:g}."
        )
    if result.analysis.directions.max(initial=0) > 1:
        is_joint = result.run.options.get("directions") == "joint"
        meaning += (
            " An edge's two directions were deleted together."
            if is_joint
            else " An edge's two directions were deleted separately, and their effects added."
        )
    if design.exact:
        return f"{meaning} All {design.n_samples:,} combinations were put to the model."
    weights = ", importance-weighted to show rare events," if design.reweighted else ""
    return (
        f"{meaning} The effects were estimated from {design.n_samples:,} perturbed graphs{weights} "
        f"by {fit.method} (out-of-sample R2 = {result.r2:.2f})."
    )


def _tests(result: Result) -> str:
    settings, level = result.settings, f"{100 * result.settings.confidence:g}%"
    if result.n_models > 1:
        intervals = (
            f"The {level} intervals are Student's t across the models, which shared their samples, "
            "and cover retraining and sampling."
        )
    elif result.analysis.fit.exact:
        return "The effects are thus exact for this model, and do not cover retraining."
    else:
        intervals = f"The {level} intervals cover sampling error for this model, not retraining."
    if settings.min_effect:
        intervals += f" p-values test against effects of up to {settings.min_effect:g}."
    if settings.correction == "none":
        return f"{intervals} p-values were not corrected."
    correction = _CORRECTIONS.get(settings.correction, f"the {settings.correction} method")
    if result.n_models > 1 and settings.correction == "fdr_bh":
        correction += (
            ", with Storey's estimate of the share of nulls among the rows whose root mean square "
            f"effect was at least {result.least_effect:g}, which formed a family of their own"
        )
    return f"{intervals} p-values were corrected within each table by {correction}."


def _importance(result: Result) -> str:
    table, analysis = result.main_table, result.analysis
    if analysis.ranks_by_effect(table):
        signed = "signed" if analysis.signed(table) else "absolute"
        return f"Players were ranked by their {signed} effect, per direction for an edge."
    if not analysis.ranks_by_flips(table):
        return "Players were ranked by the importance of the release that saved this result."
    definition = (
        f"Player i's move is m_i = E[{_move(result)}], where Z deletes each other player "
        f"independently with probability 1/{block_size(result.game)}."
    )
    ranks_edges_with_ends = result.players.n_rows > 0 and result.task.is_local
    if ranks_edges_with_ends:
        definition += (
            " The importance of an edge uv is (m_uv min(s_u, s_v)^2)^(1/3), where m_uv sums its "
            "directions' moves and s_u sums those of the edges at u."
        )
    elif "nodes" in result.game.remove and result.players.n_rows:
        definition += (
            " Edges were held for this, and the importance of an edge uv is m_u / d_u^2 + "
            "m_v / d_v^2, where d is the degree."
        )
    if not ranks_edges_with_ends or len(result.game.remove) > 1:
        definition += " A player that is no edge with such ends has its move as its importance."
    return f"{definition} {_flips(result)}"


def _move(result: Result) -> str:
    def change_in(function: str) -> str:
        return f"{function}(Z, i kept) - {function}(Z, i deleted)"

    if not result.readout.classifier:
        return f"|{change_in('f')}|"
    if not result.task.is_local:
        return f"max(0, {change_in('log p')})"
    is_vector = result.readout.exclusive(result.game.prediction[None])
    return f"||{change_in('centred logits' if is_vector else 'logit')}||"


def _flips(result: Result) -> str:
    strata = [
        (len(stratum.flipped), stratum.n_samples)
        for stratum in result.evidence.masks.strata or ()
        if stratum.flipped is not None
    ]
    if not strata:
        return "These means are exact."
    *screens, (n_leaders, n_samples) = strata
    screen = "".join(f"A first flip of {n:,} players picked the leaders. " for n, _ in screens)
    return (
        f"{screen}Each of {n_leaders:,} {'leaders' if screens else 'players'} was flipped in "
        f"{n_samples // (n_leaders + 1):,} draws of Z, in Latin blocks of "
        f"{block_size(result.game)}. Standard errors are those between draws, scaled by the "
        "ratio to those between blocks, which was pooled over the rows."
    )
