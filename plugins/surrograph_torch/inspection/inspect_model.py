"""Making a model's profile: one traced call, and trial calls for whatever that leaves in doubt."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from surrograph import ModelError
from surrograph.extend import Task, agrees
from surrograph_torch.arrays import Ints
from surrograph_torch.calls import GRAPH, Call
from surrograph_torch.framework import Framework
from surrograph_torch.inputs.kinds import Candidates
from surrograph_torch.inspection.first_call import first_call
from surrograph_torch.inspection.permutations import choose_inputs, without_unused
from surrograph_torch.inspection.trials import reproduces, with_more_pairs
from surrograph_torch.model.model import model_may_fail
from surrograph_torch.model.stored import Stored
from surrograph_torch.profile import ModelProfile
from surrograph_torch.runner import Runner
from surrograph_torch.tensors import tensors_in


def inspect_model(framework: Framework, task: Task, call: Call, anchors: Ints) -> ModelProfile:
    """For targets like `task`. For links, `anchors` are the pairs to score."""
    profile, output = first_call(framework, task, call, anchors)
    while any(_disable_cache(Runner(framework, profile), stored) for stored in profile.stored):
        profile, output = first_call(framework, task, profile.call, anchors)

    runner = Runner(framework, profile)
    attributes = framework.candidates(task, profile.call)
    if profile.call.takes(GRAPH):
        attributes = without_unused(attributes, partial(reproduces, runner))
    profile = _with_confirmed_inputs(runner, attributes, output).profile
    description = framework.describe(task, profile.call, profile.inputs.items)
    return replace(profile, description=description)


def profile_like(
    other: ModelProfile, framework: Framework, task: Task, call: Call, anchors: Ints
) -> ModelProfile | None:
    """For a graph that the model is known to treat as it did another, so that it needs no trace.

    None if a plain call on it fails, or shows that it must be handed over in another form.
    """
    inputs = framework.likeliest_inputs(task, call)
    runner = Runner(framework, replace(other, call=call, inputs=inputs, task=task, anchors=anchors))
    with model_may_fail():
        rows = runner.run_original(task, anchors)
        ask = partial(runner.run_prepared, task, anchors)
        if (
            call.as_batch == other.call.as_batch
            and framework.choose_form(task, call, rows, ask) is call
        ):
            return replace(runner.profile, rows=rows)
    return None


def _disable_cache(runner: Runner, stored: Stored) -> bool:
    """If the model fills this anew and then answers as before, have it emptied for every call."""
    model, profile = runner.framework.model, runner.profile
    for empty in stored.ways_to_empty():
        model.cache_emptiers.append(empty)
        with model_may_fail(), model.holding_noise():  # it may be no cache at all
            rows = runner.run_original(profile.task, profile.anchors)
            refilled = tensors_in(stored.store[stored.key])
            is_new = set(map(id, refilled)).isdisjoint(map(id, tensors_in(stored.value)))
            if refilled and is_new and agrees(rows, profile.rows, profile.eps):
                return True
        model.cache_emptiers.pop()
        stored.store[stored.key] = stored.value
    return False


def _with_confirmed_inputs(runner: Runner, attributes: Sequence[Candidates], output: Any) -> Runner:
    """Choose what each attribute is, and which axis of the output runs over the nodes."""
    profile = runner.profile
    axes = profile.output.axes
    has_one_axis = len(axes) == 1
    is_in_doubt = any(len(attribute.inputs) > 1 or attribute.may_index for attribute in attributes)
    for axis in axes:
        if not has_one_axis:
            path = replace(profile.output, axes=(axis,))
            rows = path.rows(output, profile.task, len(profile.rows))
            runner = runner.changed(output=path, rows=rows)
        trial = partial(reproduces, with_more_pairs(runner) if is_in_doubt else runner)
        items, is_confirmed = choose_inputs(attributes, trial, always_shuffle=not has_one_axis)
        if is_confirmed or has_one_axis:
            return runner.with_inputs(items)
    raise ModelError(
        f"The model's output has shape {tuple(profile.output.find(output).shape)}, in which "
        "several axes could be the nodes. Return one row per node from forward=."
    )
