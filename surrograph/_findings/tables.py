"""The tables of findings, from the cases of each explained output."""

from collections.abc import Callable, Hashable, Mapping, Sequence

import numpy as np
import pandas as pd

from surrograph._findings.cases import Case
from surrograph._findings.matching import mean_effects
from surrograph._findings.motifs import Motif, candidates, size
from surrograph._findings.notation import describe

Cases = Mapping[int, Sequence[Case]]
Test = Callable[[pd.DataFrame], pd.DataFrame]


def kind_table(cases: Cases, test: Test, of: str) -> pd.DataFrame:
    """A row per output and kind `of` "groups", "edges" or "nodes"."""
    rows: dict[tuple[int, Hashable], int] = {}
    parts = []
    for output, of_output in cases.items():
        counted = set()  # several models share a layout
        for case in of_output:
            kinds = case.layout.kinds[of]
            row = [-1 if k is None else rows.setdefault((output, k), len(rows)) for k in kinds]
            shared = case.cluster, case.model, case.layout not in counted
            parts.append(
                (np.array(row, int), case.coef[of], *(np.full(len(row), v) for v in shared))
            )
            counted.add(case.layout)
    columns = map(np.concatenate, zip(*parts, strict=True))
    names = "row", "value", "cluster", "model", "first"
    values = pd.DataFrame(dict(zip(names, columns, strict=True)))
    values = values[values["row"] >= 0]
    table = test(values)
    outputs = np.array([output for output, _ in rows], dtype=np.int64)
    table.insert(0, "output", outputs)
    table.insert(1, "kind", pd.Series([kind for _, kind in rows], dtype=object))
    table[f"n_{of}"] = values.groupby("row")["first"].sum().astype(np.int64)
    table["total"] = values.groupby("row")["value"].sum() / [
        len(cases[o]) for o in outputs.tolist()
    ]
    return _ranked(table, "kind")


def motif_table(
    cases: Cases, test: Test, most: int, rng: np.random.Generator
) -> tuple[pd.DataFrame, list[Motif], list[dict[Case, float]]]:
    """The table, each row's motif, and its mean effect in each case that holds it.

    A third of the clusters proposes motifs, for their large effects. The rest measures them on all
    their copies, large or not, so the choice cannot flatter the estimate.
    """
    clusters = sorted({case.cluster for of_output in cases.values() for case in of_output})
    lot = dict(zip(clusters, rng.permutation(len(clusters)).tolist(), strict=True))
    rows: list[tuple[int, Motif, float]] = []
    values: list[tuple[int, int, int, float]] = []
    held: list[dict[Case, float]] = []
    for output, of_output in cases.items():
        drawn = sorted({case.cluster for case in of_output}, key=lot.__getitem__)
        proposers = set(drawn[: len(drawn) // 3])
        motifs = candidates([case for case in of_output if case.cluster in proposers], most)
        others = [case for case in of_output if case.cluster not in proposers]
        for motif, means in zip(motifs, mean_effects(others, motifs, rng), strict=True):
            if len(holders := np.flatnonzero(~np.isnan(means))):
                values += [
                    (len(rows), others[i].cluster, others[i].model, means[i]) for i in holders
                ]
                held.append({others[i]: float(means[i]) for i in holders})
                rows.append((output, motif, len(holders) / len(others)))
    types = {"row": np.int64, "cluster": np.int64, "model": np.int64, "value": float}
    table = test(pd.DataFrame(values, columns=list(types)).astype(types))
    table.insert(0, "output", np.array([row[0] for row in rows], dtype=np.int64))
    table.insert(1, "motif", pd.Series([describe(row[1]) for row in rows], dtype=object))
    table["size"] = np.array([size(row[1]) for row in rows], dtype=np.int64)
    table["share"] = np.array([row[2] for row in rows], dtype=float)
    table = _ranked(table.assign(row=np.arange(len(rows))), "motif")
    order = table.pop("row")
    return table, [rows[i][1] for i in order], [held[i] for i in order]


def _ranked(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Within an output: by the size that the interval vouches for, then by the estimate's."""
    vouched = np.maximum(table["ci_low"], -table["ci_high"]).clip(lower=0).fillna(-1)
    names = np.array([str(value) for value in table[name]], dtype=str)
    order = np.lexsort((names, -table["coef"].abs(), -vouched, table["output"]))
    return table.iloc[order].reset_index(drop=True)
