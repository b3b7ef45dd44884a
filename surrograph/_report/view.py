"""One output of a result, in the words that plots, pages and tables share."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import pandas as pd

from surrograph._arrays import Bools, Ints
from surrograph._errors import unknown
from surrograph._options import BY_EFFECT
from surrograph._players import HELD, Players
from surrograph._report import molecule
from surrograph._report.text import one_line
from surrograph._results import Result, naming
from surrograph._results.readout import quantity_of

if TYPE_CHECKING:
    from rdkit.Chem import Mol

ClassNames = str | Sequence[str] | Mapping[int, str] | None
_Text = TypeVar("_Text")

NOUNS = {
    "groups": "group",
    "edges": "edge",
    "directed_edges": "directed edge",
    "nodes": "node",
    "features": "feature",
    "interactions": "interaction",
}
EDGE_TABLES = ("edges", "directed_edges")
BOTH_WAYS, ONE_WAY = " \N{EN DASH} ", " \N{RIGHTWARDS ARROW} "
NO_RANK = -1


@dataclass(frozen=True, eq=False)
class EdgeRows:
    """The rows of a table of edges, by rank."""

    ends: Ints
    is_one_way: Bools
    suffixes: list[str]
    """What tells a row from others with the same ends: its relation, or its id."""


class View:
    """A "rank" is a row's place by importance, and a "node" is an index into `players.node_id`.

    `extra_nodes` has the text of further nodes to list, by their position in the graph.
    """

    def __init__(
        self,
        whole: Result,
        class_names: ClassNames = None,
        extra_nodes: Mapping[int, str] | None = None,
    ) -> None:
        self.whole, self.result = whole, whole.for_output()
        self.game, self.analysis = self.result.game, self.result.analysis
        self.task = self.game.task
        self.players = _with_extra_nodes(self.analysis.players, extra_nodes or {})
        self.n_nodes = len(self.players.node_id)
        self._named = self.result.readout.named(class_names, len(self.game.prediction))
        self.class_names = self._named.class_names
        confidence = self.analysis.settings.confidence
        self.q, self.level = round(1 - confidence, 10), f"{100 * confidence:g}%"
        self._orders: dict[str, Ints] = {}
        self._statistics: dict[str, pd.DataFrame] = {}
        self._edge_rows: dict[str, EdgeRows] = {}

    # Tables

    @cached_property
    def tables(self) -> list[str]:
        """The tables that have rows, the main one first."""
        return [table for table in NOUNS if table in self.analysis.tables and self.n_rows(table)]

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
        """For each rank, its row in the players' order."""
        if table not in self._orders:
            self._orders[table] = self.analysis.order(table)
        return self._orders[table]

    def n_rows(self, table: str) -> int:
        return len(self.order(table))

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

    @cached_property
    def player_rows(self) -> pd.DataFrame:
        """Every player once, table by table, with its `table` and its `rank` there."""
        frames = []
        for table in ("groups", *self.game.remove):
            rows = self._with_table_and_rank(table)
            if table == "edges":
                rows = self._edges_outside_groups(rows)
            elif table == "nodes":
                groups = self.players.node_group[self.players.node_switch != HELD]
                rows = rows[groups[self.order(table)] == HELD]
            frames.append(rows)
        filled = [rows for rows in frames if len(rows)]
        return pd.concat(filled or frames[:1], ignore_index=True)

    @cached_property
    def mattering_rows(self) -> list[pd.DataFrame]:
        """The player rows that matter, by table, with the table that tells most first.

        Importance compares rows of one table. Between tables, groups lead, then larger effects.
        """
        mattering = self.player_rows[self.player_rows["matters"]]
        tables = [rows for _, rows in mattering.groupby("table", sort=False)]
        return sorted(
            tables, key=lambda rows: (rows["table"].iat[0] != "groups", -abs(rows["coef"].iat[0]))
        )

    @property
    def opening_table(self) -> str:
        """The table whose rows a report names first, and so opens on."""
        return self.mattering_rows[0]["table"].iat[0] if self.mattering_rows else self.table(None)

    @property
    def ranks_by_effect(self) -> bool:
        """Whether importance only repeats the effect."""
        return self.result.settings.rank_by in BY_EFFECT

    # Names of rows

    def names(self, table: str, ranks: Ints, most: int | None = None) -> list[str]:
        """Rows in words, with each end of an edge cut to `most` characters."""
        if table not in EDGE_TABLES:
            names = naming.row_names(self._labelled, table, self.analysis.fit.pairs)
            longest = None if most is None else 2 * most
            return [one_line(names[row], longest) for row in self.order(table)[ranks]]
        rows, names = self.edge_rows(table), []
        for rank in ranks:
            source, target = (one_line(self.node_texts[end], most) for end in rows.ends[:, rank])
            joint = ONE_WAY if rows.is_one_way[rank] else BOTH_WAYS
            names.append(f"{source}{joint}{target}{rows.suffixes[rank]}")
        return names

    def name(self, table: str, rank: int, most: int | None = None) -> str:
        return self.names(table, np.array([rank]), most)[0]

    def edge_rows(self, table: str) -> EdgeRows:
        if table not in self._edge_rows:
            order = self.order(table)
            edges = naming.edge_positions(self.players, table)[order]
            is_one_way = np.ones(len(edges), dtype=bool)
            if table == "edges":
                is_one_way = self.analysis.directions[order] == 1
            ends = self.players.edge_ends[:, edges]
            self._edge_rows[table] = EdgeRows(ends, is_one_way, _suffixes(self.players, edges))
        return self._edge_rows[table]

    def noun(self, table: str) -> str:
        """What a row of a table is called."""
        return self.reworded(NOUNS[table])

    def reworded(self, sentence: str) -> str:
        """Our prose with "player" spelt out, and with bonds and atoms for a molecule."""
        nouns = [NOUNS[table] for table in self.tables if table in ("groups", *self.game.remove)]
        sentence = sentence.replace("player", " or ".join(nouns) or "edge")
        if self.molecule is not None:
            sentence = re.sub(r"\bnode", "atom", re.sub(r"\bedge", "bond", sentence))
        sentence = re.sub(r"\ban(?= bond)", "a", sentence)
        return re.sub(r"\ba(?= edge| atom)", "an", sentence)

    @property
    def members(self) -> list[str]:
        """Each group's members in words, in the players' order."""
        members = []
        for words in naming.members(self._labelled):
            noun, space, names = words.partition(" ")
            members.append(self.reworded(noun) + space + names)
        return members

    # Nodes

    @cached_property
    def target_nodes(self) -> Ints:
        return np.searchsorted(self.players.node_id, np.array(self.task.anchors, dtype=int))

    @property
    def is_link(self) -> bool:
        """Whether the prediction is about a pair of nodes, which need not be an edge."""
        return self.task.scores_pairs and len(self.target_nodes) == 2

    @cached_property
    def asked_pairs(self) -> list[tuple[int, int]]:
        """The nodes of the link that is explained, and of the link that it is set against."""
        versus = self.result.readout.versus
        if versus is None or not isinstance(versus.rival, tuple):
            return [tuple(self.target_nodes.tolist())] if self.is_link else []
        node_of = {self.node_keys[node]: node for node in self.target_nodes.tolist()}
        pairs = []
        for *relation, source, target in (self.task.target, versus.rival):
            if self.players.schema.heterogeneous:
                ((source_type, _, target_type),) = relation
                source, target = (source_type, source), (target_type, target)
            pairs.append((node_of[source], node_of[target]))
        return pairs

    @cached_property
    def node_ranks(self) -> Ints:
        """Each node's rank in the table of nodes, or NO_RANK."""
        ranks = np.full(self.n_nodes, NO_RANK)
        playing = np.flatnonzero(self.players.node_switch != HELD)
        ranks[playing[self.order("nodes")]] = np.arange(len(playing))
        return ranks

    @cached_property
    def node_types(self) -> Ints:
        return self.players.schema.split_nodes(self.players.node_id)[0]

    @cached_property
    def node_names(self) -> list[Hashable]:
        """Each node's name, or else its id within its type."""
        if self.players.node_names is not None:
            return list(self.players.node_names)
        return self.players.schema.split_nodes(self.players.node_id)[1].tolist()

    @cached_property
    def node_keys(self) -> list[Hashable]:
        """Each node as the caller would give it to `node=`."""
        schema = self.players.schema
        if not schema.heterogeneous:
            return self.node_names
        typed = zip(self.node_types, self.node_names, strict=True)
        return [(schema.node_types[node_type], name) for node_type, name in typed]

    @cached_property
    def node_texts(self) -> list[str]:
        """Each node in full: its type, label and name, as far as it has them."""
        return [one_line(text) for text in naming.node_texts(self._labelled)]

    def short_names(self, nodes: Ints) -> list[str]:
        """For a picture: labels where there are no names, and both where there are."""
        names = [str(self.node_names[node]) for node in nodes]
        if self.players.node_labels is None:
            return names
        labels = [self.players.node_labels[node] for node in nodes]
        if self.players.node_names is None:
            return labels
        return [
            name if label == name else f"{label} ({name})"
            for label, name in zip(labels, names, strict=True)
        ]

    @property
    def has_picture(self) -> bool:
        """Features have no place in a graph."""
        return self.game.remove != ("features",)

    @cached_property
    def smiles_molecule(self) -> Mol | None:
        return molecule.from_smiles(self.game.context.get("smiles"), self.players)

    @cached_property
    def molecule(self) -> Mol | None:
        """RDKit's molecule, from SMILES or else from element labels; None for any other graph."""
        if self.smiles_molecule is not None:
            return self.smiles_molecule
        return molecule.from_labels(self.players)

    # The output

    @property
    def quantity(self) -> str:
        """Such as "probability of class 3", or "probability of fraud"."""
        return quantity_of(self._named, len(self.game.prediction), "link" in self.game.request)

    @property
    def sides(self) -> tuple[str, str] | None:
        """For a contrast: what a positive effect favours, and what a negative one does."""
        if self.result.readout.versus is None or self.class_names is None:
            return None
        rival, name = self.class_names
        return one_line(name), one_line(rival)

    @property
    def scale_ends(self) -> tuple[str, str]:
        """The words at the blue and the red end of the colour scale."""
        if self.sides is None:
            return "opposes", "supports"
        name, rival = (one_line(side, 22) for side in self.sides)
        return f"for {rival}", f"for {name}"

    def class_name(self, output: int) -> str:
        if self.class_names is not None:
            return self.class_names[output]
        return f"{'class' if self.result.readout.classifier else 'output'} {output}"

    @cached_property
    def _labelled(self) -> Players:
        """The players, with elements as labels if they have none and are a known molecule."""
        if self.players.node_labels is not None or self.smiles_molecule is None:
            return self.players
        symbols = [atom.GetSymbol() for atom in self.smiles_molecule.GetAtoms()]
        return replace(self.players, node_labels=tuple(symbols[i] for i in self.players.node_id))

    def _with_table_and_rank(self, table: str) -> pd.DataFrame:
        return self.statistics(table).rename_axis("rank").reset_index().assign(table=table)

    def _edges_outside_groups(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Where one direction of an edge is in a group, the other stands alone."""
        players = self.players
        grouped_rows = players.edge_row[players.edge_group != HELD]
        outside = rows[~np.isin(self.order("edges"), grouped_rows)]
        directed = self.order("directed_edges")
        is_alone = np.isin(players.edge_row[directed], grouped_rows)
        is_alone &= players.edge_group[directed] == HELD
        if not is_alone.any():
            return outside
        return pd.concat([outside, self._with_table_and_rank("directed_edges")[is_alone]])


def _suffixes(players: Players, edges: Ints) -> list[str]:
    edge_types, ids = players.schema.split_edges(players.edge_id[edges])
    suffixes = np.full(len(edges), "", dtype=object)
    triples = players.schema.edge_types
    for edge_type, (source, relation, target) in enumerate(triples):
        if sum((other[0], other[2]) == (source, target) for other in triples) > 1:
            suffixes[edge_types == edge_type] = f" ({one_line(relation)})"
    if "relation" in players.edge_tags:
        suffixes += [f" ({one_line(name)})" for name in players.edge_tags["relation"][edges]]
    if "e_id" in players.edge_tags:
        ids = players.edge_tags["e_id"][edges]
    sources, targets = players.edge_ends[:, edges]
    told_so_far = pd.DataFrame({"source": sources, "target": targets, "suffix": suffixes})
    for row in np.flatnonzero(told_so_far.duplicated(keep=False)):
        suffixes[row] += f" #{ids[row]}"
    return suffixes.tolist()


def _with_extra_nodes(players: Players, texts: Mapping[int, str]) -> Players:
    """They are no players. Their texts serve as names and as labels."""
    extra_ids = np.setdiff1d(np.array(list(texts), dtype=np.int64), players.node_id)
    if not len(extra_ids):
        return players
    ids = np.concatenate([players.node_id, extra_ids])
    order = np.argsort(ids)
    new_index = np.argsort(order)

    def extended(known: tuple[_Text, ...] | None) -> tuple[_Text | str, ...] | None:
        if known is None:
            return None
        longer: list[_Text | str] = [*known, *(texts[node] for node in extra_ids.tolist())]
        return tuple(longer[index] for index in order)

    return replace(
        players,
        node_id=ids[order],
        node_switch=np.append(players.node_switch, [HELD] * len(extra_ids))[order],
        node_names=extended(players.node_names),
        node_labels=extended(players.node_labels),
        edge_ends=new_index[players.edge_ends],
        group_nodes=np.stack([new_index[players.group_nodes[0]], players.group_nodes[1]]),
        node_tags={},
    )
