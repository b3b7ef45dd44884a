"""The front door: `explain`, and the `Explainer` that keeps its set-up."""

import os
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Literal, Unpack, overload

import numpy as np
import pandas as pd

from surrograph._audit import Audit, audit
from surrograph._checks.sanity import sanity
from surrograph._edits.asking import asking
from surrograph._edits.narrowing import Clock
from surrograph._edits.reasons import Reasons, checked_k, find_reasons
from surrograph._edits.what_if import WhatIf, additions, edges_and_nodes, what_if
from surrograph._engine import Engine, Job, request_of
from surrograph._errors import StatisticsWarning, SurrographWarning
from surrograph._front.explanation import Explanation, result_of
from surrograph._front.keywords import Asking, Auditing, Keywords, spelt_out
from surrograph._graph import Graph
from surrograph._many import explain_many, list_work
from surrograph._metrics import evaluate
from surrograph._metrics.evaluation import Evaluation
from surrograph._options import Options
from surrograph._paths import Paths, find_paths
from surrograph._plugins import make_sampler, make_surrogate
from surrograph._results import Failure, Result
from surrograph._results.sanity import Sanity
from surrograph._selection import (
    Counterfactual,
    EdgeSets,
    Ranking,
    Selection,
    Subgraph,
    counterfactual,
    reestimate,
    select,
)


class Explainer:
    """A model, its graph and default options, with the set-up that all targets share.

    Each call is confirmed against the live model, so the model and graph may change in between.

    Examples
    --------
    >>> explainer = sg.Explainer(sum, sg.Graph([[1, 2], [0, 0]]))
    >>> [exp.prediction for exp in explainer.explain_many(nodes=[0, 1])]
    [2.0, 2.0]
    """

    @spelt_out()
    def __init__(self, model: Any, graph: Any = None, **options: Unpack[Keywords]) -> None:
        """Options given here are the defaults of each call.

        Parameters
        ----------
        model
            A trained model, or a function `predict(adj_mask)`. For a list of them, such as
            retrainings or an ensemble, results are means with intervals that cover the models too.
        graph
            A PyG `Data` or `HeteroData`, a `DGLGraph`, or an `sg.Graph` for a function. Leave it
            out to explain many graphs, or the batches of a loader.

        Examples
        --------
        >>> import surrograph as sg
        >>> explainer = sg.Explainer(sum, sg.Graph([[1, 2], [0, 0]]), rng=0)
        >>> explainer.explain(node=0).prediction
        2.0
        """
        self._engine = Engine(model, graph, checked(Options(), options))
        if graph is not None:
            self._engine.set_up(None, self._engine.options)

    @property
    def model(self) -> Any:
        """The model, or the list of them."""
        return self._engine.model

    @model.setter
    def model(self, model: Any) -> None:
        self._engine.model = model

    @property
    def graph(self) -> Any:
        """The graph, or None."""
        return self._engine.graph

    @graph.setter
    def graph(self, graph: Any) -> None:
        self._engine.graph = graph

    @spelt_out()
    def explain(
        self,
        node: Any = None,
        *,
        link: Any = None,
        edge: Any = None,
        graph: Any = None,
        target: Any = None,
        **options: Unpack[Keywords],
    ) -> Explanation:
        """Explain one prediction.

        Parameters
        ----------
        node, link, edge, target
            As in `sg.explain`. With none of them, the graph's own output is explained.
        graph
            Stands in for the Explainer's own.

        Examples
        --------
        >>> import surrograph as sg
        >>> explainer = sg.Explainer(lambda kept: kept @ [1.0, -3.0], sg.Graph([[1, 2], [0, 0]]))
        >>> explainer.explain(node=0).edges["coef"].round(3).tolist()
        [-3.0, 1.0]
        """
        job = Job(request_of(node=node, link=link, edge=edge, target=target), graph)
        return _warned(self._engine.explain(job, checked(self._engine.options, options)))

    @spelt_out()
    def explain_many(
        self,
        nodes: Any = None,
        *,
        links: Any = None,
        edges: Any = None,
        graphs: Any = None,
        targets: Any = None,
        loader: Any = None,
        n_jobs: int = 1,
        client: Any = None,
        store: str | os.PathLike[str] | None = None,
        **options: Unpack[Keywords],
    ) -> list[Explanation | Failure]:
        """Explain many predictions, in batches. Each is what `explain` gives for that `rng`.

        Their order and the number of workers change nothing beyond rounding.

        Parameters
        ----------
        nodes, links, edges, graphs, targets
            The targets, of one kind. `graphs` is a list, a data set, a batch, or a dict by name.
        loader
            In their place, and also as the first argument: a loader of graphs, or of sampled
            batches, whose seeds are explained one batch at a time.
        n_jobs
            How many local processes to use; -1 for one per core. Each gets the model and graph by
            cloudpickle. When a worker dies, its targets are tried again one at a time.
        client
            In place of those, a Dask client.
        store
            A folder in which results are saved as they finish. The same call goes on from there,
            with the store's seed if it has no `rng`, and tries failures and damaged files again.
            `batch_size`, `memory`, `time_limit`, `check` and `progress` may differ between the
            calls. In a list of graphs, a graph keeps its result when it moves, and one that has
            changed replaces its old result. Results past a sixteenth of `memory` stay on disk
            until they are used. Failures are listed in `failed.json`.

        Returns
        -------
        list
            In the order asked, with a `Failure` for each target that failed.

        Examples
        --------
        >>> import surrograph as sg
        >>> path = sg.Graph([[0, 1], [1, 2]])
        >>> explainer = sg.Explainer(lambda kept: path.adjacency(kept).sum(0)[:, None], path)
        >>> [exp.prediction for exp in explainer.explain_many(nodes=[0, 2])]
        [0.0, 1.0]
        """
        given = {"nodes": nodes, "links": links, "edges": edges, "graphs": graphs}
        work = list_work(given | {"targets": targets, "loader": loader})
        chosen = checked(self._engine.options, options)
        outcomes = explain_many(self._engine, work, chosen, n_jobs, client, store)
        return [each if isinstance(each, Failure) else Explanation(each) for each in outcomes]

    # Questions about a target.

    @spelt_out(Asking)
    def reasons(
        self,
        node: Any = None,
        k: int = 3,
        *,
        link: Any = None,
        edge: Any = None,
        graph: Any = None,
        time_budget: float | None = None,
        **options: Unpack[Asking],
    ) -> Reasons:
        """The few things that raise a score: own features, neighbours', edges and their attributes.

        They are ranked by effect, with two exceptions: a value comes before an edge that acts
        mainly through it, and the strongest edge is at worst third. Fewer reasons are the first of
        more. Where a probability is too near 1 to move, the effects are in log-odds.

        Nothing is drawn at random, so one model's effects are exact. With several models or a
        random one, the intervals hold for all the candidates at once, which allows for the choice.

        Parameters
        ----------
        node, link, edge, graph
            As in `explain`.
        k
            The most reasons to give, up to 10. Those too small to matter are left out.
        time_budget
            Seconds after which to give the best answer so far. Its effects are as exact as ever.
            The call may overrun by about a second.

        Examples
        --------
        >>> import torch
        >>> from torch_geometric.data import Data
        >>> data = Data(torch.tensor([[1.0], [9.0], [2.0]]), torch.tensor([[1, 2], [0, 0]]))
        >>> def model(x, edge_index):  # each node's largest neighbour
        ...     senders, receivers = edge_index
        ...     return torch.zeros_like(x).scatter_reduce(0, receivers[:, None], x[senders], "amax")
        >>> explainer = sg.Explainer(model, data, returns="values", feature_names=["debt"])
        >>> explainer.reasons(node=0, k=1).sentences
        ["Node 1's debt is 9, where 4 is typical. That raises the raw output by 5."]
        """
        clock, k = Clock(time_budget), checked_k(k)
        job = Job(request_of(node=node, link=link, edge=edge), graph)
        with asking(self._engine, job, self._engine.options.updated(options)) as evaluator:
            reasons = find_reasons(evaluator, k, clock)
        _warn(reasons.warnings)
        return reasons

    @spelt_out(Asking)
    def what_if(
        self,
        node: Any = None,
        *,
        link: Any = None,
        edge: Any = None,
        graph: Any = None,
        add: Any = None,
        remove: Any = None,
        set: Any = None,
        **options: Unpack[Asking],
    ) -> WhatIf:
        """The plain model's answer on an edited copy of the whole graph.

        Parameters
        ----------
        node, link, edge, graph
            As in `explain`.
        add
            New edges, as (source, target) or (source, target, {attribute: value}); in a dict by
            edge type or relation if the graph has those. They go both ways if the edges of their
            kind do, and have typical attributes unless others are given.
        remove
            Edges, each with its other direction; or {"edges": ..., "nodes": ...}. Edges are pairs,
            an `edge_index`, a table with `source` and `target`, ids or a mask.
        set
            New values: {node: {feature: value}}, or that and {edge: {attribute: value}} under
            "nodes" and "edges". An edge's other direction changes too only if the graph holds the
            same values both ways.

        Examples
        --------
        >>> explainer = sg.Explainer(lambda kept: kept @ [3.0, -1.0], sg.Graph([[1, 2], [0, 0]]))
        >>> explainer.what_if(node=0, remove=[(2, 0)]).prediction
        3.0
        """
        job = Job(request_of(node=node, link=link, edge=edge), graph)
        chosen = self._engine.options.updated(options)
        with asking(self._engine, job, chosen, one_edit=True) as evaluator:
            answer, doubts = what_if(evaluator, add, remove, set), evaluator.warnings
        _warn(doubts)
        return answer

    @spelt_out(Asking)
    def additions(
        self,
        node: Any = None,
        *,
        link: Any = None,
        edge: Any = None,
        graph: Any = None,
        candidates: Any = None,
        **options: Unpack[Asking],
    ) -> pd.DataFrame:
        """Rank absent edges by how far each, added alone, would move the prediction.

        Parameters
        ----------
        node, link, edge, graph
            As in `explain`.
        candidates
            The edges to try, in the form of `what_if`'s `add`. By default, edges to the target
            from the nearest nodes and from some that the model puts in another class.

        Returns
        -------
        pandas.DataFrame
            Each edge's ends, the `prediction` with it, and the change as `coef` with its interval.

        Examples
        --------
        >>> import torch
        >>> from torch_geometric.data import Data
        >>> data = Data(torch.tensor([[1.0], [9.0], [2.0]]), torch.tensor([[1, 2], [0, 1]]))
        >>> def model(x, edge_index):
        ...     return torch.zeros_like(x).index_add(0, edge_index[1], x[edge_index[0]])
        >>> sg.Explainer(model, data, returns="values").additions(node=0)[["source", "coef"]]
           source  coef
        0       2   2.0
        """
        job = Job(request_of(node=node, link=link, edge=edge), graph)
        with asking(self._engine, job, self._engine.options.updated(options)) as evaluator:
            table, doubts = additions(evaluator, candidates), evaluator.warnings
        _warn(doubts)
        return table

    # Questions about a result.

    def paths(
        self,
        exp: Explanation,
        k: int = 5,
        *,
        max_length: int | None = None,
        wording: Mapping[Any, str] | None = None,
        people: Collection[str] | None = None,
        graph: Any = None,
    ) -> Paths:
        """The paths that carry a link's score, or that lead into a node, measured on the model.

        A path's effect is the interaction of its edges, averaged over 32 graphs that lack a fifth
        of the other edges. If the model adds up a term for each path, those terms are the effects.
        A path into a node does not include what arrives through it from further off. Of many paths,
        the most promising are measured in every graph, and a sample of the rest completes the
        totals.

        Parameters
        ----------
        exp
            An explanation of a node, a link or an edge. A probability's paths are measured on its
            log-odds.
        k
            The most paths.
        max_length
            The most edges in a path. By default as far as the model sees, up to 4.
        wording
            A verb for each relation or edge type, from its source to its target, such as
            {"rates": "liked"}. For a graph without relations, the key is None.
        people
            The node types that sentences call "who". By default "user", "author" and the like.
        graph
            The graph that was explained, if that is not the Explainer's own.
        """
        result = result_of(exp).for_output()
        with self._engine.evaluator_of(result, graph) as evaluator:
            return find_paths(evaluator, result, k, max_length, wording, people)

    @spelt_out(Auditing)
    def audit(
        self,
        nodes: Any = None,
        *,
        links: Any = None,
        graphs: Any = None,
        labels: Any,
        **options: Unpack[Auditing],
    ) -> Audit:
        """What it costs to remove each feature, relation and the graph, and why the model errs.

        A feature gives way to its baseline, and a relation goes with its reverse. The intervals are
        over the targets, taken as independent, and the q-values allow for the number of rows.

        Parameters
        ----------
        nodes, links, graphs
            The targets, of one kind, as in `explain_many`. Take some that the model was not
            trained on.
        labels
            The true class or value of each target or, for nodes, of every node.
        n_samples
            The most runs of the model for the features; 400 by default. If there are more
            features, half of the runs screen them, and only the leaders are measured and listed.
        """
        given = {"nodes": nodes, "links": links, "graphs": graphs}
        if sum(targets is not None for targets in given.values()) != 1:
            raise ValueError("audit takes exactly one of nodes=, links= and graphs=.")
        work = list_work(given)
        if not isinstance(work, list):
            raise TypeError("audit takes the whole graph's nodes or links, not sampled batches.")
        jobs = [item.job for item in work]
        result = audit(self._engine, jobs, labels, self._engine.options.updated(options))
        _warn(result.warnings)
        return result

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
        """Search for edges that keep the prediction, remove it, or both, on the model itself.

        An edge stays or goes with both its directions, and edges that are not players stay. The
        search starts from `exp.subgraph(k)` and is deterministic. It tries every set if `budget`
        allows, and otherwise swaps, grows and prunes. A random model is judged by the mean of 32
        calls.

        Parameters
        ----------
        exp
            The result whose effects the search starts from.
        k
            How many edges. By default the fewest that keep the prediction within `tolerance`.
        goal
            Whether they alone should give the prediction, or their deletion end it, or both. Where
            evidence is redundant, "sufficient" finds one piece of it and "necessary" cuts them all.
        tolerance
            By default 0.01 of a probability, or of how far the edges move a value.
        connected
            Whether they must hang together with the target.
        budget
            How many sets to try; by default up to 5,000.
        graph
            The result's graph, if it is not the Explainer's.

        Examples
        --------
        >>> import surrograph as sg
        >>> explainer = sg.Explainer(lambda kept: kept @ [0.0, 3.0], sg.Graph([[1, 2], [0, 0]]))
        >>> explainer.select(explainer.explain(node=0)).edges["source"].tolist()
        [2]
        """
        ranking = Ranking(result_of(exp))
        with self._engine.evaluator_of(ranking.result, graph) as evaluator:
            edge_sets = EdgeSets(evaluator, ranking)
            return select(
                edge_sets, k, goal=goal, tolerance=tolerance, connected=connected, budget=budget
            )

    def counterfactual(
        self,
        exp: Explanation,
        *,
        to: int | None = None,
        value: float | None = None,
        max_edges: int = 100,
        add: Any = False,
        fixed: Any = None,
        budget: int | None = None,
        graph: Any = None,
    ) -> Counterfactual:
        """Search for a few edits that change the prediction, confirmed on the plain model.

        Parameters
        ----------
        exp
            The result whose effects the search starts from.
        to
            The class to reach; by default any other.
        value
            Or the output to reach or pass, on the result's scale.
        max_edges
            The most edges to change.
        add
            Whether edges may be added too: True for those that `additions` proposes, or the
            candidates, in the form of `what_if`'s `add`.
        fixed
            Edges that must stay, or {"edges": ..., "nodes": ...}. A fixed node keeps its edges
            and gets no new one.
        budget, graph
            As in `select`.

        Examples
        --------
        >>> import surrograph as sg
        >>> explainer = sg.Explainer(lambda kept: kept @ [0.5, 3.0], sg.Graph([[1, 2], [0, 0]]))
        >>> explainer.counterfactual(explainer.explain(node=0), value=1.0).adj_mask
        array([ True, False])
        """
        result = result_of(exp)
        with self._engine.evaluator_of(result.for_output(), graph) as evaluator:
            edges, nodes = edges_and_nodes(evaluator.graph, fixed, "fixed=")
            ranking = Ranking(result, np.union1d(edges, evaluator.graph.neighbours.edges_at(nodes)))
            return counterfactual(
                EdgeSets(evaluator, ranking),
                to=to,
                value=value,
                max_edges=max_edges,
                budget=budget,
                add=add,
                fixed_nodes=nodes,
            )

    @spelt_out()
    def reestimate(
        self,
        exp: Explanation,
        subgraph: Subgraph,
        *,
        rest: Literal["deleted", "kept"] = "deleted",
        graph: Any = None,
        **options: Unpack[Keywords],
    ) -> Explanation:
        """The effects of a subgraph's edges, from fresh samples with joint directions.

        Parameters
        ----------
        exp
            The result that the subgraph is from. Its options hold, unless others are given.
        subgraph
            Its edges are the players.
        rest
            What becomes of the result's other edges, in every sample.
        graph
            As in `select`.

        Examples
        --------
        >>> import surrograph as sg
        >>> explainer = sg.Explainer(lambda kept: kept @ [0.5, 3.0], sg.Graph([[1, 2], [0, 0]]))
        >>> exp = explainer.explain(node=0)
        >>> explainer.reestimate(exp, exp.subgraph(1)).edges["coef"].round(3).tolist()
        [3.0]
        """
        return Explanation(reestimate(self._engine, result_of(exp), subgraph, rest, graph, options))

    @overload
    def sanity(self, exp: Explanation, **how: Any) -> Sanity: ...

    @overload
    def sanity(self, exp: Iterable[Explanation | Failure], **how: Any) -> list[Sanity]: ...

    def sanity(  # type: ignore[misc]
        self,
        exp: Explanation | Iterable[Explanation | Failure],
        *,
        n_copies: int = 30,
        untrained: Callable[[], Any] | None = None,
        graph: Any = None,
        rng: Any = 0,
    ) -> Sanity | list[Sanity]:
        """Would untrained weights give this explanation too? The model itself is left alone.

        Copies with fresh weights, whole and layer by layer, are explained on the same samples. The
        model's rank among them is a p-value, for the whole result and for each edge.

        Parameters
        ----------
        exp
            A result, or a list, which shares the copies and gives a list.
        n_copies
            How many copies get fresh weights. The least p-value is 1 / (n_copies + 1).
        untrained
            Makes a fresh model, for one that is no torch module or has its own initialisation.
        graph
            As in `evaluate`.
        rng
            Seeds the copies' weights.

        Examples
        --------
        >>> weights, draw = np.array([9.0, 0, 0, 0, 0, 0]), np.random.default_rng(0).uniform
        >>> explainer = sg.Explainer(weights.dot, sg.Graph([range(1, 7), [0] * 6]))
        >>> check = explainer.sanity(explainer.explain(node=0), untrained=lambda: draw(size=6).dot)
        >>> check.passed, round(float(check.pvalues.iloc[0]), 3)
        (True, 0.032)
        """
        results = _results_in(exp)
        graphs = graph if isinstance(graph, list | tuple) else [graph] * len(results)
        checks = sanity(self._engine, results, n_copies, untrained, graphs, rng)
        return checks[0] if isinstance(exp, Explanation) else checks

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
        """Fidelity and related measures, found by really deleting edges.

        Parameters
        ----------
        exp
            A result, or a list. The row "surrograph" is for each one's `subgraph(k)`.
        k, sparsity
            The sizes: numbers of edges to keep, or shares to delete. By default the number of true
            edges, or else sparsities of 0.5 to 0.9.
        labels
            The true class or value of each node or result, or a dict by target.
        truth
            Which edges are the right explanation: a mask, one for each result, or a function
            from a result to one.
        scores
            Other methods' scores for all edges, in the same forms; by name in a dict. Higher scores
            lead, so pass absolute values to rank by size.
        subgraph
            Subgraphs to measure as they are; by name in a dict.
        goal
            Also measure `select` with this goal. It optimises these very measures, so its row is no
            evidence about the ranking.
        seeds
            Explain again with so many seeds in all, to measure stability.
        graph
            The results' graph, or one for each, if it is not the Explainer's.
        rng
            Seeds the random baseline, and breaks ties.

        Examples
        --------
        >>> import surrograph as sg
        >>> explainer = sg.Explainer(lambda kept: kept @ [0.5, 3.0], sg.Graph([[1, 2], [0, 0]]))
        >>> float(explainer.evaluate(explainer.explain(node=0), k=1).table["fidelity"][0])
        0.5
        """
        results = _results_in(exp)
        return evaluate(
            self._engine,
            results,
            k,
            sparsity=sparsity,
            labels=labels,
            truth=_on_results(truth),
            scores=_on_results(scores),
            subgraph=subgraph,
            goal=goal,
            seeds=seeds,
            graph=graph,
            rng=rng,
        )


@spelt_out()
def explain(
    model: Any,
    graph: Any,
    node: Any = None,
    *,
    link: Any = None,
    edge: Any = None,
    target: Any = None,
    **options: Unpack[Keywords],
) -> Explanation:
    """Explain one prediction. For several, keep an `Explainer`, which sets up once.

    Parameters
    ----------
    model
        A trained model, or a function `predict(adj_mask)`. For a list of them, such as retrainings
        or an ensemble, the result is their mean, with intervals that cover the models too.
    graph
        A PyG `Data` or `HeteroData`, a `DGLGraph`, or an `sg.Graph` for a function. Or a networkx
        graph, whose undirected edges go both ways, or DataFrames as `(nodes, edges)` or in a dict
        by those keys. From these, a PyG model that requires `edge_weight` or `edge_attr` gets the
        column `weight`, or the edges' numeric columns.
    node
        The node whose output to explain: its position or name, after its type if there are types.
    link
        Or the pair of nodes whose score to explain, after its edge type if there are types. With an
        `edge_type` attribute, directions pair only within a relation, or by `data.relation_names`.
    edge
        Or the edge whose row of the output to explain, by its column in `edge_index`.
    target
        Or a target of a task that a plugin adds. With none, the graph's own output is explained.

    Returns
    -------
    Explanation

    Examples
    --------
    >>> import surrograph as sg
    >>> star = sg.Graph([[1, 2, 3], [0, 0, 0]])
    >>> exp = sg.explain(lambda kept: kept @ [1.0, -3.0, 0.0], star, node=0)
    >>> exp.edges["coef"].round(3).tolist()
    [-3.0, 1.0, 0.0]
    """
    engine = Engine(model, graph, checked(Options(), options))
    job = Job(request_of(node=node, link=link, edge=edge, target=target))
    return _warned(engine.explain(job, engine.options))


def graph_of(explainer: Explainer) -> Graph:
    """The core's view of an Explainer's graph."""
    engine = explainer._engine  # noqa: SLF001
    return engine.graph_of(None, engine.options)


def checked(options: Options, changes: Mapping[str, Any]) -> Options:
    options = options.updated(changes)
    if changes.keys() & {"sampler", "rate", "surrogate"}:  # an unknown name fails at once
        make_sampler(options.plain_sampler, options.rate, 1)
        make_surrogate(options.surrogate)
    return options


def _warned(result: Result) -> Explanation:
    for message in result.run.warnings:
        warnings.warn(message, SurrographWarning, stacklevel=3)
    for message in result.fit_warnings:
        warnings.warn(message, StatisticsWarning, stacklevel=3)
    return Explanation(result)


def _warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, SurrographWarning, stacklevel=3)


def _results_in(exp: Explanation | Iterable[Explanation | Failure]) -> list[Result]:
    results = []
    for place, entry in enumerate([exp] if isinstance(exp, Explanation) else exp):
        if not isinstance(entry, Explanation):
            raise TypeError(
                f"Result {place} is a {type(entry).__name__}, not an Explanation. Leave out the "
                "targets that failed."
            )
        results.append(result_of(entry))
    return results


def _on_results(given: Any) -> Any:
    """With each function of an Explanation made one of the record behind it."""
    if isinstance(given, dict):
        return {name: _on_results(entry) for name, entry in given.items()}
    if not callable(given):
        return given

    def on_result(result: Result) -> Any:
        return given(Explanation(result))

    return on_result
