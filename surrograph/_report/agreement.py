"""For a result of several models: which rows hold in all of them."""

from dataclasses import dataclass

import numpy as np

from surrograph._arrays import Ints
from surrograph._report.view import View

# Verdicts, which the page's script knows by these numbers.
NONE, HOLDS, SOME, OPPOSITE = range(4)


@dataclass(frozen=True, eq=False)
class Agreement:
    """By rank. A model is sure of a sign if its own interval leaves out zero."""

    n_agreeing: Ints
    """The models that are sure of the mean's sign."""
    n_opposing: Ints
    """Those that are sure of the other. The rest show no clear effect."""
    verdicts: Ints
    """NONE if the row matters in no model. Else HOLDS, if all models agree; OPPOSITE, if some are
    sure of each sign; or SOME."""


def of(view: View, table: str) -> Agreement:
    result, rows, order = view.result, view.statistics(table), view.order(table)
    n_agreeing = np.rint(rows["sign_agreement"].to_numpy() * result.n_models).astype(np.int64)
    n_opposing = np.zeros(len(rows), dtype=np.int64)
    matters_somewhere = rows["matters"].to_numpy(copy=True)
    # A file holds the tables of the mean alone, and without its surrogate it cannot fit again.
    can_fit = result.settings.surrogate is not None
    for model in range(result.n_models if can_fit else 0):
        single = result.for_model(model)
        columns = single.analysis.statistics(table)
        effect, low, high = (columns[name][order, 0] for name in ("coef", "ci_low", "ci_high"))
        is_positive, is_negative = np.fmin(low, effect) > 0, np.fmax(high, effect) < 0
        n_opposing += np.where(rows["coef"] > 0, is_negative, is_positive)
        matters_somewhere |= single.matters(table)[order]
    verdicts = np.select(
        [~matters_somewhere, n_agreeing == result.n_models, (n_agreeing > 0) & (n_opposing > 0)],
        [NONE, HOLDS, OPPOSITE],
        SOME,
    )
    return Agreement(n_agreeing, n_opposing, verdicts)
