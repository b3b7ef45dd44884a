"""From the models' outputs to estimates. Nothing here changes what it is given."""

from collections.abc import Sequence
from dataclasses import replace

from surrograph._backend import Backend
from surrograph._inference import fit_all
from surrograph._results.analysis import Analysis
from surrograph._results.ensemble import Ensemble
from surrograph._results.records import Evidence, Game, Settings
from surrograph._surrogates import Estimates


def analysis_of(
    games: Sequence[Game],
    evidence: Sequence[Evidence],
    settings: Settings,
    estimates: Estimates | None = None,
) -> Analysis:
    """Of one model, or of the mean of several. Give the `estimates` if they are at hand."""
    if len(games) == 1:
        return Analysis(games[0], evidence[0], settings, fitted=estimates)
    members = [Analysis(*of_model, settings) for of_model in zip(games, evidence, strict=True)]
    return replace(Ensemble.of(members), fitted=estimates)


def fit(analyses: Sequence[Analysis], backend: Backend) -> list[Analysis]:
    """The same analyses with their estimates. Those that lack them are fitted together."""
    unfitted = [analysis for analysis in analyses if analysis.fitted is None]
    if not unfitted:
        return list(analyses)
    observed = [analysis.observed for analysis in unfitted]
    estimates = iter(fit_all(unfitted[0].surrogate, observed, backend))
    return [a if a.fitted is not None else replace(a, fitted=next(estimates)) for a in analyses]


def fit_members(analyses: Sequence[Analysis], backend: Backend) -> list[Analysis]:
    """With each ensemble's models fitted too, which can wait until no more samples will come."""
    return [
        replace(analysis, members=tuple(fit(analysis.members, backend)))
        if analysis.members
        else analysis
        for analysis in analyses
    ]
