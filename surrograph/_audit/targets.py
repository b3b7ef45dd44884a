"""Asking the models about all targets at once, with some features or edges removed."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from surrograph._arrays import Bools, Floats, Ints
from surrograph._audit.parts import WHOLE_GRAPH, Part, edge_parts, without_edges, without_features
from surrograph._engine import Engine, Job
from surrograph._errors import ModelError
from surrograph._model import Evaluator
from surrograph._options import Options
from surrograph._players import Edits
from surrograph._progress import progress_bar

Read = Callable[[Floats, slice], Floats]
"""From raw outputs (models x targets x outputs), and which targets they are, to what is kept."""


class Answers(NamedTuple):
    """What was read from each run, with the targets on the last axis."""

    intact: Floats
    without_edges: dict[Part, Floats]
    without_features: list[Floats]


class Targets:
    """Nodes or links of one graph, which share each run of the model, or else whole graphs."""

    def __init__(self, engine: Engine, jobs: Sequence[Job], options: Options) -> None:
        self._engine, self.jobs = engine, jobs
        self._options = replace(
            options, candidates=None, groups=None, output=None, versus=None, scale="auto"
        )
        self.are_graphs = not jobs[0].request

    def first(self) -> AbstractContextManager[Evaluator]:
        return self._engine.plain_evaluator_for(self.jobs[0], self._options)

    def ask(self, read: Read, removed_columns: Bools, with_edges: bool) -> Answers:
        """For the intact graph, each row of `removed_columns` and, `with_edges`, each relation."""
        if self.are_graphs:
            return self._ask_each_graph(read, removed_columns, with_edges)
        with self.first() as evaluator:
            graph = evaluator.graph
            parts = edge_parts(graph) if with_edges else {}
            run = evaluator.for_many([job.task_on(graph) for job in self.jobs])
            n_runs = 1 + len(parts) + len(removed_columns)
            with progress_bar(self._options.progress, n_runs, "Auditing", "run") as bar:

                def answer(edits: Edits, removed: str) -> Floats:
                    bar.update()
                    return read(_finite(run(edits), removed), slice(None))

                intact, of_edges = answer(Edits.intact(), "nothing"), {}
                for part, edges in parts.items():
                    edits = without_edges([edges], graph.num_edges)
                    _check_deletion(evaluator, edges, is_all=part.kind == "graph")
                    of_edges[part] = answer(edits, part.text)
                of_features = [
                    answer(without_features(columns[None]), "some features")
                    for columns in removed_columns
                ]
        return Answers(intact, of_edges, of_features)

    def _ask_each_graph(self, read: Read, removed_columns: Bools, with_edges: bool) -> Answers:
        answers = []
        with progress_bar(self._options.progress, len(self.jobs), "Auditing", "graph") as bar:
            for position in range(len(self.jobs)):
                answers.append(self._ask_graph(position, read, removed_columns, with_edges))
                bar.update()
        parts = dict.fromkeys(part for of_graph in answers for part in of_graph.without_edges)

        def joined(of_each_graph: Sequence[Floats]) -> Floats:
            return np.concatenate(of_each_graph, axis=-1)

        return Answers(
            joined([of_graph.intact for of_graph in answers]),
            # A graph that lacks a relation is the same without it.
            {
                part: joined([of.without_edges.get(part, of.intact) for of in answers])
                for part in parts
            },
            [joined(runs) for runs in zip(*(of.without_features for of in answers), strict=True)],
        )

    def _ask_graph(
        self, position: int, read: Read, removed_columns: Bools, with_edges: bool
    ) -> Answers:
        remove = ("edges", "features") if len(removed_columns) else ("edges",)
        options = replace(self._options, remove=remove, directions="joint", progress=False)
        # So few runs of a graph do not repay the recording that the fused path needs.
        with self._engine.evaluator_for(self.jobs[position], options, fuse=False) as evaluator:
            parts = edge_parts(evaluator.graph) if with_edges else {}
            if parts:
                _check_deletion(evaluator, parts[WHOLE_GRAPH], is_all=True)

            def answers(edits: Edits) -> list[Floats]:
                if not len(edits):
                    return []
                by_model = evaluator.verified(lambda: evaluator.without_noise(edits))[0]
                by_run = by_model.swapaxes(0, 1)
                return [read(raw[:, None], slice(position, position + 1)) for raw in by_run]

            edge_sets = [np.empty(0, dtype=np.int64), *parts.values()]
            intact, *of_edges = answers(without_edges(edge_sets, evaluator.graph.num_edges))
            of_features = answers(without_features(removed_columns))
        return Answers(intact, dict(zip(parts, of_edges, strict=True)), of_features)


def _check_deletion(evaluator: Evaluator, edges: Ints, is_all: bool) -> None:
    """A model may ignore one relation. If no deletion reaches it, it may hold its own edges."""
    if len(edges):
        wiring = Edits(edges, np.zeros((1, len(edges)), dtype=bool)).wiring
        evaluator.check_removal(wiring)
        if is_all:
            evaluator.check_players(wiring)


def _finite(outputs: Floats, removed: str) -> Floats:
    if not np.isfinite(outputs).all():
        raise ModelError(
            f"The model gives NaN or infinity with {removed} removed. A common cause is dividing "
            "by the degree of a node that has lost its edges: clamp it, or pass remove='features'."
        )
    return outputs
