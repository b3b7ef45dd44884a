"""The part of `benchmarks.speed` about size: a hub's memory, large graphs, large budgets."""

import multiprocessing
import re
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from pathlib import Path

import torch
from torch_geometric.data import Data
from torch_geometric.nn.models import GCN

import surrograph as sg
from benchmarks.common import cora, facebook, node_classifier
from benchmarks.speed_report import Row, duration

STATUS = Path("/proc/self/status")
# An Explainer does its set-up, whole-graph checks included, during its first target.
SET_UP_NODES = 1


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
    for node in range(SET_UP_NODES):
        explainer.explain(node=node, rng=0).edges  # noqa: B018
    return explainer, time.perf_counter() - start


def _cost(explainer: sg.Explainer, count: int, **options: object) -> tuple[float, float]:
    """The mean seconds and players of `count` nodes that the set-up has not seen."""
    players, start = 0, time.perf_counter()
    for node in range(SET_UP_NODES, SET_UP_NODES + count):
        result = explainer.explain(node=node, rng=0, **options)
        players += len(result.directed_edges)
        result.edges  # noqa: B018
    return (time.perf_counter() - start) / count, players / count


def graph_size(quick: bool) -> Iterator[Row]:
    costs = []
    for nodes in (1000, 10_000) if quick else (100_000, 1_000_000):
        explainer, set_up = _ready(nodes, 10)
        cost, players = _cost(explainer, 3 if quick else 100)
        costs.append(cost)
        what = f"{nodes:,} nodes, {10 * nodes:,} edges, {players:.0f} players a node"
        yield what, f"{duration(cost)} a node, after {duration(set_up)} of set-up", ""
    yield "A node in the larger graph against the smaller", f"{costs[1] / costs[0]:.2f}x", "2x"


def budgets(quick: bool) -> Iterator[Row]:
    nodes, count = (1000, 2) if quick else (50_000, 20)
    # Players grow with the square of the degree, so each step gives about ten times as many.
    explainers = {degree: _ready(nodes, degree)[0] for degree in (3, 10, 30)}
    few, many = (_cost(explainers[10], count, n_samples=n)[0] for n in (2000, 20_000))
    measured = f"{many / few:.1f}x: {duration(few)} to {duration(many)}"
    yield "From 2,000 to 20,000 samples", measured, "about 10x"
    costs = [_cost(explainer, count, n_samples=2000) for explainer in explainers.values()]
    for (fast, few), (slow, many) in pairwise(costs):
        what = f"From {few:,.0f} to {many:,.0f} players, 2,000 samples"
        yield what, f"{slow / fast:.1f}x: {duration(fast)} to {duration(slow)}", "about 10x"
