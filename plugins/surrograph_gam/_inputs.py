"""Checks and conversions of what users hand to the model."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import Tensor


def as_tensor(value: Any) -> Tensor:
    # Copied, because torch warns of read-only arrays.
    return value if isinstance(value, Tensor) else torch.from_numpy(np.array(value))


def count(name: str, value: Any, least: int = 1) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def share(name: str, value: float) -> float:
    if not 0 <= value < 1:
        raise ValueError(f"{name} must be at least 0 and below 1, not {value!r}.")
    return float(value)


def position(what: str, key: Any, names: Sequence[str]) -> int:
    """Where `key`, a name or a position, is in `names`."""
    if isinstance(key, str) and key in names:
        return names.index(key)
    if isinstance(key, Integral) and 0 <= int(key) < len(names):
        return int(key)
    shown = ", ".join(map(repr, names[:12])) + (", ..." if len(names) > 12 else "")
    raise ValueError(f"Unknown {what} {key!r}. Give a position below {len(names)} or: {shown}.")


def feature_names(given: Iterable[str] | None, width: int) -> list[str]:
    names = [f"x{j}" for j in range(width)] if given is None else [str(name) for name in given]
    if len(names) != width or len(set(names)) != width:
        raise ValueError(
            f"feature_names must hold {width} different names, one per feature; "
            f"it has {len(names)}, of which {len(set(names))} differ."
        )
    return names


def pairs(interactions: Any, names: Sequence[str], limit: int = 20_000) -> list[tuple[int, int]]:
    """The feature pairs that `interactions` asks for, as positions."""
    if interactions is None:
        return []
    usage = 'interactions must be "all" or a list of pairs of two different features'
    if isinstance(interactions, str) and interactions == "all":
        if (total := len(names) * (len(names) - 1) // 2) > limit:
            raise ValueError(
                f"{len(names):,} features have {total:,} pairs, and the limit is {limit:,}. "
                "List the pairs that you want in interactions=."
            )
        return list(combinations(range(len(names)), 2))
    if isinstance(interactions, str) or not isinstance(interactions, Iterable):
        raise ValueError(f"{usage}, not {interactions!r}.")
    matched = []
    for pair in interactions:
        keys = pair.tolist() if hasattr(pair, "tolist") else pair
        if np.shape(keys) != (2,):
            raise ValueError(f"{usage}; it holds {pair!r}.")
        first, second = (position("feature", key, names) for key in keys)
        if first == second:
            raise ValueError(f"{usage}; it holds {pair!r}.")
        matched.append((first, second))
    if len(set(map(frozenset, matched))) < len(matched):
        raise ValueError("interactions holds the same pair twice.")
    return matched


def features(x: Any, names: Sequence[str], like: Tensor) -> Tensor:
    """`x` as a finite (nodes, features) tensor of the type and device of `like`."""
    if x is None:
        raise ValueError(
            "The graph has no node features x. Use a column of ones if there are none."
        )
    columns = [str(column) for column in getattr(x, "columns", [])]
    if sorted(columns) == sorted(names):
        x = x.iloc[:, [columns.index(name) for name in names]]
    values = as_tensor(x.to_numpy(float) if columns else x).to(like)
    if values.layout != torch.strided:
        values = values.to_dense()
    if values.dim() != 2 or values.size(1) != len(names):
        raise ValueError(
            f"The model was built for in_features={len(names)}, so x must have the shape "
            f"(nodes, {len(names)}), not {tuple(values.shape)}."
        )
    if not values.isfinite().all():
        bad = (~values.isfinite()).nonzero()
        node, column = bad[0].tolist()
        raise ValueError(
            f"x is not finite in {len(bad)} place(s), first at node {node}, feature "
            f"{names[column]!r}. Fill in or drop missing and infinite values."
        )
    return values


def edges(edge_index: Any, edge_weight: Any, x: Tensor) -> tuple[Tensor, Tensor | None]:
    """The edges of the nodes `x`, as int64 positions and optional weights."""
    if edge_index is None:
        raise ValueError("The graph has no edge_index. For no edges, give one of shape (2, 0).")
    index = as_tensor(edge_index)
    if index.dim() != 2 or index.size(0) != 2 or (index.is_floating_point() and index.numel()):
        raise ValueError(
            "edge_index must hold integers in the shape (2, edges), "
            f"not {index.dtype} in {tuple(index.shape)}."
        )
    index = index.to(x.device, torch.long)
    if index.numel() and (index.min() < 0 or index.max() >= x.size(0)):
        raise ValueError(f"edge_index names nodes outside the {x.size(0)} rows of x.")
    if edge_weight is None:
        return index, None
    weight = as_tensor(edge_weight).to(x)
    if weight.shape != index.shape[1:] or not (weight.isfinite() & (weight >= 0)).all():
        raise ValueError(
            f"edge_weight must hold {index.size(1)} finite numbers, one per edge, none negative. "
            "Pass a batch vector by name, as batch=."
        )
    return index, weight
