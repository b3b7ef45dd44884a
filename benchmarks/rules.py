"""Do the rules that are found reproduce a model that was taught a known rule of fragments?

The five seeds of a rule take a GINE, a GAT or a GraphSAGE in turn. Atoms are labelled with their
element, hydrogens and aromaticity, so pyridine needs one rule for `n` and one for `nH`. No motif
can say that a chain lies outside rings, as "alkane" does. The true rule is compared with each one
of ours or, where it is an "or", with each two.
"""

import argparse
import warnings
from itertools import combinations

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Batch, Data

import surrograph as sg
from benchmarks.accuracy.rules import (
    KINDS,
    RULES,
    borderline,
    labelled,
    logits_and_labels,
    rule_model,
)
from benchmarks.crippen import ELEMENTS

SAME = 0.95
"""A rule is the true one if the two agree on this share of the new molecules."""
BORDERLINE = 0.8
"""It is all of the true one if, besides, it gets this share of each borderline set right."""


def elements(molecule: Data) -> list[str]:
    return [ELEMENTS[column] for column in molecule.x[:, : len(ELEMENTS)].argmax(1)]


def atom_types(molecule: Data) -> list[str]:
    """As in SMILES: lower case if aromatic, and with the hydrogens of all but aromatic carbon."""
    hydrogens = molecule.x[:, len(ELEMENTS) : -1].argmax(1).tolist()
    names = []
    for name, count, aromatic in zip(elements(molecule), hydrogens, molecule.x[:, -1], strict=True):
        symbol = name.lower() if aromatic else name
        names.append(symbol if symbol == "c" else symbol + ["", "H", "H2", "H3"][count])
    return names


def trial(rule: str, kind: str, seed: int, n_molecules: int, labelling) -> dict:
    """Rules from some training molecules, applied to the test molecules."""
    model, molecules = rule_model(rule, kind, seed), labelled(rule)
    drawn = np.random.default_rng(seed).permutation(len(molecules.train))[:n_molecules]
    # Rules need only a rough importance of each atom.
    explainer = sg.Explainer(
        model, node_labels=labelling, remove="nodes", n_samples=128, rng=seed, progress=False
    )
    results = explainer.explain_many(graphs=[molecules.train[i] for i in drawn])
    rules = sg.aggregate(results, rng=seed).rules(output=1, k=3)

    @torch.no_grad()
    def answers(new: list[Data]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        logits, labels = logits_and_labels(model, Batch.from_data_list(new))
        matched = np.array([rules.matches(molecule) for molecule in new])
        return labels.numpy() == 1, logits.argmax(dim=1).numpy() == 1, matched

    truth, predicted, matched = answers(molecules.test[:n_molecules])
    hard = [answers(new) for new in borderline(rule, n_molecules // 10)]
    # A true rule of "a or b" is two of ours.
    parts = list(combinations(range(len(rules)), rule.count(" or ") + 1))
    same = [part for part in parts if np.mean(matched[:, part].any(axis=1) == truth) >= SAME]
    row = {
        "rule": rule,
        "accuracy": np.mean(predicted == truth),
        "fidelity": np.mean(matched.any(axis=1) == predicted),
        "model has it": np.mean(predicted == truth) >= SAME,
        "found": bool(same),
        "model has all of it": all(np.mean(p == t) >= BORDERLINE for t, p, _ in hard),
        "all found": any(
            all(np.mean(m[:, part].any(axis=1) == t) >= BORDERLINE for t, _, m in hard)
            for part in same
        ),
    }
    print(kind, seed, *row.values(), rules.table["rule"].tolist(), sep=" | ", flush=True)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one model, and few molecules")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--elements", action="store_true", help="label atoms by element alone")
    args = parser.parse_args()
    warnings.simplefilter("ignore", sg.SurrographWarning)
    labelling = elements if args.elements else atom_types
    if args.quick:
        rows = [trial("chloride and ether and carbonyl", "SAGE", 0, 50, labelling)]
    else:
        rows = [
            trial(rule, KINDS[(seed + number) % len(KINDS)], seed, 300, labelling)
            for seed in range(args.seeds)
            for number, rule in enumerate(RULES)
        ]
    table = pd.DataFrame(rows).set_index("rule")
    print(table.groupby("rule", sort=False).mean().round(3).to_string())
    print(f"\nAll {len(table)} models:\n{table.mean().round(3).to_string()}")
    print(f"Fidelity of 90% or more: {(table['fidelity'] >= 0.9).sum()}")
    for found, learned in ("found", "model has it"), ("all found", "model has all of it"):
        among = table[table[learned]]
        print(f"{found}, where the {learned}: {among[found].sum()} of {len(among)}")


if __name__ == "__main__":
    main()
