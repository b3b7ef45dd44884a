"""A result in plain sentences."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from surrograph._report import agreement, summary, text
from surrograph._report.forest import tone_of
from surrograph._report.view import BOTH_WAYS, View
from surrograph._text import counted, percent

Row = Mapping[str, Any]
"""A row of `View.player_rows`."""


class Phrase(NamedTuple):
    words: str
    tone: str = ""
    """For a row's name: "supports", "opposes" or "plain"."""


class Tile(NamedTuple):
    name: str
    value: str
    remark: str


def headline(view: View) -> str:
    """Such as "Node 7 is predicted as class 2"."""
    readout, raw = view.result.readout, view.game.prediction
    prediction = value(view, view.result.prediction)
    if view.sides is not None:
        return _headline_of_contrast(view, *view.sides)
    if readout.exclusive(raw[None]):
        return f"{subject(view)} is predicted as {view.class_name(int(raw.argmax()))}"
    if view.is_link and len(raw) == 1 and readout.scale != "raw":
        return f"{subject(view)} has {view.quantity.split()[0]} {prediction}"
    return f"{subject(view)}: {view.quantity} is {prediction}"


def _headline_of_contrast(view: View, name: str, rival: str) -> str:
    gap = view.result.prediction - (0.5 if view.result.readout.reads_probability else 0)
    place = {1: "ahead of", 0: "level with", -1: "behind"}[int(np.sign(gap))]
    standing = f"{name} is {place} {rival}"
    if len(view.asked_pairs) > 1:  # The sides are the links themselves.
        return text.capital(standing)
    return f"{subject(view)}: {standing}"


def subject(view: View) -> str:
    """What the prediction is about, to open a sentence with."""
    name = view.result.run.name
    if name is not None:
        noun = "Graph" if view.molecule is None else "Molecule"
        return f"{noun} {text.one_line(name, 60)}"
    if not view.game.request and view.molecule is not None:
        return "The molecule"
    if view.players.node_labels is not None:
        ends = BOTH_WAYS.join(view.node_texts[node] for node in view.target_nodes)
        if view.is_link:
            return f"Link {ends}"
        if "node" in view.game.request:
            return ends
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
    opening, counts = text.one_line(subject(view), 48), {"deleting": n_deleted, "adding": n_added}
    edits = [f"{verb} {counted(n, view.noun('edges'))}" for verb, n in counts.items() if n]
    if not edits:
        return f"{opening}: no counterfactual was found"
    if labels[0] != labels[1] and view.result.readout.exclusive(view.game.prediction[None]):
        what = "it"
        before, after = (view.class_name(label or 0) for label in labels)
    else:
        what = f"the {view.quantity}"
        before, after = (value(view, output) for output in outputs)
    return f"{opening}: {' and '.join(edits)} takes {what} from {before} to {after}"


def value(view: View, output: float) -> str:
    """With the digits to show any change that matters, and never rounded to certainty."""
    if view.result.readout.scale == "probability" and 0.9995 <= output < 1:
        return ">0.999"
    return text.number(output, view.result.least_effect) or "undefined"


def drivers(view: View) -> list[Phrase]:
    """The most important rows among those that matter, and how many do."""
    players = view.player_rows
    if not len(players):
        return [Phrase("Nothing that could be removed lies within reach of this prediction.")]
    tally = view.reworded(summary.finding(view.result).removesuffix(" (*)")) + "."
    if players["qvalue"].isna().any():
        tally += " This surrogate gives no intervals, so small effects may be noise."
    if not view.mattering_rows:
        return [Phrase(tally), *_without_effect(view, players.iloc[0])]
    if view.sides is not None:
        return [*_for_each_side(view, *view.sides), Phrase(tally)]

    leading, *other_tables = view.mattering_rows
    first, *following = leading.head(3).to_dict("records")
    phrases = [Phrase("What matters most is "), *_named(view, first)]
    if not view.ranks_by_effect:
        phrases.append(Phrase(f" (importance {text.number(first['importance'])})"))
    phrases.append(Phrase(_effect_in_words(view, first)))
    if following:
        phrases.append(Phrase(". Next come " if len(following) > 1 else ". Next comes "))
        phrases += _with_figures(view, following[0])
    if len(following) > 1:
        phrases += [Phrase(" and "), *_with_figures(view, following[1])]

    opposed = leading[np.sign(leading["coef"]) != np.sign(first["coef"])]
    if len(opposed) and opposed.index[0] not in leading.index[:3]:
        phrases += [Phrase(". Foremost the other way is "), *_with_figures(view, opposed.iloc[0])]
    for rows in other_tables:
        table = rows["table"].iat[0]
        among = f"{view.noun(table)}s"
        if "groups" in view.tables and table != "features":
            among = f"ungrouped {among}"
        phrases.append(Phrase(f". Among the {among} it is "))
        phrases += _with_figures(view, rows.iloc[0], with_noun=False)
    phrases.append(Phrase(f". {tally}"))

    most_important = players[players["table"] == first["table"]].iloc[0]
    if not most_important["matters"]:
        phrases += _without_effect(view, most_important)
    return phrases


def _for_each_side(view: View, name: str, rival: str) -> list[Phrase]:
    """Of a contrast: the largest effects that matter, in either direction."""
    rows, prediction = view.mattering_rows[0], value(view, view.result.prediction)
    phrases = [Phrase(f"The {view.quantity} is {prediction}. ")]
    for side, sign in ((name, 1), (rival, -1)):
        for_side = rows[np.sign(rows["coef"]) == sign]
        largest = for_side.sort_values("coef", key=np.abs, ascending=False, kind="stable").head(2)
        if largest.empty:
            phrases.append(Phrase(f"No {view.noun(view.opening_table)} clearly favours {side}. "))
            continue
        for opening, row in zip(
            (f"Most for {side}: ", ", then "), largest.to_dict("records"), strict=False
        ):
            phrases += [Phrase(opening), *_named(view, row), Phrase(f" ({_effect(view, row)})")]
        phrases.append(Phrase(". "))
    return phrases


def across_models(view: View) -> list[Phrase]:
    """Which rows of the opening table hold in every model, and which do not."""
    if view.result.n_models == 1 or not view.tables:
        return []
    table, n_models = view.opening_table, view.result.n_models
    verdicts, effects = agreement.of(view, table).verdicts, view.statistics(table)["coef"]
    openings = {
        agreement.HOLDS: f"Holding in all {n_models} models",
        agreement.SOME: "In some models only",
        agreement.OPPOSITE: "With opposite signs in different models",
    }
    phrases = []
    for verdict, opening in openings.items():
        ranks = np.flatnonzero(verdicts == verdict)
        if not len(ranks) and verdict != agreement.HOLDS:
            continue
        among = counted(len(ranks), view.noun(table)) if len(ranks) else f"no {view.noun(table)}"
        phrases.append(Phrase(f"{opening}: {among}"))
        for place, rank in enumerate(ranks[:3].tolist()):
            lead_in = ", " if place else ", led by " if len(ranks) > 3 else ", namely "
            tone = tone_of(effects[rank]) if verdict == agreement.HOLDS else "plain"
            phrases += [Phrase(lead_in), Phrase(view.name(table, rank, 32), tone)]
        phrases.append(Phrase(". "))
    return phrases


def tiles(view: View) -> list[Tile]:
    """The few figures that frame the effects."""
    result = view.result
    removed = view.reworded(" and ".join(view.game.remove))
    samples = "random deletions put to the model"
    if result.evidence.masks.design.exact:
        samples = "every combination was tried"
    return [
        Tile("Prediction", value(view, result.prediction), _prediction_remark(view)),
        Tile(
            "Baseline", value(view, result.baseline), f"with all of this report's {removed} removed"
        ),
        _fit_tile(view),
        Tile("Samples", f"{result.n_samples:,}", samples),
    ]


def _prediction_remark(view: View) -> str:
    result, raw = view.result, view.game.prediction[None]
    remark = view.quantity
    if result.n_models > 1:
        remark += f", the mean of {result.n_models} models"
    if result.readout.scale == "probability" and result.readout.exclusive(raw):
        probabilities = result.readout.probabilities(raw)[0]
        by_probability = np.argsort(-probabilities, kind="stable").tolist()
        rival = next(output for output in by_probability if output != result.readout.output)
        remark += f" ({view.class_name(rival)}: {value(view, probabilities[rival])})"
    return remark


def _fit_tile(view: View) -> Tile:
    if not np.isnan(view.result.r2):
        return Tile("Fit", percent(view.result.r2), "of the output's variation explained")
    varies = np.ptp(view.analysis.explained()[0]) > 0
    remark = "could not be measured" if varies else "the output did not vary"
    return Tile("Fit", "\N{EM DASH}", remark)


def _named(view: View, row: Row, *, with_noun: bool = True) -> list[Phrase]:
    tone = tone_of(row["coef"]) if row["matters"] else "plain"
    name = Phrase(view.name(row["table"], row["rank"], 48), tone)
    noun = view.noun(row["table"].removeprefix("directed_"))
    return [Phrase(f"{noun} "), name] if with_noun else [name]


def _with_figures(view: View, row: Row, *, with_noun: bool = True) -> list[Phrase]:
    """Rows are named in the order of importance, so that is quoted beside the effect."""
    figures = _effect(view, row)
    if not view.ranks_by_effect:
        figures = f"importance {text.number(row['importance'])}, effect {figures}"
    return [*_named(view, row, with_noun=with_noun), Phrase(f" ({figures})")]


def _effect(view: View, row: Row) -> str:
    if _shows_only_in_log_odds(view, row):
        return f"{text.signed(row['log_odds'])} in log-odds"
    return text.signed(row["coef"])


def _effect_in_words(view: View, row: Row) -> str:
    quantity = view.quantity
    effect, low, high = row["coef"], row["ci_low"], row["ci_high"]
    if _shows_only_in_log_odds(view, row):
        _, of, subject = quantity.partition(" of ")
        quantity = f"log-odds{of}{subject}"
        effect, low, high = row["log_odds"], row["log_odds_ci_low"], row["log_odds_ci_high"]
    verb = "raises"
    if effect < 0:
        verb, effect, low, high = "lowers", -effect, -high, -low
    words = f": on average it {verb} the {quantity} by {text.number(effect)}"
    if row["exact"] or not np.isfinite(low):
        return words
    return f"{words} ({view.level} interval {text.number(low)} to {text.number(high)})"


def _shows_only_in_log_odds(view: View, row: Row) -> bool:
    is_clear = abs(row["coef"]) >= view.result.least_effect and not row["qvalue"] > view.q
    return "log_odds" in row and not is_clear


def _without_effect(view: View, row: Row) -> list[Phrase]:
    """Why a table's first row is not the first that is named."""
    if not row["importance_ci_low"] > 0 or view.result.settings.rank_by == "support":
        return []
    why = "small" if abs(row["coef"]) < view.result.least_effect else "unclear"
    return [
        Phrase(
            " Higher in importance is " if view.mattering_rows else " The answer depends most on "
        ),
        *_named(view, row),
        Phrase(f", whose effect on this output is {why}."),
    ]
