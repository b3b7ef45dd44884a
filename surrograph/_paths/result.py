"""The paths of one prediction, as users get them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from surrograph._arrays import Floats, locate
from surrograph._edits.asking import estimates
from surrograph._edits.wording import quantity
from surrograph._model import Evaluator
from surrograph._options import whole_number
from surrograph._paths import page
from surrograph._paths.effects import measure
from surrograph._paths.picture import Chain, draw_chains
from surrograph._paths.search import MOST_PATHS, Candidates, list_paths
from surrograph._paths.wording import PEOPLE, Narrator, Wording
from surrograph._players import HELD
from surrograph._report.answers import Answer
from surrograph._report.as_json import write_json
from surrograph._report.story import Tile
from surrograph._report.summary import Summary, uncertainty
from surrograph._report.text import (
    MINUS,
    Destination,
    deliver,
    interval,
    number,
    one_line,
    signed,
)
from surrograph._results import Result
from surrograph._results.naming import edge_positions
from surrograph._samplers import Poisson
from surrograph._text import WIDTH, aligned, counted, wrapped

LONGEST = 6
"""A path of n edges takes 2^n graphs to measure."""
_USUAL_LONGEST = 4
_STATISTICS = ["coef", "std_err", "ci_low", "ci_high"]
_METAPATHS_SHOWN = 5


@dataclass(frozen=True, eq=False, repr=False)
class Paths:
    """The paths that carry a link's score or lead into a node. Made by `Explainer.paths`.

    A path's effect is the part of the output that needs all of its edges together. So an edge
    that paths share is not counted twice, and a hub gets nothing for being popular. Iterating
    gives the sentences.

    Attributes
    ----------
    quantity, prediction
        What the effects are effects on, and its value on the whole graph.
    n_paths
        How many paths there are, of at most `max_length` edges.
    """

    target: Any
    label: str
    quantity: str
    prediction: float
    n_paths: int
    max_length: int
    confidence: float
    uncertainty: str
    notes: tuple[str, ...]
    _table: pd.DataFrame
    _metapaths: pd.DataFrame
    _chains: tuple[Chain, ...]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each path, with the largest effect (`coef`) first.

        `nodes` run from a link's source to its target, or from afar into a node, each as
        (type, id) on a graph with types. `relations` are those of the edges between them.
        """
        return self._table.copy()

    @property
    def metapaths(self) -> pd.DataFrame:
        """For each sequence of types and relations, the total effect of all its `n_paths`."""
        return self._metapaths.copy()

    @property
    def sentences(self) -> list[str]:
        """Each path in plain words."""
        return list(self._table["sentence"])

    def summary(self) -> Summary:
        """Text: the paths with their effects, and the totals by metapath."""
        lines = [one_line(f"Paths for {self.label}: the {self.quantity} is {self.prediction:.4g}")]
        lines.append("=" * WIDTH)
        for place, row in enumerate(self._table.itertuples(), 1):
            effect = f"{signed(row.coef)} ({interval(row.ci_low, row.ci_high)})"
            lines.append(wrapped(f"{row.sentence} {effect}", f"{place}. "))
        if not len(self):
            lines.append(f"No path of up to {counted(self.max_length, 'edge')} has an effect.")
        rows = [
            [
                one_line(row.metapath),
                f"{row.n_paths:,}",
                signed(row.coef),
                interval(row.ci_low, row.ci_high),
            ]
            for row in self._metapaths.head(_METAPATHS_SHOWN).itertuples()
        ]
        if rows:
            header = ["metapath", "paths", "total", f"{100 * self.confidence:g}% interval"]
            lines += ["", *aligned(header, rows)]
        lines += ["", wrapped(self.uncertainty, "Uncertainty: ")]
        lines += [wrapped(note, "Note: ") for note in self.notes]
        lines.append("A path's effect is the part of the output that needs all of its edges.")
        return Summary("\n".join(lines).replace(MINUS, "-"))

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the paths, each as thick as its effect is large. Returns the Axes.

        Parameters
        ----------
        ax
            The Axes to draw on; by default a new figure's.
        """
        caption = (
            f"Effect on the {self.quantity}, with {100 * self.confidence:g}% intervals. "
            "Red raises it, and blue lowers it."
        )
        return draw_chains(self._chains, f"Paths for {self.label}", caption, ax)

    def to_html(self, path: Destination = None) -> str | None:
        """A page that tells and draws the paths, in one file that needs no network.

        Parameters
        ----------
        path
            Where to write it. Without one, its text is returned.
        """
        return deliver(self._answer().to_html(), path)

    def to_json(self, path: Destination = None) -> str | None:
        """The paths with their ids, effects and sentences, and the totals by metapath.

        Parameters
        ----------
        path
            Where to write it. Without one, its text is returned.
        """
        record = {
            "schema": "surrograph.paths/1",
            **{name: value for name, value in vars(self).items() if not name.startswith("_")},
            "paths": self._table.to_dict("records"),
            "metapaths": self._metapaths.to_dict("records"),
        }
        return write_json(record, path)

    def __iter__(self) -> Iterator[str]:
        return iter(self.sentences)

    def __len__(self) -> int:
        return len(self._table)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self._answer().to_notebook()

    def _answer(self) -> Answer:
        level, longest = f"{100 * self.confidence:g}%", counted(self.max_length, "edge")
        return Answer(
            kicker="By which path?",
            title=one_line(f"Paths for {self.label}"),
            lede=page.lede(self._table, self.quantity, level, self.max_length),
            tiles=[
                Tile(
                    "Prediction",
                    number(self.prediction, self._table["coef"].abs().max() / 10),
                    self.quantity,
                ),
                Tile("Paths", f"{self.n_paths:,}", f"of up to {longest}"),
                Tile("Metapaths", f"{len(self._metapaths):,}", "kinds of path"),
            ],
            parts=page.parts(self._table, self._chains, self._metapaths, level),
            uncertainty=self.uncertainty,
            terms=page.TERMS,
            facts={
                "Paths": f"those of up to {longest} that repeat no node",
                "Effects": "measured on the model, in graphs that lack other edges at random",
            },
            notes=self.notes,
        )


def find_paths(
    evaluator: Evaluator,
    result: Result,
    k: int,
    max_length: int | None,
    wording: Wording | None,
    people: Collection[str] | None,
) -> Paths:
    """`result` is of one output, and `evaluator` has its players."""
    task, graph, k = evaluator.task, evaluator.graph, whole_number("k", k, 1)
    max_length = _checked_length(result, max_length)
    people = [people] if isinstance(people, str) else PEOPLE if people is None else people
    people = [kind.lower() for kind in people]
    narrator = Narrator(
        graph, result.players, len(task.parts[0].anchors) > 1, wording or {}, people
    )
    candidates = _candidates(evaluator, result, max_length)
    told = [narrator.tell(path) for path in candidates.paths]
    groups, metapaths = pd.factorize(np.array([narrator.metapath(path) for path in told], object))
    # A probability levels off, which would look like an interaction of any two strong edges.
    scale = "margin" if result.readout.reads_probability else result.readout.scale
    confidence = result.settings.confidence

    def statistics(values: Floats) -> pd.DataFrame:
        return pd.DataFrame(estimates(values, confidence))[_STATISTICS]

    rows, totals = statistics(np.empty((2, 1, 0))), statistics(np.empty((2, 1, 0)))
    if candidates.paths:
        rate = evaluator.options.rate or Poisson.rate
        effects = evaluator.verified(
            lambda: measure(evaluator, candidates, groups, k, rate, scale, result.game.generator())
        )
        rows, totals = statistics(effects.of_leaders), statistics(effects.totals)
        rows.index = effects.leaders
        rows = _by_size(rows[rows["coef"].abs() > effects.rounding]).head(k)

    shown = [told[path] for path in rows.index]
    named = {
        "nodes": [tuple(map(graph.name, path.nodes)) for path in shown],
        "relations": [tuple(step.relation for step in path.steps) for path in shown],
        "metapath": [narrator.metapath(path) for path in shown],
    }
    table = pd.concat([pd.DataFrame(named, dtype=object), rows.reset_index(drop=True)], axis=1)
    sentences = [one_line(narrator.sentence(path)) for path in shown]
    table["sentence"] = pd.Series(sentences, dtype=object)
    totals.insert(0, "metapath", metapaths)
    totals.insert(1, "n_paths", np.bincount(groups))
    chains = [
        Chain(
            [narrator.node_text(node) for node in path.nodes],
            [node in task.anchors for node in path.nodes],
            path.steps,
            row.coef,
            row.ci_low,
            row.ci_high,
        )
        for path, row in zip(shown, rows.itertuples(), strict=True)
    ]
    cut_short = f"Of each length, only the {MOST_PATHS:,} most promising paths were followed."
    return Paths(
        target=task.target,
        label=task.label,
        quantity=quantity(evaluator, scale),
        prediction=float(evaluator.values(evaluator.intact, scale).mean()),
        n_paths=len(told),
        max_length=max_length,
        confidence=confidence,
        uncertainty=uncertainty(result.n_models),
        notes=() if candidates.is_complete else (cut_short,),
        _table=table,
        _metapaths=_by_size(totals).reset_index(drop=True),
        _chains=tuple(chains),
    )


def _checked_length(result: Result, given: int | None) -> int:
    """By default as far as the model sees from each end, up to `_USUAL_LONGEST`."""
    if not result.task.is_local:
        raise ValueError("Paths lead to a node or between two. A whole graph has motifs and rules.")
    if "edges" not in result.game.remove:
        raise ValueError("Paths are made of edges. Explain with 'edges' in remove=.")
    if given is None:
        hops = result.game.hops
        return min(_USUAL_LONGEST, min(len(result.task.anchors), 2) * (hops or _USUAL_LONGEST))
    if whole_number("max_length", given, 1) > LONGEST:
        raise ValueError(f"max_length is at most {LONGEST} edges; got {given}.")
    return int(given)


def _candidates(evaluator: Evaluator, result: Result, max_length: int) -> Candidates:
    players, task = result.players, evaluator.task
    is_playing = players.edge_row != HELD
    ids, rows = players.edge_id[is_playing], players.edge_row[is_playing]
    reaching = evaluator.reaching_edges
    is_usable = np.zeros(players.n_rows, dtype=bool)
    is_usable[rows if reaching is None else rows[locate(reaching, ids) >= 0]] = True
    is_usable[rows[np.isin(ids, task.own_edges)]] = False
    ends = players.edge_ends[:, edge_positions(players, "edges")]
    importance = np.nan_to_num(np.abs(result.analysis.importance("edges")))
    # A contrast of two links has the paths of both.
    of_parts = [
        list_paths(
            ends, is_usable, importance, locate(players.node_id, np.array(part.anchors)), max_length
        )
        for part in task.parts
    ]
    return Candidates(
        [path for of_part in of_parts for path in of_part.paths],
        np.concatenate([of_part.promise for of_part in of_parts]),
        all(of_part.is_complete for of_part in of_parts),
    )


def _by_size(table: pd.DataFrame) -> pd.DataFrame:
    return table.sort_values("coef", key=np.abs, ascending=False, kind="stable")
