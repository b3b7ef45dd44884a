"""Calling a model on what `transform=` makes of each graph."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from surrograph import Graph, ModelError
from surrograph.extend import Noise, Task
from surrograph_torch.calls import Call, positional_call


def transformed_copy(transform: Callable[[Any], Any], graph: Any) -> Any:
    """A transform may edit its graph in place, and may draw random numbers."""
    with Noise(()).borrowed():
        result = transform(copy.deepcopy(graph))
    if not hasattr(result, "num_nodes"):
        raise TypeError(f"transform= must return a graph; got {type(result).__name__}.")
    return result


def call_after_transform(
    transform: Callable[[Any], Any], call_on: Callable[..., Any], inner_call: Call, task: Task
) -> Call:
    """The call for a graph before its transform. `inner_call` is the one for the graph after it.

    `call_on(task, call, graph, pairs, relations)` makes that. The transform is thus part of the
    model, and is traced, recorded and verified with it.
    """

    def call(graph: Any, pairs: Any = None, relations: Any = None) -> Any:
        return call_on(task, inner_call, transform(graph), pairs, relations)

    return replace(positional_call("transform=", call, task), doubts=inner_call.doubts)


def check_target_stays(before: Graph, after: Graph, task: Task) -> None:
    if task.own_edges and not np.array_equal(before.edge_index, after.edge_index):
        rows = "edges"
    elif task.is_local and before.schema.node_counts != after.schema.node_counts:
        rows = "nodes"
    else:
        return
    raise ModelError(
        f"transform= changes which {rows} there are, so the row of {task.label} cannot be found. "
        f"Apply it in forward= instead, and return the rows of the original {rows}."
    )
