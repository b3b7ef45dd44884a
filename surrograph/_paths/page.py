"""The paths of one prediction as a page."""

from collections.abc import Sequence

import pandas as pd

from surrograph._paths.picture import Chain, step_label
from surrograph._report import text
from surrograph._report.answers import Part, Row, Stop, Table
from surrograph._report.forest import ForestCell, forest_cells, tone_of
from surrograph._report.story import Phrase
from surrograph._text import counted

TERMS = {
    "Effect": "The part of the output that needs all of a path's edges together. What fewer of "
    "them bring about is left out, so a shared edge is not counted twice.",
    "Metapath": "A sequence of node types and relations. Its total is over all its paths.",
    "Interval": "A row is grey if its interval holds zero.",
}
_MOST_METAPATHS = 12


def lede(table: pd.DataFrame, quantity: str, level: str, max_length: int) -> list[Phrase]:
    if not len(table):
        return [Phrase(f"No path of up to {counted(max_length, 'edge')} has an effect.")]
    first = table.iloc[0]
    verb, effect, low, high = "raises", first["coef"], first["ci_low"], first["ci_high"]
    if effect < 0:
        verb, effect, low, high = "lowers", -effect, -high, -low
    return [
        Phrase("The strongest path: "),
        Phrase(first["sentence"], tone_of(first["coef"])),
        Phrase(
            f" It {verb} the {quantity} by {text.number(effect)} ({level} interval "
            f"{text.number(low)} to {text.number(high)})."
        ),
    ]


def parts(
    table: pd.DataFrame, chains: Sequence[Chain], metapaths: pd.DataFrame, level: str
) -> list[Part]:
    shown = []
    if len(table):
        cells = _cells(table, "sentence")
        rows = [Row(cell, path=_stops(chain)) for cell, chain in zip(cells, chains, strict=True)]
        shown.append(
            Part("The strongest paths", [Table("paths", "Path", rows, level, has_q=False)])
        )
    if len(metapaths):
        leading, n_more = metapaths.head(_MOST_METAPATHS), len(metapaths) - _MOST_METAPATHS
        cells = _cells(leading, "metapath")
        totals = Table(
            "metapaths",
            "Metapath",
            [Row(cell, [f"{n:,}"]) for cell, n in zip(cells, leading["n_paths"], strict=True)],
            level,
            measure="Total",
            columns=["Paths"],
            has_q=False,
            remark=f"And {n_more:,} more, in paths.metapaths." if n_more > 0 else "",
        )
        shown.append(Part("All paths, by metapath", [totals]))
    return shown


def _cells(rows: pd.DataFrame, name_column: str) -> list[ForestCell]:
    cells = forest_cells(rows.assign(name=rows[name_column]))
    for cell, row in zip(cells, rows.itertuples(), strict=True):
        if row.ci_low <= 0 <= row.ci_high:
            cell["tone"] = "unclear"
    return cells


def _stops(chain: Chain) -> list[Stop]:
    steps = [*map(step_label, chain.steps), ""]
    names = [text.one_line(name, 40) for name in chain.names]
    return list(map(Stop, names, chain.is_target, steps))
