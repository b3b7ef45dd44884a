"""What the model holds, while it is recorded, in place of anything that a deletion changes.

Neither kind of stand-in has any numbers, so Python code cannot branch on them unseen.
"""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass
from math import prod
from typing import Any, NoReturn

import torch
from torch import Tensor

from surrograph_torch.fused.ir.forms import Form, Matrix, Opaque, Stacked, Unbatched, value_in
from surrograph_torch.fused.ir.spaces import Nodes, Space, Spaces
from surrograph_torch.fused.ir.values import NotFusable


@dataclass(eq=False)
class Memory:
    """Shared by a tensor and its views."""

    writes: int = 0
    trouble: str = "the model writes to a tensor through a view of it"
    """Why a view cannot be followed once another has been written to."""


class StandIn(Tensor):
    """A tensor that stands for `form`."""

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    form: Form
    stage: Stage
    memory: Memory
    writes: int

    @property
    def shape(self) -> torch.Size:  # type: ignore[override]
        return self.stage.shape(self.form)

    def size(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self.shape[dim]

    def dim(self) -> int:
        return len(self.shape)

    def numel(self) -> Any:
        return prod(self.shape)

    def __len__(self) -> int:
        rows = self.shape[0]
        return rows.as_int(sys._getframe(1)) if isinstance(rows, Count) else rows

    def __repr__(self) -> str:  # type: ignore[override]
        return "<a tensor that deletions change>"

    @property
    def layout(self) -> torch.layout:  # type: ignore[override]
        return self.form.layout if isinstance(self.form, Matrix) else torch.strided

    @property
    def is_sparse(self) -> bool:  # type: ignore[override]
        return self.layout == torch.sparse_coo

    ndim = property(dim)


class Count(torch.SymInt):
    """The number of rows of a space that deletions change. torch takes it as a size."""

    def __init__(self, space: Space, stage: Stage) -> None:
        self.space, self._stage = space, stage

    def __repr__(self) -> str:
        return f"the number of {'nodes' if isinstance(self.space, Nodes) else 'edges'}"

    def __bool__(self) -> bool:
        return self.compare(0, operator.ne)

    def __index__(self) -> int:
        return self.as_int(sys._getframe(1))

    def as_int(self, caller: Any) -> int:
        return self.space.size if self._stage.trusts(caller) else self.refuse()

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        self.refuse()

    def refuse(self, *_: Any) -> NoReturn:
        self._stage.refuse(f"the model computes with {self}")

    def compare(self, other: Any, relation: Callable[[Any, Any], bool]) -> bool:
        if other is self:
            return relation(0, 0)
        if isinstance(other, Tensor | Count):
            self.refuse()
        if not isinstance(other, int | float):
            return relation is operator.ne
        # A graph without nodes is never asked about, and trusted callers give the same either way.
        least = int(
            self._stage.spaces.nodes == [self.space] or self._stage.trusts(sys._getframe(2))
        )
        if other > least or relation(least, other) != relation(least + 1, other):
            self._stage.refuse(f"the model branches on {self}")
        return relation(least, other)


def _neutral(number: int) -> Callable[[Count, Any], Any]:
    """An operation that is allowed only with the operand that changes nothing."""

    def operation(count: Count, other: Any) -> Any:
        if isinstance(other, Tensor):
            return NotImplemented
        return count if type(other) is int and other == number else count.refuse()

    return operation


def _comparison(relation: Callable[[Any, Any], bool]) -> Callable[[Count, Any], bool]:
    return lambda count, other: count.compare(other, relation)


for _name in """
    abs and ceil float floor floordiv hash int lshift mod neg or pos pow rand rfloordiv rlshift
    rmod ror round rpow rrshift rshift rsub rtruediv sub truediv trunc
""".split():  # noqa: SIM905
    setattr(Count, f"__{_name}__", Count.refuse)
for _name, _number in {"add": 0, "radd": 0, "mul": 1, "rmul": 1}.items():
    setattr(Count, f"__{_name}__", _neutral(_number))
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    setattr(Count, f"__{_name}__", _comparison(getattr(operator, _name)))


class Stage:
    """Makes the stand-ins of one recording, and remembers its first refusal.

    `trusted` names the library functions that count rows only to check them or to skip work.
    """

    def __init__(self, spaces: Spaces, trusted: Collection[str]) -> None:
        self.spaces, self._trusted = spaces, trusted
        self.refusal: NotFusable | None = None
        self._counts: dict[Space, Count] = {}
        self._made: list[StandIn] = []

    def refuse(self, reason: str) -> NoReturn:
        # The model may catch this, and then fail in some other way or carry on.
        self.refusal = self.refusal or NotFusable(reason)
        raise self.refusal

    def trusts(self, caller: Any) -> bool:
        return f"{caller.f_globals.get('__name__')}.{caller.f_code.co_qualname}" in self._trusted

    def count(self, space: Space) -> Any:
        """The number of rows of `space`, as the model is told it."""
        if not space.varies:
            return space.size
        if space not in self._counts:
            self._counts[space] = Count(space, self)
        return self._counts[space]

    def shape(self, form: Form) -> torch.Size:
        if isinstance(form, Opaque):
            self.refuse(form.reason)
        value = value_in(form)
        rows: list[Any] = [] if isinstance(form, Unbatched) else [self.count(value.space)]
        if isinstance(form, Stacked):
            rows.insert(0, len(form.parts))
        elif isinstance(form, Matrix):
            rows = [self.count(index.map.target) for index in (form.rows, form.columns)]
        return torch.Size([*rows, *value.shape])

    def stand_in(self, form: Form, view_of: StandIn | None = None) -> StandIn:
        dtype = None if isinstance(form, Opaque) else value_in(form).dtype
        empty = torch.empty(0, dtype=dtype, device=self.spaces.device)
        return self.adopt(empty, form, None if view_of is None else view_of.memory)

    def adopt(self, tensor: Any, form: Form, memory: Memory | None = None) -> StandIn:
        """Make this very tensor stand for `form` until `clear`. Its numbers are left alone."""
        if (kind := type(tensor)) is not Tensor:
            self.refuse(f"a {kind.__name__} would have to hold what deletions change")
        tensor.__class__ = StandIn
        memory = memory or Memory()
        vars(tensor).update(form=form, stage=self, memory=memory, writes=memory.writes)
        self._made.append(tensor)
        return tensor

    def read(self, tensor: StandIn) -> Form:
        memory = tensor.memory
        return tensor.form if tensor.writes == memory.writes else Opaque(memory.trouble)

    def write(self, tensor: StandIn, form: Form) -> None:
        tensor.memory.writes += 1
        if isinstance(form, Opaque):
            tensor.memory.trouble = form.reason
        tensor.form, tensor.writes = form, tensor.memory.writes

    def clear(self) -> None:
        for tensor in self._made:
            for name in ("form", "stage", "memory", "writes"):
                del vars(tensor)[name]
            tensor.__class__ = Tensor  # type: ignore[assignment]
        self._made.clear()
        self._counts.clear()
