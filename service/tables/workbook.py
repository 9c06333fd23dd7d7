"""A table from a sheet of an xlsx, xls or ods workbook.

The sheet is written out as tab-separated text, so that titles, units, totals and numbers typed
as text are handled as in any other file.
"""

import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from python_calamine import CalamineSheet, CalamineWorkbook, PasswordError, SheetVisibleEnum

from service.errors import ClearfitError, Invalid, TooLarge
from service.schemas.base import Notice
from service.schemas.tables import ReadAs, ReadOptions
from service.settings import Limits
from service.tables.cells import Source
from service.tables.columns import Draft
from service.tables.delimited import from_source, from_text
from service.tables.lookup import Index
from service.tables.numbers import choose_decimal, nearly_number
from service.tables.size import check_size, check_unpacked, damaged, no_rows
from service.tables.values import cell_text
from service.tables.wording import listed, quoted

ZIP, OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"

_MEMBERS = {"xl/workbook.xml": "xlsx", "xl/workbook.bin": "xlsb", "content.xml": "ods"}
_BREAKS = re.compile(r"[\t\n\r\0]|_x000D_")
_ROWS_SEEN = 200


def from_workbook(data: bytes, options: ReadOptions, limits: Limits) -> Draft:
    kind = "xls" if data.startswith(OLE) else _zipped_kind(data, limits)
    notices: list[Notice] = []
    with _refusing_damage(), CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
        read_as = ReadAs(format=kind, sheets=book.sheet_names)
        load = partial(book.get_sheet_by_name, load_merged_cells=kind != "ods")
        if options.sheet is None:
            name, sheet = _first_table(book, load, limits, notices)
        else:
            name = _named(book.sheet_names, options.sheet, notices)
            sheet = load(name)
        check_size(sheet.height, sheet.width, limits)
        rows: list[list[Any]] = sheet.to_python()
        top, left = sheet.start or (0, 0)
        merged = [] if kind == "ods" else sheet.merged_cell_ranges
        del sheet
    read_as.sheet = name
    if not rows:
        raise Invalid("empty_table", f"Sheet {quoted(name)} is empty. Choose another by `sheet`.")
    for (first, column), (last, last_column) in merged:
        # A label that is merged down its rows holds for each of them.
        if column == last_column and first >= top and 0 <= column - left < len(rows[0]):
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    if _is_unsplit(rows):
        check_unpacked(sum(len(cell_text(row[0])) for row in rows), limits)
        lines = "\n" * top + "".join(f"{row[0]}\n" for row in rows)
        draft = from_text(lines.encode(), options, limits)
        draft.read_as = draft.read_as.model_copy(update=read_as.model_dump(exclude_none=True))
        draft.notices[:0] = notices
        return draft
    rows = [row if row.count("") < len(row) else [] for row in rows]
    typed = {cell: None for row in rows for cell in row if type(cell) is str}
    decimal = options.decimal or choose_decimal(typed) or "."
    text = b"\n" * top + b"".join(_lines(rows, decimal, limits))
    del rows
    options = options.model_copy(update={"decimal": decimal})
    draft = from_source(Source(text, "\t", quoting=False), read_as, options, limits)
    draft.notices[:0] = notices
    return draft


def _is_unsplit(rows: list[list[Any]]) -> bool:
    """Excel opens a CSV file from another locale with each line in one cell."""
    if len(rows[0]) > 1 or len(rows) < 2:
        return False
    cells = [cell_text(row[0]) for row in rows if row[0] != ""]
    return any(all(mark in cell for cell in cells) for mark in ";,") and not nearly_number(
        cells[-1]
    )


def _zipped_kind(data: bytes, limits: Limits) -> str:
    """The format, once the members have been seen to unpack to no more than they state."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_unpacked(sum(member.file_size for member in archive.infolist()), limits)
            kinds = [_MEMBERS[name] for name in archive.namelist() if name in _MEMBERS]
            if not kinds:
                raise Invalid(
                    "unsupported_format",
                    "The file is a zip archive, but no workbook. Send the table that is in it.",
                )
            if archive.testzip() is None:
                return kinds[0]
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, ValueError):
        pass
    raise damaged("workbook")


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except ClearfitError:
        raise
    except PasswordError:
        detail = "The workbook is protected by a password. Save a copy without one."
        raise Invalid("unsupported_format", detail) from None
    except BaseException as error:
        # A panic in the Rust reader is no Exception, and its class cannot be imported.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        if "limit exceeded" in str(error):
            detail = "The sheet spans more than the limit of 100,000,000 cells. Delete any stray "
            raise TooLarge("too_many_cells", detail + "cell far from the table.") from None
        raise damaged("workbook") from None


def _named(names: list[str], wanted: str, notices: list[Notice]) -> str:
    place = Index(names).find(wanted)
    if place is None and wanted in map(str, range(1, len(names) + 1)):
        place = int(wanted) - 1
    if place is not None:
        return names[place]
    message = f"`sheet` is {quoted(wanted)}, but the workbook has only {listed(names, 30)}."
    if len(names) != 1:
        raise Invalid("unknown_sheet", message)
    # The option may be meant for the request's other table.
    notices.append(Notice(code="unused_sheet", message=message))
    return names[0]


def _first_table(
    book: CalamineWorkbook,
    load: Callable[[str], CalamineSheet],
    limits: Limits,
    notices: list[Notice],
) -> tuple[str, CalamineSheet]:
    """The visible sheet that first has rows of numbers, as a cover or a codebook does not."""
    shown = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    ranks: dict[str, int] = {}
    best, chosen = "", None
    for name in shown:
        sheet = load(name)
        ranks[name] = _rank(sheet, limits)
        if ranks[name] > ranks.get(best, 0):
            best, chosen = name, sheet
        if 3 in ranks.values() and sum(map(bool, ranks.values())) > 1:
            break
    if chosen is None:
        raise no_rows()
    if others := [name for name in shown if name != best and ranks.get(name, 1)]:
        message = f"Sheet {quoted(best)} was read, and not {listed(others)}. `sheet` chooses."
        notices.append(Notice(code="other_sheets", message=message))
    return best, chosen


def _rank(sheet: CalamineSheet, limits: Limits) -> int:
    """0 if it is empty, 1 for notes, 2 for a table of words, 3 for a table with numbers."""
    check_size(1, sheet.width, limits)
    rows = sheet.to_python(nrows=_ROWS_SEEN) if sheet.height else []
    full = [row for row in rows if len(row) - row.count("") > 1]
    with_numbers = sum(any(type(cell) in (int, float) for cell in row) for row in full)
    if len(full) < 2:
        return int(bool(rows))
    return 3 if with_numbers >= len(full) / 2 else 2


def _lines(rows: list[list[Any]], decimal: str, limits: Limits) -> Iterator[bytes]:
    size = 0
    for row in rows:
        cells = [
            repr(cell).removesuffix(".0").replace(".", decimal)
            if type(cell) is float
            else _BREAKS.sub(" ", cell_text(cell))
            for cell in row
        ]
        line = ("\t".join(cells) + "\n").encode()
        size += len(line)
        check_unpacked(size, limits)
        yield line
