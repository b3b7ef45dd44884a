"""The picture of a neighbourhood, on matplotlib axes."""

from typing import Any

import numpy as np

from surrograph._report import colours, text
from surrograph._report.axes import literal, new_axes
from surrograph._report.canvas import Canvas
from surrograph._report.picture import picture
from surrograph._report.scene import Choice
from surrograph._report.view import View

_FOOTER = 58  # points below the picture, for the colour bar and the caption
_LEAST_WIDTH = 400


def draw_graph(view: View, choice: Choice, *, layout: Any, title: str, ax: Any) -> Any:
    size, line_width = (500.0, 370.0), 860.0
    if ax is not None:
        # Small axes get a picture of legible proportions, shrunk as a whole.
        room = _room(new_axes(ax, 0, 0))
        room *= max(1, _LEAST_WIDTH / room[0])
        size, line_width = (room[0], room[1] - _FOOTER), room[0]
    drawn = picture(view, layout, size, choice, line_width)
    (left, top), (right, bottom) = drawn.box
    width, height = max(right - left, _LEAST_WIDTH), bottom - top + _FOOTER
    if ax is None:
        width = max(width, min(720, 13.5 * text.ems(title)))
        ax = new_axes(None, (width + 16) / 72, (height + 44) / 72)
        ax.figure.set_layout_engine("none")
        ax.set_position(np.array([8, 6, width, height]) / ([width + 16, height + 44] * 2))
    scale = min(1.25, *(_room(ax) / [width, height]))
    middle = (left + right) / 2
    ax.set(xlim=(middle - width / 2, middle + width / 2), ylim=(top + height, top), aspect="equal")
    ax.set_axis_off()
    ax.set_title(title, pad=10, **literal(fontsize=12 * max(scale, 0.8), fontweight="bold"))
    _paint(ax, drawn, scale)

    small = literal(fontsize=9 * scale, color=colours.MUTED, ha="center", va="center")
    words = f"Colour: effect on the {text.one_line(view.quantity, 50)}.{drawn.widths}"
    ax.text(middle, bottom + 12, words if drawn.limit else "No effect to show", **small)
    ax.text(middle, bottom + 49, drawn.caption, **small)
    if drawn.limit:
        _colour_bar(ax, drawn.limit, [middle - 70, bottom + 24, 140, 7], small)
    return ax


def _room(ax: Any) -> Any:
    """The size in points of the space that `ax` was given."""
    place = ax.get_position(original=True).transformed(ax.figure.transSubfigure)
    return place.size * 72 / ax.figure.dpi


def _paint(ax: Any, drawn: Canvas, scale: float) -> None:
    from matplotlib.collections import PathCollection
    from matplotlib.path import Path
    from matplotlib.patheffects import withStroke

    shapes = drawn.shapes
    paths = [
        Path(np.vstack([s.points, s.points[:1]]), closed=True) if s.fill else Path(s.points)
        for s in shapes
    ]
    collection = PathCollection(
        paths,
        facecolors=[s.fill or "none" for s in shapes],
        edgecolors=[s.stroke for s in shapes],
        linewidths=[s.width * scale for s in shapes],
        linestyles=[(0, (3, 3)) if s.dashed else "solid" for s in shapes],
        capstyle="round",
        joinstyle="round",
        snap=False,  # or the very short line that shades a lone node may vanish
    )
    ax.add_collection(collection, autolim=False)
    halo = [withStroke(linewidth=2.5 * scale, foreground=colours.PAPER)]
    for label in drawn.labels:
        style = literal(
            fontsize=label.size * scale,
            color=label.colour,
            fontweight="bold" if label.bold else "normal",
            ha=("center", "left", "right")[label.side],
            va="center_baseline",
            rotation=label.tilt,
            rotation_mode="anchor",
            path_effects=halo * label.halo,
        )
        ax.text(*label.at, label.text, **style)


def _colour_bar(ax: Any, limit: float, bounds: list[float], style: dict[str, Any]) -> None:
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import LinearSegmentedColormap, Normalize

    palette = LinearSegmentedColormap.from_list("effects", colours.SCALE)
    bar = ax.figure.colorbar(
        ScalarMappable(Normalize(-limit, limit), palette),
        cax=ax.inset_axes(bounds, transform=ax.transData),
        orientation="horizontal",
        ticks=[],
    )
    bar.outline.set_visible(False)
    x, y, width, height = bounds
    ax.text(x - 7, y + height / 2, f"opposes  {text.signed(-limit)}", **style | {"ha": "right"})
    ax.text(
        x + width + 7, y + height / 2, f"{text.signed(limit)}  supports", **style | {"ha": "left"}
    )
