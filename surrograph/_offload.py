"""Lets an adapter take the fit's largest product to the model's device, with no torch here."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
from numpy.typing import NDArray

from surrograph._arrays import Floats

# From rows of packed bits and `values`, the product of the unpacked rows with `values`.
Product = Callable[[NDArray[np.uint8], Floats], Floats]

# A CPU does a smaller product in the time that a round trip to a device takes.
_LEAST_ENTRIES = 1 << 20
_product: ContextVar[Product | None] = ContextVar("product", default=None)


@contextmanager
def offloading(product: Product) -> Iterator[None]:
    token = _product.set(product)
    try:
        yield
    finally:
        _product.reset(token)


def offloaded(bits: NDArray[np.uint8], values: Floats) -> Floats | None:
    """The product, if a device is on offer and worth using."""
    product = _product.get()
    return product(bits, values) if product and 8 * bits.size >= _LEAST_ENTRIES else None
