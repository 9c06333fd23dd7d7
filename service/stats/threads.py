"""Sharing work among cores: whole pieces on Python threads, or one large product on BLAS's.

NumPy's BLAS and SciPy's each have their own threads, which spin while they wait, so sharing
small calls among them is many times slower than not.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import islice
from typing import TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

Piece = TypeVar("Piece")
Value = TypeVar("Value")

_LARGE_ROWS = 2500
_MOST_THREADS = 4
"""More would mostly wait for the interpreter's lock."""
_MOST_CELLS = 1 << 23
_PIECES_AT_ONCE = 8
_withheld = ContextVar("withheld", default=1)
_mapping = ContextVar("mapping", default=False)
_shared = True


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _blas_threads() -> int:
    return max((library.num_threads for library in _blas().lib_controllers), default=1)


def blas_is_wider() -> bool:
    """It may use more cores than `mapped` would."""
    return _blas_threads() > _MOST_THREADS


@contextmanager
def single() -> Iterator[None]:
    allowed = _blas_threads()
    if allowed == 1:
        yield
        return
    token = _withheld.set(allowed)
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _withheld.reset(token)


def shared_if_large(rows: int) -> AbstractContextManager[object]:
    """Within `single`: the threads that the caller allowed, for a matrix of this many rows."""
    if rows < _LARGE_ROWS or _withheld.get() == 1 or _mapping.get():
        return nullcontext()
    limit: AbstractContextManager[object] = _blas().limit(limits=_withheld.get())
    return limit


@cache
def _others() -> ThreadPoolExecutor | None:
    count = min(cpu_count(), _MOST_THREADS) - 1
    return ThreadPoolExecutor(count) if count else None


def share_cores(shared: bool) -> None:
    """Threads that have no core of their own only add hand-overs of the interpreter's lock."""
    global _shared
    _shared = shared


def mapped(
    work: Callable[[Piece], Value], pieces: Iterable[Piece], cells: int = 0
) -> Iterator[Value]:
    """`map`, on several cores. It gains only where a piece is long calls of NumPy.

    `pieces` is read in order by this thread, so it may draw random numbers; `work` must not.
    `cells` is what one piece holds in memory: large ones take turns, and use BLAS's threads.
    """
    pieces, others = iter(pieces), _others()
    if others is None or cells > _MOST_CELLS or _mapping.get():
        yield from map(work, pieces)
        return
    while some := list(islice(pieces, _PIECES_AT_ONCE)):
        yield from _together(work, some, others) if len(some) > 1 else map(work, some)


def _together(
    work: Callable[[Piece], Value], pieces: list[Piece], others: ThreadPoolExecutor
) -> list[Value]:
    """This thread does every piece that no other has begun, so it never waits in a queue."""
    token = _mapping.set(True)
    with single():
        others_do = pieces[1:] if _shared else []
        offered = [others.submit(copy_context().run, work, piece) for piece in others_do]
        try:
            if not offered:
                return list(map(work, pieces))
            done = {0: work(pieces[0])}
            for place, future in enumerate(offered, 1):
                if future.cancel():
                    done[place] = work(pieces[place])
            return [done[k] if k in done else offered[k - 1].result() for k in range(len(pieces))]
        finally:
            _mapping.reset(token)
            for future in offered:
                future.cancel()
