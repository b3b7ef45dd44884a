"""The experiments. Each gives a table with a row per data set, seed and method."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

import surrograph as sg
from benchmarks.accuracy import atoms, search, shop
from benchmarks.accuracy import rules as fragments
from benchmarks.accuracy.graphs import SYNTHETIC, graph_set
from benchmarks.accuracy.peers import SIGNED, Variant, scores, tuned, variants
from benchmarks.accuracy.studies import TUNING, Scale, Study, study
from benchmarks.cache import PRODUCT, cached

_CODE = (*PRODUCT, "benchmarks/accuracy/[!r_]*.py")
_CORA = ("Cora, GCN", "Cora, GAT")
PLAIN = 'sampler="poisson"'


def motifs(scale: Scale) -> pd.DataFrame:
    """Which edges make the motif, the toxic group or the path of an infection?"""

    def measure(on: Study) -> pd.DataFrame:
        results, others = on.explain(), _peers(on, on.name, "auc", scale) | {PLAIN: _plain(on)}
        others = {"importance": _importance(on, results)} | others
        table = on.explainer.evaluate(results, scores=others, **on.how).table
        # Like the peers, we are judged by our ranking. `subgraph(k)` answers another question.
        names = {"surrograph": "subgraph(k)", "importance": "surrograph"}
        return table.assign(method=table.method.replace(names))

    names = ["Tree-Cycles"] if scale.quick else [*SYNTHETIC, "Mutagenicity", "Infection"]
    return _each(names, scale, measure)


def rules(scale: Scale) -> pd.DataFrame:
    """Which atoms make the fragments of a rule? Each rule is a seed of its kind of model."""
    tables = []
    for rule, kind in itertools.product(fragments.RULES, fragments.KINDS):
        is_held_out = bool({rule, kind} & {*fragments.HELD_OUT})
        if not (is_held_out and scale.seeds == TUNING.seeds):
            data = "Held out" if is_held_out else "Used in tuning"
            table = fragments.atom_aucs(rule, kind, round(40 * scale.share))
            tables.append(table.assign(data=data, seed=f"{rule}, {kind}"))
    return pd.concat(tables)


def links(scale: Scale) -> pd.DataFrame:
    """Which edges make the planted paths from a user to an item?"""
    tables = [
        shop.edge_aucs(kind, seed, round(20 * scale.share)).assign(data=kind, seed=seed)
        for kind, seed in itertools.product(shop.KINDS, scale.seeds)
    ]
    return pd.concat(tables)


def cora(scale: Scale) -> pd.DataFrame:
    """Do ten edges give the prediction, and does their deletion end it?"""

    def measure(on: Study) -> pd.DataFrame:
        others = _peers(on, on.name, "characterization", scale) | {PLAIN: _plain(on)}
        return on.explainer.evaluate(on.explain(), scores=others, goal="both", **on.how).table

    return _each(_CORA, scale, measure)


def deletions(scale: Scale) -> pd.DataFrame:
    """GNNShap's measures: the change when the top ten go, and when the lowest 30% do."""

    def measure(on: Study) -> pd.DataFrame:
        results = on.explain()
        others = {"importance": _importance(on, results), PLAIN: _plain(on)}
        # The gradient is the stated rival, so it gets both of its unsigned readings.
        others |= {f"Gradient, {way}": scores(on, ("Gradient", 0, way)) for way in ("size", "net")}
        top, low = (
            on.explainer.evaluate(results, scores=others, **size).table.set_index("method")
            for size in ({"k": 10}, {"sparsity": 0.3})
        )
        table = pd.DataFrame({"top_10": top.fid_plus_prob, "lowest_30": low.fid_minus_prob})
        return table.drop("surrograph").rename({"importance": "surrograph"}).reset_index()

    return _each(_CORA, scale, measure)


def select(scale: Scale) -> pd.DataFrame:
    """The same search for a sufficient subgraph, started from each method's ranking."""

    def measure(on: Study) -> pd.DataFrame:
        peers = _peers(on, on.name, "-fidelity", scale)
        starts = {
            name: peers[name] for name in ("Gradient", "DeepLIFT", "GNNExplainer") if name in peers
        }
        return search.errors(on, starts, 2 if scale.quick else 8)

    return _each(["Tree-Cycles"] if scale.quick else SYNTHETIC, scale, measure)


def curves(scale: Scale) -> pd.DataFrame:
    """Fidelity against sparsity. Twelve graphs are too few to tune on, so Mutagenicity serves."""

    def measure(on: Study) -> pd.DataFrame:
        others = _peers(on, "Mutagenicity", "-fidelity", scale)
        return on.explainer.evaluate(on.explain(), scores=others, goal="sufficient", **on.how).table

    corpora = ("MUTAG", "SST2", "SST5", "Twitter")
    return _each([f"{name}, {kind}" for kind in ("GCN", "GIN") for name in corpora], scale, measure)


def logp(scale: Scale) -> pd.DataFrame:
    """Do the atoms' effects follow their contributions to Crippen's logP?"""
    tables = (atoms.correlations(seed).assign(seed=seed) for seed in scale.seeds)
    return pd.concat(tables).assign(data="esol")


def signs(scale: Scale) -> pd.DataFrame:
    """In test reviews with both kinds of word: do the effects of each kind add up to its sign?"""
    reviews = [g for g in graph_set("SST2")[1] if (g.ratings > 2).any() and (g.ratings < 2).any()]

    def measure(on: Study) -> pd.DataFrame:
        sums = []
        results = on.explainer.explain_many(graphs=reviews, scale="margin", output=1)
        for graph, exp in zip(reviews, results, strict=True):
            effects, ratings = exp.nodes.sort_values("node").coef, graph.ratings.numpy()
            sums.append([effects[ratings > 2].sum(), effects[ratings < 2].sum()])
        good, bad = np.transpose(sums)
        shares = {"positive": good > 0, "negative": bad < 0, "in_order": good > bad}
        row = {name: hits.mean() for name, hits in shares.items()}
        return pd.DataFrame([{"method": f"surrograph, {len(reviews)} reviews", **row}])

    return _each(["SST2, GCN"], scale, measure)


def _each(
    names: Iterable[str], scale: Scale, measure: Callable[[Study], pd.DataFrame]
) -> pd.DataFrame:
    tables = []
    for name in names:
        for seed in scale.seeds:
            on = study(name, seed, scale)
            key = [measure.__qualname__, on.key, scale.gradients_only]
            table = (
                measure(on) if scale.quick else cached(name, key, _CODE, lambda o=on: measure(o))
            )
            tables.append(table.assign(data=name, seed=seed, model_accuracy=on.model_accuracy))
    return pd.concat(tables, ignore_index=True)


def _peers(on: Study, tuned_on: str, metric: str, scale: Scale) -> dict[str, Any]:
    able = variants(on, scale.gradients_only)
    chosen: Iterable[Variant] = (
        {peer: (peer, 0, "net" if peer in SIGNED else "size") for peer, _, _ in able}
        if scale.quick
        else tuned(tuned_on, metric, scale.gradients_only)
    ).values()
    return {variant[0]: scores(on, variant, scale.quick) for variant in chosen if variant in able}


def _plain(on: Study) -> list[np.ndarray]:
    return _importance(on, on.explain(sampler="poisson"))


def _importance(on: Study, results: list[sg.Explanation]) -> list[np.ndarray]:
    measured = []
    for graph, exp in zip(on.graphs or [on.graph] * len(results), results, strict=True):
        values, edges = np.zeros(graph.num_edges + 1), exp.edges
        values[edges[["edge_id", "reverse_id"]].to_numpy()] = edges[["importance"]].to_numpy()
        measured.append(values[:-1])  # the last took the values of edges with no reverse
    return measured
