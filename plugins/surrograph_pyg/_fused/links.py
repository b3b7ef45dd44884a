"""Follow a link model's decoder from rows of nodes to rows of pairs.

The decoder is recorded on a few stand-in pairs. Afterwards, the pair (u, v) is the row numbered
`u * num_nodes + v` of its values, so a plan treats pairs like any other rows.
"""

from typing import Any

import torch
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

from surrograph.extend import Ints

from .gates import Gates
from .rowwise import Call
from .values import NotFusable, Stage, Value, row_shape

_ALL = slice(None)


class End(Value):
    """For each pair, the row of its first (0) or second (1) node."""

    def __init__(self, nodes: Value | Tensor, end: int, num_nodes: int) -> None:
        super().__init__([nodes], row_shape(nodes))
        self.end, self.num_nodes = end, num_nodes

    def stage(self, rows: Ints, gates: Gates) -> Stage:
        return Stage([(self.operands[0], divmod(rows, self.num_nodes)[self.end])], lambda x: x)


class Pairs:
    """The stand-in pairs, and the tensors of their ends that the model has taken from them."""

    def __init__(self, num_nodes: int, device: torch.device) -> None:
        # Unlike the number of nodes, so that a tensor's length tells what its rows are.
        self.count = 5 if num_nodes == 3 else 3
        self.tensor = torch.zeros(2, self.count, dtype=torch.long, device=device)
        self._ends = WeakTensorKeyDictionary()

    def holds(self, tensor: Tensor) -> bool:
        return tensor is self.tensor or tensor in self._ends

    def split(self, call: Call) -> Any:
        """Run `pairs[0]`, `pairs[1]` or `u, v = pairs`."""
        result = call.function(*call.args, **call.kwargs)
        if call.name == "unbind" and call.get(1, "dim", 0) == 0:
            self._ends.update({part: end for end, part in enumerate(result)})
        elif call.name == "__getitem__" and type(end := _row_index(call)) is int:
            self._ends[result] = end % 2
        else:
            raise NotFusable(f"the model applies {call.name} to the pairs")
        return result

    def end_picked(self, call: Call) -> int:
        """Which end is read by `z[u]`, `z[u, :]` or `z.index_select(0, u)`."""
        index = None
        if call.name == "__getitem__":
            index = _row_index(call)
        elif call.name == "index_select" and call.get(1, "dim") == 0:
            index = call.get(2, "index")
        if not isinstance(index, Tensor) or index not in self._ends:
            raise NotFusable(f"the model applies {call.name} to the pairs")
        return self._ends[index]


def _row_index(call: Call) -> Any:
    """The `i` of `x[i]` or `x[i, :]`, and otherwise None."""
    first, *rest = call.args[1] if isinstance(call.args[1], tuple) else (call.args[1],)
    return first if all(item is ... or item == _ALL for item in rest) else None
