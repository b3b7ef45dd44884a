"""The errors and warnings that callers may want to catch by kind.

Bad arguments raise plain `ValueError` or `TypeError`.
"""

from collections.abc import Callable, Iterable
from typing import TypeVar

_T = TypeVar("_T")


class ModelError(ValueError):
    """The model could not be called, or gave an answer that cannot be explained.

    Examples
    --------
    >>> sg.explain(lambda kept: "high", sg.Graph([[1], [0]]), node=0)
    Traceback (most recent call last):
    surrograph._errors.ModelError: predict must return numbers; got str.
    """


class SurrographWarning(UserWarning):
    """The base of all our warnings.

    Examples
    --------
    >>> import warnings
    >>> warnings.simplefilter("ignore", sg.SurrographWarning)
    """


class StatisticsWarning(SurrographWarning):
    """The numbers need care: no effect at all, a poor fit, or inference that does not hold.

    Examples
    --------
    >>> import warnings
    >>> warnings.simplefilter("error", sg.StatisticsWarning)
    """


def unknown(what: str, given: object, choices: Iterable[object]) -> ValueError:
    """The error for a name that is not among `choices`.

    Examples
    --------
    >>> from surrograph.extend import unknown
    >>> raise unknown("colour", "rde", ["red", "blue"])
    Traceback (most recent call last):
    ValueError: Unknown colour 'rde'...
    """
    listed = ", ".join(repr(choice) for choice in choices)
    return ValueError(f"Unknown {what} {given!r}. The choices are: {listed}.")


def if_model_allows(call: Callable[[], _T]) -> _T | None:
    """What `call` returns, or None if it raises.

    This is for calls that give the user's model a graph that it was never written for, such as a
    crop, a stack or an empty graph. It may then fail in any way.
    """
    try:
        return call()
    except Exception:
        return None
