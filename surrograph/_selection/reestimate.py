"""A result's target explained again: for a subgraph's edges, or with another seed."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from surrograph._arrays import Ints, locate
from surrograph._errors import unknown
from surrograph._explanation import Explanation
from surrograph._explanation.provenance import Source
from surrograph._options import ANALYSIS, Options
from surrograph._pipeline import explain_task
from surrograph._players import HELD
from surrograph._selection.ranking import Ranking
from surrograph._selection.rule import Subgraph

if TYPE_CHECKING:
    from surrograph._explainer import Explainer


def reestimate(
    explainer: Explainer,
    exp: Explanation,
    subgraph: Subgraph,
    *,
    graph: Any = None,
    rest: str = "deleted",
    **options: Any,
) -> Explanation:
    """The effects of the subgraph's edges alone, with the other players "deleted" or "kept"."""
    if rest not in ("deleted", "kept"):
        raise unknown("rest=", rest, ["deleted", "kept"])
    if fixed := sorted(options.keys() & {"candidates", "remove", "hops"}):
        raise TypeError(f"The subgraph's edges are the players, so {fixed[0]}= cannot be given.")
    ranking = Ranking(exp)
    players, schema = ranking.players, ranking.players.schema
    inside = np.isin(players.edge_row, ranking.rows[places_of(subgraph, ranking)])
    kinds, ids = schema.split_edges(players.edge_id[inside])
    by_type = {name: ids[kinds == kind] for kind, name in enumerate(schema.edge_types)}
    changes = {
        "candidates": {"edges": by_type if schema.heterogeneous else ids},
        "remove": "edges",
        "directions": "joint",
        "groups": None,
        # The samples that chose these edges would overstate their effects.
        "rng": exp.seed + 1,
    }
    absent = players.absent
    if rest == "deleted":
        absent = np.union1d(absent, players.edge_id[~inside & (players.edge_row != HELD)])
    with explainer._oracle(exp, graph):  # refuses another model or graph
        pass
    result = explain_again(explainer, exp, graph, changes | options, absent)
    note = (
        f"Re-estimated on a subgraph of {subgraph.k:,} edges, with the other "
        f"{len(ranking) - subgraph.k:,} {rest} in every sample."
    )
    made = result._provenance
    return replace(result, _provenance=replace(made, notes=(*made.notes, note)))


def places_of(subgraph: Subgraph, ranking: Ranking) -> Ints:
    """A subgraph's edges as places in a ranking, which may be of another result for its target."""
    if not isinstance(subgraph, Subgraph):
        raise TypeError(
            "Expected a Subgraph, from exp.subgraph() or explainer.select(); got "
            f"{type(subgraph).__name__}."
        )
    own, players = subgraph._ranking, ranking.players
    ids = own.players.edge_id[np.isin(own.players.edge_row, own.rows[subgraph._places])]
    places = np.flatnonzero(ranking.mean_of(locate(np.sort(ids), players.edge_id) >= 0))
    task = own.exp._provenance.task
    same = own.players.schema == players.schema and task == ranking.exp._provenance.task
    if not same or len(places) != subgraph.k:
        raise ValueError(f"This subgraph is from another result, for {task.label}.")
    return places


def explain_again(
    explainer: Explainer, exp: Explanation, graph: Any, changes: dict[str, Any], absent: Ints
) -> Explanation:
    """`exp` from new samples, with `changes` to its options."""
    made = exp._provenance
    if graph is None and made.task.level == "graph" and made.source is not None:
        graph = made.source.graph
    options = made.source.options if made.source else _recorded(explainer, exp, changes)
    analysis = {name: v for name, v in vars(exp._analysis.settings).items() if v is not None}
    options = replace(options, **analysis, output=exp.output, scale=exp.scale, hops=made.hops)
    source = Source(explainer._graph_or_own(graph), options.updated(changes))
    predictor = explainer._predictor(source)
    with predictor.adapter.session():
        return explain_task(explainer.model, predictor, made.task, source, absent)


def _recorded(explainer: Explainer, exp: Explanation, changes: dict[str, Any]) -> Options:
    """The options of a result that was saved, or made in another process."""
    recorded, own = {}, explainer._options
    held = set(ANALYSIS) - ({"surrogate"} if exp._analysis.settings.surrogate is None else set())
    for name, value in exp.options.items():
        if name in held or name in changes:
            continue
        if "'<" not in repr([value]) and '"<' not in repr([value]):
            recorded[name] = value
        elif name not in own.changed():
            raise ValueError(
                f"This result was made with {name}={value}, which it does not hold. Give {name}= "
                "to the Explainer."
            )
    setup = {name: value for name, value in own.changed().items() if name in exp.options}
    return replace(Options(), **setup).updated(recorded | {"returns": exp.returns})
