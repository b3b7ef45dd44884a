"""The methods by which an Explanation leaves the program: text, plots, pages, tables and files."""

import os
from dataclasses import dataclass
from typing import Any, Literal

from surrograph import _report, _storage
from surrograph._options import whole_number
from surrograph._report.methods import methods
from surrograph._report.summary import Summary, summarise
from surrograph._report.text import Destination
from surrograph._results import Result
from surrograph._results.sanity import Checked


@dataclass(frozen=True, eq=False, repr=False)
class Exports:
    _result: Result

    def summary(self, k: int = 10) -> Summary:
        """Text: the prediction, the leading rows of each table, and how they were found.

        Parameters
        ----------
        k
            How many rows of each table to show.

        Examples
        --------
        >>> import surrograph as sg
        >>> exp = sg.explain(sum, sg.Graph([[1, 2], [0, 0]]), node=0)
        >>> exp.summary().splitlines()[0]
        'Explanation of node 0'
        """
        return summarise(self._result, whole_number("k", k, 0))

    def methods(self) -> Summary:
        """A paragraph for a paper: the samples, the equations, the intervals and their numbers.

        Examples
        --------
        >>> import surrograph as sg
        >>> "probability 0.2" in sg.explain(sum, sg.Graph([[1, 2], [0, 0]]), node=0).methods()
        True
        """
        return methods(self._result)

    def plot(
        self,
        kind: Literal["graph", "forest", "waterfall"] = "graph",
        *,
        k: int | None = None,
        q: float | None = None,
        table: str | None = None,
        layout: Any = None,
        class_names: Any = None,
        title: str | None = None,
        ax: Any = None,
    ) -> Any:
        """Draw the most important rows and their effects with matplotlib.

        Parameters
        ----------
        kind
            The neighbourhood, the effects with their intervals, or their sum step by step.
        k
            How many rows to draw.
        q
            Rows with a larger q-value are grey. By default 1 - confidence.
        table
            For a forest plot, which table, such as "nodes".
        layout
            For a graph, a layout's name, or a position for each node.
        class_names
            A name for each of the model's outputs.
        title
            In place of the prediction in words.
        ax
            The Axes to draw on; by default a new figure's.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import surrograph as sg
        >>> ax = sg.explain(sum, sg.Graph([[1, 2], [0, 0]]), node=0).plot("forest")
        """
        choice = {"k": k, "q": q, "table": table, "layout": layout}
        return _report.plot(
            self._result, kind, **choice, class_names=class_names, title=title, ax=ax
        )

    def to_html(
        self,
        path: Destination = None,
        *,
        k: int = 10,
        layout: Any = None,
        class_names: Any = None,
        title: str | None = None,
        sanity: Checked | None = None,
    ) -> str | None:
        """A report to explore in a browser, in one file that needs no network.

        Parameters
        ----------
        path
            Where to write it. Without one, its text is returned.
        k
            How many rows it shows at first.
        layout, class_names, title
            As in `plot`.
        sanity
            What `Explainer.sanity` found for this result, to show with it.

        Examples
        --------
        >>> import surrograph as sg
        >>> page = sg.explain(sum, sg.Graph([[1, 2], [0, 0]]), node=0).to_html()
        """
        return _report.to_html(
            self._result,
            path,
            k=k,
            layout=layout,
            class_names=class_names,
            title=title,
            sanity=sanity,
        )

    def to_csv(self, path: Destination = None, *, table: str | None = None) -> str | None:
        """A table as CSV, in which names stay text when a spreadsheet opens it.

        Parameters
        ----------
        path
            Where to write it. Without one, its text is returned.
        table
            Such as "nodes"; by default the main one.

        Examples
        --------
        >>> import surrograph as sg
        >>> sg.explain(sum, sg.Graph([[1, 2], [0, 0]]), node=0).to_csv()[:18]
        'edge_id,reverse_id'
        """
        return _report.to_csv(self._result, path, table=table)

    def to_latex(
        self,
        path: Destination = None,
        *,
        table: str | None = None,
        k: int | None = 10,
        caption: str | None = None,
        label: str | None = None,
    ) -> str | None:
        """The leading rows as a booktabs table, with names escaped.

        Parameters
        ----------
        path, table
            As in `to_csv`.
        k
            How many rows; None for all.
        caption, label
            LaTeX for a `table` environment around it.

        Examples
        --------
        >>> import surrograph as sg
        >>> "toprule" in sg.explain(sum, sg.Graph([[1, 2], [0, 0]]), node=0).to_latex()
        True
        """
        return _report.to_latex(self._result, path, table=table, k=k, caption=caption, label=label)

    def to_networkx(self, *, directed: bool = False, k: int | None = None) -> Any:
        """The players as a networkx graph, with their statistics as attributes.

        Parameters
        ----------
        directed
            Whether to keep an edge's two directions apart.
        k
            Only so many leading edges.

        Examples
        --------
        >>> import surrograph as sg
        >>> len(sg.explain(sum, sg.Graph([[1, 2], [0, 0]]), node=0).to_networkx().edges)
        2
        """
        return _report.to_networkx(self._result, directed=directed, k=k)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result and its evidence to one file, for `sg.load`.

        Parameters
        ----------
        path
            By convention it ends in ".sgx". An old file is replaced only by a complete new one.

        Examples
        --------
        >>> import tempfile, surrograph as sg
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     sg.explain(sum, sg.Graph([[1, 2], [0, 0]]), node=0).save(f"{folder}/a.sgx")
        """
        _storage.save(self._result, path)

    def _repr_html_(self) -> str:
        return _report.to_notebook(self._result)

    def __str__(self) -> str:
        return str(self.summary())
