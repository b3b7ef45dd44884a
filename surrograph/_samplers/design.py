"""The samples that were drawn, and what inference may assume of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from surrograph._arrays import Bools, Bytes, Floats, Ints, frozen, to_numpy
from surrograph._samplers.bits import count_ones, joined, taken, transposed, trimmed

_PROMISES = ("rate", "exact", "sum_constraint", "exchangeable", "paired", "reweighted")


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
    reweighted
        With `rate`: the rows were drawn at other rates, and `weights` make up for it.

    Notes
    -----
    Unless `exact` or `paired`, the rows must be independent draws.

    Examples
    --------
    >>> sg.Design([[True, False], [True, True]], exchangeable=True)
    Design(2 samples x 2 players, exchangeable=True)
    """

    n_samples: int
    n_players: int
    weights: Floats | None
    rate: float | None
    exact: bool
    sum_constraint: bool
    exchangeable: bool
    paired: bool
    reweighted: bool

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
        reweighted: bool = False,
    ) -> None:
        masks = to_numpy(masks)
        if masks.ndim != 2:
            raise ValueError(f"masks must be samples by players, but has shape {masks.shape}.")
        if masks.dtype != bool and not np.isin(masks, (0, 1)).all():
            raise ValueError("masks must hold only True (kept) and False (removed).")
        vars(self)["bits"] = frozen(np.packbits(masks.astype(bool, copy=False), axis=1))
        n_samples, n_players = masks.shape
        self._fill(
            n_samples,
            n_players,
            weights,
            rate,
            exact,
            sum_constraint,
            exchangeable,
            paired,
            reweighted,
        )

    @classmethod
    def from_bits(
        cls, bits: Bytes, n_players: int, weights: ArrayLike | None = None, **promises: Any
    ) -> Self:
        """A design that takes over `bits`, masks packed as by `np.packbits(masks, axis=1)`.

        Examples
        --------
        >>> sg.Design.from_bits(np.packbits([[1, 0, 1]], axis=1), 3).masks
        array([[ True, False,  True]])
        """
        design = cls.__new__(cls)
        vars(design)["bits"] = _checked(bits, n_players, "player")
        design._fill(len(bits), n_players, weights, **promises)
        return design

    @classmethod
    def from_columns(
        cls, columns: Bytes, n_samples: int, weights: ArrayLike | None = None, **promises: Any
    ) -> Self:
        """A design that takes over `columns`, masks packed as by `np.packbits(masks.T, axis=1)`.

        Examples
        --------
        >>> sg.Design.from_columns(np.packbits([[1], [0], [1]], axis=1), 1).masks
        array([[ True, False,  True]])
        """
        design = cls.__new__(cls)
        vars(design)["columns"] = _checked(columns, n_samples, "sample")
        design._fill(n_samples, len(columns), weights, **promises)
        return design

    def _fill(
        self,
        n_samples: int,
        n_players: int,
        weights: ArrayLike | None,
        rate: float | None = None,
        exact: bool = False,
        sum_constraint: bool = False,
        exchangeable: bool = False,
        paired: bool = False,
        reweighted: bool = False,
    ) -> None:
        if reweighted and (rate is None or weights is None):
            raise ValueError("reweighted needs weights, and the rate= that they stand for.")
        if rate is not None:
            check_rate(rate)
        if rate is not None and sum_constraint:
            raise ValueError(
                "A design has independent removal (rate=) or sum_constraint, not both."
            )
        if weights is not None:
            weights = frozen(np.array(to_numpy(weights), dtype=float))
            if weights.shape != (n_samples,) or not (np.isfinite(weights) & (weights > 0)).all():
                raise ValueError(f"weights must be {n_samples} positive numbers, one per sample.")
        vars(self).update(
            n_samples=int(n_samples),
            n_players=int(n_players),
            weights=weights,
            rate=None if rate is None else float(rate),
            exact=bool(exact),
            sum_constraint=bool(sum_constraint),
            exchangeable=bool(exchangeable),
            paired=bool(paired),
            reweighted=bool(reweighted),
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

    @cached_property
    def bits(self) -> Bytes:
        """`np.packbits(masks, axis=1)`."""
        return frozen(transposed(self.columns, self.n_samples))

    @cached_property
    def columns(self) -> Bytes:
        """`np.packbits(masks.T, axis=1)`."""
        return frozen(transposed(self.bits, self.n_players))

    @property
    def masks(self) -> Bools:
        """All the rows, at a byte per entry. For a large design, read `rows` in pieces."""
        return self.rows(0, self.n_samples)

    def rows(self, start: int, stop: int) -> Bools:
        """The masks of the samples from `start` up to `stop`.

        Examples
        --------
        >>> sg.Design([[True, False], [True, True]]).rows(1, 2)
        array([[ True,  True]])
        """
        bits = self.bits[start:stop]
        if not self.n_players:
            return np.zeros((len(bits), 0), bool)
        return np.unpackbits(bits, axis=1, count=self.n_players).view(bool)

    def sizes(self) -> Ints:
        """How many players each sample keeps.

        Examples
        --------
        >>> sg.Design([[True, False], [True, True]]).sizes().tolist()
        [1, 2]
        """
        return count_ones(self.bits)

    def state(self) -> dict[str, Any]:
        """Arrays and JSON scalars from which `from_state` rebuilds the design.

        Examples
        --------
        >>> sg.Design.from_state(sg.Design([[True, False]]).state()).n_players
        2
        """
        return {key: getattr(self, key) for key in ("bits", "n_players", "weights", *_PROMISES)}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        """The design whose `state` this is.

        Examples
        --------
        >>> sg.Design.from_state(sg.Design([[True, False]]).state()).masks
        array([[ True, False]])
        """
        return cls.from_bits(**state)

    def __repr__(self) -> str:
        promises = "".join(f", {k}={getattr(self, k)}" for k in _PROMISES if getattr(self, k))
        return f"Design({self.n_samples} samples x {self.n_players} players{promises})"


@runtime_checkable
class Sampler(Protocol):
    """Anything that draws a `Design`.

    Examples
    --------
    >>> class Coins:
    ...     def sample(self, n_players, n_samples, rng):
    ...         return sg.Design(rng.random((n_samples, n_players)) < 0.5, rate=0.5)
    >>> len(sg.explain(sum, sg.Graph([[1], [0]]), node=0, sampler=Coins(), n_samples=50).samples)
    50
    """

    def sample(self, n_players: int, n_samples: int, rng: np.random.Generator) -> Design:
        """At most `n_samples` rows over `n_players`, with all randomness taken from `rng`."""
        ...


def check_rate(rate: float) -> None:
    if not isinstance(rate, int | float | np.floating) or not 0 < rate < 1:
        raise ValueError(f"rate is the share of players removed, between 0 and 1; got {rate!r}.")


def _checked(bits: Bytes, count: int, noun: str) -> Bytes:
    if bits.dtype != np.uint8 or bits.shape[1:] != ((count + 7) // 8,):
        raise ValueError(f"{bits.dtype} bits of shape {bits.shape} can't hold n_{noun}s={count}.")
    if count % 8 and (bits[:, -1] & (0xFF >> count % 8)).any():
        raise ValueError(f"The bits after the last {noun} must be zero.")
    return frozen(np.ascontiguousarray(bits))


def _promises(design: Design) -> dict[str, Any]:
    return {key: getattr(design, key) for key in _PROMISES}


def subset(design: Design, rows: Ints | Bools | slice) -> Design:
    """Some of a sampled design's rows."""
    weights = None if design.weights is None else design.weights[rows]
    places = np.arange(design.n_samples)[rows]
    if isinstance(rows, slice) and not (start := rows.indices(design.n_samples)[0]) % 8:
        columns = trimmed(design.columns[:, start // 8 :], len(places))
    else:  # from the columns too, as a hub's design would double if it also kept its rows
        columns = taken(design.columns, places)
    return Design.from_columns(columns, len(places), weights, **_promises(design))


def extended(design: Design, more: Design) -> Design:
    """The rows of two draws, with the promises of the second."""
    weights, promises = None, _promises(more)
    if design.weights is not None and more.weights is not None:
        weights = np.concatenate([design.weights, more.weights])
    columns = joined(design.columns, design.n_samples, more.columns, more.n_samples)
    return Design.from_columns(columns, design.n_samples + more.n_samples, weights, **promises)
