"""A molecule as the core sees it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from surrograph import Graph


class Atoms(Graph):
    """The atoms and bonds of `molecule`, which was read from `smiles`, under the user's numbers."""

    def __init__(self, smiles: str, molecule: Any, numbers: Sequence[int]) -> None:
        bonds = [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in molecule.GetBonds()]
        ends = np.array([pair for a, b in bonds for pair in ((a, b), (b, a))], dtype=np.int64)
        super().__init__(
            ends.reshape(-1, 2).T,
            len(numbers),
            node_names=None if list(numbers) == list(range(len(numbers))) else numbers,
            node_labels=[atom.GetSymbol() for atom in molecule.GetAtoms()],
        )
        self.smiles = smiles
