"""Link models: an encoder, then a decoder that reads the two ends of each pair."""

import numpy as np
import pytest
import torch
from torch_geometric import nn

from surrograph_pyg._fused import NotFusable, trace_links
from tests.fused.models import CLASSES, FEATURES, Net, awkward_graph, randomised, two_layers


def concatenated(net, z, x, pairs):
    u, v = pairs
    parts = [z[u], z.index_select(0, v).relu(), x[pairs[-1, :], :]]
    return net.head(torch.cat(parts, dim=-1))


def link_model(decode):
    return randomised(
        Net(
            lambda net, x, edge_index, pairs: decode(net, net.encoder(x, edge_index), x, pairs),
            encoder=two_layers(nn.GCNConv),
            head=torch.nn.Linear(2 * CLASSES + FEATURES, 2),
        )
    )


def traced(model, x, edge_index):
    return trace_links(model, lambda pairs: model(x, edge_index, pairs), edge_index, len(x))


@pytest.mark.parametrize("nodes", [3, 24])
@pytest.mark.parametrize(
    "decode",
    [
        lambda net, z, x, pairs: (z[pairs[0]] * z[pairs[1]]).sum(dim=-1).view(-1),
        lambda net, z, x, pairs: nn.InnerProductDecoder()(z, pairs),
        concatenated,
    ],
)
def test_decoder(decode, nodes):
    model, (x, edge_index, _) = link_model(decode), awkward_graph(nodes=nodes)
    program, rng = traced(model, x, edge_index), np.random.default_rng(0)
    keep = rng.random((4, edge_index.shape[1])) < 0.6
    for pair in [(0, 1), (1, 0), (1, 1), (nodes - 1, 0), (nodes // 2, nodes // 3)]:
        with torch.no_grad():
            truth = [model(x, edge_index[:, row], torch.tensor(pair)[:, None]) for row in keep]
        found = program.plan(pair).run(np.arange(keep.shape[1]), keep)
        np.testing.assert_allclose(found, torch.stack(truth).view(4, -1))


@pytest.mark.parametrize(
    "decode",
    [
        lambda net, z, x, pairs: (z @ z.T)[pairs[0], pairs[1]],
        lambda net, z, x, pairs: z[pairs[0] + 1],
        lambda net, z, x, pairs: z[pairs[0]].softmax(0),
        lambda net, z, x, pairs: z[pairs[0]] * torch.arange(pairs.shape[1])[:, None],
        lambda net, z, x, pairs: z[pairs[0], 1:],
        lambda net, z, x, pairs: z[pairs.T].sum(1),
        lambda net, z, x, pairs: z,
    ],
)
def test_other_decoders_are_refused(decode):
    with pytest.raises(NotFusable):
        traced(link_model(decode), *awkward_graph()[:2])
