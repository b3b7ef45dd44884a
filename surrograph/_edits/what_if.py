"""The plain model's answer to one edit, and to each of many new edges."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from surrograph._arrays import Floats, Ints
from surrograph._edits import names, wording
from surrograph._edits.asking import estimates, uncertainty
from surrograph._edits.new_edges import (
    NewEdges,
    edges_of_kind,
    kinds_of,
    propose,
    read_edges,
    reverses_of,
    write,
)
from surrograph._errors import unknown
from surrograph._graph import Graph
from surrograph._model import Evaluator
from surrograph._players import Attribute, Edits, Patch
from surrograph._players.lookup import by_kind, edge_ids, node_ids
from surrograph._report.text import capital, compared, one_line

_CONFIRMED = 3
_NONE: Ints = np.empty(0, dtype=np.int64)


@dataclass(frozen=True, eq=False, repr=False)
class WhatIf:
    """The plain model's answer to an edit. Outputs are on the explained scale.

    For several models, or a random one, the numbers are means.

    Examples
    --------
    >>> sg.Explainer(np.sum, sg.Graph([[1, 2], [0, 0]])).what_if(node=0, remove=[(1, 0)])
    Node 0: the raw output would go from 2 to 1
    """

    prediction: float
    """The explained output on the edited graph."""
    original: float
    """And on the graph as it is."""
    ci_low: float
    ci_high: float
    """An interval for `change`, which is a point where that is `exact`."""
    exact: bool
    label: int | None
    """The predicted class on the edited graph; None for a regression."""
    original_label: int | None
    outputs: Floats
    """All the raw outputs on the edited graph. For several classifiers, mean probabilities."""
    subject: str
    quantity: str
    uncertainty: str
    _class_change: str
    """Such as "from 2 to 3", or with the classes' names."""

    @property
    def change(self) -> float:
        """`prediction` less `original`."""
        return self.prediction - self.original

    def __repr__(self) -> str:
        before, after = compared(self.original, self.prediction)
        text = f"the {self.quantity} would go from {before} to {after}"
        if not self.exact:
            text += f" (a change of {self.ci_low:+.3g} to {self.ci_high:+.3g})"
        if self.label != self.original_label:
            text += f", and the class {self._class_change}"
        return f"{capital(one_line(self.subject))}: {text}"


def what_if(evaluator: Evaluator, add: Any, remove: Any, values: Any) -> WhatIf:
    edit = _removal(evaluator, remove).changed(patches=tuple(_patches(evaluator, values)))
    if add is not None and len(edges := read_edges(evaluator.graph, add, "add=")):
        evaluator = evaluator.for_new_edges()
        new = NewEdges(evaluator, edges)
        edit = new.added_to(edit, np.ones((1, len(new)), dtype=bool))
    before, after = _intact(evaluator), evaluator(edit)
    change = estimates(
        evaluator.values(after) - evaluator.values(before), evaluator.options.confidence
    )
    original, label = (
        int(evaluator.readout.labels(evaluator.mean(raw))[0])
        if evaluator.readout.classifier
        else None
        for raw in (before, after)
    )
    was, becomes = (
        evaluator.readout.name_of_label(each or 0, evaluator.mean(before)[0]).removeprefix("class ")
        for each in (original, label)
    )
    return WhatIf(
        prediction=float(evaluator.values(after).mean()),
        original=float(evaluator.values(before).mean()),
        **{name: change[name].item() for name in ("ci_low", "ci_high", "exact")},
        label=label,
        original_label=original,
        outputs=evaluator.mean(after)[0],
        subject=evaluator.task.label,
        quantity=wording.quantity(evaluator),
        uncertainty=uncertainty(evaluator),
        _class_change=f"from {was} to {becomes}",
    )


def additions(evaluator: Evaluator, candidates: Any) -> pd.DataFrame:
    """A row for each new edge alone, with the largest change first."""
    evaluator, graph = evaluator.for_new_edges(), evaluator.graph
    edges = (
        propose(evaluator, _NONE)
        if candidates is None
        else read_edges(graph, candidates, "candidates=")
    )
    new = NewEdges(evaluator, edges)

    def with_each(chosen: Sequence[int] | Ints) -> Edits:
        is_added = np.arange(len(new)) == np.asarray(chosen)[:, None]
        return new.added_to(Edits.intact(len(chosen)), is_added)

    before = evaluator.values(_intact(evaluator))

    def measure() -> tuple[Floats, dict[str, Any], Ints]:
        each = [evaluator.values(evaluator(with_each([i]))) for i in range(len(new))]
        after = np.concatenate([before[..., :0], *each], axis=2)
        columns = estimates(after - before, evaluator.options.confidence)
        order = np.argsort(-np.abs(columns["coef"]), kind="stable")
        if not evaluator.is_plain:
            evaluator.confirm(with_each(order[:_CONFIRMED]))
        return after, columns, order

    after, columns, order = evaluator.verified(measure)
    table = edge_table(new, list(range(len(new))))
    table = table.assign(prediction=after.mean(axis=(0, 1)), **columns)
    return table.iloc[order].reset_index(drop=True)


def edge_table(new: NewEdges | None, chosen: list[int]) -> pd.DataFrame:
    rows = [new.fields(i) for i in chosen] if new else []
    return pd.DataFrame(rows, columns=None if rows else ["source", "target", "both_ways"])


def edges_and_nodes(graph: Graph, given: Any, what: str) -> tuple[Ints, Ints]:
    """From edges, or from {"edges": ..., "nodes": ...}. An edge stands for both directions."""
    parts = {} if given is None else given if by_kind(given) else {"edges": given}
    edges = edge_ids(graph, parts["edges"], what) if "edges" in parts else _NONE
    reverses = reverses_of(graph, edges)
    edges = np.union1d(edges, reverses[reverses >= 0])
    return edges, node_ids(graph, parts["nodes"]) if "nodes" in parts else _NONE


def _intact(evaluator: Evaluator) -> Floats:
    return evaluator(Edits.intact()) if evaluator.is_random else evaluator.intact


def _removal(evaluator: Evaluator, given: Any) -> Edits:
    graph, task = evaluator.graph, evaluator.task
    edges, nodes = edges_and_nodes(graph, given, "remove=")
    if np.isin(nodes, task.anchors).any() or np.isin(edges, task.own_edges).any():
        raise ValueError(f"remove= would take away {task.label} itself, which the output is for.")
    if np.isin(nodes, evaluator.pinned).any():
        raise ValueError("remove= names a node that one of the model's inputs points to.")
    edges = np.union1d(edges, graph.neighbours.edges_at(nodes))
    change = Edits(edges, np.zeros((1, len(edges)), dtype=bool))
    if len(nodes):
        change = change.changed(node_ids=nodes, nodes=np.zeros((1, len(nodes)), dtype=bool))
    if len(edges) or len(nodes):
        evaluator.check_removal(change.wiring)
        evaluator.check_players(change.wiring)
    return change


def _patches(evaluator: Evaluator, given: Any) -> list[Patch]:
    """From {node: {feature: value}}, or that and {edge: {attribute: value}} by kind."""
    parts = {} if given is None else given if by_kind(given) else {"nodes": given}
    graph, patches = evaluator.graph, []
    attributes = evaluator.attributes
    for kind, entries in parts.items():
        if not isinstance(entries, Mapping) or not all(
            isinstance(values, Mapping) for values in entries.values()
        ):
            raise TypeError(
                'set= is {node: {feature: value}}, or {"nodes": ..., "edges": {edge: {attribute: '
                "value}}}."
            )
        for owner, values in entries.items():
            if kind == "nodes":
                places = graph.schema.split_nodes(np.array([graph.position(owner)]))
            else:
                edges = _one_edge(graph, owner)
                places = graph.schema.split_edges(_with_mirrors(graph, edges, attributes))
            unused, choices = set(values), []
            for of_type, row in zip(*places, strict=True):
                for attribute in attributes:
                    if (attribute.kind, attribute.type) != (kind.removesuffix("s"), of_type):
                        continue
                    new_row = np.full((1, attribute.width), np.nan)
                    unused -= set(write(evaluator, attribute, new_row[0], values))
                    is_set = ~np.isnan(new_row)[None]
                    patches.append(
                        Patch(attribute, np.array([row]), np.nan_to_num(new_row), is_set)
                    )
                    choices += names.column_names(graph, attribute, evaluator.options.feature_names)
            for name in unused:
                if not choices:
                    raise ValueError(
                        f"The model gets no numbers for these {kind} that set= could change."
                    )
                raise unknown("feature in set=", name, list(dict.fromkeys(choices))[:20])
    return patches


def _one_edge(graph: Graph, given: Any) -> Ints:
    """An id or (source, target), after the edge type if there are types. In that direction only."""
    if not graph.schema.heterogeneous:
        return edge_ids(graph, [given], "set=", either_way=False)
    if not isinstance(given, tuple) or len(given) not in (2, 3):
        raise ValueError(
            f"An edge in set= is (edge_type, id) or (edge_type, source, target); got {given!r}."
        )
    by_type = {given[0]: [given[1:] if given[2:] else given[1]]}
    return edge_ids(graph, by_type, "set=", either_way=False)


def _with_mirrors(graph: Graph, edges: Ints, attributes: Collection[Attribute]) -> Ints:
    """With their other directions, if the graph stores each undirected edge of the kind twice.

    Otherwise an edge that runs the other way is another event, such as a refund.
    """
    alike = np.union1d(edges, edges_of_kind(graph, int(kinds_of(graph, edges)[0])))
    alike = alike[graph.edge_index[0, alike] != graph.edge_index[1, alike]]
    reverses = reverses_of(graph, alike)
    if not len(alike) or (reverses < 0).any():
        return edges

    def values(ids: Ints) -> dict[str, Floats]:
        types, rows = graph.schema.split_edges(ids)
        return {a.name: a.read(rows) for a in attributes if (a.kind, a.type) == ("edge", types[0])}

    forward, backward = values(alike), values(reverses)
    if all(
        np.array_equal(forward[name], backward[name]) for name in forward.keys() & backward.keys()
    ):
        return np.union1d(edges, reverses[np.isin(alike, edges)])
    return edges
