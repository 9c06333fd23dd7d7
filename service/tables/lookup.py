"""Finding columns and labels by the names that a request gives."""

import re
from collections.abc import Sequence
from fnmatch import translate
from functools import cached_property, lru_cache

from service.errors import Invalid, did_you_mean
from service.tables.names import fold
from service.tables.numbers import parse
from service.tables.table import Table
from service.tables.wording import listed, quoted

_MOST_COMPARED = 5000
_MOST_SHARED = 1000
_LONGEST_GLOB = 500


class Index:
    """Finds a name as written, or else in spite of case and spacing if only one could be meant."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.exact = {name: place for place, name in enumerate(names)}

    @cached_property
    def _loose(self) -> dict[str | float, int | None]:
        places: dict[str | float, int | None] = {}
        for place, name in enumerate(self.names):
            key = self._key(name)
            places[key] = None if key in places else place
        return places

    def _key(self, name: str) -> str | float:
        return fold(name).replace("_", " ")

    def find(self, name: str) -> int | None:
        place = self.exact.get(name)
        return self._loose.get(self._key(name)) if place is None else place

    def find_each(self, names: Sequence[str]) -> list[int | None]:
        places = list(map(self.exact.get, names))
        return list(map(self.find, names)) if None in places else places

    def matching(self, pattern: str) -> list[int]:
        """The names that a glob matches, in any letter case if it matches none as written."""
        if len(pattern) >= _LONGEST_GLOB or not any(mark in pattern for mark in "*?["):
            return []
        # Brackets hold units as often as they hold a set of characters.
        for glob in (pattern, pattern.replace("[", "[[]")):
            for flags in (0, re.IGNORECASE):
                match = re.compile(translate(glob.strip()), flags).match
                if found := [place for place, name in enumerate(self.names) if match(name)]:
                    return found
        return []

    def suggestion(self, name: str) -> str:
        """The nearest name, among those that start or end alike if there are very many."""
        names = self.names
        if len(names) > _MOST_COMPARED:
            names = [each for each in names if each[:5] == name[:5] or each[-3:] == name[-3:]]
        return did_you_mean(name, names[:_MOST_COMPARED])


class LabelIndex(Index):
    """Also finds the label `1` from `1.0`."""

    def _key(self, name: str) -> str | float:
        number = parse(name)
        return fold(name) if number is None or abs(number) >= 2**53 else number


_shared_index = lru_cache(64)(Index)
"""A portal sends the same columns with every row."""


def index(table: Table) -> Index:
    build = _shared_index if len(table.names) <= _MOST_SHARED else Index
    return table.fact("index", lambda: build(tuple(table.names)))


def find_column(table: Table, name: str, field: str) -> int:
    column = index(table).find(name)
    if column is None:
        raise unknown_column(table, name, field)
    return column


def matching(table: Table, pattern: str) -> list[int]:
    return table.fact(("glob", pattern), lambda: index(table).matching(pattern))


def find_columns(
    table: Table, patterns: Sequence[str] | None, field: str
) -> tuple[list[int], list[int]]:
    """The columns that are named, in that order, and the others that globs match."""
    named: dict[int, None] = {}
    matched: set[int] = set()
    find = index(table).find
    for pattern in dict.fromkeys(patterns or ()):
        if (column := find(pattern)) is not None:
            named[column] = None
        elif found := matching(table, pattern):
            matched.update(found)
        else:
            raise unknown_column(table, pattern, field)
    return list(named), sorted(matched.difference(named))


def unknown_column(table: Table, name: str, field: str) -> Invalid:
    advice = index(table).suggestion(name) or f" The columns are {listed(table.names)}."
    if "," in name and all(index(table).find(part) is not None for part in name.split(",")):
        advice = " Give several names as a list, or repeat the form field."
    detail = f"`{field}` names {quoted(name)}, which matches no column.{advice}{sheet_hint(table)}"
    return Invalid("unknown_column", detail)


def sheet_hint(table: Table) -> str:
    sheet, sheets = table.read_as.sheet, table.read_as.sheets or []
    if sheet is None or len(sheets) < 2:
        return ""
    return f" Sheet {quoted(sheet)} was read; `sheet` chooses among {listed(sheets)}."
