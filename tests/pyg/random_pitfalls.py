"""Random models on which a shortcut or a deletion could quietly go wrong, in six families."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from torch_geometric import nn, transforms
from torch_geometric.data import Batch, Data
from torch_geometric.utils import degree, to_dense_adj, to_dense_batch, to_undirected

WIDTH = 3
CONVS = [nn.SAGEConv, nn.GCNConv, nn.GraphConv, nn.GATConv]


@dataclass(frozen=True)
class Pitfall:
    model: torch.nn.Module
    data: Data
    # The output that the user means, from the masks of the edges and the nodes that stay.
    plain: Callable
    arguments: dict = field(default_factory=dict)
    # A refusal must name this.
    remedy: str | None = None


class Net(torch.nn.Module):
    """Two layers, which `body` puts to use. It takes what PyG's layers take."""

    def __init__(self, rng, body, width=WIDTH, conv=None):
        super().__init__()
        conv = conv or pick(rng, CONVS)
        self.one, self.two, self.body = conv(width, WIDTH), conv(WIDTH, WIDTH), body

    def forward(self, x, edge_index, batch=None, edge_weight=None):
        weights = () if edge_weight is None else (edge_weight,)
        return self.body(self, x, edge_index, batch, *weights)

    def both(self, x, edge_index, *weights):
        return self.two(self.one(x, edge_index, *weights).tanh(), edge_index, *weights)


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def graph(rng, n):
    """A ring with a few chords, so that no node is alone and degrees differ."""
    nodes = torch.arange(n)
    chords = torch.tensor(rng.integers(n, size=(2, n // 2)))
    ends = torch.cat([torch.stack([nodes, nodes.roll(1)]), chords[:, chords[0] != chords[1]]], 1)
    return Data(torch.randn(n, WIDTH), to_undirected(ends))


def part(data, edges, nodes):
    return data.edge_subgraph(edges).subgraph(nodes)


def at_a_node(rng, model, data):
    node = int(rng.integers(data.num_nodes))

    def plain(edges, nodes):
        return model(data.x, data.edge_index[:, edges])[node]

    return Pitfall(model, data, plain, {"node": node})


def pooled(model, data, **rest):
    def plain(edges, nodes):
        kept = part(data, edges, nodes)
        return model(kept.x, kept.edge_index, torch.zeros(kept.num_nodes, dtype=torch.long))[0]

    return Pitfall(model, data, plain, **rest)


def rare_graph_wide_branch(rng):
    statistic = pick(rng, [torch.mean, torch.amax, torch.amin])
    trigger, form = pick(rng, [0, 0, 1]), pick(rng, ["where", "if", "first layer"])

    def patched(h, edge_index):
        is_rare = degree(edge_index[1], len(h)) == trigger
        if form != "where" and not is_rare.any():
            return h
        return torch.where(is_rare[:, None], statistic(h, 0), h)

    def body(self, x, edge_index, batch):
        if form == "first layer":
            return self.two(patched(self.one(x, edge_index).tanh(), edge_index), edge_index)
        return patched(self.both(x, edge_index), edge_index)

    return at_a_node(rng, Net(rng, body), graph(rng, int(rng.integers(30, 90))))


def depends_on_the_stacks_size(rng):
    data = graph(rng, n := int(rng.integers(6, 40)))
    limit, form = n * int(rng.integers(1, 30)), pick(rng, ["switch", "chunks", "scale"])

    def nodes(self, x, edge_index, batch):
        h = self.both(x, edge_index)
        if form == "switch":  # a cheaper formula for large inputs
            return h.tanh() if len(x) <= limit else h.clamp(-1, 1)
        if form == "chunks":  # the last rows are forgotten
            return torch.cat([h[:limit], 0 * h[limit:]])
        return h * (1 + len(x) // (limit + 1))

    def whole(self, x, edge_index, batch):
        return nn.global_add_pool(nodes(self, x, edge_index, batch), batch)

    if rng.random() < 0.5:
        return at_a_node(rng, Net(rng, nodes), data)
    return pooled(Net(rng, whole), data)


class Pair(Data):
    def __inc__(self, key, value, *args, **kwargs):
        return len(self.x_t) if key == "edge_index_t" else super().__inc__(key, value, *args)


class Matches(Net):
    def forward(self, data):
        first = nn.global_mean_pool(self.both(data.x, data.edge_index), data.batch)
        return first * nn.global_add_pool(self.both(data.x_t, data.edge_index_t), data.x_t_batch)


def second_graph(rng):
    first = graph(rng, n := int(rng.integers(5, 12)))
    # By chance, it often has as many nodes as the first has nodes or edges.
    second = graph(rng, int(pick(rng, [n, n, first.num_edges, n // 2, n + 3])))
    if rng.random() < 0.3:
        second.edge_index = second.edge_index[:, : pick(rng, [n, first.num_edges])]
    model = Matches(rng, None)

    def pair(kept):
        both = Pair(kept.x, kept.edge_index, x_t=second.x, edge_index_t=second.edge_index)
        return Batch.from_data_list([both], follow_batch=["x_t"])

    def plain(edges, nodes):
        return model(pair(part(first, edges, nodes)))[0]

    return Pitfall(model, pair(first), plain, remedy="_t")


def positional_readout(rng):
    data = graph(rng, n := int(rng.integers(5, 12)))
    head, form = torch.randn(n * WIDTH, 2), pick(rng, ["flat", "padded", "first", "table"])

    def body(self, x, edge_index, batch):
        h = self.both(x, edge_index)
        if form == "flat":
            return h.reshape(-1, n * WIDTH) @ head
        rows = to_dense_batch(h, batch, max_num_nodes=n)[0]
        if form == "table":
            return (rows * head[:, 0].view(n, WIDTH)).sum(1)
        return rows[:, 0] if form == "first" else rows.flatten(1) @ head

    model = Net(rng, body)

    def plain(edges, nodes):
        assert nodes.all(), "the nodes after a removed one have moved up"
        return model(data.x, data.edge_index[:, edges], torch.zeros(n, dtype=torch.long))[0]

    return Pitfall(model, data, plain)


def warm_cache(rng):
    data = graph(rng, int(rng.integers(8, 40)))
    form = pick(rng, ["attribute", "attribute", "buffer", "dict", "hasattr", "flag"])
    holds_matrix = form == "flag" or rng.random() < 0.5

    def cached(self, make):
        if form == "dict":
            return self.memo["rows"] if self.memo else self.memo.setdefault("rows", make())
        is_cold = getattr(self, "kept", None) is None
        if {"flag": not self.is_ready, "hasattr": not hasattr(self, "kept")}.get(form, is_cold):
            self.kept, self.is_ready = make(), True
        return self.kept

    def body(self, x, edge_index, batch):
        def matrix():
            return to_dense_adj(edge_index, max_num_nodes=len(x))[0].T / 3

        mixed = cached(self, matrix) @ x if holds_matrix else cached(self, lambda: matrix() @ x)
        return self.two(mixed.tanh(), edge_index)

    model = Net(rng, body)
    model.memo, model.is_ready = {}, False
    if form == "buffer":
        model.register_buffer("kept", None)
    model(data.x, data.edge_index)
    node = int(rng.integers(data.num_nodes))

    def plain(edges, nodes):
        matrix = to_dense_adj(data.edge_index[:, edges], max_num_nodes=data.num_nodes)[0].T / 3
        return model.two((matrix @ data.x).tanh(), data.edge_index[:, edges])[node]

    return Pitfall(model, data, plain, {"node": node}, remedy="'kept'")


def precomputed_input(rng):
    raw = graph(rng, int(rng.integers(12, 40)))
    transform, width, conv = pick(
        rng,
        [
            (transforms.GCNNorm(), WIDTH, lambda a, b: nn.GCNConv(a, b, normalize=False)),
            (transforms.OneHotDegree(12), WIDTH + 13, None),
            (transforms.LocalDegreeProfile(), WIDTH + 5, None),
            (transforms.AddRandomWalkPE(3, attr_name=None), WIDTH + 3, None),
        ],
    )
    model = Net(rng, lambda self, x, ends, batch, *w: self.both(x, ends, *w), width, conv)
    node = int(rng.integers(raw.num_nodes))

    def plain(edges, nodes):
        ready = transform(Data(raw.x, raw.edge_index[:, edges]))
        return model(ready.x, ready.edge_index, None, ready.edge_weight)[node]

    if rng.random() < 0.5:
        return Pitfall(model, raw, plain, {"node": node, "transform": transform})
    # Any result for the prepared graph is wrong, so its masks are not even compared.
    return Pitfall(model, transform(raw.clone()), None, {"node": node}, remedy="transform=")


FAMILIES = [
    rare_graph_wide_branch,
    depends_on_the_stacks_size,
    second_graph,
    positional_readout,
    warm_cache,
    precomputed_input,
]


def pitfall(family, seed):
    torch.manual_seed(seed)
    with torch.no_grad():
        return family(np.random.default_rng([seed, FAMILIES.index(family)]))
