"""How good an explanation is, found by really deleting edges."""

from surrograph._metrics.evaluate import evaluate
from surrograph._metrics.evaluation import Evaluation

__all__ = ["Evaluation", "evaluate"]
