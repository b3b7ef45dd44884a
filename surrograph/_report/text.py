"""Numbers and names as readers see them, and the file that they end up in."""

import math
import os
import re
import unicodedata

from surrograph._files import replacing

Destination = str | os.PathLike[str] | None

MINUS = "\N{MINUS SIGN}"
_SIGNIFICANT_DIGITS = 3
_MOST_DIGITS = 12
# What joins the names of an edge's ends, in any table.
_JOINT = re.compile("( (?:\N{EN DASH}|\N{RIGHTWARDS ARROW}|<?-(?:\\[[^]]*]-)?>?) )")


def number(value: float, resolution: float = 0) -> str:
    """With a true minus sign; empty for NaN.

    It has three significant digits, or more if a change of `resolution` would not show in those.
    """
    if math.isnan(value):
        return ""
    if value == 0:
        return "0"
    sign = MINUS if value < 0 else ""
    if math.isinf(value):
        return f"{sign}\N{INFINITY}"
    digits = digits_for(value, resolution)
    size = abs(float(f"{value:.{digits}g}"))
    if size >= 1e-4 and (size < 1e6 or digits > _SIGNIFICANT_DIGITS):
        decimals = max(0, digits - 1 - _power_of_ten(size))
        return f"{sign}{size:,.{decimals}f}"
    mantissa, power = f"{size:.{digits - 1}e}".split("e")
    return f"{sign}{mantissa}e{int(power)}".replace("-", MINUS)


def digits_for(value: float, resolution: float) -> int:
    """How many significant digits of `value` show a change of `resolution`; at least three."""
    if not (0 < resolution < math.inf and value and math.isfinite(value)):
        return _SIGNIFICANT_DIGITS
    needed = _power_of_ten(abs(value)) - _power_of_ten(resolution) + 1
    return min(max(needed, _SIGNIFICANT_DIGITS), _MOST_DIGITS)


def compared(*values: float) -> list[str]:
    """For plain text: four digits, or as many as show the largest change among the values."""
    change = max(values) - min(values)
    digits = max(4, *(digits_for(value, change / 10) for value in values))
    return [f"{value:.{digits}g}" for value in values]


def _power_of_ten(size: float) -> int:
    return math.floor(math.log10(size))


def signed(value: float) -> str:
    return f"+{number(value)}" if value > 0 else number(value)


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
    if " " not in text:
        tail = text[-max(most // 4, 1) :]
    else:
        tail = text[text.rfind(" ") :]
        if len(tail) > most // 3:
            tail = ""
    return f"{text[: most - 1 - len(tail)].rstrip()}\N{HORIZONTAL ELLIPSIS}{tail}"


def name_parts(name: str) -> list[str]:
    """An edge's or a path's name as its nodes' names, with each joint between two of them."""
    return _JOINT.split(name)


def left_to_right(name: str) -> str:
    """For plain text. Between two Arabic or Hebrew names, an arrow would be read backwards."""
    if not any(unicodedata.bidirectional(letter) in ("R", "AL") for letter in name):
        return name
    mark = "\N{LEFT-TO-RIGHT MARK}"
    return mark + mark.join(name_parts(name)) + mark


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
