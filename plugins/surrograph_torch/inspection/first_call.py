"""The first call of a model, which is made on the user's own graph and traced."""

import re
from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from surrograph import ModelError
from surrograph.extend import Task, agrees, to_numpy
from surrograph_torch.arrays import Ints
from surrograph_torch.calls import Call
from surrograph_torch.framework import Framework
from surrograph_torch.inputs.gathering import Inputs
from surrograph_torch.inputs.kinds import shape_of
from surrograph_torch.inspection.returns import Labels, label_widths
from surrograph_torch.model.model import TorchModel, model_may_fail
from surrograph_torch.model.precision import arithmetic_error, library_error
from surrograph_torch.outputs import Expected, find_output
from surrograph_torch.profile import ModelProfile
from surrograph_torch.runner import Runner, traced_call
from surrograph_torch.tasks import has_node_rows, row_count
from surrograph_torch.tracing.frozen_noise import FrozenNoise
from surrograph_torch.tracing.lineage import Lineage
from surrograph_torch.tracing.tracer import Tracer

# A rare draw may reach the output under few seeds. Noise that cannot be frozen shows under most.
_SEEDS_TO_FIND_NOISE = range(1, 17)
_SEEDS_TO_FIND_UNFROZEN_NOISE = range(1, 5)

FirstCall = tuple[ModelProfile, Any]
"""A profile whose inputs are still guesses, and all that the model returned."""


def first_call(framework: Framework, task: Task, call: Call, anchors: Ints) -> FirstCall:
    """Call the model, with gradients or on the graph's other form if it needs that."""
    model, inputs = framework.model, framework.likeliest_inputs(task, call)
    try:
        profile, output = _traced(framework, task, call, inputs, anchors)
    except Exception as error:  # the user's model may raise anything
        if _asks_for_gradients(error) and not model.needs_gradients:
            model.needs_gradients = framework.copies.keep_gradients = True
            return first_call(framework, task, call, anchors)
        if other_call := framework.other_form(call):
            with model_may_fail():
                return _traced(framework, task, other_call, inputs, anchors)
        if isinstance(error, ModelError):
            raise
        raise ModelError(
            f"Calling {framework.describe(task, call, inputs.items)} failed with "
            f"{type(error).__name__}: {error}\n"
            f"To say how the model is called, pass {framework.suggest_forward(task, call)}"
        ) from error

    ask = partial(Runner(framework, profile).run_prepared, task, anchors)
    with model.holding_noise():
        chosen_call = framework.choose_form(task, call, profile.rows, ask)
    if chosen_call is call:
        return profile, output
    return _traced(framework, task, chosen_call, inputs, anchors)


def lineage_of(framework: Framework, task: Task, call: Call, anchors: Ints) -> tuple[Any, Lineage]:
    """All that the model returns for the user's own graph, and which weights went into it."""
    prepared, pairs = framework.prepare_original(task, call), framework.pairs(task, anchors)
    with framework.model.noise.borrowed(), framework.model.fresh_call(), Lineage() as lineage:
        return prepared.call(pairs), lineage


def label_rows(framework: Framework, task: Task) -> Labels | None:
    """The true labels as a matrix, with a row for each node, edge, pair or graph."""
    labels = framework.labels(task)
    if labels is None:
        return None
    if getattr(labels, "dtype", None) == torch.bfloat16:  # which numpy lacks
        labels = labels.float()
    labels = np.atleast_1d(to_numpy(labels))
    if not labels.size:
        return None
    return labels.reshape(1 if task.is_pooled else len(labels), -1)


def _traced(
    framework: Framework, task: Task, call: Call, inputs: Inputs, anchors: Ints
) -> FirstCall:
    model, schema = framework.model, framework.stacked_graph.schema
    pairs = framework.pairs(task, anchors)
    if _has_lazy_weights(model):  # these are drawn in the first call
        framework.prepare_original(task, call).call(pairs)

    prepared = framework.prepare_original(task, call)
    tracer = Tracer({*schema.node_counts, *schema.edge_counts})
    with model.noise.borrowed():
        model.noise.seed(0)
        position_before = model.noise.position()
        output = traced_call(framework, prepared, pairs, tracer)
        has_drawn = bool(tracer.noisy_rows) or model.noise.position() != position_before

    expected = _expected_output(framework, task, inputs, anchors)
    lineage = partial(lineage_of, framework, task, call, anchors)
    path = find_output(output, schema, task, expected, lineage)
    prediction, rows = path.find(output), path.rows(output, task, expected.rows)
    eps = max(tracer.eps, float(np.finfo(rows.dtype).eps), _rounding_error(model, prediction))
    description = framework.describe(task, call, inputs.items)
    trace = tracer.finish(prediction)
    profile = ModelProfile(call, description, inputs, path, trace, eps, task, anchors, rows)

    if has_drawn and any(
        _differs(Runner(framework, profile), seed, nullcontext()) for seed in _SEEDS_TO_FIND_NOISE
    ):
        # Noise that cannot be frozen cannot be seen to be drawn for each node either.
        escapes_freezing = any(
            _differs(Runner(framework, profile), seed, FrozenNoise())
            for seed in _SEEDS_TO_FIND_UNFROZEN_NOISE
        )
        is_per_row = tracer.was_drawn_per_row(schema.node_counts, schema.edge_counts, len(anchors))
        profile = replace(profile, is_random=True, shares_noise=escapes_freezing or not is_per_row)
    return profile, output


def _differs(runner: Runner, seed: int, mode: AbstractContextManager[object]) -> bool:
    """Whether the model gives another answer under this seed."""
    profile, noise = runner.profile, runner.framework.model.noise
    prepared = runner.framework.prepare_original(profile.task, profile.call)
    with noise.borrowed(), mode:
        noise.seed(seed)
        rows = runner.run_prepared(profile.task, profile.anchors, prepared)
    return not agrees(rows, profile.rows, profile.eps)


def _expected_output(framework: Framework, task: Task, inputs: Inputs, anchors: Ints) -> Expected:
    schema = framework.stacked_graph.schema
    leading: Collection[int] = ()
    if has_node_rows(task):
        leading = framework.hop_sizes("node", task.output_row(schema)[0])
    has_more_axes = any(
        item.name == "x" and len(shape_of(item.value) or ()) > 2 for item in inputs.items
    )
    return Expected(
        rows=row_count(task, schema, anchors),
        leading=leading,
        has_more_axes=has_more_axes,
        widths=lambda: label_widths(label_rows(framework, task)),
    )


def _rounding_error(model: TorchModel, prediction: torch.Tensor) -> float:
    tensors = prediction, *model.weights()
    dtypes = {tensor.dtype for tensor in tensors if tensor.is_floating_point()}
    return max(
        arithmetic_error(model.device),
        library_error(model.layers, model.device),
        *(torch.finfo(dtype).eps for dtype in dtypes),
    )


def _has_lazy_weights(model: TorchModel) -> bool:
    parameters = (weight for layer in model.layers for weight in layer._parameters.values())
    return any(isinstance(weight, torch.nn.UninitializedParameter) for weight in parameters)


def _asks_for_gradients(error: Exception) -> bool:
    return isinstance(error, RuntimeError) and bool(re.search("requires?[ _]grad", str(error)))
