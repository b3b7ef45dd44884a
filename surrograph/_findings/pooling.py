"""`aggregate`: from many explanations to findings about the model."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from surrograph._errors import StatisticsWarning, unknown
from surrograph._findings import kinds
from surrograph._findings.cases import Case, cases_of, cluster_numbers, share_samples, usable
from surrograph._findings.findings import Findings
from surrograph._findings.means import CORRECTIONS, cluster_means
from surrograph._findings.motifs import MAX_EDGES
from surrograph._findings.sections import Method, Output
from surrograph._findings.tables import kind_table, motif_table
from surrograph._options import Options, whole_number
from surrograph._pipeline import seed_of
from surrograph._report.view import View


def aggregate(
    explanations: Iterable[Any],
    by: str | kinds.Key = "auto",
    *,
    directed: bool = False,
    class_names: Sequence[str] | Mapping[int, str] | None = None,
    clusters: Any = None,
    motif_size: int = 6,
    min_clusters: int = 10,
    confidence: float = 0.95,
    correction: str = "bonferroni",
    rng: Any = 0,
) -> Findings:
    """Find the kinds of edge and the small subgraphs that drive each class, over many targets.

    Args:
        explanations: As `explain_many` returns them. Failures are left out, with a warning.
        by: What makes a kind of edge: "type", "labels" (at its ends), "distance" (of its ends from
            the target), "auto" (the first of these that applies), or a function `key(edges, i)`.
            That gets the rows of `explanations[i].edges`, without statistics, and returns a key
            for each; None leaves an edge out.
        directed: Keep an edge's two directions apart, as `directed_edges` does.
        class_names: A name for each of the model's outputs.
        clusters: A key for each explanation. Those that share one count as a single draw, such as
            molecules of one scaffold. By default each target is a cluster.
        motif_size: The most edges in a motif, up to 8. Use 0 to look for none.
        min_clusters: A row seen in fewer gets no interval and no test.
        confidence: The level of the intervals.
        correction: "bonferroni" (all intervals of a table hold at once), "fdr_bh" or "none".
        rng: Decides which clusters propose motifs and which test them.
    """
    confidence = Options().updated({"confidence": confidence}).confidence
    min_clusters = whole_number("min_clusters", min_clusters, 2)
    if (motif_size := whole_number("motif_size", motif_size, 0)) > MAX_EDGES:
        raise ValueError(f"motif_size is at most {MAX_EDGES} edges; got {motif_size}.")
    if correction not in CORRECTIONS:
        raise unknown("correction", correction, CORRECTIONS)
    seed = seed_of(rng)
    found, n_failed = usable(explanations)
    by = kinds.resolve(by, found.values())
    cluster = cluster_numbers(found, clusters, len(found) + n_failed)
    first = next(iter(found.values()))

    cases: dict[int, list[Case]] = defaultdict(list)
    quantities: dict[int, str] = {}
    for place, exp in found.items():
        layout = kinds.lay_out(exp, place, by, "directed_edges" if directed else "edges")
        for output, case in cases_of(exp, layout, cluster[place]).items():
            cases[output].append(case)
            if output not in quantities:
                quantities[output] = View(exp.for_output(output), class_names).quantity
    cases = dict(sorted(cases.items()))
    test = partial(
        cluster_means, min_clusters=min_clusters, confidence=confidence, correction=correction
    )
    tables = {of: kind_table(cases, test, of) for of in ("edges", "nodes")}
    tables["motifs"], motifs = motif_table(cases, test, motif_size, np.random.default_rng(seed))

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
    for message in doubts:
        warnings.warn(message, StatisticsWarning, stacklevel=2)
    method = Method(
        level=first._provenance.task.level,
        n_explanations=len(found),
        n_clusters=len(set(cluster.values())),
        by="key" if callable(by) else by,
        motif_size=motif_size,
        min_clusters=min_clusters,
        confidence=confidence,
        correction=correction,
        seed=seed,
    )
    outputs = tuple(Output(o, quantities[o], len(of_output)) for o, of_output in cases.items())
    return Findings(tables, tuple(motifs), outputs, method, tuple(doubts))
