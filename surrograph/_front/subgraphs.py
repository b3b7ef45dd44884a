"""Sets of edges, as users get them."""

from dataclasses import dataclass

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
