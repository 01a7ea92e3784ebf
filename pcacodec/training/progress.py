from collections.abc import Callable

Progress = Callable[[float], None]  # is told the share that is done


def part_of(progress: Progress, start: float, end: float) -> Progress:
    return lambda done: progress(start + (end - start) * min(done, 1))
