"""Running several targets' graphs in one call, where their shortcuts allow it."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from typing import TypeVar

from surrograph._arrays import Outputs
from surrograph._errors import if_model_allows
from surrograph._model.adapter import Shortcut
from surrograph._players import Edits

_Key = TypeVar("_Key")


def run_together(
    requests: Mapping[_Key, tuple[Shortcut, Edits]], memory: float
) -> dict[_Key, Outputs]:
    """The outputs of the requests whose shortcuts have a `run_many`.

    If a call fails its requests are left out. The caller then runs each by itself, which shows
    whose fault it was.
    """
    keys_by_function = defaultdict(list)
    for key, (shortcut, _) in requests.items():
        if shortcut.run_many is not None:
            keys_by_function[shortcut.run_many].append(key)
    outputs: dict[_Key, Outputs] = {}
    for run_many, keys in keys_by_function.items():
        pairs = (requests[key] for key in keys)
        narrowed = [(shortcut, edits.narrowed(shortcut.edges)) for shortcut, edits in pairs]
        answers = if_model_allows(partial(run_many, narrowed, memory))
        if answers is not None:
            outputs.update(zip(keys, answers, strict=True))
    return outputs
