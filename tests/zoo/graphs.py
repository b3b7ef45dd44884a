"""Small seeded graphs, long enough for a crop to leave something out."""

import numpy as np
import torch
from torch_geometric.data import Data, HeteroData

WIDTH, CLASSES = 4, 3


def chain(n=60, directed=False, loops=False, duplicates=False, seed=0):
    """A chain with short chords, its edges in no order."""
    rng = np.random.default_rng(seed)
    pairs = [(i, i + 1) for i in range(n - 1)]
    pairs += [(i, i + 2 + i % 2) for i in range(n - 3) if rng.random() < 0.5]
    if directed:
        pairs = [pair if rng.random() < 0.6 else pair[::-1] for pair in pairs]
        pairs += [pair[::-1] for pair in pairs if rng.random() < 0.3]
    else:
        pairs += [pair[::-1] for pair in pairs]
    pairs += pairs[::3] * duplicates + [(i, i) for i in range(n)] * loops
    return torch.tensor(rng.permutation(pairs).T.copy())


def nodes(n=60, extra=(), **shape):
    """A graph for node classification, with the `extra` attributes."""
    edge_index = chain(n, **shape)
    m, seeded = edge_index.shape[1], torch.Generator().manual_seed(0)
    on_offer = {
        "edge_weight": torch.rand(m, generator=seeded) + 0.5,
        "edge_attr": torch.randn(m, 2, generator=seeded),
        "edge_type": torch.randint(3, (m,), generator=seeded),
        "pos": torch.randn(n, 3, generator=seeded),
        "n_id": torch.arange(n),
    }
    x, y = torch.randn(n, WIDTH, generator=seeded), torch.arange(n) % CLASSES
    return Data(x=x, edge_index=edge_index, y=y, **{name: on_offer[name] for name in extra})


def molecule(n=9, extra=(), y=1, **shape):
    return nodes(n, extra, **shape).update({"y": torch.tensor([y])})


def links(**shape):
    query = {"edge_label_index": chain(20)[:, :8], "edge_label": torch.arange(8.0) % 2}
    return nodes(**shape).update(query)


def sparse(layout, **shape):
    """The graph as a weighted `adj_t`, with a row for each receiver."""
    data = nodes(extra=["edge_weight"], **shape)
    matrix = torch.zeros(60, 60).index_put(tuple(data.edge_index.flip(0)), data.edge_weight)
    return Data(x=data.x, y=data.y, adj_t=matrix.to_sparse(layout=layout) if layout else matrix)


def typed(size=30):
    """Papers that cite their neighbours, and authors who each wrote a few of them."""
    seeded, data = torch.Generator().manual_seed(0), HeteroData()
    data["paper"].x = torch.randn(size, WIDTH, generator=seeded)
    data["paper"].y = torch.arange(size) % CLASSES
    data["author"].x = torch.randn(size // 2, WIDTH, generator=seeded)
    writes = torch.tensor(
        [(a, min(2 * a + k, size - 1)) for a in range(size // 2) for k in range(3)]
    )[:-1].T
    data["author", "writes", "paper"].edge_index = writes.contiguous()
    data["paper", "cites", "paper"].edge_index = chain(size, directed=True)
    data["paper", "rev_writes", "author"].edge_index = writes.flip(0)
    return data
