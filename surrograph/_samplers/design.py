"""The samples that were drawn, and what inference may assume of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from surrograph._arrays import Bools, Floats, Ints, frozen, to_numpy

Bytes = NDArray[np.uint8]

_PROMISES = ("rate", "exact", "sum_constraint", "exchangeable", "paired")
# numpy 1.26 has no bitwise_count.
_ONES_IN_BYTE = np.array([byte.bit_count() for byte in range(256)], np.uint8)


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Design:
    """Which players each sample keeps. Immutable, and stored at one bit per entry.

    Parameters
    ----------
    masks
        Samples by players, True for kept.
    weights
        A positive regression weight per sample. Default: all equal.
    rate
        Promises that every player was removed independently with this probability.
    exact
        Promises that the rows, with their weights, are the whole population: no sampling error.
    sum_constraint
        Asks for effects that add up to the output with all players on less that with all off.
        Both of those rows must be in `masks`; their weights are ignored.
    exchangeable
        Promises that, given how many players a row keeps, every choice of them was equally likely.
    paired
        With `sum_constraint`: rows 2i and 2i + 1 are each other's complement and count as one draw.

    Unless `exact` or `paired`, the rows must be independent draws from one distribution.
    """

    bits: Bytes
    """`np.packbits(masks, axis=1)`."""
    n_players: int
    weights: Floats | None
    rate: float | None
    exact: bool
    sum_constraint: bool
    exchangeable: bool
    paired: bool

    def __init__(
        self,
        masks: ArrayLike,
        weights: ArrayLike | None = None,
        *,
        rate: float | None = None,
        exact: bool = False,
        sum_constraint: bool = False,
        exchangeable: bool = False,
        paired: bool = False,
    ) -> None:
        masks = to_numpy(masks)
        if masks.ndim != 2:
            raise ValueError(f"masks must be samples by players, but has shape {masks.shape}.")
        if masks.dtype != bool and not np.isin(masks, (0, 1)).all():
            raise ValueError("masks must hold only True (kept) and False (removed).")
        bits = np.packbits(masks.astype(bool, copy=False), axis=1)
        self._fill(bits, masks.shape[1], weights, rate, exact, sum_constraint, exchangeable, paired)

    @classmethod
    def from_bits(
        cls, bits: Bytes, n_players: int, weights: ArrayLike | None = None, **promises: Any
    ) -> Self:
        """A design that takes over `bits`, masks packed as by `np.packbits(masks, axis=1)`."""
        design = cls.__new__(cls)
        design._fill(bits, n_players, weights, **promises)
        return design

    def _fill(
        self,
        bits: Bytes,
        n_players: int,
        weights: ArrayLike | None,
        rate: float | None = None,
        exact: bool = False,
        sum_constraint: bool = False,
        exchangeable: bool = False,
        paired: bool = False,
    ) -> None:
        if bits.dtype != np.uint8 or bits.shape[1:] != ((n_players + 7) // 8,):
            raise ValueError(f"{bits.dtype} bits of shape {bits.shape} can't hold {n_players=}.")
        if n_players % 8 and (bits[:, -1] & (0xFF >> n_players % 8)).any():
            raise ValueError("The bits after the last player must be zero.")
        if rate is not None:
            check_rate(rate)
        if rate is not None and sum_constraint:
            raise ValueError(
                "A design has independent removal (rate=) or sum_constraint, not both."
            )
        if weights is not None:
            weights = frozen(np.array(to_numpy(weights), dtype=float))
            if weights.shape != (len(bits),) or not (np.isfinite(weights) & (weights > 0)).all():
                raise ValueError(f"weights must be {len(bits)} positive numbers, one per sample.")
        vars(self).update(
            bits=frozen(np.ascontiguousarray(bits)),
            n_players=int(n_players),
            weights=weights,
            rate=None if rate is None else float(rate),
            exact=bool(exact),
            sum_constraint=bool(sum_constraint),
            exchangeable=bool(exchangeable),
            paired=bool(paired),
        )
        if sum_constraint and not np.isin((0, n_players), self.sizes()).all():
            raise ValueError("sum_constraint needs a row with every player on and one with none.")
        if paired and not (sum_constraint and self._in_complements()):
            raise ValueError(
                "paired needs sum_constraint, and each row followed by its complement."
            )

    def _in_complements(self) -> bool:
        everyone = np.packbits(np.ones(self.n_players, bool))
        return np.array_equal(self.bits[::2] ^ everyone, self.bits[1::2])

    @property
    def n_samples(self) -> int:
        return len(self.bits)

    @property
    def masks(self) -> Bools:
        """All the rows, at a byte per entry. For a large design, read `rows` in pieces."""
        return self.rows(0, self.n_samples)

    def rows(self, start: int, stop: int) -> Bools:
        """The masks of the samples from `start` up to `stop`."""
        bits = self.bits[start:stop]
        if not self.n_players:
            return np.zeros((len(bits), 0), bool)
        return np.unpackbits(bits, axis=1, count=self.n_players).view(bool)

    def sizes(self) -> Ints:
        """How many players each sample keeps."""
        return count_ones(self.bits)

    def state(self) -> dict[str, Any]:
        """Arrays and JSON scalars from which `from_state` rebuilds the design."""
        return {key: getattr(self, key) for key in ("bits", "n_players", "weights", *_PROMISES)}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls.from_bits(**state)

    def __repr__(self) -> str:
        promises = "".join(f", {k}={getattr(self, k)}" for k in _PROMISES if getattr(self, k))
        return f"Design({self.n_samples} samples x {self.n_players} players{promises})"


@runtime_checkable
class Sampler(Protocol):
    """Anything that draws a `Design`."""

    def sample(self, n_players: int, n_samples: int, rng: np.random.Generator) -> Design:
        """At most `n_samples` rows over `n_players`, with all randomness taken from `rng`."""
        ...


def count_ones(bits: Bytes) -> Ints:
    """The number of set bits in each row."""
    counts = np.bitwise_count(bits) if hasattr(np, "bitwise_count") else _ONES_IN_BYTE[bits]
    return counts.sum(axis=1, dtype=np.uint32).astype(np.int64)


def check_rate(rate: float) -> None:
    if not isinstance(rate, int | float | np.floating) or not 0 < rate < 1:
        raise ValueError(f"rate is the share of players removed, between 0 and 1; got {rate!r}.")


def subset(design: Design, rows: Ints | Bools | slice) -> Design:
    """Some of a sampled design's rows."""
    weights = None if design.weights is None else design.weights[rows]
    return Design.from_state(design.state() | {"bits": design.bits[rows], "weights": weights})


def extended(design: Design, more: Design) -> Design:
    """The rows of two draws from one sampler."""
    state = design.state() | {"bits": np.concatenate([design.bits, more.bits])}
    if design.weights is not None and more.weights is not None:
        state["weights"] = np.concatenate([design.weights, more.weights])
    return Design.from_state(state)
