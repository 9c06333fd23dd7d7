"""The process in which heavy work runs, so that it can be killed."""

import gc
import multiprocessing
import os
import signal
import threading
import time
from contextlib import suppress
from ctypes import c_int
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from service.jobs import logs
from service.jobs.call import Call, operations_in, perform
from service.jobs.inline import SMALL_SECONDS, TooHeavy
from service.jobs.threads import Budget
from service.operations.workspace import Watcher
from service.settings import Settings, cores
from service.stats.threads import share_cores
from service.storage.store import Store

_REPORT_SECONDS = 0.1
_TIDY_SECONDS = 1


class Progress(NamedTuple):
    done: int
    total: int
    stage: str


class _Reporter(Watcher):
    """Passes progress on, and gives heavy work its share of the cores.

    Small work keeps to one BLAS thread, and so rounds exactly as it does inline.
    """

    def __init__(self, parent: Connection, budget: Budget, allowance: float) -> None:
        self._parent = parent
        self._budget = budget
        self._allowance = allowance
        self._heavy = self._one_thread = False
        self._stage = ""
        self._next = 0.0
        self._share_cores()

    def reserve(self, seconds: float) -> None:
        if seconds > self._allowance:
            raise TooHeavy(seconds)
        self._heavy |= seconds > SMALL_SECONDS
        self._share_cores()

    def progress(self, done: int, total: int, stage: str) -> None:
        self._share_cores()
        if stage != self._stage or time.monotonic() >= self._next:
            self._stage, self._next = stage, time.monotonic() + _REPORT_SECONDS
            self._parent.send(Progress(int(done), int(total), stage))

    def keep_one_thread(self) -> None:
        self._one_thread = True
        self._share_cores()

    def _share_cores(self) -> None:
        share = self._budget.share()
        share_cores(share > 1)
        self._budget.use(share if self._heavy and not self._one_thread else 1)


def serve(
    parent: Connection, settings: Settings, catalogue: str, scratch: Path, busy: c_int
) -> None:
    """Answer each task with any Progress, and then its value, a ClearfitError or TooHeavy."""
    _defer_to_parent()
    logs.configure(settings.log_level)
    operations = operations_in(catalogue)
    store = Store(settings, scratch)
    budget = Budget(cores(), busy)
    gc.freeze()  # or each large result would have the collector walk every imported module
    with suppress(EOFError, ConnectionError):
        while True:
            while not parent.poll(_TIDY_SECONDS):
                budget.share()  # so that a task starts from a recent reading
                with suppress(Exception):
                    store.close_deleted()
            task, request_id = parent.recv()
            logs.request_id.set(request_id)
            try:
                if isinstance(task, Call):
                    reporter = _Reporter(parent, budget, task.allowance)
                    parent.send(perform(task, operations[task.path], store, settings, reporter))
                else:
                    parent.send(task())
            except TooHeavy as heavy:
                parent.send(heavy)
            except Exception as error:
                parent.send(logs.explained(error))
            del task


def _defer_to_parent() -> None:
    """The parent gets the CPU first, outlives a shortage of memory and decides when to stop."""
    os.nice(5)
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
