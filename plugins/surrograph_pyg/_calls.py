"""How to call a model, read from its signature."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import torch

from surrograph import ModelError
from surrograph_pyg._edges import KEYS

# What a parameter can be given, beside the graph's attributes:
DATA, EDGES, BATCH, PAIRS = "data", "edge_index", "batch", "edge_label_index"

_ALIASES = {
    **dict.fromkeys((*KEYS, "edges", "edge_idx"), EDGES),
    **dict.fromkeys(("batch", "batch_index", "batch_idx", "batch_vec"), BATCH),
    **dict.fromkeys((PAIRS, "pairs", "label_index", "link_index"), PAIRS),
}
_GRAPH_NAMES = ("data", "graph", "g", "batch", "batched_data", "batch_data")


@dataclass(frozen=True)
class Parameter:
    name: str
    required: bool
    keyword_only: bool = False


@dataclass(frozen=True)
class Call:
    """A function, and for each of its parameters that gets something, what it gets."""

    name: str
    function: Callable[..., Any]
    parameters: tuple[Parameter, ...]
    sources: Mapping[str, str]
    # For a model in two halves: scores pairs from what `function` returns.
    decode: Callable[..., Any] | None = None

    def needs(self, source: str) -> bool:
        return any(p.required and self.sources.get(p.name) == source for p in self.parameters)

    def __call__(self, values: Mapping[str, Any]) -> Any:
        args: list[Any] = []
        kwargs = {}
        for position, parameter in enumerate(self.parameters):
            if self.sources.get(parameter.name) in values:
                value = values[self.sources[parameter.name]]
                if position == len(args) and not parameter.keyword_only:
                    args.append(value)
                else:
                    kwargs[parameter.name] = value
        output = self.function(*args, **kwargs)
        return output if self.decode is None else self.decode(output, values[PAIRS])

    def describe(self, absent: Collection[str] = ()) -> str:
        given = [source for source in self.sources.values() if source not in absent]
        text = f"{self.name}({', '.join(given)})"
        return text if self.decode is None else f"model.decode({text}, {PAIRS})"


def plan_call(model: Any, forward: Any, attributes: Collection[str], link: bool) -> Call:
    """`attributes` are the names that the graph can supply."""
    if forward is not None:
        names = (DATA, PAIRS) if link else (DATA,)
        parameters = tuple(Parameter(name, True) for name in names)
        sources = {name: name for name in names}
        return Call("forward=", lambda *given: forward(model, *given), parameters, sources)

    # Autoencoders pass *args on to their encoder.
    parameters = _parameters(model) or _parameters(getattr(model, "encoder", None)) or _USUAL
    halves = link and hasattr(model, "encode") and hasattr(model, "decode")
    if halves and not any(_ALIASES.get(p.name) == PAIRS for p in parameters):
        parameters = _parameters(model.encode) or parameters
        sources = _sources(parameters, attributes, link=False)
        return Call("model.encode", model.encode, parameters, sources, model.decode)
    sources = _sources(parameters, attributes, link)
    if link and not {PAIRS, DATA} & set(sources.values()):
        raise ModelError(
            f"For a link the model must score pairs, but model({', '.join(sources)}) takes no "
            f"{PAIRS} and has no encode and decode. If it gives node embeddings, pass "
            "forward=lambda model, graph, pairs: (z := model(graph.x, graph.edge_index))"
            "[pairs[0]].mul(z[pairs[1]]).sum(-1)"
        )
    return Call("model", model, parameters, sources)


_USUAL = (Parameter("x", True), Parameter(EDGES, True))


def _parameters(model: Any) -> tuple[Parameter, ...]:
    """The named parameters; none if there are only *args and **kwargs."""
    function = model.forward if isinstance(model, torch.nn.Module) else model
    if hasattr(function, "schema"):  # TorchScript
        arguments = [a for a in function.schema.arguments if a.name != "self"]
        return tuple(Parameter(a.name, not a.has_default_value(), a.kwarg_only) for a in arguments)
    if not callable(function):
        return ()
    return tuple(
        Parameter(p.name, p.default is p.empty, p.kind is p.KEYWORD_ONLY)
        for p in inspect.signature(function).parameters.values()
        if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    )


def _sources(
    parameters: tuple[Parameter, ...], attributes: Collection[str], link: bool
) -> dict[str, str]:
    def by_name(parameter: Parameter) -> str | None:
        name = parameter.name.removesuffix("_dict")
        source = _ALIASES.get(name, name if name in attributes else None)
        return None if source == PAIRS and not link else source

    named = {parameter.name: by_name(parameter) for parameter in parameters}
    first, required = parameters[0].name, [p for p in parameters if p.required]
    if first in _GRAPH_NAMES or (len(required) == 1 and not any(named.values())):
        named = {name: s if s == PAIRS else None for name, s in named.items()} | {first: DATA}
    # Other names are taken by position, in the order that nearly every model uses.
    spare = [s for s in ("x", EDGES) if s not in named.values() and DATA not in named.values()]
    spare = [s for s in spare if s != "x" or (s in attributes and named[first] is None)]
    spare += [PAIRS] * (link and PAIRS not in named.values())
    for parameter in required:
        if named[parameter.name] is None:
            if not spare or parameter.name.startswith(("edge_attr", "edge_weight", "edge_type")):
                listed = ", ".join(p.name for p in parameters)
                raise ModelError(
                    f"Tried to call model({listed}), but the graph has no {parameter.name!r}; it "
                    f"has {sorted(attributes)}. Pass "
                    f"forward=lambda model, graph{', pairs' * link}: "
                    f"model({', '.join(_example(p, named[p.name]) for p in required)})"
                )
            named[parameter.name] = spare.pop(0)
    return {name: source for name, source in named.items() if source is not None}


def _example(parameter: Parameter, source: str | None) -> str:
    if source is None:
        return f"{parameter.name}=..."
    return {DATA: "graph", PAIRS: "pairs"}.get(source, f"graph.{source}")
