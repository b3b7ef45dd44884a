"""Reading what a torch model returns."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from surrograph import ModelError
from surrograph.extend import Schema, Task

_USUAL_KEYS = ("logits", "logit", "out", "output", "pred", "preds", "prediction", "y_hat", "y_pred")
_WRONG_ROWS = {
    "node": ("node", "For a graph-level model, leave node= out; for a row per edge, pass edge=."),
    "edge": ("edge", "For a model that scores given pairs, pass link=."),
    "graph": ("graph", "For one of its rows, pass node= or link= or edge=."),
    "link": (
        "pair",
        "For a row per edge, pass edge=. If it gives node embeddings, score the pairs yourself, as "
        "in forward=lambda model, graph, pairs: "
        "(z := model(...))[pairs[0]].mul(z[pairs[1]]).sum(-1).",
    ),
}


@dataclass(frozen=True)
class Pick:
    """The keys that lead to the prediction in what a model returns, and any doubt about them."""

    path: tuple[Any, ...]
    doubts: tuple[str, ...] = ()
    # The axes that may be the one with the rows. The first is taken.
    axes: tuple[int, ...] = (0,)
    # Whether the model may answer for the first nodes alone, which are a sampled batch's seeds.
    partial: bool = False

    def of(self, output: Any) -> Any:
        for key in self.path:
            output = output[key]
        return output

    def rows(self, prediction: torch.Tensor, task: Task, wanted: int) -> Any:
        """A numpy matrix of `wanted` rows, with NaN in those that the model left out."""
        tensor = prediction.movedim(self.axes[0], 0) if self.axes[0] else prediction
        fewer = self.partial and tensor.ndim and len(tensor) < wanted
        rows = _rows(tensor, wanted)
        rows = _rows(tensor, len(tensor)) if rows is None and fewer else rows
        if rows is None:
            unit, remedy = _WRONG_ROWS[task.level]
            raise ModelError(
                f"The model's output has shape {tuple(prediction.shape)}, but it must have "
                f"one row per {unit} ({wanted}). {remedy}"
            )
        if rows.dtype not in (torch.float32, torch.float64):
            rows = rows.float() if rows.is_floating_point() else rows.double()
        # A copy, since the model may write its next answer to the same buffer.
        array = rows.detach().to("cpu", copy=True).numpy()
        if len(array) == wanted:
            return array
        return np.pad(array, ((0, wanted - len(array)), (0, 0)), constant_values=np.nan)


@dataclass(frozen=True)
class Expected:
    """What the prediction for the whole graph should look like."""

    rows: int
    # Numbers of leading nodes that a model of a sampled batch may answer for.
    leading: Collection[int]
    # Whether the features have axes besides nodes and columns, such as batch and time.
    has_more_axes: bool
    width: Callable[[], int | None]


def pick_output(output: Any, schema: Schema, task: Task, expected: Expected) -> Pick:
    """Find the prediction in a tensor, tuple or dict."""
    own: Any = task.edge_type
    if schema.heterogeneous and task.level == "node":
        own = schema.node_types[task.output_row(schema)[0]]
    types = {*schema.node_types, *schema.edge_types} - {own} if task.anchors else set()
    found = {path: t for path, t in _tensors(output, ()).items() if not types.intersection(path)}
    if not found:
        what = f"a dict of {list(output)}" if isinstance(output, Mapping) else type(output).__name__
        raise ModelError(
            f"The model returns {what}, with no tensor for {task.label}. Pick one with forward=."
        )
    fitting, axes = _fitting(found, task, expected)
    # A lone number beside the prediction is a loss.
    paths = [path for path in fitting if found[path].ndim] or list(fitting) or list(found)[:1]
    paths = [path for path in paths if path[-1:] and path[-1] in _USUAL_KEYS] or paths
    path, doubts = paths[0], []
    if len(paths) > 1:
        labelled = expected.width()
        path = next((path for path in paths if fitting[path] == labelled), path)
        keys = "".join(f"[{key!r}]" for key in path)
        doubts.append(
            f"The model returns several values, and {keys} was taken. Choose with forward=."
        )
    partial = bool(expected.leading) and path in fitting
    return Pick(path, tuple(doubts), axes.get(path, (0,)), partial)


def _fitting(
    found: Mapping[Any, torch.Tensor], task: Task, expected: Expected
) -> tuple[dict[Any, int], dict[Any, tuple[int, ...]]]:
    """The tensors that have the right rows, each with its width and the axes that may be those."""
    widths = {}
    for path, tensor in found.items():
        fewer = tensor.ndim and len(tensor) in expected.leading
        if (rows := _rows(tensor, len(tensor) if fewer else expected.rows)) is not None:
            widths[path] = rows.shape[1]
    if not task.shares_output or (widths and not expected.has_more_axes):
        return widths, {}
    axes = {
        path: tuple(axis for axis, size in enumerate(tensor.shape) if size == expected.rows)
        for path, tensor in found.items()
        if expected.rows in tensor.shape and (tensor.ndim > 2 or expected.has_more_axes)
    }
    return widths | {path: found[path].numel() // expected.rows for path in axes}, axes


def _rows(output: torch.Tensor, wanted: int) -> torch.Tensor | None:
    if output.ndim == 3 and len(output) == 1 != wanted:  # dense layers add a batch axis
        output = output[0]
    if wanted == 1 and output.ndim < 2:
        output = output.reshape(1, -1)
    if output.ndim == 0 or len(output) != wanted or not output.numel():
        return None
    return output.reshape(wanted, -1)


def _tensors(output: Any, path: tuple[Any, ...]) -> dict[tuple[Any, ...], torch.Tensor]:
    if isinstance(output, torch.Tensor):
        return {path: output}
    items: Any = ()
    if isinstance(output, Mapping | tuple | list):
        items = output.items() if isinstance(output, Mapping) else enumerate(output)
    return {p: t for key, value in items for p, t in _tensors(value, (*path, key)).items()}
