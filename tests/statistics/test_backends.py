"""The generator of masks, and the torch Backend against the numpy one."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

from benchmarks import calibration_planted as planted
from surrograph._backend import NUMPY, Draw, keys_from
from surrograph._model import FunctionAdapter
from surrograph_torch.backend import TorchBackend

KEYS = keys_from(7, np.arange(60))
DEVICES = [
    "cpu",
    pytest.param(
        "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
    ),
]


def masks(draw, backend=NUMPY):
    return np.unpackbits(backend.host(backend.draw([draw])[0]), axis=1, count=draw.n_samples)


def test_the_generator_is_splitmix64():
    # The first outputs for the seed 1234567, as published for testing implementations.
    states = 1234567 + np.arange(1, 3) * (0x9E3779B97F4A7C15 - 2**64)
    assert NUMPY.scramble(states).tolist() == [6457827717110365317, 3203168211198807973]


@pytest.mark.parametrize("rates", [0.2, 3 / 64, 0.6, np.linspace(0, 0.9, 60)])
def test_switches_go_independently_at_their_rates(rates):
    gone, n = 1.0 - masks(Draw(KEYS, rates, 40_000)), 40_000
    spread = np.sqrt(rates * (1 - rates) / n)
    assert (np.abs(gone.mean(axis=1) - rates) <= 4 * spread + 2**-13).all()
    for between in np.corrcoef(gone[1:]), np.corrcoef(gone[1:, 1:], gone[1:, :-1])[:59, 59:]:
        assert stats.kstest(between[np.triu_indices(59, 1)] * np.sqrt(n), "norm").pvalue > 1e-4


def test_a_bit_does_not_depend_on_what_is_drawn_beside_it():
    together = NUMPY.draw([Draw(KEYS[:9], 0.6, 99), Draw(KEYS, 0.2, 5000), Draw(KEYS, 0.2, 8)])
    alone = masks(Draw(KEYS[5:7], np.array([0.2, 0.2]), 70))
    assert np.array_equal(np.unpackbits(together[1], axis=1)[5:7, :70], alone)


@pytest.mark.filterwarnings("ignore::surrograph.StatisticsWarning")
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("n_players", "margin"), [(6, 2), (30, 2), (30, 12), (300, 2)])
def test_torch_gives_the_same_samples_and_tables(monkeypatch, device, n_players, margin):
    explainer = planted.classifier(n_players, 0, margin).explainer(rng=0)
    here = explainer.explain(node=0)
    monkeypatch.setattr(FunctionAdapter, "backend", TorchBackend(torch.device(device)))
    with torch.autocast(device):
        there = explainer.explain(node=0)
    assert np.array_equal(here.samples.design.bits, there.samples.design.bits)
    tables = (
        exp.edges.drop(columns=["pvalue", "qvalue"]).sort_values("edge_id", ignore_index=True)
        for exp in (here, there)
    )
    pd.testing.assert_frame_equal(*tables, rtol=1e-3, atol=1e-5 * here.edges.coef.abs().max())
