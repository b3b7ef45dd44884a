"""Asking the model what each attribute is, where its name and shape leave a doubt.

Putting the nodes or the edges in another order changes no output, as long as every attribute is
carried along in the right way. A wrong guess about one that the model uses shows at once.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, islice, product
from typing import Any

import numpy as np
import torch

from surrograph import ModelError
from surrograph_torch.inputs.kinds import Candidates, Input, is_edge_list, shape_of

# Whether the model gives its own outputs for these inputs, with the "node"s or "edge"s shuffled.
Trial = Callable[[Sequence[Input], str | None], bool | None]
_MOST_TRIALS = 256


def without_unused(attributes: Sequence[Candidates], reproduces: Trial) -> list[Candidates]:
    """The attributes less the doubtful ones that the model does just as well without."""
    names = list(
        dict.fromkeys(
            attribute.likeliest.name for attribute in attributes if attribute.may_be_unused
        )
    )

    def without(left_out: Sequence[str]) -> list[Candidates]:
        return [
            attribute
            for attribute in attributes
            if not (attribute.may_be_unused and attribute.likeliest.name in left_out)
        ]

    if not names or reproduces(_likeliest(without(names)), None):
        return without(names)
    unused: list[str] = []
    if len(names) == 1:
        return list(attributes)
    for name in names:
        if reproduces(_likeliest(without([*unused, name])), None):
            unused.append(name)
    return without(unused)


def choose_inputs(
    attributes: Sequence[Candidates], reproduces: Trial, always_shuffle: bool
) -> tuple[list[Input], bool]:
    """A choice for each attribute, and whether the nodes could be shuffled under it.

    They are shuffled only if an attribute calls for it, or else if `always_shuffle`.
    """
    confirmed, attributes = True, _with_second_graph(attributes, reproduces) or attributes
    for what in ("edge", "node"):
        doubts = any(
            what in attribute.may_index or len(_choices(attribute, what)) > 1
            for attribute in attributes
        )
        if doubts or (always_shuffle and what == "node"):
            narrowed = _narrowed(attributes, what, reproduces)
            confirmed = narrowed is not None or what == "edge"
            attributes = narrowed or [_unconfirmed(attribute, what) for attribute in attributes]
    for item in _likeliest(attributes):
        if item.kind == "index" and item.numbers == "edge":
            raise ModelError(
                f"{item.name!r} names one edge by its position, which deleting others would shift. "
                "Keep it as a mask with an entry per edge, or explain that edge's row with edge=."
            )
    return _tabled(_likeliest(attributes), reproduces), confirmed


def _with_second_graph(
    attributes: Sequence[Candidates], reproduces: Trial
) -> list[Candidates] | None:
    """The attributes with a second graph's kept whole, if the model shows that they hold one.

    By chance it may have as many nodes or edges as the first. Only a graph with nodes of its own
    can stay as it is while the first is shuffled.
    """
    lists = {
        attribute.likeliest.name
        for attribute in attributes
        if attribute.may_be_unused and is_edge_list(attribute.likeliest.value)
    }
    if not lists:
        return None
    whole_first = []
    for attribute in attributes:
        whole = [
            item for item in attribute.inputs if item.kind == "graph" and attribute.may_be_unused
        ]
        others = [item for item in attribute.inputs if item not in whole]
        whole_first.append(replace(attribute, inputs=(*whole, *others)))
    trial = _narrowed(whole_first, "node", reproduces)
    trial = trial and _narrowed(trial, "edge", reproduces)
    if not trial:
        return None
    apart = [item for item in _likeliest(trial) if item.kind == "graph"]
    n_nodes = [1 + int(item.value.max()) for item in apart if item.name in lists]
    n_rows = [_n_rows(item) or 0 for item in apart if item.name not in lists]
    if not n_nodes or max(n_rows, default=0) < min(n_nodes):
        return None
    return [Candidates((item,)) for item in _likeliest(trial)]


def _likeliest(attributes: Sequence[Candidates]) -> list[Input]:
    return [attribute.likeliest for attribute in attributes]


def _choices(attribute: Candidates, what: str) -> list[tuple[Input, ...]]:
    """The inputs, grouped by what shuffling the nodes or the edges does to them."""
    groups: dict[Hashable, list[Input]] = {}
    for item in attribute.inputs:
        numbers = "node" if item.numbers == "ends" else item.numbers
        effect = (item.type, item.axes) if item.kind == what else None, numbers == what
        groups.setdefault(effect, []).append(item)
    return [tuple(group) for group in groups.values()]


def _narrowed(
    attributes: Sequence[Candidates], what: str, reproduces: Trial
) -> list[Candidates] | None:
    choices = [_choices(attribute, what) for attribute in attributes]
    for chosen in islice(_fewest_changes([len(choice) for choice in choices]), _MOST_TRIALS):
        trial = [
            replace(attribute, inputs=groups[i])
            for attribute, groups, i in zip(attributes, choices, chosen, strict=True)
        ]
        if reproduces(_likeliest(trial), what):
            return trial
    return None


def _fewest_changes(sizes: Sequence[int]) -> Iterator[list[int]]:
    """A choice for each size, beginning with those that stray least from all zeros."""
    open_ones = [i for i, size in enumerate(sizes) if size > 1]
    for n_changes in range(len(open_ones) + 1):
        for changed in combinations(open_ones, n_changes):
            for values in product(*(range(1, sizes[i]) for i in changed)):
                chosen = dict(zip(changed, values, strict=True))
                yield [chosen.get(i, 0) for i in range(len(sizes))]


def _unconfirmed(attribute: Candidates, what: str) -> Candidates:
    """No choice was confirmed: the model depends on the order, or it is of another kind."""
    item = attribute.likeliest
    if (
        what not in attribute.may_index
        or item.numbers == "edge"
        or (what == "node" and item.kind == "edge")
    ):
        return replace(attribute, inputs=_choices(attribute, what)[0])
    if what == "node":
        return Candidates((replace(item, kind="unknown", numbers=None),))
    raise ModelError(
        f"The model reads {item.name!r}, which may refer to edges by their position, in a way that "
        "could not be followed when they are deleted. Work it out from the edges in forward=. If "
        f"it does not, list the inputs with their kinds: inputs={{{item.name!r}: 'graph', ...}}."
    )


def _tabled(items: list[Input], reproduces: Trial) -> list[Input]:
    """Join to each table the attributes that go row by row with it, such as its weights."""
    for at in range(len(items)):
        leader = items[at]
        if leader.kind != "table" or leader.table != (leader.home, leader.name):
            continue
        others = [
            i for i, item in enumerate(items) if i != at and _could_join(item, leader, i > at)
        ]
        likely = [_likely_joins(items[i], leader) for i in others]
        trials = (
            {
                i: _joined(items[i], leader)
                for i, is_likely, is_flipped in zip(others, likely, flips, strict=True)
                if is_likely != is_flipped
            }
            for flips in islice(_fewest_changes([2] * len(others)), _MOST_TRIALS)
        )
        joined = likeliest = next(trials)
        if others and not _moves_as_one(items, {at: leader} | joined, reproduces):
            fitting = (t for t in trials if _moves_as_one(items, {at: leader} | t, reproduces))
            joined = next(fitting, likeliest)
        items = [joined.get(i, item) for i, item in enumerate(items)]
    return items


def _n_rows(item: Input) -> int | None:
    shape = shape_of(item.value)
    return shape[item.axes[0]] if shape else None


def _could_join(item: Input, leader: Input, later: bool) -> bool:
    free = item.kind in ("graph", "index") or (item.kind == "table" and later)
    return free and item.home == leader.home and _n_rows(item) == _n_rows(leader)


def _likely_joins(item: Input, leader: Input) -> bool:
    if item.numbers:  # two edge lists stand alone, where the columns of triplets come apart
        return np.ndim(item.value) == np.ndim(leader.value) == 1
    # Where all its rows are the same, shuffling cannot tell.
    alike = torch.is_tensor(item.value) and bool((item.value == item.value[:1]).all())
    return alike or any(word in item.name for word in ("edge", "angle", "weight"))


def _joined(item: Input, leader: Input) -> Input:
    return replace(item, kind="table", table=leader.table)


def _moves_as_one(items: Sequence[Input], members: dict[int, Input], reproduces: Trial) -> bool:
    shuffled = {i: replace(item, value=_rolled(item)) for i, item in members.items()}
    return bool(reproduces([shuffled.get(i, item) for i, item in enumerate(items)], None))


def _rolled(item: Input) -> Any:
    value = item.value
    if isinstance(value, torch.Tensor):
        return value.roll(1, item.axes[0])
    if isinstance(value, np.ndarray):
        return np.roll(value, 1, item.axes[0])
    return value[-1:] + value[:-1]
