"""What the checks share."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


def require(holds: object, promise: str) -> None:
    """Like `assert`, but also under `python -O`."""
    if not holds:
        raise AssertionError(promise)


@contextmanager
def global_randomness_untouched(promise: str) -> Iterator[None]:
    def state() -> tuple[object, ...]:
        _, keys, *rest = np.random.get_state()  # noqa: NPY002
        return (random.getstate(), np.asarray(keys).tobytes(), *rest)

    before = state()
    yield
    require(state() == before, promise)
