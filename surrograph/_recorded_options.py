"""How the options of a call are written into results, pages and files.

These get passed around, and an option may hold training rows, the names of nodes that the result
is not about, or a private path. So only settings are copied. All else is named by its kind, in
angle brackets.
"""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from numbers import Real
from typing import Any

import numpy as np

_LISTS_OF_SETTINGS = (
    "remove",
    "shortcuts",
    "inputs",
    "feature_names",
    "empty_value",
    "versus",
    "class_names",
)
_LONGEST_LIST = 20
# Their settings decide what an effect means, so results are compared by them.
_METHODS = ("sampler", "surrogate")


def as_json(options: Mapping[str, Any]) -> dict[str, Any]:
    """Options for the record. Those that were recorded already are held to the same rule."""
    return {name: _recorded(name, value) for name, value in options.items()}


def _recorded(name: str, value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str) and value.startswith("<") and "(" in value and name not in _METHODS:
        # Files of format version 2 and older spell out an object's fields.
        return f"{value.partition('(')[0]}>"
    if value is None or isinstance(value, str | int | float):
        return value
    is_short_list = isinstance(value, list | tuple) and len(value) <= _LONGEST_LIST
    if name in _LISTS_OF_SETTINGS and is_short_list:
        return [_recorded(name, item) for item in value]
    if name in _METHODS and is_dataclass(value) and not isinstance(value, type):
        return f"<{_with_settings(value)}>"
    return f"<{getattr(value, '__name__', type(value).__name__)}>"


def _with_settings(method: Any) -> str:
    """A sampler or surrogate as its call. Of a plugin's fields, only the numbers are shown."""
    if type(method).__module__.startswith("surrograph."):
        return repr(method)
    values = {field.name: getattr(method, field.name) for field in fields(method) if field.repr}
    numbers = [f"{name}={value!r}" for name, value in values.items() if isinstance(value, Real)]
    return f"{type(method).__qualname__}({', '.join(numbers)})"
