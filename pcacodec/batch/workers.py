"""The three places where jobs can run. Each is an Executor that calls `attempt`."""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from typing import Any, NamedTuple

from pcacodec.batch.attempt import Operation, Outcome, attempt
from pcacodec.batch.plan import Job
from pcacodec.batch.storage import finish_writing
from pcacodec.errors import PcaCodecError, describe_error

_inherited: list[Operation] = []  # in a forked worker: its parent's, with the model's tables already unpacked


class Pool(NamedTuple):
    executor: Executor
    size: int
    task: Callable[..., list[Outcome]]
    operation: Any
    threads: int  # for each file

    def submit(self, jobs: list[Job]) -> Future[list[Outcome]]:
        return self.executor.submit(self.task, self.operation, jobs, self.threads)


@contextlib.contextmanager
def threads(count: int, operation: Operation, threads_each: int) -> Iterator[Pool]:
    from concurrent.futures import ThreadPoolExecutor

    executor = ThreadPoolExecutor(count)
    try:
        yield Pool(executor, count, attempt, operation, threads_each)
    except BaseException:
        executor.shutdown(wait=False, cancel_futures=True)  # Ctrl-C does not wait for whole files
        raise
    executor.shutdown()


def can_fork() -> bool:
    """A fork copies locks as they are, so no other thread may be holding one."""
    return sys.platform == "linux" and threading.active_count() == 1


@contextlib.contextmanager
def processes(count: int, operation: Operation) -> Iterator[Pool]:
    """Small files spend most of their time in Python, where threads would only take turns."""
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import connection

    lifeline, strangers = os.pipe(), set(multiprocessing.active_children())
    executor = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _start_worker, (operation, *lifeline))
    try:
        yield Pool(executor, count, _attempt_inherited, None, 1)
    finally:
        for end in lifeline:
            os.close(end)
        for worker in set(multiprocessing.active_children()) - strangers:
            connection.wait([worker.sentinel])
    executor.shutdown()


def _start_worker(operation: Operation, listening_end: int, parents_end: int) -> None:
    """A worker ends when its parent closes their pipe or dies, but never in the middle of a write."""

    def watch() -> None:
        os.read(listening_end, 1)
        finish_writing()
        os._exit(0)

    _inherited.append(operation)
    os.close(parents_end)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _attempt_inherited(_: None, jobs: list[Job], threads: int) -> list[Outcome]:
    return attempt(_inherited[0], jobs, threads)


@contextlib.contextmanager
def cluster(address: str, operation: Operation, threads_each: int) -> Iterator[Pool]:
    try:
        import distributed
    except ImportError:
        raise PcaCodecError("--scheduler needs Dask: pip install 'pcacodec[dask]'") from None
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise PcaCodecError(f"cannot reach the scheduler at {address}: {describe_error(error)}") from error
    with client:
        # As a task's result, the operation and its model go to each worker once, and outlive any worker's death.
        shared = client.submit(_itself, operation, pure=False)
        size = max(sum(client.nthreads().values()), 4)  # a cluster may yet grow
        yield Pool(client.get_executor(pure=False), size, attempt, shared, threads_each)


def _itself(operation: Operation) -> Operation:
    return operation
