"""Users' own surrogates."""

import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np

from surrograph._arrays import Floats
from surrograph._samplers import Design
from surrograph._surrogates.estimates import Estimates, Surrogate
from surrograph._surrogates.regression import MAX_ENTRIES


def as_surrogate(candidate: object) -> Surrogate:
    """`candidate` if it is a surrogate, or a wrapper if it is a scikit-learn estimator."""
    if isinstance(candidate, type):
        raise TypeError(f"surrogate= needs an object, not a class: try {candidate.__name__}().")
    if all(hasattr(candidate, name) for name in ("get_params", "fit", "predict")):
        from sklearn.base import clone

        return ScikitLearn(clone(candidate))
    if isinstance(candidate, Surrogate):
        return candidate
    raise TypeError(
        "surrogate= takes a name, a scikit-learn linear estimator, or an object with "
        f"fit(design, outputs); got {type(candidate).__name__}."
    )


@dataclass(frozen=True)
class ScikitLearn:
    """A scikit-learn linear estimator, fitted afresh to each output. It gives no inference."""

    estimator: Any

    def check(self, design: Design) -> None:
        """Refuse a design before the model is run on it."""
        name = type(self.estimator).__name__
        if (entries := design.n_samples * design.n_players) > MAX_ENTRIES:
            raise ValueError(
                f"{name} needs the masks unpacked, which takes {entries * 8 / 1e9:.1f} GB. "
                "Use surrogate='auto' or 'lasso', or fewer players (candidates=, hops=)."
            )
        takes = inspect.signature(self.estimator.fit).parameters
        if design.weights is not None and "sample_weight" not in takes:
            raise ValueError(
                f"These samples are weighted, and {name}.fit takes no sample_weight. To sample a "
                "small neighbourhood instead of enumerating it, use sampler=Poisson(exact=False)."
            )

    def fit(self, design: Design, outputs: Floats) -> Estimates:
        from sklearn.base import clone

        self.check(design)
        name, x, extra = type(self.estimator).__name__, design.masks.astype(float), {}
        if design.weights is not None:
            extra["sample_weight"] = design.weights / design.weights.mean()
        fits = [clone(self.estimator).fit(x, y, **extra) for y in outputs.T]
        if not hasattr(fits[0], "coef_"):
            raise TypeError(f"A surrogate must be linear, but a fitted {name} has no coef_.")
        return Estimates(
            np.column_stack([np.ravel(fit.coef_) for fit in fits]),
            np.hstack([getattr(fit, "intercept_", 0.0) for fit in fits]),
            method=f"scikit-learn's {name}",
        )
