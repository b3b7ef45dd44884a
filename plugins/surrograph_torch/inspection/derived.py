"""Recognising inputs that were worked out from the edges, and that a deletion would leave stale.

Each test is an identity that holds for every row, which real data would not meet by chance. None
of them says how to recompute the input: on an undirected graph, in-degrees and out-degrees agree,
and they part as soon as one direction of an edge is deleted.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array

from surrograph.extend import to_numpy
from surrograph_torch.arrays import Bools, Floats, Ints

# A pattern among fewer distinct values could be an accident.
_FEWEST_VALUES = 3
# Among so few degrees, an atom's valence or count of hydrogens often follows them by chance.
_MOST_VALENCES = 4
# Wide features are screened on so many nodes, and only the columns that pass are read in full.
_SCREENED = 128
_WIDEST_EDGE_INPUT = 8


def edge_product(values: Any, ends: Ints, are_one_type: bool) -> str | None:
    """What these values, a row for each edge of `ends`, provably are."""
    if not torch.is_tensor(values) or not values.is_floating_point() or not values.numel():
        return None
    if values.layout != torch.strided or values[0].numel() > _WIDEST_EDGE_INPUT:
        return None
    columns = _as_floats(values).T
    if any(_is_normalised(weights, ends, are_one_type) for weights in columns):
        return "weights that were normalised by degree"
    return None


def node_product(values: Any, ends: Ints) -> str | None:
    """What some column of these values, a row for each node, provably is."""
    if not torch.is_tensor(values) or values.layout != torch.strided or values.ndim > 2:
        return None
    n_nodes, links = len(values), ends[:, ends[0] != ends[1]]
    if not links.size or not values.numel():
        return None
    screened = np.unique(links[0, :: 1 + links.shape[1] // _SCREENED])
    rows = values.detach()[torch.from_numpy(screened)].reshape(len(screened), -1).cpu()
    # Degrees and encodings take several values, which rules out words and most categories.
    numbers = to_numpy(rows if rows.dtype == torch.float32 else rows.double())
    is_between = (numbers > numbers.min(axis=0)) & (numbers < numbers.max(axis=0))
    varied = np.flatnonzero(is_between.any(axis=0))

    for degree in _distinct_arrays([np.bincount(row, minlength=n_nodes) for row in links]):
        if _has_one_hot(values, degree) or _has_curve(values, numbers, varied, screened, degree):
            return "the nodes' degrees"
    if values.is_floating_point() and len(varied) and _has_encoding(values, varied, screened, ends):
        return "a positional encoding"
    return None


def _is_normalised(weights: Floats, ends: Ints, are_one_type: bool) -> bool:
    source, target = ends
    n_nodes = int(ends.max()) + 1
    is_loop = (source == target) & are_one_type
    if is_loop.all() or (weights == 1).all() or not np.isfinite(weights).all():
        return False
    loop_weight = np.bincount(source[is_loop], weights[is_loop], n_nodes)
    if (loop_weight > 0).all():
        # In D^-1/2 (A + I) D^-1/2, a loop weighs 1/d, and sqrt(d) is an eigenvector.
        root = loop_weight**-0.5
        if _close(np.bincount(target, weights * root[source], n_nodes), root):
            return True
    if np.ptp(weights) == 0:
        return False
    if any(_close(np.bincount(row, weights)[row], 1) for row in ends):
        return True
    # A Laplacian has the same entries, negated and perhaps rescaled.
    source, target, weights = source[~is_loop], target[~is_loop], np.abs(weights[~is_loop])
    if np.ptp(weights) == 0:
        return False
    for added_loops in (0, 1):
        sent, received = (
            np.bincount(row, minlength=n_nodes) + added_loops for row in ends[:, ~is_loop]
        )
        for sender in (sent, received):
            scale = weights * np.sqrt(sender[source] * received[target])
            if scale[0] > 0 and _close(scale / scale[0], 1):
                return True
    return False


def _has_one_hot(values: torch.Tensor, degree: Ints) -> bool:
    """Whether there are columns, spaced as the lowest degrees are, that each mark one of them."""
    lowest = np.unique(degree)[:_FEWEST_VALUES]
    if len(lowest) < _FEWEST_VALUES or values.ndim == 1:
        return False
    # One node of each of those degrees rules out nearly all places where the columns could start.
    examples = _as_floats(values[[int((degree == count).argmax()) for count in lowest]])
    starts = np.flatnonzero(examples[0] == 1) - lowest[0]
    for start in starts[(starts >= 0) & (starts + lowest[-1] < examples.shape[1])]:
        columns = (start + lowest).tolist()
        if (examples[:, columns].diagonal() != 1).any():
            continue
        if np.array_equal(_as_floats(values[:, columns]), degree[:, None] == lowest):
            return True
    return False


def _has_curve(
    values: torch.Tensor, screened_rows: Floats, columns: Ints, screened: Ints, degree: Ints
) -> bool:
    """Whether one of the columns is the degree, its logarithm or a power, on any rising scale."""
    if not len(columns) or len(np.unique(degree[screened])) < _FEWEST_VALUES:
        return False
    linked = np.flatnonzero(degree)
    are_codes = screened_rows.shape[1] > 1 and (screened_rows == screened_rows.round()).all()
    if are_codes and len(np.unique(degree[linked])) <= _MOST_VALENCES:
        return False
    curves = np.column_stack(list(_curves(np.maximum(degree, 1))))
    fits = _rises_with(screened_rows[:, columns].astype(np.float64), curves[screened])
    for curve, column in zip(*np.nonzero(fits), strict=True):
        whole = _as_floats(values.reshape(len(values), -1)[:, [int(columns[column])]])
        if _rises_with(whole[linked], curves[linked][:, [curve]]).all():
            return True
    return False


def _curves(degree: Ints) -> Iterator[Any]:
    yield degree.astype(np.float64)
    for count in (degree, degree + 1):
        yield from (np.log(count), count**-0.5, 1 / count)


def _rises_with(columns: Floats, curves: Floats) -> Bools:
    """Curves x columns: whether the column is a * curve + b with a > 0, or correlates by 1."""
    columns, curves = columns - columns.mean(axis=0), curves - curves.mean(axis=0)
    norms = np.outer(np.linalg.norm(curves, axis=0), np.linalg.norm(columns, axis=0))
    return curves.T @ columns > (1 - 1e-8) * norms


def _has_encoding(values: torch.Tensor, columns: Ints, screened: Ints, ends: Ints) -> bool:
    """Whether a column is the chance that a walk is back after two steps, or an eigenvector."""
    n_nodes = len(values)
    adjacency = csr_array((np.ones(ends.shape[1]), tuple(ends)), (n_nodes, n_nodes))
    degree = np.maximum(adjacency.sum(axis=1), 1)
    near = adjacency[screened]
    needed = np.union1d(screened, near.indices)
    near, at = near[:, needed], np.searchsorted(needed, screened)
    table = _as_floats(values[torch.from_numpy(needed)])[:, columns]
    sampled, sampled_degree, degree = table[at], degree[screened, None], degree[needed, None]

    returns = near @ (1 / degree) / sampled_degree
    if np.isclose(sampled, returns, rtol=1e-4, atol=0).all(axis=0).any():
        return True
    # Of D - A, and of the two normalised Laplacians.
    images = (
        sampled_degree * sampled - near @ table,
        sampled - near @ (table * degree**-0.5) * sampled_degree**-0.5,
        sampled - near @ table / sampled_degree,
    )
    for image in images:
        eigenvalue = (image * sampled).sum(axis=0) / np.square(sampled).sum(axis=0)
        misfit = np.linalg.norm(image - eigenvalue * sampled, axis=0) / np.linalg.norm(
            sampled, axis=0
        )
        if ((misfit < 1e-4) & (sampled.min(axis=0) < 0) & (sampled.max(axis=0) > 0)).any():
            return True
    return False


def _distinct_arrays(pair: list[Ints]) -> list[Ints]:
    return pair[:1] if np.array_equal(pair[0], pair[1]) else pair


def _as_floats(values: torch.Tensor) -> Floats:
    return to_numpy(values.detach().cpu().double()).reshape(len(values), -1)


def _close(values: Any, truth: Any) -> bool:
    return bool(np.allclose(values, truth, rtol=1e-4, atol=0))
