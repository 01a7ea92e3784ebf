"""Running an operation on every job. Threads and a Dask cluster are both driven as an Executor."""

import itertools
from collections.abc import Generator, Iterator
from concurrent import futures
from typing import Any, NamedTuple, Protocol

from pcacodec.batch.plan import PIPE, Job
from pcacodec.errors import PcaCodecError, describe_error
from pcacodec.stream.tiling import _default_threads

CHUNK_FILES, CHUNK_BYTES = 64, 1 << 16  # small files travel together, as a task costs more than a thumbnail


class Operation(Protocol):
    """Encoding, decoding or verifying. It pickles, and is thread-safe."""

    @property
    def large(self) -> int:
        """The size of source from which files are taken one at a time, to bound memory, and split between threads."""

    def __call__(self, job: Job, threads: int) -> Any: ...


class Outcome(NamedTuple):
    job: Job
    result: Any = None
    error: str | None = None


def run(
    operation: Operation, jobs: list[Job], threads: int | None, scheduler: str | None = None
) -> Generator[Outcome, None, None]:
    """Every job's outcome, as each ends. One job's failure stops no other."""
    if scheduler is not None:
        yield from _on_cluster(operation, jobs, threads or 1, scheduler)
        return
    threads = threads or _default_threads()
    small = [job for job in jobs if job.size < operation.large]
    if (workers := min(threads, len(small))) > 1:
        executor = futures.ThreadPoolExecutor(workers)
        try:
            yield from _on_executor(executor, operation, small, threads // workers, workers)
        finally:
            executor.shutdown(wait=False, cancel_futures=True)  # Ctrl-C does not wait for whole files
        jobs = [job for job in jobs if job.size >= operation.large]
    for job in jobs:
        yield from attempt(operation, [job], threads)


def attempt(operation: Operation, jobs: list[Job], threads: int) -> list[Outcome]:
    outcomes = []
    for job in jobs:
        try:
            outcomes.append(Outcome(job, operation(job, threads)))
        except BrokenPipeError:
            raise
        except Exception as error:
            outcomes.append(_failure(job, error))
    return outcomes


def _failure(job: Job, error: BaseException) -> Outcome:
    reason = describe_error(error).removeprefix(f"{job.source}: ")
    if not isinstance(error, PcaCodecError | OSError | MemoryError):
        reason = f"{type(error).__name__}: {reason}"
    return Outcome(job, error=f"{'standard input' if job.source == PIPE else job.source}: {reason}")


def _on_executor(
    executor: futures.Executor, operation: Any, jobs: list[Job], threads: int, workers: int
) -> Iterator[Outcome]:
    chunks = _chunks(jobs, min(CHUNK_FILES, len(jobs) // (8 * workers)))
    running: dict[futures.Future[list[Outcome]], list[Job]] = {}
    while True:
        for chunk in itertools.islice(chunks, 4 * workers - len(running)):
            running[executor.submit(attempt, operation, chunk, threads)] = chunk
        if not running:
            return
        for future in futures.wait(running, return_when=futures.FIRST_COMPLETED).done:
            chunk = running.pop(future)
            try:
                outcomes = future.result()
            except Exception as error:  # the cluster gave up on them
                outcomes = [_failure(job, error) for job in chunk]
            yield from outcomes


def _chunks(jobs: list[Job], most: int) -> Iterator[list[Job]]:
    chunk, size = list[Job](), 0
    for job in jobs:
        chunk.append(job)
        size += job.size
        if len(chunk) >= most or size >= CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _on_cluster(operation: Operation, jobs: list[Job], threads: int, address: str) -> Iterator[Outcome]:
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
        workers = max(sum(client.nthreads().values()), 16)  # a cluster may yet grow
        yield from _on_executor(client.get_executor(pure=False), shared, jobs, threads, workers)


def _itself(operation: Operation) -> Operation:
    return operation
