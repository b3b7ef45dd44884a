"""Which groups are found, and what is left without them, against molecules written out by hand."""

import pytest
from rdkit import Chem

from surrograph_chem import find_groups
from surrograph_chem._edit import read_fragment, replaced
from surrograph_chem._names import FUNCTIONAL

ASPIRIN = "CC(=O)Oc1ccccc1C(=O)O"
# For each kind, a molecule in which it is the only group, and its number of atoms.
ALONE = """
nitrate CO[N+](=O)[O-] 4; nitro CN(=O)=O 3; nitrosamine CN(C)N=O 3; nitroso CN=O 2;
azide CN=[N+]=[N-] 3; diazo CC=[N+]=[N-] 2; diazonium C[N+]#N 2; azoxy CN=[N+]([O-])C 3;
azo CN=NC 2; isocyanate CN=C=O 3; isothiocyanate CN=C=S 3; thiocyanate CSC#N 3; nitrile CC#N 2;
isocyanide C[N+]#[C-] 2; sulfate COS(=O)(=O)O 5; sulfonylurea CS(=O)(=O)NC(=O)NC 7;
sulfonamide CS(=O)(=O)N 4; sulfonic acid CS(=O)(=O)O 4; sulfonate CS(=O)(=O)[O-] 4;
sulfonyl halide CS(=O)(=O)Cl 4; sulfone CS(=O)(=O)C 3; sulfoxide C[S+]([O-])C 2; disulfide CSSC 2;
phosphate COP(=O)(O)O 5; thiophosphate COP(=S)(OC)OC 5; phosphonate CP(=O)(O)O 4;
thiophosphonate CP(=S)(OC)SC 4; phosphoramidate CNP(=O)(OC)OC 5;
thiophosphoramidate CNP(=S)(OC)OC 5; boronic acid CB(O)O 3; diacylurea C1C(=O)NC(=O)NC1=O 8;
acylurea C1NC(=O)NC1=O 6; carbamate CNC(=O)OC 4; carbonate COC(=O)OC 4; urea CNC(=O)NC 4;
thiourea CNC(=S)N 4; thiocarbamate CNC(=O)SC 4; guanidine CNC(=[NH2+])N 4;
anhydride CC(=O)OC(C)=O 5; imide O=C1CCC(=O)N1 5; hydroxamic acid CC(=O)NO 4; hydrazide CC(=O)NN 4;
carboxylic acid CC(=O)O 3; carboxylate CC(=O)[O-].[Na+] 3; peroxide COOC 2; ester CC(=O)OC 3;
thioester CC(=O)SC 3; amide CC(=O)NC 3; thioamide CC(=S)N 3; acyl halide CC(=O)Cl 3;
aldehyde CC=O 2; ketone CC(=O)C 2; carbonyl CC(=O)n1cccc1 2; N-oxide [O-][n+]1ccccc1 1;
oxime CC=NO 3; hydrazone CC=NN 3; amidine CC(=N)N 3; imine CC=NC 2; hydrazine CNN 2;
hydroxylamine CNO 2; epoxide CC1CO1 3; trifluoromethyl CC(F)(F)F 4; trichloromethyl CC(Cl)(Cl)Cl 4;
hydroxyl c1ccccc1O 1; oxido c1ccccc1[O-] 1; methoxy CCOC 2; ether CCOCC 1; thiol CS 1;
thioether CSC 1; ammonium C[NH3+].[Cl-] 1; primary amine CN 1; secondary amine CNC 1;
tertiary amine CN(C)C 1; fluoro CF 1; chloro CCl 1; bromo CBr 1; iodo CI 1; oxo O=c1cccc[nH]1 1;
thioxo S=c1cccc[nH]1 1; alkyne CC#C 2; alkene CC=C 2
"""


def test_each_functional_group_is_found_whole_and_as_nothing_else():
    cases = [case.strip().rsplit(" ", 2) for case in ALONE.split(";")]
    assert {kind for kind, _, _ in cases} == set(FUNCTIONAL)
    for kind, smiles, size in cases:
        assert {n: len(a) for n, a in find_groups(smiles).items()} == {kind: int(size)}, smiles


@pytest.mark.parametrize(
    ("smiles", "groups", "expected"),
    [
        (ASPIRIN, "functional", {"ester": [1, 2, 3], "carboxylic acid": [10, 11, 12]}),
        ("C[Si](C)(C)C", "functional", {"*[Si](*)(*)*": [1]}),
        ("[2H]OC", "functional", {"hydroxyl": [0, 1]}),
        ("CCCC", "functional", {}),
        ("c1ccccc1-c1ccncc1", "rings", {"benzene": [*range(6)], "pyridine": [*range(6, 12)]}),
        ("Cn1ccc2ccccc21", "rings", {"indole": [*range(1, 10)]}),
        ("CC1CCC1=O", "rings", {"O=C1CCC1": [1, 2, 3, 4, 5]}),
        ("CCOc1ccccc1", "brics", {"*CC": [0, 1], "*O*": [2], "*c1ccccc1": [*range(3, 9)]}),
        (
            "OCc1ccccc1.[Na+]",
            "scaffold",
            {"side chain *CO": [0, 1], "scaffold benzene": [*range(2, 8)]},
        ),
        ("CCO", "scaffold", {}),
        ("OCCO", {"OH": "[OX2][H]"}, {"OH 1": [0], "OH 2": [3]}),
        ("OCO", {"end": "OC[O:1]"}, {"end 1": [0], "end 2": [2]}),
        ("OCCO", {"a": "O", "a 1": "CC"}, {"a 2": [0], "a 1": [1, 2], "a 3": [3]}),
    ],
)
def test_groups(smiles, groups, expected):
    assert find_groups(smiles, groups) == expected


def test_a_mol_keeps_its_own_numbers():
    mol = Chem.RenumberAtoms(Chem.AddHs(Chem.MolFromSmiles("OCCl")), [5, 2, 4, 0, 3, 1])
    assert find_groups(mol) == {"chloro": [1], "hydroxyl": [3]}


@pytest.mark.parametrize(
    ("smiles", "gone", "replacement", "expected"),
    [
        (ASPIRIN, [10, 11, 12], "H", "CC(=O)Oc1ccccc1"),
        (ASPIRIN, [1, 2, 3], "H", "C.c1ccccc1C(=O)O"),
        ("Cn1cccc1", [0], "H", "[nH]1cccc1"),
        ("CC(=O)C", [2], "H", "CCC"),
        ("CC#N", [2], "H", "CC"),
        ("C[N+](C)(C)CC", [0], "H", "C[NH+](C)CC"),
        ("[O-][n+]1ccccc1", [0], "H", "n1ccccc1"),
        ("[O-][n+]1ccccc1", [1, 2, 3, 4, 5, 6], "H", "O"),
        ("CC(=O)[O-].[Na+]", [1, 2, 3], "H", "C.[Na+]"),
        ("C[C@](F)(Cl)CC", [2], "H", "C[C@H](Cl)CC"),
        ("C[C@H](N)C(=O)O", [2], "H", "CCC(=O)O"),
        ("F/C(C)=C/C", [0], "H", "C/C=C\\C"),
        ("Cl/C=C/C", [0], "H", "C=CC"),
        ("Oc1ccccc1Cl", [0, 7], "C", "Cc1ccccc1C"),
        ("Oc1ccccc1Cl", [0], "CO*", "COc1ccccc1Cl"),
        ("[CH3:1][C@](F)(Cl)CC", [2], "Br", "[CH3:1][C@](Br)(Cl)CC"),
        ("CC(=O)C", [2], "F", "CC(F)(F)C"),
    ],
)
def test_what_is_left(smiles, gone, replacement, expected):
    left = replaced(Chem.MolFromSmiles(smiles), gone, read_fragment(replacement))
    assert Chem.CanonSmiles(Chem.MolToSmiles(left)) == Chem.CanonSmiles(expected)
