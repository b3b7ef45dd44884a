"""The user's graph or graphs, checked and split into what to train and to validate on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor

from surrograph_gam import _inputs
from surrograph_gam._additive import Additive


@dataclass(frozen=True)
class Examples:
    """A graph, with the targets `y` of the model's output `rows`."""

    x: Tensor
    edge_index: Tensor
    edge_weight: Tensor | None
    y: Tensor
    rows: Tensor | slice
    batch: Tensor | None = None


def split_nodes(
    model: Additive, data: Any, validation: Any, rng: np.random.Generator
) -> tuple[list[Examples], list[Examples]]:
    if (
        isinstance(data, Sequence)
        or not hasattr(data, "edge_index")
        or hasattr(data, "get_summary")
    ):
        raise TypeError(
            f"A node-level model trains on one graph with x, edge_index and y, not on a "
            f'{type(data).__name__}. To predict for graphs, build the model with pooling="mean".'
        )
    whole = _read(model, data)
    size = len(whole.x)
    if whole.y.shape[:1] != (size,):
        raise ValueError(
            f"y must have one row for each of the {size} nodes, not the shape "
            f'{tuple(whole.y.shape)}. To predict for graphs, build the model with pooling="mean".'
        )
    train, val, test = (_rows(data, f"{part}_mask", size) for part in ("train", "val", "test"))
    if train is None:
        train = torch.arange(size)
        for other in (val, test):
            train = train if other is None else train[~torch.isin(train, other)]
    if not len(train):
        raise ValueError("There is no node to train on. Check train_mask.")
    if val is None or validation == 0:
        kept, held = _hold_out(len(train), validation, rng)
        train, val = train[kept], train[held]
    fitted, checked = (replace(whole, y=whole.y[rows], rows=rows) for rows in (train, val))
    return [fitted], [checked] if len(val) else []


def split_graphs(
    model: Additive, data: Any, validation: Any, rng: np.random.Generator
) -> tuple[list[Examples], list[Examples]]:
    graphs = _read_graphs(model, data)
    if not isinstance(validation, Real):
        return graphs, _read_graphs(model, validation)
    kept, held = _hold_out(len(graphs), validation, rng)
    return [graphs[i] for i in kept], [graphs[i] for i in held]


def batches(graphs: Sequence[Examples], size: int) -> Iterator[Examples]:
    """Disjoint unions of `size` graphs. Several times faster than collating PyG `Data`."""
    for start in range(0, len(graphs), size):
        group = graphs[start : start + size]
        if len(group) == 1:
            yield group[0]
            continue
        x = torch.cat([graph.x for graph in group])
        sizes = torch.tensor([len(graph.x) for graph in group], device=x.device)
        offsets = (sizes.cumsum(0) - sizes).tolist()
        index = [graph.edge_index + at for graph, at in zip(group, offsets, strict=True)]
        weights = [graph.edge_weight for graph in group if graph.edge_weight is not None]
        yield Examples(
            x,
            torch.cat(index, 1),
            torch.cat(weights) if weights else None,
            torch.cat([graph.y for graph in group]),
            slice(None),
            torch.repeat_interleave(sizes),
        )


def _read(model: Additive, graph: Any) -> Examples:
    x = model.read_features(getattr(graph, "x", None)).detach()
    index, weight = _inputs.edges(graph.edge_index, getattr(graph, "edge_weight", None), x)
    if getattr(graph, "y", None) is None:
        raise ValueError("The graph has no targets y to train on.")
    y = _inputs.as_tensor(graph.y).detach().to(x.device)
    return Examples(x, index, None if weight is None else weight.detach(), y, slice(None))


def _read_graphs(model: Additive, data: Any) -> list[Examples]:
    if hasattr(data, "train_mask") or not all(hasattr(graph, "edge_index") for graph in data):
        raise TypeError(
            f"A model with pooling trains on a list or data set of graphs, not on a "
            f"{type(data).__name__}. To predict for nodes, build the model with pooling=None."
        )
    graphs = []
    for number, each in enumerate(data):
        try:
            graph = _read(model, each)
            if not len(graph.x):
                raise ValueError("It has no nodes.")
            if graph.y.numel() not in (1, model.out_features):
                raise ValueError(
                    f"y has {graph.y.numel()} values: give one class, or one per output."
                )
        except ValueError as error:
            raise ValueError(f"Graph {number}: {error}") from None
        graphs.append(replace(graph, y=graph.y.reshape(1, -1)))
    if not graphs:
        raise ValueError("The list of graphs is empty.")
    if len({graph.edge_weight is None for graph in graphs}) > 1:
        raise ValueError("Only some of the graphs have an edge_weight. Give it to all or to none.")
    return graphs


def _rows(data: Any, name: str, size: int) -> Tensor | None:
    if getattr(data, name, None) is None:
        return None
    mask = _inputs.as_tensor(getattr(data, name)).cpu()
    if mask.shape != (size,) or not ((mask == 0) | (mask == 1)).all():
        raise ValueError(f"{name} must hold one boolean for each of the {size} nodes.")
    return mask.nonzero().flatten()


def _hold_out(size: int, share: Any, rng: np.random.Generator) -> tuple[list[int], list[int]]:
    if not isinstance(share, Real):
        raise TypeError("For nodes, validation is a share. To choose them, set data.val_mask.")
    held = min(int(np.ceil(size * _inputs.share("validation", float(share)))), size - 1)
    order = rng.permutation(size).tolist()
    return order[held:], order[:held]
