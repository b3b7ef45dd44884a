"""Where the arrays live. This is the reference, in numpy; a plugin brings its device's own."""

import numpy as np

from surrograph._arrays import Bytes, Floats

_CACHE = 1 << 17
"""Entries unpacked at a time: few enough to stay in the processor's cache."""


class Backend:
    """Draws masks and does the sums over samples. A subclass does the same on another device."""

    def masked_sums(self, bits: Bytes, values: Floats) -> Floats:
        """For each packed row, the sum of the rows of `values` where it is 1, to 7 digits."""
        n = len(values)
        size = np.abs(values).max() or 1.0
        single = (values / size).astype(np.float32, order="F")
        sums = np.empty((len(bits), *values.shape[1:]), np.float32)
        for at in range(0, len(bits), step := max(1, _CACHE // n)):
            rows = np.unpackbits(bits[at : at + step], axis=1, count=n)
            sums[at : at + step] = rows.astype(np.float32) @ single
        return sums * np.float64(size)


NUMPY = Backend()
