"""`explain_many`, from the list of jobs to the list of results."""

from __future__ import annotations

import os
import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from surrograph._errors import StatisticsWarning, SurrographWarning
from surrograph._explanation import Explanation
from surrograph._explanation.provenance import Source
from surrograph._many.jobs import Failure, Job, with_source
from surrograph._many.store import Store
from surrograph._many.workers import in_parallel
from surrograph._options import Options
from surrograph._pipeline import guess_warning, seed_of
from surrograph._plugins import make_task
from surrograph._progress import progress_bar

if TYPE_CHECKING:
    from surrograph._explainer import Explainer

_CALLER = 4  # warn, explain_many, the Explainer's method, the user


def explain_many(
    explainer: Explainer,
    jobs: Sequence[Job],
    options: Options,
    n_jobs: int,
    client: Any,
    folder: str | os.PathLike[str] | None,
) -> list[Explanation | Failure]:
    if not isinstance(n_jobs, int) or not n_jobs:
        raise ValueError(f"n_jobs is a number of processes, or -1 for all cores; got {n_jobs!r}.")
    if client is not None and (n_jobs != 1 or not hasattr(client, "get_executor")):
        raise ValueError("client= is a dask.distributed.Client, and takes the place of n_jobs=.")
    if not jobs:
        return []
    if jobs[0].graph is None:
        explainer._graph_or_own(None)
    elif options.returns is None:
        options = replace(options, returns=_common_returns(explainer, jobs, options))
    store = None if folder is None else Store(folder, explainer, options, jobs)
    options = replace(options, rng=seed_of(options.rng)) if store is None else store.options

    results: dict[Job, Explanation | Failure] = {}
    if store is not None:
        results = {job: result for job in jobs if (result := store.get(job)) is not None}
    left = [job for job in jobs if job not in results]
    if left and (n_jobs != 1 or client is not None):
        outcomes = in_parallel(explainer, options, left, n_jobs, client)
    else:
        each = replace(options, progress=None if options.progress else options.progress)
        outcomes = ((job, job.run(explainer, each)) for job in left)
    with (
        closing(outcomes),
        progress_bar(options.progress, len(left), "Explaining", "target") as bar,
    ):
        for job, outcome in outcomes:
            if store is not None and isinstance(outcome, Explanation):
                store.put(job, outcome)
            results[job] = outcome
            bar.update()

    ordered = [
        with_source(found, Source(explainer._graph_or_own(job.graph), options))
        if isinstance(found, Explanation)
        else found
        for job, found in ((job, results[job]) for job in jobs)
    ]
    _warn(ordered)
    return ordered


def _common_returns(explainer: Explainer, jobs: Sequence[Job], options: Options) -> str | None:
    """One reading of the outputs for all graphs: alone, a label of 0.0 would look like a class."""
    votes = []
    for job in jobs[:: 1 + len(jobs) // 16]:
        with suppress(Exception):  # its own job will report it
            predictor = explainer._predictor(Source(job.graph, options))
            with predictor.adapter.session():
                votes.append(predictor.returns(make_task(predictor.adapter.graph, {})))
    if ("values", False) in votes:
        return "values"
    if not votes:
        return None
    returns, guessed = Counter([vote for vote in votes if not vote[1]] or votes).most_common(1)[0][
        0
    ]
    if guessed:
        warnings.warn(guess_warning(returns), SurrographWarning, stacklevel=_CALLER)
    return returns


def _warn(results: Sequence[Explanation | Failure]) -> None:
    """Once for all the targets, where `explain` would warn for each."""
    done = [result for result in results if isinstance(result, Explanation)]
    if failed := [result for result in results if isinstance(result, Failure)]:
        first = failed[0]
        warnings.warn(
            f"{len(failed)} of {len(results)} targets failed, and have a Failure in their place. "
            f"The first, {first.target!r}: {type(first.error).__name__}: {first.error}",
            SurrographWarning,
            stacklevel=_CALLER,
        )
    runs = [result._provenance for result in done if result._provenance.task.anchors]
    targets = {run.task.anchors for run in runs}
    if len(targets) > 1 and len({run.prediction.tobytes() for run in runs}) == 1:
        warnings.warn(
            "Every target has the very same prediction. A function that serves several nodes must "
            "return a 2-D array with one row per node.",
            SurrographWarning,
            stacklevel=_CALLER,
        )
    for message in dict.fromkeys(text for result in done for text in result._provenance.warnings):
        warnings.warn(message, SurrographWarning, stacklevel=_CALLER)
    if doubtful := [result for result in done if result._analysis.fit.warnings]:
        warnings.warn(
            f"{len(doubtful)} of {len(results)} results carry a warning, in .warnings. For "
            f"{doubtful[0]._provenance.task.label}: {doubtful[0]._analysis.fit.warnings[0]}",
            StatisticsWarning,
            stacklevel=_CALLER,
        )
