"""How many steps a message travels: counted along the data flow, and measured as a check."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Literal

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from surrograph import Graph
from surrograph.extend import Crop, Edits, Reach, Stack, Task, agrees
from surrograph_torch.arrays import Ints, Outputs, distinct
from surrograph_torch.model.model import model_may_fail
from surrograph_torch.runner import Runner

# So many nodes of a large graph, within so many hops, are enough to watch a change spread in.
_MOST_NODES = 20_000
_MOST_HOPS = 30
# An edge leads one hop nearer to the target, or one hop farther from it.
_INWARD, _OUTWARD = -1, 1


@dataclass(frozen=True)
class Depth:
    reach: Reach
    looks_farther: bool = False
    """Whether a change is felt beyond the steps, and was not seen to stop."""
    is_lower_bound: bool = False
    """Whether some targets may need more steps."""


def measure_depth(runner: Runner, layer_reach: Reach) -> Depth:
    """Weigh the steps that were counted against how far a change to one node is felt.

    A count misses hand-written layers, so there is a measurement even when there is a count.
    """
    trace = runner.profile.trace
    counted = trace.output.steps
    spread, has_stopped = _spread(runner, layer_reach)
    if counted and spread <= counted and not trace.has_unknown_reach:
        return Depth(replace(layer_reach, steps=counted, counted=True))
    if spread <= counted:
        return Depth(Reach(counted or (1 if has_stopped else None)), is_lower_bound=True)
    if has_stopped:
        return Depth(Reach(spread), is_lower_bound=True)
    return Depth(Reach(counted or None), looks_farther=bool(counted))


def steps_for_target(runner: Runner, task: Task, nodes_read: Ints, least: int) -> int | None:
    """The fewest steps, from `least` on, past which nothing moves this very target.

    A message can travel farther to one node than to those that were probed, as along events.
    """
    balls = _Balls(runner, task, nodes_read)
    too_few, enough = least - 1, least
    while not balls.is_enough(enough):
        if balls.holds_whole_component(enough):
            return None
        too_few, enough = enough, 2 * enough
    return too_few + 1 + bisect_left(range(too_few + 1, enough), True, key=balls.is_enough)


class _Balls:
    """A target's output on what is left of the graph within so many steps of it."""

    def __init__(self, runner: Runner, task: Task, nodes_read: Ints) -> None:
        profile = runner.profile
        self._runner, self._task, self._inputs = runner, task, profile.inputs
        self._kept_nodes = np.concatenate([task.anchors, profile.inputs.pinned]).astype(np.int64)
        centres = np.concatenate([self._kept_nodes, nodes_read])
        self._more_rings = runner.framework.graph.neighbours.rings(centres)
        self._rings: list[Ints] = []
        self._eps, self._size = profile.eps, float(np.nanmedian(np.abs(profile.rows[:1000])))
        if task.shares_output:
            self._truth = profile.rows[task.output_row(runner.schema)[1]]
        else:
            pair = runner.schema.split_nodes(np.array([task.anchors]))[1]
            self._truth = runner.run_original(task, pair)[0]
        # A crop is quicker, but a model may look its nodes up by number.
        may_renumber = runner.may_renumber and np.isin(nodes_read, profile.inputs.pinned).all()
        self._renumberings = (True, False) if may_renumber else (False,)

    def holds_whole_component(self, steps: int) -> bool:
        self._within(steps + 1)
        return len(self._rings) <= steps + 1

    def is_enough(self, steps: int) -> bool:
        """Whether what lies farther off moves the output neither now nor once edges are gone."""
        for renumber in self._renumberings:
            if self._agree(self._output(steps, renumber), self._truth):
                ways = _INWARD, _OUTWARD
                return all(self._is_enough_without(way, steps, renumber) for way in ways)
        return False

    def _is_enough_without(self, way: int, steps: int, renumber: bool) -> bool:
        """Neighbours that are alike can hide a cut, but not once the edges run one way only."""
        farther = self._output(2 * steps + 2, renumber, way)
        return farther is None or self._agree(self._output(steps, renumber, way), farther)

    def _agree(self, output: Outputs | None, truth: Outputs) -> bool:
        return output is not None and agrees(output, truth, self._eps, self._size)

    def _within(self, steps: int) -> tuple[Ints, Ints]:
        """The sorted nodes, and how far off each is."""
        self._rings += islice(self._more_rings, max(0, steps + 1 - len(self._rings)))
        rings = self._rings[: steps + 1]
        nodes = np.concatenate(rings)
        order = np.argsort(nodes)
        return nodes[order], np.repeat(np.arange(len(rings)), list(map(len, rings)))[order]

    def _output(self, steps: int, renumber: bool, deleted_way: int | None = None) -> Outputs | None:
        runner, task, graph = self._runner, self._task, self._runner.framework.graph
        inside = self._within(steps)[0]
        # The outer ring may count towards degrees, which only changing its inputs tells apart.
        if self._inputs.perturbs_all:
            edges = graph.neighbours.edges_at(inside)
        else:
            edges = graph.neighbours.edges_among(inside)
        nodes, distance = self._within(steps + 1)
        ends = graph.edge_index[:, edges]
        kept = np.ones(len(edges), dtype=bool)
        if deleted_way is not None:
            of_source, of_target = distance[np.searchsorted(nodes, ends)]
            kept = of_target - of_source != deleted_way

        crop_nodes = distinct(np.append(ends, self._kept_nodes)) if renumber else None
        crop = Crop(runner.framework.stacked_graph, crop_nodes, edges)
        stack = crop.stack(task, Edits(edges, kept[None]).keeping(task.own_edges))
        with model_may_fail():  # on a crop, or on made-up inputs
            values = self._inputs.perturbed(stack, nodes[distance > steps])
            return runner.run_with(task, stack, values)[stack.target_rows(runner.schema, task)[0]]
        return None


def _spread(runner: Runner, layer_reach: Reach) -> tuple[int, bool]:
    """The farthest that changing one node's inputs is felt, and whether it stops there."""
    framework, profile = runner.framework, runner.profile
    graph, task = framework.graph, profile.task
    anchor_types = set(runner.schema.split_nodes(task.anchors)[0].tolist())
    if task.own_edges or len(anchor_types) != 1:
        return 0, False
    if not graph.num_edges or not profile.inputs.perturbable:
        return 0, False

    crops = [framework.whole]
    if graph.num_nodes + graph.num_edges > 10 * _MOST_NODES and runner.may_renumber:
        crops.insert(0, _some_ball(framework.stacked_graph))
    for crop in crops:
        stack = crop.stack(replace(task, anchors=()), Edits.intact())
        if task.scores_pairs:  # a node's pair with itself stands for that node
            nodes = np.arange(len(stack.nodes[min(anchor_types)]))
            stack = replace(stack, anchors=np.column_stack([nodes, nodes]))
        is_whole = crop is framework.whole
        with model_may_fail():  # it may take only whole graphs, or one pair at a time
            before = profile.rows if is_whole and task.shares_output else runner.run(task, stack)
            ends = np.searchsorted(crop.nodes, graph.edge_index[:, crop.edges])
            part = graph if is_whole else Graph(ends, len(crop.nodes))
            moved_by = partial(_moved, runner, crop, stack, before)
            upstream: Literal["in", "out"] = "out" if layer_reach.flow == "out" else "in"
            return _farthest(part, _probes(part, upstream), moved_by)
    return 0, False


def _some_ball(graph: Graph) -> Crop:
    rings, n_nodes = [], 0
    for ring in graph.neighbours.rings(graph.edge_index[:, graph.num_edges // 2]):
        rings.append(ring[: _MOST_NODES - n_nodes])
        n_nodes += len(ring)
        if n_nodes >= _MOST_NODES or len(rings) > _MOST_HOPS:
            break
    nodes = np.sort(np.concatenate(rings))
    return Crop(graph, nodes, graph.neighbours.edges_among(nodes))


def _moved(runner: Runner, crop: Crop, stack: Stack, before: Outputs, probe: int) -> Ints:
    """The places in the crop of the nodes that feel the inputs of the node at `probe`."""
    profile, schema = runner.profile, runner.schema
    after = before
    with model_may_fail():  # on made-up inputs
        values = profile.inputs.perturbed(stack, crop.nodes[[probe]])
        after = runner.run_with(profile.task, stack, values)
    sizes = np.abs(before).max(axis=1)
    rounding = 8 * profile.eps * np.maximum(sizes, np.nanmedian(sizes))
    moved_rows = np.flatnonzero(np.abs(after - before).max(axis=1) > rounding)
    first_of_type = schema.node_offsets[schema.split_nodes(profile.task.anchors[0])[0]]
    return moved_rows + np.searchsorted(crop.nodes, first_of_type)


def _probes(graph: Graph, upstream: Literal["in", "out"]) -> list[int]:
    """A node far upstream of a busy one, so that its messages have a long way to go, and others."""
    senders, receivers = graph.edge_index if upstream == "in" else graph.edge_index[::-1]
    hub = int(np.bincount(receivers[senders != receivers], minlength=1).argmax())
    rings, n_nodes = [], 0
    for ring in graph.neighbours.rings([hub], upstream):
        rings.append(ring)
        n_nodes += len(ring)
        if n_nodes > _MOST_NODES or len(rings) > _MOST_HOPS:
            break
    probes = rings[-1][0], np.bincount(senders).argmax(), rings[len(rings) // 2][-1]
    return list(dict.fromkeys(map(int, probes)))


def _farthest(
    graph: Graph, probes: Iterable[int], moved_by: Callable[[int], Ints]
) -> tuple[int, bool]:
    """A change has not been seen to stop if it ran out of graph, or crossed to another part."""
    farthest, stopped_at = 0, -1
    adjacency = csr_array((np.ones(graph.num_edges), graph.edge_index), [graph.num_nodes] * 2)
    for probe in probes:
        moved = moved_by(probe)
        if not len(moved):
            continue
        distances = dijkstra(adjacency, directed=False, indices=probe, unweighted=True)
        distance = int(min(distances[moved].max(), graph.num_nodes))
        if (distances[np.isfinite(distances)] > distance).any():
            stopped_at = max(stopped_at, distance)
        farthest = max(farthest, distance)
    return farthest, stopped_at == farthest
