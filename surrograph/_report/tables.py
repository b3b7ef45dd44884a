"""Any table as CSV or LaTeX, in which text stays text."""

import re
from collections.abc import Sequence
from numbers import Number

import pandas as pd

from surrograph._report.text import Destination, deliver, one_line

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@]")
_LATEX = str.maketrans(
    {
        **{c: "\\" + c for c in "&%$#_{}"},
        # In braces, so that they form no ligature and are no argument of the `\\` before them.
        **{c: "{" + c + "}" for c in "[]*-`"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "\N{EN DASH}": "--",
        "\N{RIGHTWARDS ARROW}": r"$\to$",
        "\N{MULTIPLICATION SIGN}": r"$\times$",
    }
)


def write_csv(table: pd.DataFrame, path: Destination) -> str | None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe; numbers don't."""
    table = table.rename(columns=_inert)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].astype(object).map(_inert)
    # Without the byte-order mark, Excel misreads names that are not ASCII.
    return deliver(table.to_csv(index=False, lineterminator="\r\n"), path, "utf-8-sig")


def latex_text(words: object) -> str:
    return one_line(words).translate(_LATEX)


def latex_table(
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    align: str,
    *,
    caption: str | None = None,
    label: str | None = None,
) -> str:
    """A booktabs tabular of cells that are LaTeX already; a float if it has a caption or label."""
    styler = pd.DataFrame(list(rows), columns=range(len(header)), dtype=object).style
    styler = styler.hide(axis="index").relabel_index(_unformatted(header), axis="columns")
    is_float = caption is not None or label is not None
    return styler.to_latex(
        column_format=align,
        hrules=True,
        caption=caption,
        label=label,
        position_float="centering" if is_float else None,
    )


def _unformatted(header: Sequence[str]) -> list[str]:
    """pandas reads a new label as a format string."""
    return [cell.replace("{", "{{").replace("}", "}}") for cell in header]


def _inert(value: object) -> object:
    is_formula = not isinstance(value, Number) and _FORMULA.match(str(value))
    return f"'{value}" if is_formula else value
