"""The analysis of several models on the same samples: their mean, and how far they differ."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from surrograph._arrays import Bools, Floats
from surrograph._inference import corrected
from surrograph._inference.intervals import qvalues
from surrograph._inference.retraining import Across, screened_qvalues
from surrograph._results.analysis import Analysis, Statistics, importance_columns
from surrograph._results.importance import error_and_reach, mean_of
from surrograph._results.readout import Readout, consensus
from surrograph._results.records import Evidence, Settings
from surrograph._surrogates import Interactions


class Pooled(Analysis):
    """As an Analysis it is that of the models' mean output, which gives its sampling error."""

    def __init__(self, members: Sequence[Analysis]) -> None:
        self.members, first = tuple(members), members[0]
        if isinstance(first.settings.surrogate, Interactions):
            raise ValueError(
                "Each model would choose other pairs for surrogate='interactions'. Take one "
                "model's with for_model(i).refit('interactions')."
            )
        readouts = [member.game.readout for member in members]

        def mean(raws: Sequence[Floats]) -> Floats:
            return consensus(readouts, [np.atleast_2d(raw) for raw in raws])

        with np.errstate(invalid="ignore"):
            baseline = mean([member.evidence.baseline for member in members])[0]
        prediction = mean([member.game.prediction for member in members])[0]
        readout = Readout.of_consensus(readouts, prediction)
        super().__init__(
            replace(first.game, prediction=prediction, readout=readout, terms=None),
            Evidence(first.evidence.masks, mean([m.evidence.raw for m in members]), baseline),
            first.settings,
        )

    def explained(self, rows: Any = slice(None)) -> tuple[Floats, Floats]:
        values, noise = zip(*(member.explained(rows) for member in self.members), strict=True)
        return np.mean(values, axis=0), np.max(noise, axis=0)

    @cached_property
    def ends(self) -> Floats:
        return np.mean([member.ends for member in self.members], axis=0)

    def test(self, contrasts: Any) -> Statistics:
        each, sampled = [member.test(contrasts) for member in self.members], super().test(contrasts)
        coef, errors, low, high = (
            np.array([own[name] for own in each])
            for name in ("coef", "std_err", "ci_low", "ci_high")
        )
        across, chosen = Across(coef, errors, sampled["std_err"]), self.settings
        mean, reach = across.mean, across.reach(chosen.confidence)
        # What is rounding in every model is none, however well they agree on it.
        rounding = np.all([own["pvalue"] == 1 for own in each], axis=0)
        pvalue = np.where(rounding, 1, across.pvalues(chosen.min_effect))
        tested = np.diff(contrasts.indptr) > 0
        if chosen.correction == "fdr_bh":
            qvalue = screened_qvalues(pvalue, tested, across.size >= self.least_effects)
        else:
            qvalue = qvalues(pvalue, tested, chosen.correction, chosen.confidence)
        further = across.reach_of_another(chosen.confidence)
        # Shared noise gives a null edge one sign in all models, so only a sure sign counts.
        agree = np.where(mean > 0, np.fmin(low, coef) > 0, np.fmax(high, coef) < 0)
        return sampled | {
            "coef": mean,
            "std_err": across.std_err,
            "ci_low": mean - reach,
            "ci_high": mean + reach,
            "pvalue": pvalue,
            "qvalue": qvalue,
            "exact": sampled["exact"] & ~tested[:, None],
            "model_std": across.spread,
            "sign_agreement": agree.mean(axis=0),
            "pred_low": mean - further,
            "pred_high": mean + further,
        }

    def joint_test(self, contrasts: Any) -> tuple[Any, Any, Floats]:
        """Simes's test, since a few models cannot give the covariance that Wald's needs."""
        pvalues = self.test(contrasts)["pvalue"]
        least = np.array([corrected(column, "fdr_bh", 0.05).min() for column in pvalues.T])
        return np.full_like(least, np.nan), np.full_like(least, np.nan), least

    def ranked(self, table: str, columns: Statistics) -> Statistics:
        if self.saved:
            return super().ranked(table, columns)
        across = self._importance(table)
        mean, reach = across.mean, across.reach(self.settings.confidence)
        low = mean - reach if self.signed(table) else np.maximum(mean - reach, 0)
        return importance_columns(mean, across.std_err, low, mean + reach)

    def settled(self, table: str, k: int) -> Bools:
        if self.saved:
            return super().settled(table, k)
        whole, order = self._importance(table), self.order(table)
        column = min(self.lead, whole.values.shape[2] - 1)
        values, errors, shared = (a[..., column] for a in vars(whole).values())
        rest, found = order[k:], []
        for leader in order[:k]:
            gaps = Across(
                values[:, [leader]] - values[:, rest],
                np.hypot(errors[:, [leader]], errors[:, rest]),
                np.hypot(shared[leader], shared[rest]),
            )
            found.append((gaps.mean > gaps.reach(self.settings.confidence)).all())
        return np.array(found, dtype=bool)

    def refitted(self, settings: Settings, scale: str, output: Any) -> Analysis:
        output = int(self.game.prediction.argmax()) if output is None else output
        # A file holds the importance of the models' mean alone.
        keeps_saved = self.saved and settings.rank_by == self.settings.rank_by
        own = replace(settings, rank_by="magnitude") if keeps_saved else settings
        other = Pooled([member.refitted(own, scale, output) for member in self.members])
        other.settings = settings
        return self._with_saved_importance(other)

    def _importance(self, table: str) -> Across:
        if self.ranks_by_flips(table):
            each = [member.measured(table) for member in self.members]
            level = self.settings.confidence
            *own, of_mean = (error_and_reach(one, level)[0] for one in (*each, mean_of(each)))
            return Across(np.array([one.value for one in each]), np.array(own), of_mean)
        columns = [member.statistics(table) for member in self.members]
        values, errors = (
            np.array([own[name] for own in columns])
            for name in ("importance", "importance_std_err")
        )
        shared = super().test(self.contrasts(table))["std_err"]
        return Across(
            values, errors, shared / (self.directions[:, None] if table == "edges" else 1)
        )
