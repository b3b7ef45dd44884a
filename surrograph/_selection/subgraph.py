"""The subgraph of the most important edges, which needs no model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from surrograph._arrays import Ints, locate
from surrograph._errors import unknown
from surrograph._graph import Mask
from surrograph._options import whole_number
from surrograph._report import plot_edges, story
from surrograph._report.view import View
from surrograph._results import Result
from surrograph._selection.cross_validation import cross_validated_size
from surrograph._selection.ranking import Ranking

_NAMES_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class Subgraph:
    """Some of a result's edges. Immutable: tables and masks are fresh copies.

    Examples
    --------
    >>> import surrograph as sg
    >>> exp = sg.explain(lambda kept: kept @ [1.0, -3.0], sg.Graph([[1, 2], [0, 0]]), node=0)
    >>> exp.subgraph(1)
    Subgraph for node 0: 1 of 2 edges
      2 -> 0
    """

    _ranking: Ranking
    _ranks: Ints

    @property
    def edges(self) -> pd.DataFrame:
        """The chosen rows of the result's `.edges`, most important first."""
        return self._ranking.table(self._ranks)

    @property
    def adj_mask(self) -> Mask:
        """True for the chosen edges, in both directions, and for every edge that is no player."""
        return self._ranking.adj_mask(self._ranks, only=True)

    @property
    def k(self) -> int:
        """The number of edges."""
        return len(self._ranks)

    def plot(
        self,
        *,
        layout: Any = None,
        class_names: Any = None,
        title: str | None = None,
        ax: Any = None,
    ) -> Any:
        """Draw these edges in colour, and the graph around them in grey.

        Parameters
        ----------
        layout, class_names, title, ax
            As in `Explanation.plot`.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import surrograph as sg
        >>> exp = sg.explain(lambda kept: kept @ [1.0, -3.0], sg.Graph([[1, 2], [0, 0]]), node=0)
        >>> exp.subgraph(1).plot().get_title()
        'Node 0: 1 of 2 edges'
        """
        view = View(self._ranking.result, class_names)
        title = story.of_subgraph(view, self.k) if title is None else title
        return plot_edges(view, self._ranks, layout=layout, title=title, ax=ax)

    def _ranks_in(self, ranking: Ranking) -> Ints:
        players, task = self._ranking.players, self._ranking.result.task
        ids = players.edge_id[np.isin(players.edge_row, self._ranking.rows[self._ranks])]
        ranks = np.flatnonzero(ranking.mean_of(locate(np.sort(ids), ranking.players.edge_id) >= 0))
        is_same = (
            players.schema == ranking.players.schema and task.label == ranking.result.task.label
        )
        if not is_same or len(ranks) != self.k:
            raise ValueError(f"This subgraph is from another result, for {task.label}.")
        return ranks

    def __repr__(self) -> str:
        label = self._ranking.result.task.label
        size = f"{self.k:,} of {len(self._ranking):,} edges"
        return f"{type(self).__name__} for {label}: {size}{listing(self._ranking, self._ranks)}"


def ranks_of(subgraph: Subgraph, ranking: Ranking) -> Ints:
    """A subgraph's edges as ranks in a ranking, which may be of another result for its target."""
    if not isinstance(subgraph, Subgraph):
        raise TypeError(
            "Expected a Subgraph, from exp.subgraph() or explainer.select(); got "
            f"{type(subgraph).__name__}."
        )
    return subgraph._ranks_in(ranking)  # noqa: SLF001


def listing(ranking: Ranking, ranks: Ints) -> str:
    """The first few edges in words, on a line of their own."""
    names = ranking.result.names("edges")
    shown = [names[rank] for rank in ranks[:_NAMES_SHOWN]]
    if len(ranks) > _NAMES_SHOWN:
        shown.append(f"and {len(ranks) - _NAMES_SHOWN:,} more")
    return "\n  " + ", ".join(shown) if shown else ""


def subgraph(result: Result, k: Any = None, *, connected: bool = False) -> Subgraph:
    """The `k` leading edges; for "cv" or None, as many as help the surrogate; or "significant"."""
    ranking = Ranking(result)
    among = ranking.by_fit
    if k is None or isinstance(k, str):
        if k not in (None, "cv", "significant"):
            raise unknown("rule for k", k, ["cv", "significant"])
        among = _significant(ranking) if k == "significant" else ranking.by_size
        k = len(among) if k == "significant" else cross_validated_size(ranking, connected)
    k = whole_number("k", k, 0)
    return Subgraph(ranking, np.sort(ranking.grown(k, among) if connected else among[:k]))


def _significant(ranking: Ranking) -> Ints:
    qvalues = ranking.statistic("qvalue")
    if len(ranking.live) and np.isnan(qvalues[ranking.live]).all():
        raise ValueError(
            "This result's surrogate gives no p-values. Pass a number or k='cv', or use "
            "refit(surrogate='auto')."
        )
    return np.flatnonzero(qvalues <= 1 - ranking.result.settings.confidence)
