"""Graph classification with GAM-GCN, GCN and GAT, on MUTAG and on superpixel MNIST.

A seed sets the starting weights and the split: 70% for training, 10% for validation and 20% for
testing. Settings were chosen on seeds 100 and up.

MUTAG has 188 molecules, so 38 to test on. It gets 80 epochs, 10 seeds, sum pooling and `hidden=(8,
8)`.

MNIST has 10,000 images, where the paper had 70,000. Each is at most 75 SLIC superpixels (72.5 on
average) with brightness and position, joined to their 8 nearest. It gets 8 epochs, 3 seeds, mean
pooling and `hidden=(32, 32)`.
"""

import argparse
import gzip

import numpy as np
import torch
from scipy import ndimage
from skimage.segmentation import slic
from torch_geometric.data import Batch, Data
from torch_geometric.datasets import TUDataset
from torch_geometric.loader import DataLoader
from torch_geometric.utils import to_undirected

from benchmarks.common import CACHE, data_root
from benchmarks.gam_common import accuracy, cell, header, row, train_baseline
from surrograph_gam import GAMGCN

MODELS = ["GCN", "GAT", "GAM-GCN", "GAM-GCN-I"]
PAPER = {
    "MUTAG": ["73.3 (5.8)", "75.0 (5.0)", "76.5 (3.7)", "81.4 (2.9)"],
    "MNIST": ["90.1 (0.2)", "95.5 (0.2)", "36.8 (0.5)", "92.7 (0.1)"],
}
# Chosen on the splits of seeds 100 and up.
EPOCHS = {"MUTAG": 80, "MNIST": 8}
NETWORK = {
    "MUTAG": {"pooling": "sum", "hidden": (8, 8)},
    "MNIST": {"pooling": "mean", "hidden": (32, 32)},
}
LEARNING_RATE = {"MUTAG": 0.04, "MNIST": 0.01}
WEIGHT_DECAY = {"MUTAG": 1e-3, "MNIST": 0.0}
BATCH = 32


def superpixels(image: np.ndarray) -> Data:
    """At most 75 SLIC regions, each with its mean brightness and centre and 8 nearest regions."""
    # SLIC finds 65 to 80 regions or so. The darkest, which are background, make room.
    regions = slic(image, n_segments=75, compactness=0.25, channel_axis=None, start_label=0)
    labels = np.unique(regions)
    planes = [image, *np.indices(image.shape)[::-1] / len(image)]
    x = torch.tensor(np.stack([ndimage.mean(plane, regions, labels) for plane in planes], 1))
    x = x[np.sort(np.argsort(-x[:, 0].numpy(), kind="stable")[:75])].float()
    nearest = torch.cdist(x[:, 1:], x[:, 1:]).argsort(dim=1, stable=True)[:, 1:9]
    edges = torch.stack([nearest.flatten(), torch.arange(len(x)).repeat_interleave(8)])
    return Data(x=x, edge_index=to_undirected(edges))


def mnist(size: int) -> list[Data]:
    cache = CACHE / f"mnist-75sp-{size}.pt"
    if not cache.exists():
        raw = data_root("MNIST") / "MNIST" / "raw"
        images, labels = (
            np.frombuffer(gzip.decompress((raw / name).read_bytes()), np.uint8, offset=skip)
            for name, skip in [("t10k-images-idx3-ubyte.gz", 16), ("t10k-labels-idx1-ubyte.gz", 8)]
        )
        graphs = [
            {**superpixels(image / 255).to_dict(), "y": torch.tensor([int(label)])}
            for image, label in zip(images.reshape(-1, 28, 28)[:size], labels, strict=False)
        ]
        torch.save(graphs, cache)
    return [Data(**graph) for graph in torch.load(cache, weights_only=True)]


def score(kind: str, name: str, graphs: list[Data], epochs: int, seed: int) -> float:
    """Test accuracy on a random split of 70%, 10% and 20%."""
    order = np.random.default_rng(seed).permutation(len(graphs))
    cuts = [round(0.7 * len(graphs)), round(0.8 * len(graphs))]
    train, val, test = ([graphs[i] for i in part] for part in np.split(order, cuts))
    classes = max(int(graph.y) for graph in graphs) + 1
    if kind.startswith("GAM"):
        pairs = "all" if kind == "GAM-GCN-I" else None
        model = GAMGCN(graphs[0].num_features, classes, interactions=pairs, **NETWORK[name])
        model.fit(
            train,
            validation=val,
            epochs=epochs,
            learning_rate=LEARNING_RATE[name],
            weight_decay=WEIGHT_DECAY[name],
            batch_size=BATCH,
            rng=seed,
        )
    else:
        loader = DataLoader(train, BATCH, shuffle=True)
        model = train_baseline(
            kind,
            lambda: ((batch, slice(None)) for batch in loader),
            (Batch.from_data_list(val), slice(None)),
            classes,
            epochs,
            seed,
            weight_decay=2 * WEIGHT_DECAY[name],
            pooling=NETWORK[name]["pooling"],
        )
    return accuracy(model, Batch.from_data_list(test))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one short run of each, as a check")
    parser.add_argument("--only", choices=list(PAPER))
    args = parser.parse_args()
    for name in [args.only] if args.only else PAPER:
        if name == "MUTAG":
            graphs, seeds = list(TUDataset(str(data_root(name)), name)), 10
        else:
            graphs, seeds = mnist(200 if args.quick else 10_000), 3
        epochs, seeds = (2, 1) if args.quick else (EPOCHS[name], seeds)
        nodes = np.mean([graph.num_nodes for graph in graphs])
        title = f"{name}: {len(graphs)} graphs of {nodes:.1f} nodes, {epochs} epochs, {seeds} seeds"
        header(title, "Model", "Accuracy, %", "Paper")
        for kind, paper in zip(MODELS, PAPER[name], strict=True):
            row(kind, cell([score(kind, name, graphs, epochs, s) for s in range(seeds)]), paper)


if __name__ == "__main__":
    main()
