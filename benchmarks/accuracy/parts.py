"""The experiments. Each gives a table with a row per data set, seed and method."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import surrograph as sg
from benchmarks.accuracy.graphs import SYNTHETIC, figure_8_sentence, graph_set
from benchmarks.accuracy.models import accuracy, cora_model, graph_model, motif_model
from benchmarks.accuracy.protocol import (
    ALGORITHM_1,
    MOLECULES,
    OURS,
    PEERS,
    WORDS,
    Scale,
    Study,
    brief,
    cached,
    sample,
)
from surrograph_pyg._peers import peer_scores

SPARSITIES = [0.5, 0.7, 0.9]
_DEFAULTS = {"surrograph, defaults": {}}
_OTHERS = {"surrograph, for molecules": MOLECULES, **_DEFAULTS}


def motifs(scale: Scale) -> pd.DataFrame:
    """Table 4: test nodes inside a motif, whose own motif is the truth."""
    tables = []
    for name in ["Tree-Cycles"] if scale.quick else SYNTHETIC:
        for seed in scale.seeds:
            model, data = motif_model(name, seed, scale.epochs)
            pool = (data.test_mask & (data.motif >= 0)).nonzero()[:, 0].tolist()
            # Peers take twice as long on BA-Community as on any other set.
            count = scale.nodes // 2 if name == "BA-Community" else scale.nodes
            nodes, owner = sample(pool, count, seed), data.motif[data.edge_index[0]]
            table = Study(name, seed, model, scale, data, nodes).measure(
                {**_OTHERS, "Algorithm 1": ALGORITHM_1},
                "sufficient",
                k=SYNTHETIC[name][1],
                labels=data.y,
                truth=[data.edge_truth & (owner == data.motif[node]) for node in nodes],
            )
            tables.append(table.assign(model_accuracy=accuracy(model, data)))
    return pd.concat(tables)


def mutagenicity(scale: Scale) -> pd.DataFrame:
    """Test mutagens that have NO2 or NH2, whose bonds are the truth."""
    test, tables = graph_set("Mutagenicity")[1], []
    pool = [graph for graph in test if graph.y == 0 and graph.edge_truth.any()]
    for seed in scale.seeds:
        model, graphs = (
            graph_model("Mutagenicity", "gcn", seed),
            sample(pool, scale.molecules, seed),
        )
        table = Study("Mutagenicity", seed, model, scale, graphs=graphs).measure(
            _OTHERS, None, truth=[graph.edge_truth for graph in graphs]
        )
        tables.append(table.assign(model_accuracy=accuracy(model, test)))
    return pd.concat(tables)


def cora(scale: Scale) -> pd.DataFrame:
    """Test nodes at k = 10."""
    tables = []
    for kind in ("gcn", "gat"):
        for seed in scale.seeds:
            model, data = cora_model(kind, seed)
            nodes = sample(data.test_mask.nonzero()[:, 0].tolist(), scale.nodes, seed)
            table = Study(f"Cora, {kind.upper()}", seed, model, scale, data, nodes).measure(
                _DEFAULTS | {"surrograph, by support": {"rank_by": "support"}}, "both", k=10
            )
            tables.append(table.assign(model_accuracy=accuracy(model, data)))
    return pd.concat(tables)


def curves(scale: Scale) -> pd.DataFrame:
    """Figures 9 and 10: test graphs with ten edges or more, so that every level keeps one."""
    tables = []
    for seed in scale.seeds:
        for name in ("MUTAG", "SST2", "SST5", "Twitter"):
            test = graph_set(name)[1]
            graphs = sample([graph for graph in test if graph.num_edges >= 20], scale.graphs, seed)
            for kind in ("gcn", "gin"):
                model = graph_model(name, kind, seed)
                table = Study(f"{name}, {kind.upper()}", seed, model, scale, graphs=graphs).measure(
                    {}, "sufficient", sparsity=SPARSITIES, labels=[int(g.y) for g in graphs]
                )
                tables.append(table.assign(model_accuracy=accuracy(model, test)))
    return pd.concat(tables)


def sentence(scale: Scale) -> pd.DataFrame:
    """Figure 8: each word's effect on the log-odds that the review is positive."""
    graph, tables = figure_8_sentence(), []
    for seed in scale.seeds:
        model = graph_model("SST2", "gcn", seed)
        exp = sg.explain(model, graph, node_labels=graph.words, rng=seed, progress=False, **WORDS)
        words = exp.nodes.assign(seed=seed, prediction=exp.prediction)
        for phrase in ("what I liked about", "silly and crude"):
            start = " ".join(graph.words).partition(phrase)[0].count(" ")
            words.loc[words.node.between(start, start + phrase.count(" ")), "phrase"] = phrase
        tables.append(words)
    return pd.concat(tables)


def signs(scale: Scale) -> pd.DataFrame:
    """In test reviews with both kinds of word: do the effects of each kind add up to its sign?"""
    test, rows = graph_set("SST2")[1], []
    graphs = [g for g in test if (g.ratings > 2).any() and (g.ratings < 2).any()]
    plain = {"scale": "margin", "output": 1}
    for seed in scale.seeds:
        study = Study("SST2", seed, graph_model("SST2", "gcn", seed), scale, graphs=graphs)
        for method, options in {
            "surrograph, for words": WORDS,
            "surrograph, defaults": plain,
        }.items():
            sums = []
            for graph, exp in zip(graphs, study.explain(options)[1], strict=True):
                effects, ratings = exp.nodes.sort_values("node").coef, graph.ratings.numpy()
                sums.append([effects[ratings > 2].sum(), effects[ratings < 2].sum()])
            good, bad = np.transpose(sums)
            shares = {
                "Positive words above 0": good > 0,
                "Negative words below 0": bad < 0,
                "Both": (good > 0) & (bad < 0),
                "Positive above negative": good > bad,
            }
            method += f", {len(graphs)} reviews"
            rows += [(method, name, seed, hits.mean()) for name, hits in shares.items()]
    return pd.DataFrame(rows, columns=["method", "data", "seed", "share"])


def timing(scale: Scale) -> pd.DataFrame:
    """Table 5. Every method is timed on the same sample of nodes, and scaled up to all of them."""

    def run(seed: int) -> pd.DataFrame:
        model, data = motif_model("Tree-Cycles" if scale.quick else "BA-Shapes", seed, scale.epochs)
        nodes = sample(range(data.num_nodes), scale.timed, seed)
        study = Study("", seed, model, scale, data, nodes)
        results = study.explain({})[1]  # this also warms up, so that no method pays for imports
        peer_scores("gradient", model, results[:1], seed)
        seconds = {
            name: _seconds(lambda o=options: [exp.edges for exp in study.explain(o)[1]])
            for name, options in {"surrograph": OURS, **_DEFAULTS}.items()
        }
        for name in ("Gradient", "GNNExplainer", "PGExplainer"):
            peer, settings = PEERS[name]
            settings = brief(peer, settings) if scale.quick else settings
            seconds[name] = _seconds(peer_scores, peer, model, results, seed, **settings)
        total = pd.Series(seconds, name="seconds") * data.num_nodes / len(nodes)
        return total.rename_axis("method").reset_index().assign(data="all nodes")

    key = [OURS, scale.timed]
    runs = (
        cached(f"timing-{s}", key, scale, lambda s=s: run(s)).assign(seed=s) for s in scale.seeds
    )
    return pd.concat(runs)


def _seconds(work: Callable[..., Any], *args: Any, **kwargs: Any) -> float:
    start = time.process_time()
    work(*args, **kwargs)
    return time.process_time() - start
