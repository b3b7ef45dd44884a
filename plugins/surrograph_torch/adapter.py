"""The adapter for any torch model. It has a framework, and a profile for each kind of target."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np
import torch

from surrograph import Graph, ModelError
from surrograph.extend import (
    Attribute,
    Crop,
    Edits,
    Reach,
    Shortcut,
    Stack,
    StackingAdapter,
    Task,
    Wiring,
)
from surrograph_torch.arrays import Ints, Outputs
from surrograph_torch.backend import TorchBackend
from surrograph_torch.framework import Framework
from surrograph_torch.fusion import Fusion, reusable_profile, why_not_fused
from surrograph_torch.inspection.behaviour import Behaviour
from surrograph_torch.inspection.inspect_model import inspect_model, profile_like
from surrograph_torch.model.devices import has_float64
from surrograph_torch.model.fingerprints import fingerprint, identity_of
from surrograph_torch.notes import notes_on, warnings_on
from surrograph_torch.profile import ModelProfile
from surrograph_torch.runner import Runner
from surrograph_torch.tracing.tracer import ReductionDetector, modes_see_indexing

# A recording holds the relation that it scored, and a knowledge graph may have thousands.
_RECORDINGS_KEPT = 16


class TorchAdapter(StackingAdapter):
    """Inspects, crops, stacks and fuses a torch model on the graphs that `framework` builds."""

    def __init__(self, framework: Framework) -> None:
        self.framework, self._model = framework, framework.model
        self.drops_nodes, self.may_renumber = framework.drops_nodes, framework.may_renumber
        if framework.device.type != "cpu":
            if has_float64(framework.device):  # else the statistics stay on the CPU
                self.backend = TorchBackend(framework.device)
            self.max_stack_nodes, self.max_stack_bytes = 4_000_000, 1 << 40
        if framework.has_dense_edges:
            self.max_stack_nodes //= 16
        self._behaviours: dict[Hashable, Behaviour] = {}
        self._fusions: dict[Hashable, Fusion] = {}
        self._is_cutting_tables = False

    # The graph.

    @property
    def graph(self) -> Graph:
        return self.framework.graph

    @graph.setter
    def graph(self, named: Graph) -> None:
        self.framework.graph = named

    @property
    def stacked_graph(self) -> Graph:
        return self.framework.stacked_graph

    @cached_property
    def whole(self) -> Crop:
        return self.framework.whole

    def node_attribute(self, graph: Any, name: str) -> Any:
        return self.framework.node_attribute(graph, name)

    def attributes(self, task: Task) -> Sequence[Attribute]:
        return list(filter(self.framework.can_replace, self.profile(task).inputs.attributes))

    def feature_widths(self, task: Task) -> Mapping[str | None, int]:
        return self.profile(task).inputs.widths()

    def tied_edges(self, task: Task) -> Mapping[str, Ints]:
        return self.profile(task).inputs.ties

    # What is known of the model.

    def profile(self, task: Task) -> ModelProfile:
        return self.runner(task).profile

    def runner(self, task: Task) -> Runner:
        return self._behaviour(task).runner

    def fusion(self, task: Task) -> Fusion:
        """The recordings for such targets. Those that were used last are kept."""
        key = self._kind(task), task.own_relation
        fusion = self._fusions.pop(key, None) or Fusion(self.runner(task))
        self._fusions[key] = fusion
        if len(self._fusions) > _RECORDINGS_KEPT:
            del self._fusions[next(iter(self._fusions))]
        return fusion

    def draws_noise(self, task: Task) -> bool:
        behaviour = self._behaviours.get(self._kind(task))
        return behaviour is not None and behaviour.runner.profile.is_random

    def rounding_error(self, task: Task) -> float:
        return self.profile(task).eps

    def returns(self, task: Task, outputs: Outputs) -> tuple[str, bool]:
        return self._behaviour(task).returns(outputs)

    def ignores_edges(self, task: Task) -> bool:
        return self._behaviour(task).sensitivity.only_to_nodes

    def takes_nodes_out(self, task: Task) -> bool:
        return task.is_pooled or self.ignores_edges(task)

    def removes_nodes(self, task: Task) -> bool:
        return self.drops_nodes and not self._knows_nodes_by_position(task)

    def nodes_read(self, task: Task) -> Ints:
        return self._behaviour(task).nodes_read(task)

    def reach(self, task: Task) -> Reach:
        behaviour, trace = self._behaviour(task), self.profile(task).trace
        if not task.is_local or self.ignores_edges(task):
            return Reach()

        # A recording proves its own depth, which saves the calls that would measure it.
        if self._may_record(task) and modes_see_indexing():
            steps = self.fusion(task).steps(task)
            if steps == trace.output.steps and not trace.has_unknown_reach:
                return replace(behaviour.layer_reach, steps=steps, counted=True)
            if steps:
                return Reach(steps)

        depth = behaviour.depth()
        if not depth.is_lower_bound or trace.ranks_nodes or trace.output.is_graph_wide:
            return depth.reach
        return Reach(behaviour.steps_for(task, depth.reach.steps or 1) or depth.reach.steps)

    def version(self) -> Hashable | None:
        # What is out of sight, such as a global variable, shows on a target's crop.
        state = list(self.framework.state())
        # An equal tensor in another's place counts too, since later edits will go to the new one.
        objects = tuple(map(identity_of, [*self._model.weights(), *state]))
        return self._model.version(), fingerprint(state), objects

    def digest(self) -> str:
        tensors = filter(torch.is_tensor, chain(self._model.weights(), self.framework.state()))
        return fingerprint(sorted(fingerprint([tensor]) for tensor in tensors))

    # Running the model.

    @contextmanager
    def session(self) -> Iterator[None]:
        with self._model.session():
            try:
                yield
            finally:
                self.framework.copies.release()

    def holding_noise(self) -> AbstractContextManager[None]:
        return self._model.holding_noise()

    def reseed(self, seed: int) -> None:
        self._model.noise.seed(seed)

    def call_untouched(self, task: Task) -> Outputs:
        rows = self._run_original(task, self._anchors(task))
        return self.in_place(task, rows, np.arange(len(rows))) if task.shares_output else rows

    def call_on_pairs(self, task: Task, pairs: Ints, change: Edits | None) -> Outputs:
        if change is None:
            return self._run_original(task, self.stacked_graph.schema.split_nodes(pairs)[1])
        return super().call_on_pairs(task, pairs, change)

    def run(self, task: Task, stack: Stack) -> Outputs:
        behaviour = self._behaviour(task)
        runner = behaviour.with_tables_cut if self._is_cutting_tables else behaviour.runner
        return runner.run(task, stack)

    def run_in_place_of_whole(self, task: Task, stack: Stack, is_cropped: bool) -> Outputs:
        runner = self.runner(task)
        if sum(map(len, stack.nodes)) != self.graph.num_nodes or stack.n_copies > 1:
            runner = self._behaviour(task).for_shortcuts
        # A branch that the intact graph did not take may look at all nodes.
        with ReductionDetector({*map(len, stack.nodes), *map(len, stack.edges)}) as detector:
            outputs = runner.run(task, stack)
        is_suspect = detector.saw_reduction and (is_cropped or stack.n_copies > 1)
        if is_suspect and runner.dependencies(task, stack).is_graph_wide:
            self._behaviour(task).note_graph_wide(task)
            raise ModelError("it takes a sum or a maximum over all the nodes that it is given")
        return outputs

    def out_of_memory(self, error: BaseException) -> bool:
        on_cpu = isinstance(error, RuntimeError) and "can't allocate memory" in str(error)
        return on_cpu or isinstance(error, MemoryError | torch.cuda.OutOfMemoryError)

    def bytes_per_copy(self, n_nodes: int, n_edges: int) -> int:
        # A few activations per node and messages per edge are alive at once.
        return 4 * self._widest * (4 * n_nodes + 3 * n_edges) + 64 * (n_nodes + n_edges)

    # Faster ways.

    def shortcuts(
        self, task: Task, remove: Sequence[str], allowed: Sequence[str]
    ) -> Iterator[Shortcut | str]:
        if "fuse" in allowed:
            if obstacle := self._why_not_fused(task):
                yield f"Not fused: {obstacle}."
            else:
                for offer in self.fusion(task).shortcuts(task, remove):
                    is_dearer = "crop" in allowed and self._has_cheaper_crop(task, offer)
                    yield "Not fused: it would replay the whole graph." if is_dearer else offer

        others = [name for name in allowed if name != "fuse"]
        if not others:
            return
        behaviour, profile = self._behaviour(task), self.profile(task)
        # Each of these faults may show on a few samples only, where the check could miss it.
        if profile.trace.ranks_nodes:
            yield "Not stacked: the model ranks its nodes, and would break ties in another way."
            return
        if "crop" in others and task.is_local and (obstacle := self._why_no_crop(task, True)):
            others.remove("crop")
            yield f"No crop: {obstacle}."
        if "stack" in others and profile.shares_noise:
            others.remove("stack")
            yield "Not stacked: the copies would share their noise."
        if "stack" in others and behaviour.mixes_copies:
            others.remove("stack")
            yield "Not stacked: the model would take a sum or a maximum over all the copies."
        yield from super().shortcuts(task, remove, others)

    def excerpts(self, tasks: Sequence[Task]) -> Iterator[Callable[[Edits], Any]]:
        task = tasks[0]
        if self.reach(task).steps is None or not self._may_crop(task):
            return
        excerpts = super().excerpts(tasks)
        has_tables = self._behaviour(task).with_tables_cut.tables
        if has_tables and self.may_renumber and (cropped := next(excerpts, None)):
            # With its whole tables, a model costs as much on a crop as there are nodes.
            yield partial(self._with_tables_cut, cropped)
            yield cropped
        yield from excerpts

    def around_additions(self, task: Task) -> Shortcut | None:
        return super().around_additions(task) if task.is_local and self._may_crop(task) else None

    # Refusing what the model would not get as it is meant.

    def check_removal(self, task: Task, wiring: Wiring) -> None:
        if len(wiring.edge_ids):
            self._behaviour(task).check_nothing_goes_stale()
        if not task.is_pooled or not len(wiring.node_ids):
            return
        if unknown := self.profile(task).inputs.named("unknown"):
            raise ValueError(
                f"{unknown[0]!r} may refer to nodes in a way that could not be followed, so none "
                "can be taken out. Pass remove='edges', or say what it is with inputs=."
            )
        if self._knows_nodes_by_position(task):
            raise ValueError(
                "The model knows its nodes by their position, so taking one out would move the "
                "others into its place. Pass remove='edges' or remove='features'."
            )

    def check_players(self, task: Task, wiring: Wiring) -> None:
        sensitivity, profile = self._behaviour(task).sensitivity, self.profile(task)
        if not sensitivity.ignores_edges or len(wiring.feature_switches):
            return
        if sensitivity.only_to_nodes and len(wiring.node_ids):
            return
        if task.is_local and not self.graph.num_edges:  # there is truly nothing to explain
            return
        indices = [item.name for item in profile.inputs.items if item.numbers == "node"]
        if indices:
            remedy = (
                f"If {indices[0]!r} lists neighbours, give the graph those edges, and make it from "
                "them with transform=."
            )
        elif not sensitivity.only_to_nodes:
            remedy = (
                "If it builds or holds its own edges, take them from the graph in forward=. If it "
                "uses none, pass remove='features'."
            )
        elif len(wiring.edge_ids):
            remedy = "Pass remove='nodes'."
        else:
            return
        raise ModelError(
            f"No deletion would reach the model: called as {profile.description}, it does not "
            f"read the graph's edges. {remedy}"
        )

    def check_addition(self, task: Task) -> None:
        self.framework.check_addition()
        self._behaviour(task).check_nothing_goes_stale()
        needs_entry = [
            item.name
            for item in self.profile(task).inputs.items
            if item.kind in ("table", "unknown")
            or (item.kind == "edge" and item.numbers)
            or (item.kind == "node" and len(item.axes) > 1)
        ]
        if self.stacked_graph is not self.graph:
            needs_entry.append("the hypergraph")
        if needs_entry:
            raise ValueError(
                f"A new edge would need its own entry in {needs_entry[0]}, which cannot be made "
                "up. Work that out in forward=, or edit the graph yourself."
            )

    # What a result says.

    def notes(self, task: Task) -> Sequence[str]:
        return notes_on(self._behaviour(task), task)

    def warnings(self, task: Task) -> Sequence[str]:
        return warnings_on(self.runner(task), task)

    def baseline_doubts(self, task: Task) -> Sequence[str]:
        inputs = self.profile(task).inputs
        return inputs.baselines.doubts(inputs.features)

    def context(self) -> Mapping[str, Any]:
        return self.framework.context()

    def _kind(self, task: Task) -> Hashable:
        return task.output_kind(self.stacked_graph.schema)

    def _anchors(self, task: Task) -> Ints:
        """The target's nodes as one row, numbered within their types."""
        return self.stacked_graph.schema.split_nodes(np.array([task.anchors], dtype=np.int64))[1]

    def _behaviour(self, task: Task) -> Behaviour:
        return self._behaviours.get(self._kind(task)) or self._inspect(task, self._anchors(task))

    def _inspect(self, task: Task, anchors: Ints) -> Behaviour:
        framework, profile = self.framework, None
        call = framework.plan_call(task)
        if "fuse" in framework.options.shortcuts and (
            other := reusable_profile(framework, task, call)
        ):
            profile = profile_like(other, framework, task, call, anchors)
        profile = profile or inspect_model(framework, task, call, anchors)
        runner = Runner(self.framework, profile)
        if len(profile.inputs.pinned):
            self.pinned = np.union1d(self.pinned, profile.inputs.pinned)
        self.drops_nodes &= runner.drops_nodes
        self.may_renumber &= runner.may_renumber
        if self.graph.num_nodes in profile.trace.square_sizes:
            # A dense matrix, or attention to all pairs, grows with the square of a stack's nodes.
            self.max_stack_nodes = 512 if self.framework.device.type == "cpu" else 8192
        behaviour = self._behaviours[self._kind(task)] = Behaviour(runner)
        return behaviour

    def _run_original(self, task: Task, anchors: Ints) -> Outputs:
        if self._kind(task) not in self._behaviours:  # inspecting makes this very call
            return self._inspect(task, anchors).runner.profile.rows
        return self.runner(task).run_original(task, anchors)

    def _why_not_fused(self, task: Task) -> str | None:
        obstacle = why_not_fused(self.runner(task))
        if obstacle is None and self.ignores_edges(task):
            return "the model builds its own edges"
        return obstacle

    def _has_cheaper_crop(self, task: Task, fused: Shortcut | str) -> bool:
        """A maximum over all edges may never change the output, and yet a recording replays it."""
        if isinstance(fused, str) or not task.is_local or self.fusion(task).steps(task):
            return False
        crop = next(self.crops(task), None) if self._may_crop(task) else None
        if crop is None:
            return False
        return self.bytes_per_copy(len(crop.nodes), len(crop.edges)) < fused.bytes_per_sample

    def _may_record(self, task: Task) -> bool:
        return "fuse" in self.framework.options.shortcuts and not self._why_not_fused(task)

    def _knows_nodes_by_position(self, task: Task) -> bool:
        """Whether a whole graph's output changes when its nodes come in another order."""
        # A model that ranks its nodes would only break ties in another way.
        if not task.is_pooled or self.profile(task).trace.ranks_nodes:
            return False
        if self._may_record(task) and self.fusion(task).proves_order_free(task):
            return False
        return self._behaviour(task).depends_on_node_order()

    def _may_crop(self, task: Task) -> bool:
        return not self.profile(task).trace.ranks_nodes and not self._why_no_crop(task, False)

    def _why_no_crop(self, task: Task, measure: bool) -> str | None:
        """The model's depth counts if it has been measured, or is to be measured now."""
        for item in self.profile(task).inputs.items:
            lists_nodes = item.kind == "table" and item.numbers in ("node", "ends")
            if lists_nodes and np.ndim(item.value) > 1:
                return f"{item.name!r} joins nodes that the graph's edges do not"
        if self.ignores_edges(task):
            return "the model builds its own edges"

        behaviour, too_far = self._behaviour(task), "the model's output depends on distant nodes"
        if behaviour.is_graph_wide(task):
            return too_far
        depth = behaviour.depth() if measure else behaviour.measured_depth
        if depth is None:
            return None
        # If this target needed more steps than were measured, its crop was chosen for agreeing
        # with the whole graph. That agreement is then no evidence that the samples would agree.
        was_grown = depth.reach.steps not in (None, self.reach(task).steps)
        return too_far if depth.looks_farther or (depth.is_lower_bound and was_grown) else None

    def _with_tables_cut(self, run: Callable[[Edits], Outputs], edits: Edits) -> Outputs:
        self._is_cutting_tables = True
        try:
            return run(edits)
        finally:
            self._is_cutting_tables = False

    @cached_property
    def _widest(self) -> int:
        """The widest vector per node, going by the weights and features."""
        widths = {32}
        for value in chain(self._model.weights(), self.framework.state()):
            if torch.is_tensor(value) and value.is_floating_point():
                widths.update(value.shape[-1:])
        return max(widths - {*self.graph.schema.edge_counts, self.graph.num_nodes}, default=32)
