"""What the plain model gives on the whole graph, from runs that targets share where they can."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from surrograph._errors import ModelError
from surrograph._players import Edits, Task
from surrograph._predictors.adapter import Adapter, Excerpt, Shortcut
from surrograph._predictors.anchor import Anchor

# Up to this many nodes and edges, the whole graph costs no more than a crop.
_SMALL = 2000
_PANEL = 8
_INTACT = Edits.intact()


@dataclass(frozen=True)
class Panel:
    """A few links, all scored in the same whole-graph runs, on which a proved shortcut is tried."""

    anchor: Anchor
    links: list[Task]


class Truth:
    """An adapter's anchors: one for all nodes or edges of a type, and one for a panel of links."""

    def __init__(self, adapter: Adapter, shares: bool, may_fuse: bool) -> None:
        """Perturbed runs are kept for other targets only if the adapter `shares` work."""
        self._may_fuse = may_fuse
        self.adapter, self._schema, self._shares = adapter, adapter.graph.schema, shares
        self._small = adapter.graph.num_nodes + adapter.graph.num_edges <= _SMALL
        self._anchors: dict[Hashable, tuple[Anchor, Task]] = {}
        self._panels: dict[Hashable, Panel | None] = {}
        self._proofs: dict[Hashable, bool] = {}
        self._scores: dict[Hashable, Any] = {}

    @property
    def is_empty(self) -> bool:
        return not self._anchors and not self._panels

    def anchor(self, task: Task) -> Anchor:
        if panel := self._panel(task):
            return panel.anchor
        if (key := self._key(task)) not in self._anchors:
            self._anchors[key] = Anchor(self.adapter, task, partial(self._rows, task)), task
        return self._anchors[key][0]

    def intact(self, task: Task) -> Any:
        """The target's output on the untouched graph, with any noise held still."""
        if self._panel(task) is None:
            return self._pick(task, self.anchor(task).outputs)
        if (key := self._key(task)) not in self._scores:
            shortcut = self._proved(task) if self.has_proved_links(task) else None
            with self.adapter.holding_noise():
                scores = shortcut.run(_INTACT) if shortcut else self._rows(task, None)
            self._scores[key] = np.asarray(scores)[0]
        return self._scores[key]

    def has_proved_links(self, task: Task) -> bool:
        """Whether such links have a proved shortcut that gives the plain model's scores.

        They then need no whole-graph run of their own, which is slow on a large graph.
        """
        if self._panel(task) is None:
            return False
        key = task.output_kind(self._schema), task.own_relation
        if key not in self._proofs:
            self._proofs[key] = self._proved(task) is not None and self._proof_holds(task)
        return self._proofs[key]

    def plain(self, task: Task, change: Edits) -> Any:
        """The target's output, as a row, for one perturbed whole graph."""
        return self._pick(task, self._rows(task, change.keeping(task.own_edges)))[None]

    def shared(self, task: Task, n_features: int = 0) -> tuple[Edits, Any] | None:
        """The whole-graph runs that the target shares with others, and its output in each."""
        anchor = self.anchor(task)
        if not self._shares or not task.shares_output or len(anchor.outputs) == 1:
            return None
        runs = anchor.runs(n_features)
        return None if runs is None else self._own(task, *runs)

    def holds(self, tasks: Sequence[Task]) -> bool:
        """Whether the live model still gives what is kept for such targets."""
        self._scores.clear()
        by_kind: dict[Hashable, list[Task]] = {}
        for task in tasks:
            by_kind.setdefault(task.output_kind(self._schema), []).append(task)
        return all(self._kind_holds(kind, alike) for kind, alike in by_kind.items())

    def _kind_holds(self, kind: Hashable, tasks: list[Task]) -> bool:
        if panel := self._panels.get(kind):
            batch, outputs = panel.anchor.known_runs()
            return self._live(panel.anchor, panel.links[:1], batch, outputs[:, :1])
        if not tasks[0].shares_output:
            # Other targets' own anchors are made again when they are needed.
            keys = [k for k, (_, t) in self._anchors.items() if t.output_kind(self._schema) == kind]
            for key in keys[:-1]:
                del self._anchors[key]
            return not keys or self._whole_holds(self._anchors[keys[-1]][0])
        if kind not in self._anchors:
            return True
        anchor = self._anchors[kind][0]
        if len(anchor.outputs) == 1:
            return self._whole_holds(anchor)
        batch, outputs = anchor.known_runs()
        if tasks[0].own_edges:
            runs = ((task, *self._own(task, batch, outputs)) for task in tasks)
            return all(self._live(anchor, [task], *rest) for task, *rest in runs)
        rows = [task.output_row(self._schema)[1] for task in tasks]
        return self._live(anchor, tasks, batch, outputs[:, rows])

    def _live(self, anchor: Anchor, tasks: list[Task], batch: Edits, kept: Any) -> bool:
        # A changed model would not give the old outputs on a crop by chance, so any match will do.
        excerpts = self.adapter.excerpts(tasks)
        matches = (self._gives(anchor, excerpt, batch, kept) for excerpt in excerpts)
        return any(matches) or self._whole_holds(anchor)

    def _whole_holds(self, anchor: Anchor) -> bool:
        try:
            return not anchor.gap(anchor.still(None), anchor.outputs)
        except Exception:  # setting up afresh will report it
            return False

    def _gives(self, anchor: Anchor, excerpt: Excerpt, batch: Edits, truth: Any) -> bool:
        try:
            with self.adapter.holding_noise():
                outputs = excerpt(batch)
            outputs = np.reshape(outputs, (len(batch), -1, truth.shape[-1]))
            truth = truth.reshape(outputs.shape)
        except Exception:  # a model may fail in any way on a graph it never expected
            return False
        return not any(anchor.gap(outputs[:, i], truth[:, i]) for i in range(truth.shape[1]))

    def _panel(self, task: Task) -> Panel | None:
        if not task.scores_pairs or self._small or not self._shares:
            return None
        if (kind := task.output_kind(self._schema)) not in self._panels:
            self._panels[kind] = self._make_panel(task)
        return self._panels[kind]

    def _make_panel(self, task: Task) -> Panel | None:
        links = [replace(task, anchors=tuple(pair)) for pair in self._some_pairs(task)]
        pairs = np.array([link.anchors for link in links])

        def ask(change: Edits | None) -> Any:
            outputs = self.adapter.call_on_pairs(task, pairs, change)
            if outputs is None or len(outputs) != len(pairs):
                raise ModelError("The model does not score several pairs at once.")
            return outputs

        # On any failure each link is run on the whole graph, which reports what is wrong.
        with suppress(Exception):
            return Panel(Anchor(self.adapter, links[0], ask), links)
        return None

    def _proved(self, task: Task) -> Shortcut | None:
        if not self._may_fuse:
            return None
        offer = next(self.adapter.shortcuts(task, ("edges",), ("fuse",)), None)
        return offer if isinstance(offer, Shortcut) and offer.proved else None

    def _proof_holds(self, task: Task) -> bool:
        panel = self._panel(task)
        if panel is not None and panel.links[0].own_relation != task.own_relation:
            panel = self._make_panel(task)
        if panel is None or (runs := panel.anchor.runs(0)) is None:
            return False
        graphs, scores = runs
        for i, link in enumerate(panel.links):
            shortcut = self._proved(link)
            if shortcut is None or not self._gives(
                panel.anchor, shortcut.run, graphs, scores[:, i]
            ):
                return False
        return True

    def _some_pairs(self, task: Task) -> Iterator[list[int]]:
        """Pairs of the link's node types, joined ones among them, the same for every target."""
        graph, rng = self.adapter.graph, np.random.default_rng(0)
        first, second = self._schema.split_nodes(task.anchors)[0]
        offsets = self._schema.node_offsets
        for i in range(_PANEL):
            source, target = (int(rng.integers(*offsets[k : k + 2])) for k in (first, second))
            near = graph.neighbours.within([source], 1 + i % 3)
            near = near[(self._schema.split_nodes(near)[0] == second) & (near != source)]
            yield [source, int(rng.choice(near)) if len(near) and i < _PANEL - 2 else target]

    def _own(self, task: Task, batch: Edits, runs: Any) -> tuple[Edits, Any]:
        """The target's outputs in those of the runs that have its row."""
        outputs = runs[:, task.output_row(self._schema)[1]]
        if not task.own_edges:
            return batch, outputs
        present = batch.edges_over(np.array(task.own_edges)).all(axis=1)
        return batch[present], outputs[present]

    def _key(self, task: Task) -> Hashable:
        kind = task.output_kind(self._schema)
        return kind if task.shares_output else (kind, task.anchors, task.own_relation)

    def _rows(self, task: Task, change: Edits | None) -> Any:
        """The model's answer as a matrix: one row, or one for each node or edge of a type."""
        adapter = self.adapter
        output = adapter.call_untouched(task) if change is None else adapter.call(task, change)
        output = np.atleast_2d(output)
        wanted, counts = "a number or a vector", [1]
        if task.shares_output:
            sizes = self._schema.edge_counts if task.own_edges else self._schema.node_counts
            counts.append(sizes[task.output_row(self._schema)[0]])
            wanted += f", or a 2-D array with one row for each of the {counts[1]} {task.level}s"
        if output.ndim != 2 or len(output) not in counts or not output.size:
            remedy = " To explain one of its rows, pass node=." * task.is_pooled
            raise ModelError(
                f"The model's output has shape {output.shape}; for {task.label} it must be "
                f"{wanted}.{remedy}"
            )
        return output if output.dtype.kind == "f" else output.astype(np.float64)

    def _pick(self, task: Task, rows: Any) -> Any:
        return rows[0] if len(rows) == 1 else rows[task.output_row(self._schema)[1]]
