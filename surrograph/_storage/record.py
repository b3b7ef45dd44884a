"""A result as a record of plain values, and back.

Fields are listed by name, so that a change to a class cannot change the format unnoticed.

In `record.json`, {"$array": name} stands for a member of the archive, and {"$integers": list,
"shape": list} for a short array. Node and edge ids count through the types in order. Version 3 has
these keys:

    format, version          "surrograph-explanation", 3
    task, request, problem   the target, how it was asked for, `remove`, `hops` and the seed
    run                      the sampler, path, notes and warnings
    options                  the options that were set
    context                  the models' names and marks, the date and drawing aids
    schema                   the types and their counts
    node_tags, edge_tags     further columns, such as `n_id`
    players                  ids, names, groups and switches; a switch is a column of the design,
                             -1 for held in place, or -2 for provably zero
    design                   the samples, packed by `numpy.packbits`, with weights and promises
    strata                   each stratum's role, size, rates and flipped switches
    models                   each one's prediction, baseline and raw outputs, how they are read,
                             and any additive terms
    surrogate, settings, fit the analysis
    tables                   each as a structured array of rows by outputs
    is_ranked_as_saved       whether `importance` is an earlier version's, which cannot be redone
"""

import os
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from surrograph._graph import Schema
from surrograph._players import Players, Task
from surrograph._results import (
    Analysis,
    Call,
    Ensemble,
    Evidence,
    Game,
    Masks,
    Readout,
    Result,
    Run,
    Settings,
    Terms,
)
from surrograph._results.analysis import Fit, Statistics
from surrograph._results.readout import Versus
from surrograph._samplers import Design
from surrograph._samplers.mixture import Stratum
from surrograph._storage import archive
from surrograph._storage.migrations import migrated
from surrograph._surrogates import SURROGATES

_FIELDS = {
    "problem": "task_type remove hops seed",
    "task": "level anchors target label edge_type",
    "schema": "node_counts edge_counts node_types edge_types",
    "players": "n node_id node_switch node_names node_labels edge_id edge_ends edge_switch "
    "edge_row group_names group_switch group_edges group_nodes feature_switch feature_names "
    "absent",
    "settings": "rank_by confidence correction min_effect",
    "fit": "method r2 exact pairs notes warnings",
    "run": "sampler path notes warnings model",
    "readout": "returns scale output eps class_names",
    "versus": "returns output rival",
    "terms": "intercept names effects",
    "stratum": "role n_samples rates flipped",
}


def save(result: Result, path: str | os.PathLike[str]) -> None:
    analysis, players, masks = result.analysis, result.players, result.evidence.masks
    parts = {
        "problem": result.game,
        "task": result.task,
        "schema": players.schema,
        "players": players,
        "settings": result.settings,
        "fit": analysis.fit,
        "run": result.run,
    }
    record: dict[str, Any] = {key: _fields(key, part) for key, part in parts.items()}
    surrogate: Any = result.settings.surrogate
    built_in = next((name for name, kind in SURROGATES.items() if type(surrogate) is kind), None)
    models = zip(analysis.of_each_model, result.run.members or [result.run], strict=True)
    record |= {
        "request": _listed_values(result.game.request),
        "options": dict(result.run.options),
        "calls": [
            {"function": call.function, "arguments": _listed_values(call.arguments)}
            for call in result.run.calls
        ],
        "name": result.run.name,
        "context": dict(result.game.context),
        "node_tags": {name: tags.tolist() for name, tags in players.node_tags.items()},
        "edge_tags": {name: tags.tolist() for name, tags in players.edge_tags.items()},
        "surrogate": built_in and {"name": built_in, "settings": asdict(surrogate)},
        "design": masks.design.state(),
        "strata": masks.strata and [_fields("stratum", stratum) for stratum in masks.strata],
        "models": [
            {
                "run": _fields("run", run),
                "readout": _fields("readout", model.game.readout),
                "versus": (versus := model.game.readout.versus) and _fields("versus", versus),
                "terms": model.game.terms and _fields("terms", model.game.terms),
                "prediction": model.game.prediction,
                "baseline": model.evidence.baseline,
                "raw_outputs": model.evidence.outputs,
            }
            for model, run in models
        ],
        "is_ranked_as_saved": bool(analysis.saved),
        "tables": {table: _as_one_array(analysis.statistics(table)) for table in analysis.tables},
    }
    archive.write(path, record)


def load(path: str | os.PathLike[str]) -> Result:
    with open(path, "rb") as file:
        try:
            return _result(migrated(archive.read(file)))
        except archive.NewerFileError as error:
            raise ValueError(f"Cannot load {os.fspath(path)}: {error}") from None
        except Exception as error:  # One flipped bit can make a reader of ZIP files raise anything.
            raise ValueError(
                f"Cannot load {os.fspath(path)}: it is truncated or damaged, or is not a saved "
                f"surrograph result ({type(error).__name__}: {error}). Restore it or save it again."
            ) from error


def _result(record: Mapping[str, Any]) -> Result:
    tags: dict[str, Any] = {
        key: {name: np.array(values) for name, values in record[key].items()}
        for key in ("node_tags", "edge_tags")
    }
    players = Players(Schema(**_part("schema", record)), **_part("players", record), **tags)
    strata = record["strata"]
    strata = None if strata is None else tuple(Stratum(**stratum) for stratum in strata)
    masks, spec = Masks(Design.from_state(record["design"]), strata), record["surrogate"]
    surrogate = spec and SURROGATES[spec["name"]](**_values(spec["settings"]))
    settings, members, runs = Settings(surrogate, **_part("settings", record)), [], []
    # A file holds the importance of several models' mean, and not each one's.
    is_of_mean = record["is_ranked_as_saved"] and len(record["models"]) > 1
    of_members = replace(settings, rank_by="magnitude") if is_of_mean else settings
    for model in record["models"]:
        versus = model["versus"] and Versus(**_part("versus", model))
        game = Game(
            **_part("problem", record),
            task=Task(**_part("task", record)),
            request=_values(record["request"]),
            players=players,
            readout=Readout(**_part("readout", model), versus=versus),
            prediction=model["prediction"],
            context=record["context"],
            terms=model["terms"] and Terms(**_part("terms", model)),
        )
        raw, design = model["raw_outputs"], masks.design
        if design.n_players != players.n or raw.shape != (
            design.n_samples,
            len(model["prediction"]),
        ):
            raise ValueError("its samples do not match its players")
        members.append(Analysis(game, Evidence(masks, raw, model["baseline"]), of_members))
        runs.append(Run(record["options"], **_part("run", model)))
    tables = {table: _as_columns(columns) for table, columns in record["tables"].items()}
    analysis = replace(
        Ensemble.of(members) if len(members) > 1 else members[0],
        settings=settings,
        known_fit=Fit(**_part("fit", record)),
        known_tables=tables,
        saved=tables if record["is_ranked_as_saved"] else {},
    )
    calls = tuple(Call(**call) for call in record.get("calls", ()))
    run = Run(record["options"], **_part("run", record), calls=calls, name=record.get("name"))
    return Result(analysis, replace(run, members=tuple(runs)) if analysis.members else run)


def _as_one_array(columns: Statistics) -> Any:
    """Each member of the file costs far more to read than its few numbers do."""
    fields = [(name, values.dtype) for name, values in columns.items()]
    return np.asarray(np.rec.fromarrays([*columns.values()], dtype=fields))


def _as_columns(table: Any) -> Statistics:
    if isinstance(table, dict):  # as versions 1 and 2 have it
        return table
    return {name: np.ascontiguousarray(table[name]) for name in table.dtype.names}


def _fields(key: str, part: Any) -> dict[str, Any]:
    return {name: getattr(part, name) for name in _FIELDS[key].split()}


def _part(key: str, record: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _tuples(record[key][name]) for name in _FIELDS[key].split()}


def _values(mapping: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _tuples(value) for name, value in mapping.items()}


def _listed_values(mapping: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _listed(value) for name, value in mapping.items()}


def _listed(value: Any) -> Any:
    """With tensors and arrays as lists, which is how a target can be named without them."""
    if isinstance(value, list | tuple):
        return [_listed(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
