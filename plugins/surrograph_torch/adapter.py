"""An adapter for any torch model, short of building the framework's graph."""

from abc import abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import joblib
import numpy as np
import torch

from surrograph import Graph, ModelError
from surrograph._arrays import Ints, to_numpy
from surrograph._graph import Flow
from surrograph.extend import Options, Perturbations, Reach, Stack, StackingAdapter, Task
from surrograph_torch.inputs import Input, Inputs
from surrograph_torch.outputs import as_rows, infer_returns
from surrograph_torch.reach import Watch, measure_spread, probe_nodes
from surrograph_torch.session import evaluating, module_of, unwrap


@dataclass(frozen=True)
class _Watched:
    """What was seen in one forward pass on the whole graph."""

    outputs: Any
    steps: int
    layers: list[Any]
    ends_in_sigmoid: bool


class TorchAdapter(StackingAdapter):
    """A subclass sets `graph`, then builds graphs, calls the model and reports its layers."""

    def __init__(self, model: Any, graph: Graph, options: Options, device: torch.device) -> None:
        """`device` is the graph's, which serves if the model has no parameters."""
        self.graph, self.options = graph, options
        self.model = unwrap(model)
        self.module = module_of(self.model)
        if options.forward is None and not callable(self.model):
            raise TypeError(f"The model must be callable; got {type(model).__name__}.")
        self.device = next((weight.device for weight in self._weights()), device)
        if self.device.type != "cpu":
            self.max_stack_nodes = 4_000_000
            # A table with a row per node may be indexed out of range, which ruins a CUDA context.
            tables = {len(weight) for weight in self._weights() if weight.ndim > 1}
            self.may_renumber = not tables & {*graph.schema.node_counts, graph.num_nodes}
        self._inputs: dict[str, Inputs] = {}
        self._watched: dict[Any, _Watched] = {}
        self._reaches: dict[Any, tuple[Reach, bool]] = {}
        self._called: set[str] = set()
        self._several_outputs = False

    @abstractmethod
    def find_inputs(self, task: Task) -> tuple[Sequence[Input], Sequence[Input]]:
        """The attributes that the model gets, and those of them that are its node features."""

    @abstractmethod
    def invoke(self, task: Task, stack: Stack, values: Mapping[Input, Any]) -> Any:
        """Build the graph with these attribute values, and return what the model returns."""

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
    def judge_layers(self, layers: Sequence[Any]) -> tuple[Flow, bool]:
        """`Reach.flow` and `Reach.messages_only` for the layers that were reported."""

    @abstractmethod
    def labels(self, task: Task) -> Any:
        """The true labels for this kind of target, or None."""

    @abstractmethod
    def graph_state(self) -> Iterator[Any]:
        """Everything that the user's graph holds now."""

    def session(self) -> AbstractContextManager[Any]:
        return evaluating(self.module, self.device)

    def inputs(self, task: Task) -> Inputs:
        if task.level not in self._inputs:
            baseline = self.options.feature_baseline
            inputs = Inputs(self.graph, *self.find_inputs(task), baseline, self.device)
            self._inputs[task.level], self.pinned = inputs, np.union1d(self.pinned, inputs.pinned)
        return self._inputs[task.level]

    def run(self, task: Task, stack: Stack) -> Any:
        return self._read(task, stack, self.invoke(task, stack, self.inputs(task).gather(stack)))

    def call(self, task: Task, change: Perturbations) -> Any:
        self.inputs(task)
        try:
            outputs = super().call(task, change)
        except Exception as error:
            if task.level in self._called or isinstance(error, ModelError):
                raise
            raise ModelError(
                f"Calling {self.describe_call(task)} failed with {type(error).__name__}: {error}\n"
                f"To say how the model is called, pass {self.suggest_forward(task)}"
            ) from error
        self._called.add(task.level)
        return outputs

    def reach(self, task: Task) -> Reach:
        key = self._kind(task)
        if key not in self._reaches:
            self._reaches[key] = self._find_reach(task)
        return self._reaches[key][0]

    def returns(self, task: Task, outputs: Any) -> tuple[str, bool]:
        labels = self.labels(task)
        labels = None if labels is None else to_numpy(labels)
        return infer_returns(
            outputs, labels, task.level == "link", lambda: self._watch(task).ends_in_sigmoid
        )

    def feature_widths(self, task: Task) -> Mapping[str | None, int]:
        return self.inputs(task).widths()

    def bytes_per_copy(self, n_nodes: int, n_edges: int) -> int:
        # A few activations per node and messages per edge are alive at once.
        return 4 * self._widest * (4 * n_nodes + 3 * n_edges) + 64 * (n_nodes + n_edges)

    def out_of_memory(self, error: BaseException) -> bool:
        on_cpu = isinstance(error, RuntimeError) and "can't allocate memory" in str(error)
        return on_cpu or isinstance(error, MemoryError | torch.cuda.OutOfMemoryError)

    def version(self) -> Hashable | None:
        if self.module is None:  # a function's weights are out of sight
            return None
        # Writing through `.data` or numpy goes uncounted, so some values are compared as well.
        return tuple(_stamp(value) for value in chain(self._weights(), self.graph_state()))

    def digest(self) -> str:
        tensors = [v for v in chain(self._weights(), self.graph_state()) if torch.is_tensor(v)]
        hashes = [joblib.hash(_plain(tensor)) for tensor in tensors]
        return joblib.hash(sorted(hashes))

    def notes(self, task: Task) -> Sequence[str]:
        notes = [f"The model was called as {self.describe_call(task)}."]
        if self._reaches.get(self._kind(task), (None, False))[1]:
            notes.append(
                "The model looks beyond its message-passing steps, as a graph-wide layer does. "
                "Edges past hops= are held in place, though they too can move the output."
            )
        return notes

    def warnings(self, task: Task) -> Sequence[str]:
        text = "The model returns several values, and the first was taken. Choose with forward=."
        return [text] * self._several_outputs

    def _read(self, task: Task, stack: Stack, output: Any) -> Any:
        self._several_outputs |= isinstance(output, tuple | list) and len(output) > 1
        return as_rows(output, self.graph, task, stack)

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
        return max({64, *sizes} - {*self.graph.schema.edge_counts, self.graph.num_nodes} or {64})

    def _kind(self, task: Task) -> Any:
        return task.level, task.edge_type, *self.graph.schema.split_nodes(task.anchors)[0]

    def _watch(self, task: Task) -> _Watched:
        key = self._kind(task)
        if key not in self._watched:
            stack, watch = self.whole.stack(task, Perturbations.intact()), Watch()
            values = self.inputs(task).gather(stack)
            with self.watching(watch), watch:
                output = self.invoke(task, stack, values)
            rows, last = self._read(task, stack, output), watch.last_sigmoid
            squashed = last is not None and np.array_equal(
                to_numpy(last.double()).ravel(), rows.ravel()
            )
            self._watched[key] = _Watched(rows, watch.depth(output), watch.layers, squashed)
        return self._watched[key]

    def _find_reach(self, task: Task) -> tuple[Reach, bool]:
        """The reach, and whether the model was seen to look farther."""
        seen = self._watch(task)
        spread, stopped = 0, False
        if task.level == "node" and self.graph.num_edges:
            # A count misses hand-written layers, so one probe is made even when there is one.
            probes = probe_nodes(self.graph)[: 1 if seen.steps else None]
            spread, stopped = measure_spread(self.graph, probes, lambda p: self._moved(task, p))
        if seen.steps and spread <= seen.steps:
            flow, messages_only = self.judge_layers(seen.layers)
            return Reach(seen.steps, flow, counted=True, messages_only=messages_only), False
        if stopped:
            return Reach(max(spread, 1)), False
        return Reach(seen.steps or None), bool(seen.steps)

    def _moved(self, task: Task, probe: int) -> Ints:
        """The nodes whose outputs move when the inputs of the node `probe` are changed."""
        schema, stack = self.graph.schema, self.whole.stack(task, Perturbations.intact())
        kind, row = schema.split_nodes(probe)
        values = self.inputs(task).gather(stack)
        for item, value in values.items():
            if item.kind == "node" and item.type == kind and torch.is_tensor(value):
                if value.is_floating_point() and value.layout == torch.strided:
                    noise = np.random.default_rng(0).normal(size=tuple(value.shape[1:]))
                    value[row] += torch.as_tensor(noise).to(value) * (1 + value[row].abs().max())
                elif item in self.inputs(task).features and value.layout == torch.strided:
                    value[row] = value[(row + len(value) // 2) % len(value)]
        before = self._watch(task).outputs
        try:
            after = self._read(task, stack, self.invoke(task, stack, values))
        except Exception:  # the model may refuse made-up inputs
            return np.empty(0, dtype=np.int64)
        noise = 8 * np.finfo(before.dtype).eps * np.abs(before).max(axis=1)
        moved = np.flatnonzero(np.abs(after - before).max(axis=1) > noise)
        return moved + schema.node_offsets[schema.split_nodes(task.anchors[0])[0]]


def _stamp(value: Any) -> Hashable:
    if not torch.is_tensor(value):
        return value if isinstance(value, int | str) else id(value)
    edits = 0 if value.is_inference() else value._version
    if value.layout != torch.strided:
        return id(value), edits
    some = b""
    if value.is_cpu and value.is_contiguous() and value.dtype != torch.bfloat16:
        flat = value.detach().numpy().reshape(-1)
        some = flat[:: 1 + len(flat) // 256].tobytes()
    return value.data_ptr(), value.shape, edits, some


def _plain(tensor: torch.Tensor) -> Any:
    tensor = tensor.detach()
    if tensor.layout != torch.strided:
        tensor = tensor.to_sparse_coo().coalesce()
        return _plain(tensor.indices()), _plain(tensor.values())
    return to_numpy((tensor.float() if tensor.dtype == torch.bfloat16 else tensor).contiguous())
