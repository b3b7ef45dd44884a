"""Reading what a torch model returns."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import numpy as np
import torch

from surrograph import ModelError
from surrograph.extend import Schema, Task
from surrograph_torch.arrays import Outputs
from surrograph_torch.tasks import has_node_rows, remedy_for_wrong_rows, row_unit
from surrograph_torch.tracing.lineage import Lineage

# The keys or positions that lead to one tensor in nested containers.
Path = tuple[Any, ...]
# Calls the model again, and gives its output and what went into that.
TraceLineage = Callable[[], tuple[Any, Lineage]]

_USUAL_KEYS = ("logits", "logit", "out", "output", "pred", "preds", "prediction", "y_hat", "y_pred")


@dataclass(frozen=True)
class OutputPath:
    """The keys that lead to the prediction in what a model returns."""

    keys: Path
    axes: tuple[int, ...] = (0,)
    """The axes that may be the one with the rows. The first is taken."""
    may_be_partial: bool = False
    """Whether the model may answer for the first nodes alone, which are a sampled batch's seeds."""

    def find(self, output: Any) -> torch.Tensor:
        return _at(output, self.keys)

    def rows(self, output: Any, task: Task, wanted: int) -> Outputs:
        """The prediction as a matrix of `wanted` rows, with NaN in those that were left out."""
        prediction = self.find(output)
        tensor = prediction.movedim(self.axes[0], 0) if self.axes[0] else prediction
        rows = _rows(tensor, wanted)
        if rows is None and self.may_be_partial and tensor.ndim and len(tensor) < wanted:
            rows = _rows(tensor, len(tensor))
        if rows is None:
            raise ModelError(
                f"The model's output has shape {tuple(prediction.shape)}, but it must have "
                f"one row per {row_unit(task)} ({wanted}). {remedy_for_wrong_rows(task)}"
            )
        if rows.dtype not in (torch.float32, torch.float64):
            rows = rows.float() if rows.is_floating_point() else rows.cpu().double()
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
    # The numbers of columns that the labels call for.
    widths: Callable[[], Collection[int]]


def find_output(
    output: Any, schema: Schema, task: Task, expected: Expected, trace: TraceLineage
) -> OutputPath:
    """Find the prediction in a tensor, tuple, dict or dataclass."""
    target_type: Any = task.edge_type
    if schema.heterogeneous and has_node_rows(task):
        target_type = schema.node_types[task.output_row(schema)[0]]
    other_types = (
        {*schema.node_types, *schema.edge_types} - {target_type} if task.is_local else set()
    )
    tensors = {
        path: t for path, t in _tensors(output, ()).items() if not other_types.intersection(path)
    }
    if not tensors:
        what = f"a dict of {list(output)}" if isinstance(output, Mapping) else type(output).__name__
        raise ModelError(
            f"The model returns {what}, with no tensor for {task.label}. Pick one with forward=."
        )
    fitting, axes = _fitting(tensors, task, expected)
    # A lone number beside the prediction is a loss.
    fit = [path for path in fitting if tensors[path].ndim] or list(fitting) or list(tensors)[:1]
    named = [path for path in fit if path and path[-1] in _USUAL_KEYS]
    misfits = [p for p, t in tensors.items() if p not in fit and t.is_floating_point() and t.ndim]
    rivals = [] if named else [path for path in misfits if tensors[path].numel() > 1]
    paths = named or fit
    if fitting and len(paths) + len(rivals) > 1:
        widths = {path: tensors[path].shape[-1] for path in rivals}
        widths |= {path: fitting[path] for path in paths}
        paths = _predictions(paths, widths, expected.widths(), trace)
    if len(paths) != 1:
        shapes = ", ".join(f"{_keys(path)} {tuple(t.shape)}" for path, t in tensors.items())
        raise ModelError(
            f"The model returns several values, and none is plainly the prediction for "
            f"{task.label}: {shapes}. Return it alone from forward=, with a row for every "
            f"{row_unit(task)}."
        )
    (path,) = paths
    return OutputPath(path, axes.get(path, (0,)), bool(expected.leading) and path in fitting)


def _predictions(
    paths: list[Path], widths: Mapping[Path, int], labelled: Collection[int], trace: TraceLineage
) -> list[Path]:
    """Those of `paths` that may be the prediction. `widths` has the other returned values too."""
    output, lineage = trace()
    weights = {path: lineage.origin(_at(output, path)).weights for path in widths}
    like_labels = [path for path, width in widths.items() if width in labelled]
    # An embedding is what further weights are applied to, on the way to another of the values.
    heads = [
        path
        for path in paths
        if not any(weights[path] < weights[other] for other in like_labels or widths)
    ]
    if like_labels:
        heads = [path for path in heads if path in like_labels]
    # Logits and their softmax are one prediction in two forms.
    forms = {(weights[path], widths[path]) for path in heads}
    return heads[:1] if len(forms) == 1 and weights[heads[0]] else heads


def _at(output: Any, path: Path) -> Any:
    for key in path:
        is_field = isinstance(key, str) and not isinstance(output, Mapping)
        output = getattr(output, key) if is_field else output[key]
    return output


def _keys(path: Path) -> str:
    return "".join(f"[{key!r}]" for key in path)


def _fitting(
    tensors: Mapping[Any, torch.Tensor], task: Task, expected: Expected
) -> tuple[dict[Any, int], dict[Any, tuple[int, ...]]]:
    """The tensors that have the right rows, each with its width and the axes that may be those."""
    widths = {}
    for path, tensor in tensors.items():
        fewer = tensor.ndim and len(tensor) in expected.leading
        if (rows := _rows(tensor, len(tensor) if fewer else expected.rows)) is not None:
            widths[path] = rows.shape[1]
    if not task.shares_output or (widths and not expected.has_more_axes):
        return widths, {}
    axes = {
        path: tuple(axis for axis, size in enumerate(tensor.shape) if size == expected.rows)
        for path, tensor in tensors.items()
        if expected.rows in tensor.shape and (tensor.ndim > 2 or expected.has_more_axes)
    }
    return widths | {path: tensors[path].numel() // expected.rows for path in axes}, axes


def _rows(output: torch.Tensor, wanted: int) -> torch.Tensor | None:
    if output.ndim == 3 and len(output) == 1 != wanted:  # dense layers add a batch axis
        output = output[0]
    if wanted == 1 and output.ndim < 2:
        output = output.reshape(1, -1)
    if output.ndim == 0 or len(output) != wanted or not output.numel():
        return None
    return output.reshape(wanted, -1)


def _tensors(output: Any, path: Path) -> dict[Path, torch.Tensor]:
    if isinstance(output, torch.Tensor):
        return {path: output}
    items: Any = ()
    if isinstance(output, Mapping):
        items = output.items()
    elif is_dataclass(output):
        items = ((field.name, getattr(output, field.name)) for field in fields(output))
    elif isinstance(output, tuple | list):
        items = zip(getattr(output, "_fields", range(len(output))), output, strict=True)
    return {p: t for key, value in items for p, t in _tensors(value, (*path, key)).items()}
