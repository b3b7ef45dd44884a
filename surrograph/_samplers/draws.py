"""Ways to fill a packed matrix of masks, in memory bounded by the result's size."""

import numpy as np

from surrograph._arrays import Bools, Bytes, Ints


def can_enumerate(n_players: int, n_samples: int) -> bool:
    return n_players < int(n_samples).bit_length()


def every_mask(n_players: int) -> Bools:
    """All 2**n_players masks, starting with everything kept."""
    codes = np.arange(2**n_players, dtype="<u4").view(np.uint8).reshape(-1, 4)
    return np.unpackbits(codes, axis=1, bitorder="little")[:, :n_players] == 0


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
