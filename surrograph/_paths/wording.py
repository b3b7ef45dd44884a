"""A path in the caller's ids, as a metapath, and as a sentence."""

import re
from bisect import bisect_right
from collections.abc import Collection, Hashable, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from surrograph._errors import unknown
from surrograph._graph import Graph
from surrograph._paths.search import Path
from surrograph._players import HELD, Players
from surrograph._report.text import capital

Wording = Mapping[Hashable, str]

PEOPLE = ("user", "person", "customer", "patient", "author", "actor", "director", "artist")
"""The node types that a sentence calls "who", unless the caller names others."""
_REVERSED = re.compile(r"(rev|reverse|inv|inverse)[_-].+|.+([_-](rev|reverse|inv|inverse)|\^-1)")


class Step(NamedTuple):
    """An edge as a path takes it."""

    relation: Hashable  # of the edge that runs the path's way if there is one; None if unnamed
    name: str  # of the relation that is spoken of, which may be the reverse of that
    verb: str
    is_forward: bool  # whether that one runs the path's way
    is_mutual: bool  # whether both directions have the same relation


class Told(NamedTuple):
    """A path as it is shown: from a link's source to its target, or from afar into a node."""

    nodes: tuple[int, ...]  # positions in the graph
    steps: tuple[Step, ...]


class Narrator:
    def __init__(
        self,
        graph: Graph,
        players: Players,
        is_link: bool,
        wording: Wording,
        people: Collection[str],
    ) -> None:
        self._graph, self._players, self._is_link = graph, players, is_link
        self._wording, self._people = wording, people
        self._first_of_row = np.searchsorted(
            players.edge_row[players.edge_row != HELD], np.arange(players.n_rows + 1)
        )
        self._steps: dict[tuple[int, int], Step] = {}
        _check_wording(wording, graph)

    def tell(self, path: Path) -> Told:
        nodes, rows = path if self._is_link else (path.nodes[::-1], path.rows[::-1])
        steps = tuple(self._step(row, node) for row, node in zip(rows, nodes[:-1], strict=True))
        return Told(tuple(self._players.node_id[list(nodes)].tolist()), steps)

    def metapath(self, told: Told) -> str:
        """Such as "user -[liked]-> film <-[directed]- director"."""
        words = [self.node_type(told.nodes[0])]
        for step, node in zip(told.steps, told.nodes[1:], strict=True):
            line = f"-[{step.name}]-" if step.name else "-"
            if not step.is_mutual:
                line = f"{line}>" if step.is_forward else f"<{line}"
            words += [line, self.node_type(node)]
        return " ".join(words)

    def sentence(self, told: Told) -> str:
        """Such as "Ada liked Alien, which Scott directed, who directed Gladiator"."""
        clauses, ends_on_its_node = [], False
        for (node, other), step in zip(pairwise(told.nodes), told.steps, strict=True):
            here, there = self.node_text(node), self.node_text(other)
            if ends_on_its_node:
                is_person = self.node_type(node).lower() in self._people
                if step.is_forward:
                    clauses.append(f"{'who' if is_person else 'which'} {step.verb} {there}")
                else:
                    clauses.append(f"{'whom' if is_person else 'which'} {there} {step.verb}")
                continue
            subject, thing = (here, there) if step.is_forward else (there, here)
            clauses.append(f"{'and ' if clauses else ''}{subject} {step.verb} {thing}")
            # A "which" after this clause would be read as about its last word.
            ends_on_its_node = step.is_forward
        text = f"{', '.join(clauses)}."
        # The caller's own names keep their case.
        first = told.nodes[0] if told.steps[0].is_forward else told.nodes[1]
        return capital(text) if text.startswith(f"{self.node_type(first)} ") else text

    def node_type(self, node: int) -> str:
        schema = self._graph.schema
        if not schema.heterogeneous:
            return "node"
        return schema.node_types[bisect_right(schema.node_offsets, node) - 1]

    def node_text(self, node: int) -> str:
        """Its name if that is a word, else its label and number, else its type and number."""
        graph = self._graph
        name = graph.name(node)[1] if graph.schema.heterogeneous else graph.name(node)
        if isinstance(name, str):
            return name
        label = None if graph.node_labels is None else graph.node_labels[node]
        if label in (None, str(name)):
            return f"{self.node_type(node)} {name}"
        return f"{label} ({name})"

    def _step(self, row: int, start: int) -> Step:
        if (row, start) not in self._steps:
            players, relations = self._players, {}
            for edge in range(*self._first_of_row[row : row + 2]):
                is_forward = bool(players.edge_ends[0, edge] == start)
                relations[is_forward] = self._relation(int(players.edge_id[edge]))
            self._steps[row, start] = self._step_along(relations)
        return self._steps[row, start]

    def _step_along(self, relations: Mapping[bool, Hashable]) -> Step:
        """`relations` has that of the edge that runs forward, and of the one that runs back."""

        def preference(is_forward: bool) -> tuple[bool, bool, bool]:
            relation = relations[is_forward]
            is_plain = not _REVERSED.fullmatch(_name(relation))
            return self._own_words(relation) is not None, is_plain, is_forward

        is_forward = max(relations, key=preference)
        spoken, name = relations[is_forward], _name(relations[is_forward])
        is_mutual = len(relations) == 2 and _name(relations[True]) == _name(relations[False])
        verb = self._own_words(spoken)
        if verb is None and (name in ("", "to") or name.isdigit()):
            verb = "is linked to" if is_mutual else "links to"
            verb = f"is linked by relation {name} to" if name.isdigit() else verb
        taken = relations.get(True, spoken)
        relation = taken[1] if isinstance(taken, tuple) else taken
        return Step(relation, name, verb or name.replace("_", " "), is_forward, is_mutual)

    def _relation(self, edge: int) -> Hashable:
        """An edge type, a relation's name or number, or None."""
        graph = self._graph
        if graph.schema.heterogeneous:
            return graph.schema.edge_types[int(graph.schema.split_edges(edge)[0])]
        if graph.relations is None:
            return None
        number = int(graph.relations.numbers[edge])
        return graph.relations.names[number] if graph.relations.names else number

    def _own_words(self, relation: Hashable) -> str | None:
        return self._wording.get(relation, self._wording.get(_name(relation)))


def _name(relation: Hashable) -> str:
    if isinstance(relation, tuple):
        return str(relation[1])
    return "" if relation is None else str(relation)


def _check_wording(wording: Wording, graph: Graph) -> None:
    known: list[Hashable] = [None]
    if graph.schema.heterogeneous:
        known = [*dict.fromkeys(map(_name, graph.schema.edge_types)), *graph.schema.edge_types]
    elif graph.relations is not None:
        known = [*(graph.relations.names or np.unique(graph.relations.numbers).tolist())]
    for relation in wording:
        if relation not in known:
            raise unknown("relation in wording=", relation, known[:20])
