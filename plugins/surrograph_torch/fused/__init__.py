"""Run many deletions through a model at once, from one recording of its forward.

- Recording: the model runs on `standins`, and the `recorder` hands each torch call to
  `translation`. That knows `rowwise` steps, and the `gathers` and `scatters` that move rows along
  `maps` between `spaces` of nodes and edges. The result is a graph of `values`.
- `rewrites` turn that into an equal graph that costs less.
- Replay: a `local` plan has a `layout` of what reaches one node or link, with the samples side by
  side. A `pooled` plan's `evaluation` computes each of a whole graph's distinct `cases` once.

A framework subclasses `RecordedFusion`, to say how its graphs hold their edges.
"""

from .algebra import ends_of
from .diversions import diverted
from .forms import Bundle, Matrix, Opaque
from .fusion import RecordedFusion
from .matrices import has_all_loops, without_repeats
from .recording import is_changed
from .spaces import Edges
from .standins import Stage, StandIn
from .values import Filled, Index, NotFusable, Table

__all__ = [
    "Bundle",
    "Edges",
    "Filled",
    "Index",
    "Matrix",
    "NotFusable",
    "Opaque",
    "RecordedFusion",
    "Stage",
    "StandIn",
    "Table",
    "diverted",
    "ends_of",
    "has_all_loops",
    "is_changed",
    "without_repeats",
]
