"""What a worker does with a few tasks, wherever it runs."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from pcacodec.batch.running.memory import free_earlier_files
from pcacodec.batch.tasks import PIPE, Action, Target, Task
from pcacodec.batch.writing import copier, store
from pcacodec.errors import PcaCodecError, describe_error

STREAMED_FROM = 1 << 21  # bytes: a smaller output waits in memory, to be written together with others
SHARED_BYTES, LEAST_SHARE = 160 << 20, 1 << 25  # of decoded samples: for all the tasks that run at once, and for each
WRITERS = 32
MOST_WAITING = 1 << 24  # bytes coded and not yet written


class Outcome(NamedTuple):
    result: Any = None
    error: str | None = None
    needs_room: bool = False  # it has not been done: it must run alone


class Product(NamedTuple):
    result: Any = None
    unwritten: tuple[Target, bytes] | None = None


class _NoRoomError(Exception):
    pass


class Room(NamedTuple):
    """What a task may use of the machine."""

    threads: int
    tasks: int = 1  # that run at once

    def claim(self, decoded_size: int) -> None:
        """Call it before decoding anything. A task too large to share the machine ends here, and runs alone later."""
        if self.tasks > 1 and decoded_size > max(SHARED_BYTES // self.tasks, LEAST_SHARE):
            raise _NoRoomError
        free_earlier_files(decoded_size)


Operation = Callable[[Task, Room], Product]  # encoding, decoding, verifying or comparing; it pickles and is thread-safe


def attempt(operation: Operation, tasks: Sequence[Task], room: Room) -> list[Outcome]:
    """The outcomes, in the tasks' order."""
    outcomes: list[Outcome] = []
    waiting: list[tuple[int, Task, tuple[Target, bytes]]] = []
    waiting_bytes = 0
    for index, task in enumerate(tasks):
        try:
            product = _product(operation, task, room)
        except _NoRoomError:
            outcomes.append(Outcome(needs_room=True))
        except Exception as error:
            outcomes.append(failure(task, error))
        else:
            outcomes.append(Outcome(product.result))
            if product.unwritten:
                waiting.append((index, task, product.unwritten))
                waiting_bytes += len(product.unwritten[1])
        if waiting_bytes >= MOST_WAITING or index == len(tasks) - 1:
            _store_together(waiting, outcomes)
            waiting, waiting_bytes = [], 0
    return outcomes


def _product(operation: Operation, task: Task, room: Room) -> Product:
    if not task.is_file:  # folders and links are made by whoever started the batch
        return Product()
    if task.action is not Action.COPY or not task.targets:
        return operation(task, room)
    if task.size < STREAMED_FROM:
        return Product(unwritten=(task.targets[0], task.source.read_bytes()))
    store(task.targets[0], copier(task.source), task.stamp)
    return Product()


def _store_together(waiting: list[tuple[int, Task, tuple[Target, bytes]]], outcomes: list[Outcome]) -> None:
    """Flushing a file to disk takes far longer than coding a thumbnail, but flushes that overlap are merged."""

    def store_share(start: int) -> None:
        for index, task, (target, content) in waiting[start::WRITERS]:
            try:
                store(target, content, task.stamp)
            except Exception as error:
                outcomes[index] = failure(task, error)

    if len(waiting) < 2:
        store_share(0)
        return
    with ThreadPoolExecutor(WRITERS) as writers:
        list(writers.map(store_share, range(min(WRITERS, len(waiting)))))


def failure(task: Task, error: Exception) -> Outcome:
    if isinstance(error, BrokenPipeError) and task.targets and task.targets[0].path == PIPE:
        raise error
    reason = describe_error(error).removeprefix(f"cannot read {task.source}: ").removeprefix(f"{task.source}: ")
    if not isinstance(error, PcaCodecError | OSError | MemoryError):
        reason = f"{type(error).__name__}: {reason}"
    return Outcome(error=reason)
