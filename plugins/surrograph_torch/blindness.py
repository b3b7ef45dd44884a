"""Models that no edge reaches, as they build their own from positions or use none."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from surrograph.extend import Edits, Ints, Task, agrees
from surrograph_torch.learner import Learner


@dataclass(frozen=True)
class Blindness:
    to_edges: bool = False
    # Whether, blind to edges, it answers to the removal of nodes.
    feels_nodes: bool = False


def blindness_of(runner: Learner, task: Task) -> Blindness:
    first, none = runner.habits(task), np.empty(0, dtype=np.int64)
    if first.watch.reads_edges or task.own_edges:
        return Blindness()
    # Compiled code may read the edges unseen.
    if runner.graph.num_edges and _moves(runner, task, none) is not False:
        return Blindness()
    if not runner.drops_nodes or not task.anchors:
        is_told_of_nodes = bool(first.inputs.named("node")) or _moves(runner, task, np.array([0]))
        return Blindness(True, runner.drops_nodes and bool(is_told_of_nodes))
    schema = runner.stacked_graph.schema
    asked = first.anchors + schema.node_offsets[schema.split_nodes(task.anchors)[0]]
    half = np.setdiff1d(np.arange(0, runner.graph.num_nodes, 2), [*runner.pinned, *asked.ravel()])
    # A model that looks nodes up by number would only be confused by their removal.
    feels = _moves(runner, task, half) and runner.gives_its_own(
        task, first, first.inputs.items, "node"
    )
    return Blindness(True, bool(feels))


def _moves(runner: Learner, task: Task, removed: Ints) -> bool | None:
    """Whether the outputs change without all edges and these nodes; None if the model fails."""
    first, schema, n_edges = (
        runner.habits(task),
        runner.stacked_graph.schema,
        runner.graph.num_edges,
    )
    edges, nodes = np.zeros((1, n_edges), bool), np.zeros((1, len(removed)), bool)
    change = Edits(np.arange(n_edges), edges, removed, nodes, complete=True)
    stack = runner.whole.stack(task, change, takes_out=True)
    if task.scores_pairs:
        ends = zip(schema.split_nodes(task.anchors)[0], first.anchors.T, strict=True)
        places = [np.searchsorted(stack.nodes[kind], ids) for kind, ids in ends]
        stack = replace(stack, anchors=np.column_stack(places))
    truth = first.rows[stack.row_ids(schema, task)] if task.shares_output else first.rows
    with suppress(Exception), runner.holding_noise():
        return not agrees(runner.run(task, stack), truth, first.eps)
    return None
