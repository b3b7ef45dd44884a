"""Other precisions, and the code that runs only off the CPU, as far as a CPU can test it."""

import numpy as np
import pytest
import torch
from torch_geometric import nn

import surrograph as sg
from surrograph_torch.bits import unpack
from surrograph_torch.fused.replay.masks import unpacked
from tests.fused.models import awkward_graph, gin, label, molecule, pooled, randomised, two_layers
from tests.fused.truth import Case, on_graph, on_tensors

KINDS = [nn.GCNConv, nn.SAGEConv, nn.GATConv, gin]
BOTH = ("edges", "nodes")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


def both_tasks(kind, dtype=torch.float64):
    """A node's case and a graph's, each with its task, its samples and their truth."""
    for model, graph, forward, nodes in [
        (two_layers(kind), awkward_graph(dtype=dtype), on_tensors, (0,)),
        (pooled(two_layers(kind)), molecule(dtype=dtype), on_graph, ()),
    ]:
        case = Case(randomised(model, dtype), graph, forward)
        task, batch = case.task(*nodes), case.samples(BOTH)
        truth = case.truth(task, batch)
        yield case, task, batch, truth[:, 0] if nodes else truth


@pytest.mark.parametrize("count", [1, 8, 21])
def test_bits_are_unpacked_as_numpy_does(count):
    masks = np.random.default_rng(0).random((5, count)) < 0.5
    assert np.array_equal(unpack(torch.from_numpy(np.packbits(masks, axis=1)), count), masks)


def test_gates_are_unpacked_on_the_models_device():
    gates = unpacked(torch.empty(4, 5, dtype=torch.uint8, device="meta"), 3, 14)
    assert (gates.device.type, gates.shape, gates.dtype) == ("meta", (4, 11), torch.uint8)


@pytest.mark.parametrize("kind", KINDS, ids=label)
def test_no_tensor_is_made_on_the_default_device(kind):
    for case, task, batch, truth in both_tasks(kind):
        case.shortcut(task)
        with torch.device("meta"):
            found = case.offer(task, BOTH).run(batch)
        np.testing.assert_allclose(found, truth)


@pytest.mark.parametrize("kind", KINDS, ids=label)
def test_autocast_and_half_precision_are_replayed_in_float32(kind):
    for case, task, batch, truth in both_tasks(kind, torch.float32):
        with torch.autocast("cpu"):
            found = [case.shortcut(task, BOTH).run(batch)]
        for dtype in (torch.float16, torch.bfloat16):
            case.given.x = case.given.x.to(dtype)
            half = Case(case.model.to(dtype), case.given, case.forward)
            found.append(half.shortcut(task, BOTH).run(batch))
        assert {outputs.dtype for outputs in found} == {np.dtype("float32")}
        np.testing.assert_allclose(found, [truth] * 3, atol=0.03 * np.abs(truth).max())


@needs_cuda
@pytest.mark.parametrize("kind", KINDS, ids=label)
def test_cuda_agrees_with_the_cpu(kind):
    for case, task, batch, truth in both_tasks(kind):
        there = Case(case.model.cuda(), case.given.cuda(), case.forward)
        np.testing.assert_allclose(there.shortcut(task, BOTH).run(batch), truth)


@needs_cuda
def test_a_cuda_explanation_agrees_with_the_cpu():
    model, data = randomised(nn.GCN(9, 6, 2, 3)), awkward_graph(nodes=150, edges=700)
    options = {"node": 0, "n_samples": 2000, "returns": "logits", "rng": 0}
    here = sg.explain(model, data, **options).directed_edges.sort_values("edge_id")
    there = sg.explain(model.cuda(), data.cuda(), **options)
    assert there.path == "fused"
    found = there.directed_edges.sort_values("edge_id")
    np.testing.assert_allclose(found["coef"], here["coef"], atol=1e-5)
