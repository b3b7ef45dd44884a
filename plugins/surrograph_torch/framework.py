"""What a graph library must say about its graphs, so that torch models on them can be explained."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch

from surrograph import Graph
from surrograph.extend import Attribute, Crop, Edits, Options, Reach, Stack, Task
from surrograph_torch.arrays import Ints, Outputs
from surrograph_torch.calls import Call, arguments_of, plain_call
from surrograph_torch.fused import Stacked, Stage, ends_of
from surrograph_torch.inputs.baselines import Baselines
from surrograph_torch.inputs.copies import Copies
from surrograph_torch.inputs.gathering import Inputs
from surrograph_torch.inputs.kinds import Candidates, Input
from surrograph_torch.model.model import TorchModel
from surrograph_torch.tracing.tracer import Tracer

Entries = tuple[str, torch.Tensor | None, Ints]
"""An adjacency matrix's name, the values of its entries, and their ends."""


@dataclass(frozen=True)
class PreparedCall:
    """A call of the model that is ready to be made, with the very objects that it hands over."""

    call: Callable[[torch.Tensor | None], Any]
    """From the pairs to score (2 x pairs, or None) to all that the model returns."""
    edges: Sequence[Any]
    """By edge type, an `edge_index` of sources above targets, or the framework's own form."""
    values: Mapping[Input, Any]
    batches: Sequence[torch.Tensor] = ()
    """By node type, the vector that says which graph each node is in, if the model gets one."""


class Framework(ABC):
    """One of a library's graphs, and how to hand the model others like it.

    Only `candidates`, `prepare` and `state` are required. The defaults suit a model that is called
    as `model(graph)` or `model(graph, pairs)`, and that reads its edges from an `edge_index`.

    Parameters
    ----------
    model, options
        As the hook `surrograph_adapter` gets them.
    graph
        The nodes and edges that can be removed.
    device
        Where the user's graph lies.
    """

    drops_nodes = True
    """Whether the model can be given a graph with nodes taken out."""
    may_renumber = True
    """False where calling the model on renumbered nodes could do harm, and not just fail."""
    has_dense_edges = False
    """Whether the edges are a dense matrix, which grows with the square of a stack's nodes."""
    needs_hops_in_order = False
    """Whether a stack must list all its copies' seed nodes first, and so on hop by hop."""
    trusted: Collection[str] = ()
    """The library's functions that count rows only to check them, which a recording may allow."""
    records_with_edges = False
    """Whether `recording` reads the real edges. A call without them costs less to prepare."""

    def __init__(self, model: Any, graph: Graph, options: Options, device: torch.device) -> None:
        self.model = TorchModel(model, options, device)
        self.graph, self.options, self.device = graph, options, self.model.device
        self.copies = Copies(self.device)

    # What every framework writes.

    @abstractmethod
    def candidates(self, task: Task, call: Call) -> Sequence[Candidates]:
        """For each attribute that the model gets, what it may be. Trial calls decide."""

    @abstractmethod
    def prepare(
        self, task: Task, call: Call, stack: Stack, values: Mapping[Input, Any]
    ) -> PreparedCall:
        """Build the graph of `stack`, whose attributes have been gathered into `values`."""

    @abstractmethod
    def state(self) -> Iterator[Any]:
        """All that the user's graph holds now, by which a later change to it is noticed."""

    # How the model is called.

    def plan_call(self, task: Task) -> Call:
        """Which function to call for such targets, and what each of its parameters gets."""
        if self.options.transform is not None:
            raise ValueError("transform= cannot be used with this graph. Do that work in forward=.")
        return plain_call(self.model.given, self.options.forward, task)

    def prepare_original(self, task: Task, call: Call) -> PreparedCall:
        """The user's own graph, with copies of its values. Every other form must agree with it."""
        stack = self.whole.stack(task, Edits.intact())
        return self.prepare(task, call, stack, self.likeliest_inputs(task, call).gather(stack))

    def other_form(self, call: Call) -> Call | None:
        """Another way to hand over the graph, to try if the model fails on `call`."""
        return None

    def choose_form(
        self, task: Task, call: Call, rows: Outputs, ask: Callable[[PreparedCall], Outputs]
    ) -> Call:
        """`call`, which gave `rows`, or its other form if the model was written for that."""
        return call

    def describe(self, task: Task, call: Call, inputs: Sequence[Input]) -> str:
        """How the model is called, such as "model(x, edge_index)"."""
        if self.options.forward is None:
            return call.describe()
        return f"forward(model, {', '.join(arguments_of(task))})"

    def suggest_forward(self, task: Task, call: Call) -> str:
        """A `forward=` for the user to start from."""
        return f"forward=lambda model, {', '.join(arguments_of(task))}: model(...)"

    # What the graph holds.

    @property
    def stacked_graph(self) -> Graph:
        """`graph`, or the same nodes and edges divided into the types that a `Stack` is to have."""
        return self.graph

    def features(self, task: Task, call: Call, inputs: Sequence[Input]) -> dict[str | None, Input]:
        """Those of the inputs that are the node features, by the name of the node type."""
        type_names: Sequence[str | None] = self.graph.schema.node_types or (None,)
        features: dict[str | None, Input] = {}
        for item in inputs:
            if item.kind == "node" and torch.is_tensor(item.value) and item.value.ndim == 2:
                features.setdefault(type_names[item.type], item)
        return features

    def labels(self, task: Task) -> Any:
        """The true labels for such targets, or None. They tell logits from values."""
        return None

    def hop_sizes(self, what: str, kind: int) -> Sequence[int]:
        """Where the seeds and each hop end, among the "node"s or "edge"s of a sampled batch."""
        return ()

    def matrix_entries(self) -> Iterator[Entries]:
        """The adjacency matrices in which the model gets its edges, if any."""
        return iter(())

    def node_attribute(self, graph: Any, name: str) -> Any:
        """That attribute of the user's graph, for names or labels; None if it has none."""
        return getattr(graph, name, None)

    def can_replace(self, attribute: Attribute) -> bool:
        """Whether `prepare` passes other values of this attribute on to the model."""
        return True

    def check_addition(self) -> None:
        """Raise a ValueError if such graphs cannot be given new edges."""
        return

    # How messages pass.

    def tracing(self, tracer: Tracer, prepared: PreparedCall) -> AbstractContextManager[object]:
        """Tell `tracer` which tensors hold the edges, and of each message-passing step.

        Steps that are not reported are found by a recording, or else measured.
        """
        tracer.follow_edges(prepared.edges)
        return nullcontext()

    def judge_layers(self, layers: Sequence[Any]) -> Reach:
        """The `flow` and `degrees` of the layers whose steps were reported."""
        return Reach()

    def why_not_fused(self) -> str | None:
        """What keeps models on this graph from being recorded, if anything."""
        return None

    def prepare_recording(
        self, task: Task, call: Call, stack: Stack, values: Mapping[Input, Any]
    ) -> PreparedCall:
        """As `prepare`, with edges that are plain tensors, as only those can be stood in for."""
        return self.prepare(task, call, stack, values)

    def recording(
        self, call: Call, prepared: PreparedCall, stage: Stage
    ) -> AbstractContextManager[object]:
        """Have stand-ins take the place of the edges, for the one call that is recorded."""
        for edge_index, edges in zip(prepared.edges, stage.spaces.edges, strict=True):
            stage.adopt(edge_index, Stacked(ends_of(edges)))
        return nullcontext()

    # What a result says.

    def notes(self) -> Sequence[str]:
        return ()

    def warnings(self, task: Task, call: Call, inputs: Sequence[Input]) -> Sequence[str]:
        """Guesses that the user should confirm."""
        return ()

    def context(self) -> Mapping[str, Any]:
        """JSON values that help to draw a result, such as a molecule's "smiles"."""
        return {}

    # For a framework's own use, and for the adapter's.

    @cached_property
    def whole(self) -> Crop:
        return Crop(self.stacked_graph)

    def inputs(self, task: Task, call: Call, items: Sequence[Input]) -> Inputs:
        """These attributes, ready to be gathered for any stack."""
        baselines = Baselines(self.stacked_graph.schema, self.options, task.is_pooled)
        features = self.features(task, call, items)
        return Inputs(self.stacked_graph, items, features, baselines, self.copies)

    def likeliest_inputs(self, task: Task, call: Call) -> Inputs:
        items = [candidates.likeliest for candidates in self.candidates(task, call)]
        return self.inputs(task, call, items)

    def pairs(self, task: Task, anchors: Ints) -> torch.Tensor | None:
        """The pairs to score, 2 x pairs, if the task has any."""
        return torch.tensor(anchors.T, device=self.device) if task.scores_pairs else None

    def relations(self, relation: int, pairs: torch.Tensor) -> torch.Tensor:
        """This relation's number for each pair."""
        return torch.full(pairs.shape[1:], relation, device=self.device)
