"""How many steps a message travels: counted along the data flow, and measured as a check."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from surrograph import Graph
from surrograph.extend import Crop, Edits, Flow, Ints, Reach, Stack, Task, agrees
from surrograph_torch.learner import Learner
from surrograph_torch.watch import Trace, Watch

# Enough of a large graph to find a quiet spot in.
_SEARCHED = 20_000
_INTACT = Edits.intact()


@cache
def modes_see_indexing() -> bool:
    """Whether this torch shows `x[0]` to a mode, which old releases such as 2.2 don't."""
    watch, tensor = Watch(), torch.zeros(2)
    watch.mark(tensor, Trace(steps=1))
    with watch:
        part = tensor[0]
    return watch.trace(part).steps == 1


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
    steps, (spread, stopped) = first.trace.steps, _spread(runner, task, layers.flow)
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
    cuts = _Cuts(runner, task)
    too_few, enough = least - 1, least
    while not cuts.are_harmless(enough):
        if cuts.hold_all(enough):
            return None
        too_few, enough = enough, 2 * enough
    return too_few + 1 + bisect_left(range(too_few + 1, enough), True, key=cuts.are_harmless)


class _Cuts:
    """A target's output on what is left of the graph within so many steps."""

    def __init__(self, runner: Learner, task: Task) -> None:
        self._runner, self._task, self._inputs = runner, task, runner.inputs(task)
        self._more_rings = runner.graph.neighbours.rings(runner.centres(task))
        self._rings: list[Ints] = []
        first = runner.habits(task)
        self._eps, self._size = first.eps, float(np.nanmedian(np.abs(first.rows[:1000])))
        if task.shares_output:
            self._truth = first.rows[task.output_row(runner.stacked_graph.schema)[1]]
        else:
            self._truth = runner.call_untouched(task)[0]
        # A crop is quicker, but a model may look its nodes up by number.
        self._renumberings = (True, False) if runner.may_renumber_for(task) else (False,)

    def hold_all(self, steps: int) -> bool:
        self._within(steps + 1)
        return len(self._rings) <= steps + 1

    def are_harmless(self, steps: int) -> bool:
        """Whether what lies farther off moves the output neither now nor once edges are gone."""
        for renumber in self._renumberings:
            if self._agree(self._output(steps, renumber), self._truth):
                return all(self._hold_one_way(steps, renumber, way) for way in (-1, 1))
        return False

    def _hold_one_way(self, steps: int, renumber: bool, way: int) -> bool:
        """Neighbours that are alike can hide a cut, but not once the edges run one way only."""
        farther = self._output(2 * steps + 2, renumber, way)
        return farther is None or self._agree(self._output(steps, renumber, way), farther)

    def _agree(self, output: Any, truth: Any) -> bool:
        return agrees(output, truth, self._eps, self._size)

    def _within(self, steps: int) -> tuple[Ints, Ints]:
        """The sorted nodes, and how far off each is."""
        self._rings += islice(self._more_rings, max(0, steps + 1 - len(self._rings)))
        rings = self._rings[: steps + 1]
        nodes = np.concatenate(rings)
        order = np.argsort(nodes)
        return nodes[order], np.repeat(np.arange(len(rings)), list(map(len, rings)))[order]

    def _output(self, steps: int, renumber: bool, way: int = 0) -> Any:
        """Edges that lead the given `way`, nearer (-1) or farther (1), are deleted."""
        runner, task, graph = self._runner, self._task, self._runner.graph
        inside = self._within(steps)[0]
        # The outer ring may count towards degrees, which only changing its inputs tells apart.
        near = graph.neighbours
        edges = near.edges_at(inside) if self._inputs.disturbs_all else near.edges_among(inside)
        nodes, distance = self._within(steps + 1)
        source, target = distance[np.searchsorted(nodes, graph.edge_index[:, edges])]
        kept = (target - source != way) | (not way)
        crop = (
            runner.crop_to(task.anchors, edges)
            if renumber
            else Crop(runner.stacked_graph, None, edges)
        )
        stack = crop.stack(task, Edits(edges, kept[None]).keeping(task.own_edges))
        with suppress(Exception):  # the model may refuse a crop, or made-up inputs
            rows = runner.run_with(
                task, stack, self._inputs.disturbed(stack, nodes[distance > steps])
            )
            return rows[stack.target_rows(runner.stacked_graph.schema, task)[0]]
        return None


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
    adjacency = csr_array((np.ones(graph.num_edges), graph.edge_index), [graph.num_nodes] * 2)
    for probe in probes:
        if not len(moved := moved_by(probe)):
            continue
        distances = dijkstra(adjacency, directed=False, indices=probe, unweighted=True)
        distance = int(min(distances[moved].max(), graph.num_nodes))
        if (distances[np.isfinite(distances)] > distance).any():
            stopped_at = max(stopped_at, distance)
        farthest = max(farthest, distance)
    return farthest, stopped_at == farthest
