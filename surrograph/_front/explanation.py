"""The result of explaining one prediction."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Literal, Unpack

import pandas as pd

from surrograph import _report, _storage
from surrograph._errors import StatisticsWarning
from surrograph._front.keywords import Reading, spelt_out
from surrograph._front.samples import Samples
from surrograph._inference import to_statsmodels
from surrograph._options import ANALYSIS, Options, whole_number
from surrograph._plugins import make_surrogate
from surrograph._recorded_options import as_json
from surrograph._report.as_json import explanation_record, write_json
from surrograph._report.methods import methods
from surrograph._report.summary import Summary, summarise
from surrograph._report.text import Destination
from surrograph._results import Result, Settings, hypotheses, naming
from surrograph._results.decomposition import decompose
from surrograph._results.sanity import Sanity
from surrograph._selection import Subgraph, subgraph


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Each player's importance and signed effect, with intervals, and the evidence. Immutable.

    `importance` is how much the answer depends on a player, and orders the tables; the effect,
    `coef`, is which way and how far keeping it moves this output. Tables are fresh DataFrames.
    Nothing here needs the model.

    Examples
    --------
    >>> import surrograph as sg
    >>> star = sg.Graph([[1, 2, 3], [0, 0, 0]])
    >>> exp = sg.explain(lambda kept: kept @ [1.0, -3.0, 0.0], star, node=0)
    >>> exp.edges[["source", "coef"]].round(3)
       source  coef
    0       2  -3.0
    1       1   1.0
    2       3   0.0
    """

    _source: Result | Callable[[], Result]
    """The record, or what reads it from a store."""

    @property
    def _result(self) -> Result:
        return self._source() if callable(self._source) else self._source

    def __reduce__(self) -> tuple[Any, ...]:
        return Explanation, (self._result,)

    # What it holds.

    @property
    def edges(self) -> pd.DataFrame:
        """A row per undirected edge: `coef` is the sum of its directions, `score` their mean."""
        return self._result.table("edges")

    @property
    def directed_edges(self) -> pd.DataFrame:
        """A row per column of `edge_index` that is a player."""
        return self._result.table("directed_edges")

    @property
    def nodes(self) -> pd.DataFrame:
        """A row per node; empty unless `remove=` included "nodes"."""
        return self._result.table("nodes")

    @property
    def features(self) -> pd.DataFrame:
        """A row per feature or feature group; empty unless `remove=` included "features"."""
        return self._result.table("features")

    @property
    def groups(self) -> pd.DataFrame:
        """A row per group of `groups=`."""
        return self._result.table("groups")

    @property
    def interactions(self) -> pd.DataFrame:
        """A row per pair of leading players. Positive: needed together. Negative: redundant."""
        if self._result.analysis.fit.pairs is None:
            raise ValueError("No interactions were fitted. Use refit(surrogate='interactions').")
        return self._result.table("interactions")

    @property
    def prediction(self) -> Any:
        """The explained output on the whole graph; a vector under `output="all"`."""
        return self._result.prediction

    @property
    def baseline(self) -> Any:
        """The explained output with every player off."""
        return self._result.baseline

    @property
    def r2(self) -> Any:
        """The share of the output's variation that the surrogate explains, out of sample."""
        return self._result.r2

    @property
    def samples(self) -> Samples:
        """The perturbed graphs and the model's answers."""
        return Samples(self._result)

    @property
    def target(self) -> Any:
        """The node or link that was explained, or None for a graph."""
        return self._result.task.target

    @property
    def output(self) -> int | Literal["all"]:
        """Which of the model's outputs is explained."""
        readout = self._result.readout
        return (readout.versus or readout).output

    @property
    def versus(self) -> Any:
        """The class or link that it is set against, or None."""
        versus = self._result.readout.versus
        return None if versus is None else versus.rival

    @property
    def scale(self) -> str:
        """What effects are measured in: "probability", "margin" or "raw"."""
        return self._result.readout.scale

    @property
    def returns(self) -> str:
        """What the model's raw outputs were taken to be."""
        readout = self._result.readout
        return (readout.versus or readout).returns

    @property
    def exact(self) -> bool:
        """Whether every combination of players was tried, leaving no sampling error."""
        return self._result.analysis.fit.exact

    @property
    def path(self) -> str:
        """How the model was run, such as "fused" or "cropped and stacked"."""
        return self._result.run.path

    @property
    def seed(self) -> int:
        """Passing this as `rng=`, with the same options, gives this result again."""
        return self._result.game.seed

    @property
    def options(self) -> Mapping[str, Any]:
        """The options that were set, with objects and long lists described in words."""
        return MappingProxyType(as_json(dict(self._result.run.options)))

    @property
    def notes(self) -> tuple[str, ...]:
        """Remarks on how the result came about."""
        return self._result.notes

    @property
    def warnings(self) -> tuple[str, ...]:
        """Guesses to confirm, and doubts about the numbers."""
        return self._result.warnings

    @property
    def n_models(self) -> int:
        """How many models were explained together."""
        return self._result.n_models

    # More from the same samples.

    def top(self, k: int = 5) -> pd.DataFrame:
        """The most important edges or, if edges were not removed, nodes or features.

        Parameters
        ----------
        k
            How many.

        Returns
        -------
        pandas.DataFrame
            Their rows, with `settled` for those that are surely ahead of all the rest.

        Examples
        --------
        >>> import surrograph as sg
        >>> exp = sg.explain(lambda kept: kept @ [1.0, -3.0], sg.Graph([[1, 2], [0, 0]]), node=0)
        >>> exp.top(1)[["source", "settled"]]
           source  settled
        0       2     True
        """
        k, table = whole_number("k", k, 1), self._result.game.remove[0]
        leading = self._result.for_output().table(table).head(k)
        return leading.assign(settled=self._result.analysis.settled(table, k))

    def test_group(self, edges: Any = None, *, nodes: Any = None) -> pd.Series:
        """The total effect of some edges or nodes, and a joint test that none of them has any.

        Parameters
        ----------
        edges
            Each is an `edge_id`, for one direction, or a (source, target) pair, for both. Or a
            group as `groups=` takes it, such as {"nodes": [3, 4]}.
        nodes
            Nodes, such as a functional group's atoms.

        Returns
        -------
        pandas.Series
            Its name spells out what was tested.

        Examples
        --------
        >>> import surrograph as sg
        >>> exp = sg.explain(lambda kept: kept @ [1.0, -3.0], sg.Graph([[1, 2], [0, 0]]), node=0)
        >>> round(float(exp.test_group([0, 1])["coef"]), 3)
        -2.0
        """
        return hypotheses.group_test(self._result.analysis, edges, nodes)

    def test_difference(self, first: Any, second: Any) -> pd.Series:
        """The effect of one edge less that of another.

        Parameters
        ----------
        first, second
            Each as in `test_group`.

        Examples
        --------
        >>> import surrograph as sg
        >>> exp = sg.explain(lambda kept: kept @ [1.0, -3.0], sg.Graph([[1, 2], [0, 0]]), node=0)
        >>> round(float(exp.test_difference(0, 1)["coef"]), 3)
        4.0
        """
        return hypotheses.difference_test(self._result.analysis, first, second)

    def for_output(self, output: int | None = None) -> Explanation:
        """The explanation of one output, from the same samples.

        Parameters
        ----------
        output
            By default this one's own or, under `output="all"`, the predicted class.

        Examples
        --------
        >>> import surrograph as sg
        >>> exp = sg.explain(lambda kept: kept * [1.0, 2.0], sg.Graph([[1, 2], [0, 0]]), node=0)
        >>> exp.output, exp.for_output(0).prediction
        (1, 1.0)
        """
        return self._derived(self._result.for_output(self._column_of(output)))

    def for_model(self, model: int) -> Explanation:
        """One model's own explanation, whose intervals are for its sampling error alone.

        Parameters
        ----------
        model
            Its place in the list of models.

        Examples
        --------
        >>> import surrograph as sg
        >>> models = [lambda kept, w=w: w * kept[0] for w in (1.0, 2.0, 6.0)]
        >>> exp = sg.explain(models, sg.Graph([[1, 2], [0, 0]]), node=0)
        >>> exp.prediction, exp.for_model(2).prediction
        (3.0, 6.0)
        """
        return self._derived(self._result.for_model(model))

    @spelt_out(Reading)
    def refit(self, surrogate: Any = None, **changes: Unpack[Reading]) -> Explanation:
        """Analyse the same samples differently, with no model calls.

        Parameters
        ----------
        surrogate
            Another surrogate's name, or an object. Whatever is not given stays as it is.

        Examples
        --------
        >>> import surrograph as sg
        >>> exp = sg.explain(lambda kept: kept @ [1.0, -3.0], sg.Graph([[1, 2], [0, 0]]), node=0)
        >>> exp.refit(rank_by="support").edges["source"].tolist()
        [1, 2]
        """
        given: dict[str, Any] = {**changes} | (
            {} if surrogate is None else {"surrogate": surrogate}
        )
        if others := sorted(given.keys() - set(ANALYSIS)):
            raise TypeError(f"refit can change {', '.join(ANALYSIS)}; not {others[0]}.")
        result = self._result
        options = Options(**vars(result.settings), output=self.output, scale=self.scale)
        options = options.updated(given)
        surrogate = None if options.surrogate is None else make_surrogate(options.surrogate)
        settings = Settings.of(options, surrogate, result.evidence.masks.has_flips)
        output = self._column_of(options.output)
        analysis = result.analysis.refitted(settings, options.scale, output)
        return self._derived(result.changed(analysis, "refit", as_json(given)))

    def subgraph(
        self, k: int | Literal["cv", "significant"] = "cv", *, connected: bool = False
    ) -> Subgraph:
        """The edges that should reproduce the prediction, going by the fit, with no model calls.

        By default a classifier's are those that support its predicted class most, and any other
        model's those of the largest effect. Under a named ranking they are its first rows.

        Parameters
        ----------
        k
            How many; "cv" for as many as help the surrogate on samples that it has not seen; or
            "significant" for those with a small q-value.
        connected
            Whether they must hang together with the target.

        Examples
        --------
        >>> import surrograph as sg
        >>> exp = sg.explain(lambda kept: kept @ [1.0, -3.0], sg.Graph([[1, 2], [0, 0]]), node=0)
        >>> exp.subgraph(1).adj_mask
        array([False,  True])
        """
        return subgraph(self._result, k, connected=connected)

    def decomposition(self) -> pd.DataFrame:
        """An additive model's raw output, as its terms, the edges' effects and a remainder.

        Only edges may have been removed. With `sampler="shapley"` the remainder is zero, unless
        edges that reach the target are held in place or `forward=` changes the output.

        Examples
        --------
        >>> import surrograph as sg
        >>> from surrograph_gam import GAMGCN
        >>> from surrograph_pyg import karate_club
        >>> data = karate_club()[1]
        >>> exp = sg.explain(GAMGCN(34, 4), data, node=16, returns="logits", rng=0)
        >>> exp.decomposition()["kind"].unique().tolist()
        ['intercept', 'feature', 'edge', 'remainder']
        """
        return decompose(self._result)

    # Text, plots, pages and files.

    def summary(self, k: int = 10) -> Summary:
        """Text: the prediction, the leading rows of each table, and how they were found.

        Parameters
        ----------
        k
            How many rows of each table to show.

        Examples
        --------
        >>> import surrograph as sg
        >>> exp = sg.explain(sum, sg.Graph([[1, 2], [0, 0]]), node=0)
        >>> exp.summary().splitlines()[0]
        'Explanation of node 0'
        """
        return summarise(self._result, whole_number("k", k, 0))

    def methods(self) -> Summary:
        """A paragraph for a paper: the samples, the equations, the intervals and their numbers.

        Examples
        --------
        >>> import surrograph as sg
        >>> "probability 0.2" in sg.explain(sum, sg.Graph([[1, 2], [0, 0]]), node=0).methods()
        True
        """
        return methods(self._result)

    def plot(
        self,
        kind: Literal["graph", "forest", "waterfall"] = "graph",
        *,
        k: int | None = None,
        q: float | None = None,
        table: str | None = None,
        layout: Any = None,
        class_names: Any = None,
        title: str | None = None,
        ax: Any = None,
    ) -> Any:
        """Draw the most important rows and their effects with matplotlib.

        Parameters
        ----------
        kind
            The neighbourhood, the effects with their intervals, or their sum step by step.
        k
            How many rows to draw.
        q
            Rows with a larger q-value are grey. By default 1 - confidence.
        table
            For a forest plot, which table, such as "nodes".
        layout
            For a graph, a layout's name, or a position for each node.
        class_names
            A name for each of the model's outputs.
        title
            In place of the prediction in words.
        ax
            The Axes to draw on; by default a new figure's.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import surrograph as sg
        >>> ax = sg.explain(sum, sg.Graph([[1, 2], [0, 0]]), node=0).plot("forest")
        """
        choice = {"k": k, "q": q, "table": table, "layout": layout}
        return _report.plot(
            self._result, kind, **choice, class_names=class_names, title=title, ax=ax
        )

    def to_html(
        self,
        path: Destination = None,
        *,
        k: int = 10,
        layout: Any = None,
        class_names: Any = None,
        title: str | None = None,
        sanity: Sanity | None = None,
    ) -> str | None:
        """A report to explore in a browser, in one file that needs no network.

        It has every row, to three digits, and up to ten classes. For a very large result it has
        only the leading rows of the other classes. It works by keyboard, and prints up to 2,000
        rows. The search takes `30`, `3-7`, `3->7`, `e_id 902` or part of a name.

        Parameters
        ----------
        path
            Where to write it. Without one, its text is returned.
        k
            How many rows it shows at first.
        layout, class_names, title
            As in `plot`.
        sanity
            What `Explainer.sanity` found for this result, to show with it.

        Examples
        --------
        >>> import surrograph as sg
        >>> page = sg.explain(sum, sg.Graph([[1, 2], [0, 0]]), node=0).to_html()
        """
        return _report.to_html(
            self._result,
            path,
            k=k,
            layout=layout,
            class_names=class_names,
            title=title,
            sanity=sanity,
        )

    def to_csv(self, path: Destination = None, *, table: str | None = None) -> str | None:
        """A table as CSV, in which names stay text when a spreadsheet opens it.

        Parameters
        ----------
        path
            Where to write it. Without one, its text is returned.
        table
            Such as "nodes"; by default the main one.

        Examples
        --------
        >>> import surrograph as sg
        >>> sg.explain(sum, sg.Graph([[1, 2], [0, 0]]), node=0).to_csv()[:18]
        'edge_id,reverse_id'
        """
        return _report.to_csv(self._result, path, table=table)

    def to_latex(
        self,
        path: Destination = None,
        *,
        table: str | None = None,
        k: int | None = 10,
        caption: str | None = None,
        label: str | None = None,
    ) -> str | None:
        """The leading rows as a booktabs table, with names escaped.

        Parameters
        ----------
        path, table
            As in `to_csv`.
        k
            How many rows; None for all.
        caption, label
            LaTeX for a `table` environment around it.

        Examples
        --------
        >>> import surrograph as sg
        >>> "toprule" in sg.explain(sum, sg.Graph([[1, 2], [0, 0]]), node=0).to_latex()
        True
        """
        return _report.to_latex(self._result, path, table=table, k=k, caption=caption, label=label)

    def to_networkx(self, *, directed: bool = False, k: int | None = None) -> Any:
        """The players as a networkx graph, with their statistics as attributes.

        Parameters
        ----------
        directed
            Whether to keep an edge's two directions apart.
        k
            Only so many leading edges.

        Examples
        --------
        >>> import surrograph as sg
        >>> len(sg.explain(sum, sg.Graph([[1, 2], [0, 0]]), node=0).to_networkx().edges)
        2
        """
        return _report.to_networkx(self._result, directed=directed, k=k)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result and its evidence to one file, for `sg.load`.

        Parameters
        ----------
        path
            By convention it ends in ".sgx". An old file is replaced only by a complete new one.

        Examples
        --------
        >>> import tempfile, surrograph as sg
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     sg.explain(sum, sg.Graph([[1, 2], [0, 0]]), node=0).save(f"{folder}/a.sgx")
        """
        _storage.save(self._result, path)

    def _repr_html_(self) -> str:
        return _report.to_notebook(self._result)

    def __str__(self) -> str:
        return str(self.summary())

    def to_statsmodels(self) -> Any:
        """The least-squares regression behind the effects, as a statsmodels results object.

        Examples
        --------
        >>> import surrograph as sg
        >>> exp = sg.explain(lambda kept: kept @ [1.0, -3.0], sg.Graph([[1, 2], [0, 0]]), node=0)
        >>> exp.to_statsmodels().params.round(3).tolist()[1:]
        [1.0, -3.0]
        """
        analysis = self._result.for_output().analysis
        design, rows = analysis.part
        outputs = analysis.explained(rows)[0][:, 0]
        return to_statsmodels(design, outputs, naming.switch_names(analysis.players))

    def to_json(self, path: Destination = None, *, k: int | None = None) -> str | None:
        """The facts and all tables as JSON, in the format of docs/schemas/explanation.json.

        Parameters
        ----------
        path
            Where to write it. With none, the text is returned.
        k
            Only so many leading rows of each table.

        Examples
        --------
        >>> import json
        >>> exp = sg.explain(lambda kept: kept @ [1.0, -3.0], sg.Graph([[1, 2], [0, 0]]), node=0)
        >>> json.loads(exp.to_json())["edges"][0]["name"]
        '2 -> 0'
        """
        k = None if k is None else whole_number("k", k, 0)
        return write_json(explanation_record(self._result, k), path)

    def __repr__(self) -> str:
        return f"<Explanation of {self._result.task.label}: {self.samples!r}>"

    def _column_of(self, output: Any) -> Any:
        """A contrast keeps one column of outputs, which is the gap."""
        if self.versus is None:
            return output
        if output not in (None, self.output):
            raise ValueError(
                "This result holds only the gap between its two sides. For another, explain again "
                "with output= and versus=."
            )
        return 0

    def _derived(self, result: Result) -> Explanation:
        """From the same samples. It is fitted now, so that a refusal or a new doubt comes now."""
        for message in result.fit_warnings:
            if message not in self._result.fit_warnings:
                warnings.warn(message, StatisticsWarning, stacklevel=3)
        return self if result is self._result else Explanation(result)


def result_of(exp: Explanation) -> Result:
    """The record behind an explanation: its task, players, evidence and analysis.

    Examples
    --------
    >>> import surrograph as sg
    >>> from surrograph.extend import result_of
    >>> result_of(sg.explain(sum, sg.Graph([[1, 2], [0, 0]]), node=0)).players.n
    2
    """
    if not isinstance(exp, Explanation):
        raise TypeError(f"Expected an Explanation; got {type(exp).__name__}.")
    return exp._result  # noqa: SLF001


def load(path: str | os.PathLike[str]) -> Explanation:
    """Read what `Explanation.save` wrote. Needs no model, and runs no code from the file.

    A custom surrogate must therefore be given to `refit` again. Names that are not strings, numbers
    or tuples come back as text. The file is a ZIP archive of `record.json` and `.npy` arrays, whose
    keys `surrograph/_storage/record.py` describes.

    Files of versions 1 and 2 keep the `importance` that they were saved with, also through `refit`.
    Another output of theirs, or one of several models, is ranked by its effects. Saving writes
    version 3, which older releases refuse.

    Parameters
    ----------
    path
        A file from this or any earlier release.

    Examples
    --------
    >>> import tempfile, surrograph as sg
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sg.explain(sum, sg.Graph([[1, 2], [0, 0]]), node=0).save(f"{folder}/a.sgx")
    ...     sg.load(f"{folder}/a.sgx").prediction
    2.0
    """
    return Explanation(_storage.load(path))
