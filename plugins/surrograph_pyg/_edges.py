"""The forms in which PyG holds edges: read once, and handed back in the form that was given."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch_geometric import EdgeIndex

from surrograph.extend import locate, to_numpy
from surrograph_torch.arrays import Ints
from surrograph_torch.model.fingerprints import plain

KEYS = ("edge_index", "adj_t", "adj")
EVENTS = ("src", "dst")


class EdgeList:
    """An `edge_index`, sources above targets."""

    is_matrix = is_dense = False
    # Whether the model gets one tensor that means what PyG's layers take it to mean.
    is_usual = True

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.given, self.keys, self.key = given, tuple(given), next(iter(given))
        if not isinstance(ends := given[self.key], torch.Tensor):
            raise TypeError(f"{self.key} is a {type(ends).__name__}. It must be a torch tensor.")
        self.ends: Ints = to_numpy(plain(ends))

    def build(
        self, ends: Ints, ids: Ints, sizes: tuple[int, int], device: torch.device
    ) -> dict[str, Any]:
        """By key, the form for the edges `ids`, whose ends are now `ends` among `sizes` nodes."""
        return {self.key: torch.from_numpy(ends).to(device)}

    def in_own_class(self, built: Mapping[str, Any], sizes: tuple[int, int]) -> dict[str, Any]:
        """The part of what was `built` that the user gave as an `EdgeIndex`, as one again."""
        if not isinstance(given := self.given[self.key], EdgeIndex):
            return {}
        ends, order = built[self.key], given.sort_order
        if order is not None and (ends[int(order == "col")].diff() < 0).any():
            order = None
        return {self.key: EdgeIndex(ends.contiguous(), sparse_size=sizes, sort_order=order)}

    def entries(self) -> Iterator[tuple[str, Any, Ints]]:
        """For each matrix: its key, its entries' values, and their senders above receivers."""
        return iter(())

    def as_one(self, built: Mapping[str, Any]) -> Any:
        """What a parameter that stands for all the edges is given."""
        return built.get(self.key)


class Events(EdgeList):
    """The `src` and `dst` of a `TemporalData`."""

    is_usual = False

    def __init__(self, given: Mapping[str, Any]) -> None:
        super().__init__(given)
        self.ends = np.stack([to_numpy(given[key]) for key in EVENTS])

    def build(
        self, ends: Ints, ids: Ints, sizes: tuple[int, int], device: torch.device
    ) -> dict[str, Any]:
        return {
            key: torch.tensor(row, device=device) for key, row in zip(EVENTS, ends, strict=True)
        }

    def as_one(self, built: Mapping[str, Any]) -> Any:
        return torch.stack([built[key] for key in EVENTS])


class Matrices(EdgeList):
    """Adjacency matrices, each alone, in a list, or stacked along leading axes.

    With one, the edges' ids are the positions of its stored (or, if dense, non-zero) entries. With
    several, an edge is a place where any has an entry, row by row, and goes from all at once.
    """

    is_matrix = True

    def __init__(self, given: Mapping[str, Any], rows_receive: bool = True) -> None:
        self.given, self.keys, self.key = given, tuple(given), next(iter(given))
        self._rows_receive = rows_receive
        self._parts = {
            key: [_Matrix(key, part) for part in matrices_in(v)] for key, v in given.items()
        }
        parts = [part for listed in self._parts.values() for part in listed]
        self.shape = parts[0].shape
        self.is_dense = any(part.is_dense for part in parts)
        lone = given[self.key]
        self.is_usual = (
            rows_receive and len(given) == 1 and torch.is_tensor(lone) and lone.ndim == 2
        )
        places = parts[0].places
        if len(parts) > 1:
            codes = np.unique(np.concatenate([part.codes() for part in parts]))
            places = np.stack(np.divmod(codes, self.shape[1]))
            for part in parts:
                part.number_by(codes)
        self.ends = places[::-1] if rows_receive else places

    def build(
        self, ends: Ints, ids: Ints, sizes: tuple[int, int], device: torch.device
    ) -> dict[str, Any]:
        places, shape = (ends[::-1], sizes[::-1]) if self._rows_receive else (ends, sizes)
        built = {}
        for key, given in self.given.items():
            parts = [part.build(places, ids, shape, device) for part in self._parts[key]]
            built[key] = type(given)(parts) if isinstance(given, list | tuple) else parts[0]
        return built

    def entries(self) -> Iterator[tuple[str, Any, Ints]]:
        for key, parts in self._parts.items():
            for part in parts:
                yield key, part.values, part.places[::-1] if self._rows_receive else part.places


class _Matrix:
    def __init__(self, key: str, given: Any) -> None:
        self._given = given
        self._entry_of: Any = None
        self.is_dense = torch.is_tensor(given) and given.layout == torch.strided
        if not torch.is_tensor(given):  # torch_sparse
            *index, self.values = given.coo()
            self.places, self.shape = to_numpy(torch.stack(index)), tuple(given.sparse_sizes())
            return
        if given.ndim < 2 or (not self.is_dense and given.ndim - given.dense_dim() != 2):
            raise ValueError(f"{key} must be a matrix; got shape {tuple(given.shape)}.")
        if self.is_dense:
            entries = given.movedim((-2, -1), (0, 1)).to_sparse(2)
        else:
            entries = given if given.layout == torch.sparse_coo else given.to_sparse_coo()
        self.values, self._coalesced = entries._values(), entries.is_coalesced()
        self.places, self.shape = to_numpy(entries._indices()), tuple(entries.shape[:2])

    def codes(self) -> Ints:
        return self.places[0] * self.shape[1] + self.places[1]

    def number_by(self, codes: Ints) -> None:
        """Take edges' ids to be positions in the sorted `codes`, which hold other matrices' too."""
        if len(np.unique(entry_codes := self.codes())) < len(entry_codes):
            raise ValueError("One of several adjacency matrices repeats an entry. Coalesce it.")
        self._entry_of = np.full(len(codes), -1)
        self._entry_of[locate(codes, entry_codes)] = np.arange(len(entry_codes))

    def build(self, places: Ints, ids: Ints, shape: tuple[int, ...], device: torch.device) -> Any:
        if self._entry_of is not None:
            ids = self._entry_of[ids]
            places, ids = places[:, ids >= 0], ids[ids >= 0]
        index = torch.from_numpy(places.copy()).to(device)
        values = None if self.values is None else self.values[torch.from_numpy(ids)].to(device)
        if not torch.is_tensor(self._given):
            return type(self._given)(row=index[0], col=index[1], value=values, sparse_sizes=shape)
        assert values is not None
        shape = (*shape, *values.shape[1:])
        matrix = torch.sparse_coo_tensor(index, values, shape, check_invariants=False)
        if self.is_dense:
            return matrix.to_dense().movedim((0, 1), (-2, -1)).contiguous()
        if self._given.layout == torch.sparse_coo:
            return matrix.coalesce() if self._coalesced else matrix
        return matrix.coalesce().to_sparse(layout=self._given.layout)


def matrices_in(value: Any) -> list[Any]:
    """The matrices that a value is or lists; none if it is anything else."""
    parts = list(value) if isinstance(value, list | tuple) else [value]
    are = (type(p).__name__ == "SparseTensor" or (torch.is_tensor(p) and p.ndim > 1) for p in parts)
    return parts if all(are) else []


def edge_form(store: Any, keys: tuple[str, ...], rows_receive: bool = True) -> EdgeList:
    """With no keys, the form of a graph that has no edges."""
    given = {key: store[key] for key in keys} or {KEYS[0]: torch.empty(2, 0, dtype=torch.long)}
    if keys == EVENTS:
        return Events(given)
    key, first = next(iter(given.items()))
    if key.endswith("edge_index") and not (
        matrices_in(first) and getattr(first, "layout", None) != torch.strided
    ):
        return EdgeList(given)
    if not matrices_in(first):
        raise TypeError(f"{key} is a {type(first).__name__}. It must be a matrix of torch's.")
    return Matrices(given, rows_receive)
