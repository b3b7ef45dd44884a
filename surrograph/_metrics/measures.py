"""The formulas: fidelity in its forms, agreement with a ground truth, and stability."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from surrograph._arrays import Bools, Floats, Ints
from surrograph._selection.edge_sets import EdgeSets


def fidelities(edge_sets: EdgeSets, kept: Floats, deleted: Floats, label: Any) -> dict[str, float]:
    """From the raw outputs with only a subgraph and without it, averaged over their rows."""
    readout, sides = edge_sets.readout, {"fid_plus": deleted, "fid_minus": kept}
    forms: dict[str, Any] = {"fidelity": edge_sets.change(kept)}
    if not readout.classifier:
        forms |= {name: edge_sets.change(raw) for name, raw in sides.items()}
        if label is not None:
            for name, raw in sides.items():
                miss = np.abs(edge_sets.values(raw) - label)
                forms[f"phenomenon_{name}"] = np.abs(miss - abs(edge_sets.value - label))
        return {name: float(values.mean()) for name, values in forms.items()}

    forms |= {name: edge_sets.relabelled(raw) for name, raw in sides.items()}
    forms |= {f"{name}_prob": edge_sets.change(raw) for name, raw in sides.items()}
    if label is not None:
        column = int(label if readout.exclusive(kept) else readout.output)
        for name, raw in sides.items():
            right = readout.labels(raw) == label
            forms[f"phenomenon_{name}"] = right != (edge_sets.label == label)
        for name, raw in sides.items():
            moved = readout.probabilities(raw) - readout.probabilities(edge_sets.intact)
            forms[f"phenomenon_{name}_prob"] = np.abs(moved[:, column])
        forms["fidelity"] = forms["phenomenon_fid_minus_prob"]
    return {name: float(values.mean()) for name, values in forms.items()}


def characterization(plus: Floats, minus: Floats) -> Floats:
    """The harmonic mean of fidelity+ and 1 - fidelity-."""
    total = plus + 1 - minus
    return np.divide(2 * plus * (1 - minus), total, out=np.zeros(len(total)), where=total > 0)


def auc(scores: Floats, truth: Bools) -> float:
    """The chance that a true edge outranks a false one, with ties as a half. NaN without both."""
    n_true, n_false = int(truth.sum()), int((~truth).sum())
    if not n_true or not n_false:
        return np.nan
    # scikit-learn's roc_auc_score takes over 15 times as long on the short arrays of one target.
    ranks = pd.Series(scores).rank().to_numpy()
    return float((ranks[truth].sum() - n_true * (n_true + 1) / 2) / (n_true * n_false))


def agreement(sets: Ints, truth: Bools) -> dict[str, float]:
    hits = float(truth[sets].sum(axis=1).mean())
    size, n_true = sets.shape[1], int(truth.sum())
    return {
        "accuracy": hits / size if size and n_true else np.nan,
        "recall": hits / n_true if n_true else np.nan,
    }


def stability(sets: Sequence[Ints] | Ints) -> float:
    """The mean Jaccard index over all pairs of sets."""
    pairs = combinations([set(ranks.tolist()) for ranks in sets], 2)
    overlaps = [len(a & b) / len(a | b) if a or b else 1.0 for a, b in pairs]
    return float(np.mean(overlaps)) if overlaps else np.nan
