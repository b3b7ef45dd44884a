"""Hand-written message passing, rules, and the uses of edges that are refused."""

import math

import pytest
import torch
from torch_geometric import nn, utils
from torch_geometric.data import Data

from tests.fused.models import (
    CLASSES,
    FEATURES,
    Net,
    awkward_graph,
    label,
    molecule,
    pooled,
    randomised,
    two_layers,
)
from tests.fused.truth import Case, on_graph, refusal


def by_index_add(h, edge_index, w):
    source, target = edge_index
    return torch.zeros_like(h).index_add_(0, target, (h[source] - h[target]).tanh() * w[:, None])


def with_loops_and_degrees(h, edge_index, w):
    edge_index, _ = utils.add_self_loops(edge_index, num_nodes=h.size(0))
    row, col = edge_index
    scale = utils.degree(col, h.size(0), h.dtype).pow(-0.5)
    scale[scale == float("inf")] = 0
    return utils.scatter((scale[row] * scale[col]).view(-1, 1) * h[row], col, 0, h.size(0))


def over_a_degree_that_may_be_zero(h, edge_index, w):
    """A node with no edge left has an infinite share, which no message then reads."""
    share = 1 / torch.bincount(edge_index[1], minlength=h.size(0)).to(h)
    total = utils.scatter(
        share[edge_index[1], None] * h[edge_index[0]], edge_index[1], 0, h.size(0)
    )
    return total.nan_to_num(7.0)


def largest_over_a_degree(h, edge_index, w):
    out_degree = utils.degree(edge_index[0], h.size(0), h.dtype)
    messages = (h / out_degree[:, None])[edge_index[0]]
    return utils.scatter(messages, edge_index[1], 0, h.size(0), "max")


def both_ways(h, edge_index, w):
    edges, w = torch.cat([edge_index, edge_index.flip(0)], dim=1), torch.cat([w, w.sin()])
    return utils.scatter(h[edges[0]] * w.unsqueeze(1), edges[1], 0, h.size(0), "mean")


def heavy_edges_only(h, edge_index, w):
    messages = h[edge_index].sum(0).sigmoid()
    return utils.scatter(messages[w > 1], edge_index[1, w > 1], 0, h.size(0))


def onto_the_nodes_own(h, edge_index, w):
    index = edge_index[1].unsqueeze(1).expand(-1, h.size(1))
    sent = h.gather(0, edge_index[0].unsqueeze(1).expand_as(index))
    kept = h.scatter_reduce(0, index, sent, "amin", include_self=False)
    return kept + h.scatter_reduce(0, index, sent, "amax") + h.scatter_add(0, index, sent)


def softmax_over_senders(h, edge_index, w):
    scores = (h[edge_index[0]] * h[edge_index[1]]).sum(-1) + w
    shares = utils.softmax(scores, edge_index[0], num_nodes=h.size(0))
    return utils.scatter(shares.view(-1, 1) * h[edge_index[0]], edge_index[1], 0, h.size(0))


def by_a_sparse_product(h, edge_index, w):
    size = (h.size(0), h.size(0))
    matrix = torch.sparse_coo_tensor(edge_index.flip(0), w, size, check_invariants=True)
    return torch.sparse.mm(matrix.coalesce(), h)


def spreading(spread):
    def body(net, x, *edges):
        return spread(spread(net.lin(x), *edges).tanh(), *edges)

    return Net(body, lin=torch.nn.Linear(FEATURES, CLASSES))


@pytest.mark.parametrize(
    "spread",
    [
        by_index_add,
        with_loops_and_degrees,
        over_a_degree_that_may_be_zero,
        largest_over_a_degree,
        both_ways,
        heavy_edges_only,
        onto_the_nodes_own,
        softmax_over_senders,
        by_a_sparse_product,
    ],
)
def test_hand_written_message_passing(spread):
    Case(randomised(spreading(spread)), awkward_graph(edge_shape=())).assert_exact()
    case = Case(randomised(pooled(spreading(spread))), molecule(edge_shape=()), on_graph)
    case.assert_exact(case.task(), remove=("edges", "nodes"))


def test_as_many_edges_as_nodes():
    ring = torch.stack([torch.arange(24), torch.arange(24).roll(1)])
    graph = Data(x=awkward_graph().x, edge_index=ring, edge_attr=torch.linspace(1, 2, 24).double())
    Case(randomised(spreading(by_index_add)), graph).assert_exact()
    table = torch.linspace(1, 2, 24).double()
    by_position = spreading(lambda h, edge_index, w: by_index_add(h, edge_index, w * table))
    assert "lose a row with each edge" in refusal(randomised(by_position), graph, 0)


def test_node_numbers_may_be_read_while_no_node_is_removed():
    def spread(h, edge_index, w):
        return by_index_add(h, edge_index, w * (edge_index[0] + 1))

    Case(randomised(spreading(spread)), awkward_graph(edge_shape=())).assert_exact()
    model, remove = randomised(pooled(spreading(spread))), ("edges", "nodes")
    reason = refusal(model, molecule(edge_shape=()), forward=on_graph, remove=remove)
    assert "numbers of its nodes" in reason


def caught(net, x, edges, w):
    try:
        return net.a(x, edges) * (2 if edges.size(1) > 50 else 1)
    except Exception:
        return net.a(x, edges)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (lambda net, x, edges, w: net.a(x, utils.to_undirected(edges, num_nodes=24)), "edges"),
        (lambda net, x, edges, w: net.a(x, *utils.coalesce(edges, w, 24)), "edges"),
        (lambda net, x, edges, w: net.a(x, utils.add_self_loops(edges)[0]), "number of edges"),
        (lambda net, x, edges, w: net.a(x, edges) / len(w), "number of edges"),
        (lambda net, x, edges, w: net.a(x, edges) * (2.0 / w.shape[0]), "number of edges"),
        (lambda net, x, edges, w: net.a(x, edges) * math.sqrt(w.numel()), "number of edges"),
        (lambda net, x, edges, w: net.a(x, edges) if edges.numel() else x, "number of edges"),
        (lambda net, x, edges, w: net.a(x, edges) if w.size(0) > 0 else x, "branches"),
        (lambda net, x, edges, w: net.a(x, edges) * (1 + (w.size(0) in {3})), "number of edges"),
        (caught, "branches"),
        (lambda net, x, edges, w: net.a(x, edges, w * torch.arange(w.size(0))), "arange"),
        (lambda net, x, edges, w: net.a(x, edges[:, :5]), "getitem"),
        (lambda net, x, edges, w: net.a(x, edges[:, net.a(x, edges)[edges[0], 0] > 0]), "chooses"),
        (lambda net, x, edges, w: net.a(x, torch.cat([edges, net.extra], 1)), "not a loop"),
        (lambda net, x, edges, w: net.a(x, net.extra), "depend on what is deleted"),
    ],
)
def test_other_uses_of_the_edges_are_refused(body, reason):
    extra = torch.stack([torch.arange(24), torch.arange(24).roll(1)])
    model = Net(body, a=nn.GCNConv(FEATURES, CLASSES), extra=extra)
    assert reason in refusal(randomised(model), awkward_graph(edge_shape=()), 0)


class Declared(torch.nn.Module):
    """A layer whose forward cannot be recorded, and which brings its own rule."""

    def __init__(self, plain, rule):
        super().__init__()
        self.plain, self.rule = plain, rule

    def forward(self, x, edge_index, w):
        return self.plain(x, torch.tensor(edge_index.tolist(), dtype=torch.long), w)

    def surrograph_rule(self, ops, x, edge_index, w):
        return self.rule(ops, self.plain, x, edge_index, w)


def aggregating(ops, layer, x, edge_index, w):
    return layer.lin_rel(ops.aggregate(x, edge_index, w, "max", layer.flow)) + layer.lin_root(x)


def convolving(ops, layer, x, edge_index, w):
    return ops.convolve(layer.lin(x), edge_index, w, fill=2) + layer.bias


def attending(ops, layer, x, edge_index, w):
    sent = layer.lin(x).view(-1, 2, CLASSES)
    keys, queries = ((sent * part).sum(-1) for part in (layer.att_src, layer.att_dst))
    return ops.attend(sent, edge_index, keys, queries).flatten(1) + layer.bias


def mixing(ops, layer, x, edge_index, w):
    sent, own = (lin(x).view(-1, 1, CLASSES) for lin in (layer.lin_l, layer.lin_r))
    out = ops.attend(sent, edge_index, sent, own, mix=layer.att[0], self_loops=False)
    return out.flatten(1) + layer.bias


class IgnoresWeights(nn.GATv2Conv):
    def forward(self, x, edge_index, w):
        return super().forward(x, edge_index)


@pytest.mark.parametrize(
    ("rule", "layer"),
    [
        (aggregating, nn.GraphConv(FEATURES, CLASSES, "max", flow="target_to_source")),
        (convolving, nn.GCNConv(FEATURES, CLASSES, improved=True)),
        (attending, nn.GATConv(FEATURES, CLASSES, heads=2)),
        (mixing, IgnoresWeights(FEATURES, CLASSES, add_self_loops=False)),
    ],
    ids=label,
)
def test_a_layer_can_declare_its_rule(rule, layer):
    Case(randomised(Declared(layer, rule)), awkward_graph(edge_shape=())).assert_exact()


def test_a_rule_does_not_hold_for_a_subclass_with_another_forward():
    class Doubled(Declared):
        def forward(self, *inputs):
            return 2 * super().forward(*inputs)

    model = Doubled(nn.GCNConv(FEATURES, CLASSES, improved=True), convolving)
    assert "tolist" in refusal(randomised(model), awkward_graph(edge_shape=()), 0)


@pytest.mark.parametrize(
    ("model", "steps"),
    [
        (two_layers(nn.GCNConv), 2),
        (two_layers(nn.GATv2Conv), 2),
        (two_layers(nn.SGConv, K=2), 4),
        (nn.GraphSAGE(FEATURES, CLASSES, 3, jk="cat"), 3),
        (Net(lambda net, x, edges: x * utils.degree(edges[0], len(x))[:, None]), 1),
    ],
)
def test_steps_are_counted_along_the_longest_chain(model, steps):
    case = Case(randomised(model), awkward_graph())
    case.shortcut(case.task(0))
    assert case.adapter.fusion(case.task(0)).steps(case.task(0)) == steps
