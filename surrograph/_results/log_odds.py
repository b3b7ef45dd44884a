"""The effects on a confident prediction's log-odds, which go on moving where it cannot."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from surrograph._results.analysis import Analysis, Statistics
from surrograph._surrogates import Auto

CONFIDENT = 0.95
"""Beyond this, a probability moves less than a fifth as fast as it does at even odds."""
COLUMNS = {
    "coef": "log_odds",
    "ci_low": "log_odds_ci_low",
    "ci_high": "log_odds_ci_high",
    "qvalue": "log_odds_qvalue",
}
"""The statistics that a table shows beside its own, and their names there."""


def is_confident(analysis: Analysis) -> bool:
    """Whether an explained probability is near 0 or 1."""
    if not analysis.game.readout.reads_probability:
        return False
    probabilities = analysis.ends[0]
    return bool((np.maximum(probabilities, 1 - probabilities) >= CONFIDENT).any())


class LogOdds:
    """A second fit to the same samples. It takes the default surrogate, which is quick."""

    def __init__(self, analysis: Analysis) -> None:
        settings = replace(analysis.settings, surrogate=Auto())
        self.analysis = analysis.refitted(settings, "margin", analysis.game.readout.output)
        self.fit = self.analysis.fit
        self._tables: dict[str, Statistics] = {}

    def statistics(self, table: str) -> Statistics:
        """A table's effects and their tests, in the players' order."""
        if table not in self._tables:
            self._tables[table] = self.analysis.test(self.analysis.contrasts(table))
        return self._tables[table]
