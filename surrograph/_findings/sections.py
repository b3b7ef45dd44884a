"""What every view of the findings says: a section per output, and the method in words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from surrograph._findings.examples import Example
from surrograph._findings.motifs import Motif
from surrograph._report.text import capital, interval, left_to_right, one_line, signed
from surrograph._text import counted

HEADINGS = {
    "groups": "Group",
    "edges": "Kind of edge",
    "nodes": "Kind of node",
    "features": "Feature",
    "motifs": "Motif",
}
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
    noun: str  # what was explained, such as "node"
    n_models: int
    n_explanations: int
    n_clusters: int
    by: str
    motif_size: int
    min_clusters: int
    confidence: float
    correction: str
    seed: int
    foot: Mapping[str, str]

    @property
    def unit(self) -> str:
        """What a cluster is."""
        return self.noun if self.n_clusters == self.n_explanations else "cluster"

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
        noun = self.noun if self.n_models == 1 else "explanation"
        return {
            "Targets": f"{counted(self.n_explanations, noun)} in "
            f"{counted(self.n_clusters, 'cluster')}, each of which counts once",
            "Uncertainty": self.uncertainty,
            "Kinds": _KINDS[self.by],
            "Motifs": motifs if self.motif_size > 1 else "not looked for",
            "Intervals": f"{self.percent}, clustered and widened for skew; for rows seen in at "
            f"least {self.min_clusters} clusters",
            "Correction": _CORRECTIONS[self.correction],
        }

    @property
    def uncertainty(self) -> str:
        if self.n_models == 1:
            return "between targets, for this one model; a retrained one may differ"
        return f"between targets and between retrainings, over {self.n_models} models"

    @property
    def terms(self) -> dict[str, str]:
        """The words of the tables, for a reader who did not make them."""
        target = " The target is the black square, and is named target or starred."
        if self.noun in ("graph", "molecule"):
            target = ""
        return {
            "Effect": "How far keeping an edge or node moves the output, on average. It supports "
            "the output if that is upwards, and opposes it if downwards.",
            "Kind": f"Edges or nodes that are alike, here {_KINDS[self.by]}. A dash is an edge in "
            "both directions, and an arrow is one in a single direction.",
            "Group": "Edges or nodes that were removed together, such as a functional group.",
            "Motif": "A small pattern of edges that recurs. Its name walks along them, and letters "
            f"or numbers tell its nodes apart.{target}",
            "Clusters": "How many independent cases a row rests on. Each target is one, unless "
            "similar targets were put together.",
            "Few targets": "There are too few clusters to tell whether rare targets carry the "
            "effect. The interval holds only if they do not.",
            "Found in": "The share of the explanations that hold the motif.",
            "Interval": f"Where the mean effect over all such targets lies, with {self.percent} "
            "confidence. Too few means too few clusters to tell.",
            "q": "A p-value corrected for the number of rows: the smaller, the surer. An effect is "
            f"clear if it is under {self.alpha:g}.",
            "Examples": "The explanations in which the row's effect is at its median and at its "
            "largest.",
        }

    @property
    def meaning(self) -> str:
        return (
            "A kind's effect is the mean effect of one such edge or node; a motif's is the mean "
            "sum over its edges. They say nothing of causes in the world."
        )


@dataclass(frozen=True, eq=False)
class Section:
    """One output's rows of each table, with a `name`, a `pattern` and `examples` each."""

    output: Output
    tables: dict[str, pd.DataFrame]
    k: int
    title: str
    verdicts: list[str]
    has_clear_rows: bool

    def leading(self, table: str) -> pd.DataFrame:
        return self.tables[table].head(self.k)


def sections(
    tables: Mapping[str, pd.DataFrame],
    shapes: Sequence[Motif],
    examples: Mapping[str, Sequence[tuple[Example, ...]]],
    outputs: Sequence[Output],
    method: Method,
    k: int,
) -> list[Section]:
    named = {
        key: table.assign(
            name=table["motif" if key == "motifs" else "kind"].map(one_line),
            pattern=pd.Series(shapes, dtype=object) if key == "motifs" else table["kind"],
            examples=pd.Series(examples[key], dtype=object),
        )
        for key, table in tables.items()
    }
    return [_section(named, output, method, k) for output in outputs]


def _section(tables: Mapping[str, pd.DataFrame], output: Output, method: Method, k: int) -> Section:
    of_output = {key: table[table["output"] == output.number] for key, table in tables.items()}
    title = one_line(f"{output.quantity}: {counted(output.n_explanations, method.noun)}")
    verdicts = [
        _verdict(rows, key, method)
        for key, rows in of_output.items()
        if rows["qvalue"].notna().any()
    ]
    if not verdicts:
        verdicts = [f"Too few targets to test: no kind is seen in {method.min_clusters} clusters."]
    has_clear_rows = any((rows["qvalue"] < method.alpha).any() for rows in of_output.values())
    return Section(output, of_output, k, capital(title), verdicts, has_clear_rows)


def _verdict(rows: pd.DataFrame, table: str, method: Method) -> str:
    """Every clear kind by name. Motifs overlap, so all but the first on a side are counted."""
    clear, sentences = rows[rows["qvalue"] < method.alpha], []
    sides = {"support": clear[clear["coef"] > 0], "oppose": clear[clear["coef"] < 0]}
    for verb, side in sides.items():
        if side.empty:
            continue
        first, *others = side.itertuples()
        figures = f"{signed(first.coef)}, interval {interval(first.ci_low, first.ci_high)}"
        if table == "groups":
            figures += f", in {counted(first.n_clusters, method.unit)}"
        named = [f"{left_to_right(first.name)} ({figures})"]
        if table != "motifs":
            named += [f"{left_to_right(row.name)} ({signed(row.coef)})" for row in others]
        elif others:
            named.append(f"and {len(others):,} more")
        sentences.append(f"{table.capitalize()} that {verb} it: {', '.join(named)}.")
    return " ".join(sentences) or f"No {HEADINGS[table].lower()} has a clear effect."
