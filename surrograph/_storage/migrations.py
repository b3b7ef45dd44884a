"""The records of earlier releases, as those of this one."""

from typing import Any

import numpy as np

from surrograph._options import BY_EFFECT


def migrated(record: dict[str, Any]) -> dict[str, Any]:
    version = record["version"]
    record = _from_first(record) if version == 1 else record
    return _from_second(record) if version <= 2 else record


def _from_second(record: dict[str, Any]) -> dict[str, Any]:
    """Version 2 had no contrasts, class names or flips.

    Unless it ranked by effects, only its tables hold its importance.
    """
    models = [
        model | {"readout": model["readout"] | {"class_names": None}, "versus": None}
        for model in record["models"]
    ]
    is_ranked_as_saved = record["settings"]["rank_by"] not in BY_EFFECT
    return record | {"models": models, "is_ranked_as_saved": is_ranked_as_saved}


def _from_first(record: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had one model, no strata, and groups of edges that did not overlap.

    The errors of an `importance` that is the effect are worked out when a table is read.
    """
    task, run = record["task"], record["run"] | {"model": None}
    model = {name: record[name] for name in ("readout", "terms", "raw_outputs")}
    players = record["players"]
    grouped = np.flatnonzero(players["edge_group"] >= 0)
    groups = players["edge_group"][grouped]
    memberships = {
        "group_switch": players["edge_switch"][grouped[np.unique(groups, return_index=True)[1]]],
        "group_edges": np.stack([grouped, groups]),
        "group_nodes": np.empty((2, 0), dtype=np.int64),
    }
    return record | {
        "players": players | memberships,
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
