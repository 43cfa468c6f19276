"""Running tasks on threads of our own.

numba's `parallel=True` aborts the process under concurrent callers and after a fork. These threads
last for one call, so there is nothing for callers to share or for a fork to copy.
"""

import os
import threading
from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

import numpy as np

Task = TypeVar("Task")
Result = TypeVar("Result")

# Told the share of the work that is done, every so often while it lasts.
Progress: TypeAlias = Callable[[float], None]

_POLL_SECONDS = 0.1

# One task up to this cost, in rows, is over before a user could want to interrupt it.
_BRIEF = 300_000


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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

    def quietly(task: Task) -> Result:
        with np.errstate(all="ignore"):  # Unusable rows are carried along as NaN and masked at the end.
            return work(task)

    if len(tasks) <= 1 and sum(costs) <= _BRIEF:
        return [quietly(task) for task in tasks]

    pending = sorted(range(len(tasks)), key=costs.__getitem__)
    results: dict[int, Result] = {}
    failures: list[BaseException] = []

    def drain() -> None:
        try:
            while (index := _next(pending)) is not None:
                results[index] = quietly(tasks[index])
        except BaseException as failure:
            failures.append(failure)
            pending.clear()

    workers = [
        threading.Thread(target=drain, daemon=True) for _ in range(min(threads or usable_cores(), len(tasks)))
    ]
    try:
        for worker in workers:
            worker.start()
        for worker in workers:
            while worker.is_alive():
                worker.join(_POLL_SECONDS)
                if progress is not None:
                    progress(sum(costs[index] for index in list(results)) / sum(costs))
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
