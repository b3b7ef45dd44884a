"""Parameters with a row for each node, which a crop or a stack can have as it has features."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from surrograph.extend import Schema, Stack


@dataclass(frozen=True)
class NodeTable:
    layer: torch.nn.Module
    name: str
    node_type: int


def node_tables(module: torch.nn.Module | None, schema: Schema) -> list[NodeTable]:
    """The parameters that have as many rows as a type has nodes. Only a trial can confirm them."""
    if module is None:
        return []
    tables = []
    for path, layer in module.named_modules():
        if isinstance(layer, torch.jit.ScriptModule) or type(layer).__name__ == "Linear":
            continue
        for name, weight in layer._parameters.items():
            if weight is None or torch.nn.parameter.is_lazy(weight) or weight.ndim != 2:
                continue
            types = [kind for kind, count in enumerate(schema.node_counts) if count == len(weight)]
            if len(types) > 1:  # one that is named for a type is that type's
                types.sort(key=lambda kind: schema.node_types[kind] not in f"{path}.{name}")
            if types:
                tables.append(NodeTable(layer, name, types[0]))
    return tables


@contextmanager
def cut_to(tables: Sequence[NodeTable], stack: Stack) -> Iterator[None]:
    """Have each table hold the rows of the stack's nodes, for a while."""
    originals = [table.layer.get_parameter(table.name) for table in tables]
    try:
        for table, weight in zip(tables, originals, strict=True):
            rows = weight.detach()[torch.from_numpy(stack.nodes[table.node_type])]
            table.layer._parameters[table.name] = torch.nn.Parameter(rows, requires_grad=False)
        yield
    finally:
        for table, weight in zip(tables, originals, strict=True):
            table.layer._parameters[table.name] = weight
