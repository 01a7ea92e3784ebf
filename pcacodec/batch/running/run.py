"""Running an operation on every task: in threads, in forked processes or on a Dask cluster."""

import collections
import contextlib
import itertools
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from pcacodec.batch.running import processes
from pcacodec.batch.running.attempt import Operation, Outcome, Room, attempt, failure
from pcacodec.batch.running.memory import share_one_heap
from pcacodec.batch.tasks import Action, Task
from pcacodec.errors import PcaCodecError, describe_error
from pcacodec.threads import default_threads

CHUNK_FILES, CHUNK_BYTES = 256, 1 << 22  # files travel together, as sending one costs more than a thumbnail
FORK_FROM = 64  # files
Outcomes = Generator[Outcome, None, None]


def run(
    operation: Operation, tasks: Sequence[Task], threads: int | None, scheduler: str | None = None
) -> Generator[tuple[Task, Outcome], None, None]:
    """Each task with its outcome, in order. One task's failure stops no other."""
    share_one_heap()
    alone = Room(threads or default_threads())
    if scheduler is not None:
        outcomes = _on_cluster(scheduler, operation, tasks, Room(threads or 1))
    else:
        outcomes = _on_this_machine(operation, tasks, alone)
    with contextlib.closing(outcomes):
        for task, outcome in zip(tasks, outcomes, strict=True):
            yield task, attempt(operation, [task], alone)[0] if outcome.needs_room else outcome


def _on_this_machine(operation: Operation, tasks: Sequence[Task], alone: Room) -> Outcomes:
    count = min(alone.threads, len(tasks))
    if count <= 1:
        for chunk in _chunks(tasks, 1):
            yield from attempt(operation, tasks[chunk], alone)
    elif len(tasks) >= FORK_FROM and processes.can_fork():
        room = Room(1, count)
        _warm_up(operation, tasks, Room(alone.threads, count))
        yield from processes.in_order(operation, tasks, _chunks(tasks, count), count, room)
    else:
        executor, room = ThreadPoolExecutor(count), Room(alone.threads // count, count)
        try:
            yield from _in_order(lambda chunk: executor.submit(attempt, operation, chunk, room), tasks, count)
        except BaseException:
            executor.shutdown(wait=False, cancel_futures=True)  # Ctrl-C does not wait for whole files
            raise
        executor.shutdown()


def _warm_up(operation: Operation, tasks: Sequence[Task], room: Room) -> None:
    """Load the kernels and the model once, for the forks to inherit. What the operation makes is dropped."""
    coded = [task for task in tasks if task.action is Action.CODE and task.size]
    with contextlib.suppress(Exception):  # a worker will report it
        operation(min(coded, key=lambda task: task.size), room)


def _on_cluster(address: str, operation: Operation, tasks: Sequence[Task], room: Room) -> Outcomes:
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
        shared, executor = client.submit(_itself, operation, pure=False), client.get_executor(pure=False)
        count = max(sum(client.nthreads().values()), 4)  # a cluster may yet grow
        yield from _in_order(lambda chunk: executor.submit(attempt, shared, chunk, room), tasks, count)


def _itself(operation: Operation) -> Operation:
    return operation


def _in_order(submit: Callable[[Sequence[Task]], Future[list[Outcome]]], tasks: Sequence[Task], count: int) -> Outcomes:
    chunks = (tasks[chunk] for chunk in _chunks(tasks, count))
    running: collections.deque[tuple[Sequence[Task], Future[list[Outcome]]]] = collections.deque()
    while True:
        for chunk in itertools.islice(chunks, processes.CHUNKS_AHEAD * count - len(running)):
            running.append((chunk, submit(chunk)))
        if not running:
            return
        chunk, future = running.popleft()
        try:
            outcomes = future.result()
        except Exception as error:  # the cluster gave up
            outcomes = [failure(task, error) for task in chunk]
        yield from outcomes


def _chunks(tasks: Sequence[Task], workers: int) -> Iterator[slice]:
    """They shrink toward the end, so that the workers finish together. A series is not cut."""
    start = size = 0
    for end, task in enumerate(tasks, 1):
        size += task.size
        if end < len(tasks) and tasks[end].follows:
            continue
        if end - start >= min(CHUNK_FILES, (len(tasks) - start) // (4 * workers)) or size >= CHUNK_BYTES:
            yield slice(start, end)
            start, size = end, 0
