"""The result of aggregating many explanations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from surrograph._errors import unknown
from surrograph._findings import views
from surrograph._findings.aggregation import Targets
from surrograph._findings.examples import Example
from surrograph._findings.motifs import Motif
from surrograph._findings.sections import Method, Output, Section, sections
from surrograph._front.rules import Rules, rules_of
from surrograph._options import whole_number
from surrograph._report.examples import Reports
from surrograph._report.summary import Summary
from surrograph._report.tables import write_csv
from surrograph._report.text import Destination, deliver
from surrograph._text import counted


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """What drives each of a model's outputs, over many targets. Immutable; made by `aggregate`.

    Tables are fresh DataFrames. Within an `output`, the first row has the largest effect that its
    interval vouches for. A positive `coef` supports the output.

    Examples
    --------
    >>> import surrograph as sg
    >>> stars = [sg.Graph([list(range(1, n)), [0] * (n - 1)]) for n in range(2, 6)]
    >>> results = [sg.explain(sum, star, node=0) for star in stars]
    >>> findings = sg.aggregate(results, min_clusters=2)
    >>> findings.edges[["kind", "coef"]]
                 kind  coef
    0  hop 1 -> hop 0   1.0
    """

    _tables: Mapping[str, pd.DataFrame]
    _shapes: tuple[Motif, ...]  # one per row of the motifs' table
    _examples: Mapping[str, Sequence[tuple[Example, ...]]]  # for each row of each table
    _outputs: tuple[Output, ...]
    _method: Method
    _targets: Targets
    warnings: tuple[str, ...]

    @property
    def edges(self) -> pd.DataFrame:
        """A row per output and `kind` of edge.

        `coef` is the effect of one such edge, averaged within each cluster and then over the
        `n_clusters` that have one. `total` is the summed effect of all such edges per explanation.
        `few_targets` marks a row whose interval would miss if rare targets carried the effect.
        """
        return self._table("edges")

    @property
    def nodes(self) -> pd.DataFrame:
        """Likewise per kind of node; empty unless `remove=` included "nodes"."""
        return self._table("nodes")

    @property
    def groups(self) -> pd.DataFrame:
        """Likewise per name in `groups=`, or per kind of chemical group, such as "hydroxyl"."""
        return self._table("groups")

    @property
    def features(self) -> pd.DataFrame:
        """Likewise per feature or group of features; empty unless `remove=` had "features"."""
        return self._table("features")

    @property
    def motifs(self) -> pd.DataFrame:
        """A row per output and recurring `motif` of `size` edges.

        `coef` is the summed effect of one copy's edges, averaged like that of a kind of edge, and
        `share` the share of explanations that hold a copy. Both come from clusters that had no
        part in choosing the motif.

        A motif's copies agree in directions, types and labels, and hold the target in the same
        place. At a hub, a random sample of them is measured. Motifs overlap, so their effects do
        not add up.
        """
        return self._table("motifs")

    def rules(self, output: int | None = None, *, k: int = 5) -> Rules:
        """A short list of rules for when the model gives one class.

        Each is a motif or a group, or an "and" of up to three, present or absent. Every rule
        matches targets that those before it miss.

        Parameters
        ----------
        output
            The class. By default the positive one, for a model of two classes.
        k
            The most rules.
        """
        return rules_of(self._targets, self._method, output, whole_number("k", k, 1))

    def summary(self, k: int = 5) -> Summary:
        """Text: every clear finding in a sentence, the leading rows, and the method.

        Parameters
        ----------
        k
            How many rows of each table to show for each output.
        """
        return Summary(views.text(self._sections(k), self._method, self.warnings))

    def plot(
        self, kind: str | None = None, *, output: int | None = None, k: int = 10, ax: Any = None
    ) -> Any:
        """A forest plot of the leading findings.

        Parameters
        ----------
        kind
            "edges", "nodes", "groups", "features" or "motifs". By default the first with rows.
        output
            Which output; by default each has its own Axes.
        k
            How many rows.
        ax
            The Axes to draw one output on; by default a new figure's.

        Returns
        -------
        matplotlib.axes.Axes, or a list of them for several outputs
        """
        kind = self._named(kind)
        return views.plot(self._sections(k, output), kind, self._method, ax)

    def to_html(
        self,
        path: Destination = None,
        *,
        k: int = 8,
        title: str = "What drives the model",
        reports: Destination | Reports = None,
    ) -> str | None:
        """A report in one file, which needs no network. Each finding opens its examples.

        Parameters
        ----------
        path
            Where to write it. Without one, its text is returned.
        k
            How many rows of each table to list, beside all the clear ones.
        title
            Its heading.
        reports
            A file name such as "g-{target}.html". Each example's own report is then written too,
            and the pages link to each other.
        """
        linked = Reports.of(reports, self._targets.results, path, self._targets.class_names)
        page = views.page(self._sections(k), self._method, self.warnings, title, linked)
        return deliver(page, path)

    def to_csv(self, path: Destination = None, *, table: str | None = None) -> str | None:
        """A table as CSV, in which names stay text when a spreadsheet opens it.

        Parameters
        ----------
        path
            Where to write it. Without one, its text is returned.
        table
            "edges", "nodes", "groups", "features" or "motifs". By default the first with rows.
        """
        return write_csv(self._table(table), path)

    def to_latex(
        self,
        path: Destination = None,
        *,
        table: str | None = None,
        k: int = 10,
        caption: str | None = None,
        label: str | None = None,
    ) -> str | None:
        """Each output's leading rows of a table, as a booktabs tabular.

        Parameters
        ----------
        path, table
            As in `to_csv`.
        k
            How many rows for each output.
        caption, label
            LaTeX for a `table` environment around it.
        """
        table = self._named(table)
        source = views.latex(self._sections(k), table, self._method, caption=caption, label=label)
        return deliver(source, path)

    def _repr_html_(self) -> str:
        return views.notebook(self._sections(5), self._method, self.warnings)

    def __repr__(self) -> str:
        outputs = counted(len(self._outputs), "output")
        return f"<Findings on {outputs} from {counted(self._method.n_explanations, 'explanation')}>"

    def __str__(self) -> str:
        return str(self.summary())

    def _named(self, name: str | None) -> str:
        if name is None:
            filled = [
                of for of in ("edges", "nodes", "groups", "features") if len(self._tables[of])
            ]
            return filled[0] if filled else "edges"
        if name not in self._tables:
            raise unknown("table", name, self._tables)
        return name

    def _table(self, name: str | None) -> pd.DataFrame:
        return self._tables[self._named(name)].copy()

    def _sections(self, k: int, output: int | None = None) -> list[Section]:
        chosen = [listed for listed in self._outputs if output in (None, listed.number)]
        if not chosen:
            raise unknown("output", output, [listed.number for listed in self._outputs])
        k = whole_number("k", k, 1)
        return sections(self._tables, self._shapes, self._examples, chosen, self._method, k)
