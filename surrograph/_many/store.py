"""A folder of finished results, from which a run that was stopped goes on."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from types import CodeType
from typing import TYPE_CHECKING, Any

import numpy as np

from surrograph._arrays import to_numpy
from surrograph._explanation import Explanation
from surrograph._explanation.provenance import Source
from surrograph._many.jobs import Job, with_source
from surrograph._options import Options
from surrograph._pipeline import seed_of
from surrograph._plugins import make_task
from surrograph._storage import load, replacing

if TYPE_CHECKING:
    from surrograph._explainer import Explainer

_MANIFEST = "store.json"
_FORMAT = {"format": "surrograph-store", "version": 1}


class Store:
    """Opens or makes the folder, and refuses one that another model or other options made."""

    def __init__(
        self,
        folder: str | os.PathLike[str],
        explainer: Explainer,
        options: Options,
        jobs: Sequence[Job],
    ) -> None:
        self._folder, self._explainer, self.options = Path(folder), explainer, options
        self._files = {job: self._file(job) for job in jobs}
        found = self._read_manifest()
        # A run without a seed of its own goes on with the one that it drew the first time.
        seed = found["seed"] if found and options.rng is None else seed_of(options.rng)
        self.options = replace(options, rng=seed)
        ours: dict[str, Any] = {
            "model": self._digest(jobs[0].graph),
            "seed": seed,
            "options": {name: _hash(value) for name, value in options.changed().items()},
        }
        if found is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            with replacing(self._folder / _MANIFEST) as file:
                file.write(json.dumps(_FORMAT | ours, indent=1).encode())
            return
        if found["model"] != ours["model"] or not self._replays(jobs):
            raise self._refusal("another model or graph")
        changed = {name for name, _ in found["options"].items() ^ ours["options"].items()}
        if changed := changed | ({"rng"} if seed != found["seed"] else set()):
            raise self._refusal(f"other options ({', '.join(sorted(changed))})")

    def get(self, job: Job) -> Explanation | None:
        return _loaded(self._files[job])

    def put(self, job: Job, result: Explanation) -> None:
        path = self._files[job]
        assert path is not None
        result.save(path)

    def _file(self, job: Job) -> Path | None:
        """None for a target that is not valid, whose job will fail and say why."""
        try:
            if job.graph is not None:
                return self._folder / f"graph-{job.position}-{self._digest(job.graph)[:16]}.sgx"
            task = make_task(self._adapter(None).graph, job.request)
        except (TypeError, ValueError):
            return None
        parts = [task.level, *map(str, task.anchors), _hash((task.label, task.edge_type))[:8]]
        return self._folder / f"{'-'.join(parts)}.sgx"

    def _adapter(self, graph: Any) -> Any:
        source = Source(self._explainer._graph_or_own(graph), self.options)
        return self._explainer._predictor(source).adapter

    def _digest(self, graph: Any) -> str:
        adapter = self._adapter(graph)
        graph = adapter.graph
        return _hash([adapter.digest(), graph.edge_index, graph.num_nodes, graph.node_names])

    def _replays(self, jobs: Sequence[Job]) -> bool:
        """Whether the model gives some stored samples again. Weights alone don't show its code."""
        stored = [(path, None) for path in self._folder.glob("*.sgx")]
        if jobs[0].graph is not None:
            stored = [(path, job.graph) for job in jobs if (path := self._files[job])]
        results = ((_loaded(path), graph) for path, graph in stored)
        for result, graph in islice(((r, g) for r, g in results if r and len(r.samples) > 1), 3):
            rows = np.linspace(0, len(result.samples) - 1, 5).astype(int)
            switches = np.vstack([result.samples.design.rows(row, row + 1) for row in rows])
            try:
                with self._explainer._oracle(
                    with_source(result, Source(graph, self.options)), graph
                ) as oracle:
                    outputs = oracle.predict(oracle.players.perturb(switches))
            except ValueError:
                return False
            expected = result.samples.raw_outputs[rows]
            room = max(1e-9, 200 * oracle.readout.eps) * np.abs(expected).max()
            if np.abs(outputs - expected).max() > room:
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
            known = {key: found[key] for key in _FORMAT} == _FORMAT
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


def _loaded(path: Path | None) -> Explanation | None:
    try:
        return None if path is None else load(path)
    except (FileNotFoundError, ValueError):  # a damaged result is worked out again
        return None


def _hash(value: Any) -> str:
    """The same in every process and release, which a hash of a pickle is not."""
    return hashlib.sha256(repr(_plain(value)).encode()).hexdigest()


def _plain(value: Any, depth: int = 0) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | bytes | int | float):
        return value
    if depth > 6:
        return type(value).__qualname__
    if isinstance(value, Mapping):
        return [(_plain(key, depth + 1), _plain(item, depth + 1)) for key, item in value.items()]
    if isinstance(value, set | frozenset):
        return sorted(map(_hash, value))
    if isinstance(value, list | tuple | range):
        return [_plain(item, depth + 1) for item in value]
    if hasattr(value, "__array__") and not isinstance(value, type):
        array = to_numpy(value)
        if array.dtype.kind in "fiub" and array.size > 10_000:
            return array.shape, hashlib.sha256(array.astype(np.float64).tobytes()).hexdigest()
        return _plain(array.tolist(), depth + 1)
    if isinstance(code := getattr(value, "__code__", value), CodeType):
        return code.co_names, _plain(code.co_consts, depth + 1)
    if isinstance(value, type) or not hasattr(value, "__dict__"):
        return str(value)
    return type(value).__qualname__, _plain(vars(value), depth + 1)
