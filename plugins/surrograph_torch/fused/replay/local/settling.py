"""Leaving out of a replay the messages that no sample changes.

Where the players are a small part of all that reaches a target, most messages are the same in every
sample. These are settled: each aggregation of them is worked out once. The replay resumes it with
the live messages, which some sample deletes or changes.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from torch import Tensor

from surrograph_torch.arrays import Bools, Ints, distinct
from surrograph_torch.fused.ir.maps import Restricted
from surrograph_torch.fused.ir.values import Concat, Gather, Kept, Reduce, Value, varying
from surrograph_torch.fused.replay.local.compiler import CompiledTargets, Resumed
from surrograph_torch.fused.replay.local.tape import SOURCE
from surrograph_torch.fused.replay.masks import DELETED, KEPT, Masks


class Settled(NamedTuple):
    values: list[Value]
    """Those that are left to replay, operands first."""
    totals: list[Tensor]
    """Of the sums that were worked out once, as a tape gives them."""


class _Reading(NamedTuple):
    """Each of `rows` reads the operand's row at the same place in `operand_rows`."""

    rows: Ints
    operand: Value
    operand_rows: Ints


def settled(values: Sequence[Value], row: int, masks: Masks, selects: bool) -> Settled:
    """For the output's `row`, and any samples with the layout of `masks`."""
    needed = _needed_rows(values, row)
    changing: dict[Value, Ints] = {}
    rewritten: dict[Value, Value] = {}
    totals: list[Tensor] = []
    for value in values:
        rows = needed[value]
        rewritten[value] = step = value.on(*[rewritten.get(x, x) for x in value.operands])
        if not isinstance(step, Reduce):
            changing[step] = _changing_rows(step, rows, changing)
            continue
        messages = step.map.preimage(rows)
        is_live = _live(step, messages, changing, masks)
        rescaled = [np.intersect1d(rows, changing[x]) for x in step.scales if x.varies]
        changing[step] = distinct(np.concatenate([step.map(messages[is_live]), *rescaled]))
        if not is_live.all():
            resumed, sums = _resumed(step, rows, messages, is_live, masks, selects)
            rewritten[value], changing[resumed] = resumed, changing[step]
            totals += sums
    return Settled(varying(rewritten[values[-1]]), totals)


def _needed_rows(values: Sequence[Value], row: int) -> dict[Value, Ints]:
    """For each value, the sorted rows that reach the output's `row`."""
    asked: defaultdict[Value, list[Ints]] = defaultdict(list, {values[-1]: [np.array([row])]})
    needed = {}
    for value in reversed(values):
        needed[value] = distinct(np.concatenate(asked.pop(value)))
        for reading in _readings(value, needed[value]):
            asked[reading.operand].append(reading.operand_rows)
    return needed


def _readings(value: Value, rows: Ints) -> Iterator[_Reading]:
    """What these rows read of the operands that vary."""
    pairs = [(rows, rows)] * len(value.operands)
    if isinstance(value, Gather):
        pairs = [(rows, value.map(rows))]
    elif isinstance(value, Concat):
        pairs = [(rows[inside], part_rows) for inside, part_rows in value.space.split(rows)]
    elif isinstance(value, Reduce):
        messages = value.map.preimage(rows)
        pairs[: len(value.factors)] = [(value.map(messages), messages)] * len(value.factors)
    for operand, (own_rows, operand_rows) in zip(value.operands, pairs, strict=True):
        if operand.varies:
            yield _Reading(own_rows, operand, operand_rows)


def _changing_rows(value: Value, rows: Ints, changing: dict[Value, Ints]) -> Ints:
    """Those of the rows that read a row that changes."""
    if isinstance(value, Kept):
        return rows
    changed = [
        reading.rows[np.isin(reading.operand_rows, changing[reading.operand])]
        for reading in _readings(value, rows)
    ]
    return distinct(np.concatenate(changed))


def _mask_rows(value: Reduce, messages: Ints, masks: Masks) -> Ints:
    """`KEPT`, `DELETED`, or a greater number for a message that some samples delete."""
    return masks.of(value.map.source.elements(messages))


def _live(value: Reduce, messages: Ints, changing: dict[Value, Ints], masks: Masks) -> Bools:
    """Which of the messages must be replayed."""
    is_live = _mask_rows(value, messages, masks) > DELETED
    for factor in value.factors:
        if factor.varies:
            is_live |= np.isin(messages, changing[factor])
    return is_live


def _resumed(
    value: Reduce, rows: Ints, messages: Ints, is_live: Bools, masks: Masks, selects: bool
) -> tuple[Resumed, list[Tensor]]:
    """With the messages that are not live worked out, and the totals of that work."""
    live, others = messages[is_live], messages[~is_live]
    unscaled = replace(value, shape=value.message_shape, operands=value.factors, n_scales=0)
    of_others = replace(unscaled, map=Restricted.of(value.map, others))
    compiled = CompiledTargets(varying(of_others), rows, masks.keys, 8, selects)
    # They are the same in all samples, so the first of one byte's samples stands for all.
    start, *totals = compiled.tape.run(compiled.bound(masks) | {SOURCE: masks.bits[:, :1]})
    present = others[_mask_rows(value, others, masks) == KEPT]
    resumed = Resumed(
        value.space,
        value.shape,
        value.dtype,
        Restricted.of(value.map, live),
        value.how,
        value.n_scales,
        operands=value.operands,
        rows=rows,
        start=start[..., :1].clone(),
        has_begun=np.isin(rows, value.map(present)),
    )
    return resumed, totals
