"""Ways to fill a packed matrix of masks, in memory bounded by the result's size."""

import math

import numpy as np

from surrograph._arrays import Bools, Bytes, Ints

_WORDS = 1 << 15


def can_enumerate(n_players: int, n_samples: int) -> bool:
    return n_players < int(n_samples).bit_length()


def every_mask(n_players: int) -> Bools:
    """All 2**n_players masks, starting with everything kept."""
    codes = np.arange(2**n_players, dtype="<u4").view(np.uint8).reshape(-1, 4)
    return np.unpackbits(codes, axis=1, bitorder="little")[:, :n_players] == 0


def independent_bits(
    n_players: int, n_samples: int, rate: float, rng: np.random.Generator
) -> Bytes:
    """Bits that are each 0 with probability `rate`.

    OR with fair bits takes a probability p to (1 + p) / 2 and AND takes it to p / 2, so walking
    the first eight binary digits of the probability draws 64 players at a time, already packed.
    A thin Poisson process of single bits makes up the remainder.
    """
    rare = min(rate, 1 - rate)
    coarse = int(rare * 256)
    digits = f"{coarse:08b}".rstrip("0")
    intensity = math.log1p(-coarse / 256) - math.log1p(-rare)
    width = (n_players + 7) // 8
    words = np.zeros(-(-n_samples * width // 8), "<u8")
    for start in range(0, len(words), _WORDS):
        part = words[start : start + _WORDS]
        for digit in reversed(digits):
            fair = rng.integers(0, 2**64, len(part), dtype=np.uint64)
            (np.bitwise_or if digit == "1" else np.bitwise_and)(part, fair, out=part)
        size = 64 * len(part)
        hits = rng.integers(0, size, rng.poisson(intensity * size), dtype=np.uint64)
        np.bitwise_or.at(part, hits >> 6, 1 << (hits & 63))
    if rate <= 0.5:
        np.invert(words, out=words)
    bits = words.view(np.uint8)[: n_samples * width].reshape(n_samples, width)
    if n_players % 8:
        bits[:, -1] &= 0xFF ^ (0xFF >> n_players % 8)
    return bits


def counted_bits(n_players: int, kept: Ints, rng: np.random.Generator) -> Bytes:
    """Rows that keep `kept[i]` players, chosen without replacement."""
    if n_players <= 512:
        masks = np.arange(n_players) < kept[:, None]
        return np.packbits(rng.permuted(masks, axis=1, out=masks), axis=1)
    # With many players it pays to draw only the smaller side, a row at a time.
    bits = np.empty((len(kept), (n_players + 7) // 8), np.uint8)
    for row, size in zip(bits, kept, strict=True):
        most = 2 * size > n_players
        mask = np.full(n_players, most)
        fewer = min(size, n_players - size)
        mask[rng.choice(n_players, fewer, replace=False, shuffle=False)] = not most
        row[:] = np.packbits(mask)
    return bits
