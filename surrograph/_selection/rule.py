"""The subgraph of the most important edges."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from surrograph._explanation import Explanation
from surrograph._graph import Mask
from surrograph._options import whole_number


@dataclass(frozen=True, eq=False)
class Subgraph:
    edges: pd.DataFrame
    adj_mask: Mask


def subgraph(exp: Explanation, k: Any) -> Subgraph:
    k, exp = whole_number("k", k, 0), exp.for_output()
    players = exp._analysis.players
    keep = np.zeros((1, players.n_rows), dtype=bool)
    keep[0, exp._analysis.order("edges")[:k]] = True
    change = players.keep_rows(keep)
    return Subgraph(exp.edges.head(k), players.schema.edge_mask(change.edge_ids, change.edges[0]))
