"""Random chains of gathers, steps and scatters, against the plain outputs."""

import numpy as np
import pytest
import torch
from torch_geometric import utils

from tests.fused.models import FEATURES, Net, awkward_graph, molecule, randomised
from tests.fused.truth import Case, on_graph

WIDTH = 4
# Each takes the edges and their numbers to others.
REWIRINGS = [
    lambda ends, w, n: (ends, w),
    lambda ends, w, n: (ends.flip(0), w),
    lambda ends, w, n: utils.remove_self_loops(ends, w),
    lambda ends, w, n: utils.add_self_loops(ends, w, 0.5, n),
    lambda ends, w, n: utils.add_self_loops(ends, w, "mean", n),
    lambda ends, w, n: (ends[:, w > 1], w[w > 1]),
    lambda ends, w, n: (torch.cat([ends, ends.flip(0)], 1), torch.cat([w, 2 * w])),
]
# Each takes the nodes' rows, the edges and their numbers to messages.
MESSAGES = [
    lambda h, ends, w, n: h[ends[0]],
    lambda h, ends, w, n: h[ends[0]] * w[:, None],
    lambda h, ends, w, n: h[ends[1]] * w.view(-1, 1),
    lambda h, ends, w, n: (h[ends[0]] + w[:, None]).relu(),
    lambda h, ends, w, n: (h[ends[0]] - 2 * h[ends[1]]).tanh(),
    lambda h, ends, w, n: h[ends[0]] * h[ends[1], :1],
    lambda h, ends, w, n: h[ends[0]] / utils.degree(ends[1], n, h.dtype)[ends[1], None],
    lambda h, ends, w, n: h[ends[0]] * utils.degree(ends[0], n, h.dtype).rsqrt()[ends[0], None],
    lambda h, ends, w, n: h[ends[0]] * utils.softmax(h[ends[0], :1] * w[:, None], ends[1], None, n),
    lambda h, ends, w, n: utils.softmax(h[ends[1]], ends[0], None, n),
]
UPDATES = [
    lambda net, h, out: out,
    lambda net, h, out: net.mix(out + 0.5 * h).tanh(),
    lambda net, h, out: net.mix(out).relu_() + out,
    lambda net, h, out: net.widen(net.narrow(out - h)),
    lambda net, h, out: out.mul_(h).add_(1).sin() + h,
    lambda net, h, out: (out - out.mean(0)) / (1 + h.abs().max()),
    lambda net, h, out: net.widen(net.narrow(out) + net.both(torch.cat([h, out + h], 1))),
    lambda net, h, out: (net.mix(torch.stack([h, out])).softmax(0) * out).amax(0),
]


def random_layer(rng):
    rewirings = rng.choice(REWIRINGS, rng.integers(3))
    return rewirings, *map(rng.choice, (MESSAGES, ["sum", "mean", "max"], UPDATES))


def chain(layers, pools):
    def body(net, data):
        h, n = net.first(data.x), data.x.size(0)
        for rewirings, message, reduce, update in layers:
            ends, w = data.edge_index, data.edge_attr
            for rewire in rewirings:
                ends, w = rewire(ends, w, n)
            h = update(net, h, utils.scatter(message(h, ends, w, n), ends[1], 0, n, reduce))
        return h.mean(0) if pools else h

    sizes = {"first": (FEATURES, WIDTH), "mix": (WIDTH, WIDTH)}
    sizes |= {"narrow": (WIDTH, 2), "widen": (2, WIDTH), "both": (2 * WIDTH, 2)}
    return randomised(Net(body, **{name: torch.nn.Linear(*size) for name, size in sizes.items()}))


@pytest.mark.parametrize("seed", [*range(40), 304])
def test_random_chains(seed):
    rng, pools = np.random.default_rng(seed), seed % 2
    model = chain([random_layer(rng) for _ in range(rng.integers(1, 4))], pools)
    for graph in (awkward_graph(seed, 8, 8, edge_shape=()), molecule(seed, edge_shape=())):
        case = Case(model, graph, on_graph)
        task, remove = case.task() if pools else case.task(seed % 7), ("edges", "nodes")
        batch = case.samples(remove, seed=seed)
        truth = case.truth(task, batch)
        shortcut = case.shortcut(task, remove)
        if isinstance(shortcut, str):  # by the weights of loops, which are means of others
            assert "chooses nodes or edges" in shortcut
            return
        truth = truth if pools else truth[:, seed % 7]
        np.testing.assert_allclose(shortcut.run(batch), truth, atol=1e-9)
        if not pools:
            batch.edges[:, ~np.isin(batch.edge_ids, shortcut.edges)] = False
            np.testing.assert_allclose(case.truth(task, batch)[:, seed % 7], truth, atol=1e-9)
