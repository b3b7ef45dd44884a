"""What a sanity check found."""

import math
from dataclasses import dataclass

import pandas as pd

from surrograph._results.result import Result
from surrograph._text import WIDTH, aligned, wrapped


@dataclass(frozen=True, eq=False, repr=False)
class Sanity:
    """An explanation, held against copies of its model with fresh weights. Made by `sanity`.

    Examples
    --------
    >>> draw = np.random.default_rng(0).uniform
    >>> explainer = sg.Explainer(draw(size=3).dot, sg.Graph([[1, 2, 3], [0, 0, 0]]))
    >>> check = explainer.sanity(explainer.explain(node=0), untrained=lambda: draw(size=3).dot)
    >>> check.verdict[:45]
    'This explanation may owe nothing to training:'
    """

    result: Result
    verdict: str
    """In a plain sentence."""
    passed: bool
    """Whether training shows in the result."""
    pvalue: float
    """That the result as a whole is like an untrained model's."""
    pvalues: pd.Series
    """That a row of the main table stands out no more than untrained, in the table's order."""
    layers: pd.DataFrame
    """A row per `layer` that was reset, the last for all of them, with how much of the ranking
    survives: its `rank_correlation`, and `top_overlap`, the share of the five leading rows."""
    distance: float
    """How far the perturbed graphs lie from real ones, where 1 is how far those lie from each
    other. NaN if the model's representation cannot be read."""
    n_copies: int

    def __repr__(self) -> str:
        lines = [f"Sanity check for {self.result.task.label}", "=" * WIDTH, wrapped(self.verdict)]
        layers = [[name, f"{a:.2f}", f"{b:.0%}"] for name, a, b in self.layers.to_numpy()]
        lines += ["", *aligned(["layer reset", "rank correlation", "top five kept"], layers)]
        rows = [[str(name), f"{p:.3f}"] for name, p in self.pvalues.head(5).items()]
        lines += ["", *aligned([self.result.main_table[:-1], "p, against untrained"], rows)]
        if not math.isnan(self.distance):
            far = (
                f"Perturbed graphs stray {self.distance:.2f} from real ones in the model's hidden "
            )
            lines += ["", wrapped(far + "values, where two real nodes lie 1 apart.")]
        return "\n".join(lines)
