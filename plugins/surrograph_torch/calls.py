"""How to call a model, read from its signature. Each framework says what the names mean."""

import inspect
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import torch

from surrograph import ModelError
from surrograph.extend import Task

# What a parameter can be given in any framework. The rest are named by the framework's adapter.
GRAPH, PAIRS, RELATIONS = "graph", "pairs", "relations"
_ENCODED, _FIRSTS, _SECONDS, _NO_PAIRS = "z", "pairs[0]", "pairs[1]", "pairs[:, :0]"
_PARTS = {_FIRSTS: 0, _SECONDS: 1, _NO_PAIRS: (slice(None), slice(0))}
_PAIR_NAMES = {
    PAIRS: re.compile(r"(node_|query_)?pairs|(edge_label|label|link|query)_(index|edges)|links"),
    _FIRSTS: re.compile(r"(src|source|head)s?(_(nodes|n?ids?|idx|index))?"),
    _SECONDS: re.compile(r"(dst|tgt|target|tail)s?(_(nodes|n?ids?|idx|index))?"),
}
_RELATION_NAMES = re.compile(
    r"(edge_label|label|link|query|pair)_types?|rel(ation)?s?(_(types?|ids?))?"
)
GRAPH_NAMES = re.compile(r"(batch(ed)?_|hetero_|input_)?(data|graphs?|g)|bg|hg|sg")
FEATURE_NAMES = re.compile(
    r"(node_?|n|in_|input_|atom_)?(x|h|feats?|features?|attrs?)(_in|0)?|inputs?"
)
_INNER = ("encoder", "model", "module", "net", "gnn")
# A model that may be given these tends to answer with its loss.
LABEL_NAMES = ("y", "label", "labels")


@dataclass(frozen=True)
class Parameter:
    name: str
    required: bool = True
    keyword_only: bool = False

    @property
    def word(self) -> str:
        return self.name.lower().removesuffix("_dict")


@dataclass(frozen=True)
class Call:
    """A function, and for each of its parameters that gets something, what it gets.

    Call it with the values by name, such as `{"graph": graph, "pairs": pairs}`.
    """

    name: str
    function: Callable[..., Any]
    parameters: Sequence[Parameter]
    sources: Mapping[str, str]
    # For a model in two halves: scores pairs from what `function` returns.
    decode: "Call | None" = None
    doubts: Sequence[str] = ()
    # Whether a single graph is handed over as a batch of one.
    as_batch: bool = False

    def takes(self, source: str) -> bool:
        return source in self.sources.values() or bool(self.decode and self.decode.takes(source))

    def needs(self, source: str) -> bool:
        return any(p.required and self.sources.get(p.name) == source for p in self.parameters)

    def __call__(self, values: Mapping[str, Any]) -> Any:
        args: list[Any] = []
        kwargs = {}
        for position, parameter in enumerate(self.parameters):
            source = self.sources.get(parameter.name)
            if source is None or not (source in values or source in _PARTS):
                continue
            value = values[PAIRS][_PARTS[source]] if source in _PARTS else values[source]
            if position == len(args) and not parameter.keyword_only:
                args.append(value)
            else:
                kwargs[parameter.name] = value
        output = self.function(*args, **kwargs)
        return output if self.decode is None else self.decode({**values, _ENCODED: output})

    def describe(self, absent: Collection[str] = (), encoded: str = "") -> str:
        given = [encoded if s == _ENCODED and encoded else s for s in self.sources.values()]
        text = f"{self.name}({', '.join(s for s in given if s not in absent)})"
        return text if self.decode is None else self.decode.describe(encoded=text)


class Vocabulary(Protocol):
    """What a framework's users mean by their parameters' names."""

    # What a model that has only *args is given.
    usual: Sequence[Parameter]
    # What a decoder that takes a graph is given.
    pair_graph: str
    # A call of `model` on `graph`, to show in errors.
    example: str

    def match(
        self, parameters: Sequence[Parameter], link: bool
    ) -> tuple[dict[str, str], list[str]]:
        """Each parameter's source, and warnings of what was a guess."""


def plan_call(model: Any, forward: Any, task: Task, vocabulary: Vocabulary) -> Call:
    call = _plan(entry_point(model) if forward is None else model, forward, task, vocabulary)
    if task.own_relation is not None and not (call.takes(RELATIONS) or call.takes(GRAPH)):
        raise ModelError(
            f"The link has a relation, but {call.describe()} takes none. Pass link=(source, "
            "target), or forward=lambda model, graph, pairs, relations: ..."
        )
    return call


def entry_point(model: Any) -> Any:
    """The model, or what stands for the forward that a Lightning module may lack."""
    if not isinstance(model, torch.nn.Module) or not _inherited(model, "forward"):
        return model
    if not _inherited(model, "predict_step"):
        step: Any = model.predict_step
        takes_number = sum(p.required for p in parameters_of(step) or ()) > 1
        return (lambda batch: step(batch, 0)) if takes_number else (lambda batch: step(batch))
    parts = (getattr(model, name, None) for name in _INNER)
    return next((inner for inner in parts if isinstance(inner, torch.nn.Module)), model)


def arguments_of(task: Task) -> tuple[str, ...]:
    """What `forward=` is given after the model."""
    if task.own_relation is not None:
        return GRAPH, PAIRS, RELATIONS
    return (GRAPH, PAIRS) if task.scores_pairs else (GRAPH,)


def positional_call(name: str, function: Callable[..., Any], task: Task) -> Call:
    """A call with the graph, and the pairs and their relations if the task has any."""
    names = arguments_of(task)
    return Call(name, function, list(map(Parameter, names)), dict(zip(names, names, strict=True)))


def plain_call(model: Any, forward: Callable[..., Any] | None, task: Task) -> Call:
    """`forward(model, graph, ...)`, or without one `model(graph, ...)`."""
    if forward is None:
        return positional_call("model", model, task)
    return positional_call("forward=", partial(forward, model), task)


def _inherited(model: torch.nn.Module, method: str) -> bool:
    owner = next((c for c in type(model).__mro__ if method in vars(c)), object)
    return owner.__name__ == "LightningModule"


def _plan(model: Any, forward: Any, task: Task, vocabulary: Vocabulary) -> Call:
    link, related = task.scores_pairs, task.own_relation is not None
    if forward is not None:
        return plain_call(model, forward, task)

    parameters = parameters_of(model)
    if parameters is None:  # autoencoders and wrappers pass *args on
        inner = (getattr(model, name, None) for name in _INNER)
        parameters = next(filter(None, map(parameters_of, inner)), vocabulary.usual)
    halves = link and hasattr(model, "encode") and hasattr(model, "decode")
    if halves and PAIRS not in pair_sources(parameters).values():
        parameters = parameters_of(model.encode) or parameters
        call = _matched("model.encode", model.encode, parameters, False, vocabulary)
        return replace(call, decode=_decoder(model, related, vocabulary))
    told = {p.name: RELATIONS for p in parameters if related and _RELATION_NAMES.fullmatch(p.word)}
    call = _matched("model", model, parameters, link, vocabulary, told)
    if link and not any(map(call.takes, (PAIRS, _FIRSTS, vocabulary.pair_graph))):
        first, second = (f"[{t!r}]" for t in task.edge_type[::2]) if task.edge_type else ("", "")
        raise ModelError(
            f"For a link the model must score pairs, but {call.describe()} takes none and the "
            "model has no encode and decode. If it gives node embeddings, pass forward=lambda "
            f"model, graph, pairs: (z := {vocabulary.example}){first}[pairs[0]]"
            f".mul(z{second}[pairs[1]]).sum(-1)"
        )
    return call


def parameters_of(model: Any) -> Sequence[Parameter] | None:
    """The named parameters; None if they are hidden behind *args."""
    if declared := getattr(getattr(model, "signature", None), "param_dict", None):
        return [Parameter(name) for name in declared]  # PyG's Sequential
    function = model.forward if isinstance(model, torch.nn.Module) else model
    if hasattr(function, "schema"):  # TorchScript
        arguments = [a for a in function.schema.arguments if a.name != "self"]
        return [Parameter(a.name, not a.has_default_value(), a.kwarg_only) for a in arguments]
    if not callable(function):
        return None
    listed = inspect.signature(function).parameters.values()
    named = [p for p in listed if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    if listed and not named:
        return None
    # DGL's Sequential takes (graph, *feats).
    named += [p for p in listed if p.kind is p.VAR_POSITIONAL and p.name == "feats"]
    return [Parameter(p.name, p.default is p.empty, p.kind is p.KEYWORD_ONLY) for p in named]


def pair_sources(parameters: Sequence[Parameter]) -> dict[str, str]:
    """The parameters that are named for the pairs to score, or for their two ends."""
    sources = {
        p.name: source
        for p in parameters
        for source, names in _PAIR_NAMES.items()
        if names.fullmatch(p.word)
    }
    ends = {_FIRSTS, _SECONDS} <= set(sources.values())
    return {name: source for name, source in sources.items() if ends or source == PAIRS}


def cannot_supply(
    parameters: Sequence[Parameter], code: Mapping[str, str], has: Collection[str], link: bool
) -> ModelError:
    """The error for required parameters that have no `code` to get them from the graph."""
    required = [p.name for p in parameters if p.required]
    missing = [name for name in required if name not in code]
    given = "graph, pairs" if link else "graph"
    return ModelError(
        f"Tried to call model({', '.join(p.name for p in parameters)}), but nothing in the graph "
        f"is plainly {missing[0]!r}; it has {sorted(has)}. Pass forward=lambda model, "
        f"{given}: model({', '.join(code.get(n, '...') for n in required)})"
    )


def left_out(parameter: str, attribute: str) -> str:
    return (
        f"The model's optional {parameter!r} was left out, and the graph's {attribute} was not "
        "used. If that is what it should get, pass forward=; if not, say so with inputs=."
    )


def _matched(
    name: str,
    function: Any,
    parameters: Sequence[Parameter],
    link: bool,
    vocabulary: Vocabulary,
    told: Mapping[str, str] | None = None,
) -> Call:
    sources, doubts = vocabulary.match([p for p in parameters if p.name not in (told or ())], link)
    sources |= told or {}
    ordered = {p.name: sources[p.name] for p in parameters if p.name in sources}
    return Call(name, function, parameters, ordered, doubts=doubts)


def _decoder(model: Any, related: bool, vocabulary: Vocabulary) -> Call:
    # PyG's autoencoders hand *args to their decoder.
    named = parameters_of(model.decode) or parameters_of(getattr(model, "decoder", None))
    parameters = named or [Parameter(_ENCODED), Parameter(PAIRS)]
    sources = pair_sources(parameters)
    for parameter in parameters:
        if related and (_RELATION_NAMES.fullmatch(parameter.word) or "type" in parameter.word):
            sources[parameter.name] = RELATIONS
    for parameter in (p for p in parameters if p.required):
        if GRAPH_NAMES.fullmatch(parameter.word.split("_")[-1]):
            sources[parameter.name] = vocabulary.pair_graph
        elif parameter.word.startswith("neg"):
            sources[parameter.name] = _NO_PAIRS
    spare = [_ENCODED] if set(sources.values()) - {_NO_PAIRS, RELATIONS} else [_ENCODED, PAIRS]
    sources |= zip((p.name for p in parameters if p.name not in sources), spare, strict=False)
    if any(p.required and p.name not in sources for p in parameters):
        raise ModelError(
            f"Tried to call model.decode({', '.join(p.name for p in parameters)}), which needs "
            "more than embeddings and pairs. If that is the relation, pass link=(relation, source, "
            "target). Else pass forward=lambda model, graph, pairs: "
            "model.decode(model.encode(...), pairs, ...)"
        )
    ordered = {p.name: sources[p.name] for p in parameters if p.name in sources}
    return Call("model.decode", model.decode, parameters, ordered)
