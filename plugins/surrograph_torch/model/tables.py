"""Parameters with a row for each node, which a crop can have as it has features."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch

from surrograph.extend import Schema, Stack

# The layer that holds it, its name there, and the node type that it has as many rows as.
NodeTable = tuple[torch.nn.Module, str, int]


def node_tables(layers: Sequence[torch.nn.Module], schema: Schema) -> list[NodeTable]:
    return [
        (layer, name, schema.node_counts.index(len(weight)))
        for layer in layers
        if not isinstance(layer, torch.jit.ScriptModule)
        for name, weight in layer._parameters.items()
        if weight is not None and weight.ndim == 2 and len(weight) in schema.node_counts
    ]


@contextmanager
def cut_to(tables: Sequence[NodeTable], stack: Stack) -> Iterator[None]:
    """Have each table hold the rows of the stack's nodes, for a while."""
    whole = [layer.get_parameter(name) for layer, name, _ in tables]
    try:
        for (layer, name, kind), weight in zip(tables, whole, strict=True):
            rows = weight.detach()[torch.from_numpy(stack.nodes[kind])]
            layer._parameters[name] = torch.nn.Parameter(rows, requires_grad=False)
        yield
    finally:
        for (layer, name, _), weight in zip(tables, whole, strict=True):
            layer._parameters[name] = weight
