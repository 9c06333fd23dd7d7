"""Which of a file's first rows are titles, names, units or data."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from service.errors import Invalid
from service.tables.cells import Row
from service.tables.names import hint
from service.tables.numbers import MARKERS, is_word, nearly_number, parse
from service.tables.size import no_rows

_COLUMNS_SEEN = 60
_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[%‰°µμ²³].*|[a-z]{1,5} ?/ ?\w{1,5}(?:/\w+)?|units?|pp[mbt]|psu|deg ?\w*|"
    r"[kcdmnu]?(?:m|g|l|s|mol|v|w|j|pa|hz)(?:\^?-?[123])?(?: \w{1,3}\^?-[123])*|mmhg|bpm|"
    r"y|yrs?|years?|months?|weeks?|d|days?|h|hrs?|hours?|min|sec|a\.?u\.?|eur|usd|[$€£]",
    re.IGNORECASE,
)
_RULE = re.compile(r":?-+:?|\d+[snd]")
"""Markdown's line under the names, dashes for no unit, and the USGS's column formats."""
_DIGITS = re.compile(r"\d+")


@dataclass(frozen=True)
class Head:
    header: Row | None
    names: list[str]
    titles: list[Row]
    """Rows above the names."""
    units: list[Row]
    """Rows between the names and the data."""
    data: list[Row]
    """The first rows of data."""


def is_comment(row: Row, width: int) -> bool:
    """`#N/A` and a label such as `#12` start rows of data."""
    first = row.cells[0] if row.cells else ""
    if not first.startswith(("#", "```")) or first in MARKERS:
        return False
    return first[1:2] in " #" or row.count != width or len(row.cells) == 1


def find_head(rows: list[Row], header_row: int | None) -> Head:
    rows = [row for row in rows if row.cells]
    width = next((row.count for row in reversed(rows) if row.cells[0][:1] not in ("#", "`")), 0)
    plain = [row for row in rows if not is_comment(row, width or row.count)]
    if rows and rows[0].line == 1 and rows[0].cells[0].lower().startswith("sep="):
        plain = plain[1:]
    if header_row:
        header = next((row for row in rows if row.line == header_row), None)
        if header is None:
            detail = f"`header_row` is {header_row}, but the file has no names on that line."
            raise Invalid("invalid_header_row", detail)
        plain = [row for row in plain if row.line > header_row]
    if not plain:
        raise no_rows()
    shape = _Shape(_after_settings(plain) if header_row is None else plain)
    if header_row is None:
        comments = [row for row in rows if row.line < plain[0].line]
        header, start = shape.find_header(comments, width)
        first_line = header.line + 1 if header else start.line
    elif header_row == 0:
        header = None
        first_line = next((row for row in plain if row.count == width), plain[0]).line
    else:
        first_line = header_row + 1
    data = [row for row in plain if row.line >= first_line]
    units = shape.unit_rows(data) if header else []
    titles = [row for row in plain if row.line < first_line and row is not header]
    if len(data) == len(units):
        raise no_rows()
    names = _names(header, width) if header else []
    if header and titles and titles[-1].end == header.start:
        names = _with_groups(names, titles[-1].cells)
    return Head(header, names, titles, units, data[len(units) :])


def _after_settings(rows: list[Row]) -> list[Row]:
    """Lines such as `Runs,3` above the names look like data."""
    for place, (before, row) in enumerate(pairwise(rows[:-1]), 1):
        if len(before.cells) > 2 or not is_word(before.cells[0]):
            break
        colons_end = before.cells[0].endswith(":") and not row.cells[0].endswith(":")
        apart = before.end < row.start or colons_end
        wider = len(row.cells) > len(rows[0].cells) + 1
        names = len(row.cells) > 1 and all(map(is_word, row.cells))
        numbers_follow = any(map(nearly_number, rows[place + 1].cells[:_COLUMNS_SEEN]))
        if names and numbers_follow and (wider or (apart and place < len(rows) - place)):
            return rows[place:]
    return rows


def _names(row: Row, width: int) -> list[str]:
    """NumPy, FreeSurfer and many instruments write the names as a comment."""
    first, *others = row.cells
    if first == "#" and row.count > width:
        return others[1:] if others[:1] == ["ColHeaders"] else others
    marked = first.startswith("# ") and not first.startswith("# of ")
    return [first[2:] if marked else first, *others]


def _with_groups(names: list[str], above: list[str]) -> list[str]:
    """A row of group names completes the names that are blank or repeated."""
    if len(above) - above.count("") < 2:
        return names
    above = above + [""] * (len(names) - len(above))
    groups = accumulate(above, _carried)
    counts = Counter(names)
    return [
        f"{group} {name}" if name and counts[name] > 1 else name or cell
        for name, cell, group in zip(names, above, groups, strict=False)
    ]


def _carried(last: str, cell: str) -> str:
    return cell or last


class _Shape:
    """Which columns hold anything, and which hold numbers, going by the later rows."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        self.later = rows[len(rows) // 2 :][-20:]
        width = max(len(row.cells) for row in self.later)
        half = _COLUMNS_SEEN // 2
        self.seen = sorted({*range(min(width, half)), *range(max(0, width - half), width)})
        self.used, self.numeric = [], []
        for column in self.seen:
            cells = [cell for row in self.later for cell in row.cells[column : column + 1] if cell]
            if len(cells) >= len(self.later) / 2:
                self.used.append(column)
            others = [cell for cell in cells if not nearly_number(cell)]
            if len(cells) - len(others) >= max(1, sum(map(is_word, others))):
                self.numeric.append(column)

    def _cells(self, row: Row, columns: Sequence[int]) -> list[str]:
        return [row.cells[column] for column in columns if column < len(row.cells)]

    def _is_full(self, row: Row) -> bool:
        filled = len(row.cells) - row.cells.count("")
        unnamed_index = len(row.cells) == len(self.used) == 2 and not row.cells[0]
        return filled > len(self.used) / 2 or unnamed_index

    def _is_data(self, row: Row) -> bool:
        cells = self._cells(row, self.numeric)
        setting = len(row.cells) == 2 < len(self.used) and is_word(row.cells[0])
        mostly_numbers = sum(map(nearly_number, cells)) > sum(map(is_word, cells))
        return self._is_full(row) and mostly_numbers and not setting

    def find_header(self, comments: list[Row], width: int) -> tuple[Row | None, Row]:
        """The row of names, if there is one, and the first row of data if there is not."""
        rows = self.rows
        start = next(filter(self._is_data, rows), None)
        if start is None:
            return next(filter(self._is_full, rows), rows[0]), rows[0]
        above = [row for row in rows if row.line < start.line]
        if header := self._best_names(above, start):
            return header, start
        if comments:
            names = _names(comments[-1], width)
            fits = len(names) == len(start.cells) and not any(map(nearly_number, names))
            if fits and not any(map(is_word, self._cells(start, self.numeric))):
                return comments[-1], start
        if self._are_numeric_names(start):
            return start, start
        last = above[-1] if above else start
        if last.end == start.start and len(last.cells) > 1 and all(map(is_word, last.cells)):
            return last, start  # Too few names: the rows will be refused as ragged.
        # A sparse row above the first full one is data all the same.
        sparse = (row for row in above if not any(map(is_word, self._cells(row, self.numeric))))
        return None, next((row for row in sparse if any(map(nearly_number, row.cells))), start)

    def _best_names(self, rows: list[Row], start: Row) -> Row | None:
        """The row with the most distinct words over the number columns; of equals, the first."""
        best, most = None, (0, False, 0)
        for before, row in zip([None, *rows], rows, strict=False):
            words = len(set(filter(is_word, self._cells(row, self.numeric))))
            # R writes no name above its row names.
            short = row.count == start.count - 1 and row.end == start.start
            if not (words and self._is_full(row)) and not (short and start.cells[0] == "1"):
                continue
            apart = before and (before.end < row.start or before.cells[0].endswith(":"))
            if best and not apart and self._are_units(row):
                continue
            score = (words, len(row.cells) <= start.count, len(row.cells) - row.cells.count(""))
            if score > most or (score == most and apart):
                best, most = row, score
        return best

    def _are_numeric_names(self, row: Row) -> bool:
        """Wavelengths, years or pandas' 0, 1, 2, rather than a first row of data."""
        below = [each for each in self.rows if each.line > row.line][:20]
        if not below:
            return any(map(is_word, row.cells))
        cells = self._cells(row, self.numeric)
        if any(map(is_word, cells)) or row.count == below[0].count - 1:
            return True
        odd_labels = [
            cell
            for column, cell in enumerate(row.cells[:_COLUMNS_SEEN])
            if is_word(cell)
            and _form(cell) not in {_form(x) for each in below for x in self._cells(each, [column])}
        ]
        if any(map(hint, odd_labels)) or (odd_labels and self._stands_apart(row, below)):
            return True
        if not self._is_series(row):
            return False
        if not row.cells[0] and all(each.cells[0] for each in below):
            return True
        whole = all(map(str.isdigit, cells))
        unlike = whole and not any(
            all(map(str.isdigit, self._cells(each, self.numeric))) for each in below
        )
        only_series = not any(map(self._is_series, below))
        if len(cells) > 1 and row.cells == list(map(str, range(len(row.cells)))):
            return unlike or len(cells) > 3
        if odd_labels:
            return len(cells) > 1 and (unlike or (only_series and len(cells) > 2))
        return len(cells) >= 8 and (unlike or only_series)

    def _stands_apart(self, row: Row, below: list[Row]) -> bool:
        """Each of its numbers is far outside the range of those below."""
        for column in self.numeric:
            first, *others = (
                _value(x) for each in [row, *below] for x in self._cells(each, [column]) or [""]
            )
            known = [value for value in others if value is not None]
            if first is None or len(known) < 2:
                return False
            if max(min(known) - first, first - max(known)) <= 3 * (max(known) - min(known)):
                return False
        return len(self.numeric) > 1

    def _is_series(self, row: Row) -> bool:
        cells = filter(None, self._cells(row, self.numeric))
        values = [_value(cell) or 0 for cell in cells]
        return values in (sorted(set(values)), sorted(set(values), reverse=True))

    def _are_units(self, row: Row) -> bool:
        cells = [cell for cell in self._cells(row, self.numeric) if cell and cell not in MARKERS]
        units = [cell for cell in cells if len(cell) < 30 and _UNIT.fullmatch(cell)]
        # A lone letter, such as y, is as often a name.
        sure = len(units) == len(cells) or any(len(x) > 1 or not x.isalpha() for x in units)
        return sure and len(units) >= max(1, len(cells) / 3) and not any(map(nearly_number, cells))

    def unit_rows(self, data: list[Row]) -> list[Row]:
        if len(data) < 2:
            return []
        first, second = data[:2]
        if second.cells[0].startswith('{"ImportId"'):
            return data[:2]  # Qualtrics repeats each question, and then its own key for it.
        if len(first.cells) > 1 and all(map(_RULE.fullmatch, filter(None, first.cells))):
            return [first]
        if not self._are_units(first):
            return []
        # A data logger says next how it sampled each column.
        return (
            data[:2]
            if all(not x or is_word(x) for x in second.cells) and not second.cells[0]
            else [first]
        )


def _value(cell: str) -> float | None:
    value = parse(cell)
    return parse(cell, ",") if value is None else value


def _form(label: str) -> str:
    return _DIGITS.sub("0", label)
