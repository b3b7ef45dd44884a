"""A graph's attributes, and what each may be: rows of nodes or edges, or numbers of them."""

import re
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from surrograph.extend import to_numpy, unknown
from surrograph_torch.inputs.copies import is_frame

# Those that a user can declare.
KINDS = ("node", "edge", "index", "graph")
_EDGE_NUMBERS = re.compile(
    r"(.*_)?rev(erse)?(_?edge)?(_index|_idx|_ids?)?|b2revb|.*(triplet|line_?graph).*|idx_(kj|ji)"
)


@dataclass(frozen=True, eq=False)
class Input:
    """A graph attribute, as it is to be treated. Its `kind` is one of these:

    - "node", "edge": has a row for each;
    - "index": names nodes, which are then never removed;
    - "graph": stays as it is;
    - "table": has rows of its own, which go when a node or edge that they name does;
    - "count": says how many leading nodes or edges belong to each hop of a sampled batch;
    - "unknown": stays as it is, and so do the nodes and their numbers.
    """

    name: str
    kind: str
    value: Any
    # The position of its node or edge type.
    type: int = 0
    # The axes that run over its rows.
    axes: tuple[int, ...] = (0,)
    # What its values number or count: "node", "edge", or an edge type's two "ends".
    numbers: str | None = None
    # The inputs with one table lose the same rows.
    table: Hashable = None
    # The framework's key for the store that holds it.
    home: Hashable = None

    def fits(self, parameter: str) -> bool:
        """Whether this edge attribute is what a parameter of that name would expect."""
        if not torch.is_tensor(self.value) or self.value.dtype == torch.bool:
            return False
        if self.name in ("e_id", "_ID") or "label" in self.name or "mask" in self.name:
            return False
        scalar, real = self.value.shape[1:].numel() == 1, self.value.is_floating_point()
        if "type" in parameter or parameter.startswith("rel"):
            return scalar and not real
        if "weight" in parameter or parameter in ("w", "ew", "norm"):
            return scalar and real
        return real or not scalar or "type" not in self.name.lower()


@dataclass(frozen=True, eq=False)
class Candidates:
    """What one attribute may be, likeliest first. Trial calls of the model decide."""

    inputs: tuple[Input, ...]
    may_be_unused: bool = False
    """Whether to find out if the model reads it at all."""
    may_index: frozenset[str] = frozenset()
    """Holds "node" or "edge" if its values may refer to those. Only the model can tell."""

    @property
    def likeliest(self) -> Input:
        return self.inputs[0]

    @property
    def is_certain(self) -> bool:
        """Whether no trial call is needed."""
        return len(self.inputs) == 1 and not self.may_be_unused and not self.may_index


def declared_kinds(inputs: Any) -> dict[str, str | None] | None:
    """`inputs=` as a dict from name to kind, with None where the kind is left to be found."""
    if inputs is None:
        return None
    if not isinstance(inputs, Mapping):
        return dict.fromkeys([inputs] if isinstance(inputs, str) else inputs)
    for kind in inputs.values():
        if kind not in KINDS:
            raise unknown("kind of input", kind, KINDS)
    return dict(inputs)


def shape_of(value: Any) -> tuple[int, ...] | None:
    """None for what has no rows to take."""
    if isinstance(value, torch.Tensor | np.ndarray):
        return tuple(value.shape)
    return (len(value),) if isinstance(value, list | tuple) or is_frame(value) else None


def whole_numbers(value: Any) -> Any:
    """The value as an array if it is a whole number, or a flat list or array of them; else None."""
    if isinstance(value, torch.Tensor):
        if value.layout != torch.strided or value.is_floating_point():
            return None
        value = value.as_tensor() if hasattr(value, "as_tensor") else value
    elif isinstance(value, list | tuple):
        if not all(type(item) is int for item in value):
            return None
    elif not isinstance(value, int | np.integer | np.ndarray):
        return None
    array = to_numpy(value)
    return array if array.dtype.kind in "iu" else None


def is_index(value: Any, count: int, least: int = 0) -> bool:
    """Whether `value` could number that many nodes or edges."""
    index = whole_numbers(value)
    return index is not None and (not index.size or least <= index.min() <= index.max() < count)


def is_edge_list(value: Any) -> bool:
    """Whether `value` has the form of an `edge_index`, of this graph or of another."""
    is_pairs = torch.is_tensor(value) and value.ndim == 2 and len(value) == 2 and value.numel() > 0
    return is_pairs and value.dtype in (torch.int32, torch.int64) and value.layout == torch.strided


def as_indices(plain: Input, n_nodes: int | None, n_edges: int | None) -> Iterator[Input]:
    """The same rows, with values that number nodes or edges. -1 stands for none."""
    for what, count in (("node", n_nodes), ("edge", n_edges)):
        if count is not None and is_index(plain.value, count, -1):
            if plain.kind != "graph":
                yield replace(plain, numbers=what)
            elif what == "edge" or not (to_numpy(plain.value) < 0).any():
                rows = shape_of(plain.value) or ()
                kind = "table" if what == "edge" and np.prod(rows) > 1 else "index"
                yield replace(plain, kind=kind, numbers=what, table=(plain.home, plain.name))


def named_for_edges(name: str) -> bool:
    """Whether models use this name for an index into the edges."""
    return bool(_EDGE_NUMBERS.fullmatch(name))


def what_it_may_index(plain: Input, n_nodes: int | None, n_edges: int | None) -> frozenset[str]:
    """What an attribute that is taken for plain data looks as if it could refer to instead."""
    value, index = plain.value, whole_numbers(plain.value)
    if index is None:
        return frozenset(("node", "edge") if plain.kind == "graph" and _is_nested(value) else ())
    may_index = set()
    for what, count in (("node", n_nodes), ("edge", n_edges)):
        if count is None or not index.size or not is_index(index, count, -1):
            continue
        # Categories are few and small, where an index into the rows spans them.
        spans = index.max() >= count // 2 and 2 * len(np.unique(index)) > min(count, index.size)
        is_suspect = spans if plain.kind != "graph" else what == "node" or index.ndim > 0
        if is_suspect:
            may_index.add(what)
    return frozenset(may_index)


def _is_nested(value: Any) -> bool:
    """Whether this is a container or object with arrays or whole numbers somewhere inside."""
    if isinstance(value, torch.Tensor | np.ndarray | str | bytes | float | int):
        return False
    if isinstance(value, Mapping | list | tuple | set):
        items = list(value.values() if isinstance(value, Mapping) else value)[:32]
        return any(isinstance(i, torch.Tensor | np.ndarray | int) or _is_nested(i) for i in items)
    return hasattr(value, "__dict__") and not callable(value)
