import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import surrograph as sg
from tests.core.planted import karate, tiny_gnn

GRAPH = karate()
OPTIONS = {"hops": 1, "returns": "logits", "n_samples": 200, "scale": "margin"}
NODES = [5, 8, 13, 23, 27, 30]

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.StatisticsWarning")


def explainer(predict=None):
    return sg.Explainer(predict or tiny_gnn(GRAPH), GRAPH, **OPTIONS)


def assert_same(results, expected):
    assert [result.target for result in results] == [result.target for result in expected]
    for result, wanted in zip(results, expected, strict=True):
        pd.testing.assert_frame_equal(result.edges, wanted.edges, atol=1e-6)


@pytest.fixture(scope="module")
def expected():
    return [explainer().explain(node=node, rng=0) for node in NODES]


def dying(on_edge, marker=None):
    """A model that ends its process when an edge goes: always, or the first time only."""
    predict, parent = tiny_gnn(GRAPH), os.getpid()

    def model(adj_mask):
        if not adj_mask[on_edge] and os.getpid() != parent and not (marker and marker.exists()):
            if marker:
                marker.touch()
            os._exit(1)
        return predict(adj_mask)

    return model


# Among the neighbourhoods of NODES, only that of node 23 has this edge.
ONLY_AT_23 = int(np.flatnonzero((GRAPH.edge_index.T == [23, 25]).all(axis=1))[0])


def test_each_result_is_that_of_explain_in_any_order(expected):
    assert_same(explainer().explain_many(nodes=np.array(NODES[::-1]), rng=0), expected[::-1])
    assert_same(explainer().explain_many(nodes=np.isin(np.arange(34), NODES), rng=0), expected)
    assert explainer().explain_many(nodes=[]) == []


def test_links_as_pairs_or_as_two_rows():
    scorer = explainer(lambda mask: GRAPH.adjacency(mask) @ GRAPH.adjacency(mask))
    pairs = [(5, 6), (8, 30), (23, 27)]
    results = scorer.explain_many(links=np.array(pairs).T, rng=0)
    assert_same(results, [scorer.explain(link=pair, rng=0) for pair in pairs])


def test_failures_keep_their_place(expected):
    with pytest.warns(sg.SurrographWarning, match="1 of 3 targets failed"):
        first, failure, last = explainer().explain_many(nodes=[5, 99, 8], rng=0)
    assert_same([first, last], expected[:2])
    assert not failure and failure.target == 99 and "out of range" in str(failure.error)


def test_one_output_for_many_nodes_is_questioned():
    with pytest.warns(sg.SurrographWarning, match="one row per node"):
        explainer(np.sum).explain_many(nodes=[5, 8])


def test_a_target_that_kills_its_process_costs_no_other(expected):
    with pytest.warns(sg.SurrographWarning, match="1 of 6 targets failed"):
        results = explainer(dying(ONLY_AT_23)).explain_many(nodes=NODES, rng=0, n_jobs=2)
    assert results.pop(3).target == 23
    assert_same(results, expected[:3] + expected[4:])


def test_a_pyg_model_in_processes():
    from surrograph_pyg import karate_club

    shared = sg.Explainer(*karate_club(), n_samples=300, rng=0)
    results = shared.explain_many(nodes=NODES, n_jobs=2)
    assert_same(results, shared.explain_many(nodes=NODES))
    assert results[0].path == "fused" and len(shared.select(results[0], k=2).edges) == 2


def test_a_dask_cluster_that_loses_a_worker(expected, tmp_path):
    from distributed import Client, LocalCluster

    model = dying(ONLY_AT_23, tmp_path / "died")
    local = {"host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        Client(cluster) as client,
    ):
        results = explainer(model).explain_many(nodes=NODES, rng=0, client=client)
    assert (tmp_path / "died").exists()
    assert_same(results, expected)


def test_a_killed_run_resumes(expected, tmp_path):
    code = f"""
import os
from tests.core import test_many as t
predict = t.tiny_gnn(t.GRAPH)
model = lambda mask: predict(mask) if mask[t.ONLY_AT_23] else os._exit(9)
t.explainer(model).explain_many(nodes=t.NODES, rng=0, store={str(tmp_path)!r})
"""
    root = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    assert subprocess.run([sys.executable, "-c", code], cwd=root).returncode == 9
    finished = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*.sgx")}
    assert len(finished) == 3
    damaged = next(tmp_path.glob("node-8-*"))
    damaged.write_bytes(damaged.read_bytes()[:100])

    # With no rng=, the store's own seed is used.
    assert_same(explainer().explain_many(nodes=NODES, store=tmp_path), expected)
    assert [path for path, time in finished.items() if path.stat().st_mtime_ns != time] == [damaged]
    assert len(list(tmp_path.glob("*.sgx"))) == 6


def test_a_store_of_another_run_is_refused(tmp_path):
    explainer().explain_many(nodes=[5], rng=0, store=tmp_path)
    predict = tiny_gnn(GRAPH)
    for model in [tiny_gnn(GRAPH, seed=1), lambda mask: predict(mask) * (2 - mask.mean())]:
        with pytest.raises(ValueError, match="another model"):
            explainer(model).explain_many(nodes=[8], rng=0, store=tmp_path)
    for name, value in {"rng": 1, "hops": 2, "surrogate": sg.Ridge(), "candidates": [4]}.items():
        with pytest.raises(ValueError, match=rf"other options \({name}\)"):
            explainer().explain_many(nodes=[8], store=tmp_path, **{"rng": 0, name: value})
    assert explainer().explain_many(nodes=[8], rng=0, store=tmp_path, batch_size=3)[0]


def test_graphs_share_one_reading_and_a_store(tmp_path):
    import torch
    from torch_geometric.data import Batch, Data
    from torch_geometric.nn import GraphConv, Sequential, global_add_pool

    def network(seed):
        torch.manual_seed(seed)
        layers = [(GraphConv(3, 1), "x, edge_index -> x"), (global_add_pool, "x, batch -> x")]
        return Sequential("x, edge_index, batch", layers)

    model = network(0)
    graphs = [
        Data(x=torch.randn(n, 3), edge_index=torch.randint(n, (2, 8)), y=torch.tensor([y]))
        for n, y in [(4, 0.0), (5, 2.5), (6, 1.0)]
    ]
    options = {"rng": 0, "n_samples": 300}
    stored = sg.Explainer(model).explain_many(graphs=graphs, store=tmp_path, **options)
    assert {result.returns for result in stored} == {"values"}
    assert_same(sg.Explainer(model).explain_many(graphs=graphs, store=tmp_path, **options), stored)
    assert_same(
        sg.Explainer(model).explain_many(graphs=Batch.from_data_list(graphs), **options), stored
    )
    with pytest.raises(ValueError, match="another model"):
        sg.Explainer(network(1)).explain_many(graphs=graphs, store=tmp_path, **options)


def test_a_model_that_is_trained_further_is_not_explained_from_stale_caches():
    import torch

    from surrograph_pyg import karate_club

    model, data = karate_club()
    kept = sg.Explainer(model, data, n_samples=300, rng=0, scale="raw", output=0)
    old = kept.explain(node=5)
    for tensor in (model.convs[0].lin.weight.data, data.x):
        tensor.mul_(0.5)
        with torch.no_grad():
            now = model(data.x, data.edge_index)[5, 0].item()
        assert kept.explain(node=5).prediction == pytest.approx(now, abs=1e-5)
    with pytest.raises(ValueError, match="have changed"):
        kept.select(old, k=2)


def test_a_store_keeps_its_results_out_of_memory(tmp_path):
    rng = np.random.default_rng(0)
    graph, weights = sg.Graph(rng.integers(30, size=(2, 90))), rng.normal(size=(30, 90))
    explainer = sg.Explainer(lambda kept: (weights @ kept)[:, None], graph, hops=1, rng=0)
    direct = explainer.explain_many(range(30), n_samples=40, memory=48_000)
    for _ in ("first run", "resumed"):
        stored = explainer.explain_many(
            range(30), n_samples=40, memory=48_000, store=tmp_path / "s"
        )
        for one, other in zip(direct, stored, strict=True):
            pd.testing.assert_frame_equal(one.edges, other.edges)
    assert len(explainer.select(stored[20], k=1).edges) == 1
    copy = pickle.loads(pickle.dumps(stored[10]))
    (tmp_path / "s").rename(tmp_path / "moved")
    assert (stored[0].target, copy.target) == (0, 10)
    with pytest.raises(FileNotFoundError, match="node 15 is read from its store"):
        stored[15].edges  # noqa: B018
