"""Surrogates: from masks and outputs to effects and their errors."""

from collections.abc import Callable

from surrograph._surrogates.auto import Auto
from surrograph._surrogates.estimates import Estimates, Surrogate
from surrograph._surrogates.foreign import as_surrogate
from surrograph._surrogates.interactions import Interactions
from surrograph._surrogates.lasso import Lasso
from surrograph._surrogates.ols import OLS
from surrograph._surrogates.ridge import Ridge

SURROGATES: dict[str, Callable[[], Surrogate]] = {
    "auto": Auto,
    "ols": OLS,
    "ridge": Ridge,
    "lasso": Lasso,
    "interactions": Interactions,
}

__all__ = [
    "OLS",
    "SURROGATES",
    "Auto",
    "Estimates",
    "Interactions",
    "Lasso",
    "Ridge",
    "Surrogate",
    "as_surrogate",
]
