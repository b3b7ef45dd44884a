"""A folder of finished results, from which a run that was stopped goes on."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from surrograph._engine import Engine
from surrograph._engine.engine import MOST_PER_BATCH
from surrograph._engine.games import mark_of
from surrograph._engine.setup import listed
from surrograph._files import replacing
from surrograph._many.hashing import stable_hash
from surrograph._many.kept import Kept, keeper
from surrograph._many.replay import all_hold
from surrograph._many.work import Item
from surrograph._options import Options, seed_of
from surrograph._plugins import make_task
from surrograph._results import Failure, Result
from surrograph._storage import load, save

_MANIFEST, _FAILURES = "store.json", "failed.json"
_FORMAT, _VERSION = "surrograph-store", 3
# What version 1 took for granted, and so did not record.
_FIRST_DEFAULTS = {"sampler": "poisson", "rank_by": "magnitude"}
# No call can name these any more, so a store that was made with one resumes without it.
_RETIRED_RANKINGS = ("all_outputs", "with_nodes", "influence")
_Entry = TypeVar("_Entry")


class Store:
    """Opens or makes the folder, and refuses one that another model or other options made."""

    def __init__(
        self,
        folder: str | os.PathLike[str],
        engine: Engine,
        options: Options,
        items: Sequence[Item],
    ) -> None:
        self._folder, self._engine, self.options = Path(folder).absolute(), engine, options
        self._items = items
        self._keep = keeper(options.memory)
        self.finished: dict[Item, Kept] = {}
        self._of_graphs = items[0].job.graph is not None
        # For a list of graphs: the files that are there, by the graph's place in the list.
        self._at_position: dict[int, list[Path]] = defaultdict(list)
        if self._of_graphs:
            for path in sorted(self._folder.glob("graph-*-*.sgx")):
                self._at_position[int(path.stem.split("-")[1])].append(path)
        self._files = self._graph_files(items) if self._of_graphs else self._target_files(items)
        manifest, given = self._read_manifest(), options.changed()
        if manifest and manifest["version"] == 1:
            given = {
                k: v
                for k, v in given.items()
                if k not in _FIRST_DEFAULTS or _FIRST_DEFAULTS[k] != v
            }
        if manifest and manifest["options"].get("rank_by") in map(stable_hash, _RETIRED_RANKINGS):
            del manifest["options"]["rank_by"]
        # A run without a seed of its own goes on with the one that it drew the first time.
        seed = manifest["seed"] if manifest and options.rng is None else seed_of(options.rng)
        self.options = replace(options, rng=seed)
        ours: dict[str, Any] = {
            "model": self._model_hash(),
            "seed": seed,
            "options": {name: stable_hash(value) for name, value in given.items()},
        }
        if manifest is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            with replacing(self._folder / _MANIFEST) as file:
                contents = {"format": _FORMAT, "version": _VERSION, **ours}
                file.write(json.dumps(contents, indent=1).encode())
        else:
            self._resume(manifest, ours)

    def put(self, item: Item, result: Result) -> Kept:
        self._save(item, result)
        return self._keep(result)

    def read(self, item: Item, kept: Kept) -> Result:
        return kept.result or kept.read(self._files[item])

    def note_failures(self, new_failures: Sequence[Failure]) -> None:
        """A report from the store is to say which targets are missing from it."""
        earlier = [] if self._of_graphs else _read_failures(self._folder)
        asked = {_as_text(item.job.name) for item in self._items}
        failures = [failure for failure in earlier if _as_text(failure.target) not in asked]
        failures += new_failures
        if not failures:
            (self._folder / _FAILURES).unlink(missing_ok=True)
            return
        entries = [{"target": failure.target, "error": str(failure.error)} for failure in failures]
        with replacing(self._folder / _FAILURES) as file:
            file.write(_as_text(entries).encode())

    def _save(self, item: Item, result: Result) -> None:
        save(result.with_run(name=_name_to_save(item)), self._files[item])
        self._drop_superseded(item)

    def _resume(self, manifest: dict[str, Any], ours: dict[str, Any]) -> None:
        # Earlier versions hashed a model in another way. Their results alone must vouch for it.
        has_hash = manifest["version"] == _VERSION
        if has_hash and manifest["model"] != ours["model"]:
            raise self._refusal("another model or graph")
        changed = {name for name, _ in manifest["options"].items() ^ ours["options"].items()}
        if changed := changed | ({"rng"} if ours["seed"] != manifest["seed"] else set()):
            raise self._refusal(f"other options ({', '.join(sorted(changed))})")
        if not (self._take_graphs(has_hash) if self._of_graphs else self._take_targets()):
            raise self._refusal("another model or graph")
        if not has_hash and self.finished and self.options.returns is None:
            # They also took more outputs for logits, and the rest must be read as these were.
            readings = {(kept.gist.returns, kept.gist.n_models) for kept in self.finished.values()}
            (returns, n_models), *others = readings
            if not others and n_models == 1:
                self.options = replace(self.options, returns=returns)

    def _take_targets(self) -> bool:
        """Take the results that are asked for, and say whether the live model bears them out."""
        for batch in _in_batches(self._files.items()):
            results = {item: result for item, path in batch if (result := _loaded(path))}
            if not all_hold(self._engine, [*results.values()], None, self.options):
                return False
            self.finished |= {item: self._keep(result) for item, result in results.items()}
        # New results must not join another model's, even if none of those is asked for.
        others = () if self.finished else filter(None, map(_loaded, self._folder.glob("*.sgx")))
        return all(all_hold(self._engine, some, None, self.options) for some in _in_batches(others))

    def _take_graphs(self, has_hash: bool) -> bool:
        """Likewise. A graph keeps its result when it moves to another place in the list."""
        wanted = set(self._files.values())
        hashes, moved = set(map(_hash_in, wanted)), defaultdict(list)
        for path in (path for paths in self._at_position.values() for path in paths):
            if path not in wanted:
                moved[_hash_in(path)].append(path)
        sources: dict[Item, Path] = {}
        for item, path in self._files.items():
            known = [path] if path.exists() else moved[_hash_in(path)][:1]
            unknown = [p for p in self._at_position[item.position] if _hash_in(p) not in hashes]
            for source in known or ([] if has_hash else unknown):
                if (result := _loaded(source)) is None:
                    continue
                if all_hold(self._engine, [result], item.job.graph, self.options):
                    self.finished[item], sources[item] = self._keep(result), source
                    moved[_hash_in(source)] = [p for p in moved[_hash_in(source)] if p != source]
                    break
                if known:
                    return False
        for item, source in sources.items():
            if _hash_in(source) == _hash_in(self._files[item]):
                source.rename(self._files[item])
            else:
                self._files[item] = source
        for item, kept in self.finished.items():
            self._drop_superseded(item)
            if kept.gist.graph_name != _name_to_save(item):
                self._save(item, self.read(item, kept))
        # A list that has nothing in common with the store would replace all of its results.
        return bool(self.finished) or not any(map(_loaded, self._folder.glob("*.sgx")))

    def _drop_superseded(self, item: Item) -> None:
        for path in self._at_position.get(item.position, ()):
            if path != self._files[item]:
                path.unlink(missing_ok=True)

    def _target_files(self, items: Sequence[Item]) -> dict[Item, Path]:
        """A target that is not valid has none. Its job will fail, and say why."""
        graph, files = self._engine.graph_of(None, self.options), {}
        for item in items:
            with suppress(TypeError, ValueError):
                task = make_task(graph, item.job.request)
                name = stable_hash((task.label, task.edge_type))[:8]
                stem = "-".join([task.level, *map(str, task.anchors), name])
                files[item] = self._folder / f"{stem}.sgx"
        return files

    def _graph_files(self, items: Sequence[Item]) -> dict[Item, Path]:
        files = {}
        for item in items:
            with suppress(TypeError, ValueError):
                digest = self._digest(item.job.graph)[:16]
                files[item] = self._folder / f"graph-{item.position}-{digest}.sgx"
        return files

    def _model_hash(self) -> str:
        """With a list of graphs, each file's name has the hash of its own graph."""
        if self._of_graphs:
            return stable_hash([mark_of(model) for model in listed(self._engine.model)])
        return self._digest(None)

    def _digest(self, graph: Any) -> str:
        """Of the models and this graph."""
        adapters = self._engine.set_up(graph, self.options).adapters
        digests, view = [adapter.digest() for adapter in adapters], adapters[0].graph
        return stable_hash([*digests, view.edge_index, view.num_nodes])

    def _read_manifest(self) -> Any:
        """None if the folder has no result yet, and so is free for any options."""
        path, has_results = self._folder / _MANIFEST, any(self._folder.glob("*.sgx"))
        if not path.exists():
            if has_results:
                raise self._refusal(f"an unknown model, since its {_MANIFEST} is missing")
            return None
        try:
            manifest = json.loads(path.read_bytes())
            known = manifest["format"] == _FORMAT and manifest["version"] in range(1, _VERSION + 1)
            known &= {"model", "seed", "options"} <= manifest.keys()
        except (ValueError, LookupError, TypeError):
            known = False
        if not known:
            raise self._refusal(f"another program or a newer surrograph, going by its {_MANIFEST}")
        return manifest if has_results else None

    def _refusal(self, what: str) -> ValueError:
        return ValueError(
            f"The store {self._folder} was made with {what}. Give store= a new folder, or run with "
            "what made this one."
        )


def read_folder(folder: Path) -> list[tuple[Path | None, Result | Failure]]:
    """The results in a store or any folder, each with its file, and a store's failures."""
    results = [(path, read_file(path)) for path in sorted(folder.glob("*.sgx"))]
    return [*results, *((None, failure) for failure in _read_failures(folder))]


def read_file(path: Path) -> Result:
    """A store's graph that has no name of its own goes by its place in the list."""
    result, place = load(path), re.fullmatch(r"graph-(\d+)-\w+", path.stem)
    return result.with_run(name=int(place[1])) if place and result.run.name is None else result


def _name_to_save(item: Item) -> int | str | None:
    """The place is in the file's name, so a graph that moves need not be written again."""
    return None if item.graph_name == item.position else item.graph_name


def _read_failures(folder: Path) -> list[Failure]:
    try:
        entries = json.loads((folder / _FAILURES).read_bytes())
        return [Failure(entry["target"], RuntimeError(entry["error"])) for entry in entries]
    except (FileNotFoundError, ValueError, LookupError, TypeError):  # The next run writes it again.
        return []


def _in_batches(entries: Iterable[_Entry]) -> Iterator[list[_Entry]]:
    """Few enough results to hold at once."""
    remaining = iter(entries)
    while batch := list(islice(remaining, MOST_PER_BATCH)):
        yield batch


def _as_text(value: object) -> str:
    return json.dumps(value, default=str)


def _hash_in(path: Path) -> str:
    return path.stem.rpartition("-")[2]


def _loaded(path: Path) -> Result | None:
    try:
        return load(path)
    except (FileNotFoundError, ValueError):  # a damaged result is worked out again
        return None
