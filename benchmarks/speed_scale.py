"""The part of `benchmarks.speed` about size: a hub's memory, large graphs, large budgets."""

import multiprocessing
import re
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.nn.models import GCN

import surrograph as sg
from benchmarks.common import cora, facebook, node_classifier
from benchmarks.speed_report import Row, duration

STATUS = Path("/proc/self/status")


def _memory(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s+(\d+) kB", STATUS.read_text())[0])


def _explain_hub(name: str) -> tuple[int, float, int]:
    warnings.simplefilter("ignore", sg.StatisticsWarning)
    data = {"cora": cora, "facebook": facebook}[name]()
    model = node_classifier("gcn", data, name)
    node = int(data.edge_index[1].bincount().argmax())
    before, start = _memory("VmRSS"), time.perf_counter()
    result = sg.explain(model, data, node=node, n_samples=2000, rng=0, progress=False)
    result.edges  # noqa: B018
    return len(result.directed_edges), time.perf_counter() - start, _memory("VmHWM") - before


def hub(quick: bool) -> Iterator[Row]:
    name = "cora" if quick else "facebook"
    if not STATUS.exists():
        yield f"The largest {name} hub", "not measured: needs Linux", "under 2 GB"
        return
    # Trained here and explained in a new process, whose peak memory then holds nothing else.
    node_classifier("gcn", {"cora": cora, "facebook": facebook}[name](), name)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        edges, elapsed, peak = pool.submit(_explain_hub, name).result()
    what = f"The largest {name} hub: {edges:,} directed edges, 2,000 samples"
    yield what, f"{peak / 1e9:.2f} GB beyond model and data, {duration(elapsed)}", "under 2 GB"


def _ready(nodes: int, degree: int) -> tuple[sg.Explainer, float]:
    """An Explainer past its set-up, on a random graph with `nodes * degree` directed edges."""
    torch.manual_seed(0)
    ends = torch.randint(nodes, (2, nodes * degree // 2))
    data = Data(x=torch.randn(nodes, 16), edge_index=torch.cat([ends, ends.flip(0)], 1))
    model = GCN(16, 16, 2, 4).eval()
    start = time.perf_counter()
    explainer = sg.Explainer(model, data, returns="logits", progress=False)
    # The set-up, whole-graph checks included, is done during the first target.
    explainer.explain(node=0, rng=0)
    return explainer, time.perf_counter() - start


def _costs(count: int, *cases: tuple[sg.Explainer, int | None]) -> list[tuple[float, float]]:
    """Mean seconds and players over `count` new nodes, for each Explainer and number of samples.

    The cases take turns, so that a busy moment on the machine slows them alike.
    """
    totals = np.zeros((len(cases), 2))
    for node in range(1, count + 1):
        for total, (explainer, n_samples) in zip(totals, cases, strict=True):
            start = time.perf_counter()
            result = explainer.explain(node=node, n_samples=n_samples, rng=0)
            result.edges  # noqa: B018
            total += time.perf_counter() - start, len(result.directed_edges)
    return [(elapsed, players) for elapsed, players in totals / count]


def graph_size(quick: bool) -> Iterator[Row]:
    sizes = (1000, 10_000) if quick else (100_000, 1_000_000)
    ready = [_ready(nodes, 10) for nodes in sizes]
    costs = _costs(3 if quick else 100, *((explainer, None) for explainer, _ in ready))
    for nodes, (_, set_up), (cost, players) in zip(sizes, ready, costs, strict=True):
        what = f"{nodes:,} nodes, {10 * nodes:,} edges, {players:.0f} players a node"
        yield what, f"{duration(cost)} a node, after {duration(set_up)} of set-up", ""
    ratio = costs[1][0] / costs[0][0]
    yield "A node in the larger graph against the smaller", f"{ratio:.2f}x", "2x"


def budgets(quick: bool) -> Iterator[Row]:
    nodes, count = (1000, 2) if quick else (50_000, 20)
    # Players grow with the square of the degree, so each step gives about ten times as many.
    explainers = [_ready(nodes, degree)[0] for degree in (3, 10, 30)]
    *costs, longer = _costs(count, *((each, 2000) for each in explainers), (explainers[1], 20_000))
    yield "From 2,000 to 20,000 samples", _growth(costs[1][0], longer[0]), "about 10x"
    for (fast, few), (slow, many) in pairwise(costs):
        what = f"From {few:,.0f} to {many:,.0f} players, 2,000 samples"
        yield what, _growth(fast, slow), "about 10x"


def _growth(before: float, after: float) -> str:
    return f"{after / before:.1f}x: {duration(before)} to {duration(after)}"
