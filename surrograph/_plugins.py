"""The hooks, and the registry of the plugins that implement them."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib.metadata import entry_points
from typing import Any

import pluggy

from surrograph._errors import SurrographWarning, unknown
from surrograph._graph import Graph
from surrograph._graph.tables import Tables, read_tables
from surrograph._model import Adapter, FunctionAdapter
from surrograph._model.names import named_graph
from surrograph._options import Options
from surrograph._players import Task
from surrograph._players.task import node_task
from surrograph._results import Terms
from surrograph._samplers import SAMPLERS, Sampler
from surrograph._surrogates import SURROGATES, Surrogate, as_surrogate
from surrograph._weights import Weights

hookspec = pluggy.HookspecMarker("surrograph")
hookimpl = pluggy.HookimplMarker("surrograph")

Factories = Mapping[str, Callable[..., Any]]


class Hooks:
    """What a plugin may implement. A hook returns None for what is not its business."""

    @hookspec(firstresult=True)
    def surrograph_adapter(self, model: Any, graph: Any, options: Options) -> Adapter | None:
        """An adapter for this model and graph."""

    @hookspec(firstresult=True)
    def surrograph_graph(self, model: Any, tables: Tables, options: Options) -> Any:
        """If the model is its framework's, that framework's graph for networkx or pandas input."""

    @hookspec(firstresult=True)
    def surrograph_split(self, graphs: Any) -> Any:
        """The graphs in a framework's batch, as a sequence."""

    @hookspec(firstresult=True)
    def surrograph_seeds(self, batch: Any) -> tuple[Any, Sequence[Mapping[str, Any]]] | None:
        """For what a sampling loader yields: the graph, and a request for each of its seeds."""

    @hookspec(firstresult=True)
    def surrograph_task(self, graph: Graph, request: Mapping[str, Any]) -> Task | None:
        """The task for `{}`, or for one key of "node", "link", "edge" and "target"."""

    @hookspec(firstresult=True)
    def surrograph_group_kinds(self, graph: Any, context: Mapping[str, Any]) -> list[str] | None:
        """The kinds of group in a new graph, found as they were for a result with this context."""

    @hookspec
    def surrograph_samplers(self) -> Factories | None:
        """Sampler factories by name. Each gets `rate=` and `n_units=` if it names them."""

    @hookspec
    def surrograph_surrogates(self) -> Factories | None:
        """Surrogate factories by name, which take no arguments."""

    @hookspec
    def surrograph_demos(self) -> Factories | None:
        """Loaders by name for `surrograph demo`: `load(root)` gives (model, graph, node)."""

    @hookspec(firstresult=True)
    def surrograph_decompose(self, model: Any, graph: Any, target: Task) -> Terms | None:
        """An additive model's intercept and main effects for this target."""

    @hookspec(firstresult=True)
    def surrograph_weights(self, model: Any) -> Weights | None:
        """The model's trained part, if it has one."""


class _Core:
    @hookimpl(trylast=True)
    def surrograph_adapter(self, model: Any, graph: Any, options: Options) -> Adapter | None:
        return FunctionAdapter(model, graph, options) if isinstance(graph, Graph) else None

    @hookimpl(trylast=True)
    def surrograph_task(self, graph: Graph, request: Mapping[str, Any]) -> Task | None:
        return node_task(graph, request["node"]) if "node" in request else None

    @hookimpl
    def surrograph_samplers(self) -> Factories:
        return SAMPLERS

    @hookimpl
    def surrograph_surrogates(self) -> Factories:
        return SURROGATES


class Registry:
    """The core's hooks and those of every plugin that loads."""

    def __init__(self) -> None:
        self.manager = pluggy.PluginManager("surrograph")
        self.manager.add_hookspecs(Hooks)
        self.manager.register(_Core(), "surrograph")
        self.hook = self.manager.hook
        self.failures: dict[str, str] = {}
        self.added: dict[str, dict[str, Callable[..., Any]]] = {"sampler": {}, "surrogate": {}}
        for entry in sorted(entry_points(group="surrograph"), key=lambda entry: entry.name):
            self._load(entry)

    def _load(self, entry: Any) -> None:
        plugin = None
        taken = self.manager.has_plugin(entry.name)
        try:
            plugin = entry.load()
            self.manager.register(plugin, entry.name)
            self.manager.check_pending()
            for kind in self.added:
                self.factories(kind)
        except Exception as error:  # someone else's code, which must not take ours down
            if not taken and self.manager.has_plugin(entry.name):
                self.manager.unregister(plugin)
            self.failures[entry.name] = f"{type(error).__name__}: {error}"
            message = f"The plugin {entry.name!r} failed to load. {self.failures[entry.name]}"
            warnings.warn(message, SurrographWarning, stacklevel=2)

    def factories(self, kind: str) -> dict[str, Callable[..., Any]]:
        by_name = dict(self.added[kind])
        for offered in getattr(self.hook, f"surrograph_{kind}s")():
            if clash := sorted(by_name.keys() & offered.keys()):
                raise ValueError(f"There is already a {kind} named {clash[0]!r}.")
            by_name.update(offered)
        return by_name

    def factory(self, kind: str, name: str) -> Callable[..., Any]:
        factories = self.factories(kind)
        if name not in factories:
            raise unknown(kind, name, sorted(factories))
        return factories[name]

    def add(self, kind: str, name: str, factory: Callable[..., Any]) -> None:
        if not callable(factory):
            raise TypeError(f"Register a class, or a function that makes the {kind}.")
        # A notebook cell that is run again may replace its own name, but not a plugin's.
        if name in self.factories(kind) and name not in self.added[kind]:
            raise ValueError(f"There is already a {kind} named {name!r}. Choose another name.")
        self.added[kind][name] = factory

    def trouble(self) -> str:
        return "".join(f" The plugin {n!r} failed to load: {e}" for n, e in self.failures.items())


@cache
def registry() -> Registry:
    return Registry()


def register_sampler(name: str, factory: Callable[..., Sampler]) -> None:
    """Make `sampler=name` call `factory`, with `rate=` if it names that parameter.

    Examples
    --------
    >>> sg.register_sampler("half", lambda: sg.Poisson(0.5))
    >>> exp = sg.explain(sum, sg.Graph([[1], [0]]), node=0, sampler="half")
    """
    registry().add("sampler", name, factory)


def register_surrogate(name: str, factory: Callable[[], Any]) -> None:
    """Make `surrogate=name` call `factory()`.

    Examples
    --------
    >>> sg.register_surrogate("firm ridge", lambda: sg.Ridge(penalty=1.0))
    >>> exp = sg.explain(sum, sg.Graph([[1], [0]]), node=0, surrogate="firm ridge")
    """
    registry().add("surrogate", name, factory)


def make_adapter(model: Any, graph: Any, options: Options) -> Adapter:
    if tables := read_tables(graph, options.feature_names):
        graph, options = _converted(model, graph, tables, options)
    adapter: Adapter | None = registry().hook.surrograph_adapter(
        model=model, graph=graph, options=options
    )
    if adapter is None:
        package = type(graph).__module__.partition(".")[0]
        raise TypeError(
            f"No adapter knows a graph of type {type(graph).__name__} (from {package}). Pass the "
            "model, then one graph: a PyG Data or HeteroData, such as dataset[0], a DGLGraph, a "
            "networkx graph, or pandas frames as {'nodes': ..., 'edges': ...}. With a function "
            f"predict(adj_mask), pass sg.Graph(edge_index).{registry().trouble()}"
        )
    if options.node_names is not None or options.node_labels is not None:
        adapter.graph = named_graph(adapter, graph, options.node_names, options.node_labels)
    return adapter


def _converted(model: Any, graph: Any, tables: Tables, options: Options) -> tuple[Any, Options]:
    """The graph in the model's own form, with names and labels read from the user's."""

    def read(given: Any) -> Any:
        if isinstance(given, str):
            return tables.attribute(given)
        return given(graph) if callable(given) else given

    converted = registry().hook.surrograph_graph(model=model, tables=tables, options=options)
    names = tables.names if options.node_names is None else read(options.node_names)
    options = replace(options, node_names=names, node_labels=read(options.node_labels))
    return tables.to_graph() if converted is None else converted, options


def make_task(graph: Graph, request: Mapping[str, Any]) -> Task:
    task: Task | None = registry().hook.surrograph_task(graph=graph, request=request)
    if task is None:
        raise ValueError(f"No task knows the target {dict(request)}.{registry().trouble()}")
    return task


def make_sampler(given: Any, rate: float | None, n_units: int) -> Sampler:
    if not isinstance(given, str):
        if isinstance(given, type) or not hasattr(given, "sample"):
            raise TypeError(
                "sampler= is a name, or an object with sample(n_players, n_samples, rng)."
            )
        if rate is not None:
            raise ValueError("rate= sets up a named sampler. Give an object its own rate instead.")
        return given
    factory = registry().factory("sampler", given)
    named = _parameters(factory)
    if rate is not None and "rate" not in named:
        raise ValueError(f"The sampler {given!r} has no rate. Leave rate= out.")
    offered = {"rate": rate, "n_units": n_units}
    return factory(**{key: v for key, v in offered.items() if key in named and v is not None})


@cache
def _parameters(factory: Callable[..., Any]) -> tuple[str, ...]:
    return tuple(inspect.signature(factory).parameters)


def make_surrogate(given: Any) -> Surrogate:
    return as_surrogate(
        registry().factory("surrogate", given)() if isinstance(given, str) else given
    )
