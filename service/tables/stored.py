"""The file in which a dataset is kept.

Version 1 is `CLEARFIT`, the version and the header's length as little-endian 32- and 64-bit
integers, a JSON header padded to a multiple of 64 bytes, and then three little-endian arrays:
the numbers (float64, rows x columns), the codes of each text column (int32, one column after
another) and, if the header says so, each row's line (int32). Every version must stay readable.
"""

import json
import struct
from pathlib import Path

import numpy as np

from service.schemas.base import Notice
from service.schemas.tables import ReadAs
from service.tables.table import Table, Text

_MAGIC = b"CLEARFIT"
_VERSION = 1
_PREFIX = struct.Struct("<8sIQ")


def parts(table: Table) -> list[memoryview]:
    """The file's content, in order. The arrays are not copied."""
    header = json.dumps(
        {
            "n_rows": table.n_rows,
            "names": table.names,
            "types": table.types,
            "labels": [[column, text.labels] for column, text in table.texts.items()],
            "first_word": list(table.first_word.items()),
            "has_lines": table.lines is not None,
            "read_as": table.read_as.model_dump(),
            "notices": [notice.model_dump() for notice in table.notices],
            "settled": sorted(table.settled),
            "digest": table.digest,
        }
    ).encode()
    header += b" " * (-(_PREFIX.size + len(header)) % 64)
    integers = [text.codes for text in table.texts.values()]
    if table.lines is not None:
        integers.append(table.lines)
    return [
        memoryview(_PREFIX.pack(_MAGIC, _VERSION, len(header)) + header),
        np.ascontiguousarray(table.numbers, "<f8").data,
        *(np.ascontiguousarray(each, "<i4").data for each in integers),
    ]


def load(path: Path) -> Table:
    """The table, with its arrays mapped from the file."""
    data = np.asarray(np.memmap(path, np.uint8, mode="r"))
    magic, version, length = _PREFIX.unpack(data[: _PREFIX.size].tobytes())
    if (magic, version) != (_MAGIC, _VERSION):
        raise ValueError(f"{path} is not a dataset of format version {_VERSION}")
    start = _PREFIX.size + length
    header = json.loads(data[_PREFIX.size : start].tobytes())
    n_rows, n_columns = header["n_rows"], len(header["names"])
    end = start + 8 * n_rows * n_columns
    codes = data[end:].view("<i4").reshape(len(header["labels"]) + header["has_lines"], n_rows)
    table = Table(
        names=header["names"],
        types=header["types"],
        numbers=data[start:end].view("<f8").reshape(n_rows, n_columns),
        texts={
            column: Text(codes[place], labels)
            for place, (column, labels) in enumerate(header["labels"])
        },
        first_word=dict(header["first_word"]),
        lines=codes[-1] if header["has_lines"] else None,
        read_as=ReadAs(**header["read_as"]),
        notices=[Notice(**notice) for notice in header["notices"]],
        settled=frozenset(header["settled"]),
    )
    vars(table)["digest"] = header["digest"]
    return table
