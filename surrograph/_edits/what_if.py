"""The plain model's answer to one edit, and to each of many new edges."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from surrograph._arrays import Floats, Ints
from surrograph._edits import names, wording
from surrograph._edits.asker import Asker, estimates, uncertainty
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
from surrograph._players import Attribute, Edits, Patch
from surrograph._players.lookup import by_kind, edge_ids, node_ids

_CONFIRMED = 3
_NONE: Ints = np.empty(0, dtype=np.int64)


@dataclass(frozen=True, eq=False, repr=False)
class Answer:
    """What `what_if` gives. For several models, or a random one, the numbers are means."""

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

    @property
    def change(self) -> float:
        """`prediction` less `original`."""
        return self.prediction - self.original


def what_if(asker: Asker, add: Any, remove: Any, values: Any) -> Answer:
    edit = _removal(asker, remove).changed(patches=tuple(_patches(asker, values)))
    if add is not None and len(edges := read_edges(asker.graph, add, "add=")):
        asker = asker.for_new_edges()
        new = NewEdges(asker, edges)
        edit = new.added_to(edit, np.ones((1, len(new)), dtype=bool))
    before, after = _intact(asker), asker.ask(edit)
    found = estimates(asker.values(after) - asker.values(before), asker.options.confidence)
    original, label = (
        int(asker.readout.labels(asker.joined(raw))[0]) if asker.readout.classifier else None
        for raw in (before, after)
    )
    return Answer(
        prediction=float(asker.values(after).mean()),
        original=float(asker.values(before).mean()),
        **{name: found[name].item() for name in ("ci_low", "ci_high", "exact")},
        label=label,
        original_label=original,
        outputs=asker.joined(after)[0],
        subject=asker.task.label,
        quantity=wording.quantity(asker),
        uncertainty=uncertainty(asker),
    )


def additions(asker: Asker, candidates: Any) -> pd.DataFrame:
    """A row for each new edge alone, with the largest change first."""
    asker, graph = asker.for_new_edges(), asker.graph
    edges = (
        propose(asker, _NONE)
        if candidates is None
        else read_edges(graph, candidates, "candidates=")
    )
    new = NewEdges(asker, edges)

    def each(chosen: Any) -> Edits:
        none = Edits(_NONE, np.ones((len(chosen), 0), dtype=bool))
        return new.added_to(none, np.arange(len(new)) == np.asarray(chosen)[:, None])

    before = asker.values(_intact(asker))
    while True:
        after = np.concatenate(
            [before[..., :0], *(asker.values(asker.ask(each([i]))) for i in range(len(new)))],
            axis=2,
        )
        columns = estimates(after - before, asker.options.confidence)
        order = np.argsort(-np.abs(columns["coef"]), kind="stable")
        if asker.bears_out(each(order[:_CONFIRMED])):
            break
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


def _intact(asker: Asker) -> Floats:
    return asker.ask(Edits.intact()) if asker.is_random else asker.intact


def _removal(asker: Asker, given: Any) -> Edits:
    graph, task = asker.graph, asker.task
    edges, nodes = edges_and_nodes(graph, given, "remove=")
    if np.isin(nodes, task.anchors).any() or np.isin(edges, task.own_edges).any():
        raise ValueError(f"remove= would take away {task.label} itself, which the output is for.")
    if np.isin(nodes, asker.adapter.pinned).any():
        raise ValueError("remove= names a node that one of the model's inputs points to.")
    edges = np.union1d(edges, graph.neighbours.edges_at(nodes))
    change = Edits(edges, np.zeros((1, len(edges)), dtype=bool))
    if len(nodes):
        change = change.changed(node_ids=nodes, nodes=np.zeros((1, len(nodes)), dtype=bool))
    if len(edges) or len(nodes):
        for oracle in asker.oracles:
            oracle.adapter.check_removal(task, wiring := change.wiring)
            oracle.adapter.check_players(task, wiring)
    return change


def _patches(asker: Asker, given: Any) -> list[Patch]:
    """From {node: {feature: value}}, or that and {edge: {attribute: value}} by kind."""
    parts = {} if given is None else given if by_kind(given) else {"nodes": given}
    graph, patches = asker.graph, []
    attributes = {
        (one.kind, one.type, one.name): one
        for oracle in asker.oracles
        for one in oracle.adapter.attributes(asker.task)
    }.values()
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
                for one in (a for a in attributes if (a.kind, a.type) == (kind[:-1], of_type)):
                    replaced = np.full((1, one.width), np.nan)
                    unused -= set(write(asker, one, replaced[0], values))
                    known = ~np.isnan(replaced)
                    patches.append(
                        Patch(one, np.array([row]), np.nan_to_num(replaced), known[None])
                    )
                    choices += names.column_names(graph, one, asker.options.feature_names)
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
