"""Where a call's work runs: by its size, on the event loop, in a thread or in a child process."""

import asyncio
import contextvars
import threading
from collections import Counter
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from fastapi import Request
from starlette.requests import ClientDisconnect

from service.jobs.call import Call, Outcome, Task, draw, perform
from service.jobs.inline import (
    INSTANT_SECONDS,
    SMALL_JSON_BYTES,
    Inline,
    TooHeavy,
    is_small,
    is_tiny,
)
from service.jobs.pool import Pool
from service.jobs.queue import queue_full
from service.jobs.runtime import Runtime
from service.operations.operation import Operation
from service.render.formats import Rendered, warm_up
from service.storage.at_hand import AtHand, NotAtHand

Value = TypeVar("Value")

_INLINE_THREADS = 8
_SHORT_SECONDS = 5
_QUICK_FORMATS = ("csv", "vega-lite")


class Dispatcher:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._waiting: Counter[str] = Counter()
        self._at_hand = AtHand(runtime.store)
        self._inline = ThreadPoolExecutor(_INLINE_THREADS)
        # Each thread minds one child. With two lanes, seconds of work never wait behind hours.
        self._short = ThreadPoolExecutor(max(1, runtime.settings.workers))
        self._long = ThreadPoolExecutor(max(1, runtime.settings.workers))
        # The chart renderer holds the GIL and is slow to start, so it has children of its own.
        self._drawing = ThreadPoolExecutor(max(1, runtime.settings.workers))
        self._painters = Pool(runtime.settings, runtime.catalogue, runtime.store.scratch)
        if runtime.settings.workers:
            self._drawing.submit(self._painters.run, warm_up, lambda _: None)

    def close(self) -> None:
        for lane in (self._inline, self._short, self._long, self._drawing):
            lane.shutdown(wait=False, cancel_futures=True)
        self._painters.close()

    async def compute(
        self, request: Request, call: Call, operation: Operation[Any, Any]
    ) -> Outcome | None:
        """None if the work is heavy and this process has no workers."""
        runtime = self._runtime
        if operation.instant and is_tiny(call):
            with suppress(NotAtHand, TooHeavy):
                watcher = Inline(INSTANT_SECONDS)
                return perform(call, operation, self._at_hand, runtime.settings, watcher)

        def inline() -> Outcome | TooHeavy:
            try:
                return perform(call, operation, runtime.store, runtime.settings, Inline())
            except TooHeavy as heavy:
                return heavy

        tried = await _run(self._inline, inline) if is_small(call) else TooHeavy(0)
        if isinstance(tried, Outcome):
            return tried
        if not runtime.settings.workers:
            return None
        if tried.seconds <= _SHORT_SECONDS:
            short = replace(call, allowance=_SHORT_SECONDS)
            tried = await self._in_child(request, self._short, runtime.pool, short)
            if isinstance(tried, Outcome):
                return tried
        outcome: Outcome = await self._in_child(request, self._long, runtime.pool, call)
        return outcome

    async def draw(self, request: Request, path: str, result: bytes, format: str) -> Rendered:
        task = partial(draw, path, result, format)
        if format in _QUICK_FORMATS and len(result) <= SMALL_JSON_BYTES:
            return await _run(self._inline, task)
        drawn: Rendered = await self._in_child(request, self._drawing, self._painters, task)
        return drawn

    async def _in_child(
        self, request: Request, lane: ThreadPoolExecutor, pool: Pool, task: Task
    ) -> Any:
        owner, limit = request.scope["owner"], self._runtime.settings.max_queued_jobs
        if self._waiting[owner] >= limit:
            raise queue_full(limit)
        abandoned = threading.Event()

        def watch(_: object) -> None:
            if abandoned.is_set():
                raise ClientDisconnect

        def run() -> Any:
            try:
                return pool.run(task, watch)
            finally:
                if abandoned.is_set() and isinstance(task, Call):
                    task.scratch.remove()  # the child may have written since the request ended

        self._waiting[owner] += 1
        try:
            return await while_connected(request, _run(lane, run))
        finally:
            abandoned.set()
            self._waiting[owner] -= 1


def _run(lane: ThreadPoolExecutor, work: Callable[[], Value]) -> Awaitable[Value]:
    return asyncio.get_running_loop().run_in_executor(lane, contextvars.copy_context().run, work)


async def while_connected(request: Request, work: Awaitable[Value]) -> Value:
    """The work is cancelled if the client leaves."""

    async def leaves() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    working, leaving = asyncio.ensure_future(work), asyncio.ensure_future(leaves())
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        leaving.cancel()
