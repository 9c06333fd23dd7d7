"""The body of delimited text as numbers and labels, a block of lines at a time."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from service.errors import Invalid
from service.settings import Limits
from service.tables.cells import Block, Bytes, Source, stray_quote
from service.tables.head import is_comment
from service.tables.numbers import MARKERS
from service.tables.size import check_size
from service.tables.table import Floats, Indices, Mask, Text
from service.tables.wording import counted

_PLAIN_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_MOST_THREADS = 4
_LONGEST_BLOCK = 2**31 - 1


@dataclass(frozen=True)
class Body:
    source: Source
    start: int
    end: int
    line: int
    """Of its first row."""
    width: int
    needed: int
    """A row may stop short after this many cells."""
    usual: int | None
    """Where a cell that has slipped to the right would go unseen, the only longer row allowed."""
    header: bytes
    """Files that were put end to end repeat it."""


@dataclass(frozen=True)
class Scanned:
    numbers: Floats
    texts: dict[int, Text]
    lines: NDArray[np.int32]
    skipped: list[int]
    """The lines of comments and repeated names."""
    writes_na: bool


@dataclass(frozen=True)
class _Part:
    lines: Indices
    skipped: list[int]
    labels: pa.Array
    worded: Indices
    """The columns that hold words, other than those whose text was kept."""
    writes_na: bool


def scan(body: Body, decimal: str, as_text: set[int], limits: Limits) -> Scanned:
    """Those columns keep their text, as do any others that turn out to hold words."""
    source = body.source
    spans = list(source.spans(body.start, body.end))
    counts = [np.count_nonzero(source.bytes[start:end] == ord("\n")) for start, end in spans]
    firsts = np.append(0, np.cumsum(counts)).tolist()
    check_size(firsts[-1], body.width, limits)
    numbers = np.empty((firsts[-1], body.width))
    columns = np.array(sorted(as_text), np.intp)

    def read(place: int) -> _Part:
        first = firsts[place]
        return _read(body, *spans[place], body.line + first, decimal, columns, numbers[first:])

    if len(spans) == 1:
        parts = [read(0)]
    else:
        with ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1)) as pool:
            parts = list(pool.map(read, range(len(spans))))
    if late := set(np.concatenate([part.worded for part in parts]).tolist()):
        numbers = np.empty((0, 0))
        return scan(body, decimal, as_text | late, limits)
    n_rows = 0
    for first, part in zip(firsts, parts, strict=False):
        if first != n_rows:
            numbers[n_rows : n_rows + len(part.lines)] = numbers[first : first + len(part.lines)]
        n_rows += len(part.lines)
    return Scanned(
        numbers[:n_rows],
        _texts(source, [part.labels for part in parts], columns.tolist()),
        np.concatenate([part.lines for part in parts]).astype(np.int32),
        [line for part in parts for line in part.skipped],
        any(part.writes_na for part in parts),
    )


def _read(
    body: Body, start: int, end: int, line: int, decimal: str, columns: Indices, out: Floats
) -> _Part:
    if end - start > _LONGEST_BLOCK:
        raise Invalid("ragged_row", f"The row on line {line} is longer than 2 GiB.")
    block = body.source.split(start, end)
    starts, ends, lines, skipped = _grid(body, block, start, line)
    data = block.data
    if decimal == ",":
        data = data ^ ((data | 2) == ord(".")).view(np.uint8) * np.uint8(2)  # Swaps , and .
    values = out[: len(lines)].reshape(-1)
    texts = (np.arange(0, len(values), body.width)[:, None] + columns).ravel()
    words = _numbers(data, starts, ends, texts, values)
    short: list[str] = []
    if len(words):
        found = _strings(block.data, starts[words], ends[words]).drop_null().dictionary_encode()
        short = pc.utf8_slice_codeunits(found.dictionary, 0, 12).to_pylist()
        is_word = np.array([label not in MARKERS for label in short])
        words = words[is_word[_view(found.indices, np.int32)]]
    labels = _strings(block.data, starts[texts], ends[texts]).drop_null()
    return _Part(lines, skipped, labels, np.unique(words % body.width), "NA" in short)


def _grid(
    body: Body, block: Block, start: int, line: int
) -> tuple[Indices, Indices, Indices, list[int]]:
    """The cells of the rows of data, `width` to a row; their lines; and the lines skipped."""
    first, counts, lines = block.first[:-1], np.diff(block.first), block.lines + line
    starts, ends, offsets = block.starts, block.ends, block.offsets
    keep = ends[first] > starts[first]
    if not keep.all():
        keep = np.logical_or.reduceat(ends > starts, first)
    lead = block.data[starts[first]]
    odd = (lead == ord("#")) | (lead == ord("`"))
    if odd.any():
        # A full row that starts with a label such as #12 needs no closer look.
        after, filled = (
            block.data[np.minimum(starts[first] + 1, len(block.data) - 1)],
            ends > starts,
        )
        full = (counts == body.width) & (np.add.reduceat(filled, first, dtype=np.intp) > 1)
        odd &= ~full | (after - np.uint8(ord("0")) > 9)
    if body.header:
        odd |= (np.diff(offsets) == len(body.header)) & (block.data[offsets[:-1]] == body.header[0])
    skipped = []
    for row in np.flatnonzero(odd & keep).tolist():
        low, high = start + int(offsets[row]), start + int(offsets[row + 1])
        if body.source.data[low:high] == body.header or (
            lead[row] in b"#`" and is_comment(body.source.rows(low, high, 0)[0], body.width)
        ):
            keep[row] = False
            skipped.append(int(lines[row]))
    if len(body.source.quotes) and body.width > 1:
        _check_quotes(body, block, start, lines)
    if keep.all() and (counts == body.width).all():
        return starts, ends, lines, skipped
    ragged = counts < body.needed
    if (counts > body.width).any():
        filled = np.append(0, np.cumsum(ends > starts))
        ragged |= filled[first + counts] > filled[first + np.minimum(counts, body.width)]
        if body.usual is not None:
            ragged |= (counts > body.width) & (counts != body.usual)
    if (ragged := ragged & keep).any():
        row = int(ragged.argmax())
        raise _ragged(body, int(lines[row]), int(counts[row]))
    places, counts = np.arange(body.width), counts[keep, None]
    cells = first[keep, None] + np.minimum(places, counts - 1)
    starts = np.where(places < counts, starts[cells], ends[cells])
    return starts.ravel(), ends[cells].ravel(), lines[keep], skipped


def _check_quotes(body: Body, block: Block, start: int, lines: Indices) -> None:
    """Two stray quotes, such as ditto marks, would pass for one cell that swallows rows."""
    mark, offsets = body.source.delimiter.encode(), block.offsets + start
    for row in [*np.flatnonzero(np.diff(lines) > 1).tolist(), len(lines) - 1]:
        parts = body.source.data[offsets[row] : offsets[row + 1] - 1].split(b"\n")
        if len(parts) > 1 and all(part.count(mark) == body.width - 1 for part in parts):
            raise stray_quote(int(lines[row]))


def _ragged(body: Body, line: int, count: int) -> Invalid:
    advice = (
        "Put quotes around a cell that holds the delimiter"
        if count > body.width
        else "Give every column a cell, even an empty one"
    )
    return Invalid(
        "ragged_row",
        f"There {'is' if count == 1 else 'are'} {counted(count, 'cell')} on line {line}, but the "
        f"table has {counted(body.width, 'column')}. {advice}; or set `delimiter` or `header_row`.",
    )


def _strings(data: Bytes, starts: Indices, ends: Indices, valid: Mask | None = None) -> pa.Array:
    """Those cells where they lie, each followed by a null that spans the gap to the next."""
    offsets = np.empty(2 * len(starts) + 1, np.int32)
    offsets[:-1:2], offsets[1::2], offsets[-1] = starts, ends, len(data)
    pairs = np.ones(len(starts), "<u2") if valid is None else valid.astype("<u2")
    bits = np.packbits(pairs.view(np.uint8), bitorder="little")
    buffers = [pa.py_buffer(each) for each in (bits, offsets, data)]
    return pa.Array.from_buffers(pa.string(), 2 * len(starts), buffers)


def _view(array: pa.Array, dtype: type) -> NDArray[Any]:
    """Arrow's own conversion imports pandas."""
    return np.frombuffer(array.buffers()[1], dtype, len(array))


def _numbers(data: Bytes, starts: Indices, ends: Indices, texts: Indices, out: Floats) -> Indices:
    """Write the plainly written numbers. Return the other filled cells that are not in `texts`."""
    if not len(out):
        return np.empty(0, np.intp)
    filled = ends > starts
    plain = filled & (data.take(ends - 1) - np.uint8(ord("0")) < 10)
    plain[texts] = filled[texts] = False
    try:
        doubtful = texts[data[starts[texts]] <= ord("9")]  # No number starts with a letter.
        plain[doubtful] = _are_plain(data, starts[doubtful], ends[doubtful])
        parsed = _strings(data, starts, ends, plain).cast(pa.float64())
    except pa.ArrowInvalid:
        plain = _are_plain(data, starts, ends)
        parsed = _strings(data, starts, ends, plain).cast(pa.float64())
    out[:] = _view(parsed, np.float64)[::2]
    plain &= np.isfinite(out)
    others = np.flatnonzero(~plain)
    out[others] = np.nan
    return others[filled[others]]


def _are_plain(data: Bytes, starts: Indices, ends: Indices) -> Mask:
    if not len(starts):
        return np.empty(0, bool)
    found = pc.match_substring_regex(_strings(data, starts, ends).drop_null(), _PLAIN_NUMBER)
    return _view(found.cast(pa.uint8()), np.uint8).astype(bool)


def _texts(source: Source, parts: list[pa.Array], columns: list[int]) -> dict[int, Text]:
    if not columns or not any(map(len, parts)):
        return {}
    cells = pa.concat_arrays([part.cast(pa.large_string()) for part in parts])
    texts = {}
    for place, column in enumerate(columns):
        rows = np.arange(place, len(cells), len(columns), dtype=np.int64)
        taken = cells.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows)]))
        found = taken.dictionary_encode()
        typed = source.unescaped(found.dictionary.to_pylist())
        text = Text(_view(found.indices, np.int32), typed)
        texts[column] = text.renamed([label or None for label in typed]) if "" in typed else text
    return texts
