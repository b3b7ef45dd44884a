"""What every view of the findings says: a section per output, and the method in words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from surrograph._findings.motifs import Motif
from surrograph._report.text import interval, one_line, signed
from surrograph._text import counted

HEADINGS = {"edges": "Kind of edge", "nodes": "Kind of node", "motifs": "Motif"}
_KINDS = {
    "labels": "by the labels at an edge's ends",
    "type": "by edge type",
    "distance": "by how far an edge's ends are from the target, which is hop 0",
    "key": "by your key",
    "nothing": "all edges together, since the nodes have no labels (node_labels=)",
}
_CORRECTIONS = {
    "bonferroni": "Bonferroni: all intervals of a table hold at once",
    "fdr_bh": "Benjamini-Hochberg q-values; intervals widened to match",
    "none": "none: each interval holds only if its row was chosen beforehand",
}


@dataclass(frozen=True)
class Output:
    number: int
    quantity: str  # such as "probability of class 0"
    n_explanations: int


@dataclass(frozen=True)
class Method:
    level: str
    n_explanations: int
    n_clusters: int
    by: str
    motif_size: int
    min_clusters: int
    confidence: float
    correction: str
    seed: int

    @property
    def percent(self) -> str:
        return f"{100 * self.confidence:g}%"

    @property
    def alpha(self) -> float:
        return round(1 - self.confidence, 12)

    @property
    def facts(self) -> dict[str, str]:
        motifs = (
            f"up to {self.motif_size} edges; chosen on a third of the clusters (seed {self.seed}) "
            "and measured on all their copies in the rest"
        )
        return {
            "Targets": f"{counted(self.n_explanations, self.level)} in "
            f"{counted(self.n_clusters, 'cluster')}, each of which counts once",
            "Kinds": _KINDS[self.by],
            "Motifs": motifs if self.motif_size > 1 else "not looked for",
            "Intervals": f"{self.percent}, clustered and widened for skew; for rows seen in at "
            f"least {self.min_clusters} clusters",
            "Correction": _CORRECTIONS[self.correction],
        }

    @property
    def meaning(self) -> str:
        return (
            "A kind's effect is the mean effect of one such edge or node; a motif's is the mean "
            "sum over its edges. Intervals measure the variation between targets, for this model; "
            "they say nothing of retraining or of causes in the world."
        )


@dataclass(frozen=True, eq=False)
class Section:
    """One output's leading `rows` of each table. All have a `name`, and motifs also a `shape`."""

    output: Output
    rows: dict[str, pd.DataFrame]
    n_more: dict[str, int]
    title: str
    verdict: str


def sections(
    tables: Mapping[str, pd.DataFrame],
    shapes: Sequence[Motif],
    outputs: Sequence[Output],
    method: Method,
    k: int,
) -> list[Section]:
    named = {of: table.assign(name=table.iloc[:, 1].map(one_line)) for of, table in tables.items()}
    named["motifs"]["shape"] = pd.Series(shapes, dtype=object)
    made = []
    for output in outputs:
        own = {of: table[table["output"] == output.number] for of, table in named.items()}
        title = one_line(f"{output.quantity}: {counted(output.n_explanations, method.level)}")
        of = "edges" if len(own["edges"]) else "nodes"
        made.append(
            Section(
                output,
                rows={of: table.head(k) for of, table in own.items()},
                n_more={of: max(0, len(table) - k) for of, table in own.items()},
                title=title[0].upper() + title[1:],
                verdict=_verdict(own[of], of[:-1], method),
            )
        )
    return made


def _verdict(kinds: pd.DataFrame, player: str, method: Method) -> str:
    """The leading kinds on each side, in a sentence or two."""
    if kinds["qvalue"].isna().all():
        return f"Too few targets to test: no kind is seen in {method.min_clusters} clusters."
    clear, sentences = kinds[kinds["qvalue"] < method.alpha], []
    for word, side in (("support", clear["coef"] > 0), ("opposition", clear["coef"] < 0)):
        if side.any():
            row = clear[side].iloc[0]
            sentences.append(
                f"Leading {word}: {row['name']}, {signed(row['coef'])} per {player} "
                f"({interval(row['ci_low'], row['ci_high'])})."
            )
    return " ".join(sentences) or f"No kind of {player} has a clear effect."
