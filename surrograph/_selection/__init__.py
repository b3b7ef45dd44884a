"""From effects to subgraphs: by the fit alone, or searched for and confirmed on the model."""

from surrograph._selection.counterfactual import Counterfactual, counterfactual
from surrograph._selection.edge_sets import EdgeSets
from surrograph._selection.ranking import Ranking
from surrograph._selection.reestimate import reestimate
from surrograph._selection.select import Selection, select
from surrograph._selection.subgraph import Subgraph, subgraph

__all__ = [
    "Counterfactual",
    "EdgeSets",
    "Ranking",
    "Selection",
    "Subgraph",
    "counterfactual",
    "reestimate",
    "select",
    "subgraph",
]
