"""GAM-GCN on synthetic graphs: known feature effects, and node classes against a GCN.

Each cell has 5 seeds of 500 epochs, on one thread. A seed sets the generated graph, the split and
the starting weights. Settings were chosen on seeds 100 and up. Shapes are compared on the test
nodes.

The GCN has three layers of 32 units with batch norm, and an MLP that reads all three. Both models
keep their best epoch by validation loss. They get the same weight decay: none on the trees, and
0.001 on the BA sets, where GAM-GCN also has `term_dropout=0.1`.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import Data

from benchmarks.gam_common import accuracy, cell, header, row, train_baseline
from surrograph import datasets
from surrograph_gam import GAMGCN

# Each set's generator, the paper's GCN and GAM-GCN, and whether it is noisy enough to need
# regularisers. Settings were chosen on the graphs of seeds 100 and up.
MOTIF_SETS = {
    "BA-Shapes": (datasets.ba_shapes, "95.6 (2.4)", "96.5 (2.6)", True),
    "BA-Community": (datasets.ba_community, "77.9 (3.7)", "74.9 (3.1)", True),
    "Tree-Cycles": (datasets.tree_cycles, "89.6 (5.2)", "97.1 (2.2)", False),
    "Tree-Grid": (datasets.tree_grid, "87.4 (2.0)", "88.1 (5.6)", False),
}


def regression(self_path: bool, epochs: int, seed: int) -> list[float]:
    """Test R2, each true shape's correlation with the learnt one, and the noise's importance."""
    data = datasets.additive_regression(seed)
    model = GAMGCN(10, 1, self_path=self_path)
    model.fit(data, epochs=epochs, rng=seed)
    x, y = data.x[data.test_mask], data.y[data.test_mask]
    predicted = model(data.x, data.edge_index).detach().numpy()[data.test_mask, 0]
    learnt, true = model.main_effects(x).numpy()[:, :, 0], datasets.additive_effects(x)
    return [
        1 - np.mean((predicted - y) ** 2) / y.var(),
        *(np.corrcoef(learnt[:, j], true[:, j])[0, 1] for j in range(4)),
        model.importance(data.x)[4:].sum().item(),
    ]


def classification(name: str, epochs: int, seed: int) -> tuple[float, float]:
    """The test accuracy of a GCN and of GAM-GCN on one generated graph."""
    make, _, _, noisy = MOTIF_SETS[name]
    data = Data(**{key: torch.tensor(array) for key, array in vars(make(seed)).items()})
    classes = int(data.y.max()) + 1
    steps, val = [(data, data.train_mask)], (data, data.val_mask)
    # Adam's own weight decay is the gradient of the penalty, so twice the number.
    gcn = train_baseline("GCN", lambda: steps, val, classes, epochs, seed, 0.01, 2e-3 * noisy)
    model = GAMGCN(10, classes, term_dropout=0.1 * noisy)
    model.fit(
        data, epochs=epochs, patience=None, learning_rate=0.02, weight_decay=1e-3 * noisy, rng=seed
    )
    return accuracy(gcn, data, data.test_mask), accuracy(model, data, data.test_mask)


def figures(folder: Path) -> None:
    data = datasets.additive_regression(0)
    model = GAMGCN(10, 1, members=3)
    model.fit(data, epochs=250, rng=0)
    model.plot_shapes(data.x, range(6)).savefig(folder / "gam-shapes.png", dpi=80)
    model.plot_importance(data.x).savefig(folder / "gam-importance.png", dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one short run of each, as a check")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--figures", type=Path, help="only draw the docs' figures, in this folder")
    args = parser.parse_args()
    if args.figures:
        return figures(args.figures)
    epochs, seeds = (10, range(1)) if args.quick else (500, range(args.seeds))
    size = f"{epochs} epochs, {len(seeds)} seeds"

    shapes = [f"Shape x{j}" for j in range(4)]
    header(f"Additive regression: {size}", "Layers", "Test R²", *shapes, "Noise importance")
    for label, self_path in [("Self path", True), ("Plain GCN", False)]:
        runs = [regression(self_path, epochs, seed) for seed in seeds]
        row(label, *(cell(column, 3) for column in zip(*runs, strict=True)))

    header(f"Accuracy, %: {size}", "Graph", "GCN", "GAM-GCN", "Paper's GCN", "Paper's GAM-GCN")
    for name, (_, *paper, _) in MOTIF_SETS.items():
        runs = [classification(name, epochs, seed) for seed in seeds]
        row(name, *map(cell, zip(*runs, strict=True)), *paper)


if __name__ == "__main__":
    main()
