"""Is a planted path among the first three, on a typed recommender?

The peers rank the same paths by their edges' scores: by the gradient, in size or with negative ones
as zero, and by surrograph's importance.

The true paths are user - item - attribute - item, and the peers rank every path of up to four
edges. The models are GraphSAGEs that sum or average, over five seeds. Each is explained at rightly
predicted links of new users.
"""

import argparse
import time
import warnings

import networkx as nx
import numpy as np
import pandas as pd

import surrograph as sg
from benchmarks.accuracy import shop
from surrograph_pyg._peers import peer_scores


def trial(aggregation: str, seed: int, n_links: int, n_steps: int) -> list[dict]:
    data = shop.shop(seed)
    model = shop.recommender(data, aggregation, seed, n_steps)
    links = shop.predicted_links(data, model, seed, n_links)[0]
    explainer = sg.Explainer(model, data.graph, returns="logits", rng=seed, progress=False)
    results = explainer.explain_many(links=links)
    rows = []
    for link, exp, slopes in zip(
        links, results, peer_scores("gradient", model, results, seed), strict=True
    ):
        start = time.process_time()
        ranked = {"surrograph": explainer.paths(exp, k=3).table["nodes"].tolist()}
        seconds = time.process_time() - start
        ranked["gradient, size"] = by_edges(exp, link, shop.by_row(exp, np.abs(slopes)))
        ranked["gradient, signed"] = by_edges(exp, link, shop.by_row(exp, slopes).clip(0))
        ranked["importance"] = by_edges(exp, link, exp.edges["importance"])
        for method, paths in ranked.items():
            is_true = [data.is_planted(path) for path in paths]
            hits = {"first": any(is_true[:1]), "first three": any(is_true[:3])}
            rows.append({"model": aggregation, "method": method, **hits, "seconds": seconds})
    return rows


def by_edges(exp: sg.Explanation, link: tuple, scores: np.ndarray) -> list[tuple]:
    """The paths of up to four edges, by the geometric mean of their edges' scores."""
    graph, edges = nx.Graph(), exp.edges
    for kind, a, b, score in zip(edges.edge_type, edges.source, edges.target, scores, strict=True):
        graph.add_edge((kind[0], a), (kind[2], b), score=score)

    def mean_score(path: tuple) -> float:
        steps = [graph.edges[step]["score"] for step in nx.utils.pairwise(path)]
        return np.prod(steps) ** (1 / len(steps))

    paths = nx.all_simple_paths(graph, ("user", link[1]), ("item", link[2]), cutoff=4)
    return sorted(map(tuple, paths), key=mean_score, reverse=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--quick", action="store_true", help="a few links of a barely trained model"
    )
    args = parser.parse_args()
    warnings.simplefilter("ignore", sg.SurrographWarning)
    if args.quick:
        rows = trial("sum", 0, 3, 60)
    else:
        rows = [
            row for kind in shop.KINDS for seed in range(5) for row in trial(kind, seed, 20, 600)
        ]
    table = pd.DataFrame(rows)
    print(f"Paths take {table.pop('seconds').median():.2f} CPU seconds for a link.")
    print(table.groupby(["model", "method"], sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    main()
