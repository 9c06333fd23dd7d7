"""Small work runs in the API's process, where it cannot be killed or limited."""

import time

from service.errors import TooLarge
from service.jobs.call import Call
from service.operations.workspace import Upload, Watcher
from service.schemas.tables import ReadOptions
from service.settings import Limits
from service.tables.read import may_expand
from service.tables.table import Table

SMALL_SECONDS = 0.3
SMALL_JSON_BYTES = 1 << 20
_SMALL_FILE_BYTES = 4 << 20
_SMALL_UNPACKED_BYTES = 8 << 20
_OVERRUN_SECONDS = 1.0
INSTANT_SECONDS = 3e-4
"""Handing so little to a thread would take longer than doing it on the event loop."""
_TINY_JSON_BYTES = 1 << 14


class TooHeavy(BaseException):
    """Not an error, so no `except Exception` in an operation may swallow it."""

    def __init__(self, seconds: float) -> None:
        super().__init__(seconds)
        self.seconds = seconds


def is_small(call: Call) -> bool:
    files = sum(upload.path.stat().st_size for upload in call.uploads.values())
    return len(call.body) <= SMALL_JSON_BYTES and files <= _SMALL_FILE_BYTES


def is_tiny(call: Call) -> bool:
    return len(call.body) <= _TINY_JSON_BYTES and not call.uploads


class Inline(Watcher):
    """Stops an operation as soon as it turns out not to be small."""

    def __init__(self, allowance: float = SMALL_SECONDS) -> None:
        self._allowance = allowance
        self._deadline = time.thread_time() + _OVERRUN_SECONDS

    def reserve(self, seconds: float) -> None:
        if seconds > self._allowance:
            raise TooHeavy(seconds)

    def progress(self, done: int, total: int, stage: str) -> None:
        if done < total and time.thread_time() > self._deadline:
            raise TooHeavy(_OVERRUN_SECONDS * total / max(done, 1))

    def read(self, upload: Upload, options: ReadOptions, limits: Limits) -> Table:
        if may_expand(upload.path):
            raise TooHeavy(0)
        if limits.max_unpacked_bytes <= _SMALL_UNPACKED_BYTES:
            return super().read(upload, options, limits)
        small = limits.model_copy(update={"max_unpacked_bytes": _SMALL_UNPACKED_BYTES})
        try:
            return super().read(upload, options, small)
        except TooLarge:
            raise TooHeavy(0) from None
