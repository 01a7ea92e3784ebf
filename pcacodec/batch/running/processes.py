"""Forked workers. Small files spend most of their time in Python, where threads would only take turns.

Python's own pool gives up every task when one process dies. Here a dead worker is replaced, and its tasks are tried
again one by one, so that only a file that kills its worker fails.
"""

import collections
import contextlib
import logging
import os
import signal
import sys
import threading
from collections.abc import Generator, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple, NoReturn

from pcacodec.atomic import abandon_writes
from pcacodec.batch.running.attempt import Operation, Outcome, Room, attempt
from pcacodec.batch.tasks import Task

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

CHUNKS_AHEAD = 4  # for each worker: how far they may run past the oldest unfinished chunk, which bounds memory


def can_fork() -> bool:
    """A fork copies locks as they are, so no other thread may be holding one."""
    return sys.platform == "linux" and threading.active_count() == 1


def in_order(
    operation: Operation, tasks: Sequence[Task], chunks: Iterable[slice], count: int, room: Room
) -> Generator[Outcome, None, None]:
    waiting = collections.deque(_Order(chunk) for chunk in chunks)
    finished: dict[int, list[Outcome]] = {}  # by the index of the first task
    position = 0
    with contextlib.closing(_Workers(operation, tasks, room)) as workers:
        while position < len(tasks):
            while waiting and workers.busy < count and (len(finished) < CHUNKS_AHEAD * count or waiting[0].is_retry):
                workers.give(waiting.popleft())
            if position in finished:
                outcomes = finished.pop(position)
                position += len(outcomes)
                yield from outcomes
                continue
            (chunk, is_retry), answer = workers.next_answer()
            if isinstance(answer, list):
                finished[chunk.start] = answer
            elif is_retry:
                finished[chunk.start] = [Outcome(error=answer)]
            else:
                waiting.extendleft(_Order(slice(n, n + 1), True) for n in reversed(range(chunk.start, chunk.stop)))


class _Order(NamedTuple):
    chunk: slice
    is_retry: bool = False


class _Workers:
    """They inherit the operation and the tasks, with the model's tables already unpacked."""

    def __init__(self, operation: Operation, tasks: Sequence[Task], room: Room) -> None:
        self._operation, self._tasks, self._room = operation, tasks, room
        self._lifeline, self._our_end = os.pipe()
        self._pids: dict[Connection, int] = {}
        self._orders: dict[Connection, _Order] = {}

    @property
    def busy(self) -> int:
        return len(self._orders)

    def give(self, order: _Order) -> None:
        worker = next((worker for worker in self._pids if worker not in self._orders), None) or self._fork()
        self._orders[worker] = order
        with contextlib.suppress(OSError):  # it died while idle, which waiting for its answer shows
            worker.send(order.chunk)

    def next_answer(self) -> tuple[_Order, list[Outcome] | str]:
        """An order with its outcomes, or with how its worker died."""
        from multiprocessing.connection import wait

        ready = wait(self._orders)
        worker = next(worker for worker in self._orders if worker in ready)
        order = self._orders.pop(worker)
        try:
            return order, worker.recv()
        except (EOFError, OSError):
            worker.close()
            code = os.waitstatus_to_exitcode(os.waitpid(self._pids.pop(worker), 0)[1])
        cause = "was killed, perhaps for lack of memory" if code == -signal.SIGKILL else f"crashed (status {code})"
        return order, f"the process that worked on it {cause}"

    def close(self) -> None:
        os.close(self._our_end)
        os.close(self._lifeline)
        for worker, pid in self._pids.items():
            os.waitpid(pid, 0)
            worker.close()

    def _fork(self) -> "Connection":
        from multiprocessing.connection import Pipe

        ours, theirs = Pipe()
        if not (pid := os.fork()):
            try:
                self._serve(theirs)
            finally:
                os._exit(1)
        theirs.close()
        self._pids[ours] = pid
        return ours

    def _serve(self, parent: "Connection") -> NoReturn:
        """A worker ends when its parent closes the lifeline or dies, and leaves no partial file."""

        def watch() -> None:
            os.read(self._lifeline, 1)
            abandon_writes()
            os._exit(0)

        os.close(self._our_end)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        logging.disable()  # the thread of a progress bar may have held the terminal's lock at the fork
        threading.Thread(target=watch, daemon=True).start()
        while True:
            parent.send(attempt(self._operation, self._tasks[parent.recv()], self._room))
