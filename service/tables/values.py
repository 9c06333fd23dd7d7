"""Tables whose cells are Python values, as JSON gives them."""

import math
from collections.abc import Iterable, Sequence
from datetime import date, time, timedelta
from functools import reduce
from itertools import chain
from operator import iadd
from typing import Any, Literal

import numpy as np

from service.errors import Invalid
from service.schemas.tables import ReadAs, ReadOptions, is_columns, is_rows
from service.settings import Limits
from service.tables.columns import Draft, may_be_id
from service.tables.names import column_names, hinted
from service.tables.numbers import choose_decimal, spell
from service.tables.size import check_size, no_rows
from service.tables.table import Floats, Text
from service.tables.wording import quoted

Order = Literal["C", "F"]
"""As in NumPy: row after row, or column after column."""

_PLAIN = {float, int, type(None)}
EXACT = 2**53


def cell_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return spell(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, int | timedelta):
        return str(value)
    if value is None:
        return ""
    raise TypeError(value)


def from_json(value: Any, options: ReadOptions, limits: Limits) -> Draft:
    """From a list of row objects or an object of columns."""
    if is_rows(value):
        header = list(value[0]) if value else []
        alike = all(list(row) == header for row in value)
        if not alike:
            header = list(dict.fromkeys(chain.from_iterable(value)))
        check_size(len(value), len(header), limits)
        rows = map(dict.values, value) if alike else (map(row.get, header) for row in value)
        return from_lists(header, rows, "C", options)
    if not is_columns(value):
        detail = "A JSON table is a list of row objects, or an object whose values are lists."
        raise Invalid("not_a_table", detail)
    header, lengths = list(value), list(map(len, value.values()))
    if len(set(lengths)) > 1:
        place = next(place for place, length in enumerate(lengths) if length != lengths[0])
        raise Invalid(
            "ragged_columns",
            f"Column {quoted(header[place])} has {lengths[place]} values, but {quoted(header[0])} "
            f"has {lengths[0]}. Write null for a missing value.",
        )
    check_size(lengths[0] if lengths else 0, len(header), limits)
    return from_lists(header, value.values(), "F", options)


def from_lists(
    header: list[str], lists: Iterable[Iterable[Any]], order: Order, options: ReadOptions
) -> Draft:
    """From rows or from columns, all of one length."""
    cells: list[Any] = reduce(iadd, lists, [])
    if not cells:
        raise no_rows()
    names = column_names(header)
    width, n_rows = len(names), len(cells) // len(names)

    def column(place: int) -> slice:
        if order == "C":
            return slice(place, None, width)
        return slice(place * n_rows, (place + 1) * n_rows)

    worded = {place for place in hinted(names) if may_be_id(names[place])}
    if not _are_plain(cells):
        worded.update(place for place in range(width) if not _are_plain(cells[column(place)]))
    texts = {}
    plain = cells.copy() if worded else cells
    strings: list[str] = []
    for place in sorted(worded):
        typed = cells[column(place)]
        texts[place] = _text(names[place], typed)
        plain[column(place)] = [cell if type(cell) in _PLAIN else None for cell in typed]
        strings += {cell: None for cell in typed if type(cell) is str}
    numbers = np.ascontiguousarray(_floats(plain).reshape((n_rows, width), order=order))
    small = np.abs(numbers) < EXACT
    if np.count_nonzero(small) < len(cells):
        for place in np.flatnonzero(~small.all(axis=0)).tolist():
            _check_finite(names[place], cells[column(place)], numbers[:, place])
            if (np.abs(numbers[:, place]) >= EXACT).any():
                texts[place] = _text(names[place], cells[column(place)])
    decimal = (options.decimal or choose_decimal(strings)) if strings else None
    return Draft(names, numbers, texts, ReadAs(format="json", decimal=decimal))


def _are_plain(cells: list[Any]) -> bool:
    return _PLAIN.issuperset(map(type, cells))


def _check_finite(name: str, cells: Sequence[Any], values: Floats) -> None:
    for row in np.flatnonzero(~np.isfinite(values)).tolist():
        if type(cells[row]) in (float, int):
            found = "NaN" if np.isnan(values[row]) else "too large, or infinite"
            raise Invalid(
                "invalid_json",
                f"Row {row + 1} of {quoted(name)} is {found}, which JSON does not allow. Write "
                "null for a missing value.",
            )


def _floats(cells: list[Any]) -> Floats:
    try:
        return np.fromiter(cells, float, len(cells))
    except OverflowError:
        return _floats([math.inf if cell and abs(cell) > 1e308 else cell for cell in cells])


def _text(name: str, cells: Sequence[Any]) -> Text:
    try:
        return Text.of(map(cell_text, cells))
    except (TypeError, ValueError):
        raise Invalid(
            "not_a_table",
            f"Column {quoted(name)} holds a list or an object. A cell is a number, a string, "
            "true, false or null.",
        ) from None
