"""surrograph beside other explainers, on the user's own model."""

import inspect
import time
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd
from torch_geometric.data import Data, HeteroData

from surrograph import Evaluation, Explainer, Explanation, Failure, Graph
from surrograph.extend import Keywords, result_of, seed_of, spelt_out, unknown
from surrograph_pyg._peers import PEERS, SIGNED, peer_scores
from surrograph_pyg._peers_case import CannotRun
from surrograph_torch.arrays import Floats

# Our effects go to `evaluate` as any peer's scores do. Its own row for us would know more.
_OURS = "effects"


class Comparison(pd.DataFrame):
    """The table of `compare`, with the `per_target`, `paired` and `to_latex` of an Evaluation.

    Examples
    --------
    >>> from surrograph_pyg import compare, karate_club
    >>> len(compare(*karate_club(), nodes=[8, 16], peers=["gradient"], k=3).per_target)
    6
    """

    _metadata = ["_evaluation"]  # noqa: RUF012 - pandas' way to keep an attribute
    _evaluation: Evaluation

    @property
    def per_target(self) -> pd.DataFrame:
        """A row per target, method and size."""
        return self._evaluation.per_target

    @property
    def paired(self) -> pd.DataFrame:
        """surrograph's mean less each peer's on the same targets, with a 95% interval."""
        return self._evaluation.paired

    def to_latex(self, path: Any = None, **options: Any) -> Any:
        """A booktabs table. With options other than `caption` and `label`, it is pandas' own.

        Examples
        --------
        >>> from surrograph_pyg import compare, karate_club
        >>> "toprule" in compare(*karate_club(), nodes=[8], peers=["gradient"], k=3).to_latex()
        True
        """
        if options.keys() - {"caption", "label"}:
            return pd.DataFrame(self).to_latex(options.pop("buf", path), **options)
        return self._evaluation.to_latex(path, **options)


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
) -> Comparison:
    """Explain the same targets with surrograph and its peers, and measure them all alike.

    Targets are as in `explain_many`, `k` to `goal` as in `evaluate`, and `options` are the
    Explainer's. `peers` lists names, or maps them to their settings; the default is all of them.

    - "gradient", "integrated_gradients" (with `n_steps`) and "deeplift" attribute the log-odds to
      PyG's edge masks, from a baseline of no messages. DeepLIFT's rule covers ReLU, leaky ReLU,
      ELU, tanh and sigmoid. It cannot run on a model that mixes the graphs of a batch.
    - "attention" (with `reduce`) needs a model with attention.
    - "gnnexplainer" and "pgexplainer" take `epochs`, `lr`, `edge_size` and `edge_ent`. PGExplainer
      trains on the targets, and cannot run on links or heterogeneous graphs.

    All but attention need the edge masks to reach the output, which rules out adjacency matrices,
    TorchScript and layers such as `RGCNConv`. Each peer gets a copy of the model, and the target's
    neighbourhood where that gives the same prediction.

    Every method that has signs takes the edges that support a classifier's prediction most, or for
    a regression the largest. For the AUC the peers rank by size, and surrograph by `importance`.
    `rank_by="magnitude"` or `"support"` sets one rule for all.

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
    scores[_OURS] = [_effects(exp) for exp in results]
    _check_graph(getattr(result_of(results[0]).run.source, "graph", None))
    measure = {"k": k, "sparsity": sparsity, "labels": labels, "truth": truth, "rng": seed}
    explainer.evaluate(results, **measure)  # and so do bad labels

    for name, settings in chosen.items():
        start = time.perf_counter()
        try:
            scores[name] = peer_scores(name, model, results, seed, **settings)
        except Exception as error:  # one peer must not cost the others
            notes[name] = _reason(error)
            continue
        seconds[name] = time.perf_counter() - start

    measure["goal"] = goal
    table, per_target = _measured_alike(explainer, results, scores, measure)
    table["seconds"] = table["method"].map(seconds) / len(results)
    table = table.reindex(range(len(table) + len(notes)))
    table.loc[table["method"].isna(), "method"] = list(notes)
    comparison = Comparison(table.assign(note=[notes.get(name, "") for name in table["method"]]))
    comparison._evaluation = Evaluation(table, per_target)
    return comparison


def _measured_alike(
    explainer: Explainer,
    results: list[Explanation],
    scores: Mapping[str, Sequence[Floats]],
    measure: Mapping[str, Any],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The means and the targets' own rows."""
    rank_by, is_signed = result_of(results[0]).settings.rank_by, {_OURS, *SIGNED}

    def evaluated(uses_signs: bool, **changes: Any) -> Evaluation:
        given = {
            name: [
                as_given(_read(values, exp, uses_signs) if name in is_signed else values, exp)
                for values, exp in zip(method_scores, results, strict=True)
            ]
            for name, method_scores in scores.items()
        }
        return explainer.evaluate(results, scores=given, **{**measure, **changes})

    is_classifier = result_of(results[0]).readout.classifier
    chosen = evaluated(rank_by == "support" or (is_classifier and rank_by != "magnitude"))
    table, per_target = (
        _with_effects_as_ours(chosen.table),
        _with_effects_as_ours(chosen.per_target),
    )
    if measure["truth"] is not None:
        # An AUC asks which edges the model uses, so ours is that of `importance`.
        ranked = evaluated(rank_by == "support", k=0, sparsity=None, goal=None)
        for name in ("auc", "auc_pooled"):
            table[name] = table["method"].map(ranked.table.set_index("method")[name])
        aucs = ranked.per_target.set_index(["result", "method"])["auc"]
        per_target["auc"] = per_target.set_index(["result", "method"]).index.map(aucs)
    return table, per_target


def _read(scores: Floats, exp: Explanation, uses_signs: bool) -> Floats:
    """Signed scores as sizes, or as support. A lone logit's are for the positive class."""
    result = result_of(exp).for_output()
    if not uses_signs:
        return np.abs(scores)
    readout, whole = result.readout, result.game.prediction[None]
    is_negative = (
        readout.classifier and not readout.exclusive(whole) and not readout.labels(whole)[0]
    )
    return -scores if is_negative and result.settings.rank_by != "support" else scores


def _with_effects_as_ours(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows[rows["method"] != "surrograph"].replace({"method": {_OURS: "surrograph"}})
    return rows.sort_values(
        "method", key=lambda m: m != "surrograph", kind="stable", ignore_index=True
    )


def _effects(exp: Explanation) -> Floats:
    """For every edge of the graph, as the peers' scores are."""
    result = result_of(exp).for_output()
    values = np.zeros(sum(result.players.schema.edge_counts))
    values[result.players.playing_edges] = result.analysis.statistics("directed_edges")["coef"][
        :, 0
    ]
    return values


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
