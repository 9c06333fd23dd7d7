"""Large passes over a table, in pieces that the cores share."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from service.stats.arrays import Bools, Floats, Ints, chunks
from service.stats.threads import blas_is_wider, mapped

_PIECES = 4
_SHARED_PRODUCTS = 1e8
SHARED_CELLS = 1 << 20
_PATTERN_ROWS = 1000


def _pieces(count: int) -> list[slice]:
    """As many on any machine, so that sums round alike."""
    return list(chunks(count, 1, -(-count // _PIECES)))


def by_rows(work: Callable[[slice], object], z: Floats) -> None:
    """`work` on blocks of its rows that fit in a core's cache; if it is small, on all at once."""
    if z.size < SHARED_CELLS:
        work(slice(None))
        return
    blocks = list(chunks(len(z), z.shape[1], 1 << 17))
    list(mapped(lambda some: list(map(work, blocks[some])), _pieces(len(blocks))))


def _summed(work: Callable[[Floats], Floats], z: Floats, shared: bool) -> Floats:
    if not shared:
        return work(z)
    return reduce(np.add, mapped(lambda rows: work(z[rows]), _pieces(len(z))))


def column_squares(z: Floats) -> Floats:
    return _summed(lambda rows: np.einsum("ij,ij->j", rows, rows), z, z.size >= SHARED_CELLS)


def taken(x: Floats, rows: Ints) -> Floats:
    """x[rows]"""
    if len(rows) * x.shape[1] < SHARED_CELLS:
        return x[rows]
    out = np.empty((len(rows), x.shape[1]))
    by_rows(lambda some: np.copyto(out[some], x[rows[some]]), out)
    return out


def gram(z: Floats) -> Floats:
    """z'z"""
    large = z.size * z.shape[1] >= 2 * _SHARED_PRODUCTS and len(z) >= 4 * z.shape[1]
    return _summed(lambda rows: rows.T @ rows, z, large and not blas_is_wider())


def product(a: Floats, b: Floats) -> Floats:
    """a @ b, for an `a` of many rows."""
    if a.size * b.shape[1] < _SHARED_PRODUCTS or blas_is_wider():
        return a @ b
    out = np.empty((len(a), b.shape[1]))
    list(mapped(lambda rows: np.matmul(a[rows], b, out=out[rows]), _pieces(len(a))))
    return out


def grams_of(z: Floats, subsets: Bools) -> Floats:
    """(subsets, p, p): z'z over the rows of each.

    Rows that are in the same ones of several subsets are multiplied once for all of those, so
    that on a tall table eight subsets cost one pass.
    """
    out = np.zeros((len(subsets), z.shape[1], z.shape[1]))
    together = min(int(np.log2(max(len(z) / _PATTERN_ROWS, 2))), 8)
    if together == 1:
        for own, inside in zip(out, subsets, strict=True):
            part = z.compress(inside, axis=0)
            np.matmul(part.T, part, out=own)
        return out
    for some in chunks(len(subsets), 1, together):
        patterns = np.packbits(subsets[some], axis=0)[0]
        order = np.argsort(patterns, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(patterns[order])) + 1):
            if patterns[rows[0]]:
                part = z.take(rows, axis=0)
                out[some][subsets[some, rows[0]]] += part.T @ part
    return out
