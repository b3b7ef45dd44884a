"""The tables of findings, from the cases of each explained output."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from surrograph._findings.cases import Case
from surrograph._findings.matching import mean_effects
from surrograph._findings.motifs import Motif, candidates, size
from surrograph._findings.notation import describe

Cases = Mapping[int, Sequence[Case]]
Test = Callable[[pd.DataFrame], pd.DataFrame]

_VALUE_TYPES = {"row": np.int64, "cluster": np.int64, "model": np.int64, "value": float}


class MotifRow(NamedTuple):
    output: int
    motif: Motif
    share: float  # of the cases that measured it, those that hold a copy
    means: dict[Case, float]  # its mean effect in each of those


def kind_table(cases: Cases, test: Test, of: str) -> pd.DataFrame:
    """A row per output and kind `of` "groups", "edges", "nodes" or "features"."""
    row_numbers: dict[tuple[int, Hashable], int] = {}
    columns = defaultdict(list)
    for output, of_output in cases.items():
        counted_layouts = set()  # several models share a layout
        for case in of_output:
            kinds = case.layout.kinds[of]
            has_kind = np.array([kind is not None for kind in kinds], dtype=bool)
            rows = [
                row_numbers.setdefault((output, kind), len(row_numbers))
                for kind in compress(kinds, has_kind)
            ]
            columns["row"].append(np.array(rows, dtype=np.int64))
            columns["value"].append(case.coef[of][has_kind])
            columns["cluster"].append(np.full(len(rows), case.cluster))
            columns["model"].append(np.full(len(rows), case.model))
            columns["counts"].append(np.full(len(rows), case.layout not in counted_layouts))
            counted_layouts.add(case.layout)
    values = pd.DataFrame({name: np.concatenate(parts) for name, parts in columns.items()})
    outputs = [output for output, _ in row_numbers]
    n_cases = [len(cases[output]) for output in outputs]
    table = test(values)
    table.insert(0, "output", np.array(outputs, dtype=np.int64))
    table.insert(1, "kind", pd.Series([kind for _, kind in row_numbers], dtype=object))
    table[f"n_{of}"] = values.groupby("row")["counts"].sum().astype(np.int64)
    table["total"] = values.groupby("row")["value"].sum() / n_cases
    return _ranked(table, "kind")


def motif_table(
    cases: Cases, test: Test, max_edges: int, rng: np.random.Generator
) -> tuple[pd.DataFrame, list[MotifRow]]:
    """The table, and what lies behind each of its rows.

    A third of the clusters proposes motifs, for their large effects. The rest measures them on all
    their copies, large or not, so the choice cannot flatter the estimate.
    """
    clusters = sorted({case.cluster for of_output in cases.values() for case in of_output})
    lots = dict(zip(clusters, rng.permutation(len(clusters)).tolist(), strict=True))
    rows: list[MotifRow] = []
    for output, of_output in cases.items():
        drawn = sorted({case.cluster for case in of_output}, key=lambda cluster: lots[cluster])
        proposers = set(drawn[: len(drawn) // 3])
        motifs = candidates([case for case in of_output if case.cluster in proposers], max_edges)
        others = [case for case in of_output if case.cluster not in proposers]
        for motif, means in zip(motifs, mean_effects(others, motifs, rng), strict=True):
            held = {others[i]: float(means[i]) for i in np.flatnonzero(~np.isnan(means))}
            if held:
                rows.append(MotifRow(output, motif, len(held) / len(others), held))

    values = [
        (number, case.cluster, case.model, mean)
        for number, row in enumerate(rows)
        for case, mean in row.means.items()
    ]
    table = test(pd.DataFrame(values, columns=list(_VALUE_TYPES)).astype(_VALUE_TYPES))
    table.insert(0, "output", np.array([row.output for row in rows], dtype=np.int64))
    table.insert(1, "motif", pd.Series([describe(row.motif) for row in rows], dtype=object))
    table["size"] = np.array([size(row.motif) for row in rows], dtype=np.int64)
    table["share"] = np.array([row.share for row in rows], dtype=float)
    table = _ranked(table.assign(row=np.arange(len(rows))), "motif")
    order = table.pop("row")
    return table, [rows[number] for number in order]


def _ranked(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Within an output: by the size that the interval vouches for, then by the estimate's."""
    vouched = np.maximum(table["ci_low"], -table["ci_high"]).clip(lower=0).fillna(-1)
    names = np.array([str(value) for value in table[name]], dtype=str)
    order = np.lexsort((names, -table["coef"].abs(), -vouched, table["output"]))
    return table.iloc[order].reset_index(drop=True)
