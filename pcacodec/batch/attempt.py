"""What a worker does with a few jobs, wherever it runs."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Protocol

from pcacodec.batch.plan import PIPE, Job, Target
from pcacodec.batch.storage import store
from pcacodec.errors import PcaCodecError, describe_error

# Flushing a file to disk takes milliseconds, far longer than coding a thumbnail, but flushes that overlap are merged.
WRITERS = 16


class Outcome(NamedTuple):
    job: Job
    result: Any = None
    error: str | None = None


class Product(NamedTuple):
    result: Any = None
    unwritten: tuple[Target, bytes] | None = None


class Operation(Protocol):
    """Encoding, decoding or verifying. It pickles, and is thread-safe."""

    @property
    def large(self) -> int:
        """The size of source from which files are taken one at a time, to bound memory, and split between threads."""

    def __call__(self, job: Job, threads: int) -> Product: ...


def attempt(operation: Operation, jobs: list[Job], threads: int) -> list[Outcome]:
    """Each file is written while the next is coded."""
    outcomes, writes = [], []
    with ThreadPoolExecutor(WRITERS) as writers:
        for job in jobs:
            try:
                product = operation(job, threads)
            except Exception as error:
                outcomes.append(failure(job, error))
                continue
            if product.unwritten and job is not jobs[-1]:
                writes.append(writers.submit(_finish, job, product))
            else:
                outcomes.append(_finish(job, product))
    return outcomes + [write.result() for write in writes]


def _finish(job: Job, product: Product) -> Outcome:
    try:
        if product.unwritten:
            store(*product.unwritten)
    except Exception as error:
        return failure(job, error)
    return Outcome(job, product.result)


def failure(job: Job, error: Exception) -> Outcome:
    if isinstance(error, BrokenPipeError) and job.targets and job.targets[0].path == PIPE:
        raise error
    reason = describe_error(error).removeprefix(f"cannot read {job.source}: ").removeprefix(f"{job.source}: ")
    if not isinstance(error, PcaCodecError | OSError | MemoryError):
        reason = f"{type(error).__name__}: {reason}"
    return Outcome(job, error=f"{'standard input' if job.source == PIPE else job.source}: {reason}")
