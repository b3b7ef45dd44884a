"""How the options of a call are written into results, pages and files."""

from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Any

import numpy as np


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
