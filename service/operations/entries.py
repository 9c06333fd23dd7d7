"""Arrays as the entries of a result."""

from collections.abc import Iterable
from itertools import repeat
from typing import Any

import numpy as np

from service.errors import Invalid
from service.settings import Limits
from service.stats.arrays import Floats
from service.tables.selection import Selection


def entries(**columns: Any) -> list[Any]:
    """A dict for each place in the columns, which are lists, or arrays that are read row by row."""
    keys = list(columns)
    values = [c.ravel().tolist() if isinstance(c, np.ndarray) else c for c in columns.values()]
    return list(map(dict, map(zip, repeat(keys), zip(*values, strict=True))))


def merged(*parts: Iterable[dict[str, Any]]) -> list[Any]:
    """The entries at each place, as one."""
    return [{k: v for part in row for k, v in part.items()} for row in zip(*parts, strict=True)]


def each_repeated(values: list[Any], times: int) -> list[Any]:
    return values if times == 1 else [value for value in values for _ in range(times)]


def row_entries(
    selection: Selection, outputs: list[str], rows: Any = slice(None), **columns: Any
) -> list[Any]:
    """An entry for each row and output, from (rows, outputs) columns."""
    positions = selection.positions[rows].tolist()
    ids = [None] * len(positions) if selection.ids is None else selection.ids[rows].tolist()
    return entries(
        row=each_repeated(positions, len(outputs)),
        id=each_repeated(ids, len(outputs)),
        output=outputs * len(positions),
        **columns,
    )


def directions(signs: Floats) -> np.ndarray:
    names: np.ndarray = np.array(["undetermined", "positive", "negative"], object)
    return names[signs.astype(np.intp)]


def check_size(count: int, limits: Limits, advice: str) -> None:
    if count > limits.max_result_entries:
        raise Invalid(
            "result_too_large",
            f"The result would have {count:,} entries, and the limit is "
            f"{limits.max_result_entries:,} (CLEARFIT_MAX_RESULT_ENTRIES). {advice}",
        )
