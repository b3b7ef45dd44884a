"""Run many deletions through a model at once, from one recording of it.

- The model runs on `standins`, and the `recorder` hands each torch call to `ops`.
- `ops` translates the calls into `ir`: a graph of values over spaces of nodes and edges.
- `rewriting` turns that into an equal graph that costs less.
- `replay` computes it for many samples: `local` for a node or a link, `pooled` for a whole graph.

Take node 5 of a two-layer GCN. The model is called once, with a stand-in for `edge_index`. Calls on
plain tensors run, so the first `x @ W1` is computed once for all targets. A call that cannot be
translated gives an `Opaque` stand-in, whose reason is reported if it reaches the output.

    drop self-loops, and add one per node    the space Union(Subset(edges), nodes): the messages
    deg = scatter(ones, target)              Reduce of ones along the map from messages to targets
    d = deg.pow(-0.5)                        RowWise on nodes
    norm = d[source] * d[target]             two Gathers and a RowWise on messages
    scatter(norm * h[source], target)        Reduce of a RowWise of a Gather of the Table h

Only a `Reduce` feels a deletion directly, and counting those that the features pass through proves
the model's depth. The replay keeps just the rows that reach node 5:

    within 2 hops:  d   = (1 + sum(mask)) ** -0.5
    within 1 hop:   z   = relu(d * (h[source] @ (mask * d[source])) + b1) @ W2
    node 5:         out = d * sum(mask * d[source] * z[source]) + b2

For a large target, the messages that no player can change are `settled`: aggregated once, and not
again for each sample.

Recording leans on torch's function modes and on the names of a few PyG and DGL functions. If one
changes, models fall back to a slower path and still give the right numbers. The zoo pins each
model's path, so `make test-newest` fails on such a fall. docs/fused.md says which models are fused.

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
