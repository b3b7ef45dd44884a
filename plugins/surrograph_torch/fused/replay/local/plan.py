"""Plans for a node or a link, which compute only what reaches it."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from surrograph_torch.arrays import Ints
from surrograph_torch.fused.ir.depths import Depths
from surrograph_torch.fused.ir.maps import Pool
from surrograph_torch.fused.ir.spaces import EDGE, KINDS, ROW_BITS
from surrograph_torch.fused.ir.values import Reduce, Value, ancestry, varying
from surrograph_torch.fused.replay.local.compiler import CompiledTargets
from surrograph_torch.fused.replay.local.receptive_field import ReceptiveField
from surrograph_torch.fused.replay.local.settling import settled
from surrograph_torch.fused.replay.local.tape import SOURCE
from surrograph_torch.fused.replay.masks import DELETED, Masks
from surrograph_torch.fused.replay.plans import Plan, slice_size
from surrograph_torch.fused.rewriting.rewrites import exact_form, finite_form, in_place_form

# On a CPU, samples go through in slices of about this size. Smaller ones take more calls, and
# larger ones more than the allocator reuses. Fewer samples than the floor leave vector units idle.
_SLICE_BYTES = 16 << 20
_SLICE_FLOOR = 64
# Targets are batched together while a slice still holds this many samples.
_BATCHED_SLICE = 256
# With less work than this to save on each sample, finding what is settled costs more than it saves.
_SETTLING_BYTES = 4 << 10


class _Compiled(NamedTuple):
    targets: CompiledTargets
    settled_totals: list[Tensor]


class LocalProgram:
    """A model's forward on one graph, ready to be replayed for any target."""

    def __init__(self, output: Value) -> None:
        values = ancestry(output)
        self.is_graph_wide = any(isinstance(x, Reduce) and isinstance(x.map, Pool) for x in values)
        """Whether it pools over all nodes or edges, which then all reach each target."""
        self.steps = max(1, int(Depths(values, deletions=False).of[output]))
        self.output = exact_form(output, pooled=False)
        self.reach = ReceptiveField(varying(self.output))
        self._fast = varying(in_place_form(finite_form(self.output)))
        self._last: dict[bool, tuple[Hashable, _Compiled]] = {}

    @cached_property
    def _exact(self) -> list[Value]:
        return varying(in_place_form(self.output))

    def compile(
        self, rows: tuple[int, ...], masks: Masks, n_samples: int, selects: bool, settles: bool
    ) -> _Compiled:
        """That of a lone target is kept until the next, as a search asks about it many times.

        If it `settles`, it is for one target, and serves only masks with this layout.
        """
        key = rows, masks.layout if settles else None
        if (last := self._last.get(selects)) and last[0] == key:
            return last[1]
        steps = self._exact if selects else self._fast
        values, totals = settled(steps, rows[0], masks, selects) if settles else (steps, [])
        targets = (np.arange(len(rows)) << ROW_BITS) + rows
        compiled = _Compiled(
            CompiledTargets(values, targets, masks.keys, n_samples, selects), totals
        )
        if len(rows) == 1:
            self._last[selects] = key, compiled
        return compiled


class LocalPlan(Plan):
    """For the output's `row`."""

    def __init__(self, program: LocalProgram, row: int) -> None:
        self._program, self._row = program, row
        output = program.output
        self.device = output.space.device
        reach = program.reach.of(row)
        self.elements, self._fixed_bytes = reach.elements, reach.fixed_bytes
        self.bytes_per_sample = reach.bytes_per_sample
        self._output_bytes = 2 * output.width * output.dtype.itemsize
        # Features are the same for all rows only within one target.
        self.batch_key = None if program.reach.has_features else program

    @property
    def edges(self) -> Ints:
        """The sorted edges that have any way to reach the output."""
        return self.elements[self.elements % KINDS == EDGE] // KINDS

    @property
    def least_bytes(self) -> int:
        """What it takes to run at all, as a slice has at least eight samples."""
        return self._fixed_bytes + 8 * self.bytes_per_sample

    def load(self, n_samples: int, memory: float) -> float:
        held = self._fixed_bytes + n_samples * (self._output_bytes + len(self.elements) / 8)
        in_a_slice = min(n_samples, _BATCHED_SLICE) * self.bytes_per_sample
        return max(4 * held / memory, in_a_slice / self._room(memory))

    def _room(self, memory: float) -> float:
        return min(memory / 2, _SLICE_BYTES) if self.device.type == "cpu" else memory / 2

    def run(self, plans: Sequence[Self], masks: Masks, memory: float) -> Tensor:
        rows = tuple(plan._row for plan in plans)
        in_a_slice = self._room(memory) / sum(plan.bytes_per_sample for plan in plans)
        n_samples = min(_BATCHED_SLICE if len(plans) == 1 else masks.n_samples + 8, in_a_slice + 8)
        settles = len(plans) == 1 and self._held_bytes(masks) > _SETTLING_BYTES
        for selects in (False, True):
            compiled = self._program.compile(rows, masks, int(n_samples), selects, settles)
            out, totals = self._replay(compiled.targets, len(plans), masks, memory)
            totals += compiled.settled_totals
            # Not so if a deleted message is infinite, or a score too large for its exponential.
            if not totals or torch.stack(totals).sum().isfinite():
                break
        return out

    def _held_bytes(self, masks: Masks) -> float:
        """About how much of a sample's work is on elements that no sample deletes."""
        is_held = masks.rows[: len(self.elements)] <= DELETED
        return self.bytes_per_sample * np.count_nonzero(is_held) / max(1, len(is_held))

    def _replay(
        self, compiled: CompiledTargets, n_targets: int, masks: Masks, memory: float
    ) -> tuple[Tensor, list[Tensor]]:
        output, n_samples = self._program.output, 8 * masks.bits.shape[1]
        peak, bound = compiled.tape.peak + masks.bits.shape[0] / 8, compiled.bound(masks)
        most = min(max(_SLICE_FLOOR, self._room(memory) / peak), memory / 2 / peak)
        shape = (n_targets, output.width, n_samples)
        out, totals = torch.empty(shape, dtype=output.dtype, device=self.device), []
        size = slice_size(n_samples, max(8, most))
        for start in range(0, n_samples, size):
            stop = min(start + size, n_samples)
            rows, *sums = compiled.tape.run(bound | {SOURCE: masks.bits[:, start // 8 : stop // 8]})
            out[..., start:stop] = rows.reshape(n_targets, output.width, -1)
            totals += sums
        return out, totals
