"""The explanations as comparable cases: one per target and explained output."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from surrograph._arrays import Bools, Floats, Ints, locate
from surrograph._results import Result
from surrograph._results.analysis import Analysis
from surrograph._results.naming import edge_positions
from surrograph._samplers import Poisson


@dataclass(frozen=True, eq=False)
class Layout:
    """One explanation's graph, a row per edge, with nothing of its effects."""

    table: str  # "edges" or "directed_edges"
    ends: Ints  # 2 x rows, positions among the listed nodes
    mutual: Bools  # whether the row has both directions
    anchors: Ints
    node_texts: list[str]  # what two nodes must share to stand for each other in a motif
    edge_texts: list[str]  # likewise for rows
    kinds: dict[str, list[Hashable]]  # of the rows of "edges" and "nodes"; None leaves one out


@dataclass(frozen=True, eq=False)
class Case:
    layout: Layout
    cluster: int
    coef: dict[str, Floats]  # like `layout.kinds`
    importance: Floats  # of the edges


def geometry(result: Result, table: str) -> tuple[Ints, Bools, Ints]:
    """The `ends`, `mutual` and `anchors` of a layout."""
    players = result.players
    anchors = locate(players.node_id, np.array(result.task.anchors, dtype=np.int64))
    ends = players.edge_ends[:, edge_positions(players, table)]
    mutual = result.analysis.directions > 1 if table == "edges" else np.zeros(ends.shape[1], bool)
    return ends, mutual, anchors


def cases_of(result: Result, layout: Layout, cluster: int) -> dict[int, Case]:
    """A case for each explained output."""
    outputs = (
        range(len(result.prediction)) if result.readout.output == "all" else [result.readout.output]
    )
    cases = {}
    for output in outputs:
        analysis = result.for_output(output).analysis
        coef = {"edges": _effects(analysis, layout.table), "nodes": _effects(analysis, "nodes")}
        cases[output] = Case(layout, cluster, coef, analysis.importance(layout.table))
    return cases


def _effects(analysis: Analysis, table: str) -> Floats:
    columns = analysis.statistics(table)
    # Rounding can lean the same way in every target, and would add up to a finding.
    rounding = (columns["pvalue"] == 1) & (analysis.settings.min_effect == 0)
    return np.where(rounding, 0.0, columns["coef"])[:, 0]


def cluster_numbers(found: Mapping[int, Result], given: Any, count: int) -> dict[int, int]:
    """Each explanation's cluster: the caller's, or else its target."""
    if given is None:
        keys = [_identity(result) for result in found.values()]
    else:
        listed = given.tolist() if hasattr(given, "tolist") else list(given)
        if len(listed) != count:
            raise ValueError(f"clusters= has {len(listed)} entries for {count} explanations.")
        keys = [listed[i] for i in found]
    numbers = pd.factorize(pd.Series(keys, dtype=object))[0]
    if numbers.min() < 0:
        raise ValueError("clusters= has a missing value. Give every explanation a cluster.")
    return dict(zip(found, numbers.tolist(), strict=True))


def share_samples(found: Mapping[int, Result], cluster: Mapping[int, int]) -> bool:
    """Whether most targets drew the very same masks, as graphs of one shape and seed do."""
    sharing = defaultdict(list)
    for place, result in found.items():
        if not result.analysis.fit.exact:
            sharing[result.evidence.masks.design.rows(0, 16).tobytes()].append(cluster[place])
    return any(len(same) > len(found) / 2 and len(set(same)) > 1 for same in sharing.values())


def _identity(result: Result) -> Hashable:
    """Equal for one prediction explained twice. A result does not name its graph, so: its marks."""
    players, made = result.players, result.problem
    prediction = tuple(f"{value:.4g}" for value in made.prediction)
    edges = players.node_id[players.edge_ends].tobytes()
    return made.task.anchors, made.task.edge_type, edges, players.node_labels, prediction


def check_alike(found: Mapping[int, Result]) -> None:
    (first_place, first), *others = found.items()
    wanted = _meaning(first)
    for place, result in others:
        for name, value in _meaning(result).items():
            if value != wanted[name]:
                remedy = "Use refit(scale=...)" if name == "scale" else "Explain them alike"
                raise ValueError(
                    f"Explanations {first_place} and {place} differ in {name}, {wanted[name]!r} "
                    f"against {value!r}, so their effects cannot be averaged. {remedy}, or "
                    "aggregate each sort by itself."
                )
    if first.problem.remove == ("features",):
        raise ValueError("aggregate needs the effects of edges or nodes. Add them to remove=.")


def _meaning(result: Result) -> dict[str, Any]:
    """All that decides what an effect is an effect on, and of."""
    made, players = result.problem, result.players
    given = result.run.options
    sampler = given.get("sampler", "poisson")
    target: Any = made.task.edge_type or made.task.level
    if len(made.task.anchors) == 1 and players.schema.heterogeneous:
        target = players.schema.node_types[players.schema.split_nodes(made.task.anchors[0])[0]]
    return {
        "scale": result.readout.scale,
        "the kind of target": target,
        "the number of outputs": len(made.prediction),
        "returns": result.readout.returns,
        "remove": made.remove,
        "sampler": sampler,
        "rate": given.get("rate", Poisson().rate if sampler == "poisson" else None),
        "directions": given.get("directions", "separate"),
        "hops": made.hops,
    }
