"""Which nodes have the same neighbourhood, across the samples and the graphs of a batch.

This is colour refinement, as in the Weisfeiler-Leman test. After each round of messages, a node is
known by a sum of random 64-bit numbers: one for what it was, and one for each message that it gets.
Two different neighbourhoods get the same sum with a chance of about 1 in 10^17.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from surrograph_torch.fused.ir.maps import Map
from surrograph_torch.fused.ir.spaces import Space
from surrograph_torch.fused.replay.pooled.batch import GraphBatch

_MIXER = -0x61C8864680B583EB  # 2^64 over the golden ratio, as a signed number


@dataclass(eq=False)
class RowSamples:
    """Some pairs of a row and a sample."""

    rows: Tensor
    samples: Tensor
    known: dict[Any, Any] = field(default_factory=dict)
    """What has been worked out for them."""

    @classmethod
    def of(cls, alive: Tensor) -> "RowSamples":
        """The entries that are set in `alive`, rows x samples, sample by sample."""
        places = where(alive.T.reshape(-1))
        samples = places.div(max(1, alive.shape[0]), rounding_mode="trunc")
        return cls(places.sub_(samples, alpha=alive.shape[0]), samples)

    def pick(self, places: Tensor) -> "RowSamples":
        return RowSamples(self.rows.gather(0, places), self.samples.gather(0, places))

    def read(self, grid: Tensor) -> Tensor:
        """The entries of `grid`, which is rows x samples."""
        flat = torch.add(self.samples, self.rows, alpha=grid.shape[1])
        return grid.view(-1).gather(0, flat)


@dataclass(eq=False)
class Classes:
    """Equivalence classes: a row and sample to stand for each, and every row's in a `grid`."""

    entries: RowSamples
    grid: Tensor

    @classmethod
    def by(cls, keys: Tensor) -> "Classes":
        firsts, numbers = grouped(keys.view(-1))
        rows = firsts.div(keys.shape[1], rounding_mode="trunc")
        return cls(
            RowSamples(rows, firsts.sub_(rows, alpha=keys.shape[1])), numbers.view(keys.shape)
        )

    @classmethod
    def each(cls, alive: Tensor) -> "Classes":
        """Every row that is there, sample by sample."""
        entries = RowSamples.of(alive)
        numbers = torch.arange(entries.rows.shape[0], device=alive.device)
        grid = numbers.new_zeros(alive.shape)
        return cls(entries, grid.index_put_((entries.rows, entries.samples), numbers))


class Refinement:
    """For some samples, where `alive[space]` is rows x samples."""

    def __init__(self, graphs: GraphBatch, alive: Mapping[Any, Tensor]) -> None:
        self._graphs, self._alive = graphs, alive
        self._salts: dict[Map, Tensor] = {}

    def after(
        self,
        space: Space,
        before: Mapping[Space, Classes | None],
        arrivals: Mapping[Map, Sequence[Map]],
    ) -> Classes:
        """The classes of `space` after a round in which messages arrive by the keys of `arrivals`.

        A message depends on the rows that its other maps lead to. None stands for the colours.
        """
        graphs = self._graphs
        tokens = {sender: self._tokens(sender, classes) for sender, classes in before.items()}
        keys = tokens[space].expand(self._alive[space].shape)
        keys = keys.clone(memory_format=torch.contiguous_format)
        for along, others in arrivals.items():
            if along not in self._salts:
                self._salts[along] = self._tokens(along.source) * self._alive[along.source]
            terms = self._salts[along]
            for place, other in enumerate(others):
                of_end = tokens[other.target]
                if place:  # two ends need tokens of their own, or they could change places
                    of_end = self._tokens(other.target, before[other.target])
                sent = of_end.index_select(0, graphs.map(other))
                terms = sent.mul_(terms) if sent.shape == terms.shape else sent * terms
            keys.index_add_(0, graphs.map(along), terms)
        return Classes.by(keys)

    def _tokens(self, space: Space, classes: Classes | None = None) -> Tensor:
        """A new random number for each class, or with none for each colour."""
        grid = self._graphs.colours(space)[:, None] if classes is None else classes.grid
        drawn = self._graphs.draw(len(grid) if classes is None else len(classes.entries.rows))
        return drawn.gather(0, grid.view(-1)).view(grid.shape)


def where(mask: Tensor) -> Tensor:
    """The places that are set in a vector."""
    if mask.device.type == "cpu":  # numpy does it several times faster
        return torch.from_numpy(mask.numpy().nonzero()[0])
    return mask.nonzero().view(-1)


def grouped(keys: Tensor, repeats: int = 8) -> tuple[Tensor, Tensor]:
    """A place of each distinct key, and for each key the number of that place among them.

    As `torch.unique`, but by hashing, which is several times faster than sorting. It takes the last
    bits of the keys to be well mixed, and each key to come `repeats` times, or needs more rounds.
    """
    size = 1 << max(12, (keys.shape[0] // repeats).bit_length())
    slots, places = keys & (size - 1), torch.arange(keys.shape[0], device=keys.device)
    table = keys.new_full((size,), -1).scatter_(0, slots, places)
    taken = where(table >= 0)
    firsts = table.gather(0, taken)
    numbers = table.scatter_(0, taken, places[: taken.shape[0]]).gather(0, slots)
    lost = where(keys.gather(0, firsts).gather(0, numbers) != keys)
    if not lost.shape[0]:
        return firsts, numbers
    # Another key has taken their slot.
    mixed = keys.gather(0, lost).mul_(_MIXER)
    more, among_more = grouped(mixed ^ ((mixed >> 32) & 0xFFFFFFFF), repeats=1)
    numbers.scatter_(0, lost, among_more.add_(firsts.shape[0]))
    return torch.cat([firsts, lost.gather(0, more)]), numbers
