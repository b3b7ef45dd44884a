"""A page's data as one short string, which templates/scripts/unpack.js reads.

It is JSON, then a line break, then the bytes of the arrays, all compressed and in base 64. Bytes of
equal weight are stored together, so that the constant ones cost nothing.
"""

import base64
import gzip
import json
import zlib
from typing import Any

import numpy as np

from surrograph._arrays import Floats, Ints

_LEAST_POWER = -330


def pack(data: Any) -> str:
    """Arrays are flat. Those of floats keep three significant digits, which the page shows."""
    chunks: list[bytes] = []

    def stored(array: Any) -> dict[str, Any]:
        decimal = array.dtype.kind == "f"
        numbers = _decimal(array) if decimal else array.astype(np.int64)
        # Edges are listed in order, and often both ways, so that differences can be smaller.
        options = {lag: _planes(numbers, lag) for lag in ([0] if decimal else [0, 1, 2])}
        lag = min(options, key=lambda lag: len(zlib.compress(options[lag], 1)))
        chunks.append(options[lag])
        return {"$": [sum(map(len, chunks[:-1])), len(array), lag, decimal]}

    head = json.dumps(data, separators=(",", ":"), default=stored, allow_nan=False).encode()
    return base64.b64encode(gzip.compress(b"".join([head, b"\n", *chunks]), 6, mtime=0)).decode()


def _decimal(values: Floats) -> Ints:
    """The three digits plus 1,024 times the power of ten, with the sign. 0 is zero, and 1 NaN."""
    codes = np.where(np.isfinite(values), 0, 1)
    plain = np.isfinite(values) & (values != 0)
    # As text, so that they round exactly as in the page's sentences.
    texts = [f"{value:.2e}" for value in np.abs(values[plain]).tolist()]
    sizes = [int(text[0] + text[2:4]) + 1024 * (int(text[5:]) - _LEAST_POWER) for text in texts]
    codes[plain] = np.sign(values[plain]) * sizes
    return codes


def _planes(numbers: Ints, lag: int) -> bytes:
    if lag:
        numbers = np.concatenate([numbers[:lag], numbers[lag:] - numbers[:-lag]])
    folded = (numbers << 1) ^ (numbers >> 63)  # The sign is the lowest bit.
    return folded.astype("<u4").view(np.uint8).reshape(-1, 4).T.tobytes()
