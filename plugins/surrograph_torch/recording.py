"""One recorded call of a model, from its inputs to the value of its output."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

from surrograph.extend import Crop, Edits, Stack, Task
from surrograph_torch.arrays import Ints
from surrograph_torch.framework import PreparedCall
from surrograph_torch.fused.ir.features import masked
from surrograph_torch.fused.ir.forms import Form, Opaque, Stacked, Unbatched
from surrograph_torch.fused.ir.maps import PairEnd
from surrograph_torch.fused.ir.spaces import Leading, Space, Spaces
from surrograph_torch.fused.ir.values import Filled, Index, NotFusable, Table, Value
from surrograph_torch.fused.recorder import Recorder
from surrograph_torch.fused.standins import Stage, StandIn
from surrograph_torch.inputs.kinds import Input
from surrograph_torch.runner import Runner

_NO_EDGES = np.empty(0, dtype=np.int64)


def record(runner: Runner, task: Task, spaces: Spaces, masks_features: bool) -> Value:
    """Call the model on stand-ins, and give the recipe of its prediction."""
    framework, profile = runner.framework, runner.profile
    baselines = _baselines(runner, task) if masks_features else {}
    if framework.records_with_edges:
        crop = framework.whole
    else:
        crop = Crop(framework.stacked_graph, None, _NO_EDGES)
    prepared = _prepare(runner, task, crop.stack(task, Edits.intact()))
    # The recording keeps these copies, so no later call may write to them.
    profile.inputs.release()
    if masks_features or framework.records_with_edges:
        spaces.is_reusable = False

    stage = Stage(spaces, framework.trusted)
    anchor_types = runner.schema.split_nodes(task.anchors)[0]
    with ExitStack() as undo:
        undo.callback(stage.clear)
        undo.enter_context(_restoring(framework.model.layers))
        _stand_in_for_inputs(prepared, stage, baselines)
        undo.enter_context(framework.recording(profile.call, prepared, stage))
        pairs = _pairs(stage, anchor_types) if task.scores_pairs else None
        try:
            output = Recorder(stage).run(lambda: profile.output.find(prepared.call(pairs)))
        except Exception as error:  # the model may have turned a refusal into any other error
            raise (stage.refusal or error) from None
        wanted = spaces.nodes[anchor_types[0]] if task.shares_output else spaces.single
        return _output(stage.read(output) if isinstance(output, StandIn) else None, wanted)


def _prepare(runner: Runner, task: Task, stack: Stack) -> PreparedCall:
    values = runner.profile.inputs.gather(stack)
    for item in values:
        if item.kind == "count":
            values[item] = None  # so `[:batch_size]` keeps every row, and other uses of it fail
    runner.framework.model.rewind()
    return runner.framework.prepare_recording(task, runner.profile.call, stack, values)


def input_key(item: Input) -> tuple[str, str, int]:
    """What an input is known by in any graph."""
    return item.name, item.kind, item.type


@contextmanager
def _restoring(modules: list[torch.nn.Module]) -> Iterator[None]:
    """Undo what a forward sets on its modules, which would otherwise keep stand-ins."""
    states = [state for module in modules for state in (vars(module), module._buffers)]
    saved = [(state, state.copy()) for state in states if isinstance(state, dict)]
    try:
        yield
    finally:
        for state, before in saved:
            for name in state.keys() - before.keys():
                del state[name]
            state.update(before)


def _baselines(runner: Runner, task: Task) -> dict[Input, Tensor]:
    """For each matrix of features, the row that a node has when all of them are removed."""
    graph, inputs = runner.framework.stacked_graph, runner.profile.inputs
    nodes = np.union1d(graph.schema.node_offsets[:-1], [*task.anchors, *inputs.pinned])
    no_features = np.zeros((1, sum(item.value.shape[1] for item in inputs.features)), dtype=bool)
    edits = Edits(_NO_EDGES, np.ones((1, 0), dtype=bool), features=no_features)
    crop = Crop(graph, nodes[nodes < graph.num_nodes].astype(np.int64), _NO_EDGES)
    values = _prepare(runner, task, crop.stack(task, edits)).values
    return {item: values[item].to_dense()[0] for item in inputs.features}


def is_changed(item: Input, spaces: Spaces) -> bool:
    """Whether deleting edges, and nodes if they really go, changes this input."""
    steady = ("graph",) if spaces.nodes[0].varies else ("graph", "node", "index", "count")
    return item.kind not in steady


def _stand_in_for_inputs(
    prepared: PreparedCall, stage: Stage, baselines: dict[Input, Tensor]
) -> None:
    spaces = stage.spaces
    starts = accumulate(map(len, baselines.values()), initial=0)
    first_features = dict(zip(baselines, starts, strict=False))
    for item, given in prepared.values.items():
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
    for nodes, batch in zip(spaces.nodes, prepared.batches, strict=False):
        if nodes.varies:
            stage.adopt(batch, Filled(nodes, (), batch.dtype, 0))


def _pairs(stage: Stage, kinds: Ints) -> Tensor:
    single, ends = stage.spaces.single, [stage.spaces.nodes[kind] for kind in kinds]
    maps = [PairEnd(single, nodes, side, ends[1].size) for side, nodes in enumerate(ends)]
    return stage.stand_in(Stacked(tuple(Index(single, (), torch.int64, end) for end in maps)))


def _output(form: Form | None, wanted: Space) -> Value:
    if isinstance(form, Opaque):
        raise NotFusable(form.reason)
    if isinstance(form, Stacked) and len(form.parts) == 1:  # dense layers add an axis of graphs
        form = form.parts[0]
    value = form.value if isinstance(form, Unbatched) else form
    if not isinstance(value, Value) or not value.varies:
        raise NotFusable("the output was not seen to depend on what is deleted")
    if (value.space.nodes if isinstance(value.space, Leading) else value.space) is not wanted:
        raise NotFusable("the output does not have the rows that were asked for")
    return value
