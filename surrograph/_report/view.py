"""One output of a result, in the words that plots, pages and tables share."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from surrograph._arrays import Ints
from surrograph._errors import unknown
from surrograph._options import BY_EFFECT
from surrograph._players import HELD, Players
from surrograph._report import molecule
from surrograph._report.summary import quantity
from surrograph._report.text import one_line
from surrograph._results import Result, naming

NOUNS = {
    "groups": "group",
    "edges": "edge",
    "directed_edges": "directed edge",
    "nodes": "node",
    "features": "feature",
    "interactions": "interaction",
}
BOTH_WAYS, ONE_WAY = " \N{EN DASH} ", " \N{RIGHTWARDS ARROW} "


class View:
    """Rows are numbered by rank, and nodes by their place in the players' list.

    `others` has the text of further nodes to list, by their position in the graph.
    """

    def __init__(
        self, whole: Result, class_names: Any = None, others: Mapping[int, str] | None = None
    ) -> None:
        self.whole, self.result = whole, whole.for_output()
        self.game, self.analysis = self.result.game, self.result.analysis
        self.task = self.game.task
        self.players = _including(self.analysis.players, others or {})
        self.class_names = _class_names(class_names, len(self.game.prediction))
        confidence = self.analysis.settings.confidence
        self.q, self.level = round(1 - confidence, 10), f"{100 * confidence:g}%"
        self._orders: dict[str, Ints] = {}
        self._statistics: dict[str, pd.DataFrame] = {}
        self._edge_parts: dict[str, tuple[Ints, Ints, Any, Any]] = {}

    @cached_property
    def tables(self) -> list[str]:
        """The tables that have rows, the main one first."""
        return [
            name for name in NOUNS if name in self.result.analysis.tables and len(self.order(name))
        ]

    def table(self, name: str | None) -> str:
        """The table that the caller asked for, or else the main one."""
        if name is None:
            return self.tables[0] if self.tables else self.game.remove[0]
        if name not in NOUNS:
            raise unknown("table", name, NOUNS)
        if name not in self.tables and name not in self.game.remove:
            raise ValueError(f"This result has no {name}. Its tables are: {self.tables}.")
        return name

    def order(self, table: str) -> Ints:
        if table not in self._orders:
            self._orders[table] = self.analysis.order(table)
        return self._orders[table]

    def statistics(self, table: str) -> pd.DataFrame:
        """A table's numbers by rank, and which rows matter. Callers share the frame."""
        if table not in self._statistics:
            columns, order = self.result.statistics(table), self.order(table)
            ranked = {name: values[order, 0] for name, values in columns.items()}
            ranked["matters"] = self.result.matters(table)[order]
            self._statistics[table] = pd.DataFrame(ranked)
        return self._statistics[table]

    def rows(self, table: str, k: int | None, most: int | None = None) -> pd.DataFrame:
        """The `k` leading rows' statistics, with a `name` each."""
        rows = self.statistics(table).iloc[:k]
        return rows.assign(name=self.names(table, np.arange(len(rows)), most))

    def names(self, table: str, ranks: Ints, most: int | None = None) -> list[str]:
        """Rows in words, with each end of an edge cut to `most` characters."""
        if table not in ("edges", "directed_edges"):
            names = naming.row_names(self._labelled, table, self.analysis.fit.pairs)
            return [one_line(names[row], most and 2 * most) for row in self.order(table)[ranks]]
        nodes = [one_line(text, most) for text in self.node_texts] if most else self.node_texts
        parts = zip(*(column[ranks] for column in self.edge_parts(table)), strict=True)
        return [
            f"{nodes[a]}{ONE_WAY if one_way else BOTH_WAYS}{nodes[b]}{suffix}"
            for a, b, one_way, suffix in parts
        ]

    def edge_parts(self, table: str) -> tuple[Ints, Ints, Any, Any]:
        """Each edge's two ends, whether it is one-way, and what tells it from others with them."""
        if table in self._edge_parts:
            return self._edge_parts[table]
        players, order = self.players, self.order(table)
        edges = naming.edge_positions(players, table)[order]
        source, target = players.edge_ends[:, edges]
        one_way = np.ones(len(edges), dtype=bool)
        if table == "edges":
            one_way = self.analysis.directions[order] == 1
        kinds, ids = players.schema.split_edges(players.edge_id[edges])
        suffix = np.full(len(edges), "", dtype=object)
        types = players.schema.edge_types
        for kind, (start, relation, end) in enumerate(types):
            if sum((other[0], other[2]) == (start, end) for other in types) > 1:
                suffix[kinds == kind] = f" ({one_line(relation)})"
        if "relation" in players.edge_tags:
            suffix += [f" ({one_line(name)})" for name in players.edge_tags["relation"][edges]]
        ids = players.edge_tags["e_id"][edges] if "e_id" in players.edge_tags else ids
        twins = pd.DataFrame({"a": source, "b": target, "kind": suffix}).duplicated(keep=False)
        for rank in np.flatnonzero(twins):
            suffix[rank] += f" #{ids[rank]}"
        return self._edge_parts.setdefault(table, (source, target, one_way, suffix))

    @cached_property
    def parts(self) -> pd.DataFrame:
        """Every player once, table by table, with its `table` and its `rank` there."""
        frames = []
        for table in ("groups", *self.game.remove):
            rows = self.statistics(table).rename_axis("rank").reset_index().assign(table=table)
            if table == "edges":
                edges = naming.edge_positions(self.players, table)[self.order(table)]
                rows = self._ungrouped(rows, edges)
            elif table == "nodes":
                groups = self.players.node_group[self.players.node_switch != HELD]
                rows = rows[groups[self.order(table)] == HELD]
            frames.append(rows)
        return pd.concat([f for f in frames if len(f)] or frames[:1], ignore_index=True)

    def noun(self, table: str) -> str:
        """What a row of a table is called."""
        return self.in_own_words(NOUNS[table])

    def in_own_words(self, sentence: str) -> str:
        """Our own prose, with "player" spelt out, and with bonds and atoms for a molecule."""
        kinds = [NOUNS[t] for t in self.tables if t in ("groups", *self.game.remove)]
        sentence = sentence.replace("player", " or ".join(kinds) or "edge")
        if self.molecule is not None:
            sentence = re.sub(r"\bnode", "atom", re.sub(r"\bedge", "bond", sentence))
        sentence = re.sub(r"\ban(?= bond)", "a", sentence)
        return re.sub(r"\ba(?= edge| atom)", "an", sentence)

    @property
    def ranks_by_effect(self) -> bool:
        """Whether importance only repeats the effect."""
        return self.result.settings.rank_by in BY_EFFECT

    @property
    def members(self) -> list[str]:
        """Each group's members in words, in the players' order."""
        return [
            self.in_own_words(noun) + space + rest
            for noun, space, rest in (one.partition(" ") for one in naming.members(self._labelled))
        ]

    @property
    def is_link(self) -> bool:
        """Whether the prediction is about a pair of nodes, which need not be an edge."""
        return "link" in self.game.request and len(self.anchors) == 2

    def part_name(self, table: str, rank: int, most: int) -> str:
        return self.names(table, np.array([rank]), most)[0]

    @cached_property
    def node_ranks(self) -> Ints:
        """Each node's row in the table of nodes, or -1."""
        ranks = np.full(len(self.players.node_id), -1)
        playing = np.flatnonzero(self.players.node_switch != HELD)
        ranks[playing[self.order("nodes")]] = np.arange(len(playing))
        return ranks

    @cached_property
    def anchors(self) -> Ints:
        return np.searchsorted(self.players.node_id, np.array(self.task.anchors, dtype=int))

    @cached_property
    def node_texts(self) -> list[str]:
        return [one_line(text) for text in naming.node_texts(self._labelled)]

    @cached_property
    def node_keys(self) -> list[Any]:
        """Each node as the caller would give it to `node=`."""
        players, schema = self.players, self.players.schema
        kinds, ids = schema.split_nodes(players.node_id)
        names = ids.tolist() if players.node_names is None else list(players.node_names)
        if not schema.heterogeneous:
            return names
        return [(schema.node_types[kind], name) for kind, name in zip(kinds, names, strict=True)]

    @cached_property
    def smiles_molecule(self) -> Any:
        return molecule.from_smiles(self.game.context.get("smiles"), self.players)

    @cached_property
    def molecule(self) -> Any:
        """RDKit's molecule, from SMILES or else from element labels; None for any other graph."""
        known = self.smiles_molecule
        return molecule.from_labels(self.players) if known is None else known

    @property
    def quantity(self) -> str:
        """Such as "probability of class 3", or "probability of fraud"."""
        words, output = quantity(self.result), int(self.result.readout.output)
        if self.class_names is None:
            return words
        name = self.class_names[-1 if len(self.game.prediction) == 1 else output]
        if self.result.readout.returns == "values":
            return name
        return (
            f"{'raw output' if self.result.readout.scale == 'raw' else words.split()[0]} of {name}"
        )

    def class_name(self, output: int) -> str:
        if self.class_names is not None:
            return self.class_names[output]
        return f"{'class' if self.result.readout.classifier else 'output'} {output}"

    @cached_property
    def _labelled(self) -> Any:
        """The players, with elements as labels if they have none and are a known molecule."""
        if self.players.node_labels is not None or self.smiles_molecule is None:
            return self.players
        symbols = [atom.GetSymbol() for atom in self.smiles_molecule.GetAtoms()]
        return replace(self.players, node_labels=tuple(symbols[i] for i in self.players.node_id))

    def _ungrouped(self, rows: pd.DataFrame, edges: Ints) -> pd.DataFrame:
        """The edges outside groups. Where one direction is in a group, the other stands alone."""
        players = self.players
        grouped = players.edge_row[players.edge_group != HELD]
        touched = np.isin(players.edge_row[edges], grouped)
        order = self.order("directed_edges")
        alone = np.isin(players.edge_row[order], grouped) & (players.edge_group[order] == HELD)
        if not alone.any():
            return rows[~touched]
        halves = self.statistics("directed_edges").rename_axis("rank").reset_index()
        return pd.concat([rows[~touched], halves[alone].assign(table="directed_edges")])


def _including(players: Players, others: Mapping[int, str]) -> Players:
    """With further nodes, which are no players. Their texts serve as names and as labels."""
    fresh = np.setdiff1d(np.array(list(others), dtype=np.int64), players.node_id)
    if not len(fresh):
        return players
    ids = np.concatenate([players.node_id, fresh])
    order, place = np.argsort(ids), np.argsort(np.argsort(ids))

    def texts(known: tuple[Any, ...] | None) -> tuple[Any, ...] | None:
        longer = [*(known or ()), *(others[node] for node in fresh.tolist())]
        return None if known is None else tuple(longer[i] for i in order)

    return replace(
        players,
        node_id=ids[order],
        node_switch=np.append(players.node_switch, [HELD] * len(fresh))[order],
        node_names=texts(players.node_names),
        node_labels=texts(players.node_labels),
        edge_ends=place[players.edge_ends],
        group_nodes=np.stack([place[players.group_nodes[0]], players.group_nodes[1]]),
        node_tags={},
    )


def _class_names(given: Any, n_outputs: int) -> list[str] | None:
    if given is None:
        return None
    if isinstance(given, Mapping):
        given = [given.get(i, f"class {i}") for i in range(max(n_outputs, max(given) + 1))]
    names = [one_line(name) for name in ([given] if isinstance(given, str) else given)]
    # One logit stands for two classes.
    if len(names) != n_outputs and (n_outputs, len(names)) != (1, 2):
        raise ValueError(f"class_names has {len(names)} entries for {n_outputs} outputs.")
    return names
