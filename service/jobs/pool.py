"""Warm child processes, each held to the limits on time and memory."""

import logging
import multiprocessing
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from ctypes import c_int
from pathlib import Path
from typing import Any

import psutil

from service.errors import ClearfitError, Invalid, Unavailable
from service.jobs import child, logs
from service.jobs.call import Call, Task
from service.jobs.child import Progress
from service.settings import Settings

Watch = Callable[[Progress | None], None]
"""Called often while a task runs, with any news. If it raises, the task is killed."""

_TICK_SECONDS = 0.1
_TRIES = 3
_MALLOC = f"hugetlb=1 mmap_threshold={32 << 20} trim_threshold={64 << 20}"
"""So that a child seldom faults: huge pages for large blocks, and small ones are used again."""
_context = multiprocessing.get_context("forkserver")


class ShuttingDown(Unavailable):
    def __init__(self) -> None:
        super().__init__("shutting_down", "The service is shutting down. Try again.")


class _Child:
    def __init__(self, *arguments: object) -> None:
        self.pipe, other_end = _context.Pipe()
        with other_end:
            self.process = _context.Process(target=child.serve, args=(other_end, *arguments))
            self.process.start()

    def memory(self) -> int:
        """Mapped files are left out: the system can drop them at any time."""
        try:
            used = psutil.Process(self.process.pid).memory_info()
        except psutil.Error:
            return 0
        return int(used.rss - getattr(used, "shared", 0))

    def kill(self) -> int | None:
        self.process.kill()
        self.process.join()
        code = self.process.exitcode
        self.pipe.close()
        self.process.close()
        return code


class Pool:
    """Its callers limit how many tasks run at once."""

    def __init__(self, settings: Settings, catalogue: str, scratch: Path) -> None:
        tunables = ":".join(f"glibc.malloc.{each}" for each in _MALLOC.split())
        os.environ.setdefault("GLIBC_TUNABLES", tunables)  # read when the fork server starts
        # An idle BLAS thread spins for 2^18 cycles, not 2^26, before it frees its core for ours.
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
        _context.set_forkserver_preload([child.__name__, catalogue])
        self.warmed = threading.Event()
        self._settings = settings
        self._busy = _context.RawValue(c_int, 0)
        self._arguments = (settings, catalogue, scratch, self._busy)
        self._idle: list[_Child] = []
        self._changed = threading.Condition()
        self._closed = False

    def warm(self) -> None:
        """Start a child before it is needed. The first takes seconds, for its imports."""
        try:
            with suppress(ShuttingDown):
                self._give_back(self._take())
        finally:
            self.warmed.set()

    def close(self) -> None:
        """Kill every child. Each running task raises ShuttingDown."""
        with self._changed:
            self._closed = True
            self._changed.wait_for(lambda: not self._busy.value)
            while self._idle:
                self._idle.pop().kill()

    def run(self, task: Task, watch: Watch) -> Any:
        """A Call's Outcome or TooHeavy, or what a function returns."""
        if isinstance(task, Call):
            task.scratch.used = True
        for _ in range(_TRIES):
            worker = self._take()
            try:
                answer = self._await(worker, task, watch)
            except (EOFError, OSError):
                code = self._kill(worker)
                logs.log("worker_died", logging.WARNING, exit_code=code)
                continue
            except BaseException:
                self._kill(worker)
                raise
            self._give_back(worker)
            if isinstance(answer, ClearfitError):
                raise answer
            return answer
        raise Invalid(
            "worker_died",
            f"This work ended its worker process {_TRIES} times (exit code {code}). The likeliest "
            "cause is too little memory: use fewer rows or features.",
        )

    def _await(self, worker: _Child, task: Task, watch: Watch) -> Any:
        seconds, memory = self._settings.max_job_seconds, self._settings.max_job_memory_bytes
        deadline = time.monotonic() + seconds
        worker.pipe.send((task, logs.request_id.get()))
        while True:
            news = None
            if worker.pipe.poll(_TICK_SECONDS):
                news = worker.pipe.recv()
                if not isinstance(news, Progress):
                    return news
            self._check_open()
            watch(news)
            if time.monotonic() > deadline:
                raise Invalid(
                    "time_limit",
                    f"This was stopped after {seconds:g} s (CLEARFIT_MAX_JOB_SECONDS). Ask for "
                    "fewer repeats, permutations, folds, features or rows.",
                )
            if worker.memory() > memory:
                raise Invalid(
                    "memory_limit",
                    f"This was stopped at {memory / 1e6:,.0f} MB of memory "
                    "(CLEARFIT_MAX_JOB_MEMORY_BYTES). Use fewer rows or features.",
                )

    def _check_open(self) -> None:
        if self._closed:
            raise ShuttingDown

    def _take(self) -> _Child:
        with self._changed:
            self._check_open()
            self._busy.value += 1
            while self._idle:
                worker = self._idle.pop()  # the last used has the warmest caches
                if worker.process.is_alive():
                    return worker
                worker.kill()
        try:
            return _Child(*self._arguments)
        except BaseException:
            self._done()
            raise

    def _give_back(self, worker: _Child) -> None:
        # What an idle child still holds would count against its next task.
        # Allocators keep what a large upload took, long after it is stored.
        kept = min(self._settings.max_job_memory_bytes / 2, self._settings.cache_bytes + (1 << 29))
        lean = worker.memory() < kept
        with self._changed:
            if lean and len(self._idle) <= self._settings.workers:
                self._idle.append(worker)
                self._done()
                return
        self._kill(worker)

    def _kill(self, worker: _Child) -> int | None:
        try:
            return worker.kill()
        finally:
            self._done()

    def _done(self) -> None:
        with self._changed:
            self._busy.value -= 1
            self._changed.notify_all()
