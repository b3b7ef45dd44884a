"""Paths drawn as chains of named nodes, one above another."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from surrograph._paths.wording import Step
from surrograph._report import colours
from surrograph._report.axes import literal, new_axes
from surrograph._report.text import ems, interval, one_line, signed

_FONT = 10
_INCHES_PER_EM = _FONT / 72
_MOST_CHARACTERS = 24


class Chain(NamedTuple):
    names: Sequence[str]
    is_target: Sequence[bool]
    steps: Sequence[Step]
    coef: float
    ci_low: float
    ci_high: float


def draw_chains(chains: Sequence[Chain], title: str, caption: str, ax: Any) -> Any:
    """A line's width is the size of its path's effect. All paths end in one column."""
    n_steps = max((len(chain.steps) for chain in chains), default=1)
    names = [one_line(name, _MOST_CHARACTERS) for chain in chains for name in chain.names]
    labels = [step_label(step) for chain in chains for step in chain.steps]
    node_width = _INCHES_PER_EM * max(map(ems, names), default=4) + 0.2
    step_width = node_width + max(
        0.6, 0.85 * _INCHES_PER_EM * max(map(ems, labels), default=0) + 0.3
    )
    width = n_steps * step_width + node_width
    ax = new_axes(ax, width + 2.3, 1.1 + 0.55 * max(len(chains), 1))
    ax.set(
        xlim=(-node_width / 2, width + 2.0 - node_width / 2), ylim=(max(len(chains), 1) - 0.5, -0.6)
    )
    largest = max((abs(chain.coef) for chain in chains), default=1.0)
    right = n_steps * step_width
    for y, chain in enumerate(chains):
        # A path between two targets is stretched over the whole width.
        spacing = right / len(chain.steps) if chain.is_target[0] else step_width
        xs = [right - spacing * (len(chain.steps) - place) for place in range(len(chain.names))]
        _draw_chain(ax, chain, xs, y, line_width=1 + 4 * abs(chain.coef) / largest)
        figures = f"{signed(chain.coef)}  ({interval(chain.ci_low, chain.ci_high)})"
        style = literal(fontsize=9, color=colours.MUTED, va="center")
        ax.text(right + node_width / 2 + 0.12, y, figures, **style)
    ax.set_title(one_line(title), loc="left", pad=10, **literal(fontsize=12, fontweight="bold"))
    ax.set_xlabel(caption, loc="left", **literal(fontsize=9, color=colours.MUTED))
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    return ax


def _draw_chain(ax: Any, chain: Chain, xs: Sequence[float], y: int, line_width: float) -> None:
    ax.plot([xs[0], xs[-1]], [y, y], color=colours.of_sign(chain.coef), linewidth=line_width)
    for x, name, is_target in zip(xs, chain.names, chain.is_target, strict=True):
        fill, ink = (colours.INK, colours.PAPER) if is_target else (colours.PAPER, colours.INK)
        box = {"boxstyle": "round,pad=0.35", "facecolor": fill, "edgecolor": colours.OUTLINE}
        style = literal(fontsize=_FONT, color=ink, ha="center", va="center", bbox=box)
        ax.text(x, y, one_line(name, _MOST_CHARACTERS), **style)
    for left, right, step in zip(xs, xs[1:], chain.steps, strict=False):
        style = literal(fontsize=8.5, color=colours.MUTED, ha="center", va="bottom")
        ax.text((left + right) / 2, y - 0.09, step_label(step), **style)


def step_label(step: Step) -> str:
    words = one_line(step.verb, _MOST_CHARACTERS)
    if step.is_mutual and words == "is linked to":
        return ""
    return f"{words} \N{RIGHTWARDS ARROW}" if step.is_forward else f"\N{LEFTWARDS ARROW} {words}"
