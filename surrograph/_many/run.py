"""`explain_many`, from the list of jobs to the list of results."""

import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain
from typing import Any

from surrograph._engine import Engine
from surrograph._engine.engine import MOST_PER_BATCH
from surrograph._errors import StatisticsWarning, SurrographWarning
from surrograph._many.kept import Gist, Kept
from surrograph._many.store import Store
from surrograph._many.work import Item, Work
from surrograph._many.workers import Outcomes, in_parallel, n_workers
from surrograph._options import Options, seed_of
from surrograph._progress import progress_bar
from surrograph._results import Failure, Result, Source
from surrograph._results.readout import OWN_NUMBERS, proven_returns

_CALLER = 4  # warn, explain_many, the Explainer's method, the user
_N_LAST_READ = 8
"""So many results from a store stay in memory after they were used."""


def explain_many(
    engine: Engine,
    work: Work,
    options: Options,
    n_jobs: int,
    client: Any,
    folder: str | os.PathLike[str] | None,
) -> list[Result | Callable[[], Result] | Failure]:
    """A result that is left in the store comes as the function that reads it."""
    workers, listed = n_workers(n_jobs, client), work if isinstance(work, list) else None
    if listed is None and folder is not None:
        raise ValueError(
            "A loader samples other neighbours each time, so a store cannot go on from its "
            "batches. Leave out store=, and save the results."
        )
    groups = iter([work] if isinstance(work, list) else work)
    if not (first := next(groups, [])):
        return []
    if first[0].job.graph is None:
        engine.set_up(None, options)
    elif options.returns is None:
        options = replace(options, returns=_common_returns(engine, first, options))
    store = None if folder is None else Store(folder, engine, options, first)
    options = replace(options, rng=seed_of(options.rng)) if store is None else store.options
    # A result may be read from the store after the Explainer has been given another graph.
    own_graph = engine.graph

    def linked(item: Item, result: Result) -> Result:
        # Holding on to each sampled batch would fill the memory that a loader is there to spare.
        graph, given = item.job.graph, item.job.graph is not None and listed is not None
        source = Source(graph if given else own_graph, options, given)
        return result.with_run(source=source, name=item.graph_name)

    @lru_cache(maxsize=_N_LAST_READ)
    def read(item: Item, kept: Kept) -> Result:
        assert store is not None
        return linked(item, store.read(item, kept))

    gists: dict[int, Gist] = {}
    results: dict[int, Result | Callable[[], Result] | Failure] = {}

    def take(item: Item, kept: Kept) -> None:
        gists[item.position] = kept.gist
        result = kept.result
        results[item.position] = linked(item, result) if result else partial(read, item, kept)

    if store is not None:
        for item, kept in store.finished.items():
            take(item, kept)
        first = [item for item in first if item.position not in results]
    outcomes = _here(engine, options, chain([first], groups))
    if workers and first:
        size = min(MOST_PER_BATCH // 8, 1 + len(first) // (8 * workers))
        batches = (
            g[at : at + size] for g in chain([first], groups) for at in range(0, len(g), size)
        )
        outcomes = in_parallel(engine, options, batches, min(workers, len(first)), client)
    total = None if listed is None else len(first)
    with closing(outcomes), progress_bar(options.progress, total, "Explaining", "target") as bar:
        for item, outcome in outcomes:
            if isinstance(outcome, Failure):
                results[item.position] = outcome
            else:
                take(item, store.put(item, outcome) if store else Kept(Gist.of(outcome), outcome))
            bar.update()
    ordered = [results[position] for position in sorted(results)]
    failures = [outcome for outcome in ordered if isinstance(outcome, Failure)]
    if store is not None:
        store.note_failures(failures)
    _warn([gists[position] for position in sorted(gists)], failures)
    return ordered


def _here(engine: Engine, options: Options, groups: Iterable[list[Item]]) -> Outcomes:
    # The run has its own bar. A target gets one as well only if it proves slow.
    options = replace(options, progress=None if options.progress else options.progress)
    for items in groups:
        yield from zip(
            items, engine.explain_many([item.job for item in items], options), strict=True
        )


def _common_returns(engine: Engine, items: Sequence[Item], options: Options) -> str | None:
    """One reading of the outputs for all graphs: alone, a label of 0.0 would look like a class."""
    votes = []
    for item in items[:: 1 + len(items) // 16]:
        # A target that fails here fails again later, and is reported then.
        with suppress(Exception), engine.targets([item.job], options) as (target,):
            votes.append([verifier.returns(target.task) for verifier in target.setup.verifiers])
    if not votes:
        return None
    agreed = {proven_returns(readings) for readings in zip(*votes, strict=True)}
    if len(agreed) > 1:  # each model is then read in its own way
        return None
    if None in agreed:
        warnings.warn(OWN_NUMBERS, SurrographWarning, stacklevel=_CALLER)
    return agreed.pop() or "values"


def _warn(done: Sequence[Gist], failed: Sequence[Failure]) -> None:
    """Once for all the targets, where `explain` would warn for each."""
    n_targets = len(done) + len(failed)
    if failed:
        first = failed[0]
        warnings.warn(
            f"{len(failed)} of {n_targets} targets failed, and have a Failure in their place. "
            f"The first, {first.target!r}: {type(first.error).__name__}: {first.error}",
            SurrographWarning,
            stacklevel=_CALLER,
        )
    local = [gist for gist in done if gist.anchors]
    if len({gist.anchors for gist in local}) > 1 and len({gist.prediction for gist in local}) == 1:
        warnings.warn(
            "Every target has the very same prediction. A function that serves several nodes must "
            "return a 2-D array with one row per node.",
            SurrographWarning,
            stacklevel=_CALLER,
        )
    for message in dict.fromkeys(text for gist in done for text in gist.run_warnings):
        warnings.warn(message, SurrographWarning, stacklevel=_CALLER)
    if doubtful := [gist for gist in done if gist.fit_warnings]:
        warnings.warn(
            f"{len(doubtful)} of {n_targets} results carry a warning, in .warnings. For "
            f"{doubtful[0].label}: {doubtful[0].fit_warnings[0]}",
            StatisticsWarning,
            stacklevel=_CALLER,
        )
