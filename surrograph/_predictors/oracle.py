"""One target's outputs for any number of perturbed graphs, in batches that fit the budget."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from surrograph._arrays import Floats
from surrograph._errors import ModelError
from surrograph._options import Options
from surrograph._players import Perturbations, Players, Task
from surrograph._predictors.predictor import Predictor, Route
from surrograph._predictors.readout import Readout
from surrograph._progress import PATIENCE, progress_bar
from surrograph._samplers import Design


class Oracle:
    """Answers "what would the model say without these?" for one target.

    Outputs are raw, samples x outputs, and in float64. Use it inside the adapter's session.
    """

    def __init__(
        self,
        predictor: Predictor,
        task: Task,
        players: Players,
        route: Route,
        readout: Readout,
        options: Options,
    ) -> None:
        self.task, self.players, self.readout = task, players, readout
        self.path, self.reasons = route.shortcut.name, route.reasons
        self._adapter, self._options = predictor.adapter, options
        self._shortcut, self._plain = route.shortcut, predictor.plain(task)
        self._intact = predictor.prediction(task)
        self.prediction: Floats = task.read(self._intact[None].astype(np.float64))[0]
        self.empty_value = readout.empty_value(options.empty_value, len(self._intact))
        masks = 4 * (len(players.edge_id) + players.n)
        fitting = max(1, int(options.memory // (route.shortcut.bytes_per_sample + masks)))
        most = route.shortcut.max_batch
        self._batch_size = 1 if most == 1 else options.batch_size or min(fitting, most or fitting)
        self._asked = 0

    def ask(self, design: Design) -> Floats:
        """The outputs for a design's rows."""
        first, self._asked = self._asked, self._asked + design.n_samples
        return self._run(
            design.n_samples,
            lambda start, stop: self.players.perturb(design.rows(start, stop)),
            lambda row: f"sample {first + row}",
        )

    def predict(self, batch: Perturbations, what: str = "a candidate subgraph") -> Floats:
        """The outputs for these graphs, which differ from the original in players only."""
        return self._run(len(batch), lambda start, stop: batch[start:stop], lambda row: what)

    def use_plain_model(self) -> None:
        """From now on, take no shortcut."""
        self._shortcut, self.path, self._batch_size = self._plain, self._plain.name, 1

    def _run(
        self, n: int, rows: Callable[[int, int], Perturbations], name: Callable[[int], str]
    ) -> Floats:
        outputs = np.empty((n, len(self._intact)))
        progress, began, start = self._options.progress, time.perf_counter(), 0
        if progress is None and n <= self._batch_size:
            progress = False
        with progress_bar(progress, n, self.task.label, "sample") as bar:
            while start < n:
                stop = min(n, start + self._batch_size)
                batch = rows(start, stop)
                try:
                    outputs[start:stop] = self._evaluate(batch)
                except Exception as error:
                    if self._recover(error, len(batch)):
                        continue
                    error.add_note(f"This was on {name(start)} for {self.task.label}.")
                    raise
                if not np.isfinite(outputs[start:stop]).all():
                    row = int(np.isfinite(outputs[start:stop]).all(axis=1).argmin())
                    raise ModelError(self._not_finite(name(start + row), batch[row : row + 1]))
                bar.update(stop - start)
                start = stop
                self._check_pace(time.perf_counter() - began, start, n)
        return self.task.read(outputs)

    def _evaluate(self, batch: Perturbations) -> Any:
        if self.task.level == "graph" and batch.nodes is not None:
            occupied = batch.nodes.any(axis=1)
            if batch.nodes.shape[1] == self._adapter.graph.num_nodes and not occupied.all():
                outputs = np.tile(self.empty_value, (len(batch), 1))
                if occupied.any():
                    outputs[occupied] = self._evaluate(batch[occupied])
                return outputs
        outputs = self._shortcut.run(batch)
        if outputs.shape != (len(batch), len(self._intact)):
            raise ModelError(f"{len(batch)} graphs gave outputs of shape {outputs.shape}.")
        return outputs

    def _recover(self, error: Exception, size: int) -> bool:
        """Make room, or drop a shortcut that passed its check and then failed."""
        if self._adapter.out_of_memory(error):
            self._batch_size = max(1, size // 2)
            return size > 1
        if self.path == self._plain.name:
            return False
        self.reasons += (f"Not {self.path}: it raised {type(error).__name__} on some samples.",)
        self.use_plain_model()
        return True

    def _check_pace(self, elapsed: float, done: int, total: int) -> None:
        limit, forecast = self._options.time_limit, elapsed * total / done
        if limit is None or done == total or elapsed < min(PATIENCE, limit):
            return
        if forecast > limit:
            raise ValueError(
                f"{total:,} samples would take about {forecast:,.0f} s (path: {self.path}), past "
                f"time_limit={limit:g}. Lower n_samples= or hops=, or raise time_limit=."
            )

    def _not_finite(self, name: str, change: Perturbations) -> str:
        deleted = self.players.schema.split_edges(np.sort(change.edge_ids[~change.edges[0]]))[1]
        listed = ", ".join(map(str, deleted[:10])) + (", ..." if len(deleted) > 10 else "")
        return (
            f"The model gave NaN or infinity on {name} for {self.task.label}, which lacks the "
            f"edges [{listed}]. A common cause is dividing by the degree of a node that has lost "
            "its edges: clamp it, or hold those edges in place with candidates=."
        )
