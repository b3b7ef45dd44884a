"""Sizes, labels, scores and ground truth as callers hold them, made ready for each result."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from surrograph._arrays import Bools, Floats, to_numpy
from surrograph._options import real_number, whole_number
from surrograph._results import Result
from surrograph._selection import Subgraph
from surrograph._selection.ranking import Ranking

_OURS = ("surrograph", "select", "random")


def check_results(results: Sequence[Result]) -> None:
    if not results:
        raise ValueError("There are no results to evaluate.")
    if len({result.readout.classifier for result in results}) > 1:
        raise ValueError("Some results are of a classifier and some are not. Evaluate them apart.")


def sizes_in(k: Any, sparsity: Any) -> list[tuple[str, float]]:
    """Each size asked for, as ("k", a count) or ("sparsity", a share)."""
    if k is not None and sparsity is not None:
        raise ValueError("Give the size as k= or as sparsity=, not both.")
    if k is None and sparsity is None:
        return []
    given = sparsity if k is None else k
    values = list(given) if isinstance(given, list | tuple | range) else to_numpy(given).tolist()
    values = values if isinstance(values, list) else [values]
    if not values:
        raise ValueError("The list of sizes is empty.")
    if k is not None:
        return [("k", size) for size in dict.fromkeys(whole_number("k", v, 0) for v in values)]
    shares = (real_number("sparsity", v, lambda v: 0 <= v <= 1, "from 0 to 1") for v in values)
    return [("sparsity", share) for share in dict.fromkeys(shares)]


def named(given: Any, default: str, n: int) -> dict[str, Sequence[Any]]:
    """Each method's entry for each of `n` results. Edge types are tuples, and names are not."""
    if given is None:
        return {}
    if not (isinstance(given, Mapping) and all(isinstance(name, str) for name in given)):
        given = {default: given}
    if taken := [name for name in given if name in _OURS]:
        raise ValueError(f"The name {taken[0]!r} is taken by a built-in row. Choose another.")
    return {name: each(entry, n, f"{default}=") for name, entry in given.items()}


def each(given: Any, n: int, what: str) -> Sequence[Any]:
    """One entry for each result, from one for all of them or from a list."""
    listed = isinstance(given, list | tuple) and len(given) > 0
    listed = listed and (isinstance(given[0], Mapping | Subgraph) or np.ndim(given[0]) > 0)
    if not listed and getattr(given, "ndim", 1) != 2:
        return [given] * n
    if len(given) != n:
        raise ValueError(f"{what} has {len(given)} entries for {n} results.")
    return given


def per_edge(given: Any, ranking: Ranking, what: str) -> Floats:
    """A value for each row of `.edges`: the mean over its directions."""
    players = ranking.players
    given = given(ranking.result) if callable(given) else given
    types = players.schema.edge_types
    if types and not (isinstance(given, Mapping) and set(types) <= set(given)):
        raise ValueError(f"On this graph, {what} is a dict with every edge type: {list(types)}.")
    try:
        flat = players.schema.flatten_edges(given)
    except ValueError as error:
        raise ValueError(f"{what} takes one value per column of edge_index. {error}") from error
    values = ranking.mean_of(flat[players.edge_id].astype(np.float64))
    if np.isnan(values).any():
        raise ValueError(f"{what} has NaN for edges around {ranking.result.task.label}.")
    return values


def truth_in(given: Any, ranking: Ranking) -> Bools:
    """An edge is true if either of its directions is."""
    shares = per_edge(given, ranking, "truth=")
    if not np.isin(shares, (0, 0.5, 1)).all():
        raise ValueError("truth= must be True or False for each column of edge_index.")
    return shares > 0


def labels_in(given: Any, results: list[Result]) -> list[Any]:
    """Each result's true class or value: from one per node, one per result, or a dict by target."""
    if given is None:
        return [None] * len(results)
    if isinstance(given, Mapping):
        if lacking := [result for result in results if result.task.target not in given]:
            raise ValueError(f"labels= has no entry for the target {lacking[0].task.target!r}.")
        return [_label(to_numpy(given[result.task.target]), result) for result in results]
    listed = isinstance(given, list | tuple)
    values = np.array([to_numpy(v) for v in given]) if listed else np.atleast_1d(to_numpy(given))
    nodes = _nodes(results, len(values))
    if nodes is None and len(values) != len(results):
        raise ValueError(
            f"labels= has {len(values)} entries. Give one for each of the {len(results)} results "
            "or, for node results, one for each node."
        )
    if nodes is not None:
        if len(values) == len(results) and not np.array_equal(values[nodes], values):
            raise ValueError(
                "labels= could be by node or by result here. Pass a dict from target to label."
            )
        values = values[nodes]
    return [_label(value, result) for value, result in zip(values, results, strict=True)]


def _nodes(results: list[Result], count: int) -> list[int] | None:
    """The targets' positions, if they are all nodes of one type that has `count` nodes."""
    if any(len(result.task.anchors) != 1 for result in results):
        return None
    schema = results[0].players.schema
    kinds, nodes = schema.split_nodes(np.array([e.task.anchors[0] for e in results]))
    alike = (kinds == kinds[0]).all() and schema.node_counts[kinds[0]] == count
    return nodes.tolist() if alike else None


def _label(given: Any, result: Result) -> float:
    raw, label = result.game.prediction, result.task.label
    readout, values = result.readout.single(raw), np.ravel(given)
    if readout.versus:
        raise ValueError(f"The result for {label} is a contrast, which has no true label.")
    exclusive = readout.exclusive(raw[None])
    if len(values) == len(raw) and not exclusive:
        values = values[[int(readout.output)]]
    if len(values) != 1 or values.dtype.kind not in "biuf" or not np.isfinite(values[0]):
        raise ValueError(f"The label of {label} must be one number; got {given!r}.")
    n_classes = len(raw) if exclusive else 2
    if readout.classifier and values[0] not in range(n_classes):
        raise ValueError(
            f"The label of {label} is {values[0]}; the classes are 0 to {n_classes - 1}."
        )
    return float(values[0])
