"""Asking the model: adapters translate, and the shortcuts and their check are written once."""

from surrograph._predictors.adapter import Adapter, Shortcut
from surrograph._predictors.function import FunctionAdapter
from surrograph._predictors.predictor import Predictor
from surrograph._predictors.stack import Crop, Stack
from surrograph._predictors.stacking import Reach, StackingAdapter

__all__ = [
    "Adapter",
    "Crop",
    "FunctionAdapter",
    "Predictor",
    "Reach",
    "Shortcut",
    "Stack",
    "StackingAdapter",
]
