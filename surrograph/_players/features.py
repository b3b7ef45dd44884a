"""Feature columns as players."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from surrograph._arrays import Ints
from surrograph._errors import unknown
from surrograph._options import Options


def feature_players(
    widths: Mapping[str | None, int], options: Options
) -> tuple[Ints, tuple[Any, ...]]:
    """Each column's player, and the players' names, from the number of columns by node type."""
    given = options.feature_names
    names: list[Any] = []
    for kind, width in widths.items():
        part = given.get(kind or "x") if isinstance(given, Mapping) else given
        part = range(width) if part is None else part
        part = part.tolist() if hasattr(part, "tolist") else list(part)
        if len(part) != width:
            raise ValueError(f"feature_names has {len(part)} entries for {width} features.")
        names.extend(part if kind is None else [(kind, name) for name in part])

    player = np.arange(len(names))
    for name, members in (options.feature_groups or {}).items():
        columns = [_column(member, names[: len(player)]) for member in members]
        if (player[columns] >= len(player)).any():
            raise ValueError(f"The feature group {name!r} shares a feature with another group.")
        player[columns] = len(names)
        names.append(name)
    used, player = np.unique(player, return_inverse=True)
    return player, tuple(names[i] for i in used)


def _column(feature: Any, names: list[Any]) -> int:
    if feature in names:
        return names.index(feature)
    if isinstance(feature, int | np.integer) and 0 <= feature < len(names):
        return int(feature)
    raise unknown("feature", feature, [*names[:20], "..."] if len(names) > 20 else names)
