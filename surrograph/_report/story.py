"""A result in plain sentences."""

from typing import Any

import numpy as np

from surrograph._report import summary, text
from surrograph._report.view import BOTH_WAYS, View
from surrograph._text import counted

Phrase = tuple[str, str]  # words, and for a name "supports", "opposes" or "plain"


def headline(view: View) -> str:
    """Such as "Node 7 is predicted as class 2"."""
    label, raw = subject(view), view.game.prediction
    if view.result.readout.exclusive(raw[None]):
        return f"{label} is predicted as {view.class_name(int(raw.argmax()))}"
    if view.is_link and len(raw) == 1 and view.result.readout.scale != "raw":
        return f"{label} has {view.quantity.split()[0]} {value(view, view.result.prediction)}"
    return f"{label}: {view.quantity} is {value(view, view.result.prediction)}"


def subject(view: View) -> str:
    """What the prediction is about, to open a sentence with."""
    if not view.game.request and view.molecule is not None:
        return "The molecule"
    if view.players.node_labels is not None and (view.is_link or "node" in view.game.request):
        return "Link " * view.is_link + BOTH_WAYS.join(view.node_texts[i] for i in view.anchors)
    return text.capital(text.one_line(view.task.label))


def of_subgraph(view: View, k: int) -> str:
    among = counted(view.players.n_rows, view.noun("edges"))
    return f"{text.one_line(subject(view), 48)}: {k:,} of {among}"


def of_change(
    view: View,
    n_deleted: int,
    n_added: int,
    outputs: tuple[float, float],
    labels: tuple[int | None, int | None],
) -> str:
    """A counterfactual, from the outputs and the predicted classes before and after it."""
    opening, edits = text.one_line(subject(view), 48), {"deleting": n_deleted, "adding": n_added}
    done = [f"{verb} {counted(n, view.noun('edges'))}" for verb, n in edits.items() if n]
    if not done:
        return f"{opening}: no counterfactual was found"
    what, ends = f"the {view.quantity}", [value(view, output) for output in outputs]
    if labels[0] != labels[1] and view.result.readout.exclusive(view.game.prediction[None]):
        what, ends = "it", [view.class_name(label or 0) for label in labels]
    return f"{opening}: {' and '.join(done)} takes {what} from {ends[0]} to {ends[1]}"


def value(view: View, output: float) -> str:
    """An output on the explained scale. A probability is never rounded to certainty."""
    if view.result.readout.scale == "probability" and 0.9995 <= output < 1:
        return ">0.999"
    return text.number(output) or "undefined"


def drivers(view: View) -> list[Phrase]:
    """The most important rows among those that matter, and how many do."""
    parts = view.parts
    if not len(parts):
        return [("Nothing that could be removed lies within reach of this prediction.", "")]
    tally = view.in_own_words(summary.finding(view.result).removesuffix(" (*)")) + "."
    if parts["qvalue"].isna().any():
        tally += " This surrogate gives no intervals, so small effects may be noise."
    if not parts["matters"].any():
        return [(tally, ""), *_unmoving(view, parts.iloc[0])]
    # Importance compares rows of one table. Between tables, groups lead, and then larger effects.
    tables = [rows for _, rows in parts[parts["matters"]].groupby("table", sort=False)]
    tables.sort(key=lambda rows: (rows["table"].iat[0] != "groups", -abs(rows["coef"].iat[0])))
    (first, *following), lead = tables[0].head(3).to_dict("records"), tables[0]

    phrases = [("What matters most is ", ""), *_named(view, first), (_moves(view, first), "")]
    opening = "Next come " if len(following) > 1 else "Next comes "
    for words, row in zip((f". {opening}", " and "), following, strict=False):
        phrases += [(words, ""), *_valued(view, row)]
    opposed = lead[np.sign(lead["coef"]) != np.sign(first["coef"])]
    if len(opposed) and opposed.index[0] not in lead.index[:3]:
        phrases += [(". Foremost the other way is ", ""), *_valued(view, opposed.iloc[0])]
    for rows in tables[1:]:
        noun = view.noun(table := rows["table"].iat[0])
        ungrouped = "groups" in view.tables and table != "features"
        among = f". Among the {'ungrouped ' * ungrouped}{noun}s it is "
        phrases += [(among, ""), *_valued(view, rows.iloc[0])[1:]]
    top = parts[parts["table"] == first["table"]].iloc[0]
    return [*phrases, (f". {tally}", ""), *([] if top["matters"] else _unmoving(view, top))]


def tiles(view: View) -> list[tuple[str, str, str]]:
    """The few figures that frame the effects: a name, a value and a remark each."""
    result, raw = view.result, view.game.prediction
    removed = view.in_own_words(" and ".join(view.game.remove))
    remark = view.quantity + f", the mean of {result.n_models} models" * (result.n_models > 1)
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


def _named(view: View, row: Any) -> list[Phrase]:
    tone = "plain" if not row["matters"] else "supports" if row["coef"] > 0 else "opposes"
    noun = view.noun(row["table"].removeprefix("directed_"))
    return [(f"{noun} ", ""), (view.part_name(row["table"], row["rank"], 48), tone)]


def _valued(view: View, row: Any) -> list[Phrase]:
    if _shows_only_in_log_odds(view, row):
        return [*_named(view, row), (f" ({text.signed(row['log_odds'])} in log-odds)", "")]
    return [*_named(view, row), (f" ({text.signed(row['coef'])})", "")]


def _moves(view: View, row: Any) -> str:
    quantity, names = view.quantity, ("coef", "ci_low", "ci_high")
    if _shows_only_in_log_odds(view, row):
        quantity = " of ".join(["log-odds", *quantity.split(" of ", 1)[1:]])
        names = ("log_odds", "log_odds_ci_low", "log_odds_ci_high")
    effect, *ends = (row[name] for name in names)
    words = f"{'raises' if effect > 0 else 'lowers'} the {quantity}"
    words = f": on average it {words} by {text.number(abs(effect))}"
    if row["exact"] or not np.isfinite(ends[0]):
        return words
    low, high = sorted(np.sign(effect) * np.array(ends))
    return f"{words} ({view.level} interval {text.number(low)} to {text.number(high)})"


def _shows_only_in_log_odds(view: View, row: Any) -> bool:
    is_clear = abs(row["coef"]) >= view.result.least_effect and not row["qvalue"] > view.q
    return "log_odds" in row and not is_clear


def _unmoving(view: View, row: Any) -> list[Phrase]:
    """Why a table's first row is not the first that is named."""
    if not row["importance_ci_low"] > 0 or view.result.settings.rank_by == "support":
        return []
    why = "small" if abs(row["coef"]) < view.result.least_effect else "unclear"
    opening = (" The answer depends most on ", "")
    return [opening, *_named(view, row), (f", whose effect on this output is {why}.", "")]
