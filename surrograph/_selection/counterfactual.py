"""The fewest edits that change a prediction."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from surrograph._arrays import Floats, Ints
from surrograph._edits.names import edge_text
from surrograph._edits.new_edges import NewEdges, propose, read_edges
from surrograph._edits.what_if import edge_table
from surrograph._graph import Mask
from surrograph._options import real_number, whole_number
from surrograph._report import plot_edges, story
from surrograph._report.text import compared
from surrograph._report.view import View
from surrograph._selection.edge_sets import EdgeSets
from surrograph._selection.ranking import Ranking
from surrograph._selection.search import Goal, Search, budget_for
from surrograph._selection.smallest import smallest
from surrograph._selection.subgraph import listing
from surrograph._selection.with_additions import search_edits
from surrograph._text import counted

Loss = Callable[[Floats], Floats]
"""From raw outputs to how far each is from the goal: 0 or less once it is reached."""


@dataclass(frozen=True, eq=False, repr=False)
class Counterfactual:
    """Changes that alter the prediction on the plain model. Immutable.

    If none were found, `flipped` is False and nothing is changed.

    Examples
    --------
    >>> import surrograph as sg
    >>> explainer = sg.Explainer(lambda kept: kept @ [0.5, 3.0], sg.Graph([[1, 2], [0, 0]]))
    >>> explainer.counterfactual(explainer.explain(node=0), value=1.0).new_prediction
    0.5
    """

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
    _ranks: Ints
    _most: int
    _quantity: str
    _added: pd.DataFrame
    _tried_all_listed: bool
    _added_ends: tuple[tuple[int, int], ...] = ()

    @property
    def removed(self) -> pd.DataFrame:
        """The deleted rows of the result's `.edges`. Putting any one back undoes the change."""
        return self._ranking.table(self._ranks)

    @property
    def added(self) -> pd.DataFrame:
        """The new edges, by `source` and `target`; with `both_ways`, in both directions."""
        return self._added.copy()

    @property
    def adj_mask(self) -> Mask:
        """False for the deleted edges, in both directions."""
        return self._ranking.adj_mask(self._ranks, only=False)

    def plot(
        self,
        *,
        layout: Any = None,
        class_names: Any = None,
        title: str | None = None,
        ax: Any = None,
    ) -> Any:
        """Draw the graph with the deleted edges crossed out, and the new ones dashed.

        Parameters
        ----------
        layout, class_names, title, ax
            As in `Explanation.plot`.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import surrograph as sg
        >>> explainer = sg.Explainer(lambda kept: kept @ [0.5, 3.0], sg.Graph([[1, 2], [0, 0]]))
        >>> explainer.counterfactual(explainer.explain(node=0), value=1.0).plot().get_title()
        'Node 0: deleting 1 edge takes the raw output from 3.50 to 0.500'
        """
        view = View(self._ranking.result, class_names)
        if title is None:
            outputs, labels = (self.prediction, self.new_prediction), (self.label, self.new_label)
            title = story.of_change(view, len(self._ranks), len(self._added), outputs, labels)
        rows = self._added.to_dict("records")
        texts = {
            node: str(row.get(f"{end}_label", row[end]))
            for ends, row in zip(self._added_ends, rows, strict=True)
            for node, end in zip(ends, ("source", "target"), strict=True)
        }
        edits: dict[str, Any] = {"deleted": True, "added": self._added_ends, "texts": texts}
        return plot_edges(view, self._ranks, layout=layout, title=title, ax=ax, **edits)

    def __bool__(self) -> bool:
        return self.flipped

    def __repr__(self) -> str:
        head, n_deleted = f"Counterfactual for {self._ranking.result.task.label}", len(self._ranks)
        if not self.flipped:
            tried = "every set" if self.exhaustive else f"{self.n_calls:,} sets"
            text = f"{head}: none found, after trying {tried} of up to {self._most:,} edges"
            if self._tried_all_listed and not self.exhaustive:
                text += "; edges that are not in the result were left alone"
            return text
        change = f"{self._quantity} {' -> '.join(compared(self.prediction, self.new_prediction))}"
        if self.label != self.new_label:
            game = self._ranking.result.game
            before, after = (
                game.readout.name_of_label(label or 0, game.prediction)
                for label in (self.label, self.new_label)
            )
            change = f"{before} -> {after.removeprefix('class ')}, {change}"
        listed, added = listing(self._ranking, self._ranks), self._added.to_dict("records")
        if added:
            listed += "".join(f"\n  add {edge_text(row, row['both_ways'])}" for row in added)
            edits = f"add {counted(len(added), 'edge')}"
            if n_deleted:
                edits = f"delete {n_deleted:,} and {edits}"
        else:
            edits = f"delete {n_deleted:,} of {len(self._ranking):,} edges"
            if self.exhaustive:
                edits += " (the fewest possible)"
        return f"{head}: {edits}{listed}\n  {change}"


def counterfactual(
    edge_sets: EdgeSets,
    *,
    to: int | None,
    value: float | None,
    max_edges: int,
    budget: int | None,
    add: Any,
    fixed_nodes: Ints,
) -> Counterfactual:
    """Edits that change the class, make it `to`, or take the output to `value` or past it.

    `add` is as the Explainer takes it. No edge is added to one of the `fixed_nodes`.
    """
    most, budget = whole_number("max_edges", max_edges, 1), budget_for(edge_sets.ranking, budget)
    if to is not None and value is not None:
        raise ValueError("Give a class with to= or an output with value=, not both.")
    loss = _class_loss(edge_sets, to) if value is None else _value_loss(edge_sets, value)
    safe_loss = _past_noise(edge_sets, loss)
    deletions = edge_sets.verified(
        partial(_fewest_deletions, edge_sets, loss, safe_loss, most, budget)
    )
    if add is False or add is None:
        return deletions
    return _with_additions(deletions, edge_sets, safe_loss, most, add, fixed_nodes)


def _fewest_deletions(
    edge_sets: EdgeSets, loss: Loss, safe_loss: Loss, most: int, budget: int
) -> Counterfactual:
    evaluator, ranking, readout = edge_sets.evaluator, edge_sets.ranking, edge_sets.readout
    search = Search(ranking, Goal(partial(edge_sets.outputs, only=False), safe_loss, 0), budget)
    size, is_proved = smallest(search, most)
    is_proved &= not evaluator.is_random
    ranks, raw = np.empty(0, dtype=np.int64), edge_sets.intact
    if size is not None:
        ranks = search.ranks[search.prune(search.strongest(size), -np.inf)]
        raw = edge_sets.confirm(ranks[None], only=False)
        evaluator.require(loss(raw)[0] <= 0)
        if loss(raw)[0] > 0:  # a random model's fresh noise undid it
            size, ranks, raw = None, ranks[:0], edge_sets.intact
        if len(ranks) > 1:
            each_put_back = np.array([np.delete(ranks, i) for i in range(len(ranks))])
            evaluator.require((loss(edge_sets.confirm(each_put_back, only=False)) > 0).all())
    before, after = readout.values(np.concatenate([edge_sets.intact, raw]))[:, 0].tolist()
    is_usual_scale = readout.scale == "probability" or not readout.classifier
    return Counterfactual(
        flipped=size is not None,
        exhaustive=is_proved and (len(ranks) == 1 or edge_sets.has_every_edge()),
        prediction=before,
        new_prediction=after,
        label=edge_sets.label,
        new_label=int(readout.labels(raw)[0]) if readout.classifier else None,
        n_calls=evaluator.n_calls,
        _ranking=ranking,
        _ranks=ranks,
        _most=min(most, len(ranking)),
        _quantity=edge_sets.quantity if is_usual_scale else f"{readout.scale} output",
        _added=edge_table(None, []),
        _tried_all_listed=is_proved,
    )


def _with_additions(
    deletions: Counterfactual, edge_sets: EdgeSets, loss: Loss, most: int, add: Any, fixed: Ints
) -> Counterfactual:
    """Fewer edits than these `deletions`, if new edges allow that."""
    evaluator, readout = edge_sets.evaluator.for_new_edges(), edge_sets.readout
    edges = propose(evaluator, fixed) if add is True else read_edges(evaluator.graph, add, "add=")
    allowed = [edge for edge in edges if edge.source not in fixed and edge.target not in fixed]
    new = NewEdges(evaluator, allowed)
    most = len(deletions.removed) - 1 if deletions else most
    better = search_edits(evaluator, edge_sets.ranking, new, loss, most) if most > 0 else None
    n_calls = deletions.n_calls + evaluator.n_calls
    if better is None:
        exhaustive = deletions.exhaustive and most <= 0
        return replace(deletions, exhaustive=exhaustive, _tried_all_listed=False, n_calls=n_calls)
    ranks, added, raw = better
    return replace(
        deletions,
        flipped=True,
        exhaustive=len(ranks) + len(added) == 1,
        new_prediction=float(readout.values(raw)[0, 0]),
        new_label=int(readout.labels(raw)[0]) if readout.classifier else None,
        n_calls=n_calls,
        _ranks=ranks,
        _added=edge_table(new, added),
        _added_ends=tuple((new.edges[i].source, new.edges[i].target) for i in added),
    )


def _past_noise(edge_sets: EdgeSets, loss: Loss) -> Loss:
    """A search over a random model's answers would otherwise end at a lucky one."""
    margin = 4 * edge_sets.noise_in(loss)
    return lambda raw: loss(raw) + margin


def _class_loss(edge_sets: EdgeSets, to: int | None) -> Loss:
    """The lead, in logits, that is still to be made up: 0 or less once the class is as wanted."""
    readout, label = edge_sets.readout, edge_sets.label
    if label is None:
        raise ValueError(
            "The outputs are read as plain values, which have no class to change. Pass value= for "
            "the output to reach or, for a classifier, explain with returns='logits' or 'probs'."
        )
    exclusive = readout.exclusive(edge_sets.intact)
    if to is not None and readout.versus:
        raise ValueError("A contrast has two sides, so leave to= out to reach the other one.")
    if to is not None:
        to, n_classes = whole_number("to", to, 0), edge_sets.intact.shape[1] if exclusive else 2
        if to >= n_classes:
            raise ValueError(f"to={to} is out of range: the classes are 0 to {n_classes - 1}.")
        if to == label:
            raise ValueError(f"The model already predicts class {to}. Pass another as to=.")

    def loss(raw: Floats) -> Floats:
        logits, labels = readout.centred(raw), readout.labels(raw)
        if exclusive:
            watched = label if to is None else to
            lead = logits[:, watched] - np.delete(logits, watched, axis=1).max(axis=1)
        else:
            lead = logits[:, int(readout.output)]
        # The label decides, so that a tie counts as the model itself would count it.
        done = labels != label if to is None else labels == to
        return np.where(done, -np.abs(lead), np.abs(lead) + np.finfo(np.float64).tiny)

    return loss


def _value_loss(edge_sets: EdgeSets, value: float) -> Loss:
    readout = edge_sets.readout
    value = real_number("value", value, np.isfinite, "a finite number")
    if readout.scale == "probability" and not 0 <= value <= 1:
        raise ValueError(f"value={value:g} is no probability, which is this result's scale.")
    side = np.sign(readout.values(edge_sets.intact)[0, 0] - value)
    return lambda raw: side * (readout.values(raw)[:, 0] - value)
