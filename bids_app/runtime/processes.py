"""Running tasks in worker processes, so that one that is killed takes no other task
with it.
"""

import gc
import multiprocessing
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from bids_app.runtime.limits import keep_freed_memory

Task = TypeVar("Task")
Value = TypeVar("Value")
INTERRUPTIONS = (signal.SIGINT, signal.SIGTERM)


def run_apart(
    work: Callable[[Task], object], tasks: Sequence[Task], workers: int
) -> Iterator[tuple[Task, int]]:
    """Call `work` on each task, `workers` at a time.

    Yields each task as it ends, with 0 or the exit code of the worker that it ended.

    A process pool would not do: it hangs or fails as a whole when a worker dies, and
    cannot say whose task that was.
    """
    # Workers share the imports and atlases that are already loaded.
    context = multiprocessing.get_context("fork")
    waiting = deque(range(len(tasks)))
    processes: dict[Any, BaseProcess] = {}  # by the pipe that leads to each
    running: dict[Any, int] = {}
    # Or each worker's collector would touch, and so copy, all that it inherits.
    gc.freeze()
    try:
        while waiting or running:
            while waiting and len(running) < workers:
                pipe = next((each for each in processes if each not in running), None)
                if pipe is None:
                    pipe, far_end = context.Pipe()
                    arguments = (work, tasks, far_end, [pipe, *processes])
                    with _interruptions_held(), far_end:
                        processes[pipe] = context.Process(target=_serve, args=arguments)
                        processes[pipe].start()
                running[pipe] = waiting.popleft()
                with suppress(OSError):  # that it has died shows below
                    pipe.send(running[pipe])
            for pipe in wait(list(running)):
                yield tasks[running.pop(pipe)], _exit_code(pipe, processes)
    finally:
        gc.unfreeze()
        for process in processes.values():
            process.kill()
            process.join()


def beside(work: Callable[[], Value], meanwhile: Callable[[], object]) -> Value:
    """The value of `work`, from a process that runs while this one calls `meanwhile`.

    It must have no side effect, for if it fails it is repeated here, to fail in view.
    """
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def send() -> None:
        receiver.close()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, INTERRUPTIONS)
        with suppress(BaseException):
            sender.send(work())

    process = context.Process(target=send)
    with _interruptions_held(), sender:
        process.start()
    try:
        meanwhile()
        with suppress(EOFError):
            return receiver.recv()
    finally:
        process.kill()
        process.join()
    return work()


def _exit_code(pipe: Any, processes: dict[Any, BaseProcess]) -> int:
    try:
        return int(pipe.recv())
    except (EOFError, OSError):
        process = processes.pop(pipe)
        process.join()
        return process.exitcode or 0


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


def _serve(
    work: Callable[[Task], object], tasks: Sequence[Task], pipe: Any, parents: list[Any]
) -> None:
    for number in INTERRUPTIONS:  # the parent reports it, once
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, INTERRUPTIONS)
    for end in parents:  # so that the pipe breaks if the parent is killed
        end.close()
    keep_freed_memory()
    while True:
        try:
            task = tasks[pipe.recv()]
        except (EOFError, OSError):
            return
        work(task)
        sys.stdout.flush()
        with suppress(OSError):
            pipe.send(0)
