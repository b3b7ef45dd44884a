"""`aggregate`: from many explanations to findings about the model."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from surrograph._errors import StatisticsWarning
from surrograph._findings import kinds
from surrograph._findings.aggregation import aggregate_results
from surrograph._front.explanation import Explanation, result_of
from surrograph._front.findings import Findings
from surrograph._results import Failure


def aggregate(
    explanations: Iterable[Explanation | Failure],
    by: str | kinds.Key = "auto",
    *,
    by_class: bool = True,
    directed: bool = False,
    class_names: Sequence[str] | Mapping[int, str] | None = None,
    clusters: Any = None,
    motif_size: int = 6,
    min_clusters: int = 10,
    confidence: float = 0.95,
    correction: str = "bonferroni",
    rng: int | np.random.Generator | None = 0,
) -> Findings:
    """Find the kinds of edge and the small subgraphs that drive each class, over many targets.

    The results must agree in scale, sampler and kind of players. The intervals are Student's over
    clusters, widened for skew by Hall's transformation. A row is marked `few_targets` if it has
    under 59 clusters, or if its variance comes mostly from one.

    Parameters
    ----------
    explanations
        As `explain_many` returns them. Failures are left out, with a warning. Results of
        several models, together or apart, make the models a second source of error.
    by
        What makes a kind of edge: "type" (its edge type or relation), "labels" (at its ends),
        "distance" (of its ends from the target), "auto" (the first of these that applies), or a
        function `key(edges, i)`. That gets the rows of `explanations[i].edges`, without
        statistics, and returns a key for each; None leaves an edge out.
    by_class
        Whether each class has rows of its own. If not, every target counts with its effects on the
        class that was explained for it, in rows whose `output` is -1.
    directed
        Keep an edge's two directions apart, as `directed_edges` does.
    class_names
        A name for each of the model's outputs.
    clusters
        A key for each explanation. Those that share one count as a single draw, such as molecules
        of one scaffold. By default each target is a cluster.
    motif_size
        The most edges in a motif, up to 8. Use 0 to look for none.
    min_clusters
        A row seen in fewer gets no interval and no test.
    confidence
        The level of the intervals.
    correction
        "bonferroni" (all intervals of a table hold at once), "fdr_bh" or "none".
    rng
        Decides which clusters propose motifs and which test them.

    Examples
    --------
    >>> import surrograph as sg
    >>> stars = [sg.Graph([list(range(1, n)), [0] * (n - 1)]) for n in range(2, 6)]
    >>> results = [sg.explain(sum, star, node=0) for star in stars]
    >>> sg.aggregate(results, min_clusters=2).edges[["kind", "coef"]]
                 kind  coef
    0  hop 1 -> hop 0   1.0
    """
    if isinstance(explanations, Explanation | Mapping | str):
        raise TypeError("aggregate takes a list of explanations, such as explain_many returns.")
    given = list(explanations)
    for item in given:
        if not isinstance(item, Explanation | Failure):
            raise TypeError(f"aggregate takes explanations; got a {type(item).__name__}.")
    results = {i: result_of(item) for i, item in enumerate(given) if isinstance(item, Explanation)}
    if not results:
        errors = [item.error for item in given if isinstance(item, Failure)]
        why = f" All {len(errors)} failed, the first with: {errors[0]}" if errors else ""
        raise ValueError(f"There are no explanations to aggregate.{why}")
    aggregation = aggregate_results(
        results,
        len(given) - len(results),
        by,
        by_class=by_class,
        directed=directed,
        class_names=class_names,
        clusters=clusters,
        motif_size=motif_size,
        min_clusters=min_clusters,
        confidence=confidence,
        correction=correction,
        rng=rng,
    )
    for message in aggregation.warnings:
        warnings.warn(message, StatisticsWarning, stacklevel=2)
    return Findings(*aggregation)
