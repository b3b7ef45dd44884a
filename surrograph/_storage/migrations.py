"""The records of earlier releases, as those of this one."""

from typing import Any


def migrated(record: dict[str, Any]) -> dict[str, Any]:
    return _from_first(record) if record["version"] == 1 else record


def _from_first(record: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had one model and no strata. The errors of `importance` are added when read."""
    task, run = record["task"], record["run"] | {"model": None}
    model = {name: record[name] for name in ("readout", "terms", "raw_outputs")}
    return record | {
        "problem": run | {"task_type": "Task"},
        "run": run,
        "request": {} if task["target"] is None else {task["level"]: task["target"]},
        "node_tags": {},
        "edge_tags": {},
        "strata": None,
        "models": [
            model | {"run": run, "prediction": run["prediction"], "baseline": run["baseline"]}
        ],
    }
