"""Molecules labelled by rules of SMARTS fragments, and classifiers that learn the rules.

The atoms of the fragments are the right explanation (after Sanchez-Lengeling et al. 2020).
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
import torch
from rdkit import Chem
from sklearn.metrics import roc_auc_score
from torch import nn
from torch_geometric.data import Batch, Data
from torch_geometric.nn import GATConv, GINEConv, SAGEConv, global_add_pool, global_mean_pool

import surrograph as sg
from benchmarks.accuracy.models import trained
from benchmarks.common import DATA
from benchmarks.crippen import BOND_ORDERS, ELEMENTS, bonds_of

FRAGMENTS = {
    "benzene": "c1ccccc1",
    "fluoride": "[FX1]",
    "chloride": "[ClX1]",
    "carbonyl": "[CX3]=[OX1]",
    "alkane": "[R0;D2,D1][R0;D2][R0;D2,D1]",
    "ether": "[OD2]([#6])[#6]",
    "amine": "[NX3;H2]",
    "hydroxyl": "[OX2H]",
    "nitrile": "[CX2]#[NX1]",
    "sulfonyl": "[SX4](=O)=O",
    "pyridine": "n1ccccc1",
    "amide": "[NX3][CX3]=[OX1]",
}
# Every third rule, and the last kind of model, had no part in choosing the importance.
RULES = (
    "benzene",
    "fluoride and carbonyl",
    "alkane and carbonyl",
    "amine and ether and benzene",
    "nitrile or sulfonyl",
    "pyridine",
    "hydroxyl and amide",
    "chloride and ether and carbonyl",
    "fluoride and amide and benzene",
)
KINDS = ("GINE", "GAT", "SAGE")
HELD_OUT = (*RULES[2::3], KINDS[-1])

_MOST_PER_CLASS, _EPOCHS, _WIDTH = 1000, 25, 32


@dataclass(frozen=True)
class Molecules:
    """As many that meet a rule as do not. `atom_truth` marks the atoms of its fragments."""

    train: list[Data]
    test: list[Data]


class RuleModel(nn.Module):
    """Three layers, pooling and a linear head, which is the form that CAM needs."""

    def __init__(self, kind: str) -> None:
        super().__init__()
        self.kind = kind
        self.embed, self.head = nn.Linear(len(ELEMENTS) + 5, _WIDTH), nn.Linear(_WIDTH, 2)
        self.convs = nn.ModuleList(_layer(kind) for _ in range(3))

    def atom_states(self, x, edge_index, edge_attr):
        x = self.embed(x)
        for conv in self.convs:
            message = conv(x, edge_index) if self.kind == "SAGE" else conv(x, edge_index, edge_attr)
            x = x + message.relu()
        return x

    def forward(self, x, edge_index, edge_attr, batch=None):
        pool = global_add_pool if self.kind == "GINE" else global_mean_pool
        return self.head(pool(self.atom_states(x, edge_index, edge_attr), batch))


def _layer(kind: str) -> nn.Module:
    if kind == "GAT":
        return GATConv(_WIDTH, _WIDTH // 4, heads=4, edge_dim=len(BOND_ORDERS))
    if kind == "SAGE":
        return SAGEConv(_WIDTH, _WIDTH)
    update = nn.Sequential(nn.Linear(_WIDTH, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, _WIDTH))
    return GINEConv(update, edge_dim=len(BOND_ORDERS))


def atom_aucs(rule: str, kind: str, count: int) -> pd.DataFrame:
    """Each method's mean AUC, over test molecules that are rightly found to meet the rule."""
    model, test = rule_model(rule, kind), labelled(rule).test
    with torch.no_grad():
        logits, labels = logits_and_labels(model, Batch.from_data_list(test))
    is_right = logits.argmax(dim=1) == labels
    graphs = [g for g, right in zip(test, is_right, strict=True) if right and g.y == 1]
    graphs = [graph for graph in graphs if not graph.atom_truth.all()][:count]
    results = sg.Explainer(model, rng=0, progress=False).explain_many(graphs=graphs)
    rows = []
    for graph, exp in zip(graphs, results, strict=True):
        nodes = exp.nodes.sort_values("node")
        scores = {"surrograph": nodes.importance, "surrograph's coef": nodes.coef}
        for method, values in (scores | _peer_scores(model, graph)).items():
            rows.append((method, roc_auc_score(graph.atom_truth, values)))
    table = pd.DataFrame(rows, columns=["method", "auc"]).groupby("method", sort=False).mean()
    return table.reset_index().assign(model_accuracy=float(is_right.float().mean()))


def _peer_scores(model: RuleModel, graph: Data) -> dict[str, np.ndarray]:
    """For the log-odds. Integrated Gradients goes from zero features, in 50 steps."""
    states = model.atom_states(graph.x, graph.edge_index, graph.edge_attr)
    cam = states @ (model.head.weight[1] - model.head.weight[0])
    steps = Batch.from_data_list([graph] * 50)
    steps.x = (steps.x * (steps.batch[:, None] + 0.5) / 50).requires_grad_()
    logits, _ = logits_and_labels(model, steps)
    (slopes,) = torch.autograd.grad((logits[:, 1] - logits[:, 0]).sum(), steps.x)
    integrated = (slopes.reshape(50, *graph.x.shape).mean(dim=0) * graph.x).sum(dim=1)
    return {"CAM": cam.detach().numpy(), "Integrated Gradients": integrated.numpy()}


def rule_model(rule: str, kind: str, seed: int = 0) -> RuleModel:
    def steps() -> list[Batch]:
        train = labelled(rule).train
        parts = torch.randperm(len(train)).split(32)
        batches = [Batch.from_data_list([train[i] for i in part]) for part in parts]
        return [batches[i] for _ in range(_EPOCHS) for i in torch.randperm(len(batches))]

    torch.manual_seed(seed)
    name = f"{rule}-{kind}-{seed}"
    return trained(RuleModel(kind), name, steps, 0.003, scored=logits_and_labels)


def logits_and_labels(model: nn.Module, batch: Batch) -> tuple[torch.Tensor, torch.Tensor]:
    return model(batch.x, batch.edge_index, batch.edge_attr, batch.batch), batch.y


@cache
def labelled(rule: str) -> Molecules:
    combine = any if " or " in rule else all
    patterns = [Chem.MolFromSmarts(FRAGMENTS[name]) for name in rule.split()[::2]]
    meets = np.array([combine(map(mol.HasSubstructMatch, patterns)) for mol in _zinc()])
    rng, count = np.random.default_rng(0), min(_MOST_PER_CLASS, meets.sum(), (~meets).sum())
    chosen = np.concatenate([rng.permutation(np.flatnonzero(m))[:count] for m in (meets, ~meets)])
    graphs = [_graph(_zinc()[i], patterns, bool(meets[i])) for i in rng.permutation(chosen)]
    split = round(0.8 * len(graphs))
    return Molecules(graphs[:split], graphs[split:])


@cache
def borderline(rule: str, count: int) -> list[list[Data]]:
    """Molecules by their set of the rule's fragments, for the sets where one fragment decides."""
    combine = any if " or " in rule else all
    patterns = [Chem.MolFromSmarts(FRAGMENTS[name]) for name in rule.split()[::2]]
    by_fragments = defaultdict(list)
    for molecule in _zinc():
        by_fragments[tuple(map(molecule.HasSubstructMatch, patterns))].append(molecule)
    sets = []
    for has, molecules in sorted(by_fragments.items(), key=lambda item: item[0]):
        flips = [[held != (i == j) for j, held in enumerate(has)] for i in range(len(has))]
        if any(combine(flipped) != combine(has) for flipped in flips):
            sets.append(
                [_graph(molecule, patterns, combine(has)) for molecule in molecules[-count:]]
            )
    return sets


@cache
def _zinc() -> list[Chem.Mol]:
    return [Chem.MolFromSmiles(line) for line in (DATA / "zinc" / "smiles.txt").read_text().split()]


def _graph(molecule: Chem.Mol, patterns: list[Chem.Mol], label: bool) -> Data:
    """One-hot element, hydrogen count and bond order, and whether an atom is aromatic."""
    atoms = [
        [atom.GetSymbol() == element for element in ELEMENTS]
        + [atom.GetTotalNumHs() == count for count in range(4)]
        + [atom.GetIsAromatic()]
        for atom in molecule.GetAtoms()
    ]
    truth = torch.zeros(len(atoms), dtype=torch.bool)
    for pattern in patterns:
        for match in molecule.GetSubstructMatches(pattern):
            truth[list(match)] = True
    return Data(
        x=torch.tensor(atoms).float(),
        **bonds_of(molecule),
        y=torch.tensor([int(label)]),
        atom_truth=truth,
    )
