"""Would untrained weights give this explanation too?

Copies with fresh weights are explained on the same samples. If the model itself is untrained, it is
just one more of them, so its rank among them is a p-value whatever the statistic.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform

from surrograph._arrays import Floats
from surrograph._checks.straying import straying
from surrograph._engine import Engine, Job
from surrograph._options import Options, seed_of, whole_number
from surrograph._plugins import registry
from surrograph._results import Failure, Result, naming
from surrograph._results.sanity import Sanity
from surrograph._selection.reestimate import options_of
from surrograph._text import counted
from surrograph._weights import Weights

_LEVEL, _TOP, _COPIES_PER_LAYER = 0.05, 5, 3
# Scores closer than this are tied: they differ by the models' rounding, not by their weights.
_TIE = 1e-3


def sanity(
    engine: Engine,
    results: Sequence[Result],
    n_copies: int,
    untrained: Callable[[], Any] | None,
    graphs: Sequence[Any],
    rng: Any,
) -> list[Sanity]:
    n_copies = whole_number("n_copies", n_copies, round(1 / _LEVEL) - 1)
    if not results:
        return []
    if len(graphs) != len(results):
        raise ValueError(f"graph= has {len(graphs)} entries for {len(results)} results.")
    seeds = np.random.default_rng(seed_of(rng))
    cases = [_Case(engine, result, graph) for result, graph in zip(results, graphs, strict=True)]
    if len({(case.result.run.model, case.result.n_models) for case in cases}) > 1:
        raise ValueError("These results are of different models. Check each model's by themselves.")
    weights = [registry().hook.surrograph_weights(model=model) for model in cases[0].models]
    if untrained is None and None in weights:
        raise ValueError(
            "This model has no weights that can be reset. Pass untrained=, a function with no "
            "arguments that returns a freshly initialised model."
        )

    batches: dict[Any, list[_Case]] = defaultdict(list)
    for case in cases:
        batches[
            id(case.result.run.source and case.result.run.source.options), repr(case.options)
        ].append(case)

    def profiles(layer: str | None) -> list[Floats]:
        """Each case's, for one set of copies."""
        copies = [
            untrained() if untrained else _reset(of_model, layer, seeds) for of_model in weights
        ]
        of_copies = Engine(copies if len(copies) > 1 else copies[0], engine.graph, engine.options)
        by_case: dict[_Case, Floats] = {}
        for batch in batches.values():
            outcomes = of_copies.explain_many([case.job for case in batch], batch[0].options)
            for case, outcome in zip(batch, outcomes, strict=True):
                by_case[case] = case.profile(outcome)
        return [by_case[case] for case in cases]

    null = [profiles(None) for _ in range(n_copies)]
    names = () if untrained else _shared_layers(weights)
    partly = {name: [profiles(name) for _ in range(_COPIES_PER_LAYER)] for name in names}
    return [
        _judge(
            case,
            np.stack([copy[i] for copy in null]),
            {name: np.stack([copy[i] for copy in copies]) for name, copies in partly.items()},
            straying(engine, case.result, case.graph, weights),
        )
        for i, case in enumerate(cases)
    ]


class _Case:
    """A result, and how to ask another model for its like."""

    def __init__(self, engine: Engine, result: Result, graph: Any) -> None:
        self.result, self.graph = result.for_output(), graph
        self.table = self.result.main_table
        self.names = naming.row_names(self.result.players, self.table)
        with engine.evaluator_of(self.result, graph):  # refuses another model or graph
            self.job: Job = engine.job_of(self.result, graph)
        models = engine.models
        self.models = (
            models if result.run.model is None else [models[result.run.model % len(models)]]
        )
        game, output = self.result.game, result.run.options.get("output")
        # Unless an output was asked for, each copy explains its own prediction, as the model did.
        options = options_of(engine, self.result, {})
        returns = (game.readout.versus or game.readout).returns
        self.options: Options = replace(
            options,
            output=None if output == "all" else output,
            returns=returns if result.n_models == 1 else options.returns,
            rng=game.seed,
            remove=game.remove,
            progress=False,
        )
        if self.options.precision is not None:  # which flat copies would meet at once, or never
            self.options = replace(self.options, precision=None, n_samples=result.n_samples)

    def profile(self, result: Result | Failure) -> Floats:
        """Importance above effects."""
        if isinstance(result, Failure):
            result.error.add_note("This was in a copy of the model with fresh weights.")
            raise result.error
        if naming.row_names(result.players, self.table) != self.names:
            raise ValueError("An untrained model has other players. Make it like the trained one.")
        columns = result.analysis.statistics(self.table)
        return np.nan_to_num([columns["importance"][:, 0], columns["coef"][:, 0]])


def _reset(weights: Weights, layer: str | None, seeds: np.random.Generator) -> Any:
    """A copy of the model with this layer's weights drawn afresh, or with None all of them."""
    return weights.reset([layer] if layer else weights.layers, int(seeds.integers(2**31)))


def _shared_layers(weights: Sequence[Weights]) -> Sequence[str]:
    layers = weights[0].layers
    return layers if len(layers) > 1 and all(other.layers == layers for other in weights) else ()


def _judge(case: _Case, null: Floats, partly: dict[str, Floats], distance: float) -> Sanity:
    """`null` is copies by (importance, effect) by rows."""
    result, trained = case.result, case.profile(case.result)
    every = np.concatenate([trained[None], null])
    sizes = np.maximum(np.linalg.norm(every, axis=2, keepdims=True), 1e-30)
    every = every / sizes
    # Effects of ten times the size count as about as different as an unrelated pattern.
    points = np.column_stack([every.reshape(len(every), -1), np.log10(sizes[:, 1])])
    apart = squareform(pdist(points)).sum(axis=1) / len(null)
    pvalue = float((apart >= apart[0] - _TIE).mean())
    pvalues = (every[:, 0] >= every[0, 0] - _TIE * np.abs(every[0, 0])).mean(axis=0)
    order = result.analysis.order(case.table)
    rows = [
        {"layer": name, **_survival(trained[0], copies[:, 0])}
        for name, copies in (*partly.items(), ("all", null))
    ]
    by_row = pd.Series(pvalues[order], index=result.names(case.table), name="pvalue")
    ratio = float(sizes[0, 1, 0] / np.median(sizes[1:, 1]))
    verdict = _verdict(case, pvalue, by_row, rows[-1]["top_overlap"], ratio, distance)
    return Sanity(
        result, verdict, pvalue <= _LEVEL, pvalue, by_row, pd.DataFrame(rows), distance, len(null)
    )


def _survival(trained: Floats, others: Floats) -> dict[str, Any]:
    k = min(_TOP, len(trained))
    ranks = pd.DataFrame(np.vstack([trained, others]).T).rank()
    tops = np.argsort(-np.vstack([trained, others]), axis=1, kind="stable")[:, :k]
    return {
        "rank_correlation": ranks.corr().iloc[0, 1:].fillna(0).mean(),
        "top_overlap": np.isin(tops[1:], tops[0]).mean() if k else np.nan,
    }


def _verdict(
    case: _Case, pvalue: float, pvalues: pd.Series, overlap: float, ratio: float, distance: float
) -> str:
    noun, k = case.table[:-1], min(_TOP, len(pvalues))
    if not k:
        return f"There is nothing to check: no {noun} reaches {case.result.task.label}."
    copies = f"untrained copies of the model (p = {pvalue:.2g})"
    whole = (
        f"Training shows in this explanation: it is unlike those of {copies}."
        if pvalue <= _LEVEL
        else f"This explanation may owe nothing to training: it is like those of {copies}."
    )
    if ratio < 1e12:  # else the copies have no effects at all
        whole += f" Its effects are {float(f'{ratio:.2g}'):,g} times the size of theirs."
    n_special = int((pvalues.iloc[:k] <= _LEVEL).sum())
    stand = "stands" if n_special < 2 else "stand"
    whole += (
        f" Of its {counted(k, f'leading {noun}')}, the copies share {overlap * k:.1f} on average, "
        f"and {n_special or 'none'} {stand} out more than in them."
    )
    if distance > 1:
        whole += (
            f" The perturbed graphs lie far from real ones ({distance:.1f} times as far as those "
            "from each other), so the effects describe inputs unlike the model's own."
        )
    return whole
