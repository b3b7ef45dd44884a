"""Samples a second on a heterogeneous graph, for whichever surrograph is on the path.

As a script, it takes the file of a graph and a number of movies, and prints the figure.
"""

import sys
import time
import warnings

import numpy as np
import torch
from torch_geometric.data import HeteroData
from torch_geometric.nn import GraphSAGE, to_hetero

import surrograph as sg


def samples_a_second(data: HeteroData, count: int) -> float:
    """For `count` movies, from a new Explainer to the last table, with default options."""
    torch.manual_seed(0)
    model = to_hetero(GraphSAGE(data["movie"].num_features, 64, 2, 3), data.metadata()).eval()
    first, *movies = np.random.default_rng(0).permutation(data["movie"].num_nodes)[: count + 1]
    options = {"returns": "logits", "rng": 0, "progress": False}
    # Once untimed, so that imports are not counted.
    sg.explain(model, data, node=("movie", int(first)), n_samples=16, **options).edges  # noqa: B018
    start = time.perf_counter()
    results = sg.Explainer(model, data, **options).explain_many([("movie", int(m)) for m in movies])
    for result in results:
        result.edges  # noqa: B018
    return sum(len(result.samples.outputs) for result in results) / (time.perf_counter() - start)


if __name__ == "__main__":
    warnings.simplefilter("ignore", sg.StatisticsWarning)
    print(samples_a_second(torch.load(sys.argv[1], weights_only=False), int(sys.argv[2])))
