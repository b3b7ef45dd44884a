"""A result as plain text."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence

import numpy as np

from surrograph._players import HELD, ZERO
from surrograph._report.text import digits_for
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


def output_text(result: Result, output: float, least_digits: int = 4) -> str:
    """With more digits if a change that matters would not show in these."""
    return f"{output:.{max(least_digits, digits_for(output, result.least_effect))}g}"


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
        "Prediction": f"{quantity(result)} = {output_text(result, result.prediction)} "
        f"({output_text(result, result.baseline)} with every player off); {source}",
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
    n_mattering = {table: int(result.matters(table).sum()) for table in tables}
    size = f"the {quantity(result).partition(' of ')[0]} by {result.least_effect:g} or more"
    if result.log_odds is not None:
        size = size.replace(" or more", f", or its log-odds by {LEAST_LOG_ODDS:g}")
    if any(n_mattering.values()):
        counts = [
            f"{n:,} of {counted(len(result.matters(table)), table.removesuffix('s'))}"
            for table, n in n_mattering.items()
            if n
        ]
        verb = "moves" if sum(n_mattering.values()) == 1 else "move"
        return f"{' and '.join(counts)} clearly {verb} {size} (*)"
    # Wide intervals, as from models that disagree, are no evidence that nothing matters.
    largest = _largest_possible(result, tables)
    if largest is not None:
        return f"Nothing is clear: no player surely moves {size}, but one may by up to {largest}"
    if result.n_models > 1 and _matters_in_every_model(result, tables):
        return f"Nothing is clear: each model has players that move {size}, but they do not agree"
    if _is_rounded_to_certainty(result):
        return "Nothing can be told: the model rounds every sample's probability to certainty"
    stays = abs(result.prediction - result.baseline) <= 10 * result.least_effect
    if stays and result.players.n and result.game.remove == ("edges",):
        return (
            f"Nothing here matters much, so the graph is not the reason: no edge clearly moves "
            f"{size}, and with none of them it is still {output_text(result, result.baseline, 3)}"
        )
    return f"Nothing here matters much: no player clearly moves {size}"


def _is_rounded_to_certainty(result: Result) -> bool:
    """A probability of exactly 0 or 1 has no log-odds to fall back on."""
    if result.readout.returns not in ("probs", "multilabel_probs") or not result.players.n:
        return False
    raw = np.vstack([result.evidence.raw, result.evidence.baseline])
    return bool(np.isin(raw, (0, 1)).all() and not np.ptp(raw, axis=0).any())


def _matters_in_every_model(result: Result, tables: Sequence[str]) -> bool:
    singles = map(result.for_model, range(result.n_models))
    return all(any(single.matters(table).any() for table in tables) for single in singles)


def _largest_possible(result: Result, tables: Sequence[str]) -> str | None:
    """The largest effect within any row's interval, if that is ten times what matters."""
    criteria_by_table = [result.criteria(table) for table in tables]
    criteria_by_scale = zip(*criteria_by_table, strict=True)
    for unit, criteria in zip(("", " in log-odds"), criteria_by_scale, strict=False):
        ends = [columns[end].ravel() for columns, _ in criteria for end in ("ci_low", "ci_high")]
        largest = np.abs(np.nan_to_num(np.concatenate(ends))).max(initial=0)
        _, least_effect = criteria[0]
        if largest > 10 * least_effect:
            return f"{largest:.2g}{unit}"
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
    players, game = result.players, result.game
    n_directed = np.count_nonzero(players.edge_row != HELD)
    counts = {
        "edges": f"{counted(players.n_rows, 'edge')} ({n_directed:,} directed)",
        "nodes": counted(int(np.count_nonzero(players.node_switch != HELD)), "node"),
        "features": counted(len(players.feature_names), "feature"),
    }
    text = ", ".join(counts[kind] for kind in game.remove)
    if game.remove != ("features",):
        hops = game.hops
        text += " in the whole graph" if hops is None else f" within {counted(hops, 'hop')}"
    n_zero = np.count_nonzero(np.append(players.edge_switch, players.node_switch) == ZERO)
    if n_zero:
        text += f"; {n_zero:,} cannot reach the output and are exactly zero"
    return text


def _table(result: Result, table: str, k: int) -> list[str]:
    all_rows = result.table(table)
    if not len(all_rows) or not k:
        return []
    ranks = np.union1d(np.arange(min(k, len(all_rows))), result.opponents(table))
    rows, all_names = all_rows.iloc[ranks], result.names(table)
    names = [_printable(all_names[rank]) for rank in ranks]
    matters = result.matters(table)[result.analysis.order(table)][ranks]
    n_models, has_log_odds = result.n_models, "log_odds" in rows

    header = [table.removesuffix("s"), "importance", "error", "effect "]
    header += [f"{100 * result.settings.confidence:g}% interval", "p", "q"]
    if n_models > 1:
        header.append("agree")
    if has_log_odds:
        header.append("log-odds")
    lines = []
    for name, row_matters, row in zip(names, matters, rows.itertuples(), strict=True):
        error = f"{row.importance_std_err:#.2g}" if row.importance_std_err > 0 else ""
        star = "*" if row_matters else " "
        cells = [name, _effect(row.importance).removeprefix("+"), error, _effect(row.coef) + star]
        if row.exact:
            cells += ["exact", "", ""]
        elif np.isfinite(row.std_err):
            interval = f"[{_effect(row.ci_low)}, {_effect(row.ci_high)}]"
            cells += [interval, p_value(row.pvalue), p_value(row.qvalue)]
        else:
            cells += ["", "", ""]
        if n_models > 1:
            cells.append(f"{round(row.sign_agreement * n_models)}/{n_models}")
        if has_log_odds:
            cells.append(_effect(row.log_odds))
        lines.append(cells)

    below = []
    if len(all_rows) > len(rows):
        below.append(f"... and {len(all_rows) - len(rows):,} more in .{table}")
    if table == "groups":
        for name, members in zip(names, rows["members"], strict=True):
            below.append(wrapped(textwrap.shorten(_printable(members), 240), f"{name}: "))
    return ["", *aligned(header, lines), *below]


def _effect(value: float) -> str:
    """Three digits, trailing zeros too, so that a column reads evenly."""
    return f"{value:+#.3g}".removesuffix(".") if value else "0"


def _printable(text: str) -> str:
    """Names may hold line breaks or terminal escapes, which must not act."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
