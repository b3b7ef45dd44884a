"""The same weights give the same coefficients in PyG, in DGL and in numpy."""

import dgl
import numpy as np
import pytest
import torch
from torch_geometric import nn

import surrograph as sg
from surrograph_torch.tracing.tracer import modes_see_indexing
from tests.zoo import dgl_models, pyg_models
from tests.zoo.graphs import nodes

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.StatisticsWarning")
NODE = 30


def triplet(layers, data):
    """A (model, graph) in each framework, for "gcn" or "sage"."""
    torch.manual_seed(0)
    ours = pyg_models.Two(nn.GCNConv if layers == "gcn" else nn.SAGEConv).eval()
    theirs = dgl_models.Two(dgl.nn.GraphConv if layers == "gcn" else dgl_models.sage).eval()
    weights = []
    for one, other in zip((ours.one, ours.two), theirs.layers, strict=True):
        if layers == "gcn":
            near, own, bias = one.lin.weight, 0 * one.lin.weight, one.bias
            other.load_state_dict({"weight": near.T, "bias": bias})
        else:
            near, own, bias = one.lin_l.weight, one.lin_r.weight, one.lin_l.bias
            state = {"fc_neigh.weight": near, "fc_self.weight": own, "fc_self.bias": bias}
            other.load_state_dict(state)
        weights.append([tensor.detach().numpy() for tensor in (near, own, bias)])
    graph = sg.Graph(data.edge_index)

    def predict(adj_mask):
        matrix, h = graph.adjacency(adj_mask).T, data.x.numpy()
        degree = np.maximum(matrix.sum(axis=1, keepdims=True), 1)
        matrix = matrix / (np.sqrt(degree * degree.T) if layers == "gcn" else degree)
        for near, own, bias in weights:
            out = matrix @ h @ near.T + h @ own.T + bias
            h = np.tanh(out)
        return out

    return (ours, data), (theirs, dgl_models.as_dgl(data)), (predict, graph)


def assert_same(pairs, **options):
    options = {"node": NODE, "hops": 2, "returns": "logits", "n_samples": 200, "rng": 1, **options}
    options["sampler"] = sg.Poisson(exact=False)
    tables = [sg.explain(*pair, **options).directed_edges.sort_values("edge_id") for pair in pairs]
    assert tables[0].coef.abs().max() > 1e-3
    for table in tables[1:]:
        for column in ("edge_id", "coef", "std_err"):
            np.testing.assert_allclose(table[column], tables[0][column], rtol=0, atol=1e-6)
    return tables[0]


def test_gcn():
    # PyG scales by in-degrees and DGL by out- and in-degrees: the same only on symmetric graphs.
    assert_same(triplet("gcn", nodes(loops=True)), directions="joint")


@pytest.mark.parametrize("directed", [False, True])
def test_graphsage(directed):
    pairs = triplet("sage", nodes(directed=directed))
    table = assert_same(pairs[:2])
    # Both adapters know which edges cannot reach the node. A function has to be told.
    assert table.exact.any()
    live = table.edge_id[~table.exact].to_numpy()
    assert_same(pairs, candidates=live)
    # So has an unfused PyG model on an old torch, which hides what it does with its edges.
    told = {} if modes_see_indexing() else {"candidates": live}
    assert_same(pairs[:2], shortcuts=("crop", "stack"), **told)
    assert_same(pairs, shortcuts=())
