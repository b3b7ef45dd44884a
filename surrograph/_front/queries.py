"""The methods by which an Explainer puts more questions about a result to the model."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal, Unpack, overload

import numpy as np

from surrograph._checks.sanity import sanity
from surrograph._edits.asker import asking
from surrograph._edits.what_if import edges_and_nodes
from surrograph._engine import Engine
from surrograph._front.evaluation import Evaluation
from surrograph._front.explanation import Explanation, result_of
from surrograph._front.keywords import Keywords, spelt_out
from surrograph._front.sanity import Sanity
from surrograph._front.subgraphs import Counterfactual, Selection, Subgraph
from surrograph._metrics import evaluate
from surrograph._results import Failure, Result
from surrograph._selection import (
    Ranking,
    counterfactual,
    probing,
    reestimate,
    select,
    with_additions,
)


class Queries:
    _engine: Engine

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

        Parameters
        ----------
        exp
            The result whose effects the search starts from.
        k
            How many edges. By default the fewest that keep the prediction within `tolerance`.
        goal
            Whether they alone should give the prediction, or their deletion end it, or both.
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
        with probing(self._engine, Ranking(result_of(exp)), graph) as probe:
            found = select(
                probe, k, goal=goal, tolerance=tolerance, connected=connected, budget=budget
            )
        return Selection(**vars(found))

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
        engine, result = self._engine, result_of(exp)
        job, options = engine.job_of(result, graph), (result.run.source or engine).options
        whole = engine.graph_of(job.graph, options)
        edges, nodes = edges_and_nodes(whole, fixed, "fixed=")
        ranking = Ranking(result, np.union1d(edges, whole.neighbours.edges_at(nodes)))
        with probing(engine, ranking, graph) as probe:
            found = counterfactual(probe, to=to, value=value, max_edges=max_edges, budget=budget)
        if add is not False and add is not None:
            read: dict[str, Any] = {"output": probe.readout.output, "scale": probe.readout.scale}
            with asking(engine, job, replace(options, **read), model=result.run.model) as asker:
                found = with_additions(found, probe, asker, add, nodes, (to, value, max_edges))
        return Counterfactual(**vars(found))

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
        found = [Sanity(**vars(check)) for check in checks]
        return found[0] if isinstance(exp, Explanation) else found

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
            The sizes: numbers of edges to keep, or shares to delete.
        labels
            The true class or value of each node or result, or a dict by target.
        truth
            Which edges are the right explanation: a mask, one for each result, or a function
            from a result to one.
        scores
            Other methods' scores for all edges, in the same forms; by name in a dict.
        subgraph
            Subgraphs to measure as they are; by name in a dict.
        goal
            Also measure `select` with this goal.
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
        against = {"labels": labels, "truth": _on_results(truth), "scores": _on_results(scores)}
        more = {"subgraph": subgraph, "goal": goal, "seeds": seeds, "graph": graph, "rng": rng}
        return Evaluation(*evaluate(self._engine, results, k, sparsity=sparsity, **against, **more))


def _results_in(exp: Explanation | Iterable[Explanation | Failure]) -> list[Result]:
    results = []
    for place, one in enumerate([exp] if isinstance(exp, Explanation) else exp):
        if not isinstance(one, Explanation):
            raise TypeError(
                f"Result {place} is a {type(one).__name__}, not an Explanation. Leave out the "
                "targets that failed."
            )
        results.append(result_of(one))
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
