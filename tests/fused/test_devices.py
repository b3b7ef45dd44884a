"""The code that runs only off the CPU, as far as a CPU can test it."""

import numpy as np
import pytest
import torch
from torch_geometric import nn
from torch_geometric.data import Data

import surrograph as sg
from surrograph_pyg._fused.gates import OPEN, Gates, unless
from surrograph_torch.bits import unpack
from tests.fused.models import awkward_graph, randomised, traced, two_layers, whole_graph

CPU = torch.device("cpu")
KINDS = [nn.GCNConv, nn.SAGEConv, nn.GATConv]


@pytest.mark.parametrize("count", [1, 8, 21])
def test_bits_are_unpacked_as_numpy_does(count):
    masks = np.random.default_rng(0).random((5, count)) < 0.5
    assert np.array_equal(unpack(torch.from_numpy(np.packbits(masks, axis=1)), count), masks)


def test_gates_are_made_on_the_models_device():
    gates = Gates(torch.float32, torch.device("meta"))
    ticket = gates.reserve(np.array([4, OPEN, 2, *unless(np.array([4]))]))
    gates.seal()
    gates.bind(np.array([2, 9, 4]))
    gates.load(np.ones((11, 3), dtype=bool))
    read = gates.read(ticket)
    assert (read.device.type, read.shape, read.dtype) == ("meta", (4, 11), torch.float32)


@pytest.mark.parametrize("kind", KINDS)
def test_no_tensor_is_made_on_the_default_device(kind):
    graph = awkward_graph()[: 3 if kind is nn.GCNConv else 2]
    model = randomised(two_layers(kind))
    keep = np.random.default_rng(0).random((4, graph[1].shape[1])) < 0.7
    with torch.device("meta"):
        found = traced(model, *graph).plan(0).run(np.arange(keep.shape[1]), keep)
    np.testing.assert_allclose(found, whole_graph(model, keep, *graph)[:, 0])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
@pytest.mark.parametrize("kind", KINDS)
def test_cuda_agrees_with_the_cpu(kind):
    graph = awkward_graph()[: 3 if kind is nn.GCNConv else 2]
    model = randomised(two_layers(kind))
    keep = np.random.default_rng(0).random((4, graph[1].shape[1])) < 0.7
    truth = whole_graph(model, keep, *graph)[:, 0]
    plan = traced(model.cuda(), *(tensor.cuda() for tensor in graph)).plan(0)
    np.testing.assert_allclose(plan.run(np.arange(keep.shape[1]), keep), truth)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_a_cuda_explanation_agrees_with_the_cpu():
    x, edge_index, _ = awkward_graph(nodes=150, edges=700)
    model, data = randomised(nn.GCN(9, 6, 2, 3)), Data(x=x, edge_index=edge_index)
    options = {"node": 0, "n_samples": 2000, "returns": "logits", "rng": 0}
    here = sg.explain(model, data, **options).directed_edges.sort_values("edge_id")
    there = sg.explain(model.cuda(), data.cuda(), **options)
    assert there.path == "fused"
    found = there.directed_edges.sort_values("edge_id")
    np.testing.assert_allclose(found["coef"], here["coef"], atol=1e-5)
