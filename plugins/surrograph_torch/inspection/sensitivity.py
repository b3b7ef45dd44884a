"""Models that no edge reaches, as they build their own from positions or use none."""

from dataclasses import dataclass, replace

import numpy as np

from surrograph.extend import Edits, agrees
from surrograph_torch.arrays import Ints
from surrograph_torch.inspection.trials import reproduces
from surrograph_torch.model.model import model_may_fail
from surrograph_torch.runner import Runner


@dataclass(frozen=True)
class Sensitivity:
    """Which removals can move the output."""

    ignores_edges: bool = False
    only_to_nodes: bool = False
    """Whether it ignores the edges, but does answer to the removal of nodes."""


def sensitivity_of(runner: Runner) -> Sensitivity:
    profile, graph, task = runner.profile, runner.framework.graph, runner.profile.task
    if profile.trace.reads_edges or task.own_edges:
        return Sensitivity()
    # Compiled code may read the edges where no trace can see it.
    if graph.num_edges and _output_moves(runner, np.empty(0, dtype=np.int64)) is not False:
        return Sensitivity()
    if not runner.drops_nodes:
        return Sensitivity(ignores_edges=True)
    if not task.is_local:
        reads_nodes = profile.inputs.named("node") or _output_moves(runner, np.array([0]))
        return Sensitivity(ignores_edges=True, only_to_nodes=bool(reads_nodes))

    anchor_types = runner.schema.split_nodes(task.anchors)[0]
    asked = profile.anchors + runner.schema.node_offsets[anchor_types]
    half = np.setdiff1d(np.arange(0, graph.num_nodes, 2), [*profile.inputs.pinned, *asked.ravel()])
    # A model that looks nodes up by number would only be confused by their removal.
    reads_nodes = _output_moves(runner, half) and reproduces(runner, profile.inputs.items, "node")
    return Sensitivity(ignores_edges=True, only_to_nodes=bool(reads_nodes))


def _output_moves(runner: Runner, removed: Ints) -> bool | None:
    """Whether the outputs change without all edges and these nodes; None if the model fails."""
    framework, profile, task = runner.framework, runner.profile, runner.profile.task
    n_edges = framework.graph.num_edges
    no_edges, no_nodes = np.zeros((1, n_edges), bool), np.zeros((1, len(removed)), bool)
    edits = Edits(np.arange(n_edges), no_edges, removed, no_nodes, complete=True)
    stack = framework.whole.stack(task, edits, takes_out=True)
    if task.scores_pairs:
        ends = zip(runner.schema.split_nodes(task.anchors)[0], profile.anchors.T, strict=True)
        renumbered = [np.searchsorted(stack.nodes[kind], ids) for kind, ids in ends]
        stack = replace(stack, anchors=np.column_stack(renumbered))
    truth = profile.rows[stack.row_ids(runner.schema, task)] if task.shares_output else profile.rows
    with model_may_fail(), framework.model.holding_noise():
        return not agrees(runner.run(task, stack), truth, profile.eps)
    return None
