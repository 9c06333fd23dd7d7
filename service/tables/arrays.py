"""Tables from formats whose columns have types: Parquet and NumPy's npy."""

import io
import math
import sys
import tokenize
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy
from numpy.typing import NDArray

from service.errors import Invalid
from service.schemas.tables import ReadAs
from service.settings import Limits
from service.tables.columns import Draft
from service.tables.names import column_names
from service.tables.size import check_size, check_unpacked, damaged, no_rows
from service.tables.table import Floats, Text
from service.tables.values import EXACT, cell_text
from service.tables.wording import quoted

_ROWS_WORTH_THREADS = 5_000
_CELLS_AT_ONCE = 1 << 20
_COLUMNS_TURNED = 16


def from_parquet(data: bytes, limits: Limits) -> Draft:
    import pyarrow.parquet as parquet

    try:
        about = parquet.read_metadata(pa.BufferReader(data))
        groups = list(map(about.row_group, range(about.num_row_groups)))
        n_rows = sum(group.num_rows for group in groups)
        check_size(max(n_rows, about.num_rows), about.num_columns, limits)
        check_unpacked(sum(group.total_byte_size for group in groups), limits)
        # Kept as a dictionary, a long label is not unpacked once for each of its rows.
        worded = [each.path for each in about.schema if each.physical_type == "BYTE_ARRAY"]
        file = parquet.ParquetFile(pa.BufferReader(data), metadata=about, read_dictionary=worded)
        if not n_rows or not about.num_columns:
            raise no_rows()
        names = column_names(file.schema_arrow.names)
        columns = map(_parquet_column, names, _parquet_columns(file.reader, n_rows))
        return _draft(names, n_rows, columns, "parquet")
    except (pa.ArrowException, OSError, ValueError):
        raise damaged("Parquet") from None


def _parquet_columns(reader: Any, n_rows: int) -> Iterator[pa.ChunkedArray]:
    """A few at a time, since Arrow takes far more room for a column than its cells do."""
    places = range(reader.metadata.num_columns)
    step = max(2, _CELLS_AT_ONCE // max(n_rows, _ROWS_WORTH_THREADS))
    for start in places[::step]:
        table = reader.read_all(places[start : start + step], n_rows >= _ROWS_WORTH_THREADS)
        table.validate(full=True)
        if table.num_rows != n_rows:
            raise damaged("Parquet")
        yield from table.columns


def _parquet_column(name: str, column: pa.ChunkedArray) -> NDArray[Any] | Text:
    kind = column.type
    if pa.types.is_nested(kind):
        raise _not_cells(name)
    if pa.types.is_floating(kind) or pa.types.is_integer(kind):
        floats = column if kind == pa.float64() else column.cast(pa.float64(), safe=False)
        values: Floats = floats.to_numpy()
        if pa.types.is_floating(kind) or not (np.abs(values) >= EXACT).any():
            return values
    if not pa.types.is_dictionary(kind):
        column = column.cast(pa.large_string()).dictionary_encode()
    found = column.unify_dictionaries().combine_chunks()
    labels = found.dictionary.cast(pa.large_string()).to_pylist()
    codes = found.indices.cast(pa.int32()).fill_null(-1).to_numpy()
    return Text(codes, labels).renamed([label or None for label in labels]).take(slice(None))


def from_npy(data: bytes, limits: Limits) -> Draft:
    """Only the header is parsed, so nothing is ever unpickled."""
    file = io.BytesIO(data)
    try:
        read = (
            npy.read_array_header_1_0 if npy.read_magic(file)[0] == 1 else npy.read_array_header_2_0
        )
        with warnings.catch_warnings(action="ignore"):
            shape, fortran, dtype = read(file)
    except (ValueError, TypeError, SyntaxError, RecursionError, tokenize.TokenError):
        raise damaged("npy") from None
    if dtype.hasobject:
        detail = "The npy file holds pickled Python objects. Save an array of numbers, or CSV."
        raise Invalid("unsupported_format", detail)
    if not 1 <= len(shape) <= (1 if dtype.names else 2):
        detail = f"The array has the shape {shape}. Reshape it to one row for each observation."
        raise Invalid("not_a_table", detail)
    if min(shape) < 1 or not dtype.itemsize:
        raise no_rows()
    check_size(shape[0], len(dtype.names) if dtype.names else math.prod(shape[1:]), limits)
    if math.prod(shape) * dtype.itemsize > len(data) - file.tell() or dtype.shape:
        raise damaged("npy")
    array = np.frombuffer(data, dtype, math.prod(shape), file.tell())
    if dtype.names:
        names, columns = column_names(dtype.names), [array[name] for name in dtype.names]
        return _draft(names, len(array), map(_npy_column, names, columns), "npy")
    array = array.reshape((shape[0], -1), order="F" if fortran else "C")
    names = column_names([""] * array.shape[1])
    if dtype.kind in "fiub":
        return _finite(names, _floats(array), {}, "npy")
    return _draft(names, len(array), map(_npy_column, names, array.T), "npy")


def _npy_column(name: str, values: NDArray[Any]) -> NDArray[Any] | Text:
    if values.ndim > 1 or values.dtype.kind not in "fiubUSM":
        raise _not_cells(name)
    if values.dtype.kind == "f":
        return _floats(values)
    if values.dtype.kind == "U":
        points = np.frombuffer(values.tobytes(), values.dtype.str[0] + "u4")
        if points.max(initial=0) > sys.maxunicode:
            raise damaged("npy")
    try:
        cells = (values if values.dtype.kind in "iub" else values.astype(str)).tolist()
    except ValueError:
        raise damaged("npy") from None
    return Text.of(map(cell_text, cells))


def _floats(values: NDArray[Any]) -> Floats:
    with np.errstate(all="ignore"):
        return values.astype(np.float64, order="C")


def _draft(
    names: list[str], n_rows: int, columns: Iterator[NDArray[Any] | Text], kind: str
) -> Draft:
    numbers, texts = np.empty((n_rows, len(names))), {}
    for start in range(0, len(names), _COLUMNS_TURNED):
        some = numbers[:, start : start + _COLUMNS_TURNED]
        turned = np.full(some.shape[::-1], np.nan)
        for place, column in zip(range(len(turned)), columns, strict=False):
            if isinstance(column, Text):
                texts[start + place] = column
            else:
                turned[place] = column
        some[:] = turned.T
    return _finite(names, numbers, texts, kind)


def _finite(names: list[str], numbers: Floats, texts: dict[int, Text], kind: str) -> Draft:
    """An infinity becomes a stray word, as it is in a text file."""
    infinite = np.isinf(numbers)
    for column in np.flatnonzero(infinite.any(axis=0)).tolist():
        texts[column] = Text.of(map(cell_text, numbers[:, column].tolist()))
    numbers[infinite] = np.nan
    return Draft(names, numbers, texts, ReadAs(format=kind))


def _not_cells(name: str) -> Invalid:
    detail = f"Column {quoted(name)} holds something other than single numbers, labels or dates."
    return Invalid("not_a_table", f"{detail} Flatten it, or leave it out.")
