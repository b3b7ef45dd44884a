"""From a model's raw outputs to the numbers that are explained."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from scipy.special import expit

from surrograph._arrays import Floats, Ints

OWN_NUMBERS = (
    "To take the outputs for logits would be a guess, so the model's own numbers are explained. "
    "For probabilities, pass returns='logits' or 'multilabel_logits'; else returns='values'."
)
# So many graphs whose labels all suggest the same reading are no accident.
_MANY_GRAPHS = 8


@dataclass(frozen=True)
class Versus:
    """The two sides of a contrast, whose one raw output is the gap between their logits."""

    returns: str
    """What the model's own outputs are."""
    output: int
    rival: Any
    """Another output, or another link as a tuple."""


@dataclass(frozen=True)
class Readout:
    """What the raw outputs are, and which of them is explained on which scale.

    Methods take samples x outputs. A single logit or probability is that of the positive class.
    """

    returns: str
    scale: str
    output: int | Literal["all"]
    # The relative rounding error of the model's arithmetic.
    eps: float
    class_names: tuple[str, ...] | None = None
    """One for each output; or for a single logit, those of the negative and the positive class."""
    versus: Versus | None = None

    def resolved(self, prediction: Floats) -> Readout:
        """With the defaults filled in from the raw output on the whole graph, and checked."""
        returns, scale, output, eps = self.returns, self.scale, self.output, self.eps
        if returns.endswith("probs") and returns != "log_probs":
            if prediction.min() < 0 or prediction.max() > 1 + 100 * eps:
                raise ValueError(
                    f"returns={returns!r}, but the model gave values outside 0 to 1. "
                    "Try returns='logits' or 'values'."
                )
            if len(prediction) > 1 and abs(prediction.sum() - 1) > max(1e-3, 10 * eps):
                returns = "multilabel_probs"
        if returns == "log_probs" and prediction.max() > 100 * eps:
            raise ValueError("returns='log_probs', but the model gave positive values.")
        if scale == "auto":
            of_classifier = "margin" if self.versus else "probability"
            scale = "raw" if returns == "values" else of_classifier
        if returns == "values" and scale != "raw":
            raise ValueError(
                f"scale={scale!r} needs a classifier, but the outputs are read as plain values. "
                "Pass returns='logits', 'log_probs' or 'probs'."
            )
        if output is None:
            output = int(prediction.argmax())
        elif output != "all" and output >= len(prediction):
            raise ValueError(
                f"output={output} is out of range: the model's outputs are 0 to "
                f"{len(prediction) - 1}."
            )
        return replace(self, returns=returns, scale=scale, output=output)

    def named(self, class_names: Any, n_outputs: int) -> Readout:
        """With the names in a list, or in a dict by output. None leaves them as they are."""
        if class_names is None or self.versus:
            return self
        if isinstance(class_names, Mapping):
            outputs = range(max(n_outputs, max(class_names, default=0) + 1))
            class_names = [class_names.get(output, f"class {output}") for output in outputs]
        listed = [class_names] if isinstance(class_names, str) else class_names
        names = tuple(" ".join(str(name).split()) for name in listed)
        # One logit stands for two classes.
        if len(names) != n_outputs and (n_outputs, len(names)) != (1, 2):
            raise ValueError(f"class_names has {len(names)} entries for {n_outputs} outputs.")
        return replace(self, class_names=names)

    def name_of_label(self, label: int, prediction: Floats) -> str:
        """One of `labels` in words, such as "class 3" or "fraud"."""
        names = self.class_names
        if names is None:
            return f"class {label}"
        if self.exclusive(prediction[None]) or len(names) > len(prediction):
            return names[label]
        name = names[int(self.single(prediction).output)]
        return name if label else f"not {name}"

    @classmethod
    def of_consensus(cls, readouts: Sequence[Readout], prediction: Floats) -> Readout:
        """How to read what `consensus` gives."""
        first, returns = readouts[0], "values"
        if first.classifier:
            separate = len(prediction) > 1 and not first.exclusive(prediction[None])
            returns = "multilabel_probs" if separate else "probs"
        return replace(first, returns=returns, eps=max(readout.eps for readout in readouts))

    @property
    def classifier(self) -> bool:
        return self.returns != "values"

    @property
    def reads_probability(self) -> bool:
        returns_them = self.returns in ("probs", "multilabel_probs")
        return self.scale == "probability" or (self.scale == "raw" and returns_them)

    def exclusive(self, raw: Floats) -> bool:
        """Whether the outputs are classes of which exactly one holds."""
        return raw.shape[1] > 1 and self.returns in ("logits", "log_probs", "probs")

    def columns(self, raw: Floats) -> Ints:
        """Which outputs are explained."""
        return np.arange(raw.shape[1]) if self.output == "all" else np.array([self.output])

    def values(self, raw: Floats) -> Floats:
        """The explained outputs: one column, or all."""
        columns = self.columns(raw)
        if self.scale == "raw":
            return raw[:, columns]
        if self.scale == "probability":
            return self.probabilities(raw)[:, columns]
        logits = self.logits(raw)
        if not self.exclusive(raw):
            return logits[:, columns]
        margins = logits[:, columns]
        for margin, column in zip(margins.T, columns, strict=True):
            others = np.delete(np.ascontiguousarray(logits.T), column, axis=0)
            top = others.max(axis=0)
            margin -= top + np.log(np.exp(others - top).sum(axis=0))
        return margins

    def read(self, raw: Floats) -> tuple[Floats, Floats]:
        """`values`, and how much of each column's variation may be mere rounding."""
        values = self.values(raw)
        noise = 4 * self.eps * np.abs(values).max(axis=0, initial=0)
        # Classes are computed together, so each is as noisy as the largest. Values may have units.
        shared = np.full(len(noise), 4 * self.eps * np.abs(raw).max(initial=0))
        if not self.classifier or self.returns in ("probs", "multilabel_probs"):
            return values, noise
        if self.scale != "probability":
            return values, shared
        # A saturated probability is computed here, in float64, and keeps its tiny effects.
        slope = (values * (1 - values)).max(axis=0, initial=0)
        return values, shared * slope + noise * np.finfo(np.float64).eps / self.eps

    def probabilities(self, raw: Floats) -> Floats:
        if self.returns in ("probs", "multilabel_probs"):
            return raw
        if not self.exclusive(raw):
            return np.exp(raw) if self.returns == "log_probs" else expit(raw)
        # Reductions along a short last axis are slow, so classes go first.
        scores = np.ascontiguousarray(raw.T)
        scores = np.exp(scores - scores.max(axis=0))
        return (scores / scores.sum(axis=0)).T

    def centred(self, raw: Floats) -> Floats:
        """All outputs, as logits less their mean where only differences count."""
        logits = self.logits(raw)
        return logits - logits.mean(axis=1, keepdims=True) if self.exclusive(raw) else logits

    def labels(self, raw: Floats) -> Ints:
        """The predicted class or, without exclusive classes, whether the output is over a half."""
        if self.exclusive(raw):
            return raw.argmax(axis=1)
        output = int(self.single(raw[0]).output)
        return (self.probabilities(raw)[:, output] > 0.5).astype(np.int64)

    def single(self, prediction: Floats) -> Readout:
        """This readout for one output: under "all", the predicted one."""
        return replace(self, output=int(prediction.argmax())) if self.output == "all" else self

    def logits(self, raw: Floats) -> Floats:
        """All outputs as logits. Plain values stay as they are."""
        if self.returns in ("logits", "multilabel_logits", "values"):
            return raw
        # A probability rounded to 0 or 1 has no logit; it gets the nearest that could be told.
        tiny = float(np.finfo(np.float32 if self.eps > 1e-10 else np.float64).tiny)
        logs = raw if self.returns == "log_probs" else np.log(np.maximum(raw, tiny))
        if self.exclusive(raw):
            return logs
        return logs - np.log(np.maximum(-np.expm1(logs), self.eps / 4))


def proven_returns(readings: Sequence[tuple[str, bool]]) -> str | None:
    """What one model's outputs are; None if that is not shown, and its own numbers must do.

    Each reading is an adapter's for one graph, and says whether it is a guess.
    """
    certain = Counter(returns for returns, guessed in readings if not guessed)
    if "values" in certain:  # one measurement of 0.3 outweighs many of 0 or 1
        return "values"
    if certain:
        return certain.most_common(1)[0][0]
    guesses = {returns for returns, _ in readings}
    if len(readings) < _MANY_GRAPHS or "values" in guesses:
        return None
    # Labels that exclude each other in some graphs only are separate ones.
    return "multilabel_logits" if "multilabel_logits" in guesses else min(guesses)


def consensus(readouts: Sequence[Readout], raws: Sequence[Floats]) -> Floats:
    """Several models' raw outputs as one: their mean probabilities, or their mean values."""
    pairs = zip(readouts, raws, strict=True)
    return np.mean([r.probabilities(raw) if r.classifier else raw for r, raw in pairs], axis=0)


def quantity_of(readout: Readout, n_outputs: int, of_link: bool) -> str:
    """What is explained, such as "probability of class 3"."""
    names, kind = readout.class_names, "probability" if readout.reads_probability else "log-odds"
    if names and readout.versus:
        rival, name = names
        if readout.classifier:
            return f"{kind} of {name} rather than {rival}"
        return f"lead of {name} over {rival}"
    if names:
        name = names[-1 if n_outputs == 1 else int(readout.output)]
        if not readout.classifier:
            return name
        return f"{'raw output' if readout.scale == 'raw' else kind} of {name}"
    if readout.scale == "raw":
        return f"raw output {readout.output}" if n_outputs > 1 else "raw output"
    if n_outputs == 1:
        return f"{kind} of the {'link' if of_link else 'positive class'}"
    noun = "label" if readout.returns.startswith("multilabel") else "class"
    return f"{kind} of {noun} {readout.output}"
