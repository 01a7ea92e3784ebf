"""Running an operation on every job. Threads, processes and a Dask cluster are all driven as an Executor."""

import itertools
from collections.abc import Generator, Iterator
from concurrent import futures

from pcacodec.batch import workers
from pcacodec.batch.attempt import Operation, Outcome, attempt, failure
from pcacodec.batch.plan import Job
from pcacodec.threads import default_threads

CHUNK_FILES, CHUNK_BYTES = 256, 1 << 22  # files travel together, as a task costs more than a thumbnail
FORK_FROM = 64  # files


def run(
    operation: Operation, jobs: list[Job], threads: int | None, scheduler: str | None = None
) -> Generator[Outcome, None, None]:
    """Every job's outcome, as each ends. One job's failure stops no other."""
    if scheduler is not None:
        with workers.cluster(scheduler, operation, threads or 1) as pool:
            yield from _spread(pool, jobs)
        return
    threads = threads or default_threads()
    small = [job for job in jobs if job.size < operation.large]
    count = min(threads, len(small))
    if count > 1 and len(small) >= FORK_FROM and workers.can_fork():
        first = attempt(operation, small[:1], threads)  # loads the kernels and the model, for the forks to inherit
        with workers.processes(count, operation) as pool:
            yield from _spread(pool, small[1:])
        yield from first
    elif count > 1:
        with workers.threads(count, operation, threads // count) as pool:
            yield from _spread(pool, small)
    else:
        for chunk in _chunks(small, 1):
            yield from attempt(operation, chunk, threads)
    for job in jobs:
        if job.size >= operation.large:
            yield from attempt(operation, [job], threads)


def _spread(pool: workers.Pool, jobs: list[Job]) -> Iterator[Outcome]:
    chunks = _chunks(jobs, pool.size)
    running: dict[futures.Future[list[Outcome]], list[Job]] = {}
    while True:
        for chunk in itertools.islice(chunks, 4 * pool.size - len(running)):
            running[_submit(pool, chunk)] = chunk
        if not running:
            return
        for future in futures.wait(running, return_when=futures.FIRST_COMPLETED).done:
            chunk = running.pop(future)
            try:
                outcomes = future.result()
            except Exception as error:  # a process was killed, or the cluster gave up
                outcomes = [failure(job, error) for job in chunk]
            yield from outcomes


def _submit(pool: workers.Pool, chunk: list[Job]) -> futures.Future[list[Outcome]]:
    try:
        return pool.submit(chunk)
    except Exception as error:  # the pool is broken: the rest are listed as failures too
        future = futures.Future[list[Outcome]]()
        future.set_exception(error)
        return future


def _chunks(jobs: list[Job], workers: int) -> Iterator[list[Job]]:
    """They shrink toward the end, so that the workers finish together."""
    chunk, size = list[Job](), 0
    for index, job in enumerate(jobs):
        chunk.append(job)
        size += job.size
        if len(chunk) >= min(CHUNK_FILES, (len(jobs) - index) // (4 * workers)) or size >= CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
