"""Sets of edges, as users get them."""

from dataclasses import dataclass
from typing import Any

from surrograph._report import plot_edges, story
from surrograph._report.view import View
from surrograph._selection import Chosen, Flipped, Selected


@dataclass(frozen=True, eq=False, repr=False)
class Subgraph(Chosen):
    """Some of a result's edges. Immutable: tables and masks are fresh copies.

    Examples
    --------
    >>> import surrograph as sg
    >>> exp = sg.explain(lambda kept: kept @ [1.0, -3.0], sg.Graph([[1, 2], [0, 0]]), node=0)
    >>> exp.subgraph(1)
    Subgraph for node 0: 1 of 2 edges
      2 -> 0
    """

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
        return plot_edges(view, self._places, layout=layout, title=title, ax=ax)


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Selected, Subgraph):
    """A subgraph with what the plain model gives for it.

    Outputs are the explained class's probability or, for a regression, the explained value.

    Examples
    --------
    >>> import surrograph as sg
    >>> explainer = sg.Explainer(lambda kept: kept @ [0.5, 3.0], sg.Graph([[1, 2], [0, 0]]))
    >>> explainer.select(explainer.explain(node=0), 1).fidelity
    0.5
    """


@dataclass(frozen=True, eq=False, repr=False)
class Counterfactual(Flipped):
    """Changes that alter the prediction on the plain model. Immutable.

    If none were found, `flipped` is False and nothing is changed.

    Examples
    --------
    >>> import surrograph as sg
    >>> explainer = sg.Explainer(lambda kept: kept @ [0.5, 3.0], sg.Graph([[1, 2], [0, 0]]))
    >>> explainer.counterfactual(explainer.explain(node=0), value=1.0).new_prediction
    0.5
    """

    def plot(
        self,
        *,
        layout: Any = None,
        class_names: Any = None,
        title: str | None = None,
        ax: Any = None,
    ) -> Any:
        """Draw the graph with the deleted edges crossed out, and the new ones dashed.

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
        >>> explainer = sg.Explainer(lambda kept: kept @ [0.5, 3.0], sg.Graph([[1, 2], [0, 0]]))
        >>> explainer.counterfactual(explainer.explain(node=0), value=1.0).plot().get_title()
        'Node 0: deleting 1 edge takes the raw output from 3.50 to 0.500'
        """
        view = View(self._ranking.result, class_names)
        if title is None:
            outputs, labels = (self.prediction, self.new_prediction), (self.label, self.new_label)
            title = story.of_change(view, len(self._places), len(self._added), outputs, labels)
        rows = self._added.to_dict("records")
        texts = {
            node: str(row.get(f"{end}_label", row[end]))
            for ends, row in zip(self._added_ends, rows, strict=True)
            for node, end in zip(ends, ("source", "target"), strict=True)
        }
        edits: dict[str, Any] = {"deleted": True, "added": self._added_ends, "texts": texts}
        return plot_edges(view, self._places, layout=layout, title=title, ax=ax, **edits)
