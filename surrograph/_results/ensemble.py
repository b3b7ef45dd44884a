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
from surrograph._results.importance import error_and_half_width, mean_of
from surrograph._results.readout import Readout, consensus
from surrograph._results.records import Evidence, Settings
from surrograph._surrogates import Interactions


class Ensemble(Analysis):
    """As an Analysis it is that of the models' mean output, which gives its sampling error."""

    @classmethod
    def of(cls, members: Sequence[Analysis]) -> Ensemble:
        first = members[0]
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
        game = replace(first.game, prediction=prediction, readout=readout, terms=None)
        raw = mean([member.evidence.raw for member in members])
        return cls(
            game, Evidence(first.evidence.masks, raw, baseline), first.settings, tuple(members)
        )

    def explained(self, rows: Any = slice(None)) -> tuple[Floats, Floats]:
        values, noise = zip(*(member.explained(rows) for member in self.members), strict=True)
        return np.mean(values, axis=0), np.max(noise, axis=0)

    @cached_property
    def ends(self) -> Floats:
        return np.mean([member.ends for member in self.members], axis=0)

    def test(self, contrasts: Any) -> Statistics:
        by_model = [member.test(contrasts) for member in self.members]
        of_mean, settings = super().test(contrasts), self.settings
        coef, errors, low, high, pvalues = (
            np.array([columns[name] for columns in by_model])
            for name in ("coef", "std_err", "ci_low", "ci_high", "pvalue")
        )
        across = Across(coef, errors, of_mean["std_err"])
        mean, half_width = across.mean, across.half_width(settings.confidence)
        # What is rounding in every model is none, however well they agree on it.
        pvalue = np.where((pvalues == 1).all(axis=0), 1, across.pvalues(settings.min_effect))
        tested = np.diff(contrasts.indptr) > 0
        if settings.correction == "fdr_bh":
            qvalue = screened_qvalues(pvalue, tested, across.size >= self.least_effects)
        else:
            qvalue = qvalues(pvalue, tested, settings.correction, settings.confidence)
        of_another = across.half_width_for_another(settings.confidence)
        # Shared noise gives a null edge one sign in all models, so only a sure sign counts.
        agrees = np.where(mean > 0, np.fmin(low, coef) > 0, np.fmax(high, coef) < 0)
        return of_mean | {
            "coef": mean,
            "std_err": across.std_err,
            "ci_low": mean - half_width,
            "ci_high": mean + half_width,
            "pvalue": pvalue,
            "qvalue": qvalue,
            "exact": of_mean["exact"] & ~tested[:, None],
            "model_std": across.spread,
            "sign_agreement": agrees.mean(axis=0),
            "pred_low": mean - of_another,
            "pred_high": mean + of_another,
        }

    def joint_test(self, contrasts: Any) -> tuple[Any, Any, Floats]:
        """Simes's test, since a few models cannot give the covariance that Wald's needs."""
        pvalues = self.test(contrasts)["pvalue"]
        least = np.array([corrected(column, "fdr_bh", 0.05).min() for column in pvalues.T])
        return np.full_like(least, np.nan), np.full_like(least, np.nan), least

    def ranked(self, table: str, effects: Statistics) -> Statistics:
        if self.saved:
            return super().ranked(table, effects)
        across = self._importance(table)
        mean, half_width = across.mean, across.half_width(self.settings.confidence)
        low = mean - half_width if self.signed(table) else np.maximum(mean - half_width, 0)
        return importance_columns(mean, across.std_err, low, mean + half_width)

    def settled(self, table: str, k: int) -> Bools:
        if self.saved:
            return super().settled(table, k)
        across, order = self._importance(table), self.order(table)
        column = min(self.lead, across.values.shape[2] - 1)
        values, errors = across.values[..., column], across.errors[..., column]
        error_of_mean, rest, is_ahead = across.error_of_mean[..., column], order[k:], []
        for leader in order[:k]:
            gaps = Across(
                values[:, [leader]] - values[:, rest],
                np.hypot(errors[:, [leader]], errors[:, rest]),
                np.hypot(error_of_mean[leader], error_of_mean[rest]),
            )
            is_ahead.append((gaps.mean > gaps.half_width(self.settings.confidence)).all())
        return np.array(is_ahead, dtype=bool)

    def refitted(self, settings: Settings, scale: str, output: Any) -> Analysis:
        output = int(self.game.prediction.argmax()) if output is None else output
        # A file holds the importance of the models' mean alone.
        keeps_saved = self.saved and settings.rank_by == self.settings.rank_by
        of_members = replace(settings, rank_by="magnitude") if keeps_saved else settings
        other = Ensemble.of([member.refitted(of_members, scale, output) for member in self.members])
        return self._with_saved_importance(replace(other, settings=settings))

    def _importance(self, table: str) -> Across:
        if self.ranks_by_flips(table):
            by_model, level = [m.measured(table) for m in self.members], self.settings.confidence
            values = np.array([measured.value for measured in by_model])
            errors = np.array([error_and_half_width(measured, level)[0] for measured in by_model])
            return Across(values, errors, error_and_half_width(mean_of(by_model), level)[0])
        tables = [member.statistics(table) for member in self.members]
        values = np.array([columns["importance"] for columns in tables])
        errors = np.array([columns["importance_std_err"] for columns in tables])
        n_directions = self.directions[:, None] if table == "edges" else 1
        return Across(values, errors, super().test(self.contrasts(table))["std_err"] / n_directions)
