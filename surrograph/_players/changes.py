"""Changes to a graph other than deletions: other values in its attributes, and new edges."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surrograph._arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Attribute:
    """Numbers that the model gets for each node, or each edge, of one type.

    Examples
    --------
    >>> from surrograph.extend import Attribute
    >>> ages = np.array([[30.0], [50.0]])
    >>> age = Attribute("age", "node", 0, 1, ages.__getitem__, lambda: (ages.mean(axis=0), False))
    >>> age.baseline()
    (array([40.]), False)
    """

    name: str
    kind: str
    """Either "node" or "edge"."""
    type: int
    width: int
    read: Callable[[Any], Floats]
    """These rows, by position within the type, as a matrix."""
    baseline: Callable[[], tuple[Floats, bool]]
    """A typical row, and whether it comes from the user, not from this graph."""
    is_features: bool = False
    """Whether it is the type's matrix of features, which `feature_names` is for."""
    is_whole: bool = False
    """Whether it holds whole numbers."""


@dataclass(frozen=True, eq=False)
class Patch:
    """Other `values` (rows x columns) for the sorted `rows`, where `replaced` is True.

    That has a matrix for each graph. The rows of new edges follow those of their type.

    Examples
    --------
    >>> from surrograph.extend import Patch
    >>> patch = Patch(None, np.array([3]), np.array([[0.5]]), np.array([[[True]], [[False]]]))
    >>> patch[1:].replaced.any().item()
    False
    """

    attribute: Attribute
    rows: Ints
    values: Floats
    replaced: Bools

    def __getitem__(self, graphs: Any) -> Patch:
        return replace(self, replaced=self.replaced[graphs])


@dataclass(frozen=True, eq=False)
class Added:
    """New directed edges, each with the attributes of the row of its type that it is `like`."""

    ends: Ints
    types: Ints
    like: Ints
    present: Bools  # graphs x new edges

    def __getitem__(self, graphs: Any) -> Added:
        return replace(self, present=self.present[graphs])

    @property
    def nodes(self) -> Ints:
        """The ends of those that some graph has."""
        return np.unique(self.ends[:, self.present.any(axis=0)])
