"""What all matplotlib plots share. Call `new_axes` first: it says so if matplotlib is missing."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any

from surrograph._report import colours
from surrograph._report.text import MINUS, left_to_right

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Matplotlib's own font has no Chinese, Japanese, Korean, Indic or Thai letters.
_WIDER_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "Noto Sans Devanagari",
    "Noto Sans Thai",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Nirmala UI",
)


def new_axes(ax: Axes | None, width: float, height: float, *, is_constrained: bool = True) -> Axes:
    """`ax`, or else the axes of a new figure of this size in inches."""
    if ax is not None:
        if not hasattr(ax, "inset_axes"):
            raise TypeError(f"ax= must be one matplotlib Axes; got {type(ax).__name__}.")
        return ax
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError(
            "Plots need matplotlib: pip install 'surrograph[plot]'. to_html() works without it."
        ) from error
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    layout = ConstrainedLayoutEngine(w_pad=0.12, h_pad=0.1) if is_constrained else "none"
    return plt.subplots(figsize=(width, height), layout=layout)[1]


def literal(**style: object) -> dict[str, Any]:
    """Text properties under which a user's words are shown as written, never read as TeX."""
    from matplotlib import rcParams

    fonts = [*rcParams["font.family"], *_wider_fonts()]
    return {"parse_math": False, "usetex": False, "fontfamily": fonts, "color": colours.INK} | style


def frame_rows(ax: Axes, names: list[str], values: list[str], title: str, xlabel: str) -> None:
    """Dress axes that have a row per name, from the top down, with `values` on the right."""
    rows = range(len(names))
    ax.set_yticks(rows, map(left_to_right, names), **literal(fontsize=10))
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    right = ax.secondary_yaxis("right")
    right.set_yticks(rows, values, **literal(fontsize=9, color=colours.MUTED))
    right.spines["right"].set_visible(False)
    for side in (ax, right):
        side.tick_params(axis="y", length=0, pad=8)
    tidy(ax, title, xlabel)
    # Long notes then run on under the values, and not out of the figure.
    ax.xaxis.label.set(x=0, ha="left")
    ax.spines["left"].set_visible(False)
    ax.locator_params(axis="x", nbins=5)
    # A shared power of ten would be written over the label.
    ax.xaxis.set_major_formatter(lambda value, _: f"{value:.10g}".replace("-", MINUS))
    ax.grid(False, axis="y")


def tidy(ax: Axes, title: str, xlabel: str) -> None:
    ax.set_title(title, loc="left", pad=10, **literal(fontsize=12, fontweight="bold"))
    ax.set_xlabel(xlabel, labelpad=6, **literal(fontsize=9, color=colours.MUTED))
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(colours.TRIVIAL)
    ax.tick_params(axis="x", labelsize=9, labelcolor=colours.MUTED, color=colours.TRIVIAL)
    ax.grid(True, color=colours.RULE, linewidth=0.7)
    ax.set_axisbelow(True)


@cache
def _wider_fonts() -> tuple[str, ...]:
    from matplotlib.font_manager import get_font_names

    installed = set(get_font_names())
    return tuple(name for name in _WIDER_FONTS if name in installed)
