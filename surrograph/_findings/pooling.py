"""From many explanations to findings about the model."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from surrograph._errors import unknown
from surrograph._findings import kinds
from surrograph._findings.cases import KINDS, Case, cases_of, check_alike, share_samples
from surrograph._findings.examples import Example, kind_means, pick
from surrograph._findings.means import CORRECTIONS, ENOUGH_CLUSTERS, cluster_means
from surrograph._findings.motifs import MAX_EDGES, Motif
from surrograph._findings.sections import Method, Output
from surrograph._findings.sources import sources
from surrograph._findings.tables import kind_table, motif_table
from surrograph._options import Options, seed_of, whole_number
from surrograph._report.provenance import foot
from surrograph._report.view import View
from surrograph._results import Result


class Pooling(NamedTuple):
    tables: Mapping[str, pd.DataFrame]
    shapes: tuple[Motif, ...]  # one per row of the motifs' table
    examples: Mapping[str, Sequence[tuple[Example, ...]]]  # for each row of each table
    outputs: tuple[Output, ...]
    method: Method
    warnings: tuple[str, ...]


def pool(
    found: Mapping[int, Result],
    n_failed: int,
    by: str | kinds.Key,
    *,
    directed: bool,
    class_names: Any,
    clusters: Any,
    motif_size: int,
    min_clusters: int,
    confidence: float,
    correction: str,
    rng: Any,
) -> Pooling:
    """`found` has the results by their place in the caller's list."""
    confidence = Options().updated({"confidence": confidence}).confidence
    min_clusters = whole_number("min_clusters", min_clusters, 2)
    if (motif_size := whole_number("motif_size", motif_size, 0)) > MAX_EDGES:
        raise ValueError(f"motif_size is at most {MAX_EDGES} edges; got {motif_size}.")
    if correction not in CORRECTIONS:
        raise unknown("correction", correction, CORRECTIONS)
    seed = seed_of(rng)
    check_alike(found)
    by = kinds.resolve(by, found.values())
    origin = sources(found, clusters, len(found) + n_failed)
    cluster = origin.cluster
    found = {place: found[place] for place in cluster}
    first = next(iter(found.values()))

    cases: dict[int, list[Case]] = defaultdict(list)
    quantities: dict[int, str] = {}
    places: dict[Case, int] = {}
    for place, result in found.items():
        layout = kinds.lay_out(result, place, by, "directed_edges" if directed else "edges")
        for output, case in cases_of(result, layout, cluster[place], origin.models[place]):
            cases[output].append(case)
            places[case] = place
            if output not in quantities:
                quantities[output] = View(result.for_output(output), class_names).quantity
    cases = dict(sorted(cases.items()))
    test = partial(
        cluster_means, min_clusters=min_clusters, confidence=confidence, correction=correction
    )
    tables = {of: kind_table(cases, test, of) for of in KINDS}
    means = {of: kind_means(table, cases, of) for of, table in tables.items()}
    lots = np.random.default_rng(seed)
    tables["motifs"], motifs, means["motifs"] = motif_table(cases, test, motif_size, lots)
    examples = {of: [pick(row, places, found) for row in rows] for of, rows in means.items()}

    doubts = []
    if n_failed:
        doubts.append(
            f"{n_failed:,} of {len(found) + n_failed:,} targets failed and are left out. "
            "The findings speak only for targets like the rest."
        )
    if share_samples(found, cluster):
        doubts.append(
            "Most targets were explained with the very same samples, so their sampling errors do "
            "not average out and the intervals may be too narrow. Give each its own rng=."
        )
    if all(table["pvalue"].isna().all() for table in tables.values()):
        doubts.append(
            f"No kind is seen in min_clusters={min_clusters} clusters of one class, so "
            "nothing was tested. Explain more targets, or use coarser kinds."
        )
    elif not any(_enough(table) for table in tables.values()):
        doubts.append(
            "There are too few targets to tell whether rare ones carry the effect: the intervals "
            f"hold only if they do not. Explain {ENOUGH_CLUSTERS} or more of each class; the "
            "column few_targets marks the rows that need more."
        )
    if origin.guessed:
        doubts.append(
            f"Every target recurs with other predictions, so these were taken for "
            f"{origin.n_models} models' results. If they are different targets, say "
            "so with clusters=."
        )
    method = Method(
        noun="molecule"
        if "smiles" in first.game.context
        else next(iter(first.game.request), "graph"),
        n_models=origin.n_models,
        n_explanations=len(found),
        n_clusters=origin.n_clusters,
        by="key" if callable(by) else by,
        motif_size=motif_size,
        min_clusters=min_clusters,
        confidence=confidence,
        correction=correction,
        seed=seed,
        foot=foot(found.values()),
    )
    outputs = tuple(
        Output(o, quantities[o], len({case.layout for case in own})) for o, own in cases.items()
    )
    return Pooling(tables, tuple(motifs), examples, outputs, method, tuple(doubts))


def _enough(table: pd.DataFrame) -> bool:
    return bool((table["pvalue"].notna() & ~table["few_targets"]).any())
