"""What must be alike before two results' effects can be averaged or subtracted."""

from typing import Any

from surrograph._results.readout import Versus
from surrograph._results.result import Result
from surrograph._samplers import Poisson


def meaning_of(result: Result) -> dict[str, Any]:
    """All that decides what an effect is an effect on, and of."""
    game, schema, given = result.game, result.players.schema, result.run.options
    # The default design estimates the same effects as the plain one.
    sampler = given.get("sampler", "poisson")
    versus = result.readout.versus
    return {
        "scale": result.readout.scale,
        "the kind of target": game.task.kind_of_target(schema),
        "the number of outputs": len(game.prediction),
        "versus": versus and _sides(versus),
        "returns": result.readout.returns,
        "remove": game.remove,
        "sampler": sampler,
        "rate": given.get("rate", Poisson().rate if sampler == "poisson" else None),
        "directions": given.get("directions", "separate"),
        "hops": game.hops,
    }


def _sides(versus: Versus) -> str:
    """Contrasts of links are alike whichever the links are."""
    if isinstance(versus.rival, tuple):
        return "another link"
    return f"output {versus.output} against {versus.rival}"
