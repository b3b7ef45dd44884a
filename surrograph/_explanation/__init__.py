"""The result: evidence, the statistics drawn from it, and their tables."""

from surrograph._explanation.explanation import Explanation
from surrograph._explanation.samples import Samples

__all__ = ["Explanation", "Samples"]
