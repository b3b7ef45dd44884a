"""From targets to results: plan, run and fit, a batch at a time. Start at `pipeline`."""

from surrograph._engine.engine import Engine, Job, request_of
from surrograph._engine.oracle import Oracle

__all__ = ["Engine", "Job", "Oracle", "request_of"]
