"""Reading what a torch model returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch

from surrograph import Graph, ModelError
from surrograph.extend import Stack, Task

_USUAL_KEYS = ("logits", "logit", "out", "output", "pred", "preds", "prediction", "y_hat", "y_pred")


@dataclass(frozen=True)
class Pick:
    """The keys that lead to the prediction in what a model returns, and any doubt about them."""

    path: tuple[Any, ...]
    doubts: tuple[str, ...] = ()

    def of(self, output: Any) -> Any:
        for key in self.path:
            output = output[key]
        return output


def pick_output(
    output: Any, graph: Graph, task: Task, stack: Stack, width: Callable[[], int | None]
) -> Pick:
    """Find the prediction in a tensor, tuple or dict. `width` is what the labels call for."""
    schema = graph.schema
    typed_node = schema.heterogeneous and task.level == "node"
    own = schema.node_types[_type(graph, task)] if typed_node else task.edge_type
    types = {*schema.node_types, *schema.edge_types} - {own} if task.anchors else set()
    found = {path: t for path, t in _tensors(output, ()).items() if not types.intersection(path)}
    if not found:
        what = f"a dict of {list(output)}" if isinstance(output, Mapping) else type(output).__name__
        raise ModelError(
            f"The model returns {what}, with no tensor for {task.label}. Pick one with forward=."
        )
    wanted = _wanted(graph, task, stack)
    fitting = {path: rows for path, t in found.items() if (rows := _rows(t, wanted)) is not None}
    # A lone number beside the prediction is a loss.
    paths = [path for path in fitting if found[path].ndim] or list(fitting) or list(found)[:1]
    paths = [path for path in paths if path[-1:] and path[-1] in _USUAL_KEYS] or paths
    if len(paths) == 1:
        return Pick(paths[0])
    labelled = width()
    path = next((path for path in paths if fitting[path].shape[1] == labelled), paths[0])
    keys = "".join(f"[{key!r}]" for key in path)
    doubt = f"The model returns several values, and {keys} was taken. Choose with forward=."
    return Pick(path, (doubt,))


def as_rows(output: torch.Tensor, graph: Graph, task: Task, stack: Stack) -> Any:
    """A numpy matrix with a row per node of the target's type, or else per pair or copy."""
    wanted = _wanted(graph, task, stack)
    rows = _rows(output, wanted)
    if rows is None:
        unit, remedy = {
            "node": ("node", "For a graph-level model, leave node= out."),
            "graph": ("graph", "For a node or a link, pass node= or link=."),
            "link": (
                "pair",
                "If it gives node embeddings, score the pairs yourself, as in forward=lambda "
                "model, graph, pairs: (z := model(...))[pairs[0]].mul(z[pairs[1]]).sum(-1).",
            ),
        }[task.level]
        raise ModelError(
            f"The model's output has shape {tuple(output.shape)}, but it must have one row per "
            f"{unit} ({wanted}). {remedy}"
        )
    if rows.dtype == torch.bfloat16 or not rows.is_floating_point():
        rows = rows.half() if rows.dtype == torch.bfloat16 else rows.double()
    # A copy, since the model may write its next answer to the same buffer.
    return rows.detach().to("cpu", copy=True).numpy()


def _type(graph: Graph, task: Task) -> int:
    return int(graph.schema.split_nodes(task.anchors[0])[0]) if task.anchors else 0


def _wanted(graph: Graph, task: Task, stack: Stack) -> int:
    return len(stack.nodes[_type(graph, task)] if task.level == "node" else stack.anchors)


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
