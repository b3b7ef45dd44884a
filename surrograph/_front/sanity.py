"""A sanity check, as users get it."""

import math
from dataclasses import dataclass

from surrograph._results.sanity import Checked
from surrograph._text import WIDTH, aligned, wrapped


@dataclass(frozen=True, eq=False, repr=False)
class Sanity(Checked):
    """An explanation, held against copies of its model with fresh weights. Made by `sanity`.

    Examples
    --------
    >>> draw = np.random.default_rng(0).uniform
    >>> explainer = sg.Explainer(draw(size=3).dot, sg.Graph([[1, 2, 3], [0, 0, 0]]))
    >>> check = explainer.sanity(explainer.explain(node=0), untrained=lambda: draw(size=3).dot)
    >>> check.verdict[:45]
    'This explanation may owe nothing to training:'
    """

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
