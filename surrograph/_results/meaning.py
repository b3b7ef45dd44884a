"""What must be alike before two results' effects can be averaged or subtracted."""

from typing import Any

from surrograph._results.result import Result
from surrograph._samplers import Poisson


def meaning_of(result: Result) -> dict[str, Any]:
    """All that decides what an effect is an effect on, and of."""
    made, schema, given = result.game, result.players.schema, result.run.options
    # The default design estimates the same effects as the plain one.
    sampler = given.get("sampler", "poisson")
    target: Any = made.task.edge_type or made.task.level
    if len(made.task.anchors) == 1 and schema.heterogeneous:
        target = schema.node_types[schema.split_nodes(made.task.anchors[0])[0]]
    return {
        "scale": result.readout.scale,
        "the kind of target": target,
        "the number of outputs": len(made.prediction),
        "returns": result.readout.returns,
        "remove": made.remove,
        "sampler": sampler,
        "rate": given.get("rate", Poisson().rate if sampler == "poisson" else None),
        "directions": given.get("directions", "separate"),
        "hops": made.hops,
    }
