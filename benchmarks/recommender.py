"""A link of a DGL recommender, explained by this code and by the release at 731c468.

Run `python -m benchmarks.recommender`. The model is in the style of DGL's tutorials: a table of
embeddings for each type, a linear map for each relation, `multi_update_all` and `EdgePredictor`.

It is untrained, with tables of width 128 and two layers. The graph has 250 users, items and
attributes, and 1,600 directed edges. The figure is processor time from a lone `sg.explain`, with
its set-up, to `.edges`; docs/benchmarks/speed.md has the mean of two links (`--links 2`). The
release runs in a second process, and takes the path "edges cropped".
"""

import argparse
import os
import subprocess
import sys
import time
import warnings

import dgl
import dgl.function as fn
import numpy as np
import torch
import torch.nn.functional as F
from dgl import nn

import surrograph as sg
from benchmarks.common import code_at

RELEASED = "731c468"
COUNTS = {"attribute": 50, "item": 100, "user": 100}
BUYS = ("user", "buys", "item")
WIDTH = 128


class RelationalLayer(torch.nn.Module):
    def __init__(self, n_in, n_out, relations):
        super().__init__()
        self.self_map = torch.nn.Linear(n_in, n_out)
        self.maps = torch.nn.ModuleDict({name: torch.nn.Linear(n_in, n_out) for name in relations})

    def forward(self, g, features):
        functions = {}
        for source, relation, target in g.canonical_etypes:
            g.nodes[source].data["self"] = self.self_map(features[source])
            g.nodes[source].data[relation] = self.maps[relation](features[source])
            functions[source, relation, target] = fn.copy_u(relation, "m"), fn.mean("m", "h")
        g.multi_update_all(
            functions, "sum", lambda nodes: {"h": nodes.data["h"] + nodes.data["self"]}
        )
        return {name: g.nodes[name].data["h"] for name in g.ntypes}


class Recommender(torch.nn.Module):
    def __init__(self, counts, relations, ends, width):
        super().__init__()
        self.ends, self.tables = ends, nn.HeteroEmbedding(counts, width)
        self.layer1, self.layer2 = (RelationalLayer(width, width, relations) for _ in range(2))
        self.predictor = nn.EdgePredictor("dot")

    def encode(self, g):
        hidden = self.layer1(g, self.tables.weight)
        return self.layer2(g, {name: F.leaky_relu(h) for name, h in hidden.items()})

    def forward(self, src_nids, tgt_nids, g):
        h = self.encode(g)
        return self.predictor(h[self.ends[0]][src_nids], h[self.ends[1]][tgt_nids]).view(-1)


def shop() -> dgl.DGLGraph:
    """Each user buys 5 items, and each item has 3 attributes. Every relation has a reverse."""
    rng, edges = np.random.default_rng(0), {}
    for (source, name, target), degree in ((BUYS, 5), (("item", "has", "attribute"), 3)):
        sources = np.arange(COUNTS[source]).repeat(degree)
        targets = np.ravel([rng.permutation(COUNTS[target])[:degree] for _ in sources[::degree]])
        edges[source, name, target] = sources, targets
        edges[target, f"reverse_{name}", source] = targets, sources
    return dgl.heterograph(edges, COUNTS)


def seconds_a_link(n_links: int) -> tuple[float, str]:
    """Processor time from a lone `sg.explain` to its table, with its set-up; and the path taken."""
    graph = shop()
    torch.manual_seed(0)
    model = Recommender(COUNTS, graph.etypes, BUYS[::2], WIDTH).eval()

    def explain(user: int, **options: object) -> sg.Explanation:
        # The release does not know these parameters' names, so both are told how to call.
        return sg.explain(
            model,
            graph,
            link=(BUYS, user, user),
            forward=lambda model, graph, pairs: model(*pairs, graph),
            returns="logits",
            rng=0,
            progress=False,
            **options,
        )

    explain(99, hops=1, n_samples=32).edges  # noqa: B018 - so that imports are not counted
    start = time.process_time()
    for user in range(n_links):
        exp = explain(user)
        exp.edges  # noqa: B018
    return (time.process_time() - start) / n_links, exp.path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one link, and not the release")
    parser.add_argument("--links", type=int, default=3, help="how many links to average over")
    parser.add_argument("--alone", action="store_true", help="print only seconds and path")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", sg.SurrographWarning)
    seconds, path = seconds_a_link(1 if arguments.quick else arguments.links)
    if arguments.alone or arguments.quick:
        print(f"{seconds:.3f} {path}")
        return

    folder = code_at(RELEASED)
    search_path = os.pathsep.join(map(str, [folder, folder / "plugins", os.getcwd()]))
    command = [sys.executable, "-P", "-m", "benchmarks.recommender", "--alone"]
    command += ["--links", str(arguments.links)]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": search_path})
    released_seconds, released_path = printed.decode().splitlines()[-1].split(maxsplit=1)
    print("| Code | Path | Seconds a link |\n|---|---|---|")
    print(f"| {RELEASED} | {released_path} | {released_seconds} |")
    print(f"| This | {path} | {seconds:.3f} |")
    print(f"\n{float(released_seconds) / seconds:.0f} times faster")


if __name__ == "__main__":
    main()
