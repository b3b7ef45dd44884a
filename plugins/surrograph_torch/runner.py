"""Calling any torch model on a graph that a framework's adapter builds."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import torch

from surrograph import Graph, ModelError
from surrograph.extend import Ints, Noise, Options, Stack, StackingAdapter, Task
from surrograph_torch.backend import TorchBackend
from surrograph_torch.calls import Call, Vocabulary, plan_call
from surrograph_torch.calm import Calm
from surrograph_torch.copies import Copies
from surrograph_torch.devices import InRange, has_float64
from surrograph_torch.fields import Input
from surrograph_torch.inputs import Inputs
from surrograph_torch.outputs import Pick
from surrograph_torch.prepared import Prepared
from surrograph_torch.session import (
    differentiating,
    evaluating,
    joined,
    layers_of,
    parts_of,
    unwrap,
)
from surrograph_torch.state import Snapshot
from surrograph_torch.tables import Table, cut_to


@dataclass(frozen=True)
class Habits:
    """What the model is given for one kind of target, and where its answer is."""

    inputs: Inputs
    pick: Pick


class Runner(StackingAdapter):
    """Runs the model on stacks, each time from the same state. A subclass builds the graphs."""

    vocabulary: Vocabulary

    def __init__(self, model: Any, graph: Graph, options: Options, device: torch.device) -> None:
        """`device` is the graph's, which serves if the model has no parameters."""
        self.graph, self.options = graph, options
        self.model = unwrap(model)
        if options.forward is None and (isinstance(model, type) or not callable(self.model)):
            raise TypeError(
                f"The model must be callable, with its weights loaded; got {type(model).__name__}. "
                "Pass the module itself, not its class or its state_dict()."
            )
        listed = self.model if isinstance(self.model, list | tuple) else [self.model]
        parts = self.parts = parts_of(*listed, options.forward, options.transform)
        self.module = joined(parts)
        self.layers = layers_of(self.module)
        held = (part for part in parts if hasattr(part, "__dict__") and not torch.is_tensor(part))
        self._helpers = [part for part in held if not callable(part)]
        self._helpers += [part for part in parts if type(part) is dict]
        self.noise = Noise(chain(parts, *(vars(layer).values() for layer in self.layers)))
        self.device = next((weight.device for weight in self.weights()), device)
        if self.device.type != "cpu":
            if has_float64(self.device):  # else the statistics stay on the CPU
                self.backend = TorchBackend(self.device)
            self.max_stack_nodes, self.max_stack_bytes = 4_000_000, 1 << 40
            # A table with a row per node may be indexed by a kernel that `InRange` does not see.
            tables = {len(weight) for weight in self.weights() if weight.ndim > 1}
            self.may_renumber = not tables & {*graph.schema.node_counts, graph.num_nodes}
        self.copies = Copies(self.device)
        # Whether the model's output is random, and whether the copies in a stack would share that.
        self.is_noisy = self.shares_noise = False
        # The tables that get the rows of a stack's nodes only, just now.
        self.cut_tables: Sequence[Table] = ()
        # Each of these empties one of the model's own caches.
        self.cache_emptiers: list[Callable[[], object]] = []
        self.needs_gradients = self.is_recording = False
        self._calls: dict[Hashable, Call] = {}
        self._states: list[Snapshot] = []
        self._has_memory: bool | None = None
        self.n_calls = self._holding_noise = 0

    @abstractmethod
    def habits(self, task: Task) -> Habits:
        """What the first call showed."""

    @abstractmethod
    def prepare_with(self, task: Task, stack: Stack, values: Mapping[Input, Any]) -> Prepared:
        """Build the graph with these attribute values."""

    def wants_hops_in_order(self, task: Task) -> bool:
        """Whether a stack must have all its copies' seeds first, and so on hop by hop."""
        return bool(self.inputs(task).named("count"))

    @contextmanager
    def session(self) -> Iterator[None]:
        thorough = self._has_memory is not False
        with evaluating(self.module, self.device, self.noise, self._helpers, thorough) as state:
            self._states.append(state)
            try:
                yield
            finally:
                self._states.pop()
                self._has_memory = state.was_written or self._has_memory
                self.copies.release()
                if self._has_memory is None and self.n_calls > 2:
                    self._has_memory = False

    @contextmanager
    def holding_noise(self) -> Iterator[None]:
        self._holding_noise += 1
        try:
            yield
        finally:
            self._holding_noise -= 1

    def reseed(self, seed: int) -> None:
        self.noise.seed(seed)

    def forget_graph(self) -> None:
        """Drop what was worked out for `graph`, which has been replaced."""
        self._calls.clear()
        vars(self).pop("whole", None)

    def rewind(self) -> None:
        """Undo what the last call did to the model, such as filling a cache or a memory."""
        for state in self._states[-1:]:
            state.restore(compare=bool(self._has_memory) or 0 < self.n_calls <= 2)
            self._has_memory = state.was_written or self._has_memory
            for empty in self.cache_emptiers:
                empty()

    def weights(self) -> list[torch.Tensor]:
        """The parameters and buffers, several times faster than torch lists them."""
        stores = (store for layer in self.layers for store in (layer._parameters, layer._buffers))
        found = {id(weight): weight for store in stores for weight in store.values()}
        return [w for w in found.values() if w is not None and not torch.nn.parameter.is_lazy(w)]

    def output_kind(self, task: Task) -> Hashable:
        return task.output_kind(self.stacked_graph.schema)

    def kind(self, task: Task) -> Hashable:
        """What targets have in common if the model gets the very same call, but for the pairs."""
        return self.output_kind(task), task.own_relation

    def planned(self, task: Task) -> Call:
        if (kind := self.output_kind(task)) not in self._calls:
            self._calls[kind] = self.plan(task)
        return self._calls[kind]

    def plan(self, task: Task) -> Call:
        return plan_call(self.model, self.options.forward, task, self.vocabulary)

    def inputs(self, task: Task) -> Inputs:
        return self.habits(task).inputs

    def picked(self, task: Task, output: Any) -> Any:
        """The prediction, out of all that the model returns."""
        return self.habits(task).pick.of(output)

    def prepare(self, task: Task, stack: Stack) -> Prepared:
        """A call to record, in which `[:batch_size]` keeps every row and other uses of it fail."""
        gathered = self.inputs(task).gather(stack)
        values = {item: None if item.kind == "count" else v for item, v in gathered.items()}
        self.rewind()
        self.is_recording = True
        try:
            return self.prepare_with(task, stack, values)
        finally:
            self.is_recording = False

    def invoke(self, task: Task, stack: Stack, values: Mapping[Input, Any]) -> Any:
        """What the model returns for the graph with these attribute values."""
        return self.prepare_with(task, stack, values).call(self.pairs(task, stack.anchors))

    def pairs(self, task: Task, anchors: Ints) -> torch.Tensor | None:
        return torch.tensor(anchors.T, device=self.device) if task.scores_pairs else None

    def relations(self, relation: int, pairs: torch.Tensor) -> torch.Tensor:
        return torch.full(pairs.shape[1:], relation, device=self.device)

    def run(self, task: Task, stack: Stack) -> Any:
        if stack.n_copies == 1 or not self.wants_hops_in_order(task):
            return self.run_with(task, stack, self.inputs(task).gather(stack))
        # The original is in the order of its hops, so sorting by position brings the copies so.
        nodes, edges = (
            [np.argsort(r, kind="stable") for r in rows] for rows in (stack.nodes, stack.edges)
        )
        mixed = stack.reordered(self.stacked_graph.schema, task, nodes, edges)
        rows = self.run_with(task, mixed, self.inputs(task).gather(mixed))
        if not task.shares_output:
            return rows
        order = (edges if task.own_edges else nodes)[task.output_row(self.stacked_graph.schema)[0]]
        return rows[np.argsort(order)]

    def run_with(self, task: Task, stack: Stack, values: Mapping[Input, Any]) -> Any:
        """As `run`, with these attribute values."""
        ready, calm = self.prepare_with(task, stack, values), Calm()
        with cut_to(self.cut_tables, stack):
            output = self.answer(ready, self.pairs(task, stack.anchors), calm)
        self.note_noise(calm, map(len, stack.nodes), map(len, stack.edges), len(stack.anchors))
        if self.shares_noise and stack.n_copies > 1:
            raise ModelError("the copies in a stack would share their noise")
        wanted = (
            stack.row_ids(self.stacked_graph.schema, task) if task.shares_output else stack.anchors
        )
        pick = self.habits(task).pick
        return pick.rows(pick.of(output), task, len(wanted))

    def answer(self, ready: Prepared, pairs: Any, calm: Calm | None = None) -> Any:
        """Make the call. Where noise is to be held still, that is done by `calm` and a seed."""
        self.rewind()
        self.n_calls += 1
        with self.calling():
            if not (self._holding_noise and self.is_noisy):
                return ready.call(pairs)
            with self.noise.borrowed():
                self.noise.seed(0)
                with calm or Calm():
                    return ready.call(pairs)

    def calling(self) -> ExitStack:
        """What one call of the model needs around it."""
        stack = ExitStack()
        if self.needs_gradients:
            stack.enter_context(differentiating(self.weights()))
        if self.device.type != "cpu":
            stack.enter_context(InRange())
        return stack

    def note_noise(self, calm: Calm, nodes: Any, edges: Any, n_outputs: int) -> None:
        """Noise that is not drawn per node, edge or output, as in weights, is one for a stack."""
        if calm.noisy_rows:
            nodes, edges = list(nodes), list(edges)
            with_loops = {n + m for n in nodes for m in edges}
            self.shares_noise |= not calm.noisy_rows <= {*nodes, *edges, *with_loops, n_outputs}
