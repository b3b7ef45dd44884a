"""Refusing a model that reads something which was made from the edges and cannot follow them."""

from collections.abc import Iterator
from dataclasses import replace

import torch

from surrograph import ModelError
from surrograph_torch.inputs.kinds import Input
from surrograph_torch.inspection.derived import edge_product, node_product
from surrograph_torch.inspection.trials import reproduces, with_more_pairs
from surrograph_torch.model.stored import is_made_of_edges
from surrograph_torch.runner import Runner


def check_nothing_goes_stale(runner: Runner) -> None:
    for stored in runner.profile.stored:
        if is_made_of_edges(stored, runner.framework.graph):
            raise ModelError(
                f"The model holds its own edges, in {stored.name!r}, which no deletion would "
                "reach. Pass a forward= that sets this from the graph that it is given, and then "
                "calls the model."
            )
    if runner.framework.options.transform is not None:
        return
    for name, product in _made_from_edges(runner):
        raise ModelError(
            f"{name!r} holds {product}, which deleting an edge would leave stale. Pass the graph "
            "as it was before, with transform= to prepare each sample, or work it out in forward=. "
            "To hold it in place, pass transform=lambda graph: graph."
        )


def _made_from_edges(runner: Runner) -> Iterator[tuple[str, str]]:
    """The inputs that the model reads and that were made from the edges, with what each is."""
    graph, schema = runner.framework.stacked_graph, runner.schema
    for name, values, ends in runner.framework.matrix_entries():
        if product := edge_product(values, ends, not schema.heterogeneous):
            yield name, product
    for item in runner.profile.inputs.items:
        product = None
        if item.kind == "edge" and item.axes == (0,):
            start, stop = schema.edge_offsets[item.type : item.type + 2]
            types = schema.end_types[item.type]
            ends = graph.edge_index[:, start:stop] - schema.node_offsets[list(types), None]
            product = edge_product(item.value, ends, types[0] == types[1])
        elif item.kind == "node" and item.axes == (0,) and not schema.heterogeneous:
            product = node_product(item.value, graph.edge_index)
        if product and _is_read(runner, item):
            yield item.name, product


def _is_read(runner: Runner, item: Input) -> bool:
    """A `forward=` that works it out afresh is still handed the old one."""
    value = item.value
    other = replace(item, value=value * 2 if value.is_floating_point() else torch.zeros_like(value))
    items = [other if given is item else given for given in runner.profile.inputs.items]
    return not reproduces(with_more_pairs(runner), items, None)
