"""The result of `evaluate`: a row per target, and their means."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from surrograph._metrics.means import paired_differences
from surrograph._report import plot_fidelity
from surrograph._report.tables import latex_table, latex_text
from surrograph._report.text import Destination, deliver

_HEADLINE = (
    *("method", "k", "sparsity", "fidelity", "fid_plus", "fid_minus", "characterization"),
    *("auc", "accuracy", "stability", "seconds"),
)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Fidelity and related measures for each method and size. Immutable.

    The method "surrograph" is `exp.subgraph(k)`, and "random" the mean of ten random orders. Every
    method chooses among the result's players, and an edge scores the mean of its directions.

    Below, G is the graph and S the chosen edges alone. p is the explained class's probability, or a
    regression's value.

    - `fidelity`: the distance from p(G) to p(S), for the true class if there are `labels`.
    - `fid_plus`, `fid_minus`: whether the class changes on G - S, and on S. For a regression, how
      far p moves.
    - `fid_plus_prob`, `fid_minus_prob`: how far p moves on those.
    - `characterization`: the harmonic mean of `fid_plus` and 1 - `fid_minus`.
    - `phenomenon_*`: with `labels`, the same measures for being right.
    - `auc`, `auc_pooled`: with `truth`, the chance that a true edge outranks a false one, within
      each result or over all.
    - `accuracy`, `recall`: the share of chosen edges that are true, and of true ones that are
      chosen.
    - `stability`: with `seeds`, the mean Jaccard index of the chosen edges.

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

    @property
    def paired(self) -> pd.DataFrame:
        """surrograph's mean less each other method's on the same targets, with a 95% interval."""
        return paired_differences(self._per_target)

    def to_latex(
        self, path: Destination = None, *, caption: str | None = None, label: str | None = None
    ) -> str | None:
        """The main measures as a booktabs table; in a float, with a `caption` or a `label`.

        Examples
        --------
        >>> explainer = sg.Explainer(lambda kept: kept @ [0.5, 3.0], sg.Graph([[1, 2], [0, 0]]))
        >>> "toprule" in explainer.evaluate(explainer.explain(node=0), k=1).to_latex()
        True
        """
        names = [name for name in _HEADLINE if name in self._table]
        rows = [
            [latex_text(method), *("--" if pd.isna(value) else f"{value:.3g}" for value in values)]
            for method, *values in self._table[names].itertuples(index=False)
        ]
        header, align = list(map(latex_text, names)), "l" + "r" * (len(names) - 1)
        return deliver(latex_table(header, rows, align, caption=caption, label=label), path)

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
