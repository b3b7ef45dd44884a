"""All that depends on the kind of target: what the rows of the model's output stand for."""

from surrograph.extend import Schema, Task
from surrograph_torch.arrays import Ints


def has_node_rows(task: Task) -> bool:
    """Whether the model answers with a row for each node."""
    return task.shares_output and not task.own_edges


def row_count(task: Task, schema: Schema, anchors: Ints) -> int:
    """How many rows the model should give for the whole graph, when asked about `anchors`."""
    return task.n_output_rows(schema) if task.shares_output else len(anchors)


def row_unit(task: Task) -> str:
    """What one row is for, as a word."""
    return "pair" if task.scores_pairs else task.level


def remedy_for_wrong_rows(task: Task) -> str:
    """What the user may have meant, if the model's rows do not fit the target."""
    if task.is_pooled:
        return "For one of its rows, pass node= or link= or edge=."
    if task.scores_pairs:
        return (
            "For a row per edge, pass edge=. If it gives node embeddings, score the pairs "
            "yourself, as in forward=lambda model, graph, pairs: "
            "(z := model(...))[pairs[0]].mul(z[pairs[1]]).sum(-1)."
        )
    if task.own_edges:
        return "For a model that scores given pairs, pass link=."
    return "For a graph-level model, leave node= out; for a row per edge, pass edge=."
