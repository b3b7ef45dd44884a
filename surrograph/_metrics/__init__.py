"""How good an explanation is, found by really deleting edges."""

from surrograph._metrics.evaluate import evaluate

__all__ = ["evaluate"]
