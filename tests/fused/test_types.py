"""Heterogeneous PyG models."""

import numpy as np
import pytest
import torch
from torch_geometric import nn
from torch_geometric.data import HeteroData

from tests.fused.models import CLASSES, FEATURES, HIDDEN, Net, randomised
from tests.fused.truth import Case, on_graph, refusal

RELATIONS = [("film", "stars", "actor"), ("actor", "in", "film"), ("film", "follows", "film")]
METADATA = (["film", "actor"], RELATIONS)


def films(counts=(7, 10)):
    rng, data = np.random.default_rng(0), HeteroData()
    for name, count in zip(METADATA[0], counts, strict=True):
        data[name].x = torch.tensor(rng.normal(size=(count, FEATURES)))
    for relation in RELATIONS:
        ends = [rng.integers(data[name].num_nodes, size=16) for name in relation[::2]]
        data[relation].edge_index = torch.tensor(np.stack(ends))
    return data


def converted(aggr="sum"):
    return nn.to_hetero(nn.GraphSAGE(FEATURES, HIDDEN, 2, CLASSES), METADATA, aggr)


def by_relation(aggr):
    def layer(inputs, outputs):
        convs = [
            nn.SAGEConv(inputs, outputs),
            nn.GATConv((inputs, inputs), outputs, add_self_loops=False),
            nn.GCNConv(inputs, outputs),
        ]
        return nn.HeteroConv(dict(zip(RELATIONS, convs, strict=True)), aggr)

    def body(net, x, edges):
        return net.b({name: h.tanh() for name, h in net.a(x, edges).items()}, edges)

    return Net(body, a=layer(FEATURES, HIDDEN), b=layer(HIDDEN, CLASSES))


def on_dicts(model, data):
    return model(data.x_dict, data.edge_index_dict)


@pytest.mark.parametrize("counts", [(7, 10), (8, 8)])
@pytest.mark.parametrize("aggr", ["sum", "mean", "max"])
@pytest.mark.parametrize("build", [converted, by_relation])
def test_nodes_of_each_type(build, aggr, counts):
    case = Case(randomised(build(aggr)), films(counts), on_dicts)
    for first in (0, counts[0]):
        case.assert_exact(*map(case.task, range(first, first + 4)))


def test_removing_each_types_features():
    case = Case(randomised(converted()), films(), on_dicts)
    case.assert_exact(case.task(1), case.task(2), remove=("edges", "features"))


def test_links_between_types():
    def forward(model, data, pairs):
        z = on_dicts(model, data)
        return (z["actor"][pairs[0]] * z["film"][pairs[1]]).sum(-1)

    case = Case(randomised(converted()), films(), forward)
    case.assert_exact(*(case.task(u, v, edge_type=RELATIONS[1]) for u, v in [(7, 6), (16, 0)]))


def test_pooling_over_each_type():
    def body(net, data):
        z = on_dicts(net.encoder, data)
        return z["film"].mean(0) + z["actor"].amax(0) / data["actor"].num_nodes

    case = Case(randomised(Net(body, encoder=by_relation("sum"))), films(), on_graph)
    case.assert_exact(case.task(), remove=("edges", "nodes"))


def test_types_with_as_many_nodes_are_not_mixed_up():
    def forward(model, data):
        z = on_dicts(model, data)
        return {"film": z["film"] + z["actor"]}

    assert "different kinds" in refusal(randomised(converted()), films((8, 8)), 0, forward=forward)
