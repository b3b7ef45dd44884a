"""Reading what a torch model returns."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from scipy.special import logsumexp

from surrograph import Graph, ModelError
from surrograph.extend import Stack, Task

# This many outputs inside 0 to 1 are no accident.
_MANY = 20


def as_rows(output: Any, graph: Graph, task: Task, stack: Stack) -> Any:
    """A numpy matrix with a row per node of the target's type, or else per copy."""
    kind, wanted, unit = 0, stack.n_copies, "graph" if task.level == "graph" else "pair"
    if task.level == "node":
        kind = int(graph.schema.split_nodes(task.anchors[0])[0])
        wanted, unit = len(stack.nodes[kind]), "node"
    if isinstance(output, tuple | list) and output:
        output = output[0]
    if isinstance(output, Mapping):
        key = graph.schema.node_types[kind] if graph.schema.heterogeneous else None
        key = key if task.level == "node" else task.edge_type
        if key not in output and (len(output) != 1 or graph.schema.heterogeneous):
            raise ModelError(
                f"The model returns a dict of {list(output)}, with nothing for {task.label}. "
                "Explain one of those, or pick the output with forward=."
            )
        output = output[key] if key in output else next(iter(output.values()))
    if not isinstance(output, torch.Tensor):
        raise ModelError(f"The model returns {type(output).__name__}. Get a tensor with forward=.")

    shape = tuple(output.shape)
    if output.ndim == 3 and len(output) == 1 != wanted:  # dense layers add a batch axis
        output = output[0]
    if wanted == 1 and output.ndim < 2:
        output = output.reshape(1, -1)
    if output.ndim == 0 or len(output) != wanted or not output.numel():
        remedy = {
            "node": "For a graph-level model, leave node= out.",
            "graph": "For a node or a link, pass node= or link=.",
            "link": "If it gives node embeddings, score the pairs yourself, as in forward=lambda "
            "model, graph, pairs: (z := model(...))[pairs[0]].mul(z[pairs[1]]).sum(-1).",
        }[task.level]
        raise ModelError(
            f"The model's output has shape {shape}, but it must have one row per {unit} "
            f"({wanted}). {remedy}"
        )
    if output.dtype == torch.bfloat16 or not output.is_floating_point():
        output = output.half() if output.dtype == torch.bfloat16 else output.double()
    return output.detach().reshape(wanted, -1).cpu().numpy()


def infer_returns(
    outputs: Any, labels: Any, link: bool, ends_in_sigmoid: Callable[[], bool]
) -> tuple[str, bool]:
    """What the outputs (rows x outputs) are, and whether that is a guess."""
    outputs = outputs[np.isfinite(outputs).all(axis=1)].astype(np.float64)
    width, kind = outputs.shape[1], _label_kind(labels, outputs.shape[1])
    bounded = outputs.min() >= 0 and outputs.max() <= 1
    if width > 1 and bounded and np.allclose(outputs.sum(axis=1), 1, rtol=0, atol=1e-4):
        return "probs", False
    if width > 1 and np.allclose(logsumexp(outputs, axis=1), 0, rtol=0, atol=1e-4):
        return "log_probs", False
    if kind == "values":
        return "values", False
    if kind == "classes":
        return "logits", False
    if bounded and ends_in_sigmoid():
        return ("probs" if width == 1 else "multilabel_probs"), False
    if bounded and kind == "binary" and outputs.size >= _MANY:
        return ("probs" if width == 1 else "multilabel_probs"), True
    if kind == "binary":
        return ("logits" if width == 1 else "multilabel_logits"), False
    return ("logits" if link or width > 1 else "values"), True


def _label_kind(labels: Any, width: int) -> str | None:
    """Whether labels are "classes", "binary" or "values"; None if they don't tell."""
    if labels is None or labels.dtype.kind not in "fiub":
        return None
    per_output = labels.shape[-1:] == (width,) and (labels.ndim > 1 or labels.size == width)
    known = labels[np.isfinite(labels)].astype(np.float64)
    if not known.size:
        return None
    whole = (known == known.round()).all()
    binary = np.isin(known, (0, 1)).all()
    if width == 1:
        # -1 marks a missing label, or the negative class.
        return "binary" if np.isin(known, (-1, 0, 1)).all() else "values"
    if not per_output:
        return "classes" if whole and known.max() < width else None
    if not binary:
        return "values"
    one_hot = labels.size >= _MANY * width and (labels.sum(axis=-1) == 1).all()
    return "classes" if one_hot else "binary"
