"""Trial calls, which show whether a guess about a model's inputs reproduces its prediction."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from surrograph import ModelError
from surrograph.extend import Edits, agrees
from surrograph_torch.arrays import Ints
from surrograph_torch.inputs.kinds import Input
from surrograph_torch.model.model import model_may_fail
from surrograph_torch.runner import Runner

_MORE_PAIRS = 256


def reproduces(runner: Runner, items: Sequence[Input], shuffled: str | None) -> bool | None:
    """Whether these inputs give the profile's rows, with the "node"s or the "edge"s shuffled.

    None if the model fails on them.
    """
    trial = runner.with_inputs(items)
    with model_may_fail():
        return _reproduces(trial, shuffled)
    return None


def with_more_pairs(runner: Runner) -> Runner:
    """For links, a profile with the scores of many pairs. One shows only what lies near it."""
    task, schema, rng = runner.profile.task, runner.schema, np.random.default_rng(0)
    if not task.scores_pairs:
        return runner
    counts = [schema.node_counts[kind] for kind in schema.split_nodes(task.anchors)[0]]
    n_pairs = min(max(counts), _MORE_PAIRS)
    anchors = np.column_stack([np.resize(rng.permutation(count), n_pairs) for count in counts])
    with model_may_fail(), runner.framework.model.holding_noise():
        return runner.changed(anchors=anchors, rows=runner.run_original(task, anchors))
    return runner  # the model takes one pair at a time


def _reproduces(trial: Runner, shuffled: str | None) -> bool:
    profile, schema, task = trial.profile, trial.schema, trial.profile.task
    intact = replace(trial.framework.whole.stack(task, Edits.intact()), anchors=profile.anchors)
    # Sums in another order round in another way.
    size = 4 * np.nan_to_num(np.abs(profile.rows), posinf=0).max()
    # One order could swap a node for its twin, and hide a wrong guess.
    for seed in range(2 if shuffled else 1):
        stack = intact
        if shuffled:
            node_orders = _orders(trial, "node", shuffled == "node", seed)
            edge_orders = _orders(trial, "edge", shuffled == "edge", seed)
            stack = intact.reordered(schema, task, node_orders, edge_orders)
        truth = profile.rows[stack.row_ids(schema, task)] if task.shares_output else profile.rows
        with trial.framework.model.holding_noise():
            if not agrees(trial.run(task, stack), truth, profile.eps, size):
                return False
    if shuffled == "edge" and set(schema.node_counts) & set(schema.edge_counts):
        _run_with_fewer_edges(trial)
    return True


def _run_with_fewer_edges(trial: Runner) -> None:
    """Rows that are all alike pass any shuffle, but must still fit the edges that are left."""
    graph, task = trial.framework.graph, trial.profile.task
    first_of_each_type = np.setdiff1d(graph.schema.edge_offsets[:-1], [graph.num_edges])
    edits = Edits(first_of_each_type, np.zeros((1, len(first_of_each_type)), dtype=bool))
    with suppress(ModelError):  # another edge points to one of these
        trial.run(task, trial.framework.whole.stack(task, edits))


def _orders(runner: Runner, what: str, is_shuffled: bool, seed: int) -> list[Ints]:
    """For each type, its nodes or edges in order, or shuffled within each hop."""
    counts = runner.schema.node_counts if what == "node" else runner.schema.edge_counts
    orders = [np.arange(count) for count in counts]
    if is_shuffled:
        rng = np.random.default_rng(seed)
        for kind, order in enumerate(orders):
            for hop in np.split(order.copy(), runner.framework.hop_sizes(what, kind)):
                cycle = rng.permutation(hop)  # in one cycle, none keeps its place
                order[cycle] = np.roll(cycle, 1)
    return orders
