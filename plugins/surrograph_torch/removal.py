"""Refusing a change to the graph that the model would not get as it is meant."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch

from surrograph import ModelError
from surrograph.extend import Ints, Task
from surrograph_torch.derived import edge_product, node_product
from surrograph_torch.fields import Input
from surrograph_torch.held import is_made_of_edges
from surrograph_torch.learner import Learner

# An adjacency matrix's name, the values of its entries, and their ends.
Entries = tuple[str, Any, Ints]


def check_nothing_goes_stale(runner: Learner, task: Task, matrices: Iterator[Entries]) -> None:
    """Refuse a model that reads something which was made from the edges and cannot follow them."""
    for held in runner.habits(task).held:
        if is_made_of_edges(held, runner.graph):
            raise ModelError(
                f"The model holds its own edges, in {held.name!r}, which no deletion would reach. "
                "Pass a forward= that sets this from the graph that it is given, and then calls "
                "the model."
            )
    if runner.options.transform is not None:
        return
    for name, product in _products(runner, task, matrices):
        raise ModelError(
            f"{name!r} holds {product}, which deleting an edge would leave stale. Pass the graph "
            "as it was before, with transform= to prepare each sample, or work it out in forward=. "
            "To hold it in place, pass transform=lambda graph: graph."
        )


def _products(
    runner: Learner, task: Task, matrices: Iterator[Entries]
) -> Iterator[tuple[str, str]]:
    """The inputs that the model reads and that were made from the edges, with what each is."""
    graph = runner.stacked_graph
    schema = graph.schema
    for name, values, ends in matrices:
        if product := edge_product(values, ends, not schema.heterogeneous):
            yield name, product
    for item in runner.inputs(task).items:
        product = None
        if item.kind == "edge" and item.axes == (0,):
            start, stop = schema.edge_offsets[item.type : item.type + 2]
            types = schema.end_types[item.type]
            ends = graph.edge_index[:, start:stop] - schema.node_offsets[list(types), None]
            product = edge_product(item.value, ends, types[0] == types[1])
        elif item.kind == "node" and item.axes == (0,) and not schema.heterogeneous:
            product = node_product(item.value, graph.edge_index)
        if product and _is_read(runner, task, item):
            yield item.name, product


def _is_read(runner: Learner, task: Task, item: Input) -> bool:
    """A `forward=` that works it out afresh is still handed the old one."""
    first, value = runner.habits(task), item.value
    evidence = runner.with_more_pairs(task, first) if task.scores_pairs else first
    other = replace(item, value=value * 2 if value.is_floating_point() else torch.zeros_like(value))
    items = [other if given is item else given for given in first.inputs.items]
    return not runner.gives_its_own(task, evidence, items, None)
