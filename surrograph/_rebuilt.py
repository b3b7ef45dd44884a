"""A model's input that is made afresh from whichever players are kept."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from surrograph._arrays import Bools
from surrograph._graph import Graph

_MASKS = ("node_mask", "adj_mask")


@dataclass(frozen=True, eq=False)
class Rebuilt:
    """Stands in for a graph that your own code builds again for each sample.

    Use it where deleting rows would leave an input that cannot occur, as when features count
    neighbours, or where the players are not the nodes that the model sees. The target is the
    output for the whole graph. Each distinct sample is built once, and the graphs are run in
    batches if that gives what single calls give.

    Parameters
    ----------
    rebuild
        Returns a new PyG or DGL graph, the same each time for the same masks. It gets one boolean
        per part, True for kept; or by name `node_mask`, `adj_mask` or both, as `predict` does.
    parts
        What can be removed: a list of labels, or an `sg.Graph` of nodes and edges. It need not
        resemble the graphs that `rebuild` returns.
    original
        The model's input with nothing removed, if you have it. `rebuild` is checked against it.
    context
        JSON values to keep with the result, such as a molecule's "smiles".
    notes, warnings
        Lines for the result's summary.

    Examples
    --------
    >>> import torch, surrograph as sg
    >>> from torch_geometric.data import Data
    >>> from surrograph.extend import Rebuilt
    >>> prices = torch.tensor([[1.0], [2.0], [4.0]])
    >>> def basket(kept):
    ...     x = prices[kept]
    ...     return Data(x=x, edge_index=torch.combinations(torch.arange(len(x))).T)
    >>> rebuilt = Rebuilt(basket, ["tea", "jam", "ham"])
    >>> exp = sg.explain(lambda x, edge_index: x.sum(), rebuilt, returns="values")
    >>> exp.nodes[["node_label", "coef"]].round(3)
      node_label  coef
    0        ham   4.0
    1        jam   2.0
    2        tea   1.0
    """

    rebuild: Callable[..., Any]
    parts: Graph | Sequence[object]
    _: KW_ONLY
    original: Any = None
    context: Mapping[str, Any] = field(default_factory=dict)
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not callable(self.rebuild):
            raise TypeError("Rebuilt takes a function from a mask to a graph, and then the parts.")
        if not isinstance(self.parts, Graph | list | tuple | range | np.ndarray):
            raise TypeError(
                f"parts is a list of labels or an sg.Graph; got {type(self.parts).__name__}. For a "
                "PyG graph's own nodes and edges, pass sg.Graph(data.edge_index, data.num_nodes)."
            )
        if self.graph.schema.heterogeneous:
            raise ValueError("The parts have no types, though the graphs that are built may.")

    @cached_property
    def graph(self) -> Graph:
        """The parts, as nodes and edges."""
        if isinstance(self.parts, Graph):
            return self.parts
        return Graph(np.empty((2, 0), np.int64), len(self.parts), node_labels=list(self.parts))

    @property
    def masks(self) -> tuple[str, ...]:
        """Which of "node_mask" and "adj_mask" `rebuild` is given."""
        return self._named or _MASKS[:1]

    def build(self, node_mask: Bools, adj_mask: Bools) -> Any:
        """The graph for one sample.

        Parameters
        ----------
        node_mask, adj_mask
            True for each node and edge of the parts that is kept.

        Examples
        --------
        >>> import numpy as np
        >>> from surrograph.extend import Rebuilt
        >>> Rebuilt(np.flatnonzero, ["a", "b"]).build(np.array([False, True]), np.ones(0, bool))
        array([1])
        """
        masks = {"node_mask": node_mask.copy(), "adj_mask": adj_mask.copy()}
        if named := self._named:
            return self.rebuild(**{name: masks[name] for name in named})
        return self.rebuild(masks["node_mask"])

    @cached_property
    def _named(self) -> tuple[str, ...]:
        return tuple(name for name in _MASKS if name in inspect.signature(self.rebuild).parameters)
