"""Every option of `explain`, with its default and its check."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from surrograph._errors import unknown
from surrograph._inference import check_correction

RETURNS = ("logits", "log_probs", "probs", "multilabel_logits", "multilabel_probs", "values")
SHORTCUTS = ("fuse", "crop", "stack")
_CHOICES = {
    "returns": (None, *RETURNS),
    "check": ("auto", "each"),
    "directions": ("separate", "joint"),
    "scale": ("auto", "probability", "margin", "raw"),
    "rank_by": ("magnitude", "support", "all_outputs", "with_nodes", "influence"),
}
_LEAST_COUNTS = {"hops": 0, "n_samples": 2, "batch_size": 1, "n_features": 1}

# Changing one of these needs a new adapter.
SETUP = (
    "forward",
    "inputs",
    "node_names",
    "node_labels",
    "feature_baseline",
    "feature_names",
    "n_features",
)
# These need no model, so `refit` can change them.
ANALYSIS = ("surrogate", "output", "scale", "rank_by", "confidence", "correction", "min_effect")
# These change how the work is done, and never its result beyond rounding.
EFFORT = ("batch_size", "memory", "time_limit", "progress", "check")


@dataclass(frozen=True)
class Options:
    """See docs/api.md for what each one means."""

    forward: Callable[..., Any] | None = None
    inputs: Any = None
    returns: str | None = None
    node_names: Any = None
    node_labels: Any = None

    remove: Any = None
    hops: int | None = None
    directions: str = "separate"
    candidates: Any = None
    groups: Mapping[Any, Any] | None = None
    feature_names: Any = None
    feature_groups: Mapping[Any, Any] | None = None
    feature_baseline: Any = None
    n_features: int | None = None
    empty_value: Any = None

    sampler: Any = "poisson"
    rate: float | None = None
    n_samples: int | None = None
    precision: float | None = None
    rng: Any = None

    surrogate: Any = "auto"
    output: Any = None
    scale: str = "auto"
    rank_by: str = "magnitude"
    confidence: float = 0.95
    correction: str = "fdr_bh"
    min_effect: float = 0.0

    shortcuts: Any = SHORTCUTS
    check: str = "auto"
    batch_size: int | None = None
    memory: float = 512e6
    time_limit: float | None = 3600.0
    progress: bool | None = None

    def updated(self, changes: Mapping[str, Any]) -> Options:
        """A checked copy with `changes`."""
        if not changes:
            return self
        for name in changes:
            if name not in NAMES:
                close = difflib.get_close_matches(name, NAMES, 1)
                hint = f" Did you mean {close[0]!r}?" if close else ""
                raise TypeError(f"Unknown option {name!r}.{hint} The options: {', '.join(NAMES)}.")
        return replace(self, **{name: _checked(name, value) for name, value in changes.items()})

    def changed(self) -> dict[str, Any]:
        """The options that shape the result and are not at their defaults, but for the seed."""
        pairs = ((name, value, getattr(Options, name)) for name, value in vars(self).items())
        return {
            name: value
            for name, value, default in pairs
            if name not in (*EFFORT, "rng")
            and not (type(value) is type(default) and value == default)
        }


NAMES = tuple(field.name for field in fields(Options))


def as_json(options: Mapping[str, Any]) -> dict[str, Any]:
    """Options for the record. What is long, or is code, is described in angle brackets."""
    return {name: _described(value) for name, value in options.items()}


def _described(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple) and len(value) <= 20:
        return [_described(item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    shown = repr(value) if is_dataclass(value) else getattr(value, "__name__", type(value).__name__)
    return f"<{shown}>"


def _checked(name: str, value: Any) -> Any:
    if name in _CHOICES and value not in _CHOICES[name]:
        raise unknown(f"{name}=", value, filter(None, _CHOICES[name]))
    if value is None and (getattr(Options, name) is None or name == "time_limit"):
        return None
    if name in _LEAST_COUNTS:
        return whole_number(name, value, _LEAST_COUNTS[name])
    if name in ("rate", "confidence"):
        return _number(name, value, lambda v: 0 < v < 1, "between 0 and 1, both left out")
    if name in ("precision", "memory", "time_limit"):
        return _number(name, value, lambda v: v > 0, "a number above 0")
    if name == "min_effect":
        return _number(name, value, lambda v: v >= 0, "a number, 0 or more")
    if name == "output" and not (isinstance(value, str) and value == "all"):
        return whole_number("output, unless it is 'all',", value, 0)
    if name == "remove":
        if not len(value):
            raise ValueError("remove= needs at least one of 'edges', 'nodes' and 'features'.")
        return _several(name, value, ("edges", "nodes", "features"))
    if name == "shortcuts":
        return SHORTCUTS if value is True else _several(name, value or (), SHORTCUTS)
    if name == "surrogate" and value is None:
        return "auto"
    if name == "correction":
        check_correction(value)
    if name in ("groups", "feature_groups") and not isinstance(value, Mapping):
        raise TypeError(f"{name}= is a dict from each group's name to its members.")
    if name == "forward" and not callable(value):
        raise TypeError("forward= is a function: forward(model, graph), plus pairs for links.")
    return value


def whole_number(name: str, value: Any, least: int) -> int:
    if hasattr(value, "item") and getattr(value, "ndim", 0) == 0:
        value = value.item()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, {least} or more; got {value!r}.")
    return int(value)


def _number(name: str, value: Any, allowed: Callable[[float], bool], wanted: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not allowed(float(value)):
        raise ValueError(f"{name} must be {wanted}; got {value!r}.")
    return float(value)


def _several(name: str, value: Any, choices: tuple[str, ...]) -> tuple[str, ...]:
    given = [value] if isinstance(value, str) else list(value)
    for item in given:
        if item not in choices:
            raise unknown(f"{name}=", item, choices)
    return tuple(choice for choice in choices if choice in given)
