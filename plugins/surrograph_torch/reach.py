"""How many steps a message travels: counted along the data flow, and measured as a check."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import torch

from surrograph import Graph
from surrograph.extend import Crop, Flow, Ints, Perturbations, Reach, Stack, Task, agrees
from surrograph_torch.learner import Learner
from surrograph_torch.watch import Watch

# Enough of a large graph to find a quiet spot in.
_SEARCHED = 20_000
# Up to this many nodes and edges, a whole-graph run for one link costs little.
_SMALL = 2000
_INTACT = Perturbations.intact()


@cache
def modes_see_indexing() -> bool:
    """Whether this torch shows `x[0]` to a mode, which old releases such as 2.2 don't."""
    watch, tensor = Watch(), torch.zeros(2)
    watch.mark(tensor, 1)
    with watch:
        part = tensor[0]
    return watch.depth(part) == 1


@dataclass(frozen=True)
class Seen:
    """What watching and probing a model showed."""

    reach: Reach
    looks_farther: bool = False
    # Whether the steps are only the least that a target may need.
    is_open: bool = False


def look(runner: Learner, task: Task, layers: Reach) -> Seen:
    """Weigh the steps that were counted against the spread that is measured.

    A count misses hand-written layers, so there is a measurement even when there is a count.
    """
    first = runner.habits(task)
    steps, (spread, stopped) = first.steps, _spread(runner, task, layers.flow)
    if steps and spread <= steps and not first.watch.is_loose:
        return Seen(replace(layers, steps=steps, counted=True))
    if spread <= steps:
        return Seen(Reach(steps or (1 if stopped else None)), is_open=True)
    if stopped:
        return Seen(Reach(spread), is_open=True)
    return Seen(Reach(steps or None), looks_farther=bool(steps))


def steps_for(runner: Learner, task: Task, least: int) -> int | None:
    """The fewest steps, from `least` on, past which nothing moves this very target.

    News can travel farther to one node than to those that were probed, as along events in time.
    """
    near, inputs = runner.graph.neighbours, runner.inputs(task)
    centres = np.concatenate([task.anchors, runner.pinned])

    def output(steps: int, renumber: bool, disturb: bool = True) -> Any:
        inside = near.within(centres, steps)
        # The outer ring may count towards degrees, which only changing its features tells apart.
        edges = near.edges_at(inside) if inputs.disturbable else near.edges_among(inside)
        crop = (
            runner.crop_to(task.anchors, edges)
            if renumber
            else Crop(runner.stacked_graph, None, edges)
        )
        outside = np.setdiff1d(runner.graph.edge_index[:, edges], inside) if disturb else edges[:0]
        stack = crop.stack(task, _INTACT)
        with suppress(Exception):  # the model may refuse a crop, or made-up inputs
            rows = runner.run_with(task, stack, inputs.disturbed(stack, outside))
            return rows[stack.target_rows(runner.stacked_graph.schema, task)[0]]
        return None

    renumber = runner.may_renumber and bool(inputs.disturbable)
    first, truth = runner.habits(task), None
    if task.shares_output:
        truth = first.rows[task.output_row(runner.stacked_graph.schema)[1]]
    elif runner.graph.num_nodes + runner.graph.num_edges > _SMALL and renumber:
        truth = output(least + 2, renumber, disturb=False)
    truth = runner.call_untouched(task)[0] if truth is None else truth
    size = float(np.nanmedian(np.abs(first.rows[:1000])))
    if renumber and agrees(output(least, True), truth, first.eps, size):
        return least
    steps = least
    while not agrees(output(steps, False), truth, first.eps, size):
        if len(near.within(centres, steps)) == len(near.within(centres, steps + 1)):
            return None
        steps += 1
    return steps


def _spread(runner: Learner, task: Task, flow: Flow) -> tuple[int, bool]:
    graph = runner.graph
    kinds = set(runner.stacked_graph.schema.split_nodes(task.anchors)[0].tolist())
    if task.own_edges or len(kinds) != 1 or not graph.num_edges:
        return 0, False
    if not runner.inputs(task).disturbable:
        return 0, False
    large = graph.num_nodes + graph.num_edges > 10 * _SEARCHED and runner.may_renumber
    for crop in [_ball(runner.stacked_graph), runner.whole] if large else [runner.whole]:
        stack = crop.stack(replace(task, anchors=()), _INTACT)
        if task.scores_pairs:  # a node's pair with itself stands for that node
            stack = replace(
                stack, anchors=np.column_stack([np.arange(len(stack.nodes[min(kinds)]))] * 2)
            )
        with suppress(Exception):  # the model may take only whole graphs, or one pair at a time
            known = crop is runner.whole and task.shares_output
            before = runner.habits(task).rows if known else runner.run(task, stack)
            ends = np.searchsorted(crop.nodes, graph.edge_index[:, crop.edges])
            part = graph if crop is runner.whole else Graph(ends, len(crop.nodes))
            moved_by = partial(_moved, runner, task, crop, stack, before)
            return _measure(part, _probes(part, flow), moved_by)
    return 0, False


def _ball(graph: Graph) -> Crop:
    rings, seen = [], 0
    for ring in graph.neighbours.rings(graph.edge_index[:, graph.num_edges // 2]):
        rings.append(ring[: _SEARCHED - seen])
        if (seen := seen + len(ring)) >= _SEARCHED or len(rings) > 30:
            break
    nodes = np.sort(np.concatenate(rings))
    return Crop(graph, nodes, graph.neighbours.edges_among(nodes))


def _moved(runner: Learner, task: Task, crop: Crop, stack: Stack, before: Any, probe: int) -> Ints:
    """The places in the crop of the nodes that feel the inputs of the node at `probe`."""
    try:
        after = runner.run_with(
            task, stack, runner.inputs(task).disturbed(stack, crop.nodes[[probe]])
        )
    except Exception:  # the model may refuse made-up inputs
        return np.empty(0, dtype=np.int64)
    sizes = np.abs(before).max(axis=1)
    noise = 8 * runner.habits(task).eps * np.maximum(sizes, np.nanmedian(sizes))
    moved = np.flatnonzero(np.abs(after - before).max(axis=1) > noise)
    schema = runner.stacked_graph.schema
    return moved + np.searchsorted(
        crop.nodes, schema.node_offsets[schema.split_nodes(task.anchors[0])[0]]
    )


def _probes(graph: Graph, flow: Flow) -> list[int]:
    """A node far upstream of a busy one, so that its messages have a long way to go, and others."""
    upstream: Flow = "out" if flow == "out" else "in"
    senders, receivers = graph.edge_index[:: -1 if flow == "out" else 1]
    hub = int(np.bincount(receivers[senders != receivers], minlength=1).argmax())
    rings, seen = [], 0
    for ring in graph.neighbours.rings([hub], upstream):
        rings.append(ring)
        if (seen := seen + len(ring)) > _SEARCHED or len(rings) > 30:
            break
    probes = rings[-1][0], np.bincount(senders).argmax(), rings[len(rings) // 2][-1]
    return list(dict.fromkeys(map(int, probes)))


def _measure(
    graph: Graph, probes: Iterable[int], moved_by: Callable[[int], Ints]
) -> tuple[int, bool]:
    """The farthest that changing one node's inputs was felt, and whether it stopped there.

    It has not been seen to stop if it ran out of graph, or crossed to another component.
    """
    farthest, stopped_at = 0, -1
    for probe in probes:
        moved, distance = moved_by(probe), 0
        if not len(moved):
            continue
        for distance, ring in enumerate(graph.neighbours.rings([probe])):
            if not len(moved):
                distance -= 1
                stopped_at = max(stopped_at, distance)
                break
            moved = np.setdiff1d(moved, ring, assume_unique=True)
        farthest = max(farthest, graph.num_nodes if len(moved) else distance)
    return farthest, stopped_at == farthest
