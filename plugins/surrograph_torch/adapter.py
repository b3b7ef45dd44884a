"""An adapter for any torch model, short of building the framework's graph."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np
import torch

from surrograph import Graph, ModelError
from surrograph.extend import (
    Ints,
    Options,
    Perturbations,
    Reach,
    Shortcut,
    Stack,
    StackingAdapter,
    Task,
    to_numpy,
)
from surrograph_torch.backend import TorchBackend
from surrograph_torch.calls import Call, Vocabulary, plan_call
from surrograph_torch.fingerprints import digest, stamp
from surrograph_torch.inputs import Input, Inputs
from surrograph_torch.outputs import Pick, as_rows, pick_output
from surrograph_torch.prepared import Prepared
from surrograph_torch.reach import (
    Seen,
    Watch,
    conclude,
    measure_spread,
    modes_see_indexing,
    probe_nodes,
)
from surrograph_torch.returns import infer_returns, label_width
from surrograph_torch.session import evaluating, module_of, unwrap


class Fusion:
    """One adapter's fused path. This one offers none."""

    def steps(self, adapter: "TorchAdapter", task: Task) -> int | None:
        """The message-passing steps that a recording of the model proves."""
        return None

    def shortcuts(
        self, adapter: "TorchAdapter", task: Task, remove: Sequence[str]
    ) -> Iterator[Shortcut | str]:
        return iter(())


class TorchAdapter(StackingAdapter):
    """A subclass sets `vocabulary`, then builds graphs, calls the model and reports its layers."""

    vocabulary: Vocabulary
    fusion: Fusion

    def __init__(self, model: Any, graph: Graph, options: Options, device: torch.device) -> None:
        """`device` is the graph's, which serves if the model has no parameters."""
        self.graph, self.options = graph, options
        self.model = unwrap(model)
        self.module = module_of(self.model, options.forward)
        if options.forward is None and (isinstance(model, type) or not callable(self.model)):
            raise TypeError(
                f"The model must be callable, with its weights loaded; got {type(model).__name__}. "
                "Pass the module itself, not its class or its state_dict()."
            )
        self.device = next((weight.device for weight in self._weights()), device)
        if self.device.type != "cpu":
            self.backend = TorchBackend(self.device)
            self.max_stack_nodes, self.max_stack_bytes = 4_000_000, 1 << 40
            # A table with a row per node may be indexed out of range, which ruins a CUDA context.
            tables = {len(weight) for weight in self._weights() if weight.ndim > 1}
            self.may_renumber = not tables & {*graph.schema.node_counts, graph.num_nodes}
        self._calls: dict[str, Call] = {}
        self._inputs: dict[str, Inputs] = {}
        self._picks: dict[Any, Pick] = {}
        self._sightings: dict[Any, Seen] = {}
        self._forget: list[Callable[[], None]] = []

    @abstractmethod
    def find_inputs(self, task: Task) -> tuple[Sequence[Input], Sequence[Input]]:
        """The attributes that the model gets, and those of them that are its node features."""

    @abstractmethod
    def prepare_with(self, task: Task, stack: Stack, values: Mapping[Input, Any]) -> Prepared:
        """Build the graph with these attribute values."""

    @abstractmethod
    def describe_call(self, task: Task) -> str:
        """How the model is called, such as "model(x, edge_index)"."""

    @abstractmethod
    def suggest_forward(self, task: Task) -> str:
        """A `forward=` for the user to start from."""

    @abstractmethod
    def watching(self, watch: Watch) -> AbstractContextManager[Any]:
        """Report each message-passing step of `invoke` to `watch.step`."""

    @abstractmethod
    def judge_layers(self, layers: Sequence[Any]) -> Reach:
        """The `flow` and `degrees` of the layers that were reported."""

    @abstractmethod
    def labels(self, task: Task) -> Any:
        """The true labels for this kind of target, or None."""

    @abstractmethod
    def graph_state(self) -> Iterator[Any]:
        """Everything that the user's graph holds now."""

    @contextmanager
    def session(self) -> Iterator[None]:
        with evaluating(self.module, self.device) as forget:
            self._forget.append(forget)
            try:
                yield
            finally:
                self._forget.pop()
                for inputs in self._inputs.values():
                    inputs.release()

    def planned(self, task: Task) -> Call:
        if task.level not in self._calls:
            forward = self.options.forward
            self._calls[task.level] = plan_call(self.model, forward, task, self.vocabulary)
        return self._calls[task.level]

    def inputs(self, task: Task) -> Inputs:
        if task.level not in self._inputs:
            baseline = self.options.feature_baseline
            inputs = Inputs(self.graph, *self.find_inputs(task), baseline, self.device)
            self._inputs[task.level], self.pinned = inputs, np.union1d(self.pinned, inputs.pinned)
        return self._inputs[task.level]

    def prepare(self, task: Task, stack: Stack) -> Prepared:
        return self.prepare_with(task, stack, self.inputs(task).gather(stack))

    def invoke(self, task: Task, stack: Stack, values: Mapping[Input, Any]) -> Any:
        """What the model returns for the graph with these attribute values."""
        pairs = self.inputs(task).tensor(stack.anchors.T) if task.level == "link" else None
        return self.prepare_with(task, stack, values).call(pairs)

    def steps(self, task: Task) -> int | None:
        # A recording proves its own depth, which saves the calls that would measure it.
        proves = "fuse" in self.options.shortcuts and modes_see_indexing()
        return (self.fusion.steps(self, task) if proves else None) or super().steps(task)

    def run(self, task: Task, stack: Stack) -> Any:
        return self._read(task, stack, self._invoke(task, stack, self.inputs(task).gather(stack)))

    def call(self, task: Task, change: Perturbations) -> Any:
        self.inputs(task)
        worked = self.kind(task) in self._picks
        try:
            return super().call(task, change)
        except Exception as error:
            if worked or isinstance(error, ModelError):
                raise
            raise ModelError(
                f"Calling {self.describe_call(task)} failed with {type(error).__name__}: {error}\n"
                f"To say how the model is called, pass {self.suggest_forward(task)}"
            ) from error

    def reach(self, task: Task) -> Reach:
        return self._seen(task).reach

    def shortcuts(
        self, task: Task, remove: Sequence[str], allowed: Sequence[str]
    ) -> Iterator[Shortcut | str]:
        if "fuse" in allowed:
            yield from self.fusion.shortcuts(self, task, remove)
        rest = [name for name in allowed if name != "fuse"]
        if not rest:
            return
        # Either fault may show on a few samples only, where the check could miss it.
        seen = self._seen(task)
        if seen.ranks:
            yield "Not stacked: the model ranks its nodes, and would break ties in another way."
            return
        if seen.looks_farther and "crop" in rest:
            rest.remove("crop")
            yield "No crop: the model's output depends on distant nodes."
        yield from super().shortcuts(task, remove, rest)

    def returns(self, task: Task, outputs: Any) -> tuple[str, bool]:
        def squashed() -> bool | None:
            watch, _, rows = self._watch(task)
            layers = () if self.module is None else self.module.modules()
            hidden = any(isinstance(layer, torch.jit.ScriptModule) for layer in layers)
            return watch.squashed(rows) or (None if hidden else False)

        return infer_returns(outputs, self._label_rows(task), task.level == "link", squashed)

    def feature_widths(self, task: Task) -> Mapping[str | None, int]:
        return self.inputs(task).widths()

    def bytes_per_copy(self, n_nodes: int, n_edges: int) -> int:
        # A few activations per node and messages per edge are alive at once.
        return 4 * self._widest * (4 * n_nodes + 3 * n_edges) + 64 * (n_nodes + n_edges)

    def out_of_memory(self, error: BaseException) -> bool:
        on_cpu = isinstance(error, RuntimeError) and "can't allocate memory" in str(error)
        return on_cpu or isinstance(error, MemoryError | torch.cuda.OutOfMemoryError)

    def version(self) -> Hashable | None:
        if not isinstance(getattr(self.model, "__self__", self.model), torch.nn.Module):
            return None  # some of a function's weights may be out of sight
        return tuple(map(stamp, chain(self._weights(), self.graph_state())))

    def digest(self) -> str:
        return digest(chain(self._weights(), self.graph_state()))

    def notes(self, task: Task) -> Sequence[str]:
        notes = [f"The model was called as {self.describe_call(task)}."]
        if (seen := self._sightings.get(self.kind(task))) and seen.looks_farther:
            notes.append(
                "The model looks beyond its message-passing steps, as a graph-wide layer does. "
                "Edges past hops= are held in place, though they too can move the output."
            )
        return notes

    def warnings(self, task: Task) -> Sequence[str]:
        pick, schema = self._picks[self.kind(task)], self.graph.schema
        doubts = [*self.planned(task).doubts, *pick.doubts]
        if task.level == "node" and not set(pick.path) & set(schema.node_types):
            kind, counts = int(schema.split_nodes(task.anchors[0])[0]), schema.node_counts
            if counts.count(counts[kind]) > 1 and self.labels(task) is None:
                doubts.append(
                    f"The model's rows were taken to be the {schema.node_types[kind]!r} nodes, "
                    "but another type has as many. Return a dict by node type from forward=."
                )
        return doubts

    def kind(self, task: Task) -> Hashable:
        """What targets have in common if the model treats them alike."""
        return task.level, task.edge_type, *self.graph.schema.split_nodes(task.anchors)[0]

    def picked(self, task: Task, output: Any) -> Any:
        """The prediction, out of all that the model returns."""
        return self._picks[self.kind(task)].of(output)

    def _invoke(self, task: Task, stack: Stack, values: Mapping[Input, Any]) -> Any:
        try:
            return self.invoke(task, stack, values)
        finally:
            for forget in self._forget:
                forget()

    def _read(self, task: Task, stack: Stack, output: Any) -> Any:
        key = self.kind(task)
        pick = self._picks.get(key) or pick_output(
            output, self.graph, task, stack, lambda: label_width(self._label_rows(task))
        )
        rows = as_rows(pick.of(output), self.graph, task, stack)
        self._picks[key] = pick
        return rows

    def _label_rows(self, task: Task) -> Any:
        labels = self.labels(task)
        if labels is None or not (labels := np.atleast_1d(to_numpy(labels))).size:
            return None
        return labels.reshape(1 if task.level == "graph" else len(labels), -1)

    def _weights(self) -> Iterator[torch.Tensor]:
        if self.module is not None:
            for weight in chain(self.module.parameters(), self.module.buffers()):
                if not torch.nn.parameter.is_lazy(weight):
                    yield weight

    @cached_property
    def _widest(self) -> int:
        """The widest vector per node, going by the weights and features."""
        tensors = [t for t in chain(self._weights(), self.graph_state()) if torch.is_tensor(t)]
        sizes = {size for t in tensors if t.is_floating_point() for size in t.shape[-1:]}
        return max({32, *sizes} - {*self.graph.schema.edge_counts, self.graph.num_nodes} or {32})

    def _watch(self, task: Task) -> tuple[Watch, int, Any]:
        """One watched pass on the whole graph, with the steps behind its output, and its rows."""
        stack, watch = self.whole.stack(task, Perturbations.intact()), Watch()
        values = self.inputs(task).gather(stack)
        with self.watching(watch), watch:
            output = self._invoke(task, stack, values)
        rows = self._read(task, stack, output)
        if self.graph.num_nodes in watch.squares:  # a dense adjacency, or attention over all pairs
            self.max_stack_nodes = 512 if self.device.type == "cpu" else 8192
        # The trail is lost where a value passes through compiled code.
        return watch, watch.depth(self.picked(task, output)) or watch.deepest, rows

    def _seen(self, task: Task) -> Seen:
        key = self.kind(task)
        if key not in self._sightings:
            watch, steps, rows = self._watch(task)
            layers, spread = self.judge_layers(watch.layers), (0, False)
            if task.anchors and self.graph.num_edges and (moved_by := self._prober(task, rows)):
                # A count misses hand-written layers, so it is measured even when there is one.
                spread = measure_spread(self.graph, probe_nodes(self.graph, layers.flow), moved_by)
            self._sightings[key] = conclude(layers, steps, *spread, ranks=watch.ranks)
        return self._sightings[key]

    def _prober(self, task: Task, rows: Any) -> Callable[[int], Ints] | None:
        """A function from a node to those that feel its inputs, if the model has such outputs."""
        stack = self.whole.stack(task, Perturbations.intact())
        if task.level == "node":
            return partial(self._moved, task, stack, rows)
        first, second = self.graph.schema.split_nodes(task.anchors)[0]
        if first == second:  # a node's pair with itself stands for that node
            stack = replace(stack, anchors=np.column_stack([stack.nodes[first]] * 2))
            with suppress(Exception):  # the model may take only one pair at a time
                return partial(self._moved, task, stack, self.run(task, stack))
        return None

    def _moved(self, task: Task, stack: Stack, before: Any, probe: int) -> Ints:
        schema, inputs = self.graph.schema, self.inputs(task)
        values = inputs.disturbed(stack, *map(int, schema.split_nodes(probe)))
        try:
            after = self._read(task, stack, self._invoke(task, stack, values))
        except Exception:  # the model may refuse made-up inputs
            return np.empty(0, dtype=np.int64)
        sizes = np.abs(before).max(axis=1)
        noise = 8 * np.finfo(before.dtype).eps * np.maximum(sizes, np.nanmedian(sizes))
        moved = np.flatnonzero(np.abs(after - before).max(axis=1) > noise)
        return moved + schema.node_offsets[schema.split_nodes(task.anchors[0])[0]]
