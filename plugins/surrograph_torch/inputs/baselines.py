"""The typical values that stand in for a removed feature or attribute."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from surrograph.extend import Options, Schema, to_numpy, unknown
from surrograph_torch.inputs.kinds import Input

_FEW_ROWS = 30
_MOST_NAMED = 3


class Baselines:
    """From `feature_baseline=`, or else the rows of `background=`, or else the graph's own.

    A model that pools would see no change if a column gave way to the graph's own mean, as the
    column's sum stays the same. There, features give way to 0.
    """

    def __init__(self, schema: Schema, options: Options, is_pooled: bool) -> None:
        self._schema, self._options = schema, options
        self._prefers_zero = is_pooled and options.feature_baseline is None
        self._made: dict[Input, tuple[torch.Tensor, bool]] = {}
        # For each input, the columns that their baseline would leave as they are.
        self._unmoved: dict[Input, list[int]] = {}

    def of(self, item: Input, is_features: bool) -> tuple[torch.Tensor, bool]:
        """A row in the item's own type, and whether the user gave it."""
        if item not in self._made:
            matrix = as_matrix(item.value)
            stated = self._stated(item, matrix) if is_features else None
            rows = None if stated is not None else self._background(item, matrix, is_features)
            if stated is not None:
                row = stated
            elif rows is None and is_features and self._prefers_zero and matrix.is_floating_point():
                row = matrix.new_zeros(matrix.shape[1:])
            else:
                row = _typical(matrix if rows is None else rows)
            self._made[item] = row.to(matrix.dtype), stated is not None or rows is not None
        return self._made[item]

    def doubts(self, features: Sequence[Input]) -> list[str]:
        """A warning for each type with a feature whose removal could change nothing."""
        doubts = []
        for item in features:
            row, given = self.of(item, True)
            if item not in self._unmoved:
                self._unmoved[item] = _columns_equal_to(row, as_matrix(item.value))
            if columns := self._unmoved[item]:
                listed = ", ".join(map(str, columns[:_MOST_NAMED]))
                if len(columns) > _MOST_NAMED:
                    listed += ", ..."
                if self._schema.heterogeneous:
                    listed += f" of {self._type_name(item)!r}"
                remedy = "" if given else " Pass your data as background=."
                doubts.append(
                    f"The baseline of feature {listed} equals every value in this graph, so no "
                    f"effect can show.{remedy}"
                )
        return doubts

    def _type_name(self, item: Input) -> Any:
        names = self._schema.edge_types if item.kind == "edge" else self._schema.node_types
        return names[item.type] if names else None

    def _stated(self, item: Input, matrix: torch.Tensor) -> torch.Tensor | None:
        given, width = self._options.feature_baseline, matrix.shape[1]
        if isinstance(given, Mapping):
            for name in given.keys() - set(self._schema.node_types or [None]):
                raise unknown("node type in feature_baseline=", name, self._schema.node_types)
            given = given.get(self._type_name(item))
        if given is None or (isinstance(given, str) and given == "mean"):
            return None
        if isinstance(given, str) or np.shape(to_numpy(given)) not in ((), (width,)):
            raise ValueError(f"feature_baseline= is 'mean', one number or {width} numbers.")
        exact = torch.as_tensor(given, dtype=torch.float64)
        if not exact.isfinite().all() or (not matrix.is_floating_point() and exact.frac().any()):
            raise ValueError(f"The features are {matrix.dtype}; feature_baseline= must fit that.")
        return exact.expand(width)

    def _background(self, item: Input, matrix: torch.Tensor, is_features: bool) -> Any:
        given = self._options.background
        if given is None:
            return None
        if isinstance(given, Mapping):
            relations = [name[1] for name in self._schema.edge_types]
            types = [*self._schema.node_types, *self._schema.edge_types, *relations]
            if types and (strangers := given.keys() - set(types)):
                raise unknown("type in background=", strangers.pop(), types)
        elif self._schema.heterogeneous and _is_table(given):
            raise TypeError("On a heterogeneous graph, background= is a graph or a dict by type.")
        parts = _rows_in(given, item, self._type_name(item), is_features)
        if not (parts := [as_matrix(part) for part in parts if len(part)]):
            return None
        if widths := {part.shape[1] for part in parts} - {matrix.shape[1]}:
            raise ValueError(
                f"background= has {widths.pop()} columns for {item.name!r}, where the graph has "
                f"{matrix.shape[1]}. Give it the features that the model gets."
            )
        rows = parts[0] if len(parts) == 1 else torch.cat(parts)
        if matrix.is_floating_point():
            return rows if rows.is_floating_point() else rows.cpu().double()
        return rows.to(matrix.dtype)


def as_matrix(value: Any) -> torch.Tensor:
    tensor = value.detach() if torch.is_tensor(value) else torch.tensor(to_numpy(value))
    tensor = tensor.to_dense()
    return tensor[:, None] if tensor.ndim == 1 else tensor


def _columns_equal_to(row: torch.Tensor, matrix: torch.Tensor) -> list[int]:
    if not len(matrix):
        return []
    # A column's least and greatest value stand for all, which spares a large graph a copy.
    extremes = torch.stack([matrix.amin(dim=0), matrix.amax(dim=0)]).cpu().double()
    same = torch.isclose(extremes, row.cpu().double(), rtol=1e-6).all(dim=0)
    # Among many rows, a column of zeros is a word or a category that none of them has.
    same &= (row.cpu() != 0) | (len(matrix) < _FEW_ROWS)
    return same.nonzero()[:, 0].tolist()


def _typical(rows: torch.Tensor) -> torch.Tensor:
    if not len(rows):
        return rows.new_zeros(rows.shape[1:])
    if not rows.is_floating_point():  # usually categories, whose mean is no category
        return rows.mode(dim=0).values
    mean = rows.mean(dim=0)
    return mean if mean.isfinite().all() else rows.nanmean(dim=0).nan_to_num()


def _rows_in(given: Any, item: Input, kind: Any, is_features: bool) -> list[Any]:
    """What a table, a dict, a PyG or DGL graph, or many graphs hold for this input."""
    if _is_table(given):
        return [given] if is_features else []
    if hasattr(given, "stores"):
        stores = given.edge_stores if item.kind == "edge" else given.node_stores
        return [store[item.name] for store in stores if store._key == kind and item.name in store]
    if hasattr(given, "canonical_etypes"):
        if kind not in (None, *given.ntypes, *given.canonical_etypes):
            return []
        store = given.edges if item.kind == "edge" else given.nodes
        data = store[kind].data if kind else given.edata if item.kind == "edge" else given.ndata
        return [data[item.name]] if item.name in data else []
    if isinstance(given, Mapping):
        if kind is None:
            return [given[item.name]] if item.name in given else []
        of_type = given.get(kind, given.get(kind[1]) if item.kind == "edge" else None)
        main = is_features or item.kind == "edge"
        return [] if of_type is None else _rows_in(of_type, item, None, main)
    if isinstance(given, str) or not hasattr(given, "__getitem__"):
        raise TypeError(
            "background= is a graph, a list of graphs, a table of features, or a dict of tables "
            f"by type; got {type(given).__name__}."
        )
    return [part for graph in given for part in _rows_in(graph, item, kind, is_features)]


def _is_table(value: Any) -> bool:
    listed = isinstance(value, list | tuple) and bool(value)
    rows = listed and (isinstance(value[0], list | tuple) or hasattr(value[0], "__array__"))
    return rows or hasattr(value, "__array__")
