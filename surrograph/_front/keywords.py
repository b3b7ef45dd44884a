"""The options as keywords: typed for an editor, and spelt out for `help()`."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict, TypeVar

from numpy.random import Generator

from surrograph._options import Options
from surrograph._samplers import Sampler

_F = TypeVar("_F", bound=Callable[..., Any])
Kind = Literal["edges", "nodes", "features"]


class Scaling(TypedDict, total=False):
    output: int | Literal["all"] | None
    scale: Literal["auto", "probability", "margin", "raw"]
    confidence: float
    min_effect: float


class Reading(Scaling, total=False):
    """What `refit` can change, beside the surrogate."""

    rank_by: Literal["auto", "magnitude", "support"]
    correction: str


class Asking(Scaling, total=False):
    """What bears on a question that draws no samples."""

    forward: Callable[..., Any] | None
    transform: Callable[[Any], Any] | None
    inputs: Sequence[str] | Mapping[str, str] | None
    returns: (
        Literal["logits", "log_probs", "probs", "multilabel_logits", "multilabel_probs", "values"]
        | None
    )
    node_names: Any
    node_labels: Any
    versus: int | Sequence[Any] | None
    class_names: Sequence[str] | Mapping[int, str] | None
    hops: int | None
    feature_names: Any
    feature_baseline: Any
    background: Any
    empty_value: float | Sequence[float] | None
    shortcuts: bool | str | Sequence[Literal["fuse", "crop", "stack"]]
    batch_size: int | None
    memory: float


class Auditing(TypedDict, total=False):
    """What bears on an audit, beside the Explainer's options that say how to call the model."""

    returns: (
        Literal["logits", "log_probs", "probs", "multilabel_logits", "multilabel_probs", "values"]
        | None
    )
    remove: Kind | Sequence[Kind] | None
    feature_names: Any
    feature_groups: Mapping[Any, Any] | None
    feature_baseline: Any
    background: Any
    n_samples: int | None
    rng: int | Generator | None
    confidence: float
    correction: str
    progress: bool | None


class Keywords(Reading, Asking, total=False):
    """The options of `explain`, for `**options: Unpack[Keywords]`.

    Examples
    --------
    >>> from surrograph.extend import Keywords
    >>> options: Keywords = {"hops": 2, "rng": 0}
    """

    remove: Kind | Sequence[Kind] | None
    directions: Literal["separate", "joint"]
    candidates: Any
    groups: Mapping[Any, Any] | None
    feature_groups: Mapping[Any, Any] | None
    n_features: int | None
    sampler: str | Sampler
    rate: float | None
    n_samples: int | None
    precision: float | None
    rng: int | Generator | None
    surrogate: Any
    check: Literal["auto", "each"]
    time_limit: float | None
    progress: bool | None


def spelt_out(keywords: Any = Keywords) -> Callable[[_F], _F]:
    """Put `keywords` in place of a function's `**options`, in its signature and its docstring.

    Examples
    --------
    >>> import inspect
    >>> from surrograph.extend import spelt_out
    >>> @spelt_out()
    ... def explain_twice(model, **options): ...
    >>> "hops" in inspect.signature(explain_twice).parameters
    True
    """

    def decorate(function: _F) -> _F:
        signature = inspect.signature(function)
        parameters = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        kinds = keywords.__annotations__
        names = [n for n in vars(Options()) if n in kinds and n not in signature.parameters]
        only = inspect.Parameter.KEYWORD_ONLY
        parameters += [
            inspect.Parameter(name, only, default=getattr(Options, name), annotation=kinds[name])
            for name in names
        ]
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        descriptions = dict(
            re.findall(r"^(\w+)\n((?: .*\n)+)", inspect.getdoc(Options) or "", re.MULTILINE)
        )
        section = "".join(f"{name}\n{descriptions.get(name, '')}" for name in names)
        text = inspect.getdoc(function) or ""
        function.__doc__ = text.replace(
            "Examples\n---", f"Other Parameters\n----------------\n{section}\nExamples\n---", 1
        )
        return function

    return decorate
