"""A result as plain text."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable

import numpy as np

from surrograph._players import HELD, ZERO
from surrograph._results import Result
from surrograph._results.analysis import LEAST_LOG_ODDS
from surrograph._results.readout import quantity_of
from surrograph._text import WIDTH, aligned, counted, p_value, wrapped


class Summary(str):
    """Text that also shows as text at a prompt."""

    def __repr__(self) -> str:
        return str(self)


def summarise(whole: Result, k: int) -> Summary:
    result = whole.for_output()
    lines = [f"Explanation of {_printable(result.task.label)}", "=" * WIDTH]
    lines += [wrapped(text, f"{name:<12}") for name, text in facts(result).items()]
    if whole.readout.output == "all":
        lines.append(wrapped("All were fitted; for_output(c) shows another.", f"{'Outputs':<12}"))
    for table in ("groups", *result.game.remove, "interactions"):
        if table in result.analysis.tables:
            lines += _table(result, table, k)
    lines.append("")
    lines += [wrapped(text, "Warning: ") for text in result.warnings]
    lines += [wrapped(text, "Note: ") for text in result.notes]
    lines.append(wrapped(meaning(result), ""))
    return Summary("\n".join(lines))


def quantity(result: Result) -> str:
    """What a one-output result explains, such as "probability of class 3"."""
    game = result.game
    return quantity_of(result.readout, len(game.prediction), "link" in game.request)


def facts(result: Result) -> dict[str, str]:
    """What a one-output result found and how it was made, by heading."""
    settings, fit, n = result.settings, result.analysis.fit.method, result.n_samples
    if np.isfinite(result.r2):
        fit += f"; R2 {result.r2:.3f}" + ("" if result.analysis.fit.exact else " out of sample")
    drawn = f"{n:,} by {result.run.sampler}, seed {result.game.seed}"
    if result.evidence.masks.design.exact:
        drawn = f"all {n:,} combinations, enumerated, so the effects are exact" if n > 1 else "none"
    against = f", against effects up to {settings.min_effect:g}" if settings.min_effect else ""
    source = f"the model returns {result.readout.returns}"
    if result.n_models > 1:
        source = f"the mean of {result.n_models} models"
    return {
        "Prediction": f"{quantity(result)} = {result.prediction:.4g} "
        f"({result.baseline:.4g} with every player off); {source}",
        "Finding": finding(result),
        "Uncertainty": uncertainty(result.n_models),
        "Players": players_of(result),
        "Samples": drawn,
        "Path": result.run.path,
        "Surrogate": fit,
        "Tests": f"q-values by {settings.correction}{against}; ranked by {settings.rank_by}",
    }


def finding(result: Result) -> str:
    """How many players have an effect that is large enough to matter."""
    tables = ("groups", *result.game.remove)
    marks = {table: result.matters(table) for table in tables}
    size = f"the {quantity(result).partition(' of ')[0]} by {result.least_effect:g} or more"
    if result.log_odds is not None:
        size = size.replace(" or more", f", or its log-odds by {LEAST_LOG_ODDS:g}")
    if counts := [f"{m.sum():,} of {counted(len(m), t[:-1])}" for t, m in marks.items() if m.any()]:
        moves = "moves" if sum(m.sum() for m in marks.values()) == 1 else "move"
        return f"{' and '.join(counts)} clearly {moves} {size} (*)"
    # Wide intervals, as from models that disagree, are no evidence that nothing matters.
    if reach := _largest_possible(result, tables):
        return f"Nothing is clear: no player surely moves {size}, but one may by up to {reach}"
    each = map(result.for_model, range(len(result.analysis.members)))
    if result.n_models > 1 and all(any(one.matters(t).any() for t in tables) for one in each):
        return f"Nothing is clear: each model has players that move {size}, but they do not agree"
    if _is_rounded_to_certainty(result):
        return "Nothing can be told: the model rounds every sample's probability to certainty"
    stays = abs(result.prediction - result.baseline) <= 10 * result.least_effect
    if stays and result.players.n and result.game.remove == ("edges",):
        return (
            f"Nothing here matters much, so the graph is not the reason: no edge clearly moves "
            f"{size}, and with none of them it is still {result.baseline:.3g}"
        )
    return f"Nothing here matters much: no player clearly moves {size}"


def _is_rounded_to_certainty(result: Result) -> bool:
    """A probability of exactly 0 or 1 has no log-odds to fall back on."""
    if result.readout.returns not in ("probs", "multilabel_probs") or not result.players.n:
        return False
    raw = np.vstack([result.evidence.raw, result.evidence.baseline])
    return bool(np.isin(raw, (0, 1)).all() and not np.ptp(raw, axis=0).any())


def _largest_possible(result: Result, tables: Iterable[str]) -> str | None:
    """The largest effect within any row's interval, if that is ten times what matters."""
    for criteria, unit in zip(
        zip(*map(result.criteria, tables), strict=True), ("", " in log-odds"), strict=False
    ):
        ends = [columns[end].ravel() for columns, _ in criteria for end in ("ci_low", "ci_high")]
        reach, least = np.abs(np.nan_to_num(np.concatenate(ends))).max(initial=0), criteria[0][1]
        if reach > 10 * least:
            return f"{reach:.2g}{unit}"
    return None


def uncertainty(n_models: int) -> str:
    """Which kind the intervals carry."""
    if n_models == 1:
        return "sampling only, for this one model; a retrained one may differ"
    return f"retraining and sampling, over {n_models} models that share their samples"


def meaning(result: Result) -> str:
    effect = "the mean change from keeping it, while others go at random"
    if result.evidence.masks.design.sum_constraint:
        effect = "a Shapley value, so that the effects add up to prediction - baseline"
    return (
        "Importance is how much the answer depends on a player; its effect is which way, and how "
        f"far, it moves this output: {effect}. They say nothing of causes in the world."
    )


def players_of(result: Result) -> str:
    players, made = result.players, result.game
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


def _table(result: Result, table: str, k: int) -> list[str]:
    rows, several = result.table(table), result.n_models > 1
    if not len(rows) or not k:
        return []
    ranks = np.union1d(np.arange(min(k, len(rows))), result.opponents(table))
    names = [_printable(name) for name in np.array(result.names(table), dtype=object)[ranks]]
    marks = result.matters(table)[result.analysis.order(table)][ranks]
    has_log_odds = "log_odds" in rows
    header = [table[:-1], "importance", "error", "effect "]
    header += [f"{100 * result.settings.confidence:g}% interval", "p", "q", *["agree"] * several]
    header += ["log-odds"] * has_log_odds
    cells = []
    for name, mark, row in zip(names, marks, rows.iloc[ranks].itertuples(), strict=True):
        tests = ["exact", "", ""] if row.exact else ["", "", ""]
        if not row.exact and np.isfinite(row.std_err):
            interval = f"[{_effect(row.ci_low)}, {_effect(row.ci_high)}]"
            tests = [interval, p_value(row.pvalue), p_value(row.qvalue)]
        if several:
            tests.append(f"{round(row.sign_agreement * result.n_models)}/{result.n_models}")
        if has_log_odds:
            tests.append(_effect(row.log_odds))
        error = f"{row.importance_std_err:#.2g}" if row.importance_std_err > 0 else ""
        importance = [_effect(row.importance).removeprefix("+"), error]
        cells.append([name, *importance, _effect(row.coef) + " *"[int(mark)], *tests])
    n_more = len(rows) - len(ranks)
    more = [f"... and {n_more:,} more in .{table}"] if n_more else []
    if table == "groups":
        for name, members in zip(names, rows["members"].iloc[ranks], strict=True):
            more.append(wrapped(textwrap.shorten(_printable(members), 240), f"{name}: "))
    return ["", *aligned(header, cells), *more]


def _effect(value: float) -> str:
    """Three digits, trailing zeros too, so that a column reads evenly."""
    return f"{value:+#.3g}".removesuffix(".") if value else "0"


def _printable(text: str) -> str:
    """Names may hold line breaks or terminal escapes, which must not act."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
