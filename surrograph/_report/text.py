"""Numbers and names as readers see them, and the file that they end up in."""

import math
import os
import unicodedata

from surrograph._files import replacing

Destination = str | os.PathLike[str] | None

MINUS = "\N{MINUS SIGN}"


def number(value: float, *, signed: bool = False) -> str:
    """Three significant digits, with a true minus sign; empty for NaN."""
    if math.isnan(value):
        return ""
    if value == 0:
        return "0"
    rounded = float(f"{value:.3g}")
    if not math.isfinite(value):
        text = "\N{INFINITY}"
    elif 1e-4 <= abs(rounded) < 1e6:
        text = f"{abs(rounded):,.{max(0, 2 - math.floor(math.log10(abs(rounded))))}f}"
    else:
        digits, power = f"{abs(rounded):.2e}".split("e")
        text = f"{digits}e{int(power)}".replace("-", MINUS)
    return (MINUS if value < 0 else "+" * signed) + text


def signed(value: float) -> str:
    return number(value, signed=True)


def interval(low: float, high: float) -> str:
    return "" if math.isnan(low) else f"{signed(low)} to {signed(high)}"


def capital(words: str) -> str:
    return words[:1].upper() + words[1:]


def one_line(name: object, most: int | None = None) -> str:
    """A name without control characters, cut to `most` characters."""
    text = str(name)
    if not text.isprintable():
        text = "".join(" " if unicodedata.category(c) in ("Cc", "Cs") else c for c in text)
    if most is None or len(text) <= most:
        return text
    # Names that start alike often differ at the end, in an id.
    tail = text[max(text.rfind(" "), 0) :]
    tail = tail if len(tail) <= most // 3 else text[-(most // 4) :] * (tail == text)
    return f"{text[: most - 1 - len(tail)].rstrip()}\N{HORIZONTAL ELLIPSIS}{tail}"


def ems(text: str) -> float:
    """Roughly how wide `text` is, in units of its font size."""
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    thin = sum(c in "iljtfrI.,:;'!|() -" for c in text)
    broad = sum(c in "mwMW" for c in text)
    return wide + 0.35 * thin + 0.92 * broad + 0.63 * (len(text) - wide - thin - broad)


def deliver(text: str, path: Destination, encoding: str = "utf-8") -> str | None:
    """Write `text` to `path`, or return it if there is none."""
    if path is None:
        return text
    with replacing(path) as file:
        file.write(text.encode(encoding))
    return None
