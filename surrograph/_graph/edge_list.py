"""From an edge list as people hold it to a checked array of node positions."""

import re
from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from surrograph._arrays import Ints, to_numpy

_SHAPE = "edge_index must be 2 x m: a row of sources and a row of targets"


def read_edge_list(
    edge_index: Any, names: Sequence[Hashable] | None
) -> tuple[Ints, Sequence[Hashable] | None]:
    """The positions of the edges' ends, and the node names if the list holds or is given any."""
    try:
        ends = to_numpy(edge_index)
    except ValueError as error:
        raise ValueError(f"{_SHAPE}, of equal length.") from error
    if ends.size == 0:
        return np.empty((2, 0), dtype=np.int64), names
    if ends.ndim != 2 or len(ends) != 2:
        is_list_of_pairs = ends.ndim == 2 and ends.shape[1] == 2
        remedy = " For a list of pairs, pass its transpose." if is_list_of_pairs else ""
        raise ValueError(f"{_SHAPE}; got shape {ends.shape}.{remedy}")
    if ends.dtype == object and all(isinstance(end, Real) for end in ends.flat):
        ends = np.array(ends.tolist())
    if ends.dtype.kind in "OUS":
        return _from_names(ends, names)
    is_whole = ends.dtype.kind in "iu" or (
        ends.dtype.kind == "f" and np.isfinite(ends).all() and (ends == np.floor(ends)).all()
    )
    if not is_whole:
        raise ValueError("edge_index must hold whole numbers or node names, with none missing.")
    if ends.min() < 0:
        raise ValueError(f"edge_index holds the negative node {ends.min()}; nodes count from 0.")
    return ends.astype(np.int64), names


def _from_names(ends: Any, names: Sequence[Hashable] | None) -> tuple[Ints, Sequence[Hashable]]:
    flat = ends.ravel().tolist()
    if any(end is None or (isinstance(end, float) and np.isnan(end)) for end in flat):
        raise ValueError("edge_index has an edge with a missing end. Drop or complete that edge.")
    if names is None:
        names = sorted(set(flat), key=_natural)
    position = {name: i for i, name in enumerate(names)}
    try:
        return np.array([position[end] for end in flat]).reshape(2, -1), names
    except KeyError as error:
        raise ValueError(f"edge_index names the node {error}, which node_names lacks.") from None


def _natural(name: object) -> tuple[list[int | str], str]:
    """A sort key that puts "n2" before "n10"."""
    parts = re.split(r"(\d+)", str(name))
    return [int(part) if part.isdecimal() else part for part in parts], str(name)
