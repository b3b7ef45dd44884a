"""Where a result came from: its model, data, options and date, and the calls that give it again."""

from collections.abc import Collection, Mapping

from surrograph._recorded_options import as_json
from surrograph._report.text import one_line
from surrograph._results import Call, Result

_MOST_NAMED = 3
_LONGEST_LINE = 64
_TARGETS = ("node", "link", "edge", "target")
_METHODS = ("refit", "for_output", "for_model")


def foot(results: Collection[Result]) -> dict[str, str]:
    """By heading, as far as the results record it. Old files have only their options."""

    def recorded(key: str) -> list[str]:
        contexts = [result.game.context for result in results]
        return sorted({one_line(context[key]) for context in contexts if key in context})

    options = []
    of_each = [as_json(result.run.options) for result in results]
    for name in sorted({name for given in of_each for name in given}):
        values = {repr(given.get(name)) for given in of_each}
        options.append(f"{name}={values.pop()}" if len(values) == 1 else f"{name} varies")
    dates, graphs = recorded("date"), recorded("data")
    facts = {
        "Model": _listed(recorded("model")),
        "Data": "several graphs" if len(graphs) > 1 else "".join(graphs),
        "Options": ", ".join(options) or "the defaults",
        "Date": f"{dates[0]} to {dates[-1]}" if len(dates) > 1 else "".join(dates),
    }
    return {heading: words for heading, words in facts.items() if words}


def _listed(values: list[str]) -> str:
    named, n_more = values[:_MOST_NAMED], len(values) - _MOST_NAMED
    if n_more > 0:
        named.append(f"and {n_more:,} more")
    return "; ".join(named)


def recipe(result: Result) -> str:
    """Python that gives this result again, as `exp`. What it cannot hold is a variable."""
    first, *later = result.calls
    has_several = result.n_models > 1 or any(call.function == "for_model" for call in later)
    model = "models" if has_several else "model"
    imports = ["import surrograph as sg"]
    package, _, function = first.function.rpartition(".")
    if package:
        imports = [f"import {package}"]
        lines = [_statement(f"exp = {package}.{function}", [model], first.arguments)]
    else:
        lines = [_statement(f"exp = sg.{function}", [model, "graph"], first.arguments)]
    lines += [_later_statement(call, model) for call in later]
    return "\n".join([*imports, "", *lines])


def _later_statement(call: Call, model: str) -> str:
    if call.function in _METHODS:
        return _statement(f"exp = exp.{call.function}", [], call.arguments)
    if call.function == "subgraph":
        return _statement("subgraph = exp.subgraph", [], call.arguments)
    positional = ["exp"] if "subgraph" in call.arguments else ["exp", "subgraph"]
    opening = f"exp = sg.Explainer({model}, graph).{call.function}"
    return _statement(opening, positional, call.arguments)


def _statement(opening: str, positional: list[str], keywords: Mapping[str, object]) -> str:
    arguments = dict.fromkeys(positional, "")  # each with its comment
    for name, value in keywords.items():
        description = _description(name, value)
        if description is None:
            literal = _as_tuples(value) if name in (*_TARGETS, "versus") else value
            arguments[f"{name}={literal!r}"] = ""
        else:
            arguments[f"{name}={name}"] = f"  # your {description}"
    on_one_line = f"{opening}({', '.join(arguments)})"
    if len(on_one_line) <= _LONGEST_LINE and not any(arguments.values()):
        return on_one_line
    lines = [f"    {argument},{comment}" for argument, comment in arguments.items()]
    return "\n".join([f"{opening}(", *lines, ")"])


def _description(name: str, value: object) -> str | None:
    """Of an argument that was recorded by its kind alone, in angle brackets."""
    if name in _TARGETS:  # A node may have any name.
        return None
    if isinstance(value, list | tuple) and any(_description(name, item) for item in value):
        return "list"
    if isinstance(value, str) and value.startswith("<") and value.endswith(">"):
        # Older files spell out an object's fields, which as_json leaves out.
        return one_line(as_json({name: value})[name][1:-1])
    return None


def _as_tuples(value: object) -> object:
    """A file has no tuples, and a target is given as one."""
    return tuple(map(_as_tuples, value)) if isinstance(value, list | tuple) else value
