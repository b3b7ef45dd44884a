"""The result of aggregating many explanations."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from surrograph._errors import unknown
from surrograph._findings import views
from surrograph._findings.motifs import Motif
from surrograph._findings.sections import Method, Output, Section, sections
from surrograph._options import whole_number
from surrograph._report.summary import Summary
from surrograph._report.tables import write_csv
from surrograph._report.text import Destination, deliver
from surrograph._text import counted


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """What drives each of a model's outputs, over many targets. Immutable; made by `aggregate`.

    Tables are fresh DataFrames. Within an `output`, the first row has the largest effect that its
    interval vouches for. A positive `coef` supports the output.
    """

    _tables: Mapping[str, pd.DataFrame]
    _shapes: tuple[Motif, ...]  # one per row of the motifs' table
    _outputs: tuple[Output, ...]
    _method: Method
    warnings: tuple[str, ...]

    @property
    def edges(self) -> pd.DataFrame:
        """A row per output and `kind` of edge.

        `coef` is the effect of one such edge, averaged within each cluster and then over the
        `n_clusters` that have one. `total` is the summed effect of all such edges per explanation.
        """
        return self._table("edges")

    @property
    def nodes(self) -> pd.DataFrame:
        """Likewise per kind of node; empty unless `remove=` included "nodes"."""
        return self._table("nodes")

    @property
    def motifs(self) -> pd.DataFrame:
        """A row per output and recurring `motif` of `size` edges.

        `coef` is the summed effect of one copy's edges, averaged like that of a kind of edge, and
        `share` the share of explanations that hold a copy. Both come from clusters that had no
        part in choosing the motif.
        """
        return self._table("motifs")

    def summary(self, k: int = 5) -> Summary:
        """Text: the `k` leading rows of each table for each output, and the method."""
        return Summary(views.text(self._sections(k), self._method, self.warnings))

    def plot(
        self, kind: str = "edges", *, output: int | None = None, k: int = 10, ax: Any = None
    ) -> Any:
        """A forest plot of the `k` leading "edges", "nodes" or "motifs".

        Returns the Axes, or a list with one for each output if there are several and `output` does
        not choose.
        """
        self._table(kind)
        return views.plot(self._sections(k, output), kind, self._method, ax)

    def to_html(
        self, path: Destination = None, *, k: int = 8, title: str = "What drives the model"
    ) -> str | None:
        """A report in one file, which needs no network. Returned as text if there is no `path`."""
        page = views.html("findings.html", self._sections(k), self._method, self.warnings, title)
        return deliver(page, path)

    def to_csv(self, path: Destination = None, *, table: str = "edges") -> str | None:
        """A table as CSV, in which names stay text when a spreadsheet opens it."""
        return write_csv(self._table(table), path)

    def to_latex(
        self,
        path: Destination = None,
        *,
        table: str = "edges",
        k: int = 10,
        caption: str | None = None,
        label: str | None = None,
    ) -> str | None:
        """Each output's `k` leading rows of a table, as a booktabs tabular."""
        self._table(table)
        source = views.latex(self._sections(k), table, self._method, caption=caption, label=label)
        return deliver(source, path)

    def _repr_html_(self) -> str:
        return views.html(
            "findings_compact.html", self._sections(5), self._method, self.warnings, ""
        )

    def __repr__(self) -> str:
        outputs = counted(len(self._outputs), "output")
        return f"<Findings on {outputs} from {counted(self._method.n_explanations, 'explanation')}>"

    def __str__(self) -> str:
        return str(self.summary())

    def _table(self, name: str) -> pd.DataFrame:
        if name not in self._tables:
            raise unknown("table", name, self._tables)
        return self._tables[name].copy()

    def _sections(self, k: int, output: int | None = None) -> list[Section]:
        chosen = [each for each in self._outputs if output in (None, each.number)]
        if not chosen:
            raise unknown("output", output, [each.number for each in self._outputs])
        k = whole_number("k", k, 1)
        return sections(self._tables, self._shapes, chosen, self._method, k)
