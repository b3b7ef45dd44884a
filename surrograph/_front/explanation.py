"""The result of explaining one prediction."""

from __future__ import annotations

import os
import warnings
from dataclasses import dataclass
from typing import Any, Literal, Unpack

import pandas as pd

from surrograph import _storage
from surrograph._engine.fit import settings_for
from surrograph._errors import StatisticsWarning
from surrograph._front.as_json import explanation_record, write_json
from surrograph._front.exports import Exports
from surrograph._front.keywords import Reading, spelt_out
from surrograph._front.subgraphs import Subgraph
from surrograph._front.tables import Tables
from surrograph._inference import to_statsmodels
from surrograph._options import ANALYSIS, Options, whole_number
from surrograph._plugins import make_surrogate
from surrograph._recorded_options import as_json
from surrograph._report.text import Destination
from surrograph._results import Result, hypotheses, naming
from surrograph._results.decomposition import decompose
from surrograph._selection import subgraph


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Tables, Exports):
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
        return self._derived(self._result.for_output(output))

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
        settings = settings_for(options, surrogate, result.evidence.masks)
        analysis = result.analysis.refitted(settings, options.scale, options.output)
        return self._derived(result.changed(analysis, as_json(given)))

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
        return Subgraph(**vars(subgraph(self._result, k, connected=connected)))

    def decomposition(self) -> pd.DataFrame:
        """An additive model's raw output, as its terms, the edges' effects and a remainder.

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
