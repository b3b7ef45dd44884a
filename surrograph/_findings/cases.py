"""The explanations as comparable cases: one per target, model and explained output."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from surrograph._arrays import Bools, Floats, Ints, locate
from surrograph._results import Result
from surrograph._results.analysis import Analysis
from surrograph._results.meaning import meaning_of
from surrograph._results.naming import edge_positions

KINDS = ("groups", "edges", "nodes", "features")
"""The tables whose rows are sorted into kinds."""
_SAMPLES_COMPARED = 16


@dataclass(frozen=True, eq=False)
class Layout:
    """One explanation's graph, a row per edge, with nothing of its effects."""

    table: str  # "edges" or "directed_edges"
    ends: Ints  # 2 x rows, positions among the listed nodes
    mutual: Bools  # whether the row has both directions
    anchors: Ints  # the target's nodes
    node_texts: list[str]  # what two nodes must share to stand for each other in a motif
    edge_texts: list[str]  # likewise for rows
    kinds: dict[str, list[Hashable]]  # of the rows of each of KINDS; None leaves one out


@dataclass(frozen=True, eq=False)
class Case:
    """One model's effects on one output of one target."""

    layout: Layout
    cluster: int
    model: int
    coef: dict[str, Floats]  # like `layout.kinds`
    importance: Floats  # of the edges
    output: int = 0


def geometry(result: Result, table: str) -> tuple[Ints, Bools, Ints]:
    """The `ends`, `mutual` and `anchors` of a layout."""
    players = result.players
    anchors = locate(players.node_id, np.array(result.task.anchors, dtype=np.int64))
    ends = players.edge_ends[:, edge_positions(players, table)]
    mutual = result.analysis.directions > 1 if table == "edges" else np.zeros(ends.shape[1], bool)
    return ends, mutual, anchors


def cases_of(result: Result, layout: Layout, cluster: int, models: Sequence[int]) -> Iterator[Case]:
    """A case for each explained output and each of the result's models."""
    explained = result.readout.output
    outputs = range(len(result.prediction)) if explained == "all" else [int(explained)]
    tables = {kind: kind for kind in KINDS} | {"edges": layout.table}
    for output in outputs:
        for member, model in enumerate(models):
            analysis = result.for_model(member).for_output(output).analysis
            coef = {kind: _effects(analysis, table) for kind, table in tables.items()}
            yield Case(layout, cluster, model, coef, analysis.importance(layout.table), output)


def _effects(analysis: Analysis, table: str) -> Floats:
    columns = analysis.statistics(table)
    # Rounding can lean the same way in every target, and would add up to a finding.
    is_rounding = (columns["pvalue"] == 1) & (analysis.settings.min_effect == 0)
    return np.where(is_rounding, 0.0, columns["coef"])[:, 0]


def share_samples(results: Mapping[int, Result], cluster: Mapping[int, int]) -> bool:
    """Whether most targets drew the very same masks, as graphs of one shape and seed do."""
    clusters_by_masks = defaultdict(list)
    for place, result in results.items():
        if not result.analysis.fit.exact:
            masks = result.evidence.masks.design.rows(0, _SAMPLES_COMPARED)
            clusters_by_masks[masks.tobytes()].append(cluster[place])
    return any(
        len(clusters) > len(results) / 2 and len(set(clusters)) > 1
        for clusters in clusters_by_masks.values()
    )


def check_alike(results: Mapping[int, Result]) -> None:
    """Raise a ValueError unless the results' effects mean the same, and so can be averaged."""
    (first_place, first), *others = results.items()
    wanted = meaning_of(first)
    for place, result in others:
        for name, value in meaning_of(result).items():
            if value != wanted[name]:
                remedy = "Use refit(scale=...)" if name == "scale" else "Explain them alike"
                raise ValueError(
                    f"Explanations {first_place} and {place} differ in {name}, {wanted[name]!r} "
                    f"against {value!r}, so their effects cannot be averaged. {remedy}, or "
                    "aggregate each sort by itself."
                )
