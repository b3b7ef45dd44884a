"""Running jobs in other processes, each of which gets the model and graph once."""

from __future__ import annotations

import pickle
import threading
import traceback
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import cloudpickle
import joblib

from surrograph._explanation import Explanation
from surrograph._many.jobs import Failure, Job
from surrograph._options import Options
from surrograph._plugins import registry

if TYPE_CHECKING:
    from surrograph._explainer import Explainer

Submit = Callable[[bytes], "Future[bytes]"]
Outcomes = Generator[tuple[Job, Explanation | Failure], None, None]

# In a worker, by run: what was sent, and each thread's own copy of it.
_RUNS: dict[str, tuple[bytes, threading.local]] = {}


def in_parallel(
    explainer: Explainer, options: Options, jobs: Sequence[Job], n_jobs: int, client: Any
) -> Outcomes:
    """The jobs' outcomes as they finish."""
    try:
        # Names that were registered at run time are unknown in a new process.
        payload = cloudpickle.dumps((explainer, replace(options, progress=False), registry().added))
    except Exception as error:
        raise TypeError(
            f"The model, graph or options cannot be sent to other processes ({error}). "
            "Leave out n_jobs= and client=."
        ) from error
    if client is None:
        n_workers = min(len(jobs), joblib.effective_n_jobs(n_jobs))
        yield from _dispatch(jobs, lambda: _processes(payload, n_workers), 2 * n_workers)
    else:
        width = 2 * max(2, sum(client.nthreads().values()))
        yield from _dispatch(jobs, lambda: _cluster(payload, client), width)


def _dispatch(
    jobs: Sequence[Job], pool: Callable[[], AbstractContextManager[Submit]], width: int
) -> Outcomes:
    """Keep `width` jobs in flight.

    A worker that dies takes others' jobs with it. Each of those is tried again alone, so that only
    a job that kills its worker by itself is a failure.
    """
    waiting, suspects = deque(jobs), deque[Job]()
    while waiting or suspects:
        alone = bool(suspects)
        queue, broken = suspects if alone else waiting, False
        flying: dict[Future[bytes], Job] = {}
        with pool() as submit:
            while flying or (queue and not broken):
                while queue and not broken and len(flying) < (1 if alone else width):
                    job = queue.popleft()
                    flying[_submitted(submit, job)] = job
                for future in wait(flying, return_when=FIRST_COMPLETED).done:
                    job = flying.pop(future)
                    try:
                        outcome = pickle.loads(future.result())
                    except Exception as error:
                        broken = True
                        if not alone:
                            suspects.append(job)
                            continue
                        outcome = Failure(job.target, error)
                    yield job, outcome


def _submitted(submit: Submit, job: Job) -> Future[bytes]:
    if hasattr(job.graph, "clone"):
        # A graph from a data set is a view, and would take the whole set's memory along.
        job = replace(job, graph=job.graph.clone())
    try:
        return submit(cloudpickle.dumps(job))
    except BrokenExecutor as error:
        future: Future[bytes] = Future()
        future.set_exception(error)
        return future


@contextmanager
def _processes(payload: bytes, n_workers: int) -> Iterator[Submit]:
    from joblib.externals.loky import ProcessPoolExecutor

    threads = str(max(1, joblib.cpu_count() // n_workers))
    limits = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), threads)
    pool = ProcessPoolExecutor(n_workers, initializer=_receive, initargs=("", payload), env=limits)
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


def _receive(run: str, payload: bytes) -> None:
    _RUNS[run] = payload, threading.local()


def _forget(run: str) -> None:
    _RUNS.pop(run, None)


def _work(run: str, sent: bytes) -> bytes:
    payload, own = _RUNS[run]
    if not hasattr(own, "explainer"):
        own.explainer, own.options, added = pickle.loads(payload)
        for kind, factories in added.items():
            registry().added[kind].update(factories)
    outcome = pickle.loads(sent).run(own.explainer, own.options)
    if isinstance(outcome, Failure):
        outcome = replace(outcome, error=_portable(outcome.error))
    return cloudpickle.dumps(outcome)


def _portable(error: Exception) -> Exception:
    """The error with its traceback as a note, in a form that survives the way back."""
    trace = "".join(traceback.format_exception(error))
    try:
        error = pickle.loads(cloudpickle.dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    error.add_note(f"In the worker:\n{trace}")
    return error
