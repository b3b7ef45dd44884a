"""A folder of finished results, from which a run that was stopped goes on."""

import json
import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from surrograph._engine import Engine
from surrograph._files import replacing
from surrograph._many.hashing import stable_hash
from surrograph._many.work import Item
from surrograph._options import Options, seed_of
from surrograph._plugins import make_task
from surrograph._results import Result, Source
from surrograph._storage import load, save

_MANIFEST = "store.json"
_FORMAT, _VERSION = "surrograph-store", 2
# What version 1 took for granted, and so did not record.
_FIRST_DEFAULTS = {"sampler": "poisson", "rank_by": "magnitude"}
_REPLAYED = 3
"""Where a hash vouches for the weights and data, so many results show the model's code too."""


class Store:
    """Opens or makes the folder, and refuses one that another model or other options made."""

    def __init__(
        self,
        folder: str | os.PathLike[str],
        engine: Engine,
        options: Options,
        items: Sequence[Item],
    ) -> None:
        self._folder, self._engine, self.options = Path(folder), engine, options
        self._digests: dict[int, tuple[str, bool]] = {}
        self._files = {item: self._file(item) for item in items}
        self.finished: dict[Item, Result] = {}
        found, given = self._read_manifest(), options.changed()
        if found and found["version"] == 1:
            given = {
                k: v
                for k, v in given.items()
                if k not in _FIRST_DEFAULTS or _FIRST_DEFAULTS[k] != v
            }
            options = replace(options, sampler="poisson") if options.mixed else options
        # A run without a seed of its own goes on with the one that it drew the first time.
        seed = found["seed"] if found and options.rng is None else seed_of(options.rng)
        self.options = replace(options, rng=seed)
        ours: dict[str, Any] = {
            "model": self._digest(items[0])[0],
            "seed": seed,
            "options": {name: stable_hash(value) for name, value in given.items()},
        }
        if found is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            with replacing(self._folder / _MANIFEST) as file:
                manifest = {"format": _FORMAT, "version": _VERSION, **ours}
                file.write(json.dumps(manifest, indent=1).encode())
            return
        self.finished = {i: r for i, path in self._files.items() if (r := _loaded(path))}
        if found["model"] != ours["model"] or not self._holds(items[0]):
            raise self._refusal("another model or graph")
        changed = {name for name, _ in found["options"].items() ^ ours["options"].items()}
        if changed := changed | ({"rng"} if seed != found["seed"] else set()):
            raise self._refusal(f"other options ({', '.join(sorted(changed))})")

    def put(self, item: Item, result: Result) -> None:
        path = self._files[item]
        assert path is not None
        save(result, path)

    def _file(self, item: Item) -> Path | None:
        """None for a target that is not valid, whose job will fail and say why."""
        try:
            digest = self._digest(item)[0]
            if item.job.graph is not None:
                return self._folder / f"graph-{item.position}-{digest[:16]}.sgx"
            task = make_task(self._engine.graph_of(None, self.options), item.job.request)
        except (TypeError, ValueError):
            return None
        name = stable_hash((task.label, task.edge_type))[:8]
        return self._folder / f"{'-'.join([task.level, *map(str, task.anchors), name])}.sgx"

    def _digest(self, item: Item) -> tuple[str, bool]:
        """Of the models and the item's graph, and whether it covers their weights and data."""
        if (key := id(item.job.graph)) not in self._digests:
            predictors = self._engine.predictors(item.job.graph, self.options, current=True)
            own, graph = [p.adapter.digest() for p in predictors], predictors[0].adapter.graph
            marks = [*own, graph.edge_index, graph.num_nodes, graph.node_names]
            self._digests[key] = stable_hash(marks), all(own)
        return self._digests[key]

    def _holds(self, first: Item) -> bool:
        """Whether the live model gives stored answers again."""
        stored = [(item.job.graph, result) for item, result in self.finished.items()]
        if not stored and first.job.graph is None:  # New results must not join another model's.
            others = filter(None, map(_loaded, self._folder.glob("*.sgx")))
            stored = [(None, result) for result in islice(others, _REPLAYED)]
        if self._digest(first)[1]:
            stored = sorted(stored, key=lambda one: one[1].n_samples < 2)[:_REPLAYED]
        try:
            return all(self._replays(graph, result) for graph, result in stored)
        except ValueError:
            return False

    def _replays(self, graph: Any, result: Result) -> bool:
        design, analyses = (
            result.evidence.masks.design,
            result.analysis.members or [result.analysis],
        )
        rows = np.unique(np.linspace(0, result.n_samples - 1, 5).astype(int))
        graphs = result.players.perturb(np.vstack([design.rows(row, row + 1) for row in rows]))
        linked = result.with_run(source=Source(graph, self.options))
        with self._engine.oracles(linked, graph) as oracles:
            for oracle, analysis in zip(oracles, analyses, strict=True):
                now = np.vstack([oracle.problem.prediction, oracle.predict(graphs)])
                then = np.vstack([analysis.problem.prediction, analysis.evidence.raw[rows]])
                room = max(1e-9, 200 * analysis.problem.readout.eps) * np.abs(then).max()
                if np.abs(now - then).max() > room and not oracle.random:
                    return False
        return True

    def _read_manifest(self) -> Any:
        path = self._folder / _MANIFEST
        if not path.exists():
            if any(self._folder.glob("*.sgx")):
                raise self._refusal(f"an unknown model, since its {_MANIFEST} is missing")
            return None
        try:
            found = json.loads(path.read_bytes())
            known = found["format"] == _FORMAT and found["version"] in range(1, _VERSION + 1)
            known &= {"model", "seed", "options"} <= found.keys()
        except (ValueError, LookupError, TypeError):
            known = False
        if not known:
            raise self._refusal(f"another program or a newer surrograph, going by its {_MANIFEST}")
        return found

    def _refusal(self, what: str) -> ValueError:
        return ValueError(
            f"The store {self._folder} was made with {what}. Give store= a new folder, or run with "
            "what made this one."
        )


def _loaded(path: Path | None) -> Result | None:
    try:
        return None if path is None else load(path)
    except (FileNotFoundError, ValueError):  # a damaged result is worked out again
        return None
