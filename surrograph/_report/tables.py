"""Any table as CSV or LaTeX, in which text stays text."""

import re
from collections.abc import Sequence
from numbers import Number
from typing import Any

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
    head, *body = (" & ".join(cells) + r" \\" for cells in [header, *rows])
    lines = [rf"\begin{{tabular}}{{{align}}}", r"\toprule", head, r"\midrule", *body]
    lines += [r"\bottomrule", r"\end{tabular}"]
    if caption is not None or label is not None:
        top = [r"\begin{table}", r"\centering", rf"\caption{{{caption or ''}}}"]
        top += [] if label is None else [rf"\label{{{label}}}"]
        lines = [*top, r"\smallskip", *lines, r"\end{table}"]
    return "\n".join(lines) + "\n"


def _inert(value: Any) -> Any:
    return f"'{value}" if not isinstance(value, Number) and _FORMULA.match(str(value)) else value
