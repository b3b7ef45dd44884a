"""An Explanation as a record of plain values, and back.

Fields are listed by name, so that a change to a class cannot change the format unnoticed.
"""

import os
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from surrograph._explanation import Explanation, Samples
from surrograph._explanation.analysis import Analysis, Fit, Settings
from surrograph._explanation.decomposition import Terms
from surrograph._explanation.provenance import Provenance
from surrograph._graph import Schema
from surrograph._players import Players, Task
from surrograph._predictors import Readout
from surrograph._samplers import Design
from surrograph._storage import archive
from surrograph._surrogates import SURROGATES

_FIELDS = {
    "run": "prediction baseline seed remove hops sampler path notes warnings",
    "task": "level anchors target label edge_type",
    "schema": "node_counts edge_counts node_types edge_types",
    "players": "n node_id node_switch node_names node_labels edge_id edge_ends edge_switch "
    "edge_row edge_group group_names feature_switch feature_names absent",
    "readout": "returns scale output eps",
    "settings": "rank_by confidence correction min_effect",
    "fit": "method r2 exact pairs notes warnings",
    "terms": "intercept names effects",
}
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, LookupError, TypeError, ValueError)


def save(exp: Explanation, path: str | os.PathLike[str]) -> None:
    made, analysis = exp._provenance, exp._analysis
    parts = {
        "run": made,
        "task": made.task,
        "schema": analysis.players.schema,
        "players": analysis.players,
        "readout": exp._readout,
        "settings": analysis.settings,
        "fit": analysis.fit,
        "terms": made.terms,
    }
    record: dict[str, Any] = {
        key: None if part is None else {name: getattr(part, name) for name in _FIELDS[key].split()}
        for key, part in parts.items()
    }
    surrogate: Any = analysis.settings.surrogate
    built_in = next((name for name, kind in SURROGATES.items() if type(surrogate) is kind), None)
    record |= {
        "options": dict(made.options),
        "context": dict(made.context),
        "surrogate": built_in and {"name": built_in, "settings": asdict(surrogate)},
        "design": exp.samples.design.state(),
        "raw_outputs": exp.samples.raw_outputs,
        "tables": {table: analysis.statistics(table) for table in exp._tables},
    }
    archive.write(path, record)


def load(path: str | os.PathLike[str]) -> Explanation:
    """Read what `Explanation.save` wrote. Needs no model, and runs no code from the file."""
    with open(path, "rb") as file:
        try:
            return _explanation(archive.read(file))
        except archive.NewerFileError as error:
            raise ValueError(f"Cannot load {os.fspath(path)}: {error}") from None
        except _DAMAGE as error:
            raise ValueError(
                f"Cannot load {os.fspath(path)}: it is truncated or damaged, or is not a saved "
                f"surrograph result ({type(error).__name__}: {error}). Restore it or save it again."
            ) from error


def _explanation(record: Mapping[str, Any]) -> Explanation:
    def part(key: str) -> dict[str, Any]:
        return {name: _tuples(record[key][name]) for name in _FIELDS[key].split()}

    provenance = Provenance(
        **part("run"),
        task=Task(**part("task")),
        options=record["options"],
        context=record["context"],
        terms=record["terms"] and Terms(**part("terms")),
        source=None,
    )
    players = Players(schema=Schema(**part("schema")), **part("players"))
    design, raw = Design.from_state(record["design"]), record["raw_outputs"]
    if design.n_players != players.n or raw.shape != (design.n_samples, len(provenance.prediction)):
        raise ValueError("its samples do not match its players")
    samples = Samples(design, raw, players, Readout(**part("readout")))
    spec = record["surrogate"]
    surrogate = spec and SURROGATES[spec["name"]](
        **{k: _tuples(v) for k, v in spec["settings"].items()}
    )
    known = Fit(**part("fit")), record["tables"]
    settings = Settings(surrogate, **part("settings"))
    return Explanation(provenance, Analysis(samples, settings, provenance.prediction, known))


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
