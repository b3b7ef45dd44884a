"""From many explanations to findings about the model."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from surrograph._errors import unknown
from surrograph._findings import kinds
from surrograph._findings.cases import KINDS, Case, cases_of, check_alike, share_samples
from surrograph._findings.examples import Example, kind_means, pick
from surrograph._findings.motifs import MAX_EDGES, Motif
from surrograph._findings.sections import Method, Output
from surrograph._findings.sources import Sources, sources
from surrograph._findings.tables import kind_table, motif_table
from surrograph._inference.clusters import CORRECTIONS, ENOUGH_CLUSTERS, cluster_means
from surrograph._options import Options, seed_of, whole_number
from surrograph._report.provenance import foot
from surrograph._report.view import View
from surrograph._results import Result

ALL_CLASSES = -1
"""In place of an output's number, where each target counts with the class that was explained."""


class Targets(NamedTuple):
    """What was aggregated, by place in the caller's list."""

    results: Mapping[int, Result]
    sources: Sources
    class_names: Sequence[str] | Mapping[int, str] | None


class Aggregation(NamedTuple):
    tables: Mapping[str, pd.DataFrame]
    shapes: tuple[Motif, ...]  # one per row of the motifs' table
    examples: Mapping[str, Sequence[tuple[Example, ...]]]  # for each row of each table
    outputs: tuple[Output, ...]
    method: Method
    targets: Targets
    warnings: tuple[str, ...]


def aggregate_results(
    results: Mapping[int, Result],
    n_failed: int,
    by: str | kinds.Key,
    *,
    by_class: bool,
    directed: bool,
    class_names: Sequence[str] | Mapping[int, str] | None,
    clusters: Any,
    motif_size: int,
    min_clusters: int,
    confidence: float,
    correction: str,
    rng: int | np.random.Generator | None,
) -> Aggregation:
    """`results` has the explanations by their place in the caller's list."""
    confidence = Options().updated({"confidence": confidence}).confidence
    min_clusters = whole_number("min_clusters", min_clusters, 2)
    if (motif_size := whole_number("motif_size", motif_size, 0)) > MAX_EDGES:
        raise ValueError(f"motif_size is at most {MAX_EDGES} edges; got {motif_size}.")
    if correction not in CORRECTIONS:
        raise unknown("correction", correction, CORRECTIONS)
    seed = seed_of(rng)
    check_alike(results)
    by = kinds.resolve(by, results.values())
    origin = sources(results, clusters, len(results) + n_failed)
    results = {place: results[place] for place in origin.cluster}
    first = next(iter(results.values()))

    cases: dict[int, list[Case]] = defaultdict(list)
    places: dict[Case, int] = {}
    for place, result in results.items():
        layout = kinds.lay_out(result, place, by, "directed_edges" if directed else "edges")
        explained = result if by_class else result.for_output()
        for case in cases_of(explained, layout, origin.cluster[place], origin.models[place]):
            cases[case.output if by_class else ALL_CLASSES].append(case)
            places[case] = place
    cases = dict(sorted(cases.items()))

    test = partial(
        cluster_means, min_clusters=min_clusters, confidence=confidence, correction=correction
    )
    tables = {of: kind_table(cases, test, of) for of in KINDS}
    means = {of: kind_means(table, cases, of) for of, table in tables.items()}
    tables["motifs"], motif_rows = motif_table(cases, test, motif_size, np.random.default_rng(seed))
    means["motifs"] = [row.means for row in motif_rows]
    examples = {of: [pick(row, places, results) for row in rows] for of, rows in means.items()}

    outputs = []
    for output, of_output in cases.items():
        quantity = _quantity(results[places[of_output[0]]], output, class_names)
        outputs.append(Output(output, quantity, len({case.layout for case in of_output})))
    method = Method(
        noun=_noun(first),
        n_models=origin.n_models,
        n_explanations=len(results),
        n_clusters=origin.n_clusters,
        by="key" if callable(by) else by,
        motif_size=motif_size,
        min_clusters=min_clusters,
        confidence=confidence,
        correction=correction,
        seed=seed,
        foot=foot(results.values()),
    )
    shapes = tuple(row.motif for row in motif_rows)
    warnings = tuple(_warnings(results, n_failed, origin, tables.values(), min_clusters))
    targets = Targets(results, origin, class_names)
    return Aggregation(tables, shapes, examples, tuple(outputs), method, targets, warnings)


def _noun(result: Result) -> str:
    """What was explained, such as "node"."""
    if "smiles" in result.game.context:
        return "molecule"
    return next(iter(result.game.request), "graph")


def _quantity(
    result: Result, output: int, class_names: Sequence[str] | Mapping[int, str] | None
) -> str:
    if (versus := result.readout.versus) and isinstance(versus.rival, tuple):
        return "lead of each link over its rival"
    if output != ALL_CLASSES:
        return View(result.for_output(output), class_names).quantity
    scale = {"margin": "log-odds", "raw": "raw output"}.get(result.readout.scale, "probability")
    return f"{scale} of the explained class"


def _warnings(
    results: Mapping[int, Result],
    n_failed: int,
    origin: Sources,
    tables: Collection[pd.DataFrame],
    min_clusters: int,
) -> Iterator[str]:
    if n_failed:
        yield (
            f"{n_failed:,} of {len(results) + n_failed:,} targets failed and are left out. "
            "The findings speak only for targets like the rest."
        )
    if share_samples(results, origin.cluster):
        yield (
            "Most targets were explained with the very same samples, so their sampling errors do "
            "not average out and the intervals may be too narrow. Give each its own rng=."
        )
    tested = [table[table["pvalue"].notna()] for table in tables]
    if all(rows.empty for rows in tested):
        yield (
            f"No kind is seen in min_clusters={min_clusters} clusters of one class, so "
            "nothing was tested. Explain more targets, or use coarser kinds."
        )
    elif all(rows["few_targets"].all() for rows in tested):
        yield (
            "There are too few targets to tell whether rare ones carry the effect: the intervals "
            f"hold only if they do not. Explain {ENOUGH_CLUSTERS} or more of each class; the "
            "column few_targets marks the rows that need more."
        )
    if origin.guessed:
        yield (
            f"Every target recurs with other predictions, so these were taken for "
            f"{origin.n_models} models' results. If they are different targets, say "
            "so with clusters=."
        )
