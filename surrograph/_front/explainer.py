"""The front door: `explain`, and the `Explainer` that keeps its set-up."""

import os
import warnings
from collections.abc import Mapping
from typing import Any, Unpack

from surrograph._engine import Engine, Job, request_of
from surrograph._errors import StatisticsWarning, SurrographWarning
from surrograph._front.edits import Asks
from surrograph._front.explanation import Explanation
from surrograph._front.keywords import Keywords, spelt_out
from surrograph._front.queries import Queries
from surrograph._graph import Graph
from surrograph._many import explain_many, list_work
from surrograph._options import Options
from surrograph._plugins import make_sampler, make_surrogate
from surrograph._results import Failure, Result


class Explainer(Queries, Asks):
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
            self._engine.predictors(None, self._engine.options)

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
        return _warned(self._engine.explain_one(job, checked(self._engine.options, options)))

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

        Parameters
        ----------
        nodes, links, edges, graphs, targets
            The targets, of one kind. `graphs` is a list, a data set or a batch.
        loader
            In their place, and also as the first argument: a loader of graphs, or of sampled
            batches, whose seeds are explained one batch at a time.
        n_jobs
            How many local processes to use; -1 for one per core.
        client
            In place of those, a Dask client.
        store
            A folder in which results are saved as they finish. The same call goes on from there.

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
        found = explain_many(self._engine, work, chosen, n_jobs, client, store)
        return [Explanation(one) if isinstance(one, Result) else one for one in found]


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
        A PyG `Data` or `HeteroData`, a `DGLGraph`, or an `sg.Graph` for a function.
    node
        The node whose output to explain: its position or name, after its type if there are types.
    link
        Or the pair of nodes whose score to explain, after its edge type if there are types.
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
    return _warned(engine.explain_one(job, engine.options))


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
