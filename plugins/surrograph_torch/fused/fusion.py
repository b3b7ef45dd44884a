"""The fused path, as a shortcut for a torch adapter."""

import warnings
from abc import abstractmethod
from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from itertools import accumulate
from numbers import Number
from typing import Any

import numpy as np
import torch
from torch import Tensor

from surrograph.extend import Crop, Perturbations, Shortcut, Switches, Task
from surrograph_torch.adapter import Fusion
from surrograph_torch.prepared import Prepared

from .features import masked
from .forms import Bundle, Form, Opaque, Whole
from .local import LocalPlan, LocalProgram
from .plans import Plan, run_many, run_plans
from .pooled import PooledPlan
from .recorder import Recorder
from .spaces import EDGE, KINDS, PairEnd, Space, Spaces
from .standins import Stage, StandIn
from .values import Filled, Index, NotFusable, Table, Value

_NONE = np.empty(0, dtype=np.int64)


class RecordedFusion(Fusion):
    """Records the model once for each kind of target. A subclass knows its framework's graphs."""

    trusted: Collection[str] = ()
    """The library's functions that count rows only to check them or to skip work."""

    def __init__(self) -> None:
        self._recordings: dict[Hashable, LocalProgram | PooledPlan | str] = {}

    @abstractmethod
    def standing_in(
        self, adapter: Any, ready: Prepared, stage: Stage
    ) -> AbstractContextManager[Any]:
        """Have stand-ins take the place of the edges in `ready`, for one call."""

    def needs_edges(self, adapter: Any) -> bool:
        """Whether `standing_in` reads the edges. A call without them costs less to prepare."""
        return False

    def steps(self, adapter: Any, task: Task) -> int | None:
        recording = self._recording(adapter, task, ()) if task.anchors else None
        return recording.steps if isinstance(recording, LocalProgram) else None

    def shortcuts(
        self, adapter: Any, task: Task, remove: Sequence[str]
    ) -> Iterator[Shortcut | str]:
        recording = self._recording(adapter, task, remove)
        if isinstance(recording, str):
            yield recording
            return
        plan: Plan
        if isinstance(recording, PooledPlan):
            plan, edges = recording, None
        else:
            schema = adapter.graph.schema
            kinds, (row, *other) = schema.split_nodes(task.anchors)
            row = row * schema.node_counts[kinds[1]] + other[0] if other else row
            plan = LocalPlan(recording, int(row))
            edges = plan.elements[plan.elements % KINDS == EDGE] // KINDS

        def run(batch: Perturbations) -> Any:
            if batch.complete and edges is not None:
                batch = Perturbations(edges, batch.edges_over(edges), features=batch.features)
            return run_plans([plan], [Switches.of(batch)], adapter.options.memory)[0]

        yield Shortcut(
            "fused", run, plan.bytes_per_sample, edges=edges, run_many=run_many, plan=plan
        )

    def _recording(
        self, adapter: Any, task: Task, remove: Sequence[str]
    ) -> LocalProgram | PooledPlan | str:
        """The recorded model, or why there is none."""
        # Only a graph's output loses a node itself; elsewhere it stays, without its edges.
        drops_nodes, features = task.level == "graph" and "nodes" in remove, "features" in remove
        kinds = adapter.graph.schema.split_nodes(task.anchors)[0].tolist()
        key = (task.level, task.edge_type, *kinds, drops_nodes, features)
        if key not in self._recordings:
            try:
                with torch.inference_mode(False), torch.no_grad():
                    output = self._record(adapter, task, drops_nodes, features)
                    with torch.autocast(adapter.device.type, enabled=False):
                        self._recordings[key] = (LocalProgram if kinds else PooledPlan)(output)
            except NotFusable as reason:
                self._recordings[key] = f"Not fused: {reason}."
            except Exception as error:  # the plain model runs, so this must not stop the user
                self._recordings[key] = f"Not fused: recording raised {type(error).__name__}."
        return self._recordings[key]

    def _record(self, adapter: Any, task: Task, drops_nodes: bool, features: bool) -> Value:
        if task.level not in ("node", "link", "graph"):
            raise NotFusable(f"the output is for each {task.level}")
        graph = adapter.graph
        spaces = Spaces(graph, adapter.device, task.level == "graph", drops_nodes)
        baselines = _baselines(adapter, task) if features else {}
        crop = adapter.whole if self.needs_edges(adapter) else Crop(graph, None, _NONE)
        ready = adapter.prepare(task, crop.stack(task, Perturbations.intact()))
        # The recording keeps these, so no later call may write to them.
        adapter.inputs(task).release()
        stage = Stage(spaces, self.trusted)
        with ExitStack() as undo:
            undo.callback(stage.clear)
            undo.enter_context(_as_found(adapter.module))
            undo.enter_context(warnings.catch_warnings(action="ignore"))
            _stand_in_for_inputs(ready, stage, baselines)
            undo.enter_context(self.standing_in(adapter, ready, stage))
            pairs = _pairs(stage, task, adapter) if task.level == "link" else None
            try:
                output = Recorder(stage).run(lambda: adapter.picked(task, ready.call(pairs)))
            except Exception as error:
                raise (stage.refusal or error) from None
            kind = int(graph.schema.split_nodes(task.anchors[0])[0]) if task.anchors else 0
            wanted = spaces.nodes[kind] if task.level == "node" else spaces.single
            return _output(stage.read(output) if isinstance(output, StandIn) else None, wanted)


@contextmanager
def _as_found(model: torch.nn.Module | None) -> Iterator[None]:
    """Undo what a forward sets on its modules, which would otherwise keep stand-ins."""
    modules = [] if model is None else model.modules()
    states = [state for module in modules for state in (vars(module), module._buffers)]
    saved = [(state, state.copy()) for state in states if isinstance(state, dict)]
    try:
        yield
    finally:
        for state, before in saved:
            for name in state.keys() - before.keys():
                del state[name]
            state.update(before)


def _baselines(adapter: Any, task: Task) -> dict[Any, Tensor]:
    """For each matrix of features, the row that a node has when all of them are removed."""
    graph, items = adapter.graph, adapter.inputs(task).features
    nodes = np.union1d(graph.schema.node_offsets[:-1], [*task.anchors, *adapter.pinned])
    none = np.zeros((1, sum(item.value.shape[1] for item in items)), dtype=bool)
    change = Perturbations(_NONE, np.ones((1, 0), dtype=bool), features=none)
    crop = Crop(graph, nodes[nodes < graph.num_nodes].astype(np.int64), _NONE)
    values = adapter.prepare(task, crop.stack(task, change)).values
    return {item: values[item].to_dense()[0] for item in items}


def _stand_in_for_inputs(ready: Prepared, stage: Stage, baselines: dict[Any, Tensor]) -> None:
    spaces = stage.spaces
    starts = accumulate(map(len, baselines.values()), initial=0)
    first_features = dict(zip(baselines, starts, strict=False))
    drops_nodes = spaces.nodes[0].varies
    for item, given in ready.values.items():
        if item.kind == "graph" or not (drops_nodes or item in baselines or item.kind == "edge"):
            continue
        form: Form = Opaque(f"the model reads {item.name}, which deletions renumber")
        if not isinstance(given, Tensor):
            if _holds_numbers(item.value):
                raise NotFusable(f"{item.name} holds numbers outside a tensor")
            continue
        if given.layout != torch.strided:
            form = Opaque(f"{item.name} is a sparse tensor that deletions change")
        elif item.kind == "edge":
            form = Table.of(item.value, spaces.edges[item.type])
        elif item.kind == "node":
            form = table = Table.of(given, spaces.nodes[item.type])
            if item in baselines:
                form = masked(table, baselines[item], first_features[item])
        stage.adopt(given, form)
    for nodes, batch in zip(spaces.nodes if drops_nodes else (), ready.batches, strict=False):
        stage.adopt(batch, Filled(nodes, (), batch.dtype, 0))


def _holds_numbers(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype.kind in "biuf"
    if isinstance(value, list):
        return any(map(_holds_numbers, value[:1]))
    return isinstance(value, Number | Tensor)


def _pairs(stage: Stage, task: Task, adapter: Any) -> Tensor:
    spaces = stage.spaces
    ends = [spaces.nodes[kind] for kind in adapter.graph.schema.split_nodes(task.anchors)[0]]
    maps = [PairEnd(spaces.single, nodes, side, ends[1].size) for side, nodes in enumerate(ends)]
    return stage.stand_in(Bundle(tuple(Index(x.source, (), torch.int64, x) for x in maps)))


def _output(form: Form | None, wanted: Space) -> Value:
    if isinstance(form, Opaque):
        raise NotFusable(form.reason)
    if isinstance(form, Bundle) and len(form.parts) == 1:  # dense layers add an axis of graphs
        form = form.parts[0]
    value = form.value if isinstance(form, Whole) else form
    if not isinstance(value, Value) or not value.varies:
        raise NotFusable("the output was not seen to depend on what is deleted")
    if value.space is not wanted:
        raise NotFusable("the output does not have the rows that were asked for")
    return value
