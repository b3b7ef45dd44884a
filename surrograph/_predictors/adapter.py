"""What the core needs from a model and its graph."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from surrograph._arrays import Ints
from surrograph._backend import NUMPY, Backend
from surrograph._graph import Graph
from surrograph._players import Perturbations, Switches, Task


@dataclass(frozen=True)
class Shortcut:
    """A faster way to one target's outputs. The core checks it before it trusts it."""

    name: str
    run: Callable[[Perturbations], Any]  # gives samples x outputs
    bytes_per_sample: int
    max_batch: int | None = None
    # If given, sorted: no other edge can change the output, so no other edge is sampled.
    edges: Ints | None = None
    # If given, runs several targets' samples in one go within so many bytes, and gives each one's
    # outputs. It gets the shortcuts whose `run_many` are equal, and knows each by its `plan`.
    run_many: Callable[[Sequence[tuple["Shortcut", Switches]], float], list[Any]] | None = None
    plan: Any = None


class Adapter(ABC):
    """A model and its graph. Only `graph` and `call` are required.

    For a framework whose graphs can be rebuilt, subclass `StackingAdapter` instead, which brings
    cropping and stacking.
    """

    graph: Graph
    # Where masks are drawn and the sums over samples are done.
    backend: Backend = NUMPY
    # Whether the model can be given a graph with nodes taken out.
    drops_nodes: bool = False
    # Nodes that the model's inputs refer to, which must stay.
    pinned: Ints = np.empty(0, dtype=np.int64)

    @abstractmethod
    def call(self, task: Task, change: Perturbations) -> Any:
        """Run the model plainly on one perturbed graph.

        Give the target's output or, for a node, one row for every node of its type.
        """

    def session(self) -> AbstractContextManager[Any]:
        """Wraps all calls: ready the model, and put it back as it was found."""
        return nullcontext()

    def shortcuts(
        self, task: Task, remove: Sequence[str], allowed: Sequence[str]
    ) -> Iterator[Shortcut | str]:
        """Shortcuts to try, fastest first. A string says why one is not on offer."""
        return iter(())

    def steps(self, task: Task) -> int | None:
        """The number of message-passing steps, if it can be found."""
        return None

    def ignores_edges(self, task: Task) -> bool:
        """Whether no edge reaches the output, so that nodes are removed by default instead."""
        return False

    def reseed(self, seed: int) -> None:
        """Within a session, make a random model's next draws depend on `seed` alone."""
        return

    def returns(self, task: Task, outputs: Any) -> tuple[str, bool]:
        """What the model's outputs (rows x outputs) are, and whether that is a guess."""
        return "values", False

    def feature_widths(self, task: Task) -> Mapping[str | None, int]:
        """The number of feature columns by node type, or under None for an untyped graph."""
        raise ValueError(f"{type(self).__name__} cannot remove features.")

    def version(self) -> Hashable | None:
        """A cheap value that changes when the model or graph does.

        Work is shared between targets only while it stays the same, and never if it is None.
        """
        return None

    def digest(self) -> str:
        """A hash of the model's weights and inputs, the same in every process; "" if unknown."""
        return ""

    def out_of_memory(self, error: BaseException) -> bool:
        return isinstance(error, MemoryError)

    def notes(self, task: Task) -> Sequence[str]:
        """Lines for the summary, such as how the model was called."""
        return ()

    def warnings(self, task: Task) -> Sequence[str]:
        """Guesses that the user should confirm."""
        return ()

    def context(self) -> Mapping[str, Any]:
        """JSON values that help to draw a result, such as a molecule's "smiles"."""
        return {}
