"""One recorded call of an adapter's model, from its inputs to the value of its output."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor

from surrograph.extend import Crop, Edits, Task
from surrograph_torch.prepared import Prepared

from .features import masked
from .forms import Bundle, Form, Opaque, Whole
from .maps import PairEnd
from .recorder import Recorder
from .spaces import Leading, Space, Spaces
from .standins import Stage, StandIn
from .values import Filled, Index, NotFusable, Table, Value

_NONE = np.empty(0, dtype=np.int64)


def record(
    adapter: Any,
    task: Task,
    spaces: Spaces,
    *,
    features: bool,
    with_edges: bool,
    trusted: Collection[str],
    standing_in: Callable[[Prepared, Stage], AbstractContextManager[Any]],
) -> Value:
    """`standing_in` has stand-ins take the place of the edges, which it gets only `with_edges`."""
    graph = adapter.stacked_graph
    baselines = _baselines(adapter, task) if features else {}
    crop = adapter.whole if with_edges else Crop(graph, None, _NONE)
    ready = adapter.prepare(task, crop.stack(task, Edits.intact()))
    # The recording keeps these, so no later call may write to them.
    adapter.inputs(task).release()
    spaces.portable &= not (features or with_edges)
    stage, kinds = Stage(spaces, trusted), graph.schema.split_nodes(task.anchors)[0]
    with ExitStack() as undo:
        undo.callback(stage.clear)
        undo.enter_context(_as_found(adapter.module))
        _stand_in_for_inputs(ready, stage, baselines)
        undo.enter_context(standing_in(ready, stage))
        pairs = _pairs(stage, kinds) if task.level == "link" else None
        try:
            output = Recorder(stage).run(lambda: adapter.picked(task, ready.call(pairs)))
        except Exception as error:
            raise (stage.refusal or error) from None
        wanted = spaces.nodes[kinds[0]] if task.level == "node" else spaces.single
        return _output(stage.read(output) if isinstance(output, StandIn) else None, wanted)


def input_key(item: Any) -> tuple[str, str, int]:
    """What an input is known by in any graph."""
    return item.name, item.kind, item.type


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
    graph, items = adapter.stacked_graph, adapter.inputs(task).features
    nodes = np.union1d(graph.schema.node_offsets[:-1], [*task.anchors, *adapter.pinned])
    none = np.zeros((1, sum(item.value.shape[1] for item in items)), dtype=bool)
    change = Edits(_NONE, np.ones((1, 0), dtype=bool), features=none)
    crop = Crop(graph, nodes[nodes < graph.num_nodes].astype(np.int64), _NONE)
    values = adapter.prepare(task, crop.stack(task, change)).values
    return {item: values[item].to_dense()[0] for item in items}


def is_changed(item: Any, spaces: Spaces) -> bool:
    """Whether deleting edges, and nodes if they really go, changes this input."""
    steady = ("graph",) if spaces.nodes[0].varies else ("graph", "node", "index", "count")
    return item.kind not in steady


def _stand_in_for_inputs(ready: Prepared, stage: Stage, baselines: dict[Any, Tensor]) -> None:
    spaces = stage.spaces
    starts = accumulate(map(len, baselines.values()), initial=0)
    first_features = dict(zip(baselines, starts, strict=False))
    for item, given in ready.values.items():
        if not (isinstance(given, Tensor) and (item in baselines or is_changed(item, spaces))):
            continue
        form: Form = Opaque(f"the model reads {item.name}, which deletions renumber")
        if given.layout != torch.strided:
            form = Opaque(f"{item.name} is a sparse tensor that deletions change")
        elif item.kind == "edge":
            form = Table.of(item.value, spaces.edges[item.type], input_key(item))
        elif item.kind == "node":
            form = table = Table.of(given, spaces.nodes[item.type], input_key(item))
            if item in baselines:
                form = masked(table, baselines[item], first_features[item])
        stage.adopt(given, form)
    for nodes, batch in zip(spaces.nodes, ready.batches, strict=False):
        if nodes.varies:
            stage.adopt(batch, Filled(nodes, (), batch.dtype, 0))


def _pairs(stage: Stage, kinds: Any) -> Tensor:
    single, ends = stage.spaces.single, [stage.spaces.nodes[kind] for kind in kinds]
    maps = [PairEnd(single, nodes, side, ends[1].size) for side, nodes in enumerate(ends)]
    return stage.stand_in(Bundle(tuple(Index(single, (), torch.int64, end) for end in maps)))


def _output(form: Form | None, wanted: Space) -> Value:
    if isinstance(form, Opaque):
        raise NotFusable(form.reason)
    if isinstance(form, Bundle) and len(form.parts) == 1:  # dense layers add an axis of graphs
        form = form.parts[0]
    value = form.value if isinstance(form, Whole) else form
    if not isinstance(value, Value) or not value.varies:
        raise NotFusable("the output was not seen to depend on what is deleted")
    if (value.space.nodes if isinstance(value.space, Leading) else value.space) is not wanted:
        raise NotFusable("the output does not have the rows that were asked for")
    return value
