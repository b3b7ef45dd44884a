"""The data sets. Where the right explanation is known, it is the attribute `edge_truth`."""

import zipfile
from functools import cache
from itertools import pairwise

import networkx as nx
import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data
from torch_geometric.datasets import TUDataset
from torch_geometric.utils import to_undirected

from benchmarks.common import CACHE, DATA, data_root
from surrograph import datasets

FOLDER = CACHE / "accuracy"
# Each set's generator, and the number of edges in its motif.
SYNTHETIC = {
    "BA-Shapes": (datasets.ba_shapes, 6),
    "BA-Community": (datasets.ba_community, 6),
    "Tree-Cycles": (datasets.tree_cycles, 6),
    "Tree-Grid": (datasets.tree_grid, 12),
}
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
# Per corpus: how many sentences are taken for training, and how many for testing.
SENTENCES = {"sst": (3000, 400), "twitter": (1500, 200)}


def synthetic(name: str, seed: int) -> Data:
    arrays = dict(vars(SYNTHETIC[name][0](seed)))
    arrays["edge_truth"] = arrays.pop("motif_edges")
    return Data(**{key: torch.tensor(array) for key, array in arrays.items()})


@cache
def infection(seed: int) -> tuple[Data, dict[int, torch.Tensor]]:
    """After Faber et al. (2021): a node's class is its distance from an infected one, up to 4.

    No model can be right without following the path. For each node with just one shortest path of
    1 to 3 edges, the second value marks those edges.
    """
    rng, size = np.random.default_rng(seed), 1000
    graph = nx.gnp_random_graph(size, 0.004, seed=seed, directed=True)
    edges, infected = list(graph.edges), rng.choice(size, 50, replace=False).tolist()
    graph.add_edges_from((-1, node) for node in infected)
    steps, paths = nx.single_source_shortest_path_length(graph, -1), {}
    for node in (node for node in range(size) if 2 <= steps.get(node, 0) <= 4):
        if len(found := list(nx.all_shortest_paths(graph, -1, node))) == 1:
            path = set(pairwise(found[0]))
            paths[node] = torch.tensor([edge in path for edge in edges])
    train = torch.tensor(rng.random(size) < 0.8)
    data = Data(
        x=torch.eye(2)[np.isin(range(size), infected).astype(int)],
        edge_index=torch.tensor(edges).T.contiguous(),
        y=torch.tensor([min(steps.get(node, size) - 1, 4) for node in range(size)]),
        train_mask=train,
        test_mask=~train,
    )
    return data, paths


@cache
def graph_set(name: str) -> tuple[list[Data], list[Data]]:
    """Graphs for training and for testing. Molecules are split 80 to 20, the same for all seeds."""
    if name in ("MUTAG", "Mutagenicity"):
        graphs = mutagenicity() if name == "Mutagenicity" else TUDataset(str(data_root(name)), name)
        order = np.random.default_rng(0).permutation(len(graphs))
        parts = np.split(order, [round(0.8 * len(order))])
        return tuple([graphs[int(i)] for i in part] for part in parts)
    parts = sentences("twitter" if name == "Twitter" else "sst")
    if name == "SST2":
        return tuple(
            [Data(**g.to_dict() | {"y": (g.y > 2).long()}) for g in part if g.y != 2]
            for part in parts
        )
    return parts


@cache
def mutagenicity() -> list[Data]:
    """Class 0 is the mutagen, and `edge_truth` marks the bonds of NO2 and NH2."""
    with zipfile.ZipFile(DATA / "Mutagenicity" / "Mutagenicity.zip") as archive:
        ends, truth, owner, y, atom = (
            torch.tensor(pd.read_csv(archive.open(f"Mutagenicity_{part}.txt"), header=None).values)
            for part in ("A", "edge_gt", "graph_indicator", "graph_labels", "node_labels")
        )
    ends, owner = ends.T - 1, owner[:, 0] - 1
    order = owner[ends[0]].argsort(stable=True)
    n_nodes, n_edges = owner.bincount(), owner[ends[0]].bincount().tolist()
    ends = ends - (n_nodes.cumsum(0) - n_nodes)[owner[ends[0]]]
    parts = (
        torch.nn.functional.one_hot(atom[:, 0]).float().split(n_nodes.tolist()),
        ends[:, order].split(n_edges, dim=1),
        truth[order, 0].bool().split(n_edges),
        y,
    )
    return [
        Data(x=x, edge_index=edges.contiguous(), edge_truth=marks, y=label)
        for x, edges, marks, label in zip(*parts, strict=True)
    ]


@cache
def sentences(corpus: str) -> tuple[list[Data], list[Data]]:
    """Dependency trees of a seeded sample of sentences, with a BERT vector for each word."""
    rows = [_read(corpus, part) for part in ("train", "test")]
    rows = [r.sample(n, random_state=0) for r, n in zip(rows, SENTENCES[corpus], strict=True)]
    return tuple(_trees(r, f"{corpus}-{len(r)}") for r in rows)


def _read(corpus: str, part: str) -> pd.DataFrame:
    return pd.read_json(DATA / corpus / f"{part}.jsonl.gz", lines=True)


def _trees(rows: pd.DataFrame, name: str) -> list[Data]:
    path = FOLDER / f"words-{name}.pt"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        torch.save(_embed(rows.tokens.tolist()), path)
    vectors = torch.load(path, weights_only=True).split(rows.tokens.map(len).tolist())
    graphs = []
    for row, x in zip(rows.itertuples(), vectors, strict=True):
        arcs = torch.stack([torch.arange(len(x)), torch.tensor(row.heads) - 1])
        edges = to_undirected(arcs[:, arcs[1] >= 0], num_nodes=len(x))
        graphs.append(Data(x=x, edge_index=edges, y=torch.tensor([row.label]), words=row.tokens))
        if "token_labels" in rows:
            graphs[-1].ratings = torch.tensor(row.token_labels)
    return graphs


@torch.no_grad()
def _embed(texts: list[list[str]]) -> torch.Tensor:
    """One row per word of all the texts: the mean of its pieces in the encoder's last layer."""
    from transformers import AutoModel, AutoTokenizer

    tokenizer, encoder = AutoTokenizer.from_pretrained(ENCODER), AutoModel.from_pretrained(ENCODER)
    vectors = {}
    # Texts of like length share a batch, which saves padding.
    for batch in np.array_split(np.argsort([len(t) for t in texts]), 1 + len(texts) // 32):
        words = [texts[i] for i in batch]
        pieces = tokenizer(words, is_split_into_words=True, padding=True, return_tensors="pt")
        for row, hidden in enumerate(encoder(**pieces).last_hidden_state):
            word = torch.tensor([-1 if w is None else w for w in pieces.word_ids(row)])
            member = (word == torch.arange(len(words[row]))[:, None]).float()
            vectors[batch[row]] = member @ hidden / member.sum(1, keepdim=True).clamp(min=1)
    return torch.cat([vectors[i] for i in range(len(texts))])
