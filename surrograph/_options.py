"""Every option of `explain`, with its default and its check."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from surrograph._errors import unknown
from surrograph._inference import check_correction

RETURNS = ("logits", "log_probs", "probs", "multilabel_logits", "multilabel_probs", "values")
SHORTCUTS = ("fuse", "crop", "stack")
BY_EFFECT = ("magnitude", "support")
"""The rankings in which importance only repeats the effect."""
CHOICES = {
    "returns": (None, *RETURNS),
    "check": ("auto", "each"),
    "directions": ("separate", "joint"),
    "scale": ("auto", "probability", "margin", "raw"),
    "rank_by": ("auto", *BY_EFFECT),
}
_LEAST_COUNTS = {"hops": 0, "n_samples": 2, "batch_size": 1, "n_features": 1}

# Changing one of these needs a new adapter.
SETUP = (
    "forward",
    "transform",
    "inputs",
    "node_names",
    "node_labels",
    "feature_baseline",
    "background",
    "feature_names",
    "n_features",
)
# These need no model, so `refit` can change them.
ANALYSIS = ("surrogate", "output", "scale", "rank_by", "confidence", "correction", "min_effect")
# These change how the work is done, and never its result beyond rounding.
EFFORT = ("batch_size", "memory", "time_limit", "progress", "check")


@dataclass(frozen=True)
class Options:
    """The options of `explain`, as a plugin gets them.

    Parameters
    ----------
    forward
        How to call the model: `forward(model, graph)`, plus `pairs` for links. By default it is
        read from the model's signature. If it reads other nodes' rows, their edges play too.
    transform
        What prepares a graph for the model, such as PyG's or DGL's transforms. Pass the graph as it
        was before. It runs on every sample, so that what it makes from the edges follows them.
        It may add nodes only where a whole graph is explained.
    inputs
        The graph's attributes that the model gets; as a dict, with each one's kind: "node", "edge",
        "graph", or "index" for ids of nodes, which are then never removed. By default the kinds
        come from the shapes or, in doubt, from which reading survives a shuffle of the graph.
    returns
        What the model's outputs are. By default inferred, and "values" for a function. They are
        probabilities if their rows sum to one or come out of a sigmoid, and logits if the graph's
        labels call for that.
    node_names
        A unique name per node, for targets and tables: a list, a dict by node type, the name of an
        attribute, or a function of the graph.
    node_labels
        Likewise a label per node, such as an element or a word, which may repeat.
    remove
        What is switched off. By default edges, and nodes too for a model of whole graphs. With
        both, an edge's effect is scaled by the chance that its two ends survive.
    hops
        How far from the target the players lie. By default the model's message-passing steps, or
        the whole graph where those cannot be found.
    directions
        Whether an edge's two directions have a switch each, or one between them.
    candidates
        The only edges or nodes that may play: ids, pairs or a mask, or a dict of both kinds. They
        must also lie within `hops`.
    groups
        Sets that switch together, by name: a list of edges, or {"nodes": ..., "edges": ...}. They
        may overlap. The members share their group's effect.
    feature_names
        A name per feature column; in a dict by node type, edge type or attribute for several sets.
    feature_groups
        Features that switch together, by name.
    feature_baseline
        What replaces a removed feature. By default its mean over `background`, or an integer
        feature's commonest value; for a whole graph with no `background`, 0.
    background
        Your data, whose means are the baselines of features and attributes: a graph, many graphs,
        a table of features, or a dict of tables by type. By default the graph itself.
    n_features
        For a function, the length of its `feature_mask`.
    empty_value
        The raw output of a graph with no node left. By default the model's own answer, or if it has
        none, f(a) + f(b) - f(a, b) over pairs of unlinked nodes. That is the offset of a model that
        sums or averages its nodes.
    sampler
        "poisson", "poisson-count", "shapley", a plugin's, or an object. By default independent
        deletions for the effects, and flips of single players for importance.
    rate
        The share of players that go in the samples that define an effect; 0.2 by default.
    n_samples
        How many graphs to put to the model; with `precision`, the most. By default it grows with
        the players, to at most 10,000, or 200,000 with `precision`.
    precision
        Sample until every effect's interval is at most this wide.
    rng
        A seed, or a numpy Generator.
    surrogate
        "auto", "ols", "ridge", "lasso", "interactions", a plugin's, an object, or a scikit-learn
        linear estimator.
    output
        Which output to explain, or "all". By default the predicted class.
    versus
        Another class, or for a link another link. The gap between the two logits is explained.
    class_names
        A name for each output, as a list or a dict by number; for a single logit, the names of
        its two classes.
    scale
        What effects are measured in. By default a classifier's probability, or else the raw output.
    rank_by
        What `importance` is. By default how much the answer depends on the player, or with a named
        sampler, the effect's size. It never changes the samples.
    confidence
        The level of the intervals.
    correction
        How q-values are made: a method of statsmodels' `multipletests`, or "none".
    min_effect
        The smallest effect of interest, which p-values test against.
    shortcuts
        Which faster ways to the model's outputs may be tried; False for none.
    check
        "each" also checks the shortcuts that a recording proves, for every target.
    batch_size
        Samples per call of the model. By default as many as `memory` allows. A batch that runs out
        of memory is halved.
    memory
        Bytes for the work, beyond the model, the graph and the results.
    time_limit
        Seconds for one target's samples, or None.
    progress
        Whether to show a bar. By default once the work has taken 2 seconds.

    Examples
    --------
    >>> from surrograph.extend import Options
    >>> Options().updated({"hops": 2}).hops
    2
    """

    forward: Callable[..., Any] | None = None
    inputs: Any = None
    returns: str | None = None
    node_names: Any = None
    node_labels: Any = None

    remove: Any = None
    hops: int | None = None
    directions: str = "separate"
    candidates: Any = None
    groups: Mapping[Any, Any] | None = None
    feature_names: Any = None
    feature_groups: Mapping[Any, Any] | None = None
    feature_baseline: Any = None
    n_features: int | None = None
    empty_value: Any = None

    sampler: Any = "auto"
    rate: float | None = None
    n_samples: int | None = None
    precision: float | None = None
    rng: Any = None

    surrogate: Any = "auto"
    output: Any = None
    scale: str = "auto"
    rank_by: str = "auto"
    confidence: float = 0.95
    correction: str = "fdr_bh"
    min_effect: float = 0.0

    shortcuts: Any = SHORTCUTS
    check: str = "auto"
    batch_size: int | None = None
    memory: float = 512e6
    time_limit: float | None = 3600.0
    progress: bool | None = None
    background: Any = None
    transform: Callable[[Any], Any] | None = None
    versus: Any = None
    class_names: Any = None

    @property
    def plain_sampler(self) -> Any:
        """The sampler where the default design does not serve."""
        return "poisson" if self.sampler == "auto" else self.sampler

    def updated(self, changes: Mapping[str, Any]) -> Options:
        """A checked copy with `changes`."""
        if not changes:
            return self
        for name in changes:
            if name not in NAMES:
                close = difflib.get_close_matches(name, NAMES, 1)
                hint = f" Did you mean {close[0]!r}?" if close else ""
                raise TypeError(f"Unknown option {name!r}.{hint} The options: {', '.join(NAMES)}.")
        return replace(self, **{name: _checked(name, value) for name, value in changes.items()})

    def changed(self) -> dict[str, Any]:
        """The options that shape the result and are not at their defaults, but for the seed."""
        pairs = ((name, value, getattr(Options, name)) for name, value in vars(self).items())
        return {
            name: value
            for name, value, default in pairs
            if name not in (*EFFORT, "rng")
            and not (type(value) is type(default) and value == default)
        }


NAMES = tuple(field.name for field in fields(Options))


def _checked(name: str, value: Any) -> Any:
    if name in CHOICES and value not in CHOICES[name]:
        raise unknown(f"{name}=", value, filter(None, CHOICES[name]))
    if value is None and (getattr(Options, name) is None or name == "time_limit"):
        return None
    if name in _LEAST_COUNTS:
        return whole_number(name, value, _LEAST_COUNTS[name])
    if name in ("rate", "confidence"):
        return real_number(name, value, lambda v: 0 < v < 1, "between 0 and 1, both left out")
    if name in ("precision", "memory", "time_limit"):
        return real_number(name, value, lambda v: v > 0, "a number above 0")
    if name == "min_effect":
        return real_number(name, value, lambda v: v >= 0, "a number, 0 or more")
    if name == "output" and not (isinstance(value, str) and value == "all"):
        return whole_number("output, unless it is 'all',", value, 0)
    if name == "versus":
        value = value.tolist() if hasattr(value, "tolist") else value
        if isinstance(value, list | tuple):
            return tuple(value)
        return whole_number("versus, unless it is a link,", value, 0)
    if name == "class_names" and not isinstance(value, Mapping):
        return [value] if isinstance(value, str) else [str(each) for each in value]
    if name == "remove":
        if not len(value):
            raise ValueError("remove= needs at least one of 'edges', 'nodes' and 'features'.")
        return _several(name, value, ("edges", "nodes", "features"))
    if name == "shortcuts":
        return SHORTCUTS if value is True else _several(name, value or (), SHORTCUTS)
    if name == "surrogate" and value is None:
        return "auto"
    if name == "correction":
        check_correction(value)
    if name in ("groups", "feature_groups") and not isinstance(value, Mapping):
        raise TypeError(f"{name}= is a dict from each group's name to its members.")
    if name == "forward" and not callable(value):
        raise TypeError("forward= is a function: forward(model, graph), plus pairs for links.")
    if name == "transform" and not callable(value):
        raise TypeError(
            "transform= is a function from a graph to a graph. Join several with your "
            "framework's Compose."
        )
    return value


def seed_of(rng: Any) -> int:
    """One number that stands for `rng`, so that it can be recorded and sent to workers.

    Examples
    --------
    >>> from surrograph.extend import seed_of
    >>> seed_of(7)
    7
    """
    if isinstance(rng, Integral) and int(rng) >= 0:
        return int(rng)
    try:
        return int(np.random.default_rng(rng).integers(2**32))
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"rng must be a whole number, 0 or more, or a numpy Generator; got {rng!r}."
        ) from error


def whole_number(name: str, value: Any, least: int) -> int:
    if hasattr(value, "item") and getattr(value, "ndim", 0) == 0:
        value = value.item()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, {least} or more; got {value!r}.")
    return int(value)


def real_number(name: str, value: Any, allowed: Callable[[float], bool], wanted: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not allowed(float(value)):
        raise ValueError(f"{name} must be {wanted}; got {value!r}.")
    return float(value)


def _several(name: str, value: Any, choices: tuple[str, ...]) -> tuple[str, ...]:
    given = [value] if isinstance(value, str) else list(value)
    for item in given:
        if item not in choices:
            raise unknown(f"{name}=", item, choices)
    return tuple(choice for choice in choices if choice in given)
