"""What a surrogate returns."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np

from surrograph._arrays import Bools, Floats, Ints
from surrograph._samplers import Design

Contrasts = Any
"""A scipy CSR array with a row per linear combination and a column per coefficient."""


class Errors(Protocol):
    """Sampling error, for surrogates with too many coefficients for a covariance matrix."""

    def variance(self, contrasts: Contrasts) -> Floats:
        """The variance of each contrast: contrasts by outputs."""
        ...

    def covariance(self, contrasts: Contrasts, column: int) -> Floats:
        """The covariance matrix of a few contrasts, for one output."""
        ...


@dataclass(frozen=True, eq=False)
class Estimates:
    """A surrogate's coefficients and, if it has inference, their sampling error.

    Give `covariance` or `errors`, or `exact=True`; with none of them the tables have empty
    intervals and p-values.

    Examples
    --------
    >>> sg.Estimates(np.array([[2.0], [-1.0]])).coef.shape
    (2, 1)
    """

    coef: Floats
    """Players by outputs, followed by a row for each of `pairs`."""
    intercept: Floats | None = None
    """Per output."""
    _: KW_ONLY
    covariance: Floats | None = None
    """Outputs by coefficients by coefficients."""
    errors: Errors | None = None
    tail_errors: Errors | None = None
    """More cautious errors for q-values and joint tests, where those of `errors` mislead."""
    exact: bool = False
    """Whether the coefficients are free of sampling error."""
    coef_penalized: Floats | None = None
    """Shrunken coefficients, shown beside `coef`."""
    r2: Floats | None = None
    """Out-of-sample fit per output. Left out, it is measured by fitting again without some rows."""
    pairs: Ints | None = None
    """The two players of each interaction term."""
    method: str = ""
    """A short phrase for the summary."""
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    resolution: Floats | None = None
    """Set by the core: effects this small are the model's rounding."""
    constant: Bools | None = None
    """Set by the core: the outputs that no sample moved."""
    floor: Floats | None = None
    """Set by the core: per output, the error that allows for an event that no sample showed."""
    skew: Floats | None = None
    """Set by the core: per output, the estimates' skewness, if events stay rare despite a tilt."""

    def __post_init__(self) -> None:
        coef = _by_output(self.coef)
        fields: dict[str, Any] = {"coef": coef}
        if self.coef_penalized is not None:
            fields["coef_penalized"] = _by_output(self.coef_penalized)
        for name in ("intercept", "r2"):
            if (value := getattr(self, name)) is not None:
                fields[name] = np.asarray(value, dtype=float).reshape(-1)
        for name in ("notes", "warnings"):
            value = getattr(self, name)
            fields[name] = (value,) if isinstance(value, str) else tuple(value)
        if self.pairs is not None:
            fields["pairs"] = np.asarray(self.pairs, dtype=np.int64).reshape(-1, 2)
        if self.covariance is not None:
            matrices = np.asarray(self.covariance, dtype=float)
            matrices = matrices[None] if matrices.ndim == 2 else matrices
            wanted = (coef.shape[1], len(coef), len(coef))
            if matrices.shape != wanted:
                raise ValueError(
                    f"covariance must be outputs by coefficients by coefficients, {wanted}, "
                    f"but has shape {np.shape(self.covariance)}."
                )
            fields |= {"covariance": matrices, "errors": _Matrices(matrices)}
        vars(self).update(fields)


@runtime_checkable
class Surrogate(Protocol):
    """Anything that estimates the players' effects.

    Examples
    --------
    >>> class Zero:
    ...     def fit(self, design, outputs):
    ...         return sg.Estimates(np.zeros((design.n_players, outputs.shape[1])))
    >>> sg.explain(sum, sg.Graph([[1], [0]]), node=0, surrogate=Zero()).edges["coef"].tolist()
    [0.0]
    """

    def fit(self, design: Design, outputs: Floats) -> Estimates:
        """Estimates from `outputs`, which is samples by outputs."""
        ...


def quadratic_forms(contrasts: Contrasts, matrices: Floats) -> Floats:
    """c'Mc for each contrast c and each of `matrices`."""
    q = contrasts.shape[0]
    rows = np.repeat(np.arange(q), np.diff(contrasts.indptr))
    terms = [(contrasts @ matrix)[rows, contrasts.indices] * contrasts.data for matrix in matrices]
    return np.column_stack([np.bincount(rows, term, q) for term in terms])


def _by_output(values: Any) -> Floats:
    array = np.asarray(values, dtype=float)
    if array.ndim not in (1, 2):
        raise ValueError(f"Coefficients must be players by outputs, but have shape {array.shape}.")
    return array[:, None] if array.ndim == 1 else array


@dataclass(frozen=True, eq=False)
class _Matrices:
    matrices: Floats

    def variance(self, contrasts: Contrasts) -> Floats:
        return np.maximum(quadratic_forms(contrasts, self.matrices), 0)

    def covariance(self, contrasts: Contrasts, column: int) -> Floats:
        return contrasts @ (contrasts @ self.matrices[column]).T
