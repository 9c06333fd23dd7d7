"""What each column holds: the one step from the cells of any format to a table."""

import re
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from service.schemas.base import Notice
from service.schemas.tables import ColumnType, ReadAs
from service.tables.dates import are_dates
from service.tables.labels import merge_case, na_is_missing
from service.tables.names import are_tidy, hint, hinted, tidy
from service.tables.numbers import ALWAYS_MISSING, NOT_A_NUMBER, nearly_number, parse, without_unit
from service.tables.table import Floats, Table, Text
from service.tables.wording import listed, quoted

FEWEST_GROUPS = 10
"""An ID with fewer values makes no groups, and a site with fewer is a category."""

_MOST_LABELS = 100
_SAMPLE = 200
CODE = re.compile(r"0\d{2,}|\d{16,}")
_SERIAL = re.compile(r"(\D+)\d{2,}")


@dataclass
class Draft:
    """Cells as a format gives them. Settling changes it in place."""

    names: list[str]
    numbers: Floats
    texts: dict[int, Text]
    """The columns that hold anything but plain numbers and blanks, or that may be IDs."""
    read_as: ReadAs
    lines: NDArray[np.int32] | None = None
    notices: list[Notice] = field(default_factory=list)
    writes_na: bool = False
    """The file writes `NA` for a missing number."""
    settled: frozenset[int] = frozenset()


def may_be_id(name: str) -> bool:
    return hint(name) in ("id", "unit")


def settle(draft: Draft) -> Table:
    types: list[ColumnType] = ["number"] * len(draft.names)
    first_word = {}
    for column in draft.texts:
        _read_numbers(draft, column)
    for column in sorted({*draft.texts, *hinted(draft.names)}):
        if column in draft.texts:
            types[column], row = _text_type(draft, column)
            if row is not None:
                first_word[column] = row
        else:
            values = draft.numbers[:, column]
            types[column] = _number_type(draft.names[column], column, values, None)
    if draft.names[:2] == ["column_1", "X"] and 1 not in first_word:
        # R reads its own row names back as a column X.
        types[1] = _number_type("row", 1, draft.numbers[:, 1], None)
    draft.numbers.setflags(write=False)
    return Table(
        draft.names,
        types,
        draft.numbers,
        draft.texts,
        first_word,
        draft.lines,
        draft.read_as,
        list({notice.message: notice for notice in draft.notices}.values()),
        draft.settled,
    )


def _read_numbers(draft: Draft, column: int) -> None:
    """Tidy the labels, and read the numbers among them that are not plainly written."""
    text, decimal = draft.texts[column], draft.read_as.decimal or "."
    if not are_tidy(text.labels) or not ALWAYS_MISSING.isdisjoint(text.labels):
        labels = [None if label in ALWAYS_MISSING else label for label in map(tidy, text.labels)]
        text = draft.texts[column] = text.renamed(labels)
    values = draft.numbers[:, column]
    unread = np.isnan(values)
    if not (unread & (text.codes >= 0)).any():
        return
    if not text.labels[0][0].isalpha() and _has_other_mark(draft, text, decimal):
        decimal = "," if decimal == "." else "."
        unread[:] = True
        message = f"{quoted(draft.names[column])} alone was read with the decimal mark {decimal!r}."
        draft.notices.append(Notice(code="mixed_decimals", message=message))
    parsed = [None if label[0].isalpha() else parse(label, decimal) for label in text.labels]
    if parsed.count(None) < len(parsed):
        np.copyto(values, text.spread(parsed, None, float), where=unread)
    elif unread.all() and (found := without_unit(text.labels, decimal)):
        values[:] = text.spread(found[0], None, float)
        message = f"{quoted(draft.names[column])} was read as numbers in {quoted(found[1])}."
        draft.notices.append(Notice(code="unit_removed", message=message))
    else:
        return
    draft.writes_na |= "NA" in text.labels and not any(
        label[0].isalpha() and label != "NA" for label in text.labels
    )


def _has_other_mark(draft: Draft, text: Text, decimal: str) -> bool:
    """Every cell is a number with the other mark, as in a column that was pasted in."""
    if draft.read_as.delimiter == "," and decimal == ".":
        return False  # "1,3" is as likely two answers to one question.
    labels = [label for label in text.labels if label not in NOT_A_NUMBER]
    other = "," if decimal == "." else "."
    return all(parse(label, other) is not None for label in labels) and any(
        parse(label, decimal) is None for label in labels
    )


def _text_type(draft: Draft, column: int) -> tuple[ColumnType, int | None]:
    """The type of a column that has text, and its first row that is not a number."""
    name, values, text = draft.names[column], draft.numbers[:, column], draft.texts[column]
    unread = np.isnan(values)
    if NOT_A_NUMBER.isdisjoint(text.labels):
        marked = text
    else:
        marked = text.renamed([None if label in NOT_A_NUMBER else label for label in text.labels])
    words = unread & (marked.codes >= 0)
    n_words = int(np.count_nonzero(words))
    if not n_words:
        found = _number_type(name, column, values, marked)
        if found != "number":
            draft.texts[column] = marked
        elif marked.labels and not may_be_id(name) and not any(map(CODE.fullmatch, text.labels)):
            del draft.texts[column]  # So that 1 and 1.0 are one label, as in a clean file.
        return found, None
    if not may_be_id(name) and _mostly_numbers(values, marked, words, n_words):
        found = "number"
    else:
        found = _label_type(name, marked)
    if found == "category":
        if marked is not text and na_is_missing(text.labels, draft.writes_na):
            text = marked
        marked, merged = merge_case(text)
        if merged:
            message = f"In {quoted(name)}, letter case was ignored for {listed(merged)}."
            draft.notices.append(Notice(code="labels_merged", message=message))
    draft.texts[column] = marked
    return found, int(words.argmax())


def _mostly_numbers(values: Floats, text: Text, words: NDArray[np.bool_], n_words: int) -> bool:
    """It is a column of numbers with stray words, rather than of labels."""
    if all(label[0].isalpha() for label in text.labels):
        return False
    numbers = values[~np.isnan(values)]
    if len(numbers) >= n_words or (numbers % 1).any():
        return True
    strays = text.take(words).labels
    if len(np.unique(numbers)) > len(strays):
        return True
    # Labels such as `<30` and `>=30` name bands; many such cells are measurements.
    nearly = sum(map(nearly_number, strays[:_SAMPLE]))
    return nearly > 0.8 * len(strays[:_SAMPLE]) and (nearly > 2 or len(numbers) > 0)


def _number_type(name: str, column: int, values: Floats, text: Text | None) -> ColumnType:
    named = hint(name)
    if named == "unnamed" and column and text is None and len(values) > 1:
        first, second = values[:2].tolist()
        if abs(second - first - 1) > 0:
            return "number"  # It does not count rows, which is all that it could be.
    values = values[~np.isnan(values)]
    if not len(values):
        return "number"
    # R and pandas leave their row names unnamed. R tells copies of row 17 apart as 17.1.
    is_index = column == 0 and (name != "column_1" or text is not None)
    if named == "unnamed" and is_index and np.mean(values % 1 == 0) > 0.5:
        return "id"
    if (values != np.floor(values)).any():
        return "id" if named == "id" and text and len(name) > 2 else "number"
    if named == "id":
        return "id"
    if named == "date":
        return "date"
    distinct = len(text.labels) if text else len(np.unique(values))
    unique = distinct == len(values) > 2
    coded = text is not None and any(map(CODE.fullmatch, text.labels))
    if (named == "unit" or coded) and (unique or distinct >= FEWEST_GROUPS):
        return "id"
    if named == "row" and (unique or "level" in name):
        # NO is also a gas and an index a measurement, so these have to count upwards.
        counts = name.lower() not in ("no", "index") or values.max() < 2 * len(values)
        return "id" if counts or (np.diff(values) > 0).all() else "number"
    if named == "unnamed" and unique:
        return "id" if (np.diff(values) == 1).all() and values[0] <= 1 else "number"
    return "number"


def _label_type(name: str, text: Text) -> ColumnType:
    named, labels = hint(name), text.labels
    if named == "id":
        return "id"
    if are_dates(labels):
        return "date"
    if named in ("note", "date"):
        return "text"
    present = int(np.count_nonzero(text.codes >= 0))
    unique = len(labels) == present > max(2, len(text.codes) / 2)
    unique = unique and (present > _SAMPLE or len(set(map(str.lower, labels))) == present)
    many = len(labels) >= FEWEST_GROUPS
    if named == "unit" and (unique or many):
        return "id"
    sample = labels[:_SAMPLE]
    if unique:
        prose = sum(label.count(" ") for label in sample) >= 2 * len(sample)
        return "text" if prose else "id"
    if many and present <= 20 * len(labels):
        stems = {match and match[1] for match in map(_SERIAL.fullmatch, sample)}
        if len(stems) == 1 and None not in stems:
            return "id"
    if len(labels) > _MOST_LABELS or (many and len(labels) > present / 2):
        return "text"
    return "category"
