"""Running tasks in processes of their own, so that one that is killed takes no other
with it.
"""

import gc
import multiprocessing
import signal
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

Task = TypeVar("Task")
INTERRUPTIONS = (signal.SIGINT, signal.SIGTERM)


def run_apart(
    work: Callable[[Task], object], tasks: Sequence[Task], workers: int
) -> Iterator[tuple[Task, int]]:
    """Call `work` on each task, `workers` at a time.

    Yields each task as it ends, with its process's exit code.

    A process pool would not do: it hangs or fails as a whole when a worker dies, and
    cannot say whose task that was.
    """
    # Workers share the imports and atlases that are already loaded.
    context = multiprocessing.get_context("fork")
    waiting = deque(tasks)
    running: dict[Any, tuple[BaseProcess, Task]] = {}
    # Or each worker's collector would touch, and so copy, all that it inherits.
    gc.freeze()
    try:
        while waiting or running:
            while waiting and len(running) < workers:
                task = waiting.popleft()
                process: BaseProcess = context.Process(
                    target=_quietly_interruptible, args=(work, task)
                )
                with _interruptions_held():
                    process.start()
                    running[process.sentinel] = process, task
            for sentinel in wait(list(running)):
                process, task = running.pop(sentinel)
                process.join()
                yield task, process.exitcode or 0
    finally:
        gc.unfreeze()
        for process, _ in running.values():
            process.kill()
            process.join()


@contextmanager
def _interruptions_held() -> Iterator[None]:
    """Python ignores an exception in its fork hooks, so a job cancelled at that moment
    would run on.
    """
    before = signal.pthread_sigmask(signal.SIG_BLOCK, INTERRUPTIONS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _quietly_interruptible(work: Callable[[Task], object], task: Task) -> None:
    for number in INTERRUPTIONS:  # the parent reports it, once
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, INTERRUPTIONS)
    work(task)
