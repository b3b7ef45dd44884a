"""Calling a model on what `transform=` makes of each graph."""

import copy
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from surrograph import Graph, ModelError
from surrograph.extend import Noise, Options, Task
from surrograph_torch.calls import Call, Parameter, arguments_of


class Callee(Protocol):
    """The part of an adapter that is needed here."""

    graph: Graph
    options: Options

    def planned(self, task: Task) -> Call: ...

    def call_on(self, task: Task, graph: Any, pairs: Any, relations: Any) -> Any: ...


def transformed_copy(transform: Callable[[Any], Any], graph: Any) -> Any:
    """A transform may edit its graph in place, and may draw random numbers."""
    with Noise(()).borrowed():
        result = transform(copy.deepcopy(graph))
    if not hasattr(result, "num_nodes"):
        raise TypeError(f"transform= must return a graph; got {type(result).__name__}.")
    return result


def call_after_transform(before: Callee, after: Callee, task: Task) -> Call:
    """The call for the graph `before` its transform, made as it would be for the one `after`.

    The transform is thus part of the model, and is watched, recorded and verified with it.
    """
    transform = before.options.transform
    assert transform is not None
    _check_target_stays(before.graph, after.graph, task)

    def call(graph: Any, pairs: Any = None, relations: Any = None) -> Any:
        return after.call_on(task, transform(graph), pairs, relations)

    names = arguments_of(task)
    parameters, sources = [Parameter(name) for name in names], {name: name for name in names}
    return Call("transform=", call, parameters, sources, doubts=after.planned(task).doubts)


def _check_target_stays(before: Graph, after: Graph, task: Task) -> None:
    if task.own_edges and not np.array_equal(before.edge_index, after.edge_index):
        rows = "edges"
    elif task.anchors and before.schema.node_counts != after.schema.node_counts:
        rows = "nodes"
    else:
        return
    raise ModelError(
        f"transform= changes which {rows} there are, so the row of {task.label} cannot be found. "
        f"Apply it in forward= instead, and return the rows of the original {rows}."
    )
