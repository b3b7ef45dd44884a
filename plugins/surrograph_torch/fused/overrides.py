"""Replacing, for one recording, a library function that works outside torch's sight."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# Recordings take turns, so that each puts back the library's own function.
_TURN = threading.RLock()


@contextmanager
def overridden(owner: Any, name: str, replacement: Any) -> Iterator[None]:
    """In this thread only, `replacement(original, ...)` answers for a function or a property."""
    with _TURN:
        original, thread = vars(owner)[name], threading.get_ident()
        plain = original.fget if isinstance(original, property) else original
        assert plain is not None

        def either(*args: Any, **kwargs: Any) -> Any:
            if threading.get_ident() == thread:
                return replacement(plain, *args, **kwargs)
            return plain(*args, **kwargs)

        setattr(owner, name, original.getter(either) if plain is not original else either)
        try:
            yield
        finally:
            setattr(owner, name, original)
