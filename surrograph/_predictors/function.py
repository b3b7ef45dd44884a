"""The `predict(adj_mask)` protocol."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from surrograph._arrays import Bools, Ints, to_numpy
from surrograph._errors import ModelError
from surrograph._graph import Graph
from surrograph._options import Options
from surrograph._players import Perturbations, Task
from surrograph._predictors.adapter import Adapter, Shortcut


class FunctionAdapter(Adapter):
    """A callable, or an object with `predict`, that may also have `predict_batch`."""

    def __init__(self, model: Any, graph: Graph, options: Options) -> None:
        self.graph = graph
        names = options.feature_names
        self._n_features = options.n_features if names is None else len(names)
        self._predict = getattr(model, "predict", model)
        self._predict_batch = getattr(model, "predict_batch", None)
        self._one_per_node = False
        if not callable(self._predict):
            raise TypeError(
                "With an sg.Graph, the model is a function predict(adj_mask) or an object with "
                f"that method; got {type(model).__name__}."
            )
        self._takes = _parameters(self._predict)
        self._batch_takes = _parameters(self._predict_batch) if self._predict_batch else ()

    def call(self, task: Task, change: Perturbations) -> Any:
        masks = self._masks(change, self._takes, 0)
        output = _numbers(self._predict(masks.pop("adj_mask"), **masks))
        if task.level == "link" and output.shape == (self.graph.num_nodes,) * 2:
            return output[task.anchors]
        self._one_per_node = task.level == "node" and output.shape == (self.graph.num_nodes,)
        return output

    def shortcuts(
        self, task: Task, remove: Sequence[str], allowed: Sequence[str]
    ) -> Iterator[Shortcut | str]:
        if self._predict_batch is not None and "stack" in allowed:
            size = 16 * (self.graph.num_edges + self.graph.num_nodes)
            yield Shortcut("predict_batch", lambda batch: self._call_batch(task, batch), size)

    def feature_widths(self, task: Task) -> Mapping[str | None, int]:
        if not self._n_features:
            raise ValueError("To remove features, pass feature_names= or n_features=.")
        return {None: self._n_features}

    def notes(self, task: Task) -> Sequence[str]:
        if task.level == "graph" and "node_mask" not in self._takes:
            return ["predict takes no node_mask, so it sees removed edges only."]
        return ()

    def warnings(self, task: Task) -> Sequence[str]:
        if not self._one_per_node or self.graph.num_nodes == 1:
            return ()
        return [
            "predict returns as many numbers as there are nodes, which were read as the target's "
            "outputs. If it gives one number per node, return them as a column: out[:, None]."
        ]

    def _call_batch(self, task: Task, batch: Perturbations) -> Any:
        assert self._predict_batch is not None
        masks = self._masks(batch, self._batch_takes, slice(None))
        outputs = _numbers(self._predict_batch(masks.pop("adj_mask"), **masks))
        if outputs.ndim == 3 and task.level != "graph":
            outputs = outputs[:, *self.graph.schema.split_nodes(np.array(task.anchors))[1]]
        return outputs[:, None] if outputs.ndim == 1 else outputs

    def _masks(self, batch: Perturbations, takes: Sequence[str], rows: Any) -> dict[str, Any]:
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
