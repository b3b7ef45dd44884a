"""Asking the model. Start at `evaluator`, the only door to it.

An `Adapter` speaks a framework's language and offers shortcuts. A `Verifier` runs the user's own
model, which is the truth. A `Route` is the fastest shortcut that agrees with it for one target, and
an `Evaluator` holds a route for each model.
"""

from surrograph._model.adapter import Adapter, Shortcut
from surrograph._model.evaluator import Evaluator
from surrograph._model.function import FunctionAdapter
from surrograph._model.stack import Crop, Stack
from surrograph._model.stacking import Reach, StackingAdapter
from surrograph._model.verifier import Verifier

__all__ = [
    "Adapter",
    "Crop",
    "Evaluator",
    "FunctionAdapter",
    "Reach",
    "Shortcut",
    "Stack",
    "StackingAdapter",
    "Verifier",
]
