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
from surrograph._players import Attribute, Edits, Task, Wiring

# The model itself on the part of the graph that some targets need: samples x targets x outputs.
Excerpt = Callable[[Edits], Any]


@dataclass(frozen=True)
class Shortcut:
    """A faster way to one target's outputs. The core checks its samples against the plain model.

    Examples
    --------
    >>> from surrograph.extend import Shortcut
    >>> counts = Shortcut("counted", lambda batch: batch.edges.sum(axis=1)[:, None], 8)
    """

    name: str
    run: Callable[[Edits], Any]  # gives samples x outputs
    bytes_per_sample: int
    max_batch: int | None = None
    # If given, sorted: no other edge can change the output, so no other edge is sampled.
    edges: Ints | None = None
    # If given, runs several targets' samples in one go within so many bytes, and gives each one's
    # outputs. It gets the shortcuts whose `run_many` are equal, and knows each by its `plan`.
    run_many: Callable[[Sequence[tuple["Shortcut", Edits]], float], list[Any]] | None = None
    plan: Any = None
    # For a crop that is not proven: gives the same shortcut on one that holds these edges too.
    widened: Callable[[Ints], "Shortcut"] | None = None
    # Whether it is the model's own arithmetic, whatever is deleted. Its samples then go unchecked,
    # and only then is `run_many` used.
    proved: bool = False


class Adapter(ABC):
    """A model and its graph. Only `graph` and `call` are required.

    For a framework whose graphs can be rebuilt, subclass `StackingAdapter` instead, which brings
    cropping and stacking.

    Attributes
    ----------
    graph : surrograph.Graph
        The edges that can be deleted.

    Examples
    --------
    >>> import numpy as np
    >>> import surrograph as sg
    >>> from surrograph.extend import Adapter, Edits, Task
    >>> class CountsEdges(Adapter):
    ...     graph = sg.Graph([[1, 2], [0, 0]])
    ...
    ...     def call(self, task, change):
    ...         return change.edges_over(np.arange(2)).sum(dtype=float)
    >>> float(CountsEdges().call(Task("node", (0,), 0, "node 0"), Edits.intact()))
    2.0
    """

    graph: Graph
    # Where masks are drawn and the sums over samples are done.
    backend: Backend = NUMPY
    # Whether the model can be given a graph with nodes taken out.
    drops_nodes: bool = False
    # Nodes that the model's inputs refer to, which must stay.
    pinned: Ints = np.empty(0, dtype=np.int64)

    @abstractmethod
    def call(self, task: Task, change: Edits) -> Any:
        """Run the model plainly on one perturbed graph.

        Give the target's output or, for a node or an edge, a row for every one of its type.
        """

    def call_untouched(self, task: Task) -> Any:
        """As `call`, on the user's own graph. Every other form is compared with this."""
        return self.call(task, Edits.intact())

    def call_on_pairs(self, task: Task, pairs: Ints, change: Edits | None) -> Any:
        """A row for each of several links (links x 2) like `task`; None if that can't be done.

        Without a `change`, the graph is the user's own.
        """
        return None

    def excerpts(self, tasks: Sequence[Task]) -> Iterator[Excerpt]:
        """Ways to run the model for targets of one kind that cost less than the whole graph.

        They serve to tell that a model has not changed since it was set up, and give no result.
        """
        return iter(())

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

    def nodes_read(self, task: Task) -> Ints:
        """Nodes other than the target's whose rows the model reads. Their edges play too."""
        return np.empty(0, dtype=np.int64)

    def removes_nodes(self, task: Task) -> bool:
        """Whether a whole graph's nodes are players by default."""
        return self.drops_nodes

    def takes_nodes_out(self, task: Task) -> bool:
        """Whether a removed node is gone from the model's input, and not just without edges."""
        return task.is_pooled

    def tied_edges(self, task: Task) -> Mapping[str, Ints]:
        """By the name of an input: for each edge, another that it cannot be without, or -1."""
        return {}

    def check_removal(self, task: Task, wiring: Wiring) -> None:
        """Raise a ValueError if the model cannot be given graphs that lack these parts."""
        return

    def check_players(self, task: Task, wiring: Wiring) -> None:
        """Raise a ValueError if the model would notice the removal of none of these parts."""
        return

    def call_empty(self, task: Task) -> Any:
        """A whole graph's output with no node left. It may raise, or give NaN."""
        edges, nodes = np.arange(self.graph.num_edges), np.arange(self.graph.num_nodes)
        nothing = Edits(edges, edges[None] < 0, nodes, nodes[None] < 0, complete=True)
        return self.call(task, nothing)

    def check_addition(self, task: Task) -> None:
        """Raise a ValueError if the model cannot be given graphs with `added` edges."""
        raise ValueError(
            "This model can only be told which of the graph's edges are kept. To try a new edge, "
            "put it in the graph and ask what its removal does."
        )

    def around_additions(self, task: Task) -> Shortcut | None:
        """A faster way to the output of one graph with `added` edges."""
        return None

    def attributes(self, task: Task) -> Sequence[Attribute]:
        """The inputs whose values can be replaced, by `patches`."""
        return ()

    def baseline_doubts(self, task: Task) -> Sequence[str]:
        """Warnings for when features are removed, such as a baseline that equals the value."""
        return ()

    def draws_noise(self, task: Task) -> bool | None:
        """Whether the calls so far drew from a random generator; None if that is not known."""
        return None

    def holding_noise(self) -> AbstractContextManager[Any]:
        """Within a session, make a random model give the same answer to the same graph."""
        return nullcontext()

    def reseed(self, seed: int) -> None:
        """Within a session, make a random model's next draws depend on `seed` alone."""
        return

    def rounding_error(self, task: Task) -> float:
        """The relative error of the model's arithmetic, if coarser than its outputs' type."""
        return 0.0

    def returns(self, task: Task, outputs: Any) -> tuple[str, bool]:
        """What the model's outputs (rows x outputs) are, and whether that is a guess."""
        return "values", False

    def feature_widths(self, task: Task) -> Mapping[str | None, int]:
        """The number of feature columns by node type, or under None for an untyped graph."""
        raise ValueError(f"{type(self).__name__} cannot remove features.")

    def node_attribute(self, graph: Any, name: str) -> Any:
        """That attribute of the user's graph, for names or labels; None if it has none."""
        return getattr(graph, name, None)

    def version(self) -> Hashable | None:
        """A value that changes when the model or graph does. It is read outside a session.

        Work is kept from call to call only while it stays the same, and never if it is None.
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
