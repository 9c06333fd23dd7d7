"""Times Clearfit over HTTP beside a peer in this process, in one run on the same cores."""

import io
import json
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlsplit

import pandas as pd
import psutil
from threadpoolctl import ThreadpoolController

from tests.processes import Server

_TURNS = 4
_SETTLE_SECONDS = 0.3
"""BLAS threads spin for a while after their work, which would slow the side that comes next."""


class Service:
    """A thin client on one connection, so that the time is the service's."""

    def __init__(self, url: str) -> None:
        self.address = urlsplit(url).netloc
        self._connection = HTTPConnection(self.address)
        self._used = time.monotonic()

    def send(self, method: str, path: str, body: Any = None, **headers: str) -> bytes:
        if time.monotonic() - self._used > 3:  # the server closes an idle connection
            self._connection.close()
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        self._connection.request(method, f"/v1/{path}", body, headers)
        response = self._connection.getresponse()
        content, self._used = response.read(), time.monotonic()
        if response.status >= 400:
            raise RuntimeError(content.decode())
        return content

    def post(self, path: str, **body: Any) -> Any:
        """The time includes encoding the request and parsing the answer."""
        encoded = json.dumps(body).encode()
        return json.loads(self.send("POST", path, encoded, content_type="application/json"))

    def upload(self, table: pd.DataFrame) -> str:
        file = io.BytesIO()
        table.to_parquet(file, index=False)
        stored = self.send(
            "POST", "datasets", file.getvalue(), content_type="application/octet-stream"
        )
        return json.loads(stored)["id"]


@dataclass(frozen=True)
class Timed:
    seconds: float
    answer: Any
    work: Callable[[], Any]


@dataclass(frozen=True)
class Line:
    """A row of the table. A case returns it only after asserting that the answers agree."""

    work: str
    peer: str
    target: float
    ours: float
    theirs: float
    check: str

    def __str__(self) -> str:
        ratio = self.theirs / self.ours
        shown = f"{ratio:,.0f}x" if ratio >= 10 else f"{ratio:.1f}x"
        times = f"{duration(self.ours)} | {duration(self.theirs)}"
        cells = self.work, self.peer, times, f"**{shown}**", f"{self.target:g}x", self.check
        return f"| {' | '.join(cells)} |"


HEADER = "| Work | Peer | Clearfit | Peer's time | Ratio | Goal | Answers |\n" + "|---" * 7 + "|"


def duration(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def wait_until_idle(server: Server) -> None:
    """A new service spends some seconds starting its workers, on the cores that are to be timed."""

    def used() -> float:
        processes = [psutil.Process(server.process.pid), *server.children()]
        return sum(sum(each.cpu_times()[:2]) for each in processes)

    before = 0.0
    while (now := used()) > before + 0.05:
        before = now
        time.sleep(0.5)


def _runs(work: Callable[[], Any], seconds: float) -> tuple[list[float], Any]:
    """As many as fit in `seconds`, and the last answer. A quick first run only warms up."""
    time.sleep(_SETTLE_SECONDS)
    times: list[float] = []
    while sum(times[1:]) < seconds and len(times) < 200 and sum(times[:1]) < 5 * seconds:
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
    return times[1:] or times, answer


def timed(work: Callable[[], Any], seconds: float = 2.0) -> Timed:
    times, answer = _runs(work, seconds)
    return Timed(statistics.median(times), answer, work)


def in_turns(*sides: Callable[[], Any], seconds: float = 0.7) -> list[Timed]:
    """Each side's median over several turns, so that a slow spell of the machine falls on all."""
    turns = [[_runs(work, seconds) for work in sides] for _ in range(_TURNS)]
    return [
        Timed(statistics.median(t for times, _ in own for t in times), own[-1][1], work)
        for work, *own in zip(sides, *turns, strict=True)
    ]


def best_of(*set_ups: Callable[[], Any]) -> Timed:
    """A peer's best, of each set-up with one BLAS thread and with all."""
    blas = ThreadpoolController()

    def limited(threads: int | None, work: Callable[[], Any]) -> Any:
        with blas.limit(limits=threads):
            return work()

    tried = [partial(limited, threads, work) for threads in (1, None) for work in set_ups]
    return min((timed(work, 1.0) for work in tried), key=lambda each: each.seconds)
