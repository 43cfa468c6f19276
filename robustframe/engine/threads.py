"""Running tasks on threads of our own.

The threads last for one call, so there is nothing for callers to share or for a fork to copy. A task that
is most of the work, such as one large group, may split its own steps among its share of the threads.
"""

import itertools
import os
import threading
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import TypeAlias, TypeVar

import numpy as np

Task = TypeVar("Task")
Result = TypeVar("Result")

# Told the share of the work that is done, every so often while it lasts.
Progress: TypeAlias = Callable[[float], None]

_POLL_SECONDS = 0.1

# One task up to this cost, in rows, is over before a user could want to interrupt it.
_BRIEF = 300_000

# Fewer rows than this are not worth starting a thread.
_LEAST_PART = 50_000

_SHARE: ContextVar[int] = ContextVar("threads", default=1)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def own_threads() -> int:
    """The threads that the running task may use."""
    return _SHARE.get()


def parts_of(count: int) -> list[slice]:
    """Equal stretches of so many rows, one for each of the task's threads that they are worth."""
    pieces = max(min(own_threads(), count // _LEAST_PART), 1)
    return list(itertools.starmap(slice, itertools.pairwise(count * i // pieces for i in range(pieces + 1))))


def in_parts(work: Callable[[slice], object], count: int) -> None:
    """Apply `work` to stretches that cover so many rows, at once. Its result must not depend on the cuts."""
    parts = parts_of(count)
    run_tasks(work, parts, [1.0] * len(parts), len(parts))


def run_tasks(
    work: Callable[[Task], Result],
    tasks: Sequence[Task],
    costs: Sequence[float],
    threads: int | None,
    progress: Progress | None = None,
) -> list[Result]:
    """The result of each task. The dearest start first, so that no thread is left with one at the end.

    The calling thread only waits, which keeps it free to take a Ctrl-C while a kernel runs.
    """
    threads, total = threads or usable_cores(), sum(costs)

    def run(index: int) -> Result:
        outer = _SHARE.set(max(round(threads * costs[index] / total), 1) if total else 1)
        try:
            with np.errstate(all="ignore"):  # Unusable rows are carried along as NaN and masked at the end.
                return work(tasks[index])
        finally:
            _SHARE.reset(outer)

    if len(tasks) <= 1 and total <= _BRIEF:
        return [run(index) for index in range(len(tasks))]

    pending = sorted(range(len(tasks)), key=costs.__getitem__)
    results: dict[int, Result] = {}
    failures: list[BaseException] = []

    def drain() -> None:
        try:
            while (index := _next(pending)) is not None:
                results[index] = run(index)
        except BaseException as failure:
            failures.append(failure)
            pending.clear()

    workers = [threading.Thread(target=drain, daemon=True) for _ in range(min(threads, len(tasks)))]
    try:
        for worker in workers:
            worker.start()
        for worker in workers:
            while worker.is_alive():
                worker.join(_POLL_SECONDS)
                if progress is not None:
                    progress(sum(costs[index] for index in list(results)) / total)
    finally:
        pending.clear()
    if failures:
        raise failures[0]
    return [results[index] for index in range(len(tasks))]


def _next(pending: list[int]) -> int | None:
    try:
        return pending.pop()
    except IndexError:
        return None
