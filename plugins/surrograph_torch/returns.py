"""What a model's outputs are, going by their values, the labels and the last operation."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import logsumexp

# This many numbers that share a pattern are no accident.
_MANY = 20


def infer_returns(
    outputs: Any, eps: float, labels: Any, link: bool, squashed: Callable[[], bool | None]
) -> tuple[str, bool]:
    """What the outputs (rows x outputs) are, and whether that is a guess.

    `labels` has a row per node, pair or graph. `squashed` tells whether the outputs came out of a
    sigmoid or softmax, and gives None where the model's operations are out of sight.
    """
    slack = 1e-4 if eps < 1e-6 else 2e-2
    outputs = outputs[np.isfinite(outputs).all(axis=1)].astype(np.float64)
    width = outputs.shape[1]
    bounded = bool(outputs.min() >= 0 and outputs.max() <= 1)
    if width > 1 and bounded and np.abs(outputs.sum(axis=1) - 1).max() <= slack:
        return "probs", False
    if width > 1 and outputs.max() <= 0 and np.abs(logsumexp(outputs, axis=1)).max() <= slack:
        return "log_probs", False

    kind, unsure = _label_kind(labels, width)
    unsure = bool(unsure)
    if kind == "values":
        return "values", unsure
    separate = "" if width == 1 else "multilabel_"
    seen = squashed() if bounded else False
    if seen:
        return f"{separate}probs", kind == "classes"
    if kind is None:
        return ("logits" if link or width > 1 else "values"), True
    if kind == "binary" and bounded and outputs.size >= _MANY:
        return f"{separate}probs", True
    return ("logits" if kind == "classes" else f"{separate}logits"), unsure or seen is None


def label_width(labels: Any) -> int | None:
    """The number of outputs that these labels call for, if there are enough of them to tell."""
    if labels is None or labels.dtype.kind not in "fiub":
        return None
    if labels.shape[1] > 1:
        return int(labels.shape[1])
    if labels.dtype.kind == "f" and (labels != labels.round()).any():
        return 1
    return int(labels.max()) + 1 if len(labels) >= _MANY else None


def _label_kind(labels: Any, width: int) -> tuple[str | None, bool]:
    """Whether labels are "classes", "binary" or "values", and whether that could be chance."""
    if labels is None or labels.dtype.kind not in "fiub":
        return None, True
    known = labels[np.isfinite(labels)].astype(np.float64)
    if not known.size:
        return None, True
    if (known != known.round()).any():
        soft = labels.shape[1] == width > 1 and np.allclose(labels.sum(axis=1), 1, atol=1e-3)
        if soft and known.min() >= 0:
            return "classes", True
        return "values", width > labels.shape[1]
    # One graph's measurement may just happen to be 0.0 or 1.0.
    few = labels.dtype.kind == "f" and known.size < 4
    if labels.shape[1] == 1 < width:
        spare_outputs = len(labels) >= _MANY and known.max() + 1 < width
        return ("classes", spare_outputs) if known.max() < width else (None, True)
    # -1 marks a missing label, or the negative class.
    if not np.isin(known, (-1, 0, 1)).all() or (few and known.min() < 0):
        return "values", width > labels.shape[1] or np.abs(known).max() <= 1
    if width == 1:
        return "binary", few
    if labels.shape[1] != width:
        return None, True
    if (labels.sum(axis=1) == 1).all():
        return "classes", len(labels) < _MANY
    return "binary", few
