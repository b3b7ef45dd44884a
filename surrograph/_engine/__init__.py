"""From targets to results. `engine` keeps the set-up, and `loop` is the work itself."""

from surrograph._engine.engine import Engine, Job, request_of

__all__ = ["Engine", "Job", "request_of"]
