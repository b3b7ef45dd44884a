"""A result in plain sentences."""

from typing import Any

import numpy as np

from surrograph._report import text
from surrograph._report.forest import clear
from surrograph._report.view import BOTH_WAYS, View

Phrase = tuple[str, str]  # words, and "supports", "opposes" or "" for how to show them


def headline(view: View) -> str:
    """Such as "Node 7 is predicted as class 2"."""
    label, raw = text.one_line(view.task.label), view.problem.prediction
    level = view.task.level
    label = label[:1].upper() + label[1:]
    if level == "graph" and view.molecule is not None:
        label = "The molecule"
    elif view.players.node_labels is not None and level != "graph":
        label = "Link " * (level == "link") + BOTH_WAYS.join(
            view.node_texts[i] for i in view.anchors
        )
    if view.result.readout.exclusive(raw[None]):
        return f"{label} is predicted as {view.class_name(int(raw.argmax()))}"
    if level == "link" and len(raw) == 1 and view.result.readout.scale != "raw":
        return f"{label} has {view.quantity.split()[0]} {value(view, view.result.prediction)}"
    return f"{label}: {view.quantity} is {value(view, view.result.prediction)}"


def value(view: View, output: float) -> str:
    """An output on the explained scale. A probability is never rounded to certainty."""
    if view.result.readout.scale == "probability" and 0.9995 <= output < 1:
        return ">0.999"
    return text.number(output) or "undefined"


def drivers(view: View) -> list[Phrase]:
    """What supports the output most, what opposes it most, and how many effects are clear."""
    parts = view.parts
    if not len(parts):
        return [("Nothing that could be removed lies within reach of this prediction.", "")]
    nouns = dict.fromkeys(view.noun(table) for table in parts["table"].unique())
    found = parts[clear(parts, view.q)]
    if not len(found):
        return [(f"No {' or '.join(nouns)} has a clear effect on the {view.quantity}.", "")]
    ups, downs = (side.head(3).to_dict("records") for side in _by_sign(found))
    sides = [side for side in (ups, downs) if side]
    lead, *others = sorted(sides, key=lambda side: -abs(side[0]["coef"]))

    first = lead[0]
    spread = ""
    if not first["exact"] and np.isfinite(first["ci_low"]):
        low, high = sorted(np.sign(first["coef"]) * np.array([first["ci_low"], first["ci_high"]]))
        spread = f" ({view.level} interval {text.number(low)} to {text.number(high)})"
    moves = "raises" if first["coef"] > 0 else "lowers"
    phrases = [
        ("What matters most is ", ""),
        *_named(view, first),
        (f": on average it {moves} the {view.quantity} by ", ""),
        (text.number(abs(first["coef"])) + spread, ""),
    ]
    for opening, row in zip((". Next in that direction: ", " and "), lead[1:], strict=False):
        phrases += [(opening, ""), *_named(view, row), (f" ({text.signed(row['coef'])})", "")]
    for row, *_ in others:
        phrases += [(". Strongest the other way: ", ""), *_named(view, row)]
        phrases.append((f" ({text.signed(row['coef'])})", ""))
    return [*phrases, (f". {_tally(view, len(found), list(nouns))}", "")]


def cautions(view: View) -> list[str]:
    """The result's warnings, and one for effects that only look small."""
    result, found = view.result, list(view.whole.warnings)
    largest = np.abs(view.parts["coef"].to_numpy()).max(initial=0)
    if (
        result.readout.scale == "probability"
        and 0 < largest < 1e-3
        and abs(result.prediction - 0.5) > 0.499
    ):
        found.append(
            "The model is so sure that nothing moves its probability much. "
            "refit(scale='margin') shows the effects on the log-odds."
        )
    return found


def tiles(view: View) -> list[tuple[str, str, str]]:
    """The few figures that frame the effects: a name, a value and a remark each."""
    result, raw = view.result, view.problem.prediction
    removed = " and ".join(view.problem.remove)
    remark = view.quantity
    if result.readout.scale == "probability" and result.readout.exclusive(raw[None]):
        chances = result.readout.probabilities(raw[None])[0]
        rival = next(
            int(c) for c in np.argsort(-chances, kind="stable") if c != result.readout.output
        )
        remark += f" ({view.class_name(rival)}: {value(view, chances[rival])})"
    fit = (
        "the output did not vary" if np.isnan(result.r2) else "of the output's variation explained"
    )
    if np.isnan(result.r2) and np.ptp(result.analysis.explained()[0]) > 0:
        fit = "could not be measured"
    exact = result.evidence.masks.design.exact
    return [
        ("Prediction", value(view, result.prediction), remark),
        ("Baseline", value(view, result.baseline), f"with all of this report's {removed} removed"),
        (
            "Fit",
            "\N{EM DASH}" if np.isnan(result.r2) else f"{int(100 * max(result.r2, 0) + 1e-6)}%",
            fit,
        ),
        (
            "Samples",
            f"{result.n_samples:,}",
            "every combination was tried" if exact else "random deletions put to the model",
        ),
    ]


def recipe(view: View) -> str:
    """Python that gives this result again."""
    result = view.whole
    named = {k: v if k == "target" else view.task.target for k, v in view.problem.request.items()}
    lines = [f"{name}={target!r}," for name, target in named.items()]
    for name, given in result.run.options.items():
        described = isinstance(given, str) and given.startswith("<") and given.endswith(">")
        lines.append(f"{name}=...,  # your {given[1:-1]}" if described else f"{name}={given!r},")
    if result.run.sampler == "poisson" and not {"sampler", "rate", "rank_by"} & {
        *result.run.options
    }:
        lines.append("sampler='poisson',")
    lines = [
        "model," if result.n_models == 1 else "models,",
        "graph,",
        *lines,
        f"rng={result.problem.seed},",
    ]
    arguments = " ".join(lines).removesuffix(",")
    if len(arguments) > 44 or "#" in arguments:
        arguments = "\n" + "".join(f"    {line}\n" for line in lines)
    return f"import surrograph as sg\n\nexp = sg.explain({arguments})"


def _by_sign(rows: Any) -> tuple[Any, Any]:
    return rows[rows["coef"] > 0], rows[rows["coef"] < 0]


def _named(view: View, row: Any) -> list[Phrase]:
    name = view.part_name(row["table"], row["rank"], 48)
    return [
        (view.noun(row["table"]) + " ", ""),
        (name, "supports" if row["coef"] > 0 else "opposes"),
    ]


def _tally(view: View, n_clear: int, nouns: list[str]) -> str:
    parts, least = view.parts, view.analysis.settings.min_effect
    if parts["qvalue"].isna().any():
        return "This surrogate gives no intervals, so small effects may be noise."
    among = " and ".join(noun + "s" * (len(parts) > 1) for noun in nouns)
    how = f"an effect above {least:g}" if least else "an effect"
    if not view.result.analysis.fit.exact:
        how += f" that stands out from sampling noise (q \N{LESS-THAN OR EQUAL TO} {view.q:g})"
    return f"{n_clear:,} of {len(parts):,} {among} {'has' if n_clear == 1 else 'have'} {how}."
