"""What a summary says of how the model was called, and of what was held in place."""

import numpy as np
import torch

from surrograph import Graph
from surrograph.extend import Task, locate
from surrograph_torch.inputs.kinds import Input, shape_of
from surrograph_torch.inspection.behaviour import Behaviour
from surrograph_torch.runner import Runner


def notes_on(behaviour: Behaviour, task: Task) -> list[str]:
    framework, profile = behaviour.runner.framework, behaviour.runner.profile
    inputs, sensitivity, depth = profile.inputs, behaviour.sensitivity, behaviour.measured_depth
    notes = [f"The model was called as {profile.description}."]
    if sensitivity.ignores_edges:
        note = (
            "No edge of the graph reaches the output: the model builds or holds its own edges, or "
            "uses none."
        )
        if sensitivity.only_to_nodes:
            note += " By default, nodes are removed instead."
        notes.append(note)
    looks_farther = (depth is not None and depth.looks_farther) or behaviour.is_graph_wide(task)
    if looks_farther:
        notes.append(
            "The model looks farther than its message-passing steps, as a graph-wide layer does. "
            "Edges past hops= are held in place, though they too can move the output."
        )

    held = list(dict.fromkeys(item.name for item in inputs.items if _is_structure(item)))
    held += [f"the model's own {stored.name}" for stored in profile.stored]
    if task.own_edges:
        held.append("the edge itself")
    if not sensitivity.ignores_edges and _has_loops_nearby(framework.graph, task):
        held.append("self-loops")
    if task.is_local and behaviour.layer_reach.degrees not in (None, "none") and not looks_farther:
        held.append("edges just past hops=, through degrees")
    if held:
        notes.append(f"These can move the output but are not players: {'; '.join(held)}.")

    rows = [name for name in inputs.named("node", "edge") if name not in (*held, "y", "batch")]
    if rows and not sensitivity.ignores_edges and framework.options.transform is None:
        notes.append(
            f"Held in place when an edge goes: {', '.join(rows)}. If made from the edges, pass "
            "transform=."
        )
    if unknown := inputs.named("unknown"):
        notes.append(
            f"What {unknown[0]!r} refers to could not be found, so no node is taken out or "
            "renumbered. To say, list the inputs with their kinds in inputs=."
        )
    if behaviour.is_order_dependent:
        notes.append("The model knows its nodes by their position, so none is taken out.")
    return [*notes, *framework.notes()]


def warnings_on(runner: Runner, task: Task) -> list[str]:
    framework, profile, schema = runner.framework, runner.profile, runner.framework.graph.schema
    warnings = list(profile.call.doubts)
    type_names = schema.edge_types if task.own_edges else schema.node_types
    counts = schema.edge_counts if task.own_edges else schema.node_counts
    if task.shares_output and set(profile.output.keys).isdisjoint(type_names):
        kind = task.output_row(schema)[0]
        if counts.count(counts[kind]) > 1 and framework.labels(task) is None:
            warnings.append(
                f"The model's rows were taken to be the {type_names[kind]!r} {task.level}s, but "
                f"another type has as many. Return a dict by {task.level} type from forward=."
            )
    return [*warnings, *framework.warnings(task, profile.call, profile.inputs.items)]


def _is_structure(item: Input) -> bool:
    """Whether this is an input that the model computes with, other than a plain row of features."""
    if item.kind == "graph":
        is_array = isinstance(item.value, torch.Tensor | np.ndarray) and bool(shape_of(item.value))
        return is_array and item.name not in ("y", "input_id")
    if item.kind == "table":
        return item.numbers in ("node", "ends")
    return item.kind in ("index", "unknown") or (item.kind == "node" and len(item.axes) > 1)


def _has_loops_nearby(graph: Graph, task: Task) -> bool:
    looped = graph.neighbours.with_loops
    if task.is_local and len(looped):
        return bool((locate(looped, graph.neighbours.within(task.anchors, 1)) >= 0).any())
    return bool(len(looped))
