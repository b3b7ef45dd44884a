"""Where a result came from: its model, data, options and date, and the call that gives it again."""

from collections.abc import Collection

from surrograph._recorded_options import as_json
from surrograph._report.text import one_line
from surrograph._results import Result

_MOST_NAMED = 3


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
    dates = recorded("date")
    facts = {
        "Model": _listed(recorded("model")),
        "Data": _listed(recorded("data")),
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
    """Python that gives this result again."""
    named = {k: v if k == "target" else result.task.target for k, v in result.game.request.items()}
    lines = [f"{name}={target!r}," for name, target in named.items()]
    for name, given in as_json(result.run.options).items():
        described = isinstance(given, str) and given.startswith("<") and given.endswith(">")
        lines.append(f"{name}=...,  # your {given[1:-1]}" if described else f"{name}={given!r},")
    if result.run.sampler == "poisson" and "sampler" not in result.run.options:
        lines.append("sampler='poisson',")
    lines = [
        "model," if result.n_models == 1 else "models,",
        "graph,",
        *lines,
        f"rng={result.game.seed},",
    ]
    arguments = " ".join(lines).removesuffix(",")
    if len(arguments) > 44 or "#" in arguments:
        arguments = "\n" + "".join(f"    {line}\n" for line in lines)
    return f"import surrograph as sg\n\nexp = sg.explain({arguments})"
