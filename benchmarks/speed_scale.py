"""The parts of `benchmarks.speed` about size: large graphs, large budgets, and a GPU."""

import copy
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

import numpy as np
import torch

import surrograph as sg
from benchmarks import speed_cases
from benchmarks.speed_cases import random_graph, untrained_gcn
from benchmarks.speed_report import Row, duration, explained, seconds

Ask = Callable[[int], sg.Explanation]


def _dot_product(model: torch.nn.Module, graph: object, pairs: torch.Tensor) -> torch.Tensor:
    z = model(graph.x, graph.edge_index)
    return (z[pairs[0]] * z[pairs[1]]).sum(-1)


def _asker(data: object, link: bool = False, **options: object) -> Ask:
    """From a number to the explanation of that node, or of a link from it, on a kept Explainer."""
    options |= {"forward": _dot_product} if link else {}
    explainer = sg.Explainer(untrained_gcn(), data, returns="logits", progress=False, **options)
    if link:
        return lambda node: explainer.explain(link=(node, node + 500), rng=0)
    return lambda node: explainer.explain(node=node, rng=0)


def _costs(count: int, *cases: Ask) -> list[tuple[float, float]]:
    """Mean seconds and players over `count` targets, after one that bears the set-up.

    The cases take turns, so that a busy moment on the machine slows them alike.
    """
    totals = np.zeros((count + 1, len(cases), 2))
    for node, row in enumerate(totals):
        for total, ask in zip(row, cases, strict=True):
            start, result = time.perf_counter(), ask(node)
            result.edges  # noqa: B018
            total += time.perf_counter() - start, len(result.directed_edges)
    return [(elapsed, players) for elapsed, players in totals[1:].mean(0)]


def graph_size(quick: bool) -> Iterator[Row]:
    count = 2 if quick else 50
    explained(untrained_gcn(), random_graph(100, 4), nodes=[0], returns="logits")  # imports
    askers, sizes = [], (1000, 2000) if quick else (100_000, 1_000_000)
    for nodes in sizes:
        model, data = untrained_gcn(), random_graph(nodes, 10)
        with torch.no_grad():
            forward = np.median(
                [seconds(partial(model, data.x, data.edge_index)) for _ in range(3)]
            )
        start = time.perf_counter()
        askers.append(_asker(data))
        askers[-1](count + 1).edges  # noqa: B018
        first = time.perf_counter() - start
        what = f"{nodes:,} nodes, {data.num_edges:,} edges: the set-up and a first node"
        yield what, f"{duration(first)}, {first / forward:.1f} whole-graph forwards"
    for nodes, (cost, players) in zip(sizes, _costs(count, *askers), strict=True):
        yield f"{nodes:,} nodes: a further node, {players:.0f} players", duration(cost)
    askers.clear()
    sizes = (1000, 2000) if quick else (3000, 30_000, 300_000)
    links = _costs(count, *(_asker(random_graph(nodes, 10), link=True) for nodes in sizes))
    for nodes, (cost, players) in zip(sizes, links, strict=True):
        yield f"{nodes:,} nodes: a further link, {players:.0f} players", duration(cost)


def budgets(quick: bool) -> Iterator[Row]:
    nodes, count, few = (1000, 1, 200) if quick else (50_000, 20, 2000)
    # Players grow with the square of the degree, so each step gives about ten times as many.
    graphs = [random_graph(nodes, degree) for degree in ((2, 4) if quick else (3, 10, 30))]
    askers = [_asker(graph, n_samples=few) for graph in graphs]
    *costs, longer = _costs(count, *askers, _asker(graphs[1], n_samples=10 * few))
    yield f"From {few:,} to {10 * few:,} samples", _growth(costs[1][0], longer[0])
    for (fast, some), (slow, many) in pairwise(costs):
        yield f"From {some:,.0f} to {many:,.0f} players, {few:,} samples", _growth(fast, slow)


def growth(quick: bool) -> Iterator[Row]:
    """What ten times the degree, the features or the targets cost, with no options."""

    def hub(degree: int) -> float:
        data = random_graph(1000 if quick else 40_000, 4)
        spokes = torch.stack([torch.zeros(degree, dtype=torch.long), torch.arange(1, degree + 1)])
        data.edge_index = torch.cat([data.edge_index, spokes, spokes.flip(0)], dim=1)
        return _least_of_three(untrained_gcn(), data, nodes=[0])

    def features(count: int) -> float:
        model, data = untrained_gcn(features=count), random_graph(2000, 4, count)
        return _least_of_three(model, data, nodes=range(1 if quick else 10), remove="features")

    def targets(count: int) -> float:
        return _least_of_three(untrained_gcn(), random_graph(10_000, 4), nodes=range(count))

    sizes = {"a hub's degree": (hub, 100), "the features": (features, 100)}
    for what, (cost, start) in (sizes | {"the targets": (targets, 20)}).items():
        steps = (2, 4) if quick else (start, 10 * start, 100 * start)
        for (some, fast), (many, slow) in pairwise((size, cost(size)) for size in steps):
            yield f"From {some:,} to {many:,} for {what}", _growth(fast, slow)


def _least_of_three(model: torch.nn.Module, data: object, **request: object) -> float:
    """A run that takes long is not repeated, as its noise is small."""
    times = [explained(model, data, returns="logits", **request)[0]]
    while len(times) < 3 and times[0] < 3:
        times.append(explained(model, data, returns="logits", **request)[0])
    return min(times)


def _growth(before: float, after: float) -> str:
    return f"{after / before:.1f}x: {duration(before)} to {duration(after)}"


def on_gpu(quick: bool) -> Iterator[Row]:
    titles = "The first 100 Cora test nodes, 10,000 samples each", "All of Mutagenicity, GIN"
    if not torch.cuda.is_available():
        yield from ((title, "not measured: no GPU") for title in titles)
        return
    model, data, tested = speed_cases.citations("gcn", quick)
    ask = partial(explained, model.cuda(), copy.copy(data).cuda(), n_samples=10_000)
    ask(nodes=tested[-2:])  # so that loading the kernels is not counted
    card = torch.cuda.get_device_name()
    yield titles[0], f"{duration(ask(nodes=tested[:100])[0])} on {card}"
    case = speed_cases.molecules("Mutagenicity", quick)
    ask = partial(explained, case.model.cuda(), returns=case.returns)
    ask(graphs=case.graphs[:2])
    yield titles[1], f"{duration(ask(graphs=case.graphs)[0])} on {card}"
