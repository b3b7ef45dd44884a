"""`select`'s own search, started from another method's scores."""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks.accuracy.studies import Study
from surrograph._metrics.inputs import per_edge
from surrograph._results import Result
from surrograph._selection import EdgeSets, Ranking, select
from surrograph.extend import result_of

BUDGETS = {"fidelity_100": 100, "fidelity": None}


class _Borrowed(Ranking):
    """Holds none of our statistics: the scores give every order that the search tries."""

    def __init__(self, result: Result, scores: np.ndarray) -> None:
        super().__init__(result)
        values = per_edge(scores, self, "scores")
        order = np.lexsort([self.rows, -values])
        self.rows, self.importance = self.rows[order], values[order]
        self.by_size = self.by_fit = np.arange(len(order))

    def statistic(self, name: str) -> np.ndarray:
        return self.importance


def errors(on: Study, starts: dict[str, list[np.ndarray]], count: int) -> pd.DataFrame:
    """The mean fidelity error over the first `count` targets, for each start and budget."""
    rows, generator = [], np.random.default_rng(on.seed)
    for i, node in enumerate(on.nodes[:count]):
        result = result_of(on.explainer.explain(node=node))
        rankings = {"surrograph": Ranking(result)}
        rankings |= {name: _Borrowed(result, given[i]) for name, given in starts.items()}
        rankings["random"] = _Borrowed(result, generator.random(on.graph.num_edges))
        for method, ranking in rankings.items():
            with on.explainer._engine.evaluator_of(result) as evaluator:
                search = partial(select, EdgeSets(evaluator, ranking), on.how["k"], tolerance=0)
                selections = {name: search(budget=n) for name, n in BUDGETS.items()}
            rows.append(
                {"method": method}
                | {name: selection.fidelity for name, selection in selections.items()}
            )
    return pd.DataFrame(rows).groupby("method", sort=False, as_index=False).mean()
