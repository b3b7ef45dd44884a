"""An explanation's interactive page, and its compact form for notebooks."""

from dataclasses import dataclass

import numpy as np

from surrograph._arrays import Floats
from surrograph._options import whole_number
from surrograph._report import provenance, story, summary, text
from surrograph._report.forest import ForestCell, forest_cells
from surrograph._report.methods import methods
from surrograph._report.packing import pack
from surrograph._report.page import render
from surrograph._report.page_data import page_data
from surrograph._report.picture import (
    Canvas,
    Layout,
    LayoutOption,
    draw,
    leading_scene,
    paint,
    resolve_layout,
)
from surrograph._report.text import Destination
from surrograph._report.view import ClassNames, View
from surrograph._results import Result
from surrograph._results.sanity import Sanity
from surrograph._surrogates import SURROGATES, Auto

_SCALE_NAMES = {"probability": "probability", "margin": "log-odds", "raw": "raw output"}
_MOST_OUTPUTS = 10
# In samples times players times fits, about ten seconds' worth. A clock would not be repeatable.
_MOST_WORK = 5e9
_COST_OF_OTHER_SURROGATES = 200


@dataclass(frozen=True)
class _Words:
    """What a page says of one output on one scale."""

    drivers: list[story.Phrase]
    across_models: list[story.Phrase]
    warnings: tuple[str, ...]
    tiles: list[story.Tile]
    uncertainty: str
    facts: dict[str, str]
    recipe: str
    methods: str


@dataclass(frozen=True)
class _Still:
    """The leading rows and their picture, for where no script runs."""

    table: str
    cells: list[ForestCell]
    canvas: Canvas | None


def to_html(
    result: Result,
    path: Destination = None,
    *,
    k: int = 10,
    layout: LayoutOption = None,
    class_names: ClassNames = None,
    title: str | None = None,
    sanity: Sanity | None = None,
    back: str | None = None,
) -> str | None:
    """`back` is the address of a page about many targets, to link to."""
    view, k = View(result, class_names), whole_number("k", k, 1)
    sanity_pvalues = {} if sanity is None else _sanity_pvalues(view, sanity)
    resolved, views = resolve_layout(view, layout), variants(view)
    readouts = [variant.result.readout for variant in views]
    page = render(
        "explanation.html",
        view=view,
        still=_still(view, resolved, (520, 400), k),
        title=story.headline(view) if title is None else title,
        variants=[_words(variant) for variant in views],
        outputs={readout.output: view.class_name(int(readout.output)) for readout in readouts},
        scales={readout.scale: _SCALE_NAMES[readout.scale] for readout in readouts},
        sanity=sanity,
        back=back,
        meaning=view.reworded(summary.meaning(view.result)),
        foot=provenance.foot([result]),
        data=pack(page_data(views, resolved, k, sanity_pvalues)),
    )
    return text.deliver(page, path)


def to_notebook(result: Result) -> str:
    view = View(result)
    still = _still(view, resolve_layout(view, None), (400, 290), 8)
    return render(
        "notebook.html", view=view, still=still, title=story.headline(view), words=_words(view)
    )


def variants(view: View) -> list[View]:
    """What a page can switch to: `view`, its other scale, and then the likely classes.

    Each is a new fit to the same samples, so there are only as many as are quick to fit.
    """
    result, raw, readout = view.result, view.game.prediction, view.result.readout
    if not view.tables or view.analysis.fit.pairs is not None:
        return [view]  # Another fit would choose other pairs.
    outputs, scales = list(range(len(raw))), [readout.scale]
    if readout.classifier:
        outputs.sort(key=lambda output: -raw[output])
        scales = list(dict.fromkeys([readout.scale, "probability", "margin"]))
    outputs = list(dict.fromkeys([int(readout.output), *outputs]))[:_MOST_OUTPUTS]

    n_affordable = int(_MOST_WORK / (_work_of_a_fit(result) * len(scales)))
    if n_affordable:
        outputs = outputs[:n_affordable]
    else:
        scales = [readout.scale]
        if view.whole.readout.output != "all":  # If it is, they are fitted already.
            outputs = outputs[:1]
    others = [(output, scale) for output in outputs for scale in scales][1:]
    results = [view.whole.for_output(output).on_scale(scale) for output, scale in others]
    return [view, *(View(other, view.class_names) for other in results)]


def _work_of_a_fit(result: Result) -> float:
    work = max(result.n_samples * result.players.n * result.n_models, 1)
    surrogate = type(result.settings.surrogate)
    if surrogate is Auto:
        return work
    # A plugin's surrogate is not run for the sake of a report.
    return work * _COST_OF_OTHER_SURROGATES if surrogate in SURROGATES.values() else np.inf


def _words(view: View) -> _Words:
    facts = summary.facts(view.result)
    return _Words(
        drivers=story.drivers(view),
        across_models=story.across_models(view),
        warnings=view.whole.warnings,
        tiles=story.tiles(view),
        uncertainty=facts["Uncertainty"],
        facts={name: facts[name] for name in ("Players", "Samples", "Path", "Surrogate", "Tests")},
        recipe=provenance.recipe(view.result),
        methods=methods(view.result),
    )


def _still(view: View, layout: Layout, size: tuple[float, float], k: int) -> _Still:
    table, canvas = view.opening_table, None
    if view.has_picture:
        if layout.style == "sentence":
            size = (2 * size[0], size[1])
        scene = leading_scene(view, layout.most_edges, k, view.q)
        canvas = paint(draw(view, scene, layout, size))
    return _Still(table, forest_cells(view.rows(table, k), view.q), canvas)


def _sanity_pvalues(view: View, sanity: Sanity) -> dict[str, Floats]:
    """In the players' order, under the name of their table."""
    if not isinstance(sanity, Sanity):
        raise TypeError(
            f"sanity= takes what explainer.sanity() gives; got {type(sanity).__name__}."
        )
    checked = View(sanity.result)
    is_same_target = checked.task.label == view.task.label and checked.players.n == view.players.n
    if not is_same_target or not np.allclose(checked.game.prediction, view.game.prediction):
        raise ValueError(f"sanity= is the check of another result, for {checked.task.label}.")
    table = sanity.pvalues.name if sanity.pvalues.name in checked.tables else checked.table(None)
    if table not in view.tables:
        return {}
    return {table: sanity.pvalues.to_numpy(float)[np.argsort(checked.order(table))]}
