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
from surrograph_torch.fused.replay.masks import Layout, Masks

# As many as keys can tell apart.
_MOST_TARGETS = 128
# A target's samples are padded to the number of another's if that is less work than a new batch.
_PADDING_BYTES = 1 << 20


class Plan(ABC):
    """One target's output as a function of what is deleted. It holds no scratch memory."""

    device: torch.device
    elements: Ints
    """All that has any way to reach the output, sorted."""
    bytes_per_sample: int
    batch_key: Hashable
    """Plans with the same can run together. None is for one that runs alone."""
    layout: Layout | None = None
    """That of its last run alone. A hub's samples come in many runs, and so do a search's."""

    @abstractmethod
    def load(self, n_samples: int, memory: float) -> float:
        """The share of one batch that this plan takes."""

    @abstractmethod
    def run(self, plans: Sequence[Self], masks: Masks, memory: float) -> Tensor:
        """For some plans that have this one's `batch_key`: targets x outputs x samples."""


def run_many(items: Sequence[tuple[Shortcut, Edits]], memory: float) -> list[Any]:
    """Each item's outputs, samples x numbers, in about `memory` bytes."""
    plans: list[Plan] = [shortcut.plan for shortcut, _ in items]
    counts, outputs = [len(switches) for _, switches in items], {}
    for batch in _batches(plans, counts, memory):
        members = [plans[i] for i in batch]
        answers = _run(members, [items[i][1] for i in batch], memory)
        for i, rows in zip(batch, answers, strict=True):
            outputs[i] = np.ascontiguousarray(rows[:, : counts[i]].T)
    return [outputs[i] for i in range(len(items))]


def run_one(plan: Plan, batch: Edits, memory: float) -> Any:
    return np.ascontiguousarray(_run([plan], [batch], memory)[0, :, : len(batch)].T)


def _layout(plans: Sequence[Plan], batches: Sequence[Edits]) -> Layout:
    plan, *others = plans
    if others:
        return Layout(batches, [each.elements for each in plans])
    if plan.layout is None or plan.layout.wirings[0] is not batches[0].wiring:
        plan.layout = Layout(batches, [plan.elements])
    return plan.layout


def _run(plans: Sequence[Plan], batches: Sequence[Edits], memory: float) -> Any:
    masks = Masks(_layout(plans, batches), batches, plans[0].device)
    with torch.inference_mode(), torch.autocast(plans[0].device.type, enabled=False):
        outputs = plans[0].run(plans, masks, memory)
        return (outputs if outputs.is_floating_point() else outputs.cpu().double()).cpu().numpy()


def _batches(plans: Sequence[Plan], counts: Sequence[int], memory: float) -> Iterator[list[int]]:
    families = defaultdict(list)
    for i in sorted(range(len(plans)), key=lambda i: -counts[i]):
        families[plans[i].batch_key or i].append(i)
    for members in families.values():
        batch: list[int] = []
        load = 0.0
        for i in members:
            most = counts[batch[0] if batch else i]
            padding = (most - counts[i]) * plans[i].bytes_per_sample
            unlike = padding > _PADDING_BYTES * work_per_call(plans[i].device)
            full = load + plans[i].load(most, memory) > 1 or len(batch) == _MOST_TARGETS
            if batch and (unlike or full):
                yield batch
                batch, load, most = [], 0.0, counts[i]
            batch.append(i)
            load += plans[i].load(most, memory)
        yield batch


def work_per_call(device: torch.device) -> int:
    """About how many times more work than a CPU the device does in the time of one call."""
    return 1 if device.type == "cpu" else 100


def slice_size(n_samples: int, most: float) -> int:
    """For slices of about equal size, with at most `most` samples but at least one."""
    if most >= n_samples:
        return max(1, n_samples)
    # Whole bytes of masks and whole vectors of numbers, where there is room for them.
    unit = next((unit for unit in (16, 8) if most >= unit), 1)
    count = ceil(n_samples / max(1, most // unit * unit))
    return min(n_samples, ceil(n_samples / count / unit) * unit)
