"""Plain text that summaries, pages and the command line share."""

import math
import textwrap
from collections.abc import Sequence

WIDTH = 88


def p_value(value: float) -> str:
    return "" if math.isnan(value) else "<0.001" if value < 0.001 else f"{value:.3f}"


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def wrapped(words: str, head: str = "") -> str:
    """A paragraph that hangs from `head`."""
    return textwrap.fill(words, WIDTH, initial_indent=head, subsequent_indent=" " * len(head))


def aligned(header: Sequence[str], rows: Sequence[Sequence[str]], n_left: int = 1) -> list[str]:
    """The lines of a table whose first `n_left` columns are words, and the rest numbers."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [
        "   ".join(
            cell.ljust(width) if i < n_left else cell.rjust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in (header, *rows)
    ]
    return [lines[0].rstrip(), "-" * len(lines[0]), *(line.rstrip() for line in lines[1:])]


def percent(share: float) -> str:
    """A share that was explained. It is rounded down, so that only a perfect fit is 100%."""
    return f"{int(100 * max(share, 0) + 1e-6)}%"
