"""What a model has learnt about its features, as matplotlib figures."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from surrograph.extend import to_numpy
from surrograph_gam import _inputs
from surrograph_gam._additive import Additive
from surrograph_torch.arrays import Floats

try:
    import matplotlib.pyplot as plt
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter
except ImportError as error:
    raise ImportError("Plots need matplotlib: pip install 'surrograph[plot]'.") from error


_MOST_PANELS = 60
_MOST_CATEGORIES = 50
_DENSITY = "#d6336c"
# Names are the user's text: "$" in one must not start a formula.
_TEXT: dict[str, Any] = {"parse_math": False}


def shapes(
    model: Additive,
    x: Any,
    features: Iterable[int | str] | None,
    output: int | None,
    categorical: Iterable[int | str] | None,
) -> Figure:
    x = model.read_features(x)
    if features is None:
        chosen = sorted(_ranked(model, x, 0, model.in_features)[:12])
    else:
        chosen = _positions(model, features)
    outputs = range(model.out_features) if output is None else [_output(model, output)]
    bars = None if categorical is None else _positions(model, categorical)
    values = to_numpy(x.double())
    kinds = [_is_categorical(values[:, j]) if bars is None else j in bars for j in chosen]
    grids = [_grid(values[:, j], kind, 200) for j, kind in zip(chosen, kinds, strict=True)]
    figure, panels = _panels(len(chosen), sharey=True)
    for ax, j, as_bars, grid in zip(panels, chosen, kinds, grids, strict=True):
        effects = _term(model, j, {j: grid})
        for place, k in enumerate(outputs):
            style: dict[str, Any] = {"color": f"C{k}", "label": f"output {k}"}
            members = effects[:, :, k]
            if as_bars:
                width = 0.7 / len(outputs)
                at = np.arange(len(grid)) + (place + 0.5) * width - 0.35
                ax.bar(at, members.mean(0), width, **style)
                if len(members) > 1:
                    ax.plot(at, members.T, "_", color="black", markersize=5)
            else:
                if len(members) > 1:
                    thin = "black" if len(outputs) == 1 else style["color"]
                    ax.plot(grid, members.T, color=thin, linewidth=0.5, alpha=0.6)
                ax.plot(grid, members.mean(0), linewidth=2, **style)
        if as_bars:
            ax.set_xticks(range(len(grid)), [f"{value:g}" for value in grid])
            counts = np.unique(values[:, j], return_counts=True)[1]
            _shade(ax, counts, np.arange(len(grid) + 1) - 0.5)
        else:
            _shade(ax, *np.histogram(values[:, j], 20))
        ax.axhline(0, color="0.5", linewidth=0.6)
        ax.set_xlabel(model.feature_names[j], **_TEXT)
    figure.supylabel("Main effect", fontsize="medium")
    if len(outputs) > 1:
        handles = panels[0].get_legend_handles_labels()
        figure.legend(*handles, loc="outside upper center", ncols=5, frameon=False)
    return figure


def importance(model: Additive, x: Any, top: int) -> Figure:
    shares = to_numpy(model.importance(x).double())
    order = np.argsort(-shares, kind="stable")[: _inputs.count("top", top)]
    figure, ax = plt.subplots(figsize=(5.5, 0.9 + 0.26 * len(order)), layout="constrained")
    colours = ["C0" if term < model.in_features else "C1" for term in order]
    bars = ax.barh(range(len(order)), shares[order], color=colours)
    ax.bar_label(bars, fmt="{:.1%}", padding=3, fontsize="small")
    ax.set_yticks(range(len(order)), [model.term_names[term] for term in order], **_TEXT)
    ax.set_ylim(len(order) - 0.4, -0.6)
    ax.margins(x=0.12)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    part = f" ({len(order)} of {len(shares):,} terms)" if len(order) < len(shares) else ""
    ax.set_xlabel(f"Importance{part}")
    ax.spines[["top", "right"]].set_visible(False)
    return figure


def interactions(
    model: Additive, x: Any, pairs: Iterable[Sequence[int | str]] | None, output: int | None
) -> Figure:
    if not model.interactions:
        raise ValueError("This model has no pairs of features. Build it with interactions=.")
    x, first = model.read_features(x), model.in_features
    k = model.out_features - 1 if output is None else _output(model, output)
    known = {frozenset(pair): first + at for at, pair in enumerate(model.interactions)}
    if pairs is None:
        chosen = [model.interactions[at] for at in _ranked(model, x, first, None)[:6]]
    else:
        chosen = _inputs.pairs(pairs, model.feature_names)
    if absent := [pair for pair in chosen if frozenset(pair) not in known]:
        names = " and ".join(repr(model.feature_names[j]) for j in absent[0])
        raise ValueError(f"The model has no term for {names}. Add the pair to interactions=.")
    values = to_numpy(x.double())
    figure, panels = _panels(len(chosen), sharey=False)
    maps, reach = [], 0.0
    for ax, pair in zip(panels, chosen, strict=True):
        kinds = [_is_categorical(values[:, j]) for j in pair]
        grids = [_grid(values[:, j], kind, 50) for j, kind in zip(pair, kinds, strict=True)]
        mesh = np.meshgrid(*grids)
        points = {j: plane.ravel() for j, plane in zip(pair, mesh, strict=True)}
        effect = _term(model, known[frozenset(pair)], points)[:, :, k].mean(0)
        places = []
        for axis, j, kind, grid in zip((ax.xaxis, ax.yaxis), pair, kinds, grids, strict=True):
            axis.set_label_text(model.feature_names[j], **_TEXT)
            places.append(np.arange(len(grid), dtype=float) if kind else grid)
            if kind:
                axis.set_ticks(places[-1], [f"{value:g}" for value in grid])
        maps.append(ax.pcolormesh(*places, effect.reshape(mesh[0].shape), cmap="RdBu_r"))
        reach = max(reach, np.abs(effect).max())
    for each in maps:
        each.set_clim(-reach, reach)
    label = "Effect" if model.out_features == 1 else f"Effect on output {k}"
    figure.colorbar(maps[0], ax=panels, label=label)
    return figure


def _term(model: Additive, term: int, columns: dict[int, Floats]) -> Floats:
    """(members, points, outputs): one term's main effect where its features take these values."""
    x = np.zeros((len(next(iter(columns.values()))), model.in_features))
    x[:, list(columns)] = np.transpose(list(columns.values()))
    return to_numpy(model.main_effects(x, per_member=True)[:, :, term].double())


def _ranked(model: Additive, x: Any, start: int, stop: int | None) -> list[int]:
    return model.importance(x)[start:stop].argsort(descending=True, stable=True).tolist()


def _positions(model: Additive, keys: Any) -> list[int]:
    keys = keys.tolist() if hasattr(keys, "tolist") else keys
    keys = [keys] if isinstance(keys, int | str) else keys
    return [_inputs.position("feature", key, model.feature_names) for key in keys]


def _output(model: Additive, output: int) -> int:
    if output not in range(model.out_features):
        raise ValueError(f"output must be from 0 to {model.out_features - 1}, not {output!r}.")
    return int(output)


def _is_categorical(values: Floats) -> bool:
    levels = np.unique(values)
    return len(levels) == 1 or (len(levels) <= 10 and np.array_equal(levels, levels.round()))


def _grid(values: Floats, categorical: bool, points: int) -> Floats:
    if not categorical:
        return np.linspace(values.min(), values.max(), points)
    levels = np.unique(values)
    if len(levels) > _MOST_CATEGORIES:
        raise ValueError(
            f"A feature in categorical= has {len(levels):,} values, and bars can show "
            f"{_MOST_CATEGORIES}. Leave it out to draw a line."
        )
    return levels


def _panels(count: int, sharey: bool) -> tuple[Figure, list[Axes]]:
    if not 1 <= count <= _MOST_PANELS:
        raise ValueError(f"A figure holds 1 to {_MOST_PANELS} panels, not {count:,}.")
    columns = min(count, 3) if count in (5, 6, 9) else min(count, 4)
    rows = math.ceil(count / columns)
    size = (0.9 + 2.6 * columns, 0.3 + 2.3 * rows)
    figure, grid = plt.subplots(
        rows, columns, figsize=size, sharey=sharey, squeeze=False, layout="constrained"
    )
    for spare in grid.flat[count:]:
        spare.remove()
    return figure, list(grid.flat[:count])


def _shade(ax: Axes, counts: Any, borders: Any) -> None:
    """Pink bands behind the curves: the darker, the more nodes."""
    for count, left, right in zip(counts, borders, borders[1:], strict=False):
        alpha = 0.22 * count / counts.max()
        ax.axvspan(left, right, color=_DENSITY, alpha=alpha, linewidth=0, zorder=0)
    ax.set_xlim(borders[0], borders[-1])
