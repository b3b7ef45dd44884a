"""The picture of a neighbourhood, on matplotlib axes."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import numpy as np

from surrograph._arrays import Floats
from surrograph._report import colours, text
from surrograph._report.axes import literal, new_axes
from surrograph._report.picture import Canvas, Layout, Scene, draw, paint
from surrograph._report.picture.shapes import points_of
from surrograph._report.view import View

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.path import Path

# In points.
_FOOTER = 58  # below the picture, for the colour bar and the caption
_LEAST_WIDTH = 400
_SIZE = (520.0, 380.0)
_SENTENCE_SIZE = (860.0, 380.0)

_ALIGNMENTS = {"start": "left", "middle": "center", "end": "right"}


def draw_graph(view: View, scene: Scene, layout: Layout, *, title: str, ax: Axes | None) -> Axes:
    size = _SENTENCE_SIZE if layout.style == "sentence" else _SIZE
    if ax is not None:
        # Small axes get a picture of legible proportions, shrunk as a whole.
        room = _room(new_axes(ax, 0, 0))
        room *= max(1, _LEAST_WIDTH / room[0])
        size = (room[0], max(room[1] - _FOOTER, 100))
    canvas = paint(draw(view, scene, layout, size))
    (left, top), (right, bottom) = canvas.box
    width, height = max(right - left, _LEAST_WIDTH), bottom - top + _FOOTER
    if ax is None:
        width = max(width, min(720, 13.5 * text.ems(title)))
        ax = _axes_of_size(width, height)

    scale = min(1.25, *(_room(ax) / [width, height]))
    middle = (left + right) / 2
    ax.set(xlim=(middle - width / 2, middle + width / 2), ylim=(top + height, top), aspect="equal")
    ax.set_axis_off()
    ax.set_title(title, pad=10, **literal(fontsize=12 * max(scale, 0.8), fontweight="bold"))
    _add_canvas(ax, canvas, scale)
    _add_footer(ax, canvas, view, middle, scale)
    return ax


def _axes_of_size(width: float, height: float) -> Axes:
    """On a new figure that leaves room for a title."""
    figure_width, figure_height = width + 16, height + 44
    ax = new_axes(None, figure_width / 72, figure_height / 72, is_constrained=False)
    ax.set_position(
        (8 / figure_width, 6 / figure_height, width / figure_width, height / figure_height)
    )
    return ax


def _room(ax: Axes) -> Floats:
    """The size in points of the space that `ax` was given."""
    space = ax.get_position(original=True).transformed(ax.figure.transSubfigure)
    return np.array([space.width, space.height]) * 72 / ax.figure.dpi


def _add_canvas(ax: Axes, canvas: Canvas, scale: float) -> None:
    from matplotlib.collections import PathCollection
    from matplotlib.patheffects import withStroke

    shapes = canvas.shapes
    collection = PathCollection(
        [_matplotlib_path(shape.path) for shape in shapes],
        facecolors=[shape.fill for shape in shapes],
        edgecolors=[shape.stroke for shape in shapes],
        linewidths=[shape.width * scale for shape in shapes],
        linestyles=[(0, (3, 3)) if shape.is_dashed else "solid" for shape in shapes],
        capstyle="round",
        joinstyle="round",
        snap=False,  # or the very short line that shades a lone node may vanish
    )
    ax.add_collection(collection, autolim=False)
    halo = withStroke(linewidth=2.5 * scale, foreground=colours.PAPER)
    for label in canvas.labels:
        style = literal(
            fontsize=label.size * scale,
            color=label.colour,
            fontweight="bold" if label.is_bold else "normal",
            ha=_ALIGNMENTS[label.align],
            va="center_baseline",
            rotation=label.tilt,
            rotation_mode="anchor",
            path_effects=[halo] if label.has_halo else [],
        )
        ax.text(label.at[0], label.at[1], label.text, **style)


def _matplotlib_path(svg_path: str) -> Path:
    from matplotlib.path import Path

    code_of = {"M": Path.MOVETO, "L": Path.LINETO, "Q": Path.CURVE3, "C": Path.CURVE4}
    vertices: list[Floats] = []
    codes = []
    for command, numbers in re.findall("([MLQCZ])([^MLQCZ]*)", svg_path):
        if command == "Z":
            vertices.append(vertices[0])
            codes.append(Path.CLOSEPOLY)
        else:
            points = points_of(numbers)
            vertices += list(points)
            codes += [code_of[command]] * len(points)
    return Path(np.array(vertices), codes)


def _add_footer(ax: Axes, canvas: Canvas, view: View, middle: float, scale: float) -> None:
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import LinearSegmentedColormap, Normalize

    def write(x: float, y: float, words: str, align: str = "center") -> None:
        style = literal(fontsize=9 * scale, color=colours.MUTED, ha=align, va="center")
        ax.text(middle + x, top + y, words, **style)

    top, limit = canvas.box[1, 1], canvas.colour_limit
    write(0, 49, canvas.caption)
    if not limit:
        write(0, 12, "No effect to show")
        return
    key = f"Colour: effect on the {text.one_line(view.quantity, 60)}."
    write(0, 12, f"{key} Width: importance." if canvas.shows_importance else key)
    write(-77, 27.5, f"{view.scale_ends[0]}  {text.signed(-limit)}", "right")
    write(77, 27.5, f"{text.signed(limit)}  {view.scale_ends[1]}", "left")
    palette = LinearSegmentedColormap.from_list("effects", colours.SCALE)
    bar = ax.figure.colorbar(
        ScalarMappable(Normalize(-limit, limit), palette),
        cax=ax.inset_axes((middle - 70, top + 24, 140, 7), transform=ax.transData),
        orientation="horizontal",
        ticks=[],
    )
    bar.ax.spines[:].set_visible(False)
