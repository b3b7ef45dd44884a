"""Run many edge deletions through a model at once, computing only what reaches one node.

`tracing` runs the user's forward once while the `recorder` writes down what it does to values that
depend on the edges: a layer's rule (`layers`) makes `messages`, and anything else must be
`rowwise`. A `plan` then replays that for one target, with the samples along a last axis.
"""

from .plan import Plan, Program
from .tracing import trace, trace_links
from .values import NotFusable

__all__ = ["NotFusable", "Plan", "Program", "trace", "trace_links"]
