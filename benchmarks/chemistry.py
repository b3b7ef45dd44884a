"""Do a functional group's effects match the true change in logP when hydrogen replaces it?

python -m benchmarks.chemistry [--tune] [--quick]

The GINEs have three layers of 64 units and seeds 0 to 4, and learn from 80% of the molecules. The
truth is worked out apart from the plugin.
"""

import argparse
import itertools
import time
import warnings

import numpy as np
import pandas as pd
import torch
from rdkit import Chem
from rdkit.Chem import Crippen
from scipy.stats import spearmanr
from torch_geometric.data import Batch

import surrograph as sg
import surrograph_chem as chem
from benchmarks.crippen import GINE, featurise, logp_model, molecules

WAYS = {"replacement by hydrogen": "H", "deletion": None}


def capped(smiles, atoms):
    """The SMILES with hydrogen in the atoms' place, and how many bonds that cut.

    The plugin's own edit is not used, so that a fault in it cannot move the truth along with it.
    """
    whole = Chem.MolFromSmiles(smiles)
    Chem.Kekulize(whole, clearAromaticFlags=True)
    rest, n_cut = Chem.RWMol(whole), 0
    for bond in whole.GetBonds():
        ends = bond.GetBeginAtom(), bond.GetEndAtom()
        for lost, kept in ends, ends[::-1]:
            if lost.GetIdx() in atoms and kept.GetIdx() not in atoms:
                own, n_cut = rest.GetAtomWithIdx(kept.GetIdx()), n_cut + 1
                if lost.GetFormalCharge() < 0 < kept.GetFormalCharge():  # an N-oxide
                    own.SetFormalCharge(0)
                    continue
                own.SetNumExplicitHs(own.GetNumExplicitHs() + int(bond.GetBondTypeAsDouble()))
    for atom in sorted(atoms, reverse=True):
        rest.RemoveAtom(atom)
    Chem.SanitizeMol(rest)
    return Chem.MolToSmiles(rest), n_cut


def logp(smiles):
    return Crippen.MolLogP(Chem.MolFromSmiles(smiles))


def true_changes(smiles):
    """A row per molecule and group."""
    rows = []
    for at, entry in enumerate(smiles):
        for name, atoms in chem.find_groups(entry).items():
            rest, n_cut = capped(entry, atoms)
            if rest:
                rows.append((at, name, n_cut == 1, logp(entry) - logp(rest)))
    return pd.DataFrame(rows, columns=["molecule", "group", "terminal", "truth"])


def scores(effects, truth):
    effects_table = pd.concat(
        {at: exp.groups for at, exp in enumerate(effects)}, names=["molecule"]
    )
    rows = truth.merge(effects_table.reset_index(0), on=["molecule", "group"], validate="1:1")
    assert len(rows) == len(truth)
    ends, links = rows[rows.terminal], rows[~rows.terminal]
    return {
        "Spearman": spearmanr(rows.coef, rows.truth).statistic,
        "terminal": spearmanr(ends.coef, ends.truth).statistic,
        "linking": spearmanr(links.coef, links.truth).statistic,
        "mean error": (rows.coef - rows.truth).abs().mean(),
        "right sign": (np.sign(rows.coef) == np.sign(rows.truth)).mean(),
    }


def explained(model, smiles, **options):
    """The results, and the CPU milliseconds for each."""
    start = time.process_time()
    results = chem.explain_many(
        model, smiles, featurise, returns="values", rng=0, progress=False, **options
    )
    assert all(results), [entry for entry in results if not entry]
    return results, 1000 * (time.process_time() - start) / len(smiles)


def compare(models, smiles, truth):
    rows = []
    for (way, replacement), (seed, model) in itertools.product(WAYS.items(), models.items()):
        results, cost = explained(model, smiles, replacement=replacement)
        rows.append({"way": way, "seed": seed, **scores(results, truth), "ms": cost})
    table = pd.DataFrame(rows)
    print(table.round(3).to_string(index=False), end="\n\n")
    means = table.drop(columns="seed").groupby("way", sort=False).mean()
    print(means.round(3).to_string(), end="\n\n")
    print(f"{sum(exp.exact for exp in results)} of {len(results)} designs were enumerated.\n")


def findings(models, smiles, truth):
    """All the models together, pooled by kind of group, beside the truth pooled likewise."""
    results, cost = explained(list(models.values()), smiles)
    print(f"{len(models)} models together, {cost:.0f} ms a molecule:", scores(results, truth))
    table = sg.aggregate(results).groups
    kinds = truth.group.str.replace(r" \d+$", "", regex=True).rename("kind")
    means = truth.groupby([kinds, "molecule"]).truth.mean().groupby("kind").mean()
    print(table.join(means, on="kind").round(3).to_string(index=False))


def small_set():
    """Substituted chains and rings, and a model that has had a brief look at them."""
    ends = ["O", "Cl", "Br", "N", "C#N", "C(=O)O", "OCC", "C(=O)OC"]
    frames = ["C({})CC{}", "c1cc({})ccc1{}", "CC({})CCC{}"]
    smiles = [f.format(a, b) for f in frames for a, b in itertools.combinations(ends, 2)]
    torch.manual_seed(0)
    model, batch = GINE(), Batch.from_data_list([featurise(entry) for entry in smiles])
    optimizer = torch.optim.Adam(model.parameters(), lr=0.003)
    for _ in range(80):
        optimizer.zero_grad()
        out = model(batch.x, batch.edge_index, batch.edge_attr, batch.batch)
        torch.nn.functional.mse_loss(out, batch.y).backward()
        optimizer.step()
    return {0: model.eval()}, smiles[::4]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tune", action="store_true", help="training molecules, seeds 100 and 101")
    parser.add_argument("--quick", action="store_true", help="a few made-up molecules, as a check")
    args = parser.parse_args()
    warnings.simplefilter("ignore", sg.SurrographWarning)
    if args.quick:
        models, smiles = small_set()
    else:
        graphs = molecules()[0][:150] if args.tune else molecules()[1]
        models = {seed: logp_model(seed) for seed in ((100, 101) if args.tune else range(5))}
        smiles, batch = [graph.smiles for graph in graphs], Batch.from_data_list(graphs)
        with torch.no_grad():
            inputs = batch.x, batch.edge_index, batch.edge_attr, batch.batch
            errors = [float((m(*inputs) - batch.y).square().mean().sqrt()) for m in models.values()]
        print("The models' RMSE:", np.round(errors, 3))
    truth = true_changes(smiles)
    print(
        f"{len(truth)} groups, {truth.terminal.sum()} of them terminal, in "
        f"{truth.molecule.nunique()} of {len(smiles)} molecules.\n"
    )
    compare(models, smiles, truth)
    findings(models, smiles, truth)


if __name__ == "__main__":
    main()
