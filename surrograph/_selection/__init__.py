"""From effects to subgraphs: by the ranking alone, or searched for and confirmed on the model."""

from surrograph._selection.counterfactual import Counterfactual, counterfactual
from surrograph._selection.reestimate import reestimate
from surrograph._selection.rule import Subgraph, subgraph
from surrograph._selection.select import Selection, select

__all__ = [
    "Counterfactual",
    "Selection",
    "Subgraph",
    "counterfactual",
    "reestimate",
    "select",
    "subgraph",
]
