"""The result of `evaluate`: a row per target, and their means."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from surrograph._report import plot_fidelity

_HEADLINE = (
    *("method", "k", "sparsity", "fidelity", "fid_plus", "fid_minus", "characterization"),
    *("auc", "accuracy", "stability"),
)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Fidelity and related measures for each method and size. Immutable; see docs/evaluation.md.

    Examples
    --------
    >>> explainer = sg.Explainer(lambda kept: kept @ [0.5, 3.0], sg.Graph([[1, 2], [0, 0]]))
    >>> evaluation = explainer.evaluate(explainer.explain(node=0), k=[0, 1, 2])
    >>> evaluation.table["fidelity"].head(3).tolist()
    [3.5, 0.5, 0.0]
    """

    _table: pd.DataFrame
    _per_target: pd.DataFrame

    @property
    def table(self) -> pd.DataFrame:
        """A row per method and size, with means over the targets."""
        return self._table.copy()

    @property
    def per_target(self) -> pd.DataFrame:
        """A row per result, method and size. `result` is the position in the list evaluated."""
        return self._per_target.copy()

    def plot(self, **options: Any) -> Any:
        """Curves of fidelity, or of other `metrics=`, against sparsity, on `ax=` if given.

        Examples
        --------
        >>> explainer = sg.Explainer(lambda kept: kept @ [0.5, 3.0], sg.Graph([[1, 2], [0, 0]]))
        >>> evaluation = explainer.evaluate(explainer.explain(node=0), k=[0, 1, 2])
        >>> ax = evaluation.plot()
        """
        return plot_fidelity(self.table, **options)

    def __repr__(self) -> str:
        n = self._per_target["result"].nunique()
        shown = self._table[[name for name in _HEADLINE if name in self._table]]
        text = shown.to_string(index=False, float_format="{:.3g}".format, na_rep="-")
        return f"Evaluation of {n:,} result{'s' * (n > 1)} (every measure is in .table)\n{text}"

    def _repr_html_(self) -> str:
        return self._table.to_html(index=False, float_format="{:.3g}".format, na_rep="-")
