"""Explain a graph neural network's prediction with effects, intervals and p-values."""

from importlib.metadata import version

from surrograph._audit import Audit
from surrograph._edits.reasons import Reasons
from surrograph._edits.what_if import WhatIf
from surrograph._errors import ModelError, StatisticsWarning, SurrographWarning
from surrograph._front.aggregate import aggregate
from surrograph._front.difference import Difference, difference
from surrograph._front.explainer import Explainer, explain
from surrograph._front.explanation import Explanation, load
from surrograph._front.findings import Findings
from surrograph._front.rules import Rules
from surrograph._graph import Graph
from surrograph._metrics.evaluation import Evaluation
from surrograph._paths import Paths
from surrograph._plugins import hookimpl, register_sampler, register_surrogate
from surrograph._results import Failure
from surrograph._results.sanity import Sanity
from surrograph._samplers import Design, Poisson, PoissonCount, Sampler, Shapley
from surrograph._selection import Counterfactual, Selection, Subgraph
from surrograph._surrogates import OLS, Auto, Estimates, Interactions, Lasso, Ridge, Surrogate

__version__ = version("surrograph")

__all__ = [
    "OLS",
    "Audit",
    "Auto",
    "Counterfactual",
    "Design",
    "Difference",
    "Estimates",
    "Evaluation",
    "Explainer",
    "Explanation",
    "Failure",
    "Findings",
    "Graph",
    "Interactions",
    "Lasso",
    "ModelError",
    "Paths",
    "Poisson",
    "PoissonCount",
    "Reasons",
    "Ridge",
    "Rules",
    "Sampler",
    "Sanity",
    "Selection",
    "Shapley",
    "StatisticsWarning",
    "Subgraph",
    "Surrogate",
    "SurrographWarning",
    "WhatIf",
    "aggregate",
    "difference",
    "explain",
    "hookimpl",
    "load",
    "register_sampler",
    "register_surrogate",
]
