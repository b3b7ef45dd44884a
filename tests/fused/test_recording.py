"""What the user's own forward may do between layers, and what is refused."""

import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch_geometric import nn

from tests.fused.models import (
    CLASSES,
    FEATURES,
    HIDDEN,
    Net,
    awkward_graph,
    between,
    randomised,
    two_layers,
)
from tests.fused.truth import Case, refusal


def skip_in_place(net, h, x):
    h += net.lin(x)
    h *= 0.5
    return F.leaky_relu(h, 0.3, inplace=True)


def accumulate(net, h, x):
    total = torch.zeros(len(h), HIDDEN, dtype=h.dtype, device=h.device)
    total += h
    total.sub_(h.tanh(), alpha=2)
    return total


def into_the_features(net, h, x):
    x += torch.cat([h, h[:, :3]], -1)
    return x[:, :HIDDEN]


def seen_under_two_names(net, h, x):
    other = h
    torch.relu_(h)
    return other


def gated(net, h, x):
    value, gate = torch.cat([h, net.lin(x)], 1).chunk(2, dim=-1)
    return value * gate.sigmoid()


def layers(h):
    return torch.stack([h, h.tanh(), h * h])


STEPS = {
    "activations": lambda net, h, x: F.gelu(h) + F.silu(h) * F.softplus(h) - F.logsigmoid(h),
    "modules": lambda net, h, x: net.modules_(h),
    "arithmetic": lambda net, h, x: (1 - h) / (2 + h**2) + 1 / (1 + h.abs()) - (-h).clamp(min=0.1),
    "where": lambda net, h, x: torch.where(h > 0, h, 0.1 * h).masked_fill(x[:, :1] > 1, 0),
    "softmax": lambda net, h, x: h.softmax(-1) + F.log_softmax(h, dim=1),
    "norms": lambda net, h, x: F.normalize(h + 1) + h / (1 + h.norm(dim=-1, keepdim=True)),
    "maxima": lambda net, h, x: torch.stack([h, net.lin(x)], -1).max(dim=-1)[0] + torch.max(h, -h),
    "views": lambda net, h, x: (
        h.view(h.size(0), 2, 3) * h.reshape(-1, 3, 2).mean(2)[:, None]
    ).flatten(1),
    "columns": lambda net, h, x: h[..., 1:2] * h[:, 0].unsqueeze(1) + h.index_select(1, net.order),
    "product": lambda net, h, x: h @ net.square + torch.mm(h, net.square.T),
    "parameters": lambda net, h, x: h * net.square[0] + net.square[:1] * net.square[0, 0],
    "embedding": lambda net, h, x: h + net.embedding.weight,
    "dropout": lambda net, h, x: F.dropout(h, 0.5, training=net.training, inplace=True),
    "whole-graph features": lambda net, h, x: h + net.lin(x - x.mean(0)) / x.shape[0],
    **{f.__name__: f for f in (skip_in_place, accumulate, into_the_features, seen_under_two_names)},
    "gated": gated,
    "numpy's keywords": lambda net, h, x: h / (1 + h.abs().sum(axis=1, keepdims=True)),
    "weighted layers": lambda net, h, x: (net.square[0, :3].view(-1, 1, 1) * layers(h)).sum(0),
    "layers by einsum": lambda net, h, x: torch.einsum("k,knf->nf", net.square[0, :3], layers(h)),
    "attention to layers": lambda net, h, x: (
        F.linear(layers(h), net.square[:1]).softmax(0) * layers(h)
    ).sum(0),
    "a map for each layer": lambda net, h, x: (
        (layers(h) @ torch.stack([net.square, net.square.T, -net.square])).relu().mean(0)
    ),
    "layers moved inside": lambda net, h, x: (
        layers(h).permute(1, 0, 2)[:, 1] + torch.stack([h, -h], 1).transpose(1, 0).exp()[1]
    ),
    "layers' halves": lambda net, h, x: torch.cat(layers(h).chunk(2, -1)[::-1], 2).amax(0),
    "convolution": lambda net, h, x: F.conv1d(
        torch.stack([h, h.tanh()], 1).permute(0, 2, 1), torch.stack([net.square] * 2, 2)
    ).squeeze(2),
    "map of a join": lambda net, h, x: F.linear(torch.cat([x, h], 1), net.wide, net.square[0]),
}


def with_parts(step):
    modules = [torch.nn.BatchNorm1d(HIDDEN), torch.nn.PReLU(HIDDEN), torch.nn.LayerNorm(HIDDEN)]
    return randomised(
        between(
            step,
            lin=torch.nn.Linear(FEATURES, HIDDEN),
            modules_=torch.nn.Sequential(*modules, torch.nn.Dropout(), torch.nn.ReLU6(True)),
            square=torch.nn.Parameter(torch.empty(HIDDEN, HIDDEN)),
            wide=torch.nn.Parameter(torch.empty(HIDDEN, FEATURES + HIDDEN)),
            embedding=torch.nn.Embedding(24, HIDDEN),
            order=torch.arange(HIDDEN).flip(0),
        )
    )


@pytest.mark.parametrize("name", STEPS)
def test_step_between_layers(name):
    case = Case(with_parts(STEPS[name]), awkward_graph())
    case.assert_exact(*map(case.task, range(0, 24, 5)))
    assert torch.equal(case.given.x, awkward_graph().x)


def test_as_many_nodes_as_features():
    def step(net, h, x):
        return (h * net.scale) @ net.square + net.square

    model = between(
        step,
        scale=torch.nn.Parameter(torch.empty(HIDDEN)),
        square=torch.nn.Parameter(torch.empty(HIDDEN, HIDDEN)),
    )
    Case(randomised(model), awkward_graph(nodes=HIDDEN, edges=12)).assert_exact()


def test_one_number_per_node_and_edge_weights_made_edge_by_edge():
    def body(net, x, edge_index, attributes):
        return net.a(x, edge_index, net.lin(attributes).sigmoid().squeeze(-1)).squeeze()

    model = Net(body, a=nn.GCNConv(FEATURES, 1), lin=torch.nn.Linear(2, 1))
    Case(randomised(model), awkward_graph(edge_shape=(2,))).assert_exact()


def test_pyg_sequential():
    steps = [
        (nn.SAGEConv(FEATURES, HIDDEN), "x, edge_index -> h"),
        torch.nn.ReLU(inplace=True),
        (nn.GATConv(HIDDEN, CLASSES), "h, edge_index -> out"),
    ]
    Case(randomised(nn.Sequential("x, edge_index", steps)), awkward_graph()).assert_exact()


def test_a_hook_on_a_whole_layer_is_recorded():
    model = randomised(two_layers(nn.GCNConv))
    model.a.register_forward_hook(lambda layer, inputs, out: out.tanh())
    Case(model, awkward_graph()).assert_exact()


def through_a_view(net, h, x):
    h[:, :2].relu_()
    return h


def overwritten(net, h, x):
    skip = net.lin(x)
    h = h + skip
    skip.zero_()
    return h


def swallowed(net, h, x):
    try:
        return h / float(h.std())
    except Exception:
        return h


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (lambda net, h, x: h - h.median(0)[0], "median"),
        (lambda net, h, x: h / h.sum((0, 1)), "sum"),
        (lambda net, h, x: h.cumsum(0), "cumsum"),
        (lambda net, h, x: F.normalize(h, dim=0), "normalize"),
        (lambda net, h, x: h.flip(0), "flip"),
        (lambda net, h, x: h[torch.arange(24).roll(1)], "getitem"),
        (lambda net, h, x: h[0] + h, "getitem"),
        (lambda net, h, x: h.index_select(0, torch.arange(24).roll(1)), "index_select"),
        (lambda net, h, x: h.view(HIDDEN, -1).view(-1, HIDDEN), "view"),
        (lambda net, h, x: torch.eye(24, dtype=h.dtype).roll(1, 0) @ h, "matmul"),
        (lambda net, h, x: torch.einsum("nf,mf->nf", h, h), "einsum"),
        (lambda net, h, x: F.layer_norm(h, h.shape), "layer_norm"),
        (lambda net, h, x: F.batch_norm(h, *torch.ones(2, HIDDEN).double(), training=True), "norm"),
        (lambda net, h, x: torch.stack([h, -h]).view(24, 2, HIDDEN)[:, 0], "view"),
        (lambda net, h, x: torch.stack([h, -h]).cumsum(1)[0], "cumsum"),
        (lambda net, h, x: (h.transpose(0, 1) @ h).sum() * h, "matmul"),
        (lambda net, h, x: F.conv1d(h, torch.ones(24, 24, 1).double()), "conv1d"),
        (lambda net, h, x: F.dropout(h, inplace=True), "dropout"),
        (lambda net, h, x: h * h.tolist()[0][0], "tolist"),
        (lambda net, h, x: torch.from_numpy(h.numpy()), "numpy"),
        (through_a_view, "view"),
        (overwritten, "overwrites"),
        (swallowed, "float"),
    ],
)
def test_steps_that_mix_nodes_are_refused(step, reason):
    assert reason in refusal(with_parts(step), awkward_graph(), 0)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_torchscript_is_refused_only_on_what_deletions_change():
    hidden = torch.jit.script(torch.nn.Tanh())
    model = with_parts(lambda net, h, x: h + hidden(h))
    assert "compiled" in refusal(model, awkward_graph(), 0)
    model = with_parts(lambda net, h, x: h + hidden(net.lin(x)))
    Case(model, awkward_graph()).assert_exact()


@pytest.mark.parametrize("fails", [False, True])
def test_the_model_is_left_as_found(fails):
    def step(net, h, x):
        net.last = h
        return h * h.tolist()[0][0] if fails else h

    model = randomised(between(step, last="untouched"))
    model.a.cached = True
    before = [dict(vars(module)) for module in model.modules()]
    weights = copy.deepcopy(model.state_dict())
    case = Case(model, awkward_graph())
    assert isinstance(case.shortcut(case.task(0)), str) == fails
    assert [vars(module) for module in model.modules()] == before
    assert model.last == "untouched"
    np.testing.assert_equal(
        *({k: v.numpy() for k, v in state.items()} for state in (weights, model.state_dict()))
    )
    assert not torch.overrides.has_torch_function((torch.ones(1),))


def test_stand_ins_that_the_model_keeps_are_plain_tensors_afterwards():
    kept = []
    model = randomised(between(lambda net, h, x: kept.append(h) or h))
    Case(model, awkward_graph()).assert_exact()
    assert {type(tensor) for tensor in kept} == {torch.Tensor}


def test_what_is_not_followed_does_no_harm_beside_the_output():
    def body(net, x, edge_index):
        h = net.encoder(x, edge_index)
        net.spread = h.std(0).sort()
        return h

    Case(randomised(Net(body, encoder=two_layers(nn.GCNConv))), awkward_graph()).assert_exact()


def test_a_model_that_returns_only_the_seeds_of_a_batch():
    model = Net(lambda net, *graph: net.gnn(*graph)[:5].log_softmax(1), gnn=two_layers(nn.SAGEConv))
    graph = awkward_graph()
    graph.batch_size = 5
    case = Case(randomised(model), graph)
    case.assert_exact(case.task(0), case.task(4))


def test_under_inference_mode():
    with torch.inference_mode():
        Case(with_parts(accumulate), awkward_graph()).assert_exact()
        assert "overwrites" in refusal(with_parts(overwritten), awkward_graph(), 0)
