"""The evidence behind an explanation."""

from functools import cached_property

import numpy as np

from surrograph._arrays import Bools, Floats, frozen
from surrograph._graph import Mask
from surrograph._players import Edits
from surrograph._results import Result
from surrograph._samplers import Design


class Samples:
    """Every perturbed graph that the model was asked about, and its answer.

    Masks cover the whole graph, True for kept, and are dicts by type on a heterogeneous graph.

    Examples
    --------
    >>> import surrograph as sg
    >>> samples = sg.explain(sum, sg.Graph([[1, 2], [0, 0]]), node=0).samples
    >>> samples.adj_mask(1), float(samples.outputs[1])
    (array([False,  True]), 1.0)
    """

    def __init__(self, result: Result) -> None:
        self._result, self._players = result, result.players

    @property
    def design(self) -> Design:
        """The switches as drawn. Under its weights they stand for removal at its rate."""
        return self._result.evidence.masks.design

    @property
    def raw_outputs(self) -> Floats:
        """The model's own output, samples by outputs. Of several, their mean probabilities."""
        return frozen(self._result.evidence.raw)

    @cached_property
    def outputs(self) -> Floats:
        """The explained output on its scale: one per sample, or a row under `output="all"`."""
        values = self._result.analysis.explained()[0]
        return frozen(values if self._result.readout.output == "all" else values[:, 0])

    def adj_mask(self, i: int) -> Mask:
        """The edges that survive in sample `i`.

        Examples
        --------
        >>> exp = sg.explain(sum, sg.Graph([[1, 2], [0, 0]]), node=0)
        >>> exp.samples.adj_mask(0).shape
        (2,)
        """
        change = self._change(i)
        return self._players.schema.edge_mask(change.edge_ids, change.edges[0])

    def node_mask(self, i: int) -> Mask:
        """The nodes that survive in sample `i`.

        Examples
        --------
        >>> exp = sg.explain(sum, sg.Graph([[1, 2], [0, 0]]), node=0)
        >>> exp.samples.node_mask(0)
        array([ True,  True,  True])
        """
        ids = self._players.node_id
        return self._players.schema.node_mask(ids, self._change(i).nodes_over(ids)[0])

    def feature_mask(self, i: int) -> Bools:
        """The feature columns that keep their values in sample `i`, all node types in a row.

        Examples
        --------
        >>> def predict(adj_mask, feature_mask):
        ...     return feature_mask.sum()
        >>> exp = sg.explain(predict, sg.Graph([[1], [0]]), node=0, remove="features", n_features=3)
        >>> exp.samples.feature_mask(0).shape
        (3,)
        """
        features = self._change(i).features
        if features is None:
            raise ValueError("No features were removed. Pass remove='features' to explain them.")
        return np.array(features[0])

    def _change(self, i: int) -> Edits:
        if not -len(self) <= i < len(self):
            raise IndexError(f"There is no sample {i}: this result has {len(self)}.")
        return self._players.edits(self.design.rows(i % len(self), i % len(self) + 1))

    def __len__(self) -> int:
        return self._result.n_samples

    def __repr__(self) -> str:
        return f"Samples({len(self):,} samples of {self.design.n_players:,} players)"
