"""What every entry of the zoo must pass."""

import warnings

import numpy as np
import pytest

import surrograph as sg
from surrograph.extend import result_of
from tests.zoo.state import state_of

N_SAMPLES = 24


def explain(kind, model, graph, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sg.SurrographWarning)
        options = {"n_samples": N_SAMPLES, "rng": 0, **kind.options, **options}
        return sg.explain(model, graph, **kind.target, **options)


def check_kind(kind, **options):
    """The explanation, once its evidence has been compared with plain runs."""
    pristine, original = kind.build()
    model, graph = kind.build()
    model = kind.prepare(model, graph)
    before = state_of(model, graph)
    exp = explain(kind, model, graph, **options)
    assert state_of(model, graph) == before

    samples, whole = exp.samples, kind.task == "graph" or kind.loses_nodes
    for i, stored in enumerate(samples.raw_outputs):
        nodes = samples.node_mask(i) if whole else None
        if not whole or _flat(nodes).any():
            truth = kind.truth(pristine, original, samples.adj_mask(i), nodes)
            np.testing.assert_allclose(stored, truth, rtol=0, atol=1e-5)
    assert np.ptp(samples.raw_outputs, axis=0).max() > 1e-4, "the deletions went unnoticed"
    if not whole:
        _check_zeros(kind, pristine, original, exp)

    found = result_of(exp).game.hops, exp.returns
    assert found == (kind.hops, kind.returns), found
    doubts = result_of(exp).run.warnings
    assert [kind.warns in doubt for doubt in doubts if kind.warns] == [True] * bool(kind.warns)
    assert kind.warns or not doubts, doubts
    return exp


def _check_zeros(kind, model, graph, exp):
    """The edges that were never sampled, as provably without effect, have none."""
    masks = [exp.samples.adj_mask(i) for i in range(4)]
    table = exp.directed_edges
    zero = table[table.exact & (table.coef == 0)]
    for i, mask in enumerate(masks):
        for row in zero.itertuples():
            (mask[row.edge_type] if isinstance(mask, dict) else mask)[row.edge_id] = False
        truth = kind.truth(model, graph, mask)
        np.testing.assert_allclose(exp.samples.raw_outputs[i], truth, rtol=0, atol=1e-5)


class Interrupts:
    def sample(self, n_players, n_samples, rng):
        raise KeyboardInterrupt


def check_interrupted(kind):
    model, graph = kind.build()
    model = kind.prepare(model, graph)
    before = state_of(model, graph)
    with pytest.raises(KeyboardInterrupt):
        explain(kind, model, graph, sampler=Interrupts())
    assert state_of(model, graph) == before


def _flat(mask):
    return np.concatenate(list(mask.values())) if isinstance(mask, dict) else mask


def each(kinds):
    return pytest.mark.parametrize("kind", kinds, ids=lambda kind: kind.name)
