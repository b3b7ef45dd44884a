"""The other outputs and scales that a page can switch to. Each is a new fit to the same samples."""

import numpy as np

from surrograph._report.view import View
from surrograph._surrogates import SURROGATES, Auto

SCALES = {"probability": "probability", "margin": "log-odds", "raw": "raw output"}
_MOST_OUTPUTS = 10
# In samples times players times fits, about ten seconds' worth. A clock would not be repeatable.
_MOST_WORK = 5e9
_SLOWER_SURROGATE = 200


def variants(view: View) -> list[View]:
    """`view`, and as many others as are quick to fit: its other scale, then the likely classes."""
    result, raw = view.result, view.game.prediction
    readout, kind = result.readout, type(result.settings.surrogate)
    if not view.tables or view.analysis.fit.pairs is not None:
        return [view]  # Another fit would choose other pairs.
    ranked = np.argsort(-raw, kind="stable") if readout.classifier else np.arange(len(raw))
    outputs = list(dict.fromkeys([int(readout.output), *ranked.tolist()]))[:_MOST_OUTPUTS]
    scales = dict.fromkeys([readout.scale, *["probability", "margin"] * readout.classifier])
    work = result.n_samples * view.players.n * result.n_models
    # A stranger's surrogate is not run for the sake of a report.
    speed = 1 if kind is Auto else _SLOWER_SURROGATE if kind in SURROGATES.values() else np.inf
    if n_outputs := int(_MOST_WORK / (max(work, 1) * speed * len(scales))):
        outputs = outputs[:n_outputs]
    else:
        scales = {readout.scale: None}
        outputs = outputs if view.whole.readout.output == "all" else outputs[:1]
    wanted = [(output, scale) for output in outputs for scale in scales]
    others = (view.whole.for_output(output).on_scale(scale) for output, scale in wanted[1:])
    return [view, *(View(other, view.class_names) for other in others)]
