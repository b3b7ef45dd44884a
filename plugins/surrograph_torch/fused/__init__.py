"""Run many deletions through a model at once, from one recording of its forward.

- Recording: the model runs on `standins`. The `recorder` hands each torch call to `translation`,
  which knows `rowwise` steps and the `moves` that gather and scatter rows between `spaces`. The
  result is a graph of `values`.
- `rewrites` turn that into an equal graph that costs less.
- Replay: a `local` plan computes what reaches one node or link, for all samples side by side. A
  `pooled` plan computes each distinct neighbourhood of a whole graph once.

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
