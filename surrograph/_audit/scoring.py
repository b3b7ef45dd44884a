"""From the models' outputs and the true labels to losses, hits and errors."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import log_expit, log_softmax

from surrograph._arrays import Bools, Floats
from surrograph._results import Readout

_WORST_SHARE = 0.2
"""A regression has no wrong answers, so this share of its largest errors stands for them."""


class Scorer:
    """`task` is "classes" (one holds), "labels" (each holds or not) or "values".

    The loss is the cross-entropy, the mean binary cross-entropy, or the mean squared error. How
    wrong an answer is, is the log-odds of the class that was predicted on the intact graph against
    the true one, the mean log-odds against the labels missed there, or the absolute error.
    """

    def __init__(
        self, labels: Floats, intact: Floats, readouts: Sequence[Readout], is_stated: bool
    ) -> None:
        """`intact` has raw outputs, models x targets x outputs. `returns` may have been stated."""
        n_outputs = intact.shape[-1]
        labels = labels.reshape(len(labels), -1)
        self._readouts = [
            readout if is_stated or readout.classifier else _read_by_labels(readout, labels, raw)
            for readout, raw in zip(readouts, intact, strict=True)
        ]
        first = self._readouts[0]
        self.returns = first.returns
        if not first.classifier:
            self.task = "values"
        elif first.exclusive(intact[0]):
            self.task = "classes"
            if labels.shape[1] == n_outputs and _are_one_hot(labels):
                labels = labels.argmax(axis=1)[:, None].astype(float)
        else:
            self.task = "labels"
        _check_labels(labels, self.task, n_outputs)
        self._labels = labels
        self._intact = self._logits(intact)

    def __call__(self, raw: Floats, targets: slice) -> Floats:
        """The loss, the share that is right, and how wrong it is: 3 x models x targets."""
        scores, labels, intact = self._logits(raw), self._labels[targets], self._intact[:, targets]
        if self.task == "values":
            errors = scores - labels
            no_hits = np.zeros(errors.shape[:2])
            return np.array([(errors**2).mean(axis=-1), no_hits, np.abs(errors).mean(axis=-1)])
        if self.task == "classes":
            logs, true = log_softmax(scores, axis=-1), labels[None].astype(np.int64)
            of_true = np.take_along_axis(logs, true, axis=-1)[..., 0]
            of_predicted = np.take_along_axis(logs, intact.argmax(axis=-1)[..., None], axis=-1)
            is_right = logs.argmax(axis=-1) == true[..., 0]
            return np.array([-of_true, is_right, of_predicted[..., 0] - of_true])
        is_true = labels == 1
        margins = np.where(is_true, scores, -scores)
        was_missed = (intact > 0) != is_true
        against = -(margins * was_missed).sum(axis=-1) / np.maximum(was_missed.sum(axis=-1), 1)
        is_right = (scores > 0) == is_true
        return np.array([-log_expit(margins).mean(axis=-1), is_right.mean(axis=-1), against])

    def is_wrong(self, intact_scores: Floats) -> Bools:
        """Models x targets, from what a call gave for the intact graph."""
        _, right, error = intact_scores
        if self.task != "values":
            return np.asarray(right < 1)
        return np.asarray(error > np.quantile(error, 1 - _WORST_SHARE, axis=-1, keepdims=True))

    def _logits(self, raw: Floats) -> Floats:
        pairs = zip(self._readouts, raw, strict=True)
        return np.array([readout.centred(of_model) for readout, of_model in pairs])


def _read_by_labels(readout: Readout, labels: Floats, raw: Floats) -> Readout:
    """Where the outputs alone did not show a classifier, the labels may."""
    are_probabilities = raw.min() >= 0 and raw.max() <= 1
    one_per_target = labels.shape[1] == 1 or _are_one_hot(labels)
    if raw.shape[1] > 1 and one_per_target:
        sums_to_one = are_probabilities and np.allclose(raw.sum(axis=1), 1, atol=1e-2)
        return replace(readout, returns="probs" if sums_to_one else "logits")
    if np.isin(labels, (0, 1)).all():
        kind = "probs" if are_probabilities else "logits"
        return replace(readout, returns=kind if raw.shape[1] == 1 else f"multilabel_{kind}")
    return readout


def _are_one_hot(labels: Floats) -> bool:
    return bool(np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all())


def _check_labels(labels: Floats, task: str, n_outputs: int) -> None:
    if not np.isfinite(labels).all():
        raise ValueError("labels= has missing values. Leave out the targets that have no label.")
    width = 1 if task == "classes" else n_outputs
    if labels.shape[1] != width:
        raise ValueError(
            f"labels= has {labels.shape[1]} numbers for each target, but outputs that are read as "
            f"{task} need {width}. If they are misread, pass returns=."
        )
    n_classes = n_outputs if task == "classes" else 2
    if task != "values" and not np.isin(labels, np.arange(n_classes)).all():
        raise ValueError(
            f"labels= must be whole numbers from 0 to {n_classes - 1}. Leave out the targets that "
            "have no label, or for a regression pass returns='values'."
        )
