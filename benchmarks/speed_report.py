"""Timing and printing for `benchmarks.speed`."""

import time
from collections.abc import Callable, Iterable
from itertools import chain

Row = tuple[str, ...]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def duration(elapsed: float) -> str:
    return f"{elapsed:.1f} s" if elapsed >= 1 else f"{1000 * elapsed:.1f} ms"


def print_table(header: Row, *parts: Iterable[Row]) -> None:
    """Markdown, each row as soon as it is measured."""
    print()
    for row in chain([header, ("---",) * len(header)], *parts):
        print("|", " | ".join(row), "|", flush=True)
