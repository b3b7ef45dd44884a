"""The parts of `benchmarks.speed` that set our time against another's."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.utils import k_hop_subgraph

import surrograph as sg
from benchmarks import speed_cases, speed_peers, speed_released
from benchmarks.common import code_at
from benchmarks.speed_cases import NAMES
from benchmarks.speed_report import Row, duration, explained, seconds
from surrograph._model.suspects import Suspects

# The smallest crop that leaves the output exact. A GCN also reads its outermost nodes' degrees.
HOPS = {"gcn": 3, "sage": 2, "gat": 2}
# Outside Cora's test set. Every method explains it once, untimed, so that imports are not counted.
WARM_UP = 2
# The peers are timed on so many of our targets, drawn at random.
DRAWN = 50
RELEASED = "347d8f0"


def _versus(what: str, theirs: float, ours: float) -> Row:
    return what, duration(theirs), duration(ours), f"{theirs / ours:,.1f}x"


def _drawn(count: int) -> list[int]:
    return np.random.default_rng(0).permutation(count)[:DRAWN].tolist()


def _each(peer: Callable[..., object], targets: Sequence[object]) -> float:
    return float(np.mean([seconds(partial(peer, target)) for target in targets]))


def _whole_graph_loop(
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


def _table(explainer: sg.Explainer, node: int) -> object:
    return explainer.explain(node=node).edges


def _lone_table(model: torch.nn.Module, data: Data, node: int) -> object:
    return sg.explain(model, data, node=node, rng=0, progress=False).edges


def nodes(quick: bool) -> Iterator[Row]:
    for kind in ["gcn"] if quick else NAMES:
        (model, data, tested), hops = speed_cases.citations(kind, quick), HOPS[kind]
        name, (epochs, permutations) = NAMES[kind], (2, 1) if quick else (100, 25)
        explained(model, data, nodes=[WARM_UP])
        elapsed, results = explained(model, data, nodes=tested)
        ours, places = elapsed / len(tested), _drawn(len(tested))
        drawn = [tested[place] for place in places]
        speed_peers.gnn_explainer(model, data, hops, 1)(WARM_UP)
        cropped = _each(speed_peers.gnn_explainer(model, data, hops, epochs), drawn)
        yield _versus(f"{name}: GNNExplainer, cropped graph", cropped, ours)
        lone = _each(partial(_lone_table, model, data), drawn)
        yield _versus(f"{name}: the same, for a lone explain with its set-up", cropped, lone)
        on_kept = partial(_table, sg.Explainer(model, data, rng=0, progress=False))
        on_kept(WARM_UP)
        kept = _each(on_kept, drawn)
        yield _versus(f"{name}: the same, one at a time on a kept Explainer", cropped, kept)
        # On the whole graph every node costs the same, so two stand for all.
        shipped = _each(speed_peers.gnn_explainer(model, data, None, epochs), drawn[:2])
        yield _versus(f"{name}: GNNExplainer as shipped", shipped, ours)
        loop = _whole_graph_loop(model, data, drawn, [results[place] for place in places])
        samples = np.mean([len(result.samples.outputs) for result in results])
        yield _versus(f"{name}: one whole-graph call per sample", loop * samples, ours)
        # Captum takes minutes on the larger crops, so it gets only the node of median size.
        sizes = [int(k_hop_subgraph(node, hops, data.edge_index)[3].sum()) for node in drawn]
        middle = drawn[np.argsort(sizes)[0 if quick else len(drawn) // 2]]
        captum = _each(speed_peers.captum_shapley(model, data, hops, permutations), [middle])
        yield _versus(f"{name}: Captum's Shapley sampling, cropped, one node", captum, ours)


def layers(quick: bool) -> Iterator[Row]:
    """Models that reach far or read the whole graph, against one plain call for each sample."""
    _, data, tested = speed_cases.citations("gcn", quick)
    nodes = [tested[place] for place in _drawn(len(tested))[: 1 if quick else 5]]
    for name, model in speed_cases.other_layers(data.num_features).items():
        elapsed, results = explained(model, data, nodes=nodes, returns="logits")
        samples = np.mean([len(result.samples.outputs) for result in results])
        loop = _whole_graph_loop(model, data, nodes, results)
        yield _versus(name, loop * samples, elapsed / len(nodes))


def molecules(quick: bool) -> Iterator[Row]:
    for name in ("MUTAG", "esol"):
        case = speed_cases.molecules(name, quick)
        model, graphs, returns = case.model, case.graphs, case.returns
        explained(model, graphs=graphs[:1], returns=returns)
        ours = explained(model, graphs=graphs, returns=returns)[0] / len(graphs)
        # GNNExplainer has nothing to do for a molecule without bonds.
        drawn = [graphs[place] for place in _drawn(len(graphs)) if graphs[place].num_edges]
        speed_peers.graph_explainer(model, returns, 1)(drawn[0])
        theirs = _each(speed_peers.graph_explainer(model, returns, 2 if quick else 100), drawn)
        yield _versus(f"{case.title}, {len(graphs):,} molecules: GNNExplainer", theirs, ours)


def types(quick: bool) -> Iterator[Row]:
    data, count = speed_cases.films(quick), 2 if quick else 200
    what, ours = (
        f"to_hetero GraphSAGE, {count} movies",
        speed_released.samples_a_second(data, count),
    )
    try:
        folder = code_at(RELEASED)
    except (OSError, subprocess.CalledProcessError):
        yield what, "not measured: needs the repository's history", f"{ours:,.0f}", ""
        return
    path = os.pathsep.join(map(str, [folder, folder / "plugins"]))
    with tempfile.TemporaryDirectory() as scratch:
        torch.save(data, file := Path(scratch) / "graph.pt")
        command = [sys.executable, "-P", speed_released.__file__, str(file), str(count)]
        theirs = float(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": path}))
    yield what, f"{theirs:,.0f}", f"{ours:,.0f}", f"{ours / theirs:,.1f}x"


def precision(quick: bool) -> Iterator[Row]:
    for kind in ["gcn"] if quick else NAMES:
        model, data, tested = speed_cases.citations(kind, quick)
        times, nodes = [], tested[::10]
        for enabled in (False, True):
            with torch.autocast("cpu", enabled=enabled):
                explained(model, data, nodes=[WARM_UP])
                times.append(explained(model, data, nodes=nodes)[0] / len(nodes))
        what = f"{NAMES[kind]}, {len(nodes)} nodes"
        yield what, *map(duration, times), f"{times[1] / times[0]:.2f}x"


def check(quick: bool) -> Iterator[Row]:
    """What it costs to check each target's samples, where a model is not fused."""
    spent, refutation = [], Suspects.faults

    def timed(verifier: Suspects) -> object:
        start = time.perf_counter()
        verdict = refutation(verifier)
        spent.append(time.perf_counter() - start)
        return verdict

    model, data, tested = speed_cases.citations("gcn", quick)
    nodes = tested[::50]
    explainer = sg.Explainer(model, data, shortcuts=("crop", "stack"), rng=0, progress=False)
    explainer.explain(node=WARM_UP)
    with patch.object(Suspects, "faults", timed):
        total = seconds(lambda: explainer.explain_many(nodes))
    times = (duration(part / len(nodes)) for part in (total, sum(spent)))
    yield f"GCN, {len(nodes)} nodes", *times, f"{sum(spent) / total:.0%}"
