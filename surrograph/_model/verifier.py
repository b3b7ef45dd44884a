"""The user's own model on the whole graph: the truth that every shortcut must agree with."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from surrograph._arrays import Floats, Outputs
from surrograph._errors import ModelError, if_model_allows
from surrograph._model.adapter import Adapter, Excerpt, Shortcut
from surrograph._model.agreement import agrees_with_saved
from surrograph._model.reference import Reference, TestRuns
from surrograph._players import Edits, Task

N_CALLS_FOR_MEAN = 100
"""A random model's prediction is the mean of so many calls."""
_SMALL_GRAPH = 2000
"""Up to this many nodes and edges, the whole graph costs no more than a crop."""
_N_TEST_LINKS = 8
_INTACT = Edits.intact()


class _TestLinks(NamedTuple):
    """A few links that are scored in the same whole-graph runs, and stand for all of their kind."""

    reference: Reference
    tasks: list[Task]


class Verifier:
    """Runs one model plainly, and judges other outputs by it. Use it in the adapter's session.

    Whole-graph runs are slow, so it lasts as long as the set-up does, and targets share its runs.
    All nodes or edges of a type have one `Reference`, as one call gives a row for each. Links have
    no such call, so on a large graph a few test links stand for the rest.
    """

    def __init__(self, adapter: Adapter, may_fuse: bool = False) -> None:
        """If it `may_fuse`, a link's prediction can come from a proved shortcut."""
        self.adapter, self._schema, self._may_fuse = adapter, adapter.graph.schema, may_fuse
        self.version = adapter.version()
        """With None, a change to the model would not show, so no run outlasts its call."""
        self._references: dict[Hashable, Reference] = {}
        self._test_links: dict[Hashable, _TestLinks | None] = {}
        self._proved_link_kinds: dict[Hashable, bool] = {}
        self._link_scores: dict[Hashable, Outputs] = {}
        self._mean_outputs: dict[Hashable, Outputs] = {}
        self._returns: dict[Hashable, tuple[str, bool]] = {}

    # What the plain model gives.

    def reference(self, task: Task) -> Reference:
        if links := self._links_for(task):
            return links.reference
        kind = task.output_kind(self._schema)
        reference = self._references.get(kind) or self._references.get(self._own_key(task))
        if reference is None:
            reference = Reference(self.adapter, task, partial(self.all_rows, task))
            # A single row is this target's own, and says nothing of the others.
            is_shared = task.shares_output and len(reference.outputs) > 1
            self._references[kind if is_shared else self._own_key(task)] = reference
        return reference

    def prediction(self, task: Task) -> Outputs:
        """The target's raw output on the untouched graph; for a random model, its mean."""
        output = self._mean_output(task) if self.reference(task).is_random else self.intact(task)
        if not np.isfinite(output).all():
            raise ModelError(
                f"The model gives NaN, infinity or no output for {task.label} on the untouched "
                "graph. Check its weights and features. If it answers for the seeds of a sampled "
                "batch alone, explain one of those."
            )
        return output

    def read_prediction(self, task: Task) -> Floats:
        """The prediction, as the task reads it."""
        outputs = np.concatenate([self.prediction(part) for part in task.parts], dtype=np.float64)
        return task.read(outputs[None])[0]

    def intact(self, task: Task) -> Outputs:
        """The target's output on the untouched graph, with any noise held still."""
        if self._links_for(task) is None:
            return self._row_of(task, self.reference(task).outputs)
        key = self._own_key(task)
        if key not in self._link_scores:
            shortcut = self._proved_shortcut(task) if self.has_proved_links(task) else None
            with self.adapter.holding_noise():
                scores = shortcut.run(_INTACT) if shortcut else self.all_rows(task, None)
            self._link_scores[key] = np.asarray(scores)[0]
        return self._link_scores[key]

    def plain(self, task: Task, edits: Edits) -> Outputs:
        """The target's output, as a row, for one edited copy of the whole graph."""
        return self._row_of(task, self.all_rows(task, edits.keeping(task.own_edges)))[None]

    def returns(self, task: Task) -> tuple[str, bool]:
        """What the outputs are, such as "logits", and whether that is a guess."""
        kind = task.output_kind(self._schema)
        if kind not in self._returns:
            self.prediction(task)
            self._returns[kind] = self.adapter.returns(task, self.reference(task).outputs)
        return self._returns[kind]

    # Judging a shortcut.

    def fault(self, task: Task, outputs: Outputs, truth: Outputs) -> str | None:
        """What is wrong with a shortcut's `outputs`, given the plain model's."""
        if np.shape(outputs) != truth.shape:
            return f"its outputs had shape {np.shape(outputs)}, not {truth.shape}"
        if distance := self.reference(task).gap(outputs, truth):
            return f"it differed from plain runs by {distance:.1e} of the output's size"
        return None

    def shared_test_runs(self, task: Task, n_features: int) -> TestRuns | None:
        """The whole-graph runs that the target shares with others, and its output in each."""
        reference = self.reference(task)
        if self.version is None or not task.shares_output or len(reference.outputs) == 1:
            return None
        runs = reference.test_runs(n_features)
        return None if runs is None else self._part_for(task, runs)

    def has_proved_links(self, task: Task) -> bool:
        """Whether such links have a proved shortcut that gave the test links' plain scores.

        They then need no whole-graph run of their own.
        """
        if self._links_for(task) is None:
            return False
        key = task.output_kind(self._schema), task.own_relation
        if key not in self._proved_link_kinds:
            is_proved = self._proved_shortcut(task) is not None
            self._proved_link_kinds[key] = is_proved and self._passes_test_links(task)
        return self._proved_link_kinds[key]

    # Judging what was kept or saved.

    def gives(self, task: Task, saved: Floats, eps: float) -> bool:
        """Whether the prediction is the one that a result holds, up to the rounding error `eps`."""
        prediction, reference = self.read_prediction(task), self.reference(task.parts[0])
        if reference.is_random:
            return bool(prediction.shape == saved.shape)
        return agrees_with_saved(prediction, saved, max(eps, reference.eps), reference.typical_size)

    @property
    def has_runs(self) -> bool:
        return bool(self._references or self._test_links)

    def is_current(self, tasks: Sequence[Task]) -> bool:
        """Whether the live model still gives what was kept from earlier calls for such targets."""
        self._mean_outputs.clear()
        self._link_scores.clear()
        if self.version is None:
            return not self.has_runs
        by_kind: dict[Hashable, list[Task]] = {}
        for task in tasks:
            by_kind.setdefault(task.output_kind(self._schema), []).append(task)
        return all(self._is_kind_current(kind, alike) for kind, alike in by_kind.items())

    def _is_kind_current(self, kind: Hashable, tasks: list[Task]) -> bool:
        if links := self._test_links.get(kind):
            graphs, scores = links.reference.runs_at_hand()
            return self._repeats(links.reference, links.tasks[:1], TestRuns(graphs, scores[:, :1]))
        reference = self._latest_reference(kind)
        if reference is None:
            return True
        if not tasks[0].shares_output or len(reference.outputs) == 1:
            return _repeats_whole(reference)
        runs = reference.runs_at_hand()
        if tasks[0].own_edges:  # each has a row only in the graphs that keep it
            return all(self._repeats(reference, [t], self._part_for(t, runs)) for t in tasks)
        rows = [task.output_row(self._schema)[1] for task in tasks]
        return self._repeats(reference, tasks, TestRuns(runs.graphs, runs.outputs[:, rows]))

    def _latest_reference(self, kind: Hashable) -> Reference | None:
        """Earlier ones of the kind are dropped, as making them again is no dearer than a check."""
        keys = [
            key
            for key, reference in self._references.items()
            if reference.task.output_kind(self._schema) == kind
        ]
        for key in keys[:-1]:
            del self._references[key]
        return self._references[keys[-1]] if keys else None

    def _repeats(self, reference: Reference, tasks: list[Task], runs: TestRuns) -> bool:
        # A changed model would not give the old outputs on a crop by chance, so any match will do.
        matches = (self._matches(reference, crop, runs) for crop in self.adapter.excerpts(tasks))
        return any(matches) or _repeats_whole(reference)

    def _matches(self, reference: Reference, run: Excerpt, runs: TestRuns) -> bool:
        with self.adapter.holding_noise():
            outputs = if_model_allows(partial(run, runs.graphs))
        if outputs is None or np.size(outputs) != runs.outputs.size:
            return False
        shape = len(runs.graphs), -1, runs.outputs.shape[-1]
        outputs, truth = np.reshape(outputs, shape), runs.outputs.reshape(shape)
        return not any(reference.gap(outputs[:, i], truth[:, i]) for i in range(truth.shape[1]))

    # Test links.

    def _links_for(self, task: Task) -> _TestLinks | None:
        graph = self.adapter.graph
        is_small = graph.num_nodes + graph.num_edges <= _SMALL_GRAPH
        if not task.scores_pairs or is_small or self.version is None:
            return None
        kind = task.output_kind(self._schema)
        if kind not in self._test_links:
            self._test_links[kind] = self._score_test_links(task)
        return self._test_links[kind]

    def _score_test_links(self, task: Task) -> _TestLinks | None:
        """None on any failure. Each link is then run by itself, which reports what is wrong."""
        tasks = [replace(task, anchors=pair) for pair in self._test_pairs(task)]
        pairs = np.array([link.anchors for link in tasks])

        def call(edits: Edits | None) -> Outputs:
            scores = self.adapter.call_on_pairs(task, pairs, edits)
            if scores is None or len(scores) != len(pairs):
                raise ModelError("The model does not score several pairs at once.")
            return scores

        reference = if_model_allows(partial(Reference, self.adapter, tasks[0], call))
        return None if reference is None else _TestLinks(reference, tasks)

    def _test_pairs(self, task: Task) -> Iterator[tuple[int, int]]:
        """Pairs of the link's node types, mostly close together, the same for every target."""
        graph, rng = self.adapter.graph, np.random.default_rng(0)
        source_type, target_type = self._schema.split_nodes(task.anchors)[0]
        offsets = self._schema.node_offsets
        for number in range(_N_TEST_LINKS):
            source = int(rng.integers(offsets[source_type], offsets[source_type + 1]))
            target = int(rng.integers(offsets[target_type], offsets[target_type + 1]))
            near = graph.neighbours.within([source], 1 + number % 3)
            near = near[(self._schema.split_nodes(near)[0] == target_type) & (near != source)]
            if len(near) and number < _N_TEST_LINKS - 2:
                target = int(rng.choice(near))
            yield source, target

    def _proved_shortcut(self, task: Task) -> Shortcut | None:
        if not self._may_fuse:
            return None
        offer = next(self.adapter.shortcuts(task, ("edges",), ("fuse",)), None)
        return offer if isinstance(offer, Shortcut) and offer.proved else None

    def _passes_test_links(self, task: Task) -> bool:
        links = self._links_for(task)
        if links is not None and links.tasks[0].own_relation != task.own_relation:
            links = self._score_test_links(task)
        runs = None if links is None else links.reference.test_runs(n_features=0)
        if links is None or runs is None:
            return False
        for number, link in enumerate(links.tasks):
            shortcut = self._proved_shortcut(link)
            of_link = TestRuns(runs.graphs, runs.outputs[:, number])
            if shortcut is None or not self._matches(links.reference, shortcut.run, of_link):
                return False
        return True

    # Calling the adapter.

    def _own_key(self, task: Task) -> Hashable:
        return task.output_kind(self._schema), task.anchors, task.own_edges, task.own_relation

    def _mean_output(self, task: Task) -> Outputs:
        key = self._own_key(task)
        if key not in self._mean_outputs:
            self.adapter.reseed(0)
            calls = np.vstack([self.plain(task, _INTACT) for _ in range(N_CALLS_FOR_MEAN)])
            self._mean_outputs[key] = calls.mean(axis=0, dtype=np.float64).astype(calls.dtype)
        return self._mean_outputs[key]

    def all_rows(self, task: Task, edits: Edits | None) -> Outputs:
        """The model's answer as a matrix: one row, or one for each node or edge of a type."""
        adapter = self.adapter
        output = adapter.call_untouched(task) if edits is None else adapter.call(task, edits)
        output, n_rows = np.atleast_2d(output), task.n_output_rows(self._schema)
        if output.ndim != 2 or len(output) not in (1, n_rows) or not output.size:
            wanted = "a number or a vector"
            if task.shares_output:
                wanted += f", or a 2-D array with one row for each of the {n_rows} {task.level}s"
            remedy = " To explain one of its rows, pass node=." if task.is_pooled else ""
            raise ModelError(
                f"The model's output has shape {output.shape}; for {task.label} it must be "
                f"{wanted}.{remedy}"
            )
        return output if output.dtype.kind == "f" else output.astype(np.float64)

    def _row_of(self, task: Task, rows: Outputs) -> Outputs:
        return rows[0] if len(rows) == 1 else rows[task.output_row(self._schema)[1]]

    def _part_for(self, task: Task, runs: TestRuns) -> TestRuns:
        """The target's outputs in those of the runs that have its row."""
        outputs = runs.outputs[:, task.output_row(self._schema)[1]]
        if not task.own_edges:
            return TestRuns(runs.graphs, outputs)
        has_row = runs.graphs.edges_over(np.array(task.own_edges)).all(axis=1)
        return TestRuns(runs.graphs[has_row], outputs[has_row])


def _repeats_whole(reference: Reference) -> bool:
    """If the model raises, it has changed, and setting it up afresh will report the error."""
    outputs = if_model_allows(partial(reference.without_noise, None))
    return outputs is not None and not reference.gap(outputs, reference.outputs)
