"""The forms in which PyG holds edges: read once, and handed back in the form that was given."""

from typing import Any

import torch

from surrograph.extend import Ints, to_numpy
from surrograph_torch.fingerprints import plain

KEYS = ("edge_index", "adj_t", "adj")


class Edges:
    """One edge type's `edge_index`, or its adjacency matrix with a row for each receiver.

    A matrix's edge ids are the positions of its stored (or, if dense, non-zero) entries.
    """

    def __init__(self, key: str, given: Any) -> None:
        if not isinstance(given, torch.Tensor):
            raise TypeError(
                f"{key} is a {type(given).__name__}. It must be a torch tensor, dense or sparse; "
                "for torch_sparse, use to_torch_sparse_csr_tensor()."
            )
        self.key, self._given = key, given
        self.is_matrix = key != "edge_index" or given.layout != torch.strided
        self.is_dense = self.is_matrix and given.layout == torch.strided
        if not self.is_matrix:
            self.ends = to_numpy(plain(given))
            return
        if given.ndim - (given.dense_dim() if given.layout != torch.strided else 0) != 2:
            raise ValueError(f"{key} must be one matrix; got shape {tuple(given.shape)}.")
        entries = given if given.layout == torch.sparse_coo else given.to_sparse_coo()
        self._values = entries._values()
        self._coalesced = entries.is_coalesced()
        self.ends = to_numpy(entries._indices())[::-1]

    def build(self, ends: Ints, ids: Ints, sizes: tuple[int, int], device: torch.device) -> Any:
        """The same form for the edges `ids`, whose ends are now `ends` among `sizes` nodes."""
        index = torch.from_numpy(ends).to(device)
        if not self.is_matrix:
            return index
        values = self._values[torch.from_numpy(ids)].to(device)
        shape = (sizes[1], sizes[0], *values.shape[1:])
        matrix = torch.sparse_coo_tensor(index.flip(0), values, shape, check_invariants=False)
        if self.is_dense:
            return matrix.to_dense()
        if self._given.layout == torch.sparse_coo:
            return matrix.coalesce() if self._coalesced else matrix
        return matrix.coalesce().to_sparse(layout=self._given.layout)
