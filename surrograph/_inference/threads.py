"""One BLAS thread for small fits.

numpy, scipy and the model's framework each keep a pool of threads that spin for a while after
their work. Taking turns at small products, the pools fight over the cores, and an explanation takes
several times as long as on one thread. The model's own calls are never limited.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

# With more players than this, the products are large enough for threads to pay.
_MOST_PLAYERS = 4000

# The limit holds for the whole process, so the first thread in sets it and the last out lifts it.
_lock, _limit, _inside = threading.Lock(), ExitStack(), 0


@contextmanager
def blas_threads_for(n_players: int) -> Iterator[None]:
    global _inside
    if n_players > _MOST_PLAYERS:
        yield
        return
    with _lock:
        if not _inside:
            _limit.enter_context(_pools().limit(limits=1))
        _inside += 1
    try:
        yield
    finally:
        with _lock:
            _inside -= 1
            if not _inside:
                _limit.close()


@cache
def _pools() -> ThreadpoolController:
    """Finding the loaded libraries takes longer than a small fit."""
    return ThreadpoolController().select(user_api="blas")
