"""What the core needs from a model that has weights."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any


class Weights(ABC):
    """A model's trained part, for the sanity check and for telling models apart.

    A plugin gives one from the hook `surrograph_weights`.

    Examples
    --------
    >>> from surrograph.extend import Weights
    >>> sorted(Weights.__abstractmethods__)
    ['layers', 'mark', 'reset', 'watching']
    """

    @property
    @abstractmethod
    def layers(self) -> Sequence[str]:
        """The names of the parts that can be reset one by one."""

    @abstractmethod
    def reset(self, layers: Sequence[str], seed: int) -> Any:
        """A copy of the model, with these layers as they might have been before training."""

    @abstractmethod
    def mark(self) -> str:
        """A short text that is cheap to get, and differs between retrainings."""

    @abstractmethod
    def watching(self) -> AbstractContextManager[Callable[[], Any]]:
        """Gives a function for the last call's hidden values (nodes by units), or None."""
