"""Explanations of molecules, against the model called by hand on molecules edited by hand."""

import copy
import random
import subprocess
import sys
from functools import cache

import dgl
import numpy as np
import pandas as pd
import pytest
import torch
from rdkit import Chem
from rdkit.Chem import AllChem
from scipy.special import softmax
from torch_geometric.nn import global_add_pool
from torch_geometric.utils import from_smiles

import surrograph as sg
import surrograph_chem as chem
from tests.chem.models import (
    DGLNet,
    Net,
    canonical,
    for_dgl,
    of_mol,
    of_text,
    two_effects,
    with_hydrogens,
)

pytestmark = pytest.mark.filterwarnings("ignore:Poor fit")

# With both groups, with the hydroxyl only, with the nitro only, and with neither.
FORMS = ["OCc1ccc([N+](=O)[O-])cc1", "OCc1ccccc1", "Cc1ccc([N+](=O)[O-])cc1", "Cc1ccccc1"]
SMILES, NAMES = FORMS[0], ["hydroxyl", "nitro"]


def explain(model, molecule=SMILES, featuriser=of_text, **options):
    return chem.explain(model, molecule, featuriser, **{"returns": "values"} | options)


def effects(exp, names=NAMES):
    return exp.groups.set_index("group").coef[names].to_numpy()


def by_hand(model, forms=FORMS, featuriser=of_text):
    return two_effects(*(model.by_hand(featuriser(smiles))[0] for smiles in forms))


def assert_close(found, expected):
    assert np.abs(expected).min() > 1e-4, "the case is too weak to show anything"
    assert np.allclose(found, expected, atol=2e-6)


@pytest.mark.parametrize("as_mol", [False, True])
@pytest.mark.parametrize(
    ("model", "featuriser", "of_smiles"),
    [
        (Net(), of_text, of_text),
        (Net(), of_mol, of_text),
        (Net(), with_hydrogens, with_hydrogens),
        (Net(), canonical, of_text),
        (Net(), cache(of_text), of_text),
        (Net(sizes=(9, 3)), from_smiles, from_smiles),
        (DGLNet(), for_dgl, for_dgl),
    ],
)
def test_replacement_by_hydrogen(model, featuriser, of_smiles, as_mol):
    exp = explain(model, Chem.MolFromSmiles(SMILES) if as_mol else SMILES, featuriser)
    assert_close(effects(exp), by_hand(model, FORMS, of_smiles))
    assert exp.exact and exp.prediction == pytest.approx(model.by_hand(of_smiles(SMILES))[0])


def test_replacement_by_a_fragment():
    forms = [SMILES, "OCc1ccc(OC)cc1", "COCc1ccc([N+](=O)[O-])cc1", "COCc1ccc(OC)cc1"]
    assert_close(effects(explain(Net(), replacement="*OC")), by_hand(Net(), forms))


def without(graph, nodes):
    if isinstance(graph, dgl.DGLGraph):
        return dgl.remove_nodes(graph, sorted(nodes)) if nodes else graph
    return graph.subgraph(torch.tensor([node not in nodes for node in range(graph.num_nodes)]))


@pytest.mark.parametrize(
    ("model", "featuriser", "hydroxyl"),
    [
        (Net(), of_text, {0}),
        (Net(), with_hydrogens, {0, 11}),
        (Net(sizes=(9, 3)), from_smiles, {0}),
        (DGLNet(), for_dgl, {0}),
    ],
)
def test_deletion(model, featuriser, hydroxyl):
    nitro = {6, 7, 8}
    values = [
        model.by_hand(without(featuriser(SMILES), n))[0]
        for n in (set(), nitro, hydroxyl, nitro | hydroxyl)
    ]
    exp = explain(model, SMILES, featuriser, replacement=None)
    assert_close(effects(exp), two_effects(*values))


@pytest.mark.parametrize("replacement", ["H", None])
@pytest.mark.parametrize(("hydrogens", "featuriser"), [(0, of_mol), (1, of_mol), (0, of_text)])
def test_a_mol_in_any_order(replacement, hydrogens, featuriser):
    mol = Chem.MolFromSmiles(SMILES)
    mol = Chem.AddHs(mol) if hydrogens else mol
    order = np.random.default_rng(0).permutation(mol.GetNumAtoms()).tolist()
    exp = explain(Net(), Chem.RenumberAtoms(mol, order), featuriser, replacement=replacement)
    plain = explain(Net(), SMILES, [of_text, with_hydrogens][hydrogens], replacement=replacement)
    assert_close(effects(exp), effects(plain))
    assert exp.nodes.query("group == 'hydroxyl'").node.tolist() == [order.index(0)]


def test_a_conformer_is_carried_over():
    mol = Chem.MolFromSmiles("OCCCCl")
    AllChem.Compute2DCoords(mol)
    places = mol.GetConformer().GetPositions()

    def featurise(mol):
        return of_mol(mol).update({"pos": torch.tensor(mol.GetConformer().GetPositions())})

    exp = explain(lambda pos, edge_index: pos[:, 0].sum(), mol, featurise)
    assert_close(effects(exp, ["hydroxyl", "chloro"]), places[[0, 4], 0])


def test_a_featuriser_that_never_met_a_molecule_with_no_bond():
    def hasty(smiles):
        data = of_text(smiles)
        data.edge_index = torch.tensor(data.edge_index.T.tolist()).t()
        data.edge_attr = torch.tensor(data.edge_attr.tolist())
        return data

    assert hasty("C").edge_index.shape == hasty("C").edge_attr.shape == (0,)
    exp = explain(Net(), "OCCl", hasty)
    assert_close(effects(exp, ["hydroxyl", "chloro"]), by_hand(Net(), ["OCCl", "OC", "CCl", "C"]))


def backwards(smiles):
    mol = Chem.MolFromSmiles(smiles)
    return of_mol(Chem.RenumberAtoms(mol, list(range(mol.GetNumAtoms()))[::-1]))


@pytest.mark.parametrize(
    ("smiles", "featuriser", "cause"),
    [
        (SMILES, canonical, "not the atoms and bonds"),
        ("CCC(=O)[O-].[Na+]", lambda s: of_text(s.split(".")[0]), "drop a counter-ion"),
        # The edges of these three are just the molecule's bonds, and yet the atoms are swapped.
        ("OCC", canonical, "sorts atoms"),
        ("OCC", backwards, "sorts atoms"),
        ("OCC", {"OCC": of_text("CCO")}.__getitem__, "could not be tested"),
    ],
)
def test_deletion_refuses_nodes_that_may_not_be_the_atoms(smiles, featuriser, cause):
    with pytest.raises(ValueError, match=f"{cause}.*Leave out replacement=None"):
        explain(Net(), smiles, featuriser, replacement=None)


def test_deletion_serves_graphs_that_are_looked_up():
    smiles = "OCC(C)CCCl"
    stored = {smiles: of_text(smiles)}.__getitem__
    found, plain = (explain(Net(), smiles, f, replacement=None) for f in (stored, of_text))
    pd.testing.assert_frame_equal(found.groups, plain.groups)
    with pytest.raises(sg.ModelError, match=r"failed on CC\(C\)CCCl.*replacement=None"):
        explain(Net(), smiles, lambda s: of_text(s) if s[0] == "O" else None)


def test_a_classifier():
    model = Net(outputs=3)
    chances = softmax([model.by_hand(of_text(smiles)) for smiles in FORMS], axis=1)
    exp = explain(model, returns="logits")
    assert exp.output == chances[0].argmax()
    assert_close(effects(exp), two_effects(*chances[:, exp.output]))


@pytest.mark.parametrize("replacement", ["H", None])
def test_several_models(replacement):
    models = [Net(seed) for seed in range(4)]
    each = np.array([effects(explain(model, replacement=replacement)) for model in models])
    rows = explain(models, replacement=replacement).groups.set_index("group").loc[NAMES]
    assert_close(rows.coef, each.mean(0))
    assert np.allclose(rows.std_err, each.std(0, ddof=1) / 2, rtol=1e-3)


def protons(x, edge_index, batch=None):
    return global_add_pool((8 * x[:, 0] + x[:, 2])[:, None], batch)


def test_many_groups_are_sampled():
    exp = explain(protons, "C(O)C(Cl)" * 7, rng=0)
    planted = exp.groups.group.str.startswith("chloro") * 8 + 8
    assert not exp.exact and len(planted) == 14
    assert np.allclose(exp.groups.coef, planted, atol=1e-3)


def test_overlapping_matches():
    groups = {"acid": "C(=O)[OH]", "OH": "[OH]", "again": "O=CO"}
    exp = explain(Net(), "CCC(=O)O", groups=groups)
    names = [name for name in exp.groups.group if name != "OH"] + ["OH"]
    assert_close(effects(exp, names), by_hand(Net(), ["CCC(=O)O", "CCC=O", "CC", "CC"]))
    assert sum("same atoms" in note or "are shared" in note for note in exp.notes) == 2


def test_a_salt():
    forms = [f"{s}.[Na+]" for s in ("ClCCC(=O)[O-]", "ClCC", "CCC(=O)[O-]", "CC")]
    exp = explain(Net(), forms[0])
    assert_close(effects(exp, ["chloro", "carboxylate"]), by_hand(Net(), forms))
    assert any("salt" in note for note in exp.notes)


def test_groups_that_cover_the_molecule_do_not_share_out_the_constant_term():
    names, model, shifted = ["side chain *CO", "scaffold benzene"], Net(), Net()
    shifted.head.bias.data += 3
    for own in model, shifted:
        exp = explain(own, "OCc1ccccc1", groups="scaffold")
        assert_close(effects(exp, names), by_hand(model, ["OCc1ccccc1", "OC", "c1ccccc1", "C"]))


@pytest.mark.parametrize("replacement", ["H", None])
@pytest.mark.parametrize(
    ("smiles", "groups"), [("CCCC", "functional"), ("C", "brics"), ("NC(N)=O", "functional")]
)
def test_no_group_or_only_the_whole_molecule(smiles, groups, replacement):
    with pytest.warns(sg.SurrographWarning, match="no group that could be removed"):
        exp = explain(Net(), smiles, groups=groups, replacement=replacement)
    assert exp.groups.empty and exp.prediction == pytest.approx(Net().by_hand(of_text(smiles))[0])
    assert any("whole molecule" in note for note in exp.notes) == (smiles != "CCCC")


def test_a_model_that_reads_how_chirality_was_written():
    def model(x, edge_index, batch=None):
        return global_add_pool(x[:, 1:2].float(), batch)

    glucose = "C([C@@H]1[C@H]([C@@H]([C@H](C(O1)O)O)O)O)O"
    with pytest.warns(sg.SurrographWarning, match="may be off"):
        exp = explain(model, glucose, from_smiles)
    (note,) = [note for note in exp.notes if "chirality" in note]
    assert not explain(model, note.split()[-2], from_smiles).warnings


@pytest.mark.parametrize(
    ("changes", "error", "words"),
    [
        ({"molecule": "C1CC"}, ValueError, "not a SMILES.*ring numbers"),
        ({"molecule": "CN(C)(C)C"}, ValueError, "valence.*charges"),
        ({"molecule": "c1cccn1"}, ValueError, r"kekulize.*\[nH\]"),
        ({"molecule": "CC O"}, ValueError, "space"),
        ({"molecule": ""}, ValueError, "no atoms"),
        ({"molecule": None}, TypeError, "RDKit gives None"),
        ({"molecule": ["CCO"]}, TypeError, "explain_many"),
        ({"groups": "ring"}, ValueError, "'rings'"),
        ({"groups": {"a": "C(("}}, ValueError, "not a SMARTS"),
        ({"groups": {"a": [0, 1]}}, ValueError, "not a SMARTS"),
        ({"replacement": "*C*"}, ValueError, "one single bond"),
        ({"replacement": "methyl"}, ValueError, "cannot be attached"),
        ({"featuriser": "from_smiles"}, TypeError, "is a function"),
        ({"featuriser": lambda s: [s]}, sg.ModelError, "Given a SMILES.*Given a Mol.*not a graph"),
        ({"remove": "edges"}, TypeError, "no use here"),
        ({"outptu": 0}, TypeError, "Did you mean 'output'"),
    ],
)
def test_bad_input(changes, error, words, capfd):
    with pytest.raises(error, match=words):
        explain(Net(), **changes)
    assert capfd.readouterr().err == ""


def test_many():
    with pytest.warns(sg.SurrographWarning) as told:
        first, bad, plain = chem.explain_many(
            Net(), pd.Series([SMILES, float("nan"), "CCC"]), of_text, returns="values"
        )
    assert_close(effects(first), by_hand(Net()))
    assert first.target == SMILES and isinstance(bad, sg.Failure) and plain.groups.empty
    assert [str(one.message)[:20] for one in told] == [
        "For 1 of 3 molecules",
        "1 of 3 molecules fai",
    ]


def test_many_read_the_outputs_in_one_way():
    def labelled(smiles):
        return of_text(smiles).update({"y": torch.tensor([0.0 if smiles == "CCO" else 0.5])})

    results = chem.explain_many(Net(), ["CCO", "CCN", "CCF"], labelled)
    assert [exp.scale for exp in results] == ["raw"] * 3


def test_everything_is_left_as_it_was():
    def careless(mol):
        Chem.Kekulize(mol, clearAromaticFlags=True)
        random.random(), torch.rand(1)
        return of_mol(mol)

    model, mol = Net().train(), Chem.MolFromSmiles(SMILES)
    weights, flags = copy.deepcopy(model.state_dict()), Chem.PropertyPickleOptions.AllProps
    before = mol.ToBinary(flags), random.getstate(), torch.get_rng_state().tolist()
    for options in {}, {"replacement": None}, {"groups": "scaffold"}:
        explain(model, mol, careless, **options)
    assert (mol.ToBinary(flags), random.getstate(), torch.get_rng_state().tolist()) == before
    assert model.training and all(torch.equal(v, model.state_dict()[k]) for k, v in weights.items())


@pytest.mark.parametrize("replacement", ["H", None])
def test_a_result_saves_plots_and_reports(replacement, tmp_path):
    groups = {"<b>$a$</b>": "[OH]", "nitro": "[N+](=O)[O-]"}
    exp = explain(Net(), groups=groups, replacement=replacement)
    exp.save(tmp_path / "a.sgx")
    loaded = sg.load(tmp_path / "a.sgx")
    pd.testing.assert_frame_equal(loaded.groups, exp.groups)
    assert loaded.summary() == exp.summary() and loaded.target == SMILES
    loaded.plot().figure.savefig(tmp_path / "a.png")
    page = loaded.to_html()
    assert "nitro" in page and "<b>$a$" not in page


def test_rdkit_and_torch_stay_out_until_they_are_needed():
    code = """
import sys, surrograph as sg, surrograph_chem
sg.explain(sum, sg.Graph([[1], [0]]), node=0)
assert not {"rdkit", "torch"} & set(sys.modules)
sys.modules["rdkit"] = None
surrograph_chem.explain
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stderr.strip().endswith("pip install 'surrograph[chem]'")
