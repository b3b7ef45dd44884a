"""Random graphs with odd attributes, models that read them, and what deleting should do to each."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch_geometric import nn
from torch_geometric.data import Batch, Data
from torch_geometric.utils import add_self_loops, coalesce, scatter, to_undirected

WIDTH = 3
# Names say little, and some say the wrong thing.
NAMES = ["a", "meta", "extra", "aux", "info", "centre", "hint_index", "edge_aux", "node_aux", "idx"]
REWRITES = [
    lambda ends, n: ends,
    lambda ends, n: ends,
    lambda ends, n: to_undirected(ends, num_nodes=n),
    lambda ends, n: ends.flip(0),
    lambda ends, n: add_self_loops(ends, num_nodes=n)[0],
    lambda ends, n: coalesce(ends, num_nodes=n),
    lambda ends, n: ends[:, ends[0] < ends[1]],
    lambda ends, n: two_hops(ends),
]


def two_hops(ends):
    first, second = (ends[1, :, None] == ends[0]).nonzero().T
    return torch.stack([ends[0, first], ends[1, second]])


@dataclass(frozen=True)
class Kept:
    """The edges and nodes that stay, and their new numbers."""

    edges: torch.Tensor
    nodes: torch.Tensor

    def node(self, old):
        assert self.nodes[old].all(), "a node that an attribute names was removed"
        return (self.nodes.cumsum(0) - 1)[old]

    def edge(self, old):
        assert self.edges[old].all(), "an edge that another points to was deleted"
        return (self.edges.cumsum(0) - 1)[old]


@dataclass(frozen=True)
class Extra:
    value: object
    # From the value and what is kept to the value in the smaller graph.
    cut: Callable = lambda value, kept: value
    # From the value and the nodes' or edges' states to what is added to those.
    on_nodes: Callable = lambda value, h: 0
    on_edges: Callable = lambda value, e: 0


def extras(rng, ends, n):
    """One of every kind, with sizes that often match the number of nodes or edges."""
    m = ends.shape[1]

    def size():
        return int(rng.choice([n, m, 1, 2, 3, 5]))

    def real(*shape):
        return torch.tensor(rng.normal(size=shape), dtype=torch.float32)

    def below(limit, *shape):
        return torch.tensor(rng.integers(limit, size=shape))

    def ramp(v):
        return torch.arange(1.0, 1 + len(v)) / len(v)

    def by_node(v, k):
        return v[k.nodes]

    def by_edge(v, k):
        return v[k.edges]

    def spread(pairs, h):
        return scatter(h[pairs[0]], pairs[1], dim_size=len(h))

    def words(count):
        return [str(word) for word in rng.choice(["acid", "base", "salt"], count)]

    def is_acid(v):
        return torch.tensor([word == "acid" for word in v]).reshape(-1, 1)

    def listed(v, keep):
        return [item for item, kept in zip(v, keep, strict=True) if kept]

    yield Extra("acid", on_nodes=lambda v, h: h * (v == "acid"))
    yield Extra(int(rng.choice([0, 1, 2, n, m])), on_nodes=lambda v, h: h * v / 7)
    yield Extra(float(rng.normal()), on_nodes=lambda v, h: h * v)
    yield Extra(real(size()), on_nodes=lambda v, h: v @ ramp(v))
    yield Extra(real(size()).tolist(), on_nodes=lambda v, h: torch.tensor(v) @ ramp(v))
    yield Extra(below(3, size()), on_nodes=lambda v, h: (v + ramp(v)).square().mean() / 5)
    yield Extra({"gain": float(rng.normal())}, on_nodes=lambda v, h: h * v["gain"])
    yield Extra(real(n, WIDTH), by_node, lambda v, h: v)
    yield Extra(real(WIDTH, n), lambda v, k: v[:, k.nodes], lambda v, h: v.T)
    yield Extra(
        real(n).numpy(), lambda v, k: v[k.nodes.numpy()], lambda v, h: torch.tensor(v)[:, None]
    )
    yield Extra(below(4, n), by_node, lambda v, h: h * v[:, None] / 3)
    yield Extra(words(n), lambda v, k: listed(v, k.nodes), lambda v, h: h * is_acid(v))
    yield Extra({"b": real(n, 1)}, lambda v, k: {"b": v["b"][k.nodes]}, lambda v, h: v["b"])
    yield Extra(real(n, n) / n, lambda v, k: v[k.nodes][:, k.nodes], lambda v, h: v @ h)
    yield Extra(real(m, 1), by_edge, on_edges=lambda v, e: e * v)
    yield Extra(below(4, m), by_edge, on_edges=lambda v, e: e * v[:, None] / 3)
    yield Extra(words(m), lambda v, k: listed(v, k.edges), on_edges=lambda v, e: e * is_acid(v))
    yield Extra(
        {"w": real(m, 1)}, lambda v, k: {"w": v["w"][k.edges]}, on_edges=lambda v, e: v["w"]
    )
    yield Extra(int(below(n)), lambda v, k: int(k.node(v)), lambda v, h: h[v])
    yield Extra(below(n, size()), lambda v, k: k.node(v), lambda v, h: ramp(v) @ h[v] / 2)
    yield Extra(below(n, 2).tolist(), lambda v, k: k.node(v).tolist(), lambda v, h: h[v].prod(0))
    yield Extra(below(n, n), lambda v, k: k.node(v[k.nodes]), lambda v, h: h[v])
    yield Extra(below(n, 2, size()), lambda v, k: k.node(v[:, k.nodes[v].all(0)]), spread)
    yield Extra(below(m, 2, size()), lambda v, k: k.edge(v[:, k.edges[v].all(0)]), on_edges=spread)
    yield Extra(int(below(m)), lambda v, k: int(k.edge(v)), on_edges=lambda v, e: e[v])
    yield Extra(below(m, m), lambda v, k: k.edge(v[k.edges]), on_edges=lambda v, e: e[v])
    opposite = ((ends[0, :, None] == ends[1]) & (ends[1, :, None] == ends[0])).nonzero()
    if len(opposite) == m:
        yield Extra(
            opposite[:, 1], lambda v, k: k.edge(v[k.edges]), on_edges=lambda v, e: -e[v] / 2
        )


class Reads(torch.nn.Module):
    def __init__(self, read, rewrite, task, collated):
        super().__init__()
        self.read, self.rewrite, self.task, self.collated = read, rewrite, task, collated
        self.first = torch.nn.Linear(WIDTH, WIDTH)
        self.conv = nn.SAGEConv(WIDTH, WIDTH)

    def forward(self, data, pairs=None):
        values = {name: self._own(data[name], extra.value) for name, extra in self.read.items()}
        h = self.first(data.x).tanh()
        e = h[data.edge_index[0]] - h[data.edge_index[1]] / 2
        e = e + sum(extra.on_edges(values[name], e) for name, extra in self.read.items())
        h = h + scatter(e.tanh(), data.edge_index[1], dim_size=len(h)) / 2
        h = (h + sum(extra.on_nodes(values[name], h) for name, extra in self.read.items())) / 2
        h = self.conv(h.tanh(), self.rewrite(data.edge_index, len(h)))
        if self.task == "graph":
            return nn.global_mean_pool(h, data.batch)
        return h if self.task == "node" else (h[pairs[0]] * h[pairs[1]]).sum(1)

    def _own(self, value, like):
        """The one graph's value, out of what a batch makes of it."""
        if not self.collated or torch.is_tensor(like):
            return value
        if isinstance(like, dict):
            return {key: self._own(value[key], like[key]) for key in like}
        return value[0]


class Case:
    """A model, a graph and a target, and the plain output with anything deleted."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        torch.manual_seed(seed)
        n = int(rng.integers(4, 15))
        pairs = [(a, b) for a in range(n) for b in range(a + 1, min(n, a + 3))]
        ends = torch.tensor(rng.permutation(pairs)[: n // 2 if rng.random() < 0.2 else n].T.copy())
        ends = (
            torch.cat([ends, ends.flip(0)], 1) if ends.shape[1] < n or rng.random() < 0.6 else ends
        )
        on_offer = list(extras(rng, ends, n))
        chosen = rng.choice(len(on_offer), rng.integers(1, 5), replace=False)
        names = map(str, rng.permutation(NAMES))
        self.extras = {name: on_offer[i] for name, i in zip(names, chosen, strict=False)}
        self.data = Data(
            torch.randn(n, WIDTH), ends, **{k: e.value for k, e in self.extras.items()}
        )
        task = str(rng.choice(["node", "graph", "link"], p=[0.45, 0.4, 0.15]))
        node = int(ends[1, 0])
        self.target = {"node": {"node": node}, "link": {"link": (node, (node + 2) % n)}}.get(
            task, {}
        )
        self.options = {"directions": str(rng.choice(["separate", "joint"]))}
        read = {name: extra for name, extra in self.extras.items() if rng.random() < 0.75}
        collated = task == "graph" and rng.random() < 0.6
        self.model = Reads(read, REWRITES[rng.integers(len(REWRITES))], task, collated).eval()

    def plain(self, edges, nodes):
        edges, nodes = torch.tensor(np.array(edges)), torch.tensor(np.array(nodes))
        kept = Kept(edges, torch.ones_like(nodes) if self.target else nodes)
        values = {name: extra.cut(extra.value, kept) for name, extra in self.model.read.items()}
        data = Data(self.data.x[kept.nodes], kept.node(self.data.edge_index[:, edges]), **values)
        data = Batch.from_data_list([data]) if self.model.collated else data
        with torch.no_grad():
            if "link" in self.target:
                return self.model(data, torch.tensor(self.target["link"])[:, None]).numpy()
            return self.model(data)[self.target.get("node", 0)].numpy()
