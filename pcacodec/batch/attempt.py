"""What a worker does with a few jobs, wherever it runs."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Protocol

from pcacodec.batch.plan import PIPE, Job, Target
from pcacodec.batch.storage import store
from pcacodec.errors import PcaCodecError, describe_error

WRITERS = 32
MOST_WAITING = 1 << 24  # bytes coded and not yet written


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
    outcomes, waiting, waiting_bytes = [], [], 0
    for job in jobs:
        try:
            product = operation(job, threads)
        except Exception as error:
            outcomes.append(failure(job, error))
            continue
        waiting.append((job, product))
        waiting_bytes += len(product.unwritten[1]) if product.unwritten else 0
        if waiting_bytes >= MOST_WAITING:
            outcomes += _finish_together(waiting)
            waiting, waiting_bytes = [], 0
    return outcomes + _finish_together(waiting)


def _finish_together(waiting: list[tuple[Job, Product]]) -> list[Outcome]:
    """Flushing a file to disk takes far longer than coding a thumbnail, but flushes that overlap are merged."""

    def finish_share(start: int) -> list[Outcome]:
        return [_finish(*one) for one in waiting[start::WRITERS]]

    if sum(product.unwritten is not None for _, product in waiting) < 2:
        return [_finish(*one) for one in waiting]
    with ThreadPoolExecutor(WRITERS) as writers:
        return [outcome for share in writers.map(finish_share, range(min(WRITERS, len(waiting)))) for outcome in share]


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
