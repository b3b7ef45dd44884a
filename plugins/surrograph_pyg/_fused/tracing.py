"""Run the user's forward once under the recorder, with each layer following its rule."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .layers import is_layer, rule_for
from .links import Pairs
from .ops import Ops
from .plan import Program
from .recorder import Recorder
from .values import NotFusable


def trace(
    model: torch.nn.Module,
    call: Callable[[], Tensor],
    edge_index: Tensor,
    num_nodes: int,
    edge_data: Sequence[Tensor] = (),
) -> Program:
    """Record `call`, which runs `model` on the whole graph and returns one row per node.

    `edge_index` and `edge_data`, the per-edge inputs, must be the very objects that `call` passes.
    Raises `NotFusable` where the recording would not hold for other sets of edges.
    """
    return _record(model, call, Recorder(edge_index, num_nodes, edge_data, None))


def trace_links(
    model: torch.nn.Module,
    call: Callable[[Tensor], Tensor],
    edge_index: Tensor,
    num_nodes: int,
    edge_data: Sequence[Tensor] = (),
) -> Program:
    """As `trace`, where `call(pairs)` scores 2 x n pairs. The program then plans for `(u, v)`."""
    pairs = Pairs(num_nodes, edge_index.device)
    recorder = Recorder(edge_index, num_nodes, edge_data, pairs)
    return _record(model, partial(call, pairs.tensor), recorder)


def _record(model: torch.nn.Module, call: Callable[[], Tensor], recorder: Recorder) -> Program:
    if recorder.edge_index.layout != torch.strided:
        raise NotFusable("the graph is a sparse adjacency matrix")
    try:
        with _following_rules(model, recorder), torch.no_grad(), recorder:
            output = call()
    except Exception as error:
        # PyG and users' code may catch a refusal, and fail in some other way or carry on.
        raise recorder.refusal or NotFusable(f"recording the model raised {error!r}") from error
    return recorder.finish(output)


@contextmanager
def _following_rules(model: torch.nn.Module, recorder: Recorder) -> Iterator[None]:
    """Swap each layer's forward for its rule. Attributes that the run sets are undone as well."""
    ops = Ops(recorder)
    saved = {module: dict(vars(module)) for module in model.modules()}
    buffers = {module: dict(module._buffers) for module in saved if type(module._buffers) is dict}

    def follow(layer: torch.nn.Module, /, *args: Any, **kwargs: Any) -> Tensor:
        with recorder.refusals():
            return rule_for(layer, saved[layer])(layer, ops, *args, **kwargs)

    try:
        for layer in filter(is_layer, saved):
            vars(layer)["forward"] = partial(follow, layer)
        yield
    finally:
        for module, attributes in saved.items():
            vars(module).clear()
            vars(module).update(attributes)
        for module, held in buffers.items():
            module._buffers.update(held)
