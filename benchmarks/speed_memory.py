"""The part of `benchmarks.speed` about memory: a hub, and ten times the usual request."""

import multiprocessing
import re
import tempfile
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import surrograph as sg
from benchmarks import speed_cases
from benchmarks.speed_report import Row, duration, explained

STATUS = Path("/proc/self/status")
MEMORY = 512e6


def _resident(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s+(\d+) kB", STATUS.read_text())[0])


def _peak(*given: object, **options: object) -> tuple[float, float, list[sg.Explanation]]:
    """The most bytes beyond those in use before, results included; the seconds; the results."""
    warnings.simplefilter("ignore", sg.StatisticsWarning)
    before = _resident("VmRSS")
    elapsed, results = explained(*given, memory=MEMORY, returns="logits", **options)
    return _resident("VmHWM") - before, elapsed, results


def _hub(quick: bool) -> Row:
    model, data, _ = speed_cases.citations("gcn", quick, "facebook")
    hub = int(data.edge_index[1].bincount().argmax())
    peak, elapsed, (result,) = _peak(model, data, nodes=[hub])
    edges, samples = len(result.directed_edges), len(result.samples.outputs)
    what = f"The largest facebook hub: {edges:,} directed edges, {samples:,} samples"
    return what, f"{peak / 1e9:.2f} GB beyond model and data, {duration(elapsed)}"


def _request(targets: int, samples: int, classes: int) -> Row:
    model, data = speed_cases.untrained_gcn(classes), speed_cases.random_graph(10_000, 10)
    peak = _peak(model, data, nodes=range(targets), n_samples=samples)[0]
    what = f"{targets:,} nodes, {samples:,} samples, {classes} classes"
    return what, f"{peak / 1e9:.2f} GB, {peak / MEMORY:.2f} times memory="


def _stored(targets: int) -> Row:
    model, data = speed_cases.untrained_gcn(7), speed_cases.random_graph(10_000, 10)
    with tempfile.TemporaryDirectory() as folder:
        peak, first, _ = _peak(model, data, nodes=range(targets), store=folder)
        again = _peak(model, data, nodes=range(targets), store=folder)[1]
    what = f"{targets:,} nodes with store="
    return what, f"{peak / 1e9:.2f} GB, {duration(first)}; {duration(again)} to reload"


def _in_a_new_process(work: Callable[..., Row], *arguments: object) -> Row:
    """Whose peak memory then holds nothing else."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(work, *arguments).result()


def peaks(quick: bool) -> Iterator[Row]:
    if not STATUS.exists():
        yield "Peak memory", "not measured: needs Linux"
        return
    speed_cases.citations("gcn", quick, "facebook")  # trained here, where that is not measured
    yield _in_a_new_process(_hub, quick)
    targets, samples, classes = (2, 300, 2) if quick else (100, 3000, 7)
    yield _in_a_new_process(_request, targets, samples, classes)
    if not quick:
        yield _in_a_new_process(_request, 10 * targets, samples, classes)
        yield _in_a_new_process(_request, targets, 10 * samples, classes)
        yield _in_a_new_process(_request, targets, samples, 10 * classes)
    for targets in (2,) if quick else (200, 2000):
        yield _in_a_new_process(_stored, targets)
