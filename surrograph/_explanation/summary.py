"""A result as plain text."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from surrograph._players import HELD, ZERO
from surrograph._text import WIDTH, aligned, counted, p_value, wrapped

if TYPE_CHECKING:
    from surrograph._explanation.explanation import Explanation


class Summary(str):
    """Text that also shows as text at a prompt."""

    def __repr__(self) -> str:
        return str(self)


def summarise(whole: Explanation, k: int) -> Summary:
    exp = whole.for_output()
    lines = [f"Explanation of {_printable(exp._provenance.task.label)}", "=" * WIDTH]
    for name, text in facts(exp).items():
        lines.append(wrapped(text, f"{name:<12}"))
    if whole.output == "all":
        lines.append(wrapped("All were fitted; for_output(c) shows another.", f"{'Outputs':<12}"))
    for table in ("groups", *exp._provenance.remove, "interactions"):
        if table in exp._tables:
            lines += _table(exp, table, k)
    lines.append("")
    lines += [wrapped(text, "Warning: ") for text in exp.warnings]
    lines += [wrapped(text, "Note: ") for text in exp.notes]
    lines.append(wrapped(meaning(exp), ""))
    return Summary("\n".join(lines))


def quantity(exp: Explanation) -> str:
    """What a one-output result explains, such as "probability of class 3"."""
    several = len(exp._provenance.prediction) > 1
    if exp.scale == "raw":
        return f"raw output {exp.output}" if several else "raw output"
    kind = "probability" if exp.scale == "probability" else "log-odds"
    if not several:
        link = exp._provenance.task.level == "link"
        return f"{kind} of the {'link' if link else 'positive class'}"
    return f"{kind} of {'label' if exp.returns.startswith('multilabel') else 'class'} {exp.output}"


def facts(exp: Explanation) -> dict[str, str]:
    """How a one-output result was made, by heading."""
    made, settings = exp._provenance, exp._analysis.settings
    n, fit = len(exp.samples), exp._analysis.fit.method
    if np.isfinite(exp.r2):
        fit += f"; R2 {exp.r2:.3f}" + ("" if exp.exact else " out of sample")
    drawn = f"{n:,} by {made.sampler}, seed {exp.seed}"
    if exp.samples.design.exact:
        drawn = f"all {n:,} combinations, enumerated, so the effects are exact" if n > 1 else "none"
    against = f", against effects up to {settings.min_effect:g}" if settings.min_effect else ""
    return {
        "Prediction": f"{quantity(exp)} = {exp.prediction:.4g} "
        f"({exp.baseline:.4g} with every player off); the model returns {exp.returns}",
        "Players": _players(exp),
        "Samples": drawn,
        "Path": exp.path,
        "Surrogate": fit,
        "Tests": f"q-values by {settings.correction}{against}; ranked by {settings.rank_by}",
    }


def meaning(exp: Explanation) -> str:
    effect = (
        "a Shapley value: the effects add up to prediction - baseline"
        if exp.samples.design.sum_constraint
        else "the mean change in the output from keeping a player, while others go at random"
    )
    return (
        f"An effect is {effect}. Intervals and p-values measure sampling error for this model and "
        "this graph; they say nothing of retraining or of causes in the world."
    )


def _players(exp: Explanation) -> str:
    players, made = exp._analysis.players, exp._provenance
    directed = np.count_nonzero(players.edge_row != HELD)
    counts = {
        "edges": f"{counted(players.n_rows, 'edge')} ({directed:,} directed)",
        "nodes": counted(int(np.count_nonzero(players.node_switch != HELD)), "node"),
        "features": counted(len(players.feature_names), "feature"),
    }
    text = ", ".join(counts[kind] for kind in made.remove)
    if made.remove != ("features",):
        text += (
            " in the whole graph" if made.hops is None else f" within {counted(made.hops, 'hop')}"
        )
    zero = sum(int((switch == ZERO).sum()) for switch in (players.edge_switch, players.node_switch))
    return text + (f"; {zero:,} cannot reach the output and are exactly zero" if zero else "")


def _table(exp: Explanation, table: str, k: int) -> list[str]:
    rows = exp._table(table)
    if not len(rows) or not k:
        return []
    names = [_printable(name) for name in exp._names(table)[:k]]
    interval = f"{100 * exp._analysis.settings.confidence:g}% interval"
    cells = []
    for name, row in zip(names, rows.head(k).itertuples(), strict=True):
        tests = ["exact", "", ""] if row.exact else ["", "", ""]
        if not row.exact and np.isfinite(row.std_err):
            tests = [
                f"[{_effect(row.ci_low)}, {_effect(row.ci_high)}]",
                p_value(row.pvalue),
                p_value(row.qvalue),
            ]
        cells.append([name, _effect(row.coef), *tests])
    more = [f"... and {len(rows) - k:,} more in .{table}"] if len(rows) > k else []
    return ["", *aligned([table[:-1], "effect", interval, "p", "q"], cells), *more]


def _effect(value: float) -> str:
    """Three digits, trailing zeros too, so that a column reads evenly."""
    return f"{value:+#.3g}".removesuffix(".") if value else "0"


def _printable(text: str) -> str:
    """Names may hold line breaks or terminal escapes, which must not act."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
