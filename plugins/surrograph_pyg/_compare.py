"""surrograph beside other explainers, on the user's own model."""

import inspect
import time
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd
from torch_geometric.data import Data, HeteroData

from surrograph import Explainer, Explanation, Failure, Graph
from surrograph.extend import Floats, Keywords, result_of, seed_of, spelt_out, unknown
from surrograph_pyg._peers import PEERS, SIGNED, peer_scores
from surrograph_pyg._peers_case import CannotRun


@spelt_out()
def compare(
    model: Any,
    graph: Any = None,
    nodes: Any = None,
    *,
    links: Any = None,
    graphs: Any = None,
    peers: Sequence[str] | Mapping[str, Mapping[str, Any]] | None = None,
    k: Any = None,
    sparsity: Any = None,
    labels: Any = None,
    truth: Any = None,
    goal: str | None = None,
    **options: Unpack[Keywords],
) -> pd.DataFrame:
    """Explain the same targets with surrograph and its peers, and measure them all alike.

    Targets are as in `explain_many`, `k` to `goal` as in `evaluate`, and `options` are the
    Explainer's. `peers` lists names, or maps them to their settings; the default is all of them.

    The table is `evaluate`'s, plus `seconds` per target (training included) and a `note`, which
    says why a peer could not run. The model and the global random state are left as found.

    Examples
    --------
    >>> from surrograph_pyg import compare, karate_club
    >>> compare(*karate_club(), nodes=[16], peers=["gnnexplainer"], k=3)["method"].tolist()
    ['surrograph', 'gnnexplainer', 'random']
    """
    chosen, seed = _peers_in(peers), seed_of(options.pop("rng", 0))
    tiny = Explainer(np.sum, Graph([[1], [0]]))
    tiny.evaluate(
        tiny.explain(node=0), k, sparsity=sparsity
    )  # a bad size fails before the slow part
    if graph is not None:
        _check_graph(graph)
    options.setdefault("remove", "edges")
    explainer = Explainer(model, graph, **options)
    start = time.perf_counter()
    results = _all_of(explainer.explain_many(nodes, links=links, graphs=graphs, rng=seed))
    seconds, notes, scores = {"surrograph": time.perf_counter() - start}, {}, {}
    _check_graph(getattr(result_of(results[0]).run.source, "graph", None))
    measure = {"k": k, "sparsity": sparsity, "labels": labels, "truth": truth, "rng": seed}
    explainer.evaluate(results, **measure)  # and so do bad labels

    for name, settings in chosen.items():
        start = time.perf_counter()
        try:
            found = peer_scores(name, model, results, seed, **settings)
        except Exception as error:  # one peer must not cost the others
            notes[name] = _reason(error)
            continue
        seconds[name] = time.perf_counter() - start
        by_size = name in SIGNED and options.get("rank_by") != "support"
        scores[name] = [
            as_given(np.abs(values) if by_size else values, exp)
            for values, exp in zip(found, results, strict=True)
        ]

    table = explainer.evaluate(results, scores=scores or None, goal=goal, **measure).table
    table["seconds"] = table["method"].map(seconds) / len(results)
    table = table.reindex(range(len(table) + len(notes)))
    table.loc[table["method"].isna(), "method"] = list(notes)
    return table.assign(note=[notes.get(name, "") for name in table["method"]])


def as_given(scores: Floats, exp: Explanation) -> Any:
    """Scores for all edges in a row, as `evaluate` takes them: by edge type where there are any."""
    schema = result_of(exp).players.schema
    if not schema.heterogeneous:
        return scores
    return dict(zip(schema.edge_types, np.split(scores, schema.edge_offsets[1:-1]), strict=True))


def _peers_in(peers: Any) -> dict[str, Mapping[str, Any]]:
    peers = PEERS.keys() if peers is None else [peers] if isinstance(peers, str) else peers
    chosen = dict(peers) if isinstance(peers, Mapping) else {name: {} for name in peers}
    for name, settings in chosen.items():
        if name not in PEERS:
            raise unknown("peer", name, PEERS)
        if not isinstance(settings, Mapping):
            raise TypeError(f"The settings of {name!r} are a dict; got {settings!r}.")
        known = list(inspect.signature(PEERS[name]).parameters)[1:]
        if strange := [setting for setting in settings if setting not in known]:
            raise TypeError(f"{name} has no setting {strange[0]!r}. Its settings: {known}.")
    return chosen


def _check_graph(graph: Any) -> None:
    if not isinstance(graph, Data | HeteroData):
        raise TypeError(
            f"The peers run on PyG's Data or HeteroData; got {type(graph).__name__}. To measure "
            "other scores on any graph, use Explainer.evaluate(scores=)."
        )


def _all_of(results: list[Explanation | Failure]) -> list[Explanation]:
    if not results:
        raise ValueError("There are no targets to compare on.")
    for result in results:
        if isinstance(result, Failure):
            result.error.add_note(f"This was for the target {result.target!r}.")
            raise result.error
    return [result for result in results if isinstance(result, Explanation)]


def _reason(error: Exception) -> str:
    if isinstance(error, CannotRun):
        return str(error)
    detail = str(error).strip().partition("\n")[0]
    return f"It raised {type(error).__name__}{': ' * bool(detail)}{detail}"
