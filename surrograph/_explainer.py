"""The front door: `explain`, and the `Explainer` that keeps its set-up."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np

from surrograph._errors import StatisticsWarning, SurrographWarning
from surrograph._explanation import Explanation
from surrograph._explanation.provenance import Source
from surrograph._many import Failure, explain_many, list_jobs
from surrograph._metrics import Evaluation, evaluate
from surrograph._options import SETUP, Options
from surrograph._pipeline import explain_task
from surrograph._plugins import make_adapter, make_sampler, make_surrogate, make_task
from surrograph._predictors import Oracle, Predictor
from surrograph._selection import (
    Counterfactual,
    Selection,
    Subgraph,
    counterfactual,
    reestimate,
    select,
)


class Explainer:
    """A model, its graph and default options, with the set-up that all targets share.

    The graph is a PyG `Data` or `HeteroData`, a `DGLGraph`, or an `sg.Graph` for a function
    `predict(adj_mask)`. Leave it out to explain many graphs. Every option (see docs/api.md) can be
    given here and overridden per call.
    """

    def __init__(self, model: Any, graph: Any = None, **options: Any) -> None:
        self.model, self.graph = model, graph
        self._options = Options()
        self._options = self._options_with(options)
        self._kept: tuple[Source, Predictor] | None = None
        if graph is not None:
            self._predictor(Source(graph, self._options))

    def explain(
        self,
        node: Any = None,
        *,
        link: Any = None,
        graph: Any = None,
        target: Any = None,
        **options: Any,
    ) -> Explanation:
        """Explain the output for a `node`, for a `link` (a pair of nodes), or else for the graph.

        `graph` stands in for the Explainer's own. `target` is for tasks that plugins add.
        """
        result = self._explain(graph, _request(node, link, target), self._options_with(options))
        _warn(result)
        return result

    def explain_many(
        self,
        nodes: Any = None,
        *,
        links: Any = None,
        graphs: Any = None,
        targets: Any = None,
        n_jobs: int = 1,
        client: Any = None,
        store: str | os.PathLike[str] | None = None,
        **options: Any,
    ) -> list[Explanation | Failure]:
        """One result per node, link or graph, in the order asked; a `Failure` where one failed.

        Each is what `explain` gives for that target and `rng`. `n_jobs` uses local processes (-1:
        one per core) and `client` a Dask cluster. With `store`, a folder, results are saved as they
        finish, and the same call later goes on from there.
        """
        jobs = list_jobs(nodes, links, graphs, targets)
        return explain_many(self, jobs, self._options_with(options), n_jobs, client, store)

    def select(
        self,
        exp: Explanation,
        k: int | None = None,
        *,
        goal: Literal["sufficient", "necessary", "both"] = "sufficient",
        tolerance: float | None = None,
        connected: bool = False,
        budget: int | None = None,
        graph: Any = None,
    ) -> Selection:
        """`k` edges that keep the prediction, remove it, or both, as confirmed on the model.

        With no `k`, the fewest that keep it within `tolerance`. See docs/subgraphs.md.
        """
        with self._oracle(exp, graph) as oracle:
            return select(
                oracle, exp, k, goal=goal, tolerance=tolerance, connected=connected, budget=budget
            )

    def counterfactual(
        self,
        exp: Explanation,
        *,
        to: int | None = None,
        value: float | None = None,
        max_edges: int = 100,
        budget: int | None = None,
        graph: Any = None,
    ) -> Counterfactual:
        """A few deletions that change the class, make it `to`, or take the output to `value`."""
        with self._oracle(exp, graph) as oracle:
            return counterfactual(
                oracle, exp, to=to, value=value, max_edges=max_edges, budget=budget
            )

    def reestimate(
        self,
        exp: Explanation,
        subgraph: Subgraph,
        *,
        rest: Literal["deleted", "kept"] = "deleted",
        graph: Any = None,
        **options: Any,
    ) -> Explanation:
        """The effects of a subgraph's edges, from fresh samples with joint directions."""
        return reestimate(self, exp, subgraph, rest=rest, graph=graph, **options)

    def evaluate(
        self,
        exp: Explanation | Iterable[Explanation | Failure],
        k: int | Sequence[int] | None = None,
        *,
        sparsity: float | Sequence[float] | None = None,
        labels: Any = None,
        truth: Any = None,
        scores: Any = None,
        subgraph: Any = None,
        goal: str | None = None,
        seeds: int | None = None,
        graph: Any = None,
        rng: Any = 0,
    ) -> Evaluation:
        """Fidelity and related measures, found by really deleting edges. See docs/evaluation.md."""
        return evaluate(
            self,
            exp,
            k,
            sparsity=sparsity,
            labels=labels,
            truth=truth,
            scores=scores,
            subgraph=subgraph,
            goal=goal,
            seeds=seeds,
            graph=graph,
            rng=rng,
        )

    def _explain(self, graph: Any, request: Mapping[str, Any], options: Options) -> Explanation:
        """`explain`, with any warnings left in the result."""
        source = Source(self._graph_or_own(graph), options)
        predictor = self._predictor(source)
        task = make_task(predictor.adapter.graph, request)
        with predictor.adapter.session():
            return explain_task(self.model, predictor, task, source)

    @contextmanager
    def _oracle(self, exp: Explanation, graph: Any = None) -> Iterator[Oracle]:
        """The model, ready for more questions about a result's target and players."""
        made, players = exp._provenance, exp._analysis.players
        source = made.source or Source(None, self._options)
        if graph is None and made.task.level == "graph":
            graph = source.graph
        predictor = self._predictor(Source(self._graph_or_own(graph), source.options))
        ours = predictor.adapter.graph
        ends = players.node_id[players.edge_ends]
        if ours.schema != players.schema or (ours.edge_index[:, players.edge_id] != ends).any():
            raise ValueError("This result is for another graph. Pass its own as graph=.")
        with predictor.adapter.session():
            route = predictor.route(made.task, players, made.remove, source.options)
            readout = exp._readout.single(made.prediction)
            oracle = Oracle(predictor, made.task, players, route, readout, source.options)
            same, size = (
                oracle.prediction.shape == made.prediction.shape,
                abs(made.prediction).max(),
            )
            if not same or np.abs(oracle.prediction - made.prediction).max() > 1e-3 * size:
                raise ValueError(
                    "This model does not give the result's prediction: the weights or features "
                    "have changed, or the result is from another model. Explain it again."
                )
            yield oracle

    def _graph_or_own(self, graph: Any) -> Any:
        if graph is None and self.graph is None:
            raise ValueError("This Explainer has no graph. Pass graph=, or make it with one.")
        return self.graph if graph is None else graph

    def _options_with(self, changes: Mapping[str, Any]) -> Options:
        options = self._options.updated(changes)
        if changes.keys() & {"sampler", "rate", "surrogate"}:  # an unknown name fails at once
            make_sampler(options.sampler, options.rate, 1)
            make_surrogate(options.surrogate)
        return options

    def _predictor(self, source: Source) -> Predictor:
        """The last predictor if it still fits: same graph, same set-up, nothing changed since."""
        if self._kept is not None:
            last, predictor = self._kept
            same = all(getattr(last.options, n) is getattr(source.options, n) for n in SETUP)
            if same and last.graph is source.graph:
                if predictor.version is None:
                    return Predictor(predictor.adapter)
                if predictor.version == predictor.adapter.version():
                    return predictor
        self._kept = source, Predictor(make_adapter(self.model, source.graph, source.options))
        return self._kept[1]

    def __getstate__(self) -> dict[str, Any]:
        # Another process does its own set-up.
        return vars(self) | {"_kept": None}


def explain(
    model: Any,
    graph: Any,
    node: Any = None,
    *,
    link: Any = None,
    target: Any = None,
    **options: Any,
) -> Explanation:
    """Explain one prediction: for a `node`, for a `link`, or else for the whole graph.

    This is `Explainer(model, graph, **options).explain(...)`. For several targets keep the
    Explainer, which sets up once.
    """
    explainer = Explainer(model, graph, **options)
    result = explainer._explain(None, _request(node, link, target), explainer._options)
    _warn(result)
    return result


def _request(node: Any, link: Any, target: Any) -> dict[str, Any]:
    given = {"node": node, "link": link, "target": target}
    request = {name: value for name, value in given.items() if value is not None}
    if len(request) > 1:
        raise ValueError(f"Give one target, not both {' and '.join(f'{n}=' for n in request)}.")
    return request


def _warn(result: Explanation) -> None:
    for message in result._provenance.warnings:
        warnings.warn(message, SurrographWarning, stacklevel=3)
    for message in result._analysis.fit.warnings:
        warnings.warn(message, StatisticsWarning, stacklevel=3)
