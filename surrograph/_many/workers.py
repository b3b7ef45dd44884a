"""Running jobs in other processes, each of which gets the model and graph once."""

import os
import pickle
import threading
import time
import traceback
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import cloudpickle
import joblib

from surrograph._engine import Engine
from surrograph._many.work import Item
from surrograph._options import Options
from surrograph._plugins import registry
from surrograph._results import Failure, Result

Submit = Callable[[bytes], "Future[bytes]"]
Outcomes = Generator[tuple[Item, Result | Failure], None, None]

# In a worker, by run: what was sent, and each thread's own copy of it.
_RUNS: dict[str, tuple[bytes, threading.local]] = {}


def n_workers(n_jobs: int, client: Any) -> int:
    """How many work side by side; 0 if the work is done here."""
    if not isinstance(n_jobs, int) or not n_jobs:
        raise ValueError(f"n_jobs is a number of processes, or -1 for all cores; got {n_jobs!r}.")
    if client is None:
        return 0 if n_jobs == 1 else int(joblib.effective_n_jobs(n_jobs))
    if n_jobs != 1 or not hasattr(client, "get_executor"):
        raise ValueError("client= is a dask.distributed.Client, and takes the place of n_jobs=.")
    return max(2, sum(client.nthreads().values()))


def in_parallel(
    engine: Engine, options: Options, batches: Iterator[list[Item]], workers: int, client: Any
) -> Outcomes:
    """The items' outcomes as they finish."""
    try:
        # Names that were registered at run time are unknown in a new process.
        payload = cloudpickle.dumps((engine, replace(options, progress=False), registry().added))
    except Exception as error:
        raise TypeError(
            f"The model, graph or options cannot be sent to other processes ({error}). "
            "Leave out n_jobs= and client=."
        ) from error
    if client is None:
        yield from _dispatch(batches, lambda: _processes(payload, workers), 2 * workers)
    else:
        yield from _dispatch(batches, lambda: _cluster(payload, client), 2 * workers)


def _dispatch(
    batches: Iterator[list[Item]], pool: Callable[[], AbstractContextManager[Submit]], width: int
) -> Outcomes:
    """Keep `width` batches in flight.

    A worker that dies takes others' targets with it. Each of those is tried again alone, so that
    only a target that kills its worker by itself is a failure.
    """
    waiting, suspects = deque(islice(batches, 1)), deque[list[Item]]()
    while waiting or suspects:
        alone = bool(suspects)
        queue, broken = suspects if alone else waiting, False
        flying: dict[Future[bytes], list[Item]] = {}
        with pool() as submit:
            while flying or (queue and not broken):
                while queue and not broken and len(flying) < (1 if alone else width):
                    items = queue.popleft()
                    flying[_submitted(submit, items)] = items
                    waiting.extend(islice(batches, not waiting))
                for future in wait(flying, return_when=FIRST_COMPLETED).done:
                    items = flying.pop(future)
                    try:
                        outcomes = pickle.loads(future.result())
                    except Exception as error:
                        broken = True
                        if not alone:
                            suspects.extend([item] for item in items)
                            continue
                        outcomes = [Failure(items[0].job.name, error)]
                    yield from zip(items, outcomes, strict=True)


def _submitted(submit: Submit, items: list[Item]) -> Future[bytes]:
    # A graph from a data set is a view, and would take the whole set's memory along.
    graphs = {id(item.job.graph): item.job.graph for item in items}
    copies = {key: g.clone() if hasattr(g, "clone") else g for key, g in graphs.items()}
    sent = [replace(item.job, graph=copies[id(item.job.graph)]) for item in items]
    try:
        return submit(cloudpickle.dumps(sent))
    except BrokenExecutor as error:
        future: Future[bytes] = Future()
        future.set_exception(error)
        return future


@contextmanager
def _processes(payload: bytes, n_workers: int) -> Iterator[Submit]:
    from joblib.externals.loky import ProcessPoolExecutor

    threads = str(max(1, joblib.cpu_count() // n_workers))
    limits = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), threads)
    pool = ProcessPoolExecutor(
        n_workers, initializer=_start, initargs=(payload, os.getpid()), env=limits
    )
    try:
        yield lambda job: pool.submit(_work, "", job)
    except BaseException:  # interrupted: don't wait for the jobs in flight
        pool.shutdown(kill_workers=True)
        raise
    pool.shutdown()


@contextmanager
def _cluster(payload: bytes, client: Any) -> Iterator[Submit]:
    from distributed import WorkerPlugin

    run = f"surrograph-{uuid.uuid4().hex}"

    # Unlike scattered data, a plugin also reaches workers that restart or join later.
    class Delivery(WorkerPlugin):
        def setup(self, worker: Any) -> None:
            _receive(run, payload)

        def teardown(self, worker: Any) -> None:
            _forget(run)

    client.register_plugin(Delivery(), name=run)
    executor = client.get_executor(pure=False)
    try:
        yield lambda job: executor.submit(_work, run, job)
    finally:
        executor.shutdown(wait=False)
        with suppress(OSError):  # a worker may be dying just now
            client.unregister_worker_plugin(run)


def _start(payload: bytes, parent: int) -> None:
    def watch() -> None:
        # A parent that is killed shuts nothing down, and its children pass to another.
        while os.getppid() == parent:
            time.sleep(0.25)
        os._exit(1)

    if os.getppid() == parent or os.name == "posix":  # Windows may start it through a launcher
        threading.Thread(target=watch, daemon=True).start()
    _receive("", payload)


def _receive(run: str, payload: bytes) -> None:
    _RUNS[run] = payload, threading.local()


def _forget(run: str) -> None:
    _RUNS.pop(run, None)


def _work(run: str, sent: bytes) -> bytes:
    payload, thread = _RUNS[run]
    if not hasattr(thread, "engine"):
        thread.engine, thread.options, added = pickle.loads(payload)
        for kind, factories in added.items():
            registry().added[kind].update(factories)
    outcomes = thread.engine.explain_many(pickle.loads(sent), thread.options)
    return cloudpickle.dumps(
        [replace(o, error=_portable(o.error)) if isinstance(o, Failure) else o for o in outcomes]
    )


def _portable(error: Exception) -> Exception:
    """The error with its traceback as a note, in a form that survives the way back."""
    trace = "".join(traceback.format_exception(error))
    try:
        error = pickle.loads(cloudpickle.dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    error.add_note(f"In the worker:\n{trace}")
    return error
