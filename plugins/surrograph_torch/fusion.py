"""The fused path as a shortcut: a model is recorded once, and replayed for each target."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakValueDictionary

import torch

from surrograph.extend import Edits, Shortcut, Task
from surrograph_torch.arrays import Ints, Outputs
from surrograph_torch.calls import Call
from surrograph_torch.framework import Framework
from surrograph_torch.fused.ir.spaces import Spaces
from surrograph_torch.fused.ir.values import NotFusable
from surrograph_torch.fused.replay.local.plan import LocalPlan, LocalProgram
from surrograph_torch.fused.replay.plans import Plan, run_many, run_one
from surrograph_torch.fused.replay.pooled.plan import PooledPlan, PooledProgram
from surrograph_torch.inputs.kinds import Input
from surrograph_torch.profile import ModelProfile
from surrograph_torch.recording import input_key, record
from surrograph_torch.runner import Runner

Program = LocalProgram | PooledProgram


@dataclass(frozen=True, eq=False)
class _Reusable:
    """A recording that holds for any graph with the same inputs, and the profile behind it."""

    program: PooledProgram
    profile: ModelProfile | None


# They last for as long as some graph's Fusion holds them.
_REUSABLE: WeakValueDictionary[Hashable, _Reusable] = WeakValueDictionary()


def reusable_profile(framework: Framework, task: Task, call: Call) -> ModelProfile | None:
    """Another graph's profile, if a recording proves that the model treats this graph alike."""
    if not task.is_pooled or not _REUSABLE:
        return None
    attributes = framework.candidates(task, call)
    if not all(attribute.is_certain for attribute in attributes):
        return None
    items = [attribute.likeliest for attribute in attributes]
    reusable = _REUSABLE.get(_reuse_key(framework, framework.describe(task, call, items), items))
    return None if reusable is None else reusable.profile


def why_not_fused(runner: Runner) -> str | None:
    """What rules a recording out before it is tried, if anything."""
    profile = runner.profile
    if obstacle := runner.framework.why_not_fused():
        return obstacle
    for item in profile.inputs.items:
        if not _is_simple(item):
            return f"{item.name!r} is not a plain row per node or edge"
    if runner.framework.model.needs_gradients:
        return "the model differentiates"
    if profile.is_random:
        return "the model is random"
    if profile.task.own_edges:
        return "the output has a row per edge"
    return None


class Fusion:
    """A model's recordings for one kind of target."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        # By whether nodes are taken out and whether features are replaced. A text says why not.
        self._programs: dict[tuple[bool, bool], Program | str] = {}
        self._reusable: _Reusable | None = None

    def steps(self, task: Task) -> int | None:
        """The message-passing steps that a recording of the model proves."""
        program = self._program(task, drops_nodes=False, masks_features=False)
        if not isinstance(program, LocalProgram) or program.is_graph_wide:
            return None
        return program.steps

    def proves_order_free(self, task: Task) -> bool:
        """Whether a recording shows that a whole graph's output does not depend on node order."""
        if self._borrow() is not None:
            return True
        program = self._program(task, drops_nodes=True, masks_features=False)
        return isinstance(program, PooledProgram)

    def shortcuts(self, task: Task, remove: Sequence[str]) -> Iterator[Shortcut | str]:
        masks_features = "features" in remove
        if not task.is_pooled:
            # Here a removed node stays, without its edges.
            yield self._shortcut(task, self._program(task, False, masks_features))
            return

        if not masks_features and (borrowed := self._borrow()):
            # Should this fail its check, the model has changed in some way that does not show.
            yield self._shortcut(task, borrowed)
        # A recording in which nodes can go also holds where none does, and for other graphs.
        program = self._program(task, True, masks_features)
        if isinstance(program, str) and "nodes" not in remove:
            program = self._program(task, False, masks_features)
        if isinstance(program, PooledProgram) and program.is_reusable:
            # A model's own cache shows only in a trace, so each graph must have one.
            is_alike = not self._runner.framework.model.cache_emptiers
            self._reusable = _Reusable(program, self._runner.profile if is_alike else None)
            _REUSABLE[self._reuse_key] = self._reusable
        yield self._shortcut(task, program)

    def _shortcut(self, task: Task, program: Program | str) -> Shortcut | str:
        if isinstance(program, str):
            return program
        framework = self._runner.framework
        plan: Plan
        edges: Ints | None = None
        if isinstance(program, PooledProgram):
            inputs = {input_key(item): item.value for item in self._runner.profile.inputs.items}
            plan = PooledPlan(program, framework.stacked_graph, inputs)
        else:
            plan = LocalPlan(program, self._output_row(task))
            if program.is_graph_wide and plan.least_bytes > framework.options.memory / 2:
                return "Not fused: the model pools over the graph, which is too large for memory=."
            edges = plan.edges

        def run(edits: Edits) -> Outputs:
            return run_one(plan, edits.narrowed(edges), framework.options.memory)

        size = plan.bytes_per_sample
        return Shortcut("fused", run, size, edges=edges, run_many=run_many, plan=plan, proved=True)

    def _output_row(self, task: Task) -> int:
        """A node's number within its type. The link (u, v) has the number `u * count + v`."""
        types, numbers = self._runner.schema.split_nodes(task.anchors)
        if not task.scores_pairs:
            return int(numbers[0])
        return int(numbers[0] * self._runner.schema.node_counts[types[1]] + numbers[1])

    def _program(self, task: Task, drops_nodes: bool, masks_features: bool) -> Program | str:
        key = drops_nodes, masks_features
        if key not in self._programs:
            try:
                self._programs[key] = self._record(task, drops_nodes, masks_features)
            except NotFusable as reason:
                self._programs[key] = f"Not fused: {reason}."
            except Exception as error:  # the model ran on stand-ins, and may raise anything there
                self._programs[key] = f"Not fused: recording raised {type(error).__name__}."
        return self._programs[key]

    def _record(self, task: Task, drops_nodes: bool, masks_features: bool) -> Program:
        framework = self._runner.framework
        spaces = Spaces(framework.stacked_graph, framework.device, task.is_pooled, drops_nodes)
        # Tensors made in inference mode would not count the writes to them.
        with torch.inference_mode(False), torch.no_grad():
            output = record(self._runner, task, spaces, masks_features)
            with torch.autocast(framework.device.type, enabled=False):
                return PooledProgram(output, spaces) if spaces.pools else LocalProgram(output)

    def _borrow(self) -> PooledProgram | None:
        """The recording of another graph that holds for this one too."""
        self._reusable = self._reusable or _REUSABLE.get(self._reuse_key)
        return None if self._reusable is None else self._reusable.program

    @cached_property
    def _reuse_key(self) -> Hashable:
        profile = self._runner.profile
        return _reuse_key(self._runner.framework, profile.description, profile.inputs.items)


def _reuse_key(framework: Framework, description: str, items: Sequence[Input]) -> Hashable:
    """What is the same for the graphs that one recording can serve."""
    row_formats = [
        (item.value.shape[1:], item.value.dtype, item.value.layout)
        for item in items
        if item.kind in ("node", "edge") and torch.is_tensor(item.value)
    ]
    return (
        type(framework),
        id(framework.model.given),
        id(framework.options.forward),
        id(framework.options.transform),
        framework.model.last_version or framework.model.version(),
        framework.device,
        description,
        framework.stacked_graph.schema.node_types,
        framework.stacked_graph.schema.edge_types,
        *map(input_key, items),
        *row_formats,
    )


def _is_simple(item: Input) -> bool:
    if item.kind in ("node", "edge"):
        return item.axes == (0,) and not item.numbers
    return item.kind in ("index", "graph") or item.name == "batch_size"
