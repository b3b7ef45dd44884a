"""The fewest edits that change a prediction."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from surrograph._arrays import Floats, Ints
from surrograph._edits.asker import Asker
from surrograph._edits.names import edge_text
from surrograph._edits.new_edges import NewEdges, propose, read_edges
from surrograph._edits.what_if import edge_table
from surrograph._graph import Mask
from surrograph._options import real_number, whole_number
from surrograph._selection.mixed import mixed_search
from surrograph._selection.probe import Probe
from surrograph._selection.ranking import Ranking
from surrograph._selection.rule import listing
from surrograph._selection.search import Goal, Search, budget_for
from surrograph._selection.smallest import smallest
from surrograph._text import counted


@dataclass(frozen=True, eq=False, repr=False)
class Flipped:
    """Edits that change the prediction on the plain model."""

    flipped: bool
    exhaustive: bool
    """Whether every smaller set was tried or, if none was found, every set up to `max_edges`.

    It is False where an edge that is not among the result's could move the output too.
    """
    prediction: float
    """The explained output, on the result's scale, on the whole graph."""
    new_prediction: float
    label: int | None
    """The predicted class on the whole graph; None for a regression."""
    new_label: int | None
    n_calls: int
    """How many graphs the model was asked about."""
    _ranking: Ranking
    _places: Ints
    _most: int
    _quantity: str
    _added: pd.DataFrame
    _tried_all_listed: bool
    _added_ends: tuple[tuple[int, int], ...] = ()

    @property
    def removed(self) -> pd.DataFrame:
        """The deleted rows of the result's `.edges`. Putting any one back undoes the change."""
        return self._ranking.table(self._places)

    @property
    def added(self) -> pd.DataFrame:
        """The new edges, by `source` and `target`; with `both_ways`, in both directions."""
        return self._added.copy()

    @property
    def adj_mask(self) -> Mask:
        """False for the deleted edges, in both directions."""
        return self._ranking.adj_mask(self._places, only=False)

    def __bool__(self) -> bool:
        return self.flipped

    def __repr__(self) -> str:
        result, size = self._ranking.result, len(self._places)
        head = f"Counterfactual for {result.task.label}: "
        if not self.flipped:
            scope = "every set" if self.exhaustive else f"{self.n_calls:,} sets"
            others = self._tried_all_listed and not self.exhaustive
            caveat = "; edges that are not in the result were left alone" * others
            return f"{head}none found, after trying {scope} of up to {self._most:,} edges{caveat}"
        change = f"{self._quantity} {self.prediction:.4g} -> {self.new_prediction:.4g}"
        if self.label != self.new_label:
            change = f"class {self.label} -> {self.new_label}, {change}"
        if len(self._added):
            rows = self._added.to_dict("records")
            listed = "".join(f"\n  add {edge_text(row, row['both_ways'])}" for row in rows)
            deleted = listing(self._ranking, self._places) if size else ""
            edits = f"delete {size:,} and " * bool(size) + f"add {counted(len(rows), 'edge')}"
            return f"{head}{edits}{deleted}{listed}\n  {change}"
        return (
            f"{head}delete {size:,} of {len(self._ranking):,} edges"
            f"{' (the fewest possible)' * self.exhaustive}"
            f"{listing(self._ranking, self._places)}\n  {change}"
        )


def counterfactual(
    probe: Probe,
    *,
    to: int | None = None,
    value: float | None = None,
    max_edges: int = 100,
    budget: int | None = None,
) -> Flipped:
    """Deletions that change the class, make it `to`, or take the output to `value` or past it."""
    ranking, most = probe.ranking, whole_number("max_edges", max_edges, 1)
    readout, budget = probe.readout, budget_for(ranking, budget)
    if to is not None and value is not None:
        raise ValueError("Give a class with to= or an output with value=, not both.")
    loss = _class_loss(probe, to) if value is None else _value_loss(probe, value)
    goal = Goal(lambda sets: probe.ask(sets, only=False), _past_noise(probe, loss), 0)
    plain_scale = readout.scale == "probability" or not readout.classifier

    def work() -> Flipped:
        search = Search(ranking, goal, budget)
        size, proved = smallest(search, most)
        proved &= not probe.is_random
        places, raw = np.empty(0, dtype=np.int64), probe.intact
        if size is not None:
            places = search.places[search.prune(search.strongest(size), -np.inf)]
            raw = probe.confirm(places[None], only=False)
            probe.require(loss(raw)[0] <= 0)
            if loss(raw)[0] > 0:  # a random model's fresh noise undid it
                size, places, raw = None, places[:0], probe.intact
            if len(places) > 1:
                fewer = np.array([np.delete(places, i) for i in range(len(places))])
                probe.require((loss(probe.confirm(fewer, only=False)) > 0).all())
        before, after = readout.values(np.concatenate([probe.intact, raw]))[:, 0].tolist()
        return Flipped(
            flipped=size is not None,
            exhaustive=proved and (len(places) == 1 or probe.has_every_edge()),
            _tried_all_listed=proved,
            prediction=before,
            new_prediction=after,
            label=probe.label,
            new_label=int(readout.labels(raw)[0]) if readout.classifier else None,
            n_calls=probe.calls,
            _ranking=ranking,
            _places=places,
            _most=min(most, len(ranking)),
            _quantity=probe.quantity if plain_scale else f"{readout.scale} output",
            _added=edge_table(None, []),
        )

    return probe.checked(work)


def with_additions(
    found: Flipped,
    probe: Probe,
    asker: Asker,
    add: Any,
    fixed: Ints,
    goal: tuple[int | None, float | None, int],
) -> Flipped:
    """Fewer edits than the deletions that were `found`, if new edges allow that.

    `goal` is `to`, `value` and `max_edges`. No edge is added to a node that is `fixed`.
    """
    to, value, most = goal
    asker, readout = asker.for_new_edges(), probe.readout
    edges = propose(asker, fixed) if add is True else read_edges(asker.graph, add, "add=")
    new = NewEdges(asker, [e for e in edges if e.source not in fixed and e.target not in fixed])
    loss = _past_noise(
        probe, _class_loss(probe, to) if value is None else _value_loss(probe, value)
    )
    most = len(found.removed) - 1 if found else most
    better = mixed_search(asker, probe.ranking, new, loss, most) if most > 0 else None
    calls = found.n_calls + asker.calls
    if better is None:
        exhaustive = found.exhaustive and most <= 0
        return replace(found, exhaustive=exhaustive, _tried_all_listed=False, n_calls=calls)
    places, added, raw = better
    return replace(
        found,
        flipped=True,
        exhaustive=len(places) + len(added) == 1,
        new_prediction=float(readout.values(raw)[0, 0]),
        new_label=int(readout.labels(raw)[0]) if readout.classifier else None,
        n_calls=calls,
        _places=places,
        _added=edge_table(new, added),
        _added_ends=tuple((new.edges[i].source, new.edges[i].target) for i in added),
    )


def _past_noise(probe: Probe, loss: Callable[[Floats], Floats]) -> Callable[[Floats], Floats]:
    """A search over a random model's answers would otherwise end at a lucky one."""
    margin = 4 * probe.noise_in(loss)
    return lambda raw: loss(raw) + margin


def _class_loss(probe: Probe, to: int | None) -> Callable[[Floats], Floats]:
    """The lead, in logits, that is still to be made up: 0 or less once the class is as wanted."""
    readout, label = probe.readout, probe.label
    if label is None:
        raise ValueError(
            "The outputs are read as plain values, which have no class to change. Pass value= for "
            "the output to reach or, for a classifier, explain with returns='logits' or 'probs'."
        )
    exclusive = readout.exclusive(probe.intact)
    if to is not None:
        to, n_classes = whole_number("to", to, 0), probe.intact.shape[1] if exclusive else 2
        if to >= n_classes:
            raise ValueError(f"to={to} is out of range: the classes are 0 to {n_classes - 1}.")
        if to == label:
            raise ValueError(f"The model already predicts class {to}. Pass another as to=.")

    def loss(raw: Floats) -> Floats:
        logits, labels = readout.centred(raw), readout.labels(raw)
        if exclusive:
            own = label if to is None else to
            lead = logits[:, own] - np.delete(logits, own, axis=1).max(axis=1)
        else:
            lead = logits[:, int(readout.output)]
        # The label decides, so that a tie counts as the model itself would count it.
        done = labels != label if to is None else labels == to
        return np.where(done, -np.abs(lead), np.abs(lead) + np.finfo(np.float64).tiny)

    return loss


def _value_loss(probe: Probe, value: float) -> Callable[[Floats], Floats]:
    readout = probe.readout
    value = real_number("value", value, np.isfinite, "a finite number")
    if readout.scale == "probability" and not 0 <= value <= 1:
        raise ValueError(f"value={value:g} is no probability, which is this result's scale.")
    side = np.sign(readout.values(probe.intact)[0, 0] - value)
    return lambda raw: side * (readout.values(raw)[:, 0] - value)
