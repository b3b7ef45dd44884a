"""How fast a node is explained: beside peers, on a hub, and as graphs and budgets grow.

Run `python -m benchmarks.speed`. It prints markdown; docs/benchmarks/speed.md has the method.
"""

import argparse
import copy
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.utils import k_hop_subgraph

import surrograph as sg
from benchmarks import speed_peers, speed_scale
from benchmarks.common import cora, node_classifier
from benchmarks.speed_report import Row, duration, print_table, seconds

NAMES = {"gcn": "GCN", "sage": "GraphSAGE", "gat": "GAT"}
# The smallest crop that leaves the output exact. A GCN also reads its outermost nodes' degrees.
HOPS = {"gcn": 3, "sage": 2, "gat": 2}
# Outside Cora's test set. Every method explains it once, untimed, so that imports are not counted.
WARM_UP = 2


def ours(
    model: torch.nn.Module, data: Data, nodes: Sequence[int], **options: object
) -> tuple[np.ndarray, list[sg.Explanation]]:
    """Seconds for each node, from a new Explainer to the edge table. The first has the set-up."""
    sg.explain(model, data, node=WARM_UP, rng=0, progress=False).edges  # noqa: B018
    stamps, results = [time.perf_counter()], []
    explainer = sg.Explainer(model, data, progress=False, **options)
    for node in nodes:
        results.append(explainer.explain(node=node, rng=0))
        results[-1].edges  # noqa: B018
        stamps.append(time.perf_counter())
    return np.diff(stamps), results


def whole_graph_loop(
    model: torch.nn.Module, data: Data, nodes: Sequence[int], results: Sequence[sg.Explanation]
) -> float:
    """Seconds per sample for one whole-graph call each, which must give what we stored."""
    elapsed, calls = 0.0, 0
    for node, result in zip(nodes, results, strict=True):
        for sample in range(min(5, len(result.samples.outputs))):
            kept = torch.tensor(result.samples.adj_mask(sample))
            start = time.perf_counter()
            with torch.no_grad():
                output = model(data.x, data.edge_index[:, kept])[node]
            elapsed, calls = elapsed + time.perf_counter() - start, calls + 1
            truth = float(output.softmax(0)[result.output])
            np.testing.assert_allclose(result.samples.outputs[sample], truth, atol=1e-5, rtol=0)
    return elapsed / calls


def per_node(peer: Callable[[int], object], nodes: Sequence[int]) -> float:
    return float(np.mean([seconds(partial(peer, node)) for node in nodes]))


def against_peers(kind: str, data: Data, quick: bool) -> Iterator[Row]:
    model, hops, name = node_classifier(kind, data, "cora"), HOPS[kind], NAMES[kind]
    tested = data.test_mask.nonzero().view(-1).numpy()
    nodes = np.random.default_rng(0).choice(tested, 3 if quick else 50, replace=False).tolist()
    epochs, permutations = (2, 1) if quick else (100, 25)
    times, results = ours(model, data, nodes)
    mean, counts = times.mean(), [len(result.samples.outputs) for result in results]

    def versus(what: str, theirs: float, mine: float, target: int | None) -> Row:
        goal = "" if target is None else f"{target}x"
        return f"{name}: {what}", duration(theirs), duration(mine), f"{theirs / mine:,.0f}x", goal

    loop = whole_graph_loop(model, data, nodes, results)
    yield versus("one whole-graph call per sample", loop * np.mean(counts), mean, 10)
    speed_peers.gnn_explainer(model, data, hops, 1)(WARM_UP)
    cropped = per_node(speed_peers.gnn_explainer(model, data, hops, epochs), nodes)
    yield versus("GNNExplainer, cropped graph", cropped, mean, 10 if kind == "gcn" else 5)
    # On the whole graph every node costs the same, so two stand for all.
    shipped = per_node(speed_peers.gnn_explainer(model, data, None, epochs), nodes[:2])
    yield versus("GNNExplainer as shipped", shipped, mean, 50 if kind == "gcn" else 25)
    # Captum takes minutes on the larger crops, so it gets only the node of median size.
    sizes = [int(k_hop_subgraph(node, hops, data.edge_index)[3].sum()) for node in nodes]
    middle = np.argsort(sizes)[0 if quick else len(nodes) // 2]
    captum = per_node(speed_peers.captum_shapley(model, data, hops, permutations), [nodes[middle]])
    yield versus("Captum's Shapley sampling, cropped, one node", captum, mean, None)
    yield f"{name}: our first node, with the set-up", "", duration(times[0]), "", ""
    yield f"{name}: our median node", "", duration(float(np.median(times))), "", ""


def throughput(data: Data, quick: bool) -> Iterator[Row]:
    model = node_classifier("gcn", data, "cora")
    nodes = data.test_mask.nonzero().view(-1)[: 2 if quick else 20].tolist()
    times, results = ours(model, data, nodes)
    mine = sum(len(result.samples.outputs) for result in results) / times.sum()
    loop = 1 / whole_graph_loop(model, data, nodes, results)
    what = f"GCN: samples a second, first {len(nodes)} test nodes, against a whole-graph loop"
    yield what, f"{loop:,.0f}", f"{mine:,.0f}", f"{mine / loop:,.0f}x", "300x"


def on_gpu(data: Data, quick: bool) -> Iterator[Row]:
    nodes = data.test_mask.nonzero().view(-1)[: 2 if quick else 100].tolist()
    what = f"GPU: first {len(nodes)} Cora test nodes, 10,000 samples each"
    if not torch.cuda.is_available():
        yield what, "not measured: no GPU", "under 1 s on an H100"
        return
    model = node_classifier("gcn", data, "cora").cuda()
    times, _ = ours(model, copy.copy(data).cuda(), nodes, n_samples=10_000)
    yield what, f"{duration(times.sum())} on {torch.cuda.get_device_name()}", "under 1 s on an H100"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a trial run; its figures mean little")
    parser.add_argument("--only", choices=["peers", "scale"], help="one of the two tables")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", sg.StatisticsWarning)
    quick, data = arguments.quick, cora()
    print(f"torch {torch.__version__}, {torch.get_num_threads()} threads")
    if arguments.only != "scale":
        parts = [against_peers(kind, data, quick) for kind in (["gcn"] if quick else NAMES)]
        print_table(
            ("Cora, per node", "Peer", "surrograph", "Ratio", "Target"),
            *parts,
            throughput(data, quick),
        )
    if arguments.only != "peers":
        print_table(
            ("Scale", "Measured", "Target"),
            speed_scale.hub(quick),
            speed_scale.graph_size(quick),
            speed_scale.budgets(quick),
            on_gpu(data, quick),
        )


if __name__ == "__main__":
    main()
