"""One target's share of a recording, and the running of many targets together."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from math import ceil
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from surrograph.extend import Edits, Shortcut
from surrograph_torch.arrays import Ints
from surrograph_torch.fused.replay.masks import Masks

# As many as keys can tell apart.
_MOST_TARGETS = 128
# A target's samples are padded to the number of another's if that is less work than a new pack.
_PADDING_BYTES = 1 << 20


class Plan(ABC):
    """One target's output as a function of what is deleted. It holds no scratch memory."""

    device: torch.device
    elements: Ints
    """All that has any way to reach the output, sorted."""
    bytes_per_sample: int
    batch_key: Hashable
    """Plans with the same can run together. None is for one that runs alone."""

    @abstractmethod
    def load(self, n_samples: int, memory: float) -> float:
        """The share of one pack that this plan takes."""

    @abstractmethod
    def run(self, plans: Sequence[Self], gates: Masks, memory: float) -> Tensor:
        """For some plans of this one's batch_key: targets x outputs x samples."""


def run_many(items: Sequence[tuple[Shortcut, Edits]], memory: float) -> list[Any]:
    """Each item's outputs, samples x numbers, in about `memory` bytes."""
    plans: list[Plan] = [shortcut.plan for shortcut, _ in items]
    counts, outputs = [len(switches) for _, switches in items], {}
    for pack in _packs(plans, counts, memory):
        members = [plans[i] for i in pack]
        elements = [plan.elements for plan in members]
        gates = Masks.switched([items[i][1] for i in pack], elements, members[0].device)
        for i, rows in zip(pack, _run(members, gates, memory), strict=True):
            outputs[i] = np.ascontiguousarray(rows[:, : counts[i]].T)
    return [outputs[i] for i in range(len(items))]


def run_one(plan: Plan, batch: Edits, memory: float) -> Any:
    gates = Masks.switched([batch], [plan.elements], plan.device)
    return np.ascontiguousarray(_run([plan], gates, memory)[0, :, : len(batch)].T)


def _run(plans: Sequence[Plan], gates: Masks, memory: float) -> Any:
    with torch.inference_mode(), torch.autocast(plans[0].device.type, enabled=False):
        found = plans[0].run(plans, gates, memory)
        return (found if found.is_floating_point() else found.cpu().double()).cpu().numpy()


def _packs(plans: Sequence[Plan], counts: Sequence[int], memory: float) -> Iterator[list[int]]:
    families = defaultdict(list)
    for i in sorted(range(len(plans)), key=lambda i: -counts[i]):
        families[plans[i].batch_key or i].append(i)
    for members in families.values():
        pack: list[int] = []
        load = 0.0
        for i in members:
            most = counts[pack[0] if pack else i]
            padding = (most - counts[i]) * plans[i].bytes_per_sample
            unlike = padding > _PADDING_BYTES * work_per_call(plans[i].device)
            full = load + plans[i].load(most, memory) > 1 or len(pack) == _MOST_TARGETS
            if pack and (unlike or full):
                yield pack
                pack, load, most = [], 0.0, counts[i]
            pack.append(i)
            load += plans[i].load(most, memory)
        yield pack


def work_per_call(device: torch.device) -> int:
    """About how many times more work than a CPU the device does in the time of one call."""
    return 1 if device.type == "cpu" else 100


def slice_size(n_samples: int, most: float) -> int:
    """For slices of about equal size, with at most `most` samples but at least one."""
    if most >= n_samples:
        return max(1, n_samples)
    # Unbatched bytes of gates and whole vectors of numbers, where there is room for them.
    unit = next((unit for unit in (16, 8) if most >= unit), 1)
    count = ceil(n_samples / max(1, most // unit * unit))
    return min(n_samples, ceil(n_samples / count / unit) * unit)
