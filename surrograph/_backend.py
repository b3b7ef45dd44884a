"""Where the arrays live. This is the reference, in numpy; a plugin brings its device's own."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from surrograph._arrays import Bools, Bytes, Floats, Ints

DIGITS = 12
"""A rate is drawn to this many binary digits."""
_FURTHER_DIGITS = 20
"""One near 0 or 1 gets up to so many more, which keeps it right to a thousandth of itself."""

# SplitMix64 (Steele, Lea and Flood 2014), in the signed words that every device has.
_STEP, _FIRST, _SECOND = (
    word - 2**64 for word in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
)
# What is added to the generator's state for each digit of a rate, from the last.
_OFFSETS = np.append(np.arange(1, _FURTHER_DIGITS + 1) * _FIRST, np.arange(DIGITS) * _STEP)


class Draw(NamedTuple):
    """`n_samples` of a switch for each of `keys`, each off with its rate."""

    keys: Ints
    rates: float | Floats
    n_samples: int


class Backend:
    """Draws masks and does the sums over samples, for many targets at a time.

    A subclass for another device sets `xp`, its module of array functions, and overrides the
    methods from `array` on. Its masks are then the very same, and its sums differ by rounding.

    Examples
    --------
    >>> import numpy as np
    >>> from surrograph.extend import Backend
    >>> Backend().masked_sums(np.packbits([[1, 0, 1]], axis=1), np.array([1.0, 2.0, 4.0]))
    array([5.])
    """

    xp: Any = np
    single: Any = np.float32
    """The type for sums that need only seven digits."""
    entries = 1 << 18
    """How many numbers to work on at a time: here, what stays in the processor's cache."""

    def draw(self, draws: Sequence[Draw]) -> list[Any]:
        """For each draw, a row of packed bits per switch, in whole bytes, 1 for on.

        A bit depends on its key, its rate and its sample's number, and on nothing else.
        """
        alike = defaultdict(list)
        for place, draw in enumerate(draws):
            alike[None if np.ndim(draw.rates) else draw.rates].append(place)
        drawn: list[Any] = [None] * len(draws)
        for rate, places in alike.items():
            states = [self._states(draws[place]) for place in places]
            if rate is None:
                each = zip(places, states, strict=True)
                rates = np.concatenate([np.repeat(draws[i].rates, s.shape[1]) for i, s in each])
            words = self.xp.concatenate([state.reshape(-1) for state in states])
            for at in range(0, len(words), step := self.entries // 64):
                part = slice(at, at + step)
                words[part] = self._kept(words[part], rates[part] if rate is None else rate)
            start = 0
            for place, (rows, width) in zip(places, (s.shape for s in states), strict=True):
                bits = words[start : start + rows * width].view(self.xp.uint8)
                drawn[place] = bits.reshape(rows, 8 * width)[:, : (draws[place].n_samples + 7) // 8]
                start += rows * width
        return drawn

    def masked_sums(self, bits: Bytes, values: Floats) -> Floats:
        """For each packed row, the sum of the rows of `values` where it is 1, to seven digits."""
        size = np.abs(values).max() or 1.0
        right = self.cast(self.array(values / size), self.single)
        step = max(1, self.entries // 2 // len(values))
        sums = [
            self.cast(self.unpack(self.array(bits[at : at + step]), len(values)), self.single)
            @ right
            for at in range(0, max(1, len(bits)), step)
        ]
        return self.host(self.xp.concatenate(sums)) * np.float64(size)

    def scramble(self, words: Any) -> Any:
        """Each 64-bit word as an unrelated one, in place."""
        for shift, factor in (30, _FIRST), (27, _SECOND):
            words ^= self.shifted(words, shift)
            words *= factor
        words ^= self.shifted(words, 31)
        return words

    def _states(self, draw: Draw) -> Any:
        """The generator's state for each switch and each run of 64 samples."""
        counters = np.arange((draw.n_samples + 63) // 64) * DIGITS * _STEP
        return self.array(draw.keys)[:, None] + self.array(counters)

    def _kept(self, states: Any, rates: float | Floats) -> Any:
        """Words whose bits are each 0 with its rate.

        OR with fair bits takes a chance p to (1 + p) / 2 and AND takes it to p / 2, so walking up
        the rate's binary digits draws 64 samples at a time, already packed.
        """
        rarer = np.minimum(rates, np.subtract(1, rates)).clip(2.0**-DIGITS / 2**_FURTHER_DIGITS)
        further = (np.ceil(-np.log2(rarer)) - 3).clip(0, _FURTHER_DIGITS).astype(np.int64)
        levels = np.round(rates * 2.0 ** (DIGITS + further)).astype(np.int64)
        levels <<= _FURTHER_DIGITS - further
        used = int(np.bitwise_or.reduce(levels, axis=None))
        digits = [digit for digit in range(len(_OFFSETS)) if used % (2 << digit)]
        coins = self.scramble(states + self.array(_OFFSETS[digits, None]))
        gone = states & 0
        for digit, fair in zip(digits, coins, strict=True):
            ones = levels >> digit & 1
            if np.ndim(ones):
                gone = (gone & fair) | (self.array(-ones) & (gone | fair))
            else:
                gone = gone | fair if ones else gone & fair
        return ~gone

    def array(self, values: Any) -> Any:
        """A numpy array, on the device."""
        return values

    def host(self, values: Any) -> Any:
        """An array of the device's, in numpy."""
        return values

    def cast(self, values: Any, dtype: Any) -> Any:
        """`values` as one of `xp`'s types, copied only if need be."""
        return values.astype(dtype, copy=False)

    def shifted(self, words: Any, bits: int) -> Any:
        """64-bit words shifted to the right, with zeros coming in."""
        return (words.view(np.uint64) >> np.uint64(bits)).view(np.int64)

    def unpack(self, bits: Any, count: int) -> Any:
        """The first `count` bits along the last axis, as bytes."""
        return np.unpackbits(bits, axis=-1, count=count)

    def invert(self, matrices: Any) -> tuple[Any, Bools]:
        """The inverses of symmetric matrices, and which are too near singular to have one."""
        inverses, singular = np.zeros_like(matrices), np.zeros(len(matrices), dtype=bool)
        for at, matrix in enumerate(matrices):
            factor, failed = lapack.dpotrf(matrix, lower=True)
            singular[at] = failed or (factor.diagonal() ** 2 < 1e-10 * matrix.diagonal()).any()
            if not singular[at]:
                root = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
                inverses[at] = root.T @ root
        return inverses, singular


NUMPY = Backend()


def keys_from(*parts: Any) -> Ints:
    """A key for each combination of whole numbers, which may be arrays."""
    keys = np.zeros(1, dtype=np.int64)
    for part in parts:
        keys = NUMPY.scramble(keys + _STEP + part)
    return keys
