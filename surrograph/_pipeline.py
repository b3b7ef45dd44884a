"""One target, from start to end: players, sampler, predictor, surrogate, Explanation."""

import zlib
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import vstack

from surrograph._arrays import Floats, Ints
from surrograph._explanation import Explanation, Samples
from surrograph._explanation.contrasts import contrasts
from surrograph._explanation.explanation import analyse
from surrograph._explanation.provenance import Provenance, Source
from surrograph._inference import collect, default_budget
from surrograph._options import Options, as_json
from surrograph._players import HELD, Players, Task, choose_players
from surrograph._players.features import feature_players
from surrograph._plugins import make_sampler, make_surrogate, registry
from surrograph._predictors import Adapter, Oracle, Predictor, Readout


def explain_task(
    model: Any, predictor: Predictor, task: Task, source: Source, absent: Ints | None = None
) -> Explanation:
    """Call this inside the adapter's session. The edges `absent` are deleted in every sample."""
    adapter, options = predictor.adapter, source.options
    seed, surrogate = seed_of(options.rng), make_surrogate(options.surrogate)
    readout, doubts = read_outputs(predictor, task, options)
    terms = registry().hook.surrograph_decompose(model=model, graph=source.graph, target=task)
    # An additive model's main effects already account for its nodes.
    both = task.level == "graph" and adapter.drops_nodes and terms is None
    remove = options.remove or (("edges", "nodes") if both else ("edges",))
    hops = None
    if task.anchors:
        hops = adapter.steps(task) if options.hops is None else options.hops

    players = _players(adapter, task, options, remove, hops)
    if absent is not None:
        players = replace(players, absent=absent)
    route = predictor.route(task, players, remove, options)
    players = players.reaching(route.shortcut.edges)
    _check_room(players.n, len(predictor.prediction(task)), options)
    oracle = Oracle(predictor, task, players, route, readout, options)
    sampler = make_sampler(options.sampler, options.rate, players.n_units)
    design, raw, notes = collect(
        oracle.ask,
        readout.read,
        players.n,
        sampler=sampler,
        surrogate=surrogate,
        n_samples=options.n_samples,
        precision=options.precision,
        contrasts=_all_contrasts(players, remove) if options.precision else None,
        confidence=options.confidence,
        rng=_generator(seed, task, players),
    )
    baseline = _baseline(oracle)
    provenance = Provenance(
        task=task,
        prediction=oracle.prediction,
        baseline=baseline,
        seed=seed,
        options=as_json(options.changed()),
        remove=remove,
        hops=hops,
        sampler=options.sampler if isinstance(options.sampler, str) else type(sampler).__name__,
        path=oracle.path,
        notes=(*adapter.notes(task), *oracle.reasons, *_notes(oracle, remove, baseline), *notes),
        warnings=(*doubts, *adapter.warnings(task)),
        context=adapter.context(),
        terms=terms,
        source=source,
    )
    samples = Samples(design, raw, players, readout)
    return analyse(provenance, samples, replace(options, surrogate=surrogate))


def seed_of(rng: Any) -> int:
    """One number that stands for `rng`, so that it can be recorded and sent to workers."""
    if isinstance(rng, Integral) and int(rng) >= 0:
        return int(rng)
    try:
        return int(np.random.default_rng(rng).integers(2**32))
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"rng must be a whole number, 0 or more, or a numpy Generator; got {rng!r}."
        ) from error


def _generator(seed: int, task: Task, players: Players) -> np.random.Generator:
    """Targets draw apart, and alike whether they are explained alone or among others."""
    if task.anchors:
        return np.random.default_rng([seed, *task.anchors])
    structure = players.edge_ends[:, players.edge_row != HELD].astype("<i8").tobytes()
    return np.random.default_rng([seed, players.n, zlib.crc32(structure)])


def read_outputs(
    predictor: Predictor, task: Task, options: Options
) -> tuple[Readout, tuple[str, ...]]:
    """How to read the model's outputs, and a warning if that had to be guessed."""
    returns, guessed = options.returns, False
    if returns is None:
        returns, guessed = predictor.returns(task)
    raw = predictor.prediction(task)
    prediction = task.read(raw[None].astype(np.float64))[0]
    eps = float(np.finfo(raw.dtype).eps)
    readout = Readout.resolve(prediction, returns, options.scale, options.output, eps)
    return readout, (guess_warning(returns),) * guessed


def guess_warning(returns: str) -> str:
    return f"The model's outputs were taken as {returns!r}, which is a guess. Pass returns= to say."


def _players(
    adapter: Adapter, task: Task, options: Options, remove: tuple[str, ...], hops: int | None
) -> Players:
    features: tuple[Any, tuple[Any, ...]] = (np.empty(0, dtype=np.int64), ())
    if "features" in remove:
        features = feature_players(adapter.feature_widths(task), options)
    return choose_players(
        adapter.graph,
        task,
        options,
        remove=remove,
        hops=hops,
        pinned=adapter.pinned,
        features=features,
    )


def _check_room(n_players: int, n_outputs: int, options: Options) -> None:
    n_samples = options.n_samples or default_budget(n_players)
    n_samples = (
        min(n_samples, 2 ** min(n_players, 62)) if options.sampler == "poisson" else n_samples
    )
    needed = n_samples * (n_players / 8 + 8 * n_outputs)
    if needed > options.memory:
        raise ValueError(
            f"Keeping {n_samples:,} samples of {n_players:,} players would take "
            f"{needed / 1e6:,.1f} MB, past memory={options.memory:g} bytes. Lower n_samples= or "
            "hops=, narrow the players with candidates=, or raise memory=."
        )


def _all_contrasts(players: Players, remove: tuple[str, ...]) -> Any:
    tables = [*remove, "groups", "directed_edges"]
    return vstack([contrasts(players, table) for table in tables], format="csr")


def _baseline(oracle: Oracle) -> Floats:
    players = oracle.players
    if not players.n:
        return oracle.prediction
    try:
        return oracle.predict(players.perturb(np.zeros((1, players.n), dtype=bool)))[0]
    except Exception:  # no sample need be so bare, so the effects still stand
        return np.full(len(oracle.prediction), np.nan)


def _notes(oracle: Oracle, remove: tuple[str, ...], baseline: Floats) -> list[str]:
    notes, task = [], oracle.task
    if not oracle.players.n:
        notes.append(f"Nothing that can be removed reaches {task.label}: no players were sampled.")
    if np.isnan(baseline).any():
        notes.append("The model fails with every player off, so there is no baseline.")
    if "edges" in remove and "nodes" in remove:
        notes.append(
            "Nodes and edges are removed together, so an edge's effect is scaled by the chance "
            "that both its ends survive."
        )
    if task.level == "graph" and "nodes" in remove:
        value = np.array2string(oracle.empty_value, precision=3, threshold=6, separator=", ")
        notes.append(f"A graph with no node left counts as the raw output {value} (empty_value=).")
    return notes
