"""The real data sets and trained node classifiers that several benchmarks share.

Trained models, copies of the data and results are kept in `benchmarks/.cache`. The folders in
`$SURROGRAPH_DATA` must hold these files:

    Cora, MUTAG, esol, IMDB    raw/, as PyG's Planetoid, TUDataset, MoleculeNet and IMDB download it
    Mutagenicity               Mutagenicity.zip from PGExplainer's repository
    facebook                   MUSAE's edges, targets and features, each gzipped
    sst, twitter               train.jsonl.gz and test.jsonl.gz, and for sst also dev.jsonl.gz
    MNIST                      raw/t10k-*-ubyte.gz

A sentence has a `label`, `tokens` and `heads`, which count from 1, with 0 for the root. In `sst` it
also has each word's rating, `token_labels`. The accuracy benchmark downloads the word vectors.
"""

import gzip
import io
import json
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import pandas as pd
import torch
from torch_geometric.data import Data
from torch_geometric.datasets import Planetoid
from torch_geometric.nn.models import GAT, GCN, GraphSAGE
from torch_geometric.utils import to_undirected

DATA = Path(os.environ.get("SURROGRAPH_DATA", Path(__file__).parents[2] / "shared" / "data"))
CACHE = Path(__file__).parent / ".cache"


def data_root(name: str) -> Path:
    """A writable folder that holds a copy of the data set `name`."""
    if not (CACHE / name).exists():
        if not (DATA / name).is_dir():
            raise SystemExit(f"No {name} in {DATA}. Set SURROGRAPH_DATA to the data's folder.")
        shutil.copytree(DATA / name, CACHE / name, copy_function=shutil.copyfile)
        for folder in [CACHE / name, *(CACHE / name).rglob("*/")]:
            folder.chmod(0o755)
    return CACHE


def code_at(commit: str) -> Path:
    """A folder with the library as it was at this commit."""
    folder = CACHE / f"surrograph-{commit}"
    if not folder.exists():
        command = ["git", "archive", commit, "surrograph", "plugins"]
        archive = subprocess.check_output(command, cwd=Path(__file__).parents[1])
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
    return folder


def cora() -> Data:
    return Planetoid(str(data_root("Cora")), "Cora")[0]


def facebook() -> Data:
    """Facebook pages (Rozemberczki et al. 2021), with a fixed 20% of the nodes for training."""
    folder = DATA / "facebook"
    with gzip.open(folder / "facebook.json.gz") as file:
        active = json.load(file)
    x = torch.zeros(len(active), 4714)
    for node, columns in active.items():
        x[int(node), columns] = 1
    edges = torch.tensor(pd.read_csv(folder / "facebook_edges.csv.gz").to_numpy().T)
    kinds = pd.read_csv(folder / "facebook_target.csv.gz").sort_values("id")["page_type"]
    train = torch.rand(len(x), generator=torch.Generator().manual_seed(0)) < 0.2
    y = torch.tensor(pd.factorize(kinds, sort=True)[0])
    return Data(x=x, edge_index=to_undirected(edges), y=y, train_mask=train, test_mask=~train)


def node_classifier(kind: str, data: Data, name: str, epochs: int = 100) -> torch.nn.Module:
    """A trained two-layer "gcn", "sage" or "gat" with 16 hidden units, cached under `name`."""
    torch.manual_seed(0)
    sizes = (data.num_features, 16, 2, int(data.y.max()) + 1)
    extra = {"heads": 2} if kind == "gat" else {}
    model = {"gcn": GCN, "sage": GraphSAGE, "gat": GAT}[kind](*sizes, dropout=0.5, **extra)
    weights = CACHE / f"{name}-{kind}-{epochs}.pt"
    if not weights.exists():
        optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
        for _ in range(epochs):
            optimizer.zero_grad()
            logits = model(data.x, data.edge_index)[data.train_mask]
            torch.nn.functional.cross_entropy(logits, data.y[data.train_mask]).backward()
            optimizer.step()
        CACHE.mkdir(exist_ok=True)
        torch.save(model.state_dict(), weights)
    model.load_state_dict(torch.load(weights, weights_only=True))
    return model.eval()
