"""Where the cells of delimited text start and end.

A block of lines is split at once into two arrays of offsets, so a cell costs the same in a wide
table as in a tall one, and never a Python object.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from service.errors import Invalid
from service.schemas.tables import WHITESPACE
from service.tables.table import Indices, Mask

Bytes = NDArray[np.uint8]

_NEWLINE, _QUOTE, _SPACE, _TAB = b'\n" \t'
_BLOCK_BYTES = 1 << 20


@dataclass(frozen=True)
class Block:
    """Whole rows. Offsets count from the block's start, and leave out padding and quotes."""

    data: Bytes
    starts: Indices
    ends: Indices
    first: Indices
    """Each row's first cell, and then the number of cells."""
    offsets: Indices
    """Where each row starts, and then where the block ends."""
    lines: Indices
    """Each row's line in the block, from 0."""


@dataclass(frozen=True)
class Row:
    line: int
    start: int
    end: int
    cells: list[str]
    """Without the empty ones at the end."""
    count: int
    """With them."""


class Source:
    """UTF-8 text in which every line ends with a line feed."""

    def __init__(self, data: bytes, delimiter: str, *, quoting: bool = True) -> None:
        self.data, self.delimiter = data, delimiter
        self.blank = b" \t\n" + (b"" if delimiter == WHITESPACE else delimiter.encode())
        """All that an empty row holds."""
        self.bytes = np.frombuffer(data, np.uint8)
        self.quotes = self._find_quotes() if quoting else np.empty(0, np.intp)
        """Where quoted cells open and close, in turn."""

    def line_at(self, offset: int) -> int:
        return self.data.count(b"\n", 0, offset) + 1

    def row_end(self, offset: int) -> int:
        """Where the row that holds this offset ends."""
        while end := self.data.find(b"\n", offset) + 1:
            place = int(self.quotes.searchsorted(end - 1))
            if place % 2 == 0:
                return end
            offset = int(self.quotes[place])
        return len(self.data)

    def spans(self, start: int, end: int, size: int = 0) -> Iterator[tuple[int, int]]:
        while start < end:
            stop = min(end, self.row_end(start + (size or _BLOCK_BYTES)))
            yield start, stop
            start = stop

    def split(self, start: int, end: int) -> Block:
        data = self.bytes[start:end]
        spaced = self.delimiter == WHITESPACE
        breaks = data == _NEWLINE
        breaks |= (data == _SPACE) | (data == _TAB) if spaced else data == ord(self.delimiter)
        ends = np.flatnonzero(breaks)
        quotes = self.quotes[slice(*self.quotes.searchsorted([start, end]))] - start
        quoted = ends.searchsorted(quotes[::2])
        within = ends[:0]
        if len(holding := np.flatnonzero(ends[quoted] < quotes[1::2])):
            # These cells hold breaks, which end nothing.
            counts = np.zeros_like(quoted)
            counts[holding] = ends.searchsorted(quotes[1::2][holding]) - quoted[holding]
            quoted -= np.cumsum(counts) - counts
            inner = np.repeat(quoted, counts) + np.arange(counts.sum())
            within, ends = ends[inner], np.delete(ends, inner)
        last = np.flatnonzero(data.take(ends) == _NEWLINE)
        starts = np.empty_like(ends)
        starts[0] = 0
        np.add(ends[:-1], 1, out=starts[1:])
        first, offsets = np.append(0, last + 1), np.append(0, ends[last] + 1)
        lines = np.arange(len(offsets)) + within[data[within] == _NEWLINE].searchsorted(offsets)
        if spaced:
            keep = ends > starts
            keep[last[np.add.reduceat(keep, first[:-1], dtype=np.intp) == 0]] = True
            kept = np.cumsum(keep)
            first, quoted = np.append(0, kept[last]), kept[quoted] - 1
            starts, ends = starts[keep], ends[keep]
        padded = not spaced and any(self.data.find(pad, start, end) >= 0 for pad in self._padding)
        if padded:
            self._trim(data, starts, ends)
        if len(quoted):
            starts[quoted] += 1
            ends[quoted] -= 1
            if padded:
                self._trim(data, starts, ends)
        return Block(data, starts, ends, first, offsets, lines[:-1])

    def rows(self, start: int, end: int, line: int) -> list[Row]:
        """Those rows as strings, the first being on that line."""
        block, data = self.split(start, end), self.data[start:end]
        spans = zip(block.starts.tolist(), block.ends.tolist(), strict=True)
        if data.isascii():
            text = data.decode()
            cells = [text[low:high] for low, high in spans]
        else:
            cells = [data[low:high].decode().strip() for low, high in spans]
        cells = self.unescaped(cells)
        rows, first, offsets = [], block.first.tolist(), (block.offsets + start).tolist()
        for row, within in enumerate((block.lines + line).tolist()):
            low, high = first[row], first[row + 1]
            count = high - low
            while high > low and not cells[high - 1]:
                high -= 1
            rows.append(Row(within, offsets[row], offsets[row + 1], cells[low:high], count))
        return rows

    def unescaped(self, cells: list[str]) -> list[str]:
        if '"' not in "".join(cells):
            return cells
        return [self._unescaped(cell) if '"' in cell else cell for cell in cells]

    def _unescaped(self, cell: str) -> str:
        if len(self.quotes):
            cell = cell.replace('""', '"').replace('\\"', '"')
        # ="007" is how an export keeps Excel from dropping the zeros.
        return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell

    @property
    def _padding(self) -> bytes:
        return b" " if self.delimiter == "\t" else b" \t"

    def _is_padding(self, data: Bytes) -> Mask:
        found: Mask = (data == _SPACE) | (data == self._padding[-1])
        return found

    def _trim(self, data: Bytes, starts: Indices, ends: Indices) -> None:
        if not any(self._is_padding(data.take(edge)).any() for edge in (starts, ends - 1)):
            return
        blank = self._is_padding(data)
        edges = np.flatnonzero(np.diff(blank, prepend=False, append=False))
        padded = np.flatnonzero(blank.take(starts))
        starts[padded] = edges[edges.searchsorted(starts[padded], "right")]
        padded = np.flatnonzero(blank.take(ends - 1) & (ends > starts))
        ends[padded] = edges[edges.searchsorted(ends[padded]) - 1]

    def _find_quotes(self) -> Indices:
        if (low := self.data.find(b'"')) < 0:
            return np.empty(0, np.intp)
        high = self.data.rfind(b'"') + 1
        quotes = np.concatenate(
            [
                start + np.flatnonzero(self.bytes[start : start + _BLOCK_BYTES] == _QUOTE)
                for start in range(low, high, _BLOCK_BYTES)
            ]
        )
        marks = b" \t" if self.delimiter == WHITESPACE else self.delimiter.encode()
        if len(quotes) % 2 == 0:
            # A doubled quote closes a cell and opens it again at once.
            doubled = np.flatnonzero(quotes[2::2] - quotes[1:-1:2] == 1) * 2 + 1
            if len(doubled):
                quotes = np.delete(quotes, np.append(doubled, doubled + 1))
            is_edge = np.zeros(256, bool)
            is_edge[list(marks + b"\n")] = True
            around = self.bytes[quotes[::2] - 1], self.bytes[quotes[1::2] + 1]
            if all(is_edge[each].all() for each in around):
                return quotes
        return self._find_loose_quotes(re.escape(marks))

    def _find_loose_quotes(self, marks: bytes) -> Indices:
        """Where quotes are padded, escaped as R does, or plain characters as in `5" core`."""
        pad = b"" if self.delimiter == WHITESPACE else b"[%b]*+" % self._padding
        end = rb"(?=%b[%b\n])" % (pad, marks)
        pattern = re.compile(
            rb'^#.*|(?<![^%b\n])%b(?:("(?:[^"]++|"")*+"%b|"(?:[^"\\]++|\\.)*+"%b)|"[^"\n]*+"|("))'
            % (marks, pad, end, end),
            re.MULTILINE,
        )
        quotes = []
        for match in pattern.finditer(self.data):
            if match.lastindex == 2:
                raise stray_quote(self.line_at(match.start(2)))
            if match.lastindex:
                quotes += [match.start(1), match.end(1) - 1]
        return np.array(quotes, np.intp)


def stray_quote(line: int) -> Invalid:
    return Invalid(
        "stray_quote",
        f"A quote opens a cell on line {line} and does not close it. Remove or close it.",
    )
