"""What many explanations say about the model: kinds of edge, and recurring small subgraphs."""

from surrograph._findings.findings import Findings
from surrograph._findings.pooling import aggregate

__all__ = ["Findings", "aggregate"]
