"""What a model's outputs are, going by their values, the labels and how they were computed."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logsumexp

from surrograph_torch.arrays import Floats, Outputs

Labels = NDArray[Any]

# This many labels that share a pattern are no accident.
_MANY_LABELS = 8
# One label cannot tell a classifier from an encoder, but no embedding is as narrow as this.
_FEW_CLASSES = 10

_VALUES, _UNKNOWN = ("values", False), ("values", True)


def infer_returns(
    outputs: Outputs,
    eps: float,
    labels: Labels | None,
    *,
    scores_pairs: bool,
    left_a_sigmoid: Callable[[], bool],
    are_scores: Callable[[], bool],
) -> tuple[str, bool]:
    """What the outputs (rows x outputs) are, and whether that is only a guess.

    `labels` has a row per node, pair or graph. The two functions say whether the outputs came
    straight out of a sigmoid or softmax, and whether the weights reach them past any such step.
    """
    slack = 1e-4 if eps < 1e-6 else 2e-2
    finite = outputs[np.isfinite(outputs).all(axis=1)].astype(np.float64)
    width = finite.shape[1]
    like_probs, like_logs = finite.min() >= 0 and finite.max() <= 1, finite.max() <= 0
    if width > 1 and like_probs and np.abs(finite.sum(axis=1) - 1).max() <= slack:
        return "probs", False
    if width > 1 and like_logs and np.abs(logsumexp(finite, axis=1)).max() <= slack:
        return "log_probs", False

    called_for = _called_for_by(labels, width, scores_pairs)
    if called_for == _VALUES:
        return _VALUES
    if like_probs and left_a_sigmoid():
        return ("probs" if width == 1 else "multilabel_probs"), False
    if called_for == _UNKNOWN or _fit_the_labels_themselves(outputs, labels):
        return _UNKNOWN
    # A mean of sigmoids, or a log-sigmoid, has the labels of a classifier too.
    if (like_probs or like_logs) and not are_scores():
        return _UNKNOWN
    return called_for


def label_widths(labels: Any) -> set[int]:
    """The numbers of outputs that these labels call for; none if they do not tell."""
    if not (known := _known(labels)).size:
        return set()
    if labels.shape[1] > 1:
        return {labels.shape[1]}
    if (known != known.round()).any():
        return {1}
    if known.size < _MANY_LABELS:
        return set()
    return {1, 2} if known.max() <= 1 else {int(known.max()) + 1}


def _known(labels: Any) -> Floats:
    if labels is None or labels.dtype.kind not in "fiub":
        return np.empty(0)
    return labels[np.isfinite(labels)].astype(np.float64)


def _called_for_by(labels: Any, width: int, scores_pairs: bool) -> tuple[str, bool]:
    """What raw outputs are if trained on these labels, and whether the labels could mislead."""
    if not (known := _known(labels)).size:
        return _UNKNOWN
    n_rows, n_columns = labels.shape
    rows_sum_to_one = known.min() >= 0 and np.allclose(labels.sum(axis=1), 1, atol=1e-3)
    if n_columns == width > 1 and rows_sum_to_one:
        return "logits", n_rows < _MANY_LABELS
    if (known != known.round()).any():
        return _VALUES

    few = known.size < _MANY_LABELS
    if n_columns == 1 < width:
        n_classes = known.max() + 1
        if n_classes == width or (few and n_classes < width <= _FEW_CLASSES):
            # A measurement may happen to be a whole number, but is not stored as one.
            return "logits", few and labels.dtype.kind == "f"
        return _UNKNOWN

    # -1 marks a missing label, or the negative class.
    if not np.isin(known, (-1, 0, 1)).all():
        return _VALUES
    if n_columns != width:
        return _UNKNOWN
    # A split of links may list the positive ones alone.
    varied = known.min() < known.max() or scores_pairs
    # Counts are seldom left open, as the tasks of a multi-label set are.
    may_be_counts = few and not scores_pairs and known.size == labels.size
    return ("logits" if width == 1 else "multilabel_logits"), may_be_counts or not varied


def _fit_the_labels_themselves(outputs: Outputs, labels: Any) -> bool:
    """Whether the model regresses on its 0/1 labels, so that a sigmoid would spoil its fit."""
    if outputs.shape != labels.shape or len(labels) < _MANY_LABELS:
        return False
    usable = np.isfinite(outputs) & np.isin(labels, (0, 1))
    if not usable.any():
        return False
    raw, truth = outputs[usable].astype(np.float64), labels[usable].astype(np.float64)
    error, squashed_error = (np.square(fit - truth).mean() for fit in (raw, expit(raw)))
    return bool(error < min(squashed_error, truth.var()) / 2)
