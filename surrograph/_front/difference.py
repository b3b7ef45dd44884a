"""`difference`: how two explanations of one target differ."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from surrograph._checks.difference import check_comparable, differences, uncertainty
from surrograph._errors import unknown
from surrograph._front.explanation import Explanation, result_of
from surrograph._options import whole_number
from surrograph._report.forest import draw_forest, forest_cells
from surrograph._report.summary import Summary
from surrograph._report.tables import write_csv
from surrograph._report.text import MINUS, Destination, signed
from surrograph._results import Result
from surrograph._text import WIDTH, aligned, wrapped

_TABLES = ("groups", "edges", "nodes", "features", "directed_edges")


@dataclass(frozen=True, eq=False, repr=False)
class Difference:
    """The first explanation's effects less the second's. Immutable; made by `difference`.

    A table has the rows that both have, the largest difference first. `coef` is the difference,
    with its error, interval, p-value and q-value; `coef_a` and `coef_b` are the two effects.

    Examples
    --------
    >>> star = sg.Graph([[1, 2], [0, 0]])
    >>> old = sg.explain(lambda kept: kept @ [1.0, 2.0], star, node=0)
    >>> new = sg.explain(lambda kept: kept @ [1.0, 5.0], star, node=0)
    >>> sg.difference(new, old).edges[["source", "coef", "coef_a", "coef_b"]].round(3)
       source  coef  coef_a  coef_b
    0       2   3.0     5.0     2.0
    1       1   0.0     1.0     1.0
    """

    _a: Result
    _b: Result

    @property
    def edges(self) -> pd.DataFrame:
        """A row per undirected edge."""
        return self._table("edges")

    @property
    def directed_edges(self) -> pd.DataFrame:
        """A row per directed edge."""
        return self._table("directed_edges")

    @property
    def nodes(self) -> pd.DataFrame:
        """A row per node that was a player."""
        return self._table("nodes")

    @property
    def features(self) -> pd.DataFrame:
        """A row per feature that was a player."""
        return self._table("features")

    @property
    def groups(self) -> pd.DataFrame:
        """A row per group."""
        return self._table("groups")

    def summary(self, k: int = 10) -> Summary:
        """Text: the `k` largest differences, and which uncertainty they carry.

        Examples
        --------
        >>> exp = sg.explain(sum, sg.Graph([[1, 2], [0, 0]]), node=0)
        >>> "0 of 2 differ clearly" in sg.difference(exp, exp).summary()
        True
        """
        a, b = self._a, self._b
        table, rows = self._leading()
        alpha, shown = 1 - a.settings.confidence, rows.head(whole_number("k", k, 1))
        left_out = sum(len(r.analysis.order(table)) - len(rows) for r in (a, b))
        finding = f"{(rows['qvalue'] <= alpha).sum():,} of {len(rows):,} differ clearly."
        if left_out:
            finding += f" Left out are {left_out:,} that only one has."
        cells = [
            [c["name"], signed(first), signed(second), c["effect"], c["interval"], c["q"]]
            for c, first, second in zip(
                forest_cells(shown, alpha), shown["coef_a"], shown["coef_b"], strict=True
            )
        ]
        header = [table[:-1], "first", "second", "difference", f"{1 - alpha:.0%} interval", "q"]
        lines = [self._title, "=" * WIDTH, wrapped(finding, "Finding      ")]
        lines += [wrapped(uncertainty(a, b), "Uncertainty  "), "", *aligned(header, cells)]
        return Summary("\n".join(lines).replace(MINUS, "-"))

    def plot(self, k: int = 10, *, ax: Any = None) -> Any:
        """A forest plot of the `k` largest differences. Returns the Axes.

        Examples
        --------
        >>> exp = sg.explain(sum, sg.Graph([[1, 2], [0, 0]]), node=0)
        >>> ax = sg.difference(exp, exp).plot()
        """
        rows, level = self._leading()[1].head(whole_number("k", k, 1)), self._a.settings.confidence
        label = f"First effect less second, with {level:.0%} intervals"
        return draw_forest(rows, q=round(1 - level, 12), title=self._title, xlabel=label, ax=ax)

    def to_csv(self, path: Destination = None, *, table: str = "edges") -> str | None:
        """A table as CSV, in which names stay text. Returned if there is no `path`.

        Examples
        --------
        >>> exp = sg.explain(sum, sg.Graph([[1, 2], [0, 0]]), node=0)
        >>> len(sg.difference(exp, exp).to_csv().splitlines())
        3
        """
        if table not in _TABLES:
            raise unknown("table", table, _TABLES)
        return write_csv(self._table(table), path)

    def __repr__(self) -> str:
        return str(self.summary())

    @property
    def _title(self) -> str:
        first, second = self._a.readout.output, self._b.readout.output
        outputs = f", output {first} less output {second}" if first != second else ""
        return f"Difference in effects for {self._a.task.label}{outputs}"

    def _table(self, table: str) -> pd.DataFrame:
        return differences(self._a, self._b, table).drop(columns="name")

    def _leading(self) -> tuple[str, pd.DataFrame]:
        table = next((t for t in _TABLES if self._a.analysis.contrasts(t).shape[0]), "edges")
        return table, differences(self._a, self._b, table)


def difference(exp_a: Explanation, exp_b: Explanation) -> Difference:
    """How two explanations of one target differ: of two models, two versions or two classes.

    Results with one `rng=` share their samples, so much of the noise cancels.

    Parameters
    ----------
    exp_a, exp_b
        The difference is the first's effects less the second's. Either may be of several models.

    Examples
    --------
    >>> weights = np.array([[1.0, 0.0], [2.0, 7.0]])
    >>> exp = sg.explain(lambda kept: kept @ weights, sg.Graph([[1, 2], [0, 0]]), node=0, output=0)
    >>> sg.difference(exp, exp.for_output(1)).edges["coef"].round(3).tolist()
    [-5.0, 1.0]
    """
    a, b = result_of(exp_a).for_output(), result_of(exp_b).for_output()
    check_comparable(a, b)
    return Difference(a, b)
