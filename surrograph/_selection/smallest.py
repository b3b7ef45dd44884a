"""The fewest edges that reach a goal: an upper bound from greed, then smaller sizes."""

import numpy as np

from surrograph._selection.search import Search


def smallest(search: Search, most: int) -> tuple[int | None, bool]:
    """The least size up to `most` at which the goal was reached, and whether that is proved."""
    most, budget = min(most, search.n), search.left
    all_fit = search.n < budget.bit_length()
    sizes = np.unique(np.r_[: min(most, 8) + 1, np.geomspace(1, most or 1, 24).round()])
    orders = list(search.orders(most))
    for size in sizes[sizes <= most].astype(int):
        search.outputs(np.array([order[:size] for order in orders]))
        if search.reached(size):
            break
    size_reached = search.smallest_reached(most)
    search.grow(
        most if size_reached is None else size_reached - 1, budget * 3 // 4, until_enough=True
    )
    if (size_reached := search.smallest_reached(most)) is not None:
        size_reached = len(search.prune(search.strongest(size_reached), budget // 2))

    # Every size below `least` is ruled out. Unless all sets fit, some tries are kept for later.
    least, limit = 0, most + 1 if size_reached is None else size_reached
    while least < limit and search.enumerate(least, budget if all_fit else 0.6 * search.left):
        if search.reached(least):
            return least, True
        least += 1
    if least == limit:
        return size_reached, True

    if size_reached is None:
        # Too many deletions can undo each other, so the most promising size is not the largest.
        losses = {k: loss for k, loss in search.least_losses().items() if least <= k <= most}
        search.optimise(min(losses, key=lambda k: (losses[k], k)), search.left // 2)
    while (
        (size_reached := search.smallest_reached(most)) is not None
        and size_reached > least
        and search.left > 0
    ):
        search.optimise(size_reached - 1, search.left)
        if search.smallest_reached(most) == size_reached:
            break
    return size_reached, size_reached == least
