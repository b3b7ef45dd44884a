"""Files, stores, workers and memory, when something goes wrong or grows large."""

import os
import signal
import stat
import subprocess
import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import psutil
import pytest

import surrograph as sg
from benchmarks import calibration_planted as planted
from surrograph._plugins import registry
from surrograph.extend import Task, replacing
from tests.core.planted import karate, tiny_gnn

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.SurrographWarning")

GRAPH = karate()
EXPLAINER = sg.Explainer(tiny_gnn(GRAPH), GRAPH, hops=1, returns="logits", n_samples=100, rng=0)


@pytest.mark.parametrize("method", ["save", "to_html", "to_csv", "to_latex"])
def test_a_file_keeps_its_mode_and_links(tmp_path, method):
    file, soft, hard = (tmp_path / name for name in ("file", "soft", "hard"))
    file.touch(mode=0o600)
    soft.symlink_to(file)
    for _ in range(2):
        file.write_text("old")
        getattr(EXPLAINER.explain(node=5), method)(soft)
        assert soft.is_symlink() and stat.S_IMODE(file.stat().st_mode) == 0o600
        assert file.stat().st_size > 100
        if not hard.exists():
            hard.hardlink_to(file)
    assert hard.read_bytes() == file.read_bytes() and len(list(tmp_path.iterdir())) == 3


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "file") as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_any_flipped_bit_in_a_store_costs_only_that_targets_work(tmp_path):
    (first,) = EXPLAINER.explain_many(nodes=[16], store=tmp_path)
    (path,), rng = tmp_path.glob("*.sgx"), np.random.default_rng(0)
    sound = path.read_bytes()
    directory = sound.rindex(b"PK\x01\x02")
    for at in [*range(directory, directory + 34), *rng.integers(len(sound), size=30)]:
        content = bytearray(sound)
        content[at] ^= 1 << rng.integers(8)
        path.write_bytes(content)
        (again,) = EXPLAINER.explain_many(nodes=[16], store=tmp_path)
        assert again.edges.equals(first.edges)


def test_a_store_notices_data_that_changes_only_the_samples(tmp_path):
    pairs = sg.Graph([range(10, 30), np.repeat(range(10), 2)])
    x = np.arange(30.0)
    explainer = sg.Explainer(lambda kept: (pairs.adjacency(kept).T @ x)[:, None], pairs, hops=1)
    explainer.explain_many(nodes=range(10), store=tmp_path)
    x[[24, 25]] = x[[25, 24]]
    with pytest.raises(ValueError, match="another model"):
        explainer.explain_many(nodes=range(10), store=tmp_path)


def test_threads_share_an_explainer():
    nodes = [5, 8, 13, 23] * 2
    with ThreadPoolExecutor(4) as pool:
        for node, exp in zip(nodes, pool.map(EXPLAINER.explain, nodes), strict=True):
            pd.testing.assert_frame_equal(exp.edges, EXPLAINER.explain(node).edges)


def test_workers_end_when_their_parent_is_killed(tmp_path):
    code = f"""
import os, pathlib, time, surrograph as sg
def predict(kept):
    pathlib.Path({str(tmp_path)!r}, str(os.getpid())).touch()
    time.sleep(600)
sg.Explainer(predict, sg.Graph([[1, 2], [0, 0]])).explain_many(nodes=[0, 1], n_jobs=2)
"""

    def running(pid):
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE

    def wait_until(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.1)

    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.DEVNULL) as parent:
        wait_until(lambda: len(os.listdir(tmp_path)) == 2)
        parent.send_signal(signal.SIGKILL)
    wait_until(lambda: not any(map(running, os.listdir(tmp_path))))


@pytest.mark.parametrize("n_players", [100, 258])
def test_memory_bounds_the_work(n_players):
    explainer = planted.classifier(40, n_players - 40, margin=2).explainer(memory=80e6, rng=0)
    tracemalloc.start()
    try:
        assert len(explainer.explain(node=0, n_samples=150_000).edges) == n_players
        assert tracemalloc.get_traced_memory()[1] < 1.5 * 80e6
    finally:
        tracemalloc.stop()
    with pytest.raises(ValueError, match="past memory"):
        explainer.explain(node=0, n_samples=4_000_000)
    capped = explainer.explain(node=0, precision=1e-6, n_samples=4_000_000)
    assert "past memory" in " ".join(capped.notes)


@dataclass(frozen=True)
class Gap(Task):
    classes: tuple[int, int] = (0, 1)

    def read(self, outputs):
        return outputs[:, [self.classes[0]]] - outputs[:, [self.classes[1]]]


class GapPlugin:
    @sg.hookimpl
    def surrograph_task(self, graph, request):
        match request.get("target"):
            case ("gap", node, *classes):
                return Gap("node", (node,), node, f"the gap at {node}", classes=tuple(classes))


def test_a_strangers_task_is_saved_selected_on_and_reported(tmp_path):
    registry().manager.register(plugin := GapPlugin())
    try:
        EXPLAINER.explain(target=("gap", 5, 2, 1), returns="values").save(tmp_path / "gap.sgx")
        loaded = sg.load(tmp_path / "gap.sgx")
        chosen = EXPLAINER.select(loaded, 2)
    finally:
        registry().manager.unregister(plugin)
    logits = EXPLAINER.model(chosen.adj_mask)[5]
    assert chosen.prediction_with == pytest.approx(logits[2] - logits[1])
    assert "target=(&#39;gap&#39;, 5, 2, 1)" in loaded.to_html()
    with pytest.raises(ValueError, match="task is a Gap"):
        EXPLAINER.select(loaded, 2)
