"""Matrices of bits, packed as by `numpy.packbits` along their rows."""

from collections.abc import Iterator

import numpy as np

from surrograph._arrays import Bools, Bytes, Ints

# numpy 1.26 has no bitwise_count.
_ONES_IN_BYTE = np.array([byte.bit_count() for byte in range(256)], np.uint8)
_CACHE = 1 << 17
"""Entries handled at a time: few enough to stay in the processor's cache."""


def pieces(length: int, width: int, entries: int = _CACHE) -> Iterator[slice]:
    """Runs of `length` rows, each with about `entries` entries."""
    step = max(1, entries // max(1, width))
    return (slice(start, start + step) for start in range(0, length, step))


def count_ones(bits: Bytes) -> Ints:
    """The number of set bits in each row."""
    counts = np.bitwise_count(bits) if hasattr(np, "bitwise_count") else _ONES_IN_BYTE[bits]
    return counts.sum(axis=1, dtype=np.uint32).astype(np.int64)


def trimmed(bits: Bytes, count: int) -> Bytes:
    """A copy of each row's first `count` bits, with zeros after them."""
    bits = np.array(bits[:, : (count + 7) // 8])
    if count % 8:
        bits[:, -1] &= 0xFF ^ (0xFF >> count % 8)
    return bits


def joined(first: Bytes, n_first: int, second: Bytes, n_second: int) -> Bytes:
    """Each row's `n_first` bits in `first`, followed by its `n_second` bits in `second`."""
    start, shift = divmod(n_first, 8)
    result = np.zeros((len(first), (n_first + n_second + 7) // 8), np.uint8)
    result[:, : first.shape[1]] = first
    result[:, start : start + second.shape[1]] |= second >> shift if shift else second
    if shift:  # the bits that were pushed out of each byte open the next one
        later = result[:, start + 1 :]
        later |= second[:, : later.shape[1]] << (8 - shift)
    return result


def bits_at(bits: Bytes, places: Ints) -> Bools:
    """Each row's bits at a few `places`, unpacked."""
    return (bits[:, places // 8] >> (7 - places % 8) & 1) == 1


def taken(bits: Bytes, places: Ints) -> Bytes:
    """Each row's bits at `places`."""
    result = np.empty((len(bits), (len(places) + 7) // 8), np.uint8)
    for piece in pieces(len(bits), 8 * bits.shape[1]):
        result[piece] = np.packbits(np.unpackbits(bits[piece], axis=1).take(places, axis=1), axis=1)
    return result


def transposed(bits: Bytes, count: int) -> Bytes:
    """The transpose of rows of `count` bits: each 8 x 8 tile is a word, turned by three swaps."""
    n, width = bits.shape
    tiles = (n + 7) // 8
    result = np.empty((width, 8, tiles), np.uint8)
    for piece in pieces(width, n):
        columns = bits[:, piece].T
        padded = np.zeros((len(columns), 8 * tiles), np.uint8)
        padded[:, :n] = columns
        words = padded.view("<u8")
        for shift, mask in (9, 0x0055005500550055), (18, 0x0000333300003333), (36, 0x0F0F0F0F):
            moved = (words ^ (words >> np.uint64(shift))) & np.uint64(mask)
            words ^= moved | (moved << np.uint64(shift))
        result[piece] = padded.reshape(len(columns), tiles, 8).transpose(0, 2, 1)
    return result.reshape(8 * width, tiles)[:count]
