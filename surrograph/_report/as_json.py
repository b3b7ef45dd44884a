"""Results as JSON, for other programs. docs/schemas/ has the formats."""

import json
import math
from collections.abc import Mapping
from typing import Any

from surrograph._recorded_options import as_json
from surrograph._report.summary import finding, quantity, uncertainty
from surrograph._report.text import Destination, deliver
from surrograph._results import Result


def write_json(value: Any, path: Destination) -> str | None:
    return deliver(json.dumps(_plain(value), indent=1, allow_nan=False) + "\n", path)


def explanation_record(whole: Result, k: int | None) -> dict[str, Any]:
    result, tables = whole.for_output(), {}
    for name in whole.analysis.tables:
        rows, names = whole.table(name), result.names(name)
        rows.insert(0, "name", names * (len(rows) // max(1, len(names))))
        if k is not None:
            rows = (rows.groupby("output") if "output" in rows else rows).head(k)
        tables[name] = rows.to_dict("records")
    return {
        "schema": "surrograph.explanation/1",
        "target": result.task.target,
        "label": result.task.label,
        "quantity": quantity(result),
        "output": result.readout.output,
        "scale": result.readout.scale,
        "prediction": result.prediction,
        "baseline": result.baseline,
        "finding": finding(result),
        "least_effect": result.least_effect,
        "uncertainty": uncertainty(result.n_models),
        "confidence": result.settings.confidence,
        "n_models": result.n_models,
        "n_samples": result.n_samples,
        "r2": result.r2,
        "seed": result.game.seed,
        "options": as_json(whole.run.options),
        "notes": whole.notes,
        "warnings": whole.warnings,
        **tables,
    }


def _plain(value: Any) -> Any:
    """JSON has no NaN and no infinity, and a name may be any object."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)
