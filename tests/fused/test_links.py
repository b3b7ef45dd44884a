"""Link models: an encoder, then a decoder that reads the two ends of a pair."""

import pytest
import torch
from torch_geometric import nn

from tests.fused.models import CLASSES, FEATURES, Net, awkward_graph, randomised, two_layers
from tests.fused.truth import Case, refusal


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


@pytest.mark.parametrize("nodes", [3, 24])
@pytest.mark.parametrize(
    "decode",
    [
        lambda net, z, x, pairs: (z[pairs[0]] * z[pairs[1]]).sum(dim=-1).view(-1),
        lambda net, z, x, pairs: nn.InnerProductDecoder()(z, pairs),
        lambda net, z, x, pairs: torch.cosine_similarity(z[pairs[0]], z[pairs[1]] + 1).squeeze(),
        lambda net, z, x, pairs: (z[pairs[0]] @ z[pairs[1]].T).diag(),
        lambda net, z, x, pairs: z[pairs].sum(0),
        lambda net, z, x, pairs: z[pairs[0]] - z.mean(0),
        lambda net, z, x, pairs: z[pairs[0]] @ torch.outer(z.mean(0), z.amax(0)) @ z[pairs[1]].T,
        lambda net, z, x, pairs: (z - z.mean(0, keepdim=True))[pairs].sum(0),
        concatenated,
    ],
)
def test_decoder(decode, nodes):
    case = Case(link_model(decode), awkward_graph(nodes=nodes))
    pairs = [(0, 1), (1, 0), (1, 1), (nodes - 1, 0), (nodes // 2, nodes // 3)]
    case.assert_exact(*(case.task(*pair) for pair in pairs))


@pytest.mark.parametrize(
    "decode",
    [
        lambda net, z, x, pairs: (z @ z.T)[pairs[0], pairs[1]],
        lambda net, z, x, pairs: z[pairs[0] + 1],
        lambda net, z, x, pairs: (z * z[pairs[0]]).mean(0) + z[pairs[1]],
        lambda net, z, x, pairs: z[pairs[0]] * int(pairs[1]),
    ],
)
def test_other_decoders_are_refused(decode):
    refusal(link_model(decode), awkward_graph(), 0, 1)
