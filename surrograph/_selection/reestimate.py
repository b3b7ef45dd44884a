"""A result's target explained again: for a subgraph's edges, or with another seed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from surrograph._arrays import Ints
from surrograph._engine import Engine
from surrograph._errors import unknown
from surrograph._options import ANALYSIS, BY_EFFECT, Options
from surrograph._players import HELD
from surrograph._recorded_options import as_json
from surrograph._results import Call, Result
from surrograph._selection.ranking import Ranking
from surrograph._selection.subgraph import Subgraph, ranks_of
from surrograph._selection.subgraph import subgraph as leading_subgraph


def reestimate(
    engine: Engine,
    result: Result,
    subgraph: Subgraph,
    rest: str,
    graph: Any,
    options: Mapping[str, Any],
) -> Result:
    """The effects of the subgraph's edges alone, with the other players "deleted" or "kept"."""
    if rest not in ("deleted", "kept"):
        raise unknown("rest=", rest, ["deleted", "kept"])
    if fixed := sorted(options.keys() & {"candidates", "remove", "hops"}):
        raise TypeError(f"The subgraph's edges are the players, so {fixed[0]}= cannot be given.")
    ranking = Ranking(result)
    players, schema = ranking.players, ranking.players.schema
    inside = np.isin(players.edge_row, ranking.rows[ranks_of(subgraph, ranking)])
    kinds, ids = schema.split_edges(players.edge_id[inside])
    by_type = {name: ids[kinds == kind] for kind, name in enumerate(schema.edge_types)}
    changes = {
        "candidates": {"edges": by_type if schema.heterogeneous else ids},
        "remove": "edges",
        "directions": "joint",
        "groups": None,
        # The samples that chose these edges would overstate their effects.
        "rng": result.game.seed + 1,
    }
    absent = players.absent
    if rest == "deleted":
        absent = np.union1d(absent, players.edge_id[~inside & (players.edge_row != HELD)])
    with engine.evaluator_of(result, graph):  # refuses another model or graph
        pass
    again = explain_again(engine, result, graph, {**changes, **options}, absent)
    note = (
        f"Re-estimated on a subgraph of {subgraph.k:,} edges, with the other "
        f"{len(ranking) - subgraph.k:,} {rest} in every sample."
    )
    calls = (*result.calls, *_calls(result, subgraph, rest, options))
    return again.with_run(notes=(*again.run.notes, note), calls=calls, name=result.run.name)


def _calls(result: Result, subgraph: Subgraph, rest: str, options: Mapping[str, Any]) -> list[Call]:
    arguments = {"rest": rest, **as_json(options)}
    ranking, leading = Ranking(result), leading_subgraph(result, subgraph.k)
    if np.array_equal(ranks_of(leading, ranking), ranks_of(subgraph, ranking)):
        return [Call("subgraph", {"k": subgraph.k}), Call("reestimate", arguments)]
    return [Call("reestimate", {"subgraph": f"<{type(subgraph).__name__}>", **arguments})]


def explain_again(
    engine: Engine, result: Result, graph: Any, changes: dict[str, Any], absent: Ints
) -> Result:
    """`result` from new samples, with `changes` to its options."""
    job = replace(engine.job_of(result, graph), absent=absent)
    again, model = engine.explain(job, options_of(engine, result, changes)), result.run.model
    return again if model is None or again.n_models == 1 else again.for_model(model)


def options_of(engine: Engine, result: Result, changes: dict[str, Any]) -> Options:
    """Those that give a result like this one, with `changes`."""
    source, readout = result.run.source, result.readout
    options = source.options if source else _recorded(engine, result, changes)
    analysis = {name: v for name, v in vars(result.settings).items() if v is not None}
    if analysis["rank_by"] not in BY_EFFECT:
        analysis["rank_by"] = "auto"
    analysis |= {"output": readout.output, "scale": readout.scale, "hops": result.game.hops}
    return replace(options, **analysis).updated(changes)


def _recorded(engine: Engine, result: Result, changes: dict[str, Any]) -> Options:
    """The options of a result that was saved, or made in another process."""
    recorded, explainers = {}, engine.options.changed()
    held = set(ANALYSIS) - ({"surrogate"} if result.settings.surrogate is None else set())
    for name, value in result.run.options.items():
        if name in held or name in changes:
            continue
        if "'<" not in repr([value]) and '"<' not in repr([value]):
            recorded[name] = value
        elif name not in explainers:
            raise ValueError(
                f"This result was made with {name}={value}, which it does not hold. Give {name}= "
                "to the Explainer."
            )
    setup = {name: value for name, value in explainers.items() if name in result.run.options}
    if result.n_models == 1:
        recorded["returns"] = (result.readout.versus or result.readout).returns
    return replace(Options(), **setup).updated(recorded)
