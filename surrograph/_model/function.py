"""The `predict(adj_mask)` protocol."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from surrograph._arrays import Bools, Ints, to_numpy
from surrograph._errors import ModelError
from surrograph._graph import Graph
from surrograph._model.adapter import Adapter, Shortcut
from surrograph._model.noise import Noise, referred_to
from surrograph._options import Options
from surrograph._players import Edits, Task


class FunctionAdapter(Adapter):
    """A callable, or an object with `predict`, that may also have `predict_batch`."""

    def __init__(self, model: Any, graph: Graph, options: Options) -> None:
        if options.transform is not None:
            raise ValueError("transform= is for PyG and DGL graphs. Do that work within predict.")
        self.graph = graph
        names = options.feature_names
        self._n_features = options.n_features if names is None else len(names)
        self._predict = getattr(model, "predict", model)
        self._predict_batch = getattr(model, "predict_batch", None)
        self._one_per_node = self._one_per_edge = False
        if not callable(self._predict):
            raise TypeError(
                "With an sg.Graph, the model is a function predict(adj_mask) or an object with "
                f"that method; got {type(model).__name__}."
            )
        self._takes = _parameters(self._predict)
        self._batch_takes = _parameters(self._predict_batch) if self._predict_batch else ()
        self._noise = Noise(referred_to(model, 3))
        self._draws: bool | None = None
        # Each call has a seed of its own, made of these. The count stands still with the noise.
        self._seed, self._count, self._step = 0, 0, 1

    def call(self, task: Task, change: Edits) -> Any:
        masks = self._masks(change, self._takes, 0)
        output = self._answer(self._predict, masks)
        if task.scores_pairs and output.shape == (self.graph.num_nodes,) * 2:
            return output[task.anchors]
        if task.own_edges:
            return self._edge_rows(task, change, output)
        self._one_per_node = task.shares_output and output.shape == (self.graph.num_nodes,)
        return output

    def draws_noise(self, task: Task) -> bool | None:
        return self._draws or None  # the function may have a generator that is out of sight

    @contextmanager
    def holding_noise(self) -> Iterator[None]:
        before = self._seed, self._count, self._step
        self._seed = self._count = self._step = 0
        try:
            yield
        finally:
            self._seed, self._count, self._step = before

    def reseed(self, seed: int) -> None:
        self._seed, self._count = seed, 0

    def shortcuts(
        self, task: Task, remove: Sequence[str], allowed: Sequence[str]
    ) -> Iterator[Shortcut | str]:
        if self._predict_batch is None or "stack" not in allowed:
            return
        if self._draws:
            yield "Not predict_batch: a random function's samples might share their noise in it."
        else:
            size = 16 * (self.graph.num_edges + self.graph.num_nodes)
            yield Shortcut("predict_batch", lambda batch: self._call_batch(task, batch), size)

    def feature_widths(self, task: Task) -> Mapping[str | None, int]:
        if not self._n_features:
            raise ValueError("To remove features, pass feature_names= or n_features=.")
        return {None: self._n_features}

    def notes(self, task: Task) -> Sequence[str]:
        if task.is_pooled and "node_mask" not in self._takes:
            return ["predict takes no node_mask, so it sees removed edges only."]
        return ()

    def warnings(self, task: Task) -> Sequence[str]:
        if not self._one_per_node or self.graph.num_nodes == 1:
            return ()
        return [
            "predict returns as many numbers as there are nodes, which were read as the target's "
            "outputs. If it gives one number per node, return them as a column: out[:, None]."
        ]

    def _call_batch(self, task: Task, batch: Edits) -> Any:
        assert self._predict_batch is not None
        masks = self._masks(batch, self._batch_takes, slice(None))
        outputs = self._answer(self._predict_batch, masks)
        if outputs.ndim == 3 and task.own_edges:
            outputs = outputs[:, task.output_row(self.graph.schema)[1]]
        elif outputs.ndim == 3 and not task.is_pooled:
            outputs = outputs[:, *self.graph.schema.split_nodes(np.array(task.anchors))[1]]
        return outputs[:, None] if outputs.ndim == 1 else outputs

    def _answer(self, function: Callable[..., Any], masks: dict[str, Any]) -> Any:
        kept = masks.pop("adj_mask")
        if self._draws is False:
            return _numbers(function(kept, **masks))
        self._count += self._step
        with self._noise.borrowed():
            self._noise.seed(self._seed, self._count)
            before = None if self._draws else self._noise.position()
            output = function(kept, **masks)
            self._draws = self._draws or self._noise.position() != before
        return _numbers(output)

    def _edge_rows(self, task: Task, change: Edits, output: Any) -> Any:
        """A row for every edge of the type, from a row for each that was kept."""
        schema = self.graph.schema
        kind = task.output_row(schema)[0]
        kept = change.edges_over(np.arange(*schema.edge_offsets[kind : kind + 2]))[0]
        if kept.all():
            self._one_per_edge = output.shape[:1] == kept.shape
        if not self._one_per_edge:
            return output
        output = output.reshape(len(output), -1)
        if len(output) != kept.sum():
            return output
        rows = np.full((len(kept), output.shape[1]), np.nan, output.dtype)
        rows[kept] = output
        return rows

    def _masks(self, batch: Edits, takes: Sequence[str], rows: Any) -> dict[str, Any]:
        """Fresh masks for `rows` of the batch, as far as a function `takes` them."""
        schema = self.graph.schema

        def by_type(mask: Bools, types: Sequence[Any], offsets: Ints) -> Any:
            parts = np.split(mask[rows], offsets[1:-1], axis=-1)
            return dict(zip(types, parts, strict=True)) if types else parts[0]

        edges = np.ones((len(batch), self.graph.num_edges), dtype=bool)
        edges[:, batch.edge_ids] = batch.edges
        masks = {"adj_mask": by_type(edges, schema.edge_types, schema.edge_offsets)}
        if "node_mask" in takes:
            nodes = batch.nodes_over(np.arange(self.graph.num_nodes))
            masks["node_mask"] = by_type(nodes, schema.node_types, schema.node_offsets)
        if batch.features is not None:
            if "feature_mask" not in takes:
                raise ModelError(
                    "To remove features, predict must accept feature_mask: one boolean per "
                    "feature, False where the baseline replaces it."
                )
            masks["feature_mask"] = batch.features[rows].copy()
        elif "feature_mask" in takes and self._n_features:
            masks["feature_mask"] = np.ones((len(batch), self._n_features), dtype=bool)[rows]
        return masks


def _parameters(function: Callable[..., Any]) -> tuple[str, ...]:
    try:
        return tuple(inspect.signature(function).parameters)
    except ValueError:  # built-ins may have no signature
        return ()


def _numbers(output: Any) -> Any:
    # A copy, since the function may hand back the same buffer each time.
    array = np.array(to_numpy(output))
    if array.dtype.kind not in "fiub":
        raise ModelError(f"predict must return numbers; got {type(output).__name__}.")
    return array if array.dtype.kind == "f" else array.astype(np.float64)
