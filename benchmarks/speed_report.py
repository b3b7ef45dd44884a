"""Timing and printing for `benchmarks.speed`."""

import sys
import time
from collections.abc import Callable, Iterable
from itertools import chain

import surrograph as sg

Row = tuple[str, ...]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def explained(*given: object, **request: object) -> tuple[float, list[sg.Explanation]]:
    """The seconds from a new Explainer to the last target's table of edges, and the results."""
    targets = {key: request.pop(key) for key in ("nodes", "graphs", "store") if key in request}
    start = time.perf_counter()
    results = sg.Explainer(*given, rng=0, progress=False, **request).explain_many(**targets)
    paths = {result.path for result in results if len(result.edges)}
    elapsed = time.perf_counter() - start
    if others := paths - {"fused"}:
        print(f"Some targets were not fused: {sorted(others)}", file=sys.stderr)
    return elapsed, results


def duration(elapsed: float) -> str:
    return f"{elapsed:.1f} s" if elapsed >= 1 else f"{1000 * elapsed:.1f} ms"


def print_table(header: Row, rows: Iterable[Row]) -> None:
    """Markdown, each row as soon as it is measured."""
    print()
    for row in chain([header, ("---",) * len(header)], rows):
        print("|", " | ".join(row), "|", flush=True)
