"""A page's data as one short string, which templates/scripts/unpack.js reads.

It is JSON, then a line break, then the bytes of the arrays, all compressed and in base 64. Bytes of
equal weight are stored together, so that the constant ones cost nothing.
"""

import base64
import gzip
import json
import zlib
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from surrograph._arrays import Floats, Ints

_LEAST_POWER = -330


def pack(data: Mapping[str, object]) -> str:
    """Arrays are flat. Those of floats keep three significant digits, which the page shows."""
    chunks: list[bytes] = []

    def stored(array: NDArray[np.generic]) -> dict[str, list[int]]:
        is_decimal = array.dtype.kind == "f"
        numbers = _decimal_codes(array.astype(float)) if is_decimal else array.astype(np.int64)
        # Edges are listed in order, and often both ways, so that differences can be smaller.
        by_lag = {lag: _byte_planes(numbers, lag) for lag in ([0] if is_decimal else [0, 1, 2])}
        lag = min(by_lag, key=lambda lag: len(zlib.compress(by_lag[lag], 1)))
        start = sum(map(len, chunks))
        chunks.append(by_lag[lag])
        return {"$": [start, len(array), lag, is_decimal]}

    head = json.dumps(data, separators=(",", ":"), default=stored, allow_nan=False).encode()
    return base64.b64encode(gzip.compress(b"".join([head, b"\n", *chunks]), 6, mtime=0)).decode()


def _decimal_codes(values: Floats) -> Ints:
    """The three digits plus 1,024 times the power of ten, with the sign. 0 is zero, and 1 NaN."""
    codes = np.where(np.isfinite(values), 0, 1)
    has_digits = np.isfinite(values) & (values != 0)
    sizes = []
    for size in np.abs(values[has_digits]).tolist():
        # By way of text, so that they round exactly as in the page's sentences.
        digits, power = f"{size:.2e}".replace(".", "").split("e")
        sizes.append(int(digits) + 1024 * (int(power) - _LEAST_POWER))
    codes[has_digits] = np.sign(values[has_digits]) * sizes
    return codes


def _byte_planes(numbers: Ints, lag: int) -> bytes:
    """Each number less the one `lag` places before it, zigzag-encoded, lowest bytes first."""
    if lag:
        numbers = np.concatenate([numbers[:lag], numbers[lag:] - numbers[:-lag]])
    zigzag = (numbers << 1) ^ (numbers >> 63)  # The sign is the lowest bit.
    return zigzag.astype("<u4").view(np.uint8).reshape(-1, 4).T.tobytes()
