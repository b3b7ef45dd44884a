"""From effects to subgraphs: by the fit alone, or searched for and confirmed on the model."""

from surrograph._selection.counterfactual import Flipped, counterfactual, with_additions
from surrograph._selection.probe import probing
from surrograph._selection.ranking import Ranking
from surrograph._selection.reestimate import reestimate
from surrograph._selection.rule import Chosen, subgraph
from surrograph._selection.select import Selected, select

__all__ = [
    "Chosen",
    "Flipped",
    "Ranking",
    "Selected",
    "counterfactual",
    "probing",
    "reestimate",
    "select",
    "subgraph",
    "with_additions",
]
