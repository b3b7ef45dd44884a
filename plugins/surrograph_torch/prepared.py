"""A call of the model that is ready to be made, for code that watches or records it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from surrograph_torch.fields import Input


@dataclass(frozen=True)
class Prepared:
    """Each field holds the very objects that `call` hands to the model."""

    call: Callable[[Any], Any]
    """From the pairs to score, 2 x n or None, to all that the model returns."""
    edges: Sequence[Any]
    """By edge type: an `edge_index` or a matrix. For DGL, the one graph."""
    values: Mapping[Input, Any]
    batches: Sequence[Any] = ()
    """By node type, the vector that says which graph each node is in, if the model gets one."""
