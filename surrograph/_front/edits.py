"""The methods by which an Explainer asks about other values and new edges."""

import warnings
from collections.abc import Iterable
from typing import Any, Unpack

import pandas as pd

from surrograph._edits.asker import asking
from surrograph._edits.reasons import checked_k, clock, find_reasons
from surrograph._edits.what_if import additions, what_if
from surrograph._engine import Engine, Job, request_of
from surrograph._errors import SurrographWarning
from surrograph._front.keywords import Asking, spelt_out
from surrograph._front.reasons import Reasons, WhatIf
from surrograph._options import Options


class Asks:
    _engine: Engine

    @spelt_out(Asking)
    def reasons(
        self,
        node: Any = None,
        k: int = 3,
        *,
        link: Any = None,
        edge: Any = None,
        graph: Any = None,
        time_budget: float | None = None,
        **options: Unpack[Asking],
    ) -> Reasons:
        """The few things that raise a score: own features, neighbours', edges and their attributes.

        Parameters
        ----------
        node, link, edge, graph
            As in `explain`.
        k
            The most reasons to give, up to 10. Those too small to matter are left out.
        time_budget
            Seconds after which to give the best answer so far. Its effects are as exact as ever.

        Examples
        --------
        >>> import torch
        >>> from torch_geometric.data import Data
        >>> data = Data(torch.tensor([[1.0], [9.0], [2.0]]), torch.tensor([[1, 2], [0, 0]]))
        >>> def model(x, edge_index):  # each node's largest neighbour
        ...     senders, receivers = edge_index
        ...     return torch.zeros_like(x).scatter_reduce(0, receivers[:, None], x[senders], "amax")
        >>> explainer = sg.Explainer(model, data, returns="values", feature_names=["debt"])
        >>> explainer.reasons(node=0, k=1).sentences
        ["Node 1's debt is 9, where 4 is typical. That raises the raw output by 5."]
        """
        late, k = clock(time_budget), checked_k(k)
        job = Job(request_of(node=node, link=link, edge=edge), graph)
        with asking(self._engine, job, self._with(options)) as asker:
            found = find_reasons(asker, k, late)
        _warn(found.warnings)
        return Reasons(**vars(found))

    @spelt_out(Asking)
    def what_if(
        self,
        node: Any = None,
        *,
        link: Any = None,
        edge: Any = None,
        graph: Any = None,
        add: Any = None,
        remove: Any = None,
        set: Any = None,
        **options: Unpack[Asking],
    ) -> WhatIf:
        """The plain model's answer on an edited copy of the whole graph.

        Parameters
        ----------
        node, link, edge, graph
            As in `explain`.
        add
            New edges, as (source, target) or (source, target, {attribute: value}); in a dict by
            edge type or relation if the graph has those. They go both ways if the edges of their
            kind do, and have typical attributes unless others are given.
        remove
            Edges, as ids or pairs, each with its other direction; or {"edges": ..., "nodes": ...}.
        set
            New values: {node: {feature: value}}, or that and {edge: {attribute: value}} under
            "nodes" and "edges". An edge's other direction changes too only if the graph holds the
            same values both ways.

        Examples
        --------
        >>> explainer = sg.Explainer(lambda kept: kept @ [3.0, -1.0], sg.Graph([[1, 2], [0, 0]]))
        >>> explainer.what_if(node=0, remove=[(2, 0)]).prediction
        3.0
        """
        job = Job(request_of(node=node, link=link, edge=edge), graph)
        with asking(self._engine, job, self._with(options), fast=False) as asker:
            found = what_if(asker, add, remove, set)
        _warn(asker.doubts)
        return WhatIf(**vars(found))

    @spelt_out(Asking)
    def additions(
        self,
        node: Any = None,
        *,
        link: Any = None,
        edge: Any = None,
        graph: Any = None,
        candidates: Any = None,
        **options: Unpack[Asking],
    ) -> pd.DataFrame:
        """Rank absent edges by how far each, added alone, would move the prediction.

        Parameters
        ----------
        node, link, edge, graph
            As in `explain`.
        candidates
            The edges to try, in the form of `what_if`'s `add`. By default, edges to the target
            from the nearest nodes and from some that the model puts in another class.

        Returns
        -------
        pandas.DataFrame
            Each edge's ends, the `prediction` with it, and the change as `coef` with its interval.

        Examples
        --------
        >>> import torch
        >>> from torch_geometric.data import Data
        >>> data = Data(torch.tensor([[1.0], [9.0], [2.0]]), torch.tensor([[1, 2], [0, 1]]))
        >>> def model(x, edge_index):
        ...     return torch.zeros_like(x).index_add(0, edge_index[1], x[edge_index[0]])
        >>> sg.Explainer(model, data, returns="values").additions(node=0)[["source", "coef"]]
           source  coef
        0       2   2.0
        """
        job = Job(request_of(node=node, link=link, edge=edge), graph)
        with asking(self._engine, job, self._with(options)) as asker:
            found = additions(asker, candidates)
        _warn(asker.doubts)
        return found

    def _with(self, options: Any) -> Options:
        return self._engine.options.updated(options)


def _warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, SurrographWarning, stacklevel=3)
