"""DGL's own loaders, and graphs whose relations are in an order of their own."""

import dgl
import numpy as np
import pytest
import torch

import surrograph as sg
from tests.zoo import dgl_models as m
from tests.zoo.dgl_models import as_dgl
from tests.zoo.graphs import nodes, typed
from tests.zoo.kinds import without

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.SurrographWarning")
RAW = {"returns": "values", "output": 0, "n_samples": 16, "rng": 0}


def loader(graph, ids, sampler):
    """What DGL's DataLoader yields, which itself imports only beside an older torch."""
    return (sampler.sample(graph, part) for part in ids.split(2))


def in_the_whole_graph(exp, i, n_edges):
    table, keep = exp.directed_edges, np.ones(n_edges, dtype=bool)
    keep[table.e_id] = exp.samples.adj_mask(i)[table.edge_id]
    return keep


def test_a_loaders_seeds_are_as_in_the_whole_graph():
    model, graph, seeds = m.Blocks(m.sage).eval(), as_dgl(nodes()), torch.tensor([30, 0, 50])
    batches = loader(graph, seeds, dgl.dataloading.NeighborSampler([-1, -1]))
    results = sg.Explainer(model, node_names="n_id", **RAW).explain_many(loader=batches)
    assert [exp.target for exp in results] == seeds.tolist()
    for exp in results:
        for i, stored in enumerate(exp.samples.raw_outputs):
            part = without(graph, in_the_whole_graph(exp, i, graph.num_edges()))
            truth = model([part, part], graph.ndata["feat"])[exp.target]
            np.testing.assert_allclose(stored, truth.detach(), atol=1e-5)


def test_a_loaders_links():
    model, graph, edges = m.PairGraphs(m.sage).eval(), as_dgl(nodes()), torch.tensor([3, 40, 77])
    sampler = dgl.dataloading.as_edge_prediction_sampler(dgl.dataloading.NeighborSampler([-1, -1]))
    results = sg.Explainer(model, **RAW).explain_many(loader=loader(graph, edges, sampler))
    truth = model(graph, graph, [graph, graph], graph.ndata["feat"])[0][edges, 0]
    assert [exp.prediction for exp in results] == pytest.approx(truth.tolist(), abs=1e-4)


def test_blocks_that_do_not_chain_are_refused():
    graph = as_dgl(nodes())
    blocks = dgl.dataloading.NeighborSampler([-1, -1]).sample(graph, torch.tensor([30]))[-1]
    with pytest.raises(ValueError, match="do not chain"):
        sg.explain(m.Blocks(m.sage), blocks[::-1], node=0)


def test_the_order_of_relations_is_kept():
    def model(g):
        out = 0
        for place, name in enumerate(g.canonical_etypes):
            if name[2] == "paper":
                out = out + (1 + place) ** 2 * g.in_degrees(etype=name)[:, None].float()
        return out

    graph = as_dgl(typed()).edge_type_subgraph(["writes", "rev_writes", "cites"])
    exp = sg.explain(model, graph, node=("paper", 15), hops=1, **RAW)
    table = exp.directed_edges.query("abs(coef) > 1e-6")
    assert {(n[1], round(c)) for n, c in zip(table.edge_type, table.coef, strict=True)} == {
        ("writes", 1),
        ("cites", 9),
    }
