"""Turn a batch of masks into the ones and zeros that multiply messages.

Every message has a gate, named by a code: the column of `edge_index` that carries it, `OPEN`,
`SHUT`, or `unless(column)` for one that stands in when that column is deleted.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import embedding_bag

from surrograph.extend import Bools, Ints, locate
from surrograph_torch.bits import unpack

OPEN, SHUT = -1, -2
_BITS = (128 >> np.arange(8)).astype(np.uint8)


def unless(columns: Ints) -> Ints:
    """The codes of gates that are open only while `columns` are deleted. Its own inverse."""
    return -3 - columns


def _packed(keep: Bools) -> NDArray[np.uint8]:
    """`np.packbits(keep, axis=0)`, several times faster. Packed, masks are cheap to transpose."""
    (groups, rest), switches = divmod(len(keep), 8), keep.view(np.uint8)
    packed = np.empty((groups + (rest > 0), keep.shape[1]), np.uint8)
    if groups:
        eights = switches[: 8 * groups].reshape(groups, 8, keep.shape[1])
        np.einsum("gbe,b->ge", eights, _BITS, out=packed[:groups])
    if rest:
        np.einsum("be,b->e", switches[-rest:], _BITS[:rest], out=packed[-1])
    return packed


class Gates:
    """The gates of one plan. Stages `reserve` theirs, and read them after each `load`."""

    def __init__(self, dtype: torch.dtype, device: torch.device) -> None:
        self.dtype, self.device = dtype, device
        self._reserved: list[Ints] = []
        self._bound: Ints | None = None
        self._table = torch.empty(0, 0, dtype=dtype, device=device)

    def index(self, array: Ints) -> Tensor:
        """`array`, on the model's device."""
        return torch.from_numpy(array).to(self.device)

    def reserve(self, codes: Ints) -> int:
        """A ticket for reading the gates `codes`."""
        self._reserved.append(codes)
        return len(self._reserved) - 1

    def seal(self) -> Ints:
        """Take no more reservations, and return the sorted columns that the gates depend on."""
        codes = np.concatenate([np.array([SHUT, OPEN]), *self._reserved])
        self._codes, places = np.unique(codes, return_inverse=True)
        self._places = places[2:]
        self._n_inverted = int(np.searchsorted(self._codes, SHUT))
        self._edges = self._codes[self._n_inverted + 2 :]
        return self._edges

    def bind(self, edge_ids: Ints) -> None:
        """Say which edge each column of the coming masks stands for."""
        if self._bound is not None and np.array_equal(self._bound, edge_ids):
            return
        at = locate(self._edges, edge_ids)
        used = np.flatnonzero(at >= 0)
        self._used = None if len(used) == len(at) else used
        # The table's rows: the masks' columns, then open, shut and the inverted gates.
        listed, inverted = len(used), self._n_inverted
        row = np.full(len(self._codes), listed)
        row[inverted] = listed + 1
        row[inverted + 2 + at[used]] = np.arange(listed)
        if inverted:
            row[:inverted] = listed + 2 + np.arange(inverted)
            originals = np.searchsorted(self._codes, unless(self._codes[:inverted]))
            self._originals = self.index(row[originals])
        sizes = [len(codes) for codes in self._reserved]
        self._rows = self.index(row[self._places]).split_with_sizes(sizes)
        self._bound = edge_ids.copy()

    def load(self, keep: Bools) -> None:
        """Set the gates from `keep`, samples x the bound edges."""
        samples, packed = len(keep), _packed(keep)
        by_edge = packed.T if self._used is None else packed.T[self._used]
        listed = len(by_edge)
        bits = np.zeros((listed + 2 + self._n_inverted, len(packed)), np.uint8)
        bits[:listed] = by_edge
        bits[listed] = 255
        if self.device.type == "cpu":  # numpy does both steps faster than torch
            dtype = np.float32 if self.dtype == torch.float32 else np.float64
            self._table = torch.from_numpy(np.unpackbits(bits, 1, count=samples).astype(dtype))
        else:
            switches = unpack(torch.from_numpy(bits).to(self.device), samples)
            self._table = switches.to(self.dtype, memory_format=torch.contiguous_format)
        if self._n_inverted:
            self._table[listed + 2 :] = 1 - self._table[self._originals]

    def unload(self) -> None:
        self._table = self._table.new_empty(0, 0)

    def zeros(self, *shape: int) -> Tensor:
        """Zeros, of `shape` x samples."""
        return self._table.new_zeros(*shape, self._table.shape[1])

    def read(self, ticket: int) -> Tensor:
        """A new tensor of gates x samples."""
        return self._table.index_select(0, self._rows[ticket])

    def total(self, ticket: int, starts: Tensor, weights: Tensor | None) -> Tensor:
        """Weighted sums over runs of gates, without a tensor of gates x samples."""
        rows = self._rows[ticket]
        return embedding_bag(rows, self._table, starts, mode="sum", per_sample_weights=weights)
