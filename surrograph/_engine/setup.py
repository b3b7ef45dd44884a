"""The models' adapters and verifiers for one graph, which are kept from call to call."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from surrograph._errors import if_model_allows
from surrograph._graph.tables import read_tables
from surrograph._model import Adapter, Verifier
from surrograph._options import SETUP, Options
from surrograph._players import Task
from surrograph._plugins import make_adapter

_ANY_TASKS = Task("graph", (), None, "the graph"), Task("link", (0, 0), None, "a link")


@dataclass(frozen=True, eq=False)
class SetUp:
    models: list[Any]
    graph: Any
    options: Options
    verifiers: list[Verifier]
    digest: bytes | None
    """Of networkx or pandas input, whose edits the adapters cannot see in their copies."""

    @classmethod
    def of(cls, model: Any, graph: Any, options: Options) -> SetUp:
        """`model` is one model, or a list of them."""
        models = listed(model)
        if not models:
            raise ValueError("The list of models is empty.")
        if is_list(model) and _forward_takes_the_list(model, graph, options):
            models = [model]
        may_fuse = "fuse" in options.shortcuts
        verifiers = [Verifier(make_adapter(each, graph, options), may_fuse) for each in models]
        return cls(models, graph, options, verifiers, _digest(graph))

    @property
    def adapters(self) -> list[Adapter]:
        return [verifier.adapter for verifier in self.verifiers]

    def serves(self, model: Any, graph: Any, options: Options) -> bool:
        """Whether it was made of these very objects. They may have been edited since."""
        models = [model] if self.models[0] is model else listed(model)
        return (
            graph is self.graph
            and list(map(id, models)) == list(map(id, self.models))
            and all(getattr(options, name) is getattr(self.options, name) for name in SETUP)
            and options.shortcuts == self.options.shortcuts
        )

    def is_unedited(self) -> bool:
        """Whether no tensor of the models or the graph has been replaced or written to."""
        if _digest(self.graph) != self.digest:
            return False
        return all(verifier.version == verifier.adapter.version() for verifier in self.verifiers)

    @property
    def has_runs(self) -> bool:
        """Whether any of the models' answers are kept."""
        return any(verifier.has_runs for verifier in self.verifiers)

    def is_current(self, tasks: Sequence[Task]) -> bool:
        """Whether the models still give those answers. Call this within their sessions."""
        return all(verifier.is_current(tasks) for verifier in self.verifiers)

    def start_sessions(self) -> ExitStack:
        with ExitStack() as sessions:
            for adapter in self.adapters:
                sessions.enter_context(adapter.session())
            return sessions.pop_all()

    def renewed(self, model: Any) -> SetUp:
        """For a model that has changed. An adapter with no version has kept nothing of it."""
        if all(verifier.version is None for verifier in self.verifiers):
            return replace(self, verifiers=[Verifier(adapter) for adapter in self.adapters])
        return SetUp.of(model, self.graph, self.options)


def _digest(graph: object) -> bytes | None:
    tables = read_tables(graph)
    return None if tables is None else tables.digest()


def is_list(model: object) -> bool:
    is_sequence = isinstance(model, list | tuple) or type(model).__name__ == "ModuleList"
    return is_sequence and not hasattr(model, "predict")


def listed(model: Any) -> list[Any]:
    return list(model) if is_list(model) else [model]


def _forward_takes_the_list(models: Any, graph: Any, options: Options) -> bool:
    """A list may hold the parts of one model, such as an encoder and a head."""
    users_forward, outputs = options.forward, []
    if users_forward is None:
        return False

    def forward(*arguments: Any) -> Any:
        outputs.append(users_forward(*arguments))
        return outputs[-1]

    adapter = make_adapter(models, graph, replace(options, forward=forward))
    for task in _ANY_TASKS:
        with adapter.session():
            if_model_allows(partial(Verifier(adapter).prediction, task))
    return bool(outputs)
