"""A table from delimited text, or from a sheet that was written out as such."""

import re
from collections import Counter
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from service.errors import Invalid
from service.schemas.base import Notice
from service.schemas.tables import WHITESPACE, ReadAs, ReadOptions
from service.settings import Limits
from service.tables.cells import Row, Source
from service.tables.columns import CODE, Draft, may_be_id
from service.tables.decimals import scan_numbers
from service.tables.dialect import find_delimiter
from service.tables.foot import find_foot
from service.tables.head import Head, find_head
from service.tables.names import column_names, hint
from service.tables.numbers import MARKERS, NOT_A_NUMBER, is_word
from service.tables.scan import Body, Scanned
from service.tables.size import check_size, no_rows
from service.tables.totals import total_rows
from service.tables.wording import counted, listed

_HEAD_ROWS, _FEWEST_HEAD_ROWS, _HEAD_CELLS = 200, 5, 20_000
_FOOT_ROWS = 30
_MEASUREMENTS = re.compile(r"(?:(?:-?(?:[1-9][0-9]{0,14}|0)(?:[.,][0-9]++)?)?\0)*+")
"""Most columns, which need no look at each cell."""
_FORMATS = {",": "csv", ";": "csv", "\t": "tsv"}


def from_text(data: bytes, options: ReadOptions, limits: Limits) -> Draft:
    data = data.removesuffix(b"\x1a")  # DOS's mark for the end of a file.
    if not data.endswith(b"\n"):
        if b"\n" not in data and data.strip() and options.header_row != 0:
            raise Invalid(
                "empty_table",
                "The file is a single line, so it has no rows of data. `curl -d` strips line "
                "ends: send a file with --data-binary @table.csv or -F data=@table.csv.",
            )
        data += b"\n"
    delimiter = options.delimiter or find_delimiter(data, options.header_row)
    read_as = ReadAs(format=_FORMATS.get(delimiter, "text"), delimiter=delimiter)
    return from_source(Source(data, delimiter), read_as, options, limits)


def from_source(source: Source, read_as: ReadAs, options: ReadOptions, limits: Limits) -> Draft:
    head = find_head(_first_rows(source, options.header_row or 0, limits), options.header_row)
    notices: list[Notice] = []
    names, count = _header(source, head, notices)
    end, last_rows = _last_rows(source, head)
    foot = find_foot(last_rows, head)
    body = _body(source, head, names, count, foot[0].start if foot else end)
    check_size(1, body.width, limits)
    names += [""] * (body.width - len(names))
    sample = [row for row in head.data if row.start < body.end]
    as_text = _text_columns(names, sample, named=head.header is not None)
    found, read_as.decimal = scan_numbers(body, sample, options.decimal, as_text, limits)
    if not len(found.numbers):
        raise no_rows()
    read_as.header_row = head.header.line if head.header else 0
    noun = "line" if read_as.sheet is None else "row"
    notices += _skip_notices(head, foot, found.skipped, noun)
    found = _without_totals(found, names, notices, noun)
    if head.header is None and options.header_row is None:
        message = (
            "The first row looks like data, so the columns are named column_1, column_2 and so "
            f"on. If it holds the names, set `header_row` to {head.data[0].line}."
        )
        notices.append(Notice(code="no_header", message=message))
    kept = _filled_columns(names, found, named=head.header is not None)
    return Draft(
        column_names([names[column] for column in kept]),
        found.numbers if len(kept) == body.width else found.numbers.take(kept, axis=1),
        {place: found.texts[c] for place, c in enumerate(kept) if c in found.texts},
        read_as,
        found.lines,
        notices,
        found.writes_na,
    )


def _first_rows(source: Source, header_row: int, limits: Limits) -> list[Row]:
    rows: list[Row] = []
    filled = cells = 0
    line = 1
    for start, end in source.spans(0, len(source.data), 1 << 13):
        if end - start > limits.max_columns and source.delimiter != WHITESPACE:
            count = source.data.count(source.delimiter.encode(), start, end)
            check_size(1, count - (1 << 13), limits)
        blank = not source.data[start:end].strip(source.blank)
        for row in () if blank else source.rows(start, end, line):
            if row.cells:
                rows.append(row)
                counts = row.line > header_row and not row.cells[0].startswith("# ")
                filled, cells = filled + counts, cells + counts * row.count
        line += source.data.count(b"\n", start, end)
        check_size(line - _HEAD_ROWS, 1, limits)
        if filled >= _HEAD_ROWS or (filled >= _FEWEST_HEAD_ROWS and cells > _HEAD_CELLS):
            break
    return rows


def _last_rows(source: Source, head: Head) -> tuple[int, list[Row]]:
    """Where the last cell's row ends, and the rows up to there, whose lines are not counted."""
    data, first = source.data, head.data[0]
    end = len(data)
    while not (tail := data[max(0, end - 4096) : end].rstrip(source.blank)):
        end -= 4096
    end = start = source.row_end(max(0, end - 4096) + len(tail) - 1)
    for _ in range(max(2, min(_FOOT_ROWS, _HEAD_CELLS // first.count))):
        start = data.rfind(b"\n", 0, max(0, start - 1)) + 1
    start = first.start if start <= first.start else source.row_end(start - 1)
    return end, source.rows(start, end, 0) if start < end else []


def _header(source: Source, head: Head, notices: list[Notice]) -> tuple[list[str], int]:
    """The names, and the number of cells on their line."""
    if head.header is None:
        return [], Counter(row.count for row in head.data).most_common(1)[0][0]
    names, count = list(head.names), head.header.count - len(head.header.cells) + len(head.names)
    rows = [row for row in head.data if len(row.cells) > 1]
    if (
        count == len(names)
        and all(row.count == count + 1 for row in rows)
        and sum(len(row.cells) > count for row in rows) > len(rows) / 10
        and _are_row_names([row.cells[0] for row in rows], names[0], source)
    ):
        message = (
            "Every row has one more cell than there are names, so the first column was read as "
            "row names, as R writes them. It is called 'column_1'."
        )
        notices.append(Notice(code="row_names", message=message))
        return ["", *names], count + 1
    return names, count


def _are_row_names(cells: list[str], first_name: str, source: Source) -> bool:
    """Rather than a last name that was forgotten, or decimal commas without quotes."""
    if len(set(cells)) < len(cells):
        return False
    if cells == [str(number + 1) for number in range(len(cells))] or len(source.quotes):
        return True
    if may_be_id(first_name):
        return False
    whole = source.delimiter != "," and all(map(str.isdigit, cells))
    return whole or any(map(is_word, cells))


def _body(source: Source, head: Head, names: list[str], count: int, end: int) -> Body:
    header, needed = head.header, len(names) or count
    while needed > 1 and names and hint(names[needed - 1]) == "note":
        needed -= 1
    usual = Counter(row.count for row in head.data).most_common(1)[0][0]
    ends_blank = any(len(row.cells) < count for row in head.data)
    return Body(
        source,
        head.data[0].start,
        end,
        head.data[0].line,
        count,
        needed,
        usual if ends_blank else None,
        source.data[header.start : header.end] if header and any(map(is_word, names)) else b"",
    )


def _text_columns(names: list[str], sample: list[Row], *, named: bool) -> set[int]:
    """Those whose cells are needed as typed, as far as the first rows show."""
    columns = {column for column, name in enumerate(names) if may_be_id(name)}
    if named:
        columns.update([column for column, name in enumerate(names) if not name][:2])
    rows = [row.cells[: len(names)] for row in sample[: max(2, _HEAD_CELLS // len(names))]]
    for column, cells in enumerate(zip_longest(*rows, fillvalue="")):
        if not _MEASUREMENTS.fullmatch("\0".join(cells) + "\0") and any(map(_is_typed, cells)):
            columns.add(column)
    for column, cell in enumerate(sample[0].cells[: len(names)]):
        # Every row of a cohort may be from the region NA.
        if cell in NOT_A_NUMBER and all(
            each in MARKERS or not each for row in sample for each in row.cells[column : column + 1]
        ):
            columns.add(column)
    return columns


def _is_typed(cell: str) -> bool:
    """It is a word, or a code such as 007."""
    if cell.lstrip("-").replace(".", "", 1).replace(",", "", 1).isdigit():
        return bool(CODE.fullmatch(cell))
    return is_word(cell)


def _without_totals(found: Scanned, names: list[str], notices: list[Notice], noun: str) -> Scanned:
    labels = [text for column, text in found.texts.items() if names[column] or not column]
    if not (totals := total_rows(found.numbers, labels)):
        return found
    places = listed([f"{noun} {line}" for line in found.lines[totals].tolist()], quote=False)
    message = f"Not read as data, being sums or means of other rows: {places}."
    notices.append(Notice(code="rows_skipped", message=message))
    kept = np.delete(np.arange(len(found.lines)), totals)
    texts = {column: text.take(kept) for column, text in found.texts.items()}
    return replace(found, numbers=found.numbers[kept], texts=texts, lines=found.lines[kept])


def _filled_columns(names: list[str], found: Scanned, *, named: bool) -> list[int]:
    """All but those with neither a name nor a cell. Without names, places have to stay."""
    kept = [
        column
        for column, name in enumerate(names)
        if name
        or (column in found.texts and any(found.texts[column].labels))
        or not np.isnan(found.numbers[0, column])
        or not np.isnan(found.numbers[:, column]).all()
    ]
    if not kept:
        raise no_rows()
    return kept if named else list(range(kept[-1] + 1))


def _skip_notices(head: Head, foot: list[Row], inside: list[int], noun: str) -> list[Notice]:
    def shown(rows: list[Row]) -> str:
        return listed([" ".join(filter(None, row.cells[:12])) for row in rows], 4)

    parts = []
    if head.titles:
        parts.append(f"above the table, {shown(head.titles)}")
    if head.units:
        parts.append(f"below the names, {shown(head.units)}")
    if inside:
        places = listed([str(line) for line in inside], quote=False)
        parts.append(f"comments or repeated names in {counted(len(inside), noun)} ({places})")
    if foot := [row for row in foot if not row.cells[0].startswith("```")]:
        parts.append(f"below the table, {shown(foot)}")
    if not parts:
        return []
    return [Notice(code="rows_skipped", message=f"Not read as data: {'; '.join(parts)}.")]
