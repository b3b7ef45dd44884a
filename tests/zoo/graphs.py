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


def sampled(data, seeds, hops=2):
    """The batch that PyG's neighbour loader makes of all neighbours, for a Data or HeteroData."""
    is_typed = isinstance(data, HeteroData)
    ids = {store._key: list(seeds.get(store._key, ())) for store in data.node_stores}
    columns = {store._key: [] for store in data.edge_stores}
    counts = {("node", key): [len(found)] for key, found in ids.items()}
    for _ in range(hops):
        frontier = {
            key: found[len(found) - counts["node", key][-1] :] for key, found in ids.items()
        }
        for store in data.edge_stores:
            a, b = store._key[::2] if is_typed else (None, None)
            source, target = store.edge_index.tolist()
            new = [i for node in frontier[b] for i, end in enumerate(target) if end == node]
            ids[a] += [n for n in dict.fromkeys(source[i] for i in new) if n not in ids[a]]
            columns[store._key] += new
            counts.setdefault(("edge", store._key), []).append(len(new))
        for key, found in ids.items():
            counts["node", key].append(len(found) - sum(counts["node", key]))
    batch = type(data)()
    for store in data.node_stores:
        own, n_id = batch[store._key] if is_typed else batch, torch.tensor(ids[store._key]).long()
        own.update({name: store[name][n_id] for name in ("x", "y") if name in store})
        own.n_id, own.num_sampled_nodes = n_id, counts["node", store._key]
        if store._key in seeds:
            own.input_id, own.batch_size = n_id[: len(seeds[store._key])], len(seeds[store._key])
    for store in data.edge_stores:
        own, e_id = (
            batch[store._key] if is_typed else batch,
            torch.tensor(columns[store._key]).long(),
        )
        ends = zip(
            store._key[::2] if is_typed else (None, None), store.edge_index[:, e_id], strict=True
        )
        own.edge_index = torch.tensor(
            [[ids[k].index(n) for n in row.tolist()] for k, row in ends]
        ).long()
        own.e_id, own.num_sampled_edges = e_id, counts["edge", store._key]
    return batch


def with_true_counts(batch, edges, nodes=None):
    """A sampled batch less some edges, with its counts per hop made true again."""
    batch = batch.clone()
    for store in batch.edge_stores:
        keep = edges[store._key] if isinstance(edges, dict) else edges
        keep = torch.as_tensor(np.array(keep))
        store.edge_index, store.e_id = store.edge_index[:, keep], store.e_id[keep]
        store.num_sampled_edges = [int(hop.sum()) for hop in keep.split(store.num_sampled_edges)]
    return batch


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
    data["paper", "rev_writes", "author"].edge_index = writes.flip(0).contiguous()
    return data
