"""Run many deletions through a model at once, from one recording of it. See docs/fused.md.

- The model runs on `standins`, and the `recorder` hands each torch call to `ops`.
- `ops` translates the calls into `ir`: a graph of values over spaces of nodes and edges.
- `rewriting` turns that into an equal graph that costs less.
- `replay` computes it for many samples: `local` for a node or a link, `pooled` for a whole graph.

The names here are those that a framework needs in order to stand in for its edges.
"""

from surrograph_torch.fused.ir.algebra import ends_of
from surrograph_torch.fused.ir.forms import Matrix, Opaque, Stacked
from surrograph_torch.fused.ir.spaces import Edges, Space
from surrograph_torch.fused.ir.values import Filled, Index, NotFusable, Table
from surrograph_torch.fused.ops.matrices import has_all_loops, without_repeats
from surrograph_torch.fused.overrides import overridden
from surrograph_torch.fused.standins import Stage, StandIn

__all__ = [
    "Edges",
    "Filled",
    "Index",
    "Matrix",
    "NotFusable",
    "Opaque",
    "Space",
    "Stacked",
    "Stage",
    "StandIn",
    "Table",
    "ends_of",
    "has_all_loops",
    "overridden",
    "without_repeats",
]
