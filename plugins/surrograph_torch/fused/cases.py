"""Which nodes have the same neighbourhood, across the samples and the graphs of a pack.

This is colour refinement, as in the Weisfeiler-Leman test. After each round of messages, a node is
known by a sum of random 64-bit numbers: one for what it was, and one for each message that it gets.
Two different neighbourhoods get the same sum with a chance of about 1 in 10^17.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from surrograph.extend import Ints

from .spaces import Map, Space
from .values import Value, on_device

_MIXER = -0x61C8864680B583EB  # 2^64 over the golden ratio, as a signed number


class Graphs:
    """Several graphs laid side by side.

    Rows with the same `colours` are the same in every fixed value. `origins` says for each row of a
    union which part it comes from, and its number there.
    """

    def __init__(
        self,
        tables: Mapping[Value, Tensor],
        maps: Mapping[Map, Ints],
        colours: Mapping[Space, Ints],
        origins: Mapping[Any, tuple[Ints, Ints]],
        device: torch.device,
    ) -> None:
        self.tables, self.device = tables, device
        self.maps = {along: on_device(rows, device) for along, rows in maps.items()}
        self.colours = {space: on_device(rows, device) for space, rows in colours.items()}
        self.origins = {
            x: [on_device(rows, device) for rows in both] for x, both in origins.items()
        }
        self._maps, self._colours = maps, colours
        self._random = np.random.default_rng(0)

    def inboxes(self, along: Map) -> list[Tensor]:
        """The messages sorted by receiver, where each receiver's begin, and how many they are."""
        degrees = np.bincount(self._maps[along], minlength=len(self._colours[along.target]))
        found = self._maps[along].argsort(kind="stable"), degrees.cumsum() - degrees, degrees
        return [on_device(rows, self.device) for rows in found]

    def draw(self, count: int) -> Tensor:
        """Odd random numbers, whose products lose no bits."""
        return on_device(
            self._random.bit_generator.random_raw(count).view(np.int64) | 1, self.device
        )

    def tokens(self, space: Space) -> Tensor:
        """Rows x 1: a new random number for each colour."""
        return self.draw(len(self._colours[space])).index_select(0, self.colours[space])[:, None]


@dataclass(eq=False)
class Frame:
    """Some pairs of a row and a sample."""

    rows: Tensor
    samples: Tensor
    known: dict[Any, Any] = field(default_factory=dict)
    """What has been worked out for them."""

    def pick(self, places: Tensor) -> "Frame":
        return Frame(self.rows.index_select(0, places), self.samples.index_select(0, places))

    def read(self, grid: Tensor) -> Tensor:
        """The entries of `grid`, which is rows x samples."""
        flat = torch.add(self.samples, self.rows, alpha=grid.shape[1])
        return grid.view(-1).index_select(0, flat)


@dataclass(eq=False)
class Cases:
    """One row and sample to stand for each distinct neighbourhood, and which stands for each."""

    frame: Frame
    grid: Tensor

    @classmethod
    def by(cls, keys: Tensor) -> "Cases":
        firsts, numbers = grouped(keys.view(-1))
        rows = firsts.div(keys.shape[1], rounding_mode="floor")
        return cls(Frame(rows, firsts - rows * keys.shape[1]), numbers.view(keys.shape))

    @classmethod
    def each(cls, alive: Tensor) -> "Cases":
        """Every row that is there, in every sample."""
        rows, samples = alive.nonzero().T.contiguous()
        return cls(Frame(rows, samples), alive.view(-1).cumsum(0).sub_(1).view(alive.shape))


def refined(
    graphs: Graphs,
    alive: Mapping[Any, Tensor],
    space: Space,
    before: Mapping[Space, Cases | None],
    arrivals: Mapping[Map, Sequence[Map]],
) -> Cases:
    """The cases of `space` after a round in which messages arrive by the keys of `arrivals`.

    Each message depends on the rows that its other maps lead to. None stands for the colours.
    """

    def tokens(of: Space) -> Tensor:
        if (cases := before[of]) is None:
            return graphs.tokens(of)
        drawn = graphs.draw(len(cases.frame.rows))
        return drawn.index_select(0, cases.grid.view(-1)).view(cases.grid.shape)

    keys = tokens(space).expand(alive[space].shape).contiguous()
    for along, others in arrivals.items():
        terms = graphs.tokens(along.source)
        for other in others:
            terms = tokens(other.target).index_select(0, graphs.maps[other]).mul_(terms)
        keys.index_add_(0, graphs.maps[along], terms * alive[along.source])
    return Cases.by(keys)


def grouped(keys: Tensor) -> tuple[Tensor, Tensor]:
    """A place of each distinct key, and for each key the number of that place among them.

    As `torch.unique`, but by hashing, which is several times faster than sorting.
    """
    places = torch.arange(len(keys), device=keys.device)
    leaders = _leaders(keys, places)
    firsts = (leaders == places).nonzero().view(-1)
    numbers = torch.empty_like(places).scatter_(0, firsts, places[: len(firsts)])
    return firsts, numbers.index_select(0, leaders)


def _leaders(keys: Tensor, places: Tensor) -> Tensor:
    """For each key, the one place that stands for all that hold it."""
    bits = max(12, len(keys).bit_length())
    keys = keys * _MIXER
    slots = (keys >> (64 - bits)).bitwise_and_((1 << bits) - 1)
    leaders = keys.new_empty(1 << bits).scatter_(0, slots, places).index_select(0, slots)
    lost = (keys.index_select(0, leaders) != keys).nonzero().view(-1)
    if len(lost):  # another key has taken their slot
        again = _leaders(keys.index_select(0, lost), places[: len(lost)])
        leaders.scatter_(0, lost, lost.index_select(0, again))
    return leaders
