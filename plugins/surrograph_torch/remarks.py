"""What a summary says of how the model was called, and of what was held in place."""

import numpy as np
import torch

from surrograph.extend import Reach, Task
from surrograph_torch.blindness import Blindness
from surrograph_torch.fields import Input, shape_of
from surrograph_torch.learner import Learner


def notes_on(
    runner: Learner, task: Task, layers: Reach, looks_farther: bool, blindness: Blindness
) -> list[str]:
    notes, inputs = [f"The model was called as {runner.describe_call(task)}."], runner.inputs(task)
    if blindness.to_edges:
        instead = " By default, nodes are removed instead." * blindness.feels_nodes
        notes.append(
            "No edge of the graph reaches the output: the model builds or holds its own edges, or "
            f"uses none.{instead}"
        )
    if looks_farther:
        notes.append(
            "The model looks farther than its message-passing steps, as a graph-wide layer does. "
            "Edges past hops= are held in place, though they too can move the output."
        )
    held = list(dict.fromkeys(item.name for item in inputs.items if _is_structure(item)))
    held += [f"the model's own {kept.name}" for kept in runner.habits(task).held]
    held += ["the edge itself"] * bool(task.own_edges)
    if not blindness.to_edges and _has_loops(runner, task):
        held.append("self-loops")
    if task.anchors and layers.degrees not in (None, "none") and not looks_farther:
        held.append("edges just past hops=, through degrees")
    if held:
        notes.append(f"These can move the output but are not players: {'; '.join(held)}.")
    rows = [name for name in inputs.named("node", "edge") if name not in (*held, "y", "batch")]
    if rows and not blindness.to_edges and runner.options.transform is None:
        notes.append(
            f"Held in place when an edge goes: {', '.join(rows)}. If made from the edges, pass "
            "transform=."
        )
    if unknown := inputs.named("unknown"):
        notes.append(
            f"What {unknown[0]!r} refers to could not be found, so no node is taken out or "
            "renumbered. To say, list the inputs with their kinds in inputs=."
        )
    return notes


def warnings_on(runner: Learner, task: Task) -> list[str]:
    pick, schema = runner.habits(task).pick, runner.graph.schema
    doubts = list(runner.planned(task).doubts)
    names, counts = (
        (schema.edge_types, schema.edge_counts)
        if task.own_edges
        else (schema.node_types, schema.node_counts)
    )
    if task.shares_output and not set(pick.path) & set(names):
        kind = task.output_row(schema)[0]
        if counts.count(counts[kind]) > 1 and runner.labels(task) is None:
            doubts.append(
                f"The model's rows were taken to be the {names[kind]!r} {task.level}s, but another "
                f"type has as many. Return a dict by {task.level} type from forward=."
            )
    return doubts


def _is_structure(item: Input) -> bool:
    """Whether this is an input that the model computes with, other than a plain row of features."""
    if item.kind == "graph":
        several = isinstance(item.value, torch.Tensor | np.ndarray) and shape_of(item.value)
        return bool(several) and item.name not in ("y", "input_id")
    if item.kind == "table":
        return item.numbers in ("node", "ends")
    return item.kind in ("index", "unknown") or (item.kind == "node" and len(item.axes) > 1)


def _has_loops(runner: Learner, task: Task) -> bool:
    graph = runner.graph
    near = (
        graph.neighbours.edges_at(graph.neighbours.within(task.anchors, 1))
        if task.anchors
        else slice(None)
    )
    source, target = graph.edge_index[:, near]
    return bool((source == target).any())
