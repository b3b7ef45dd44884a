"""What a run holds of each result. With a store, most are left on disk until they are used."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from surrograph._results import Result
from surrograph._storage import load

_SHARE_OF_MEMORY = 1 / 16
"""Of `memory=`, for the first results, which then need no file."""
_BYTES_PER_SAMPLE_BYTE = 3
"""A result's fits and tables take about twice as much again as its samples."""


class Gist(NamedTuple):
    """What the run's own warnings go by."""

    label: str
    anchors: tuple[int, ...]
    prediction: bytes
    returns: str
    n_models: int
    graph_name: object
    run_warnings: tuple[str, ...]
    fit_warnings: tuple[str, ...]

    @classmethod
    def of(cls, result: Result) -> "Gist":
        return cls(
            result.task.label,
            result.task.anchors,
            result.game.prediction.tobytes(),
            result.readout.returns,
            result.n_models,
            result.run.name,
            result.run.warnings,
            result.fit_warnings,
        )


@dataclass(frozen=True, eq=False)
class Kept:
    gist: Gist
    result: Result | None
    """None if it is only in the store."""

    def read(self, path: Path) -> Result:
        """From its file, which must still hold it."""
        result = load(path) if path.exists() else None
        if result is None or result.game.prediction.tobytes() != self.gist.prediction:
            raise FileNotFoundError(
                f"The result for {self.gist.label} is read from its store as it is used, but "
                f"{path} has been moved or replaced. Put the store back, or explain it again."
            )
        return result


def keeper(memory: float) -> Callable[[Result], Kept]:
    """Holds on to results until they fill a share of `memory`."""
    room = memory * _SHARE_OF_MEMORY

    def keep(result: Result) -> Kept:
        nonlocal room
        outputs = result.n_models * result.evidence.outputs.nbytes
        masks = result.n_samples * result.players.n / 8
        room -= _BYTES_PER_SAMPLE_BYTE * (outputs + masks)
        return Kept(Gist.of(result), result if room >= 0 else None)

    return keep
