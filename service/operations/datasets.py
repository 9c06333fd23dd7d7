"""Storing a table, joining tables, and showing how one was read."""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from service.errors import Invalid
from service.operations.operation import Operation
from service.operations.workspace import Workspace
from service.schemas.datasets import DatasetInfo, DatasetRequest, DatasetRows, JoinRequest
from service.schemas.tables import ReadOptions
from service.storage.records import DatasetRecord
from service.tables import ids
from service.tables.audit import audit
from service.tables.coding import category
from service.tables.join import Side, join
from service.tables.summary import summary
from service.tables.table import Table

_MOST_CELLS_A_PAGE = 500_000
_TYPOS = {"unused_missing_values": "unknown_column", "unused_sheet": "unknown_sheet"}


def create_dataset(request: DatasetRequest, workspace: Workspace) -> DatasetInfo:
    """Read a table, audit it and store it.

    `read_as` says what was chosen in reading, and `warnings` what deserves a look. The `id` then
    stands for the table in `data` and `new_data`.
    """
    table = _table(workspace.table("data", request.data, request), "data")
    for notice in table.notices:
        # An analysis shares its options between two tables; here, one that misses is a typo.
        if notice.code in _TYPOS:
            raise Invalid(_TYPOS[notice.code], notice.message)
    return _save(table, request.name, workspace)


def join_datasets(request: JoinRequest, workspace: Workspace) -> DatasetInfo:
    """Match the rows of several tables on a key, and store the result as a dataset.

    A join never multiplies rows, and `warnings` lists the keys that found no match.
    """
    sides = []
    for place, each in enumerate(request.tables):
        field = f"tables[{place}].data"
        table = _table(workspace.table(field, each.data, ReadOptions()), field)
        key = [each.key] if isinstance(each.key, str) else each.key
        sides.append(Side(table, key, each.pattern))
    joined = join(sides, workspace.limits, keep_unmatched=request.how == "left")
    return _save(joined, request.name, workspace)


def get_dataset(dataset_id: str, workspace: Workspace) -> DatasetInfo:
    record, table = workspace.dataset(dataset_id)
    return _info(record, table, _facts(table))


def preview_dataset(dataset_id: str, offset: int, limit: int, workspace: Workspace) -> DatasetRows:
    """A page of rows. A very wide table gives fewer than `limit`."""
    _, table = workspace.dataset(dataset_id)
    end = offset + min(limit, max(1, _MOST_CELLS_A_PAGE // len(table.names)))
    page = slice(min(offset, table.n_rows), min(end, table.n_rows))
    rows = [[_finite(value) for value in row] for row in table.numbers[page].tolist()]
    cells: list[list[Any]] = rows
    for column in range(len(table.names)):
        is_number = table.types[column] == "number"
        if not is_number or column in table.first_word:
            text = table.text(column)
            for row, code in zip(cells, text.codes[page].tolist(), strict=True):
                if code >= 0 and not (is_number and row[column] is not None):
                    row[column] = text.labels[code]
    return DatasetRows(
        n_rows=table.n_rows,
        offset=offset,
        columns=table.names,
        items=[dict(zip(table.names, row, strict=True)) for row in cells],
        next=end if end < table.n_rows else None,
    )


def _table(table: Table | None, field: str) -> Table:
    if table is None:
        detail = f"`{field}` is required: a file, a list of row objects or an object of columns."
        raise Invalid("missing_data", detail)
    return table


def _save(table: Table, name: str | None, workspace: Workspace) -> DatasetInfo:
    with ThreadPoolExecutor(1) as other:
        other.submit(getattr, table, "digest")  # hashed while the columns are audited
        facts = _facts(table)
    return _info(workspace.save_dataset(table, name), table, facts)


def _info(record: DatasetRecord, table: Table, facts: dict[str, Any]) -> DatasetInfo:
    return DatasetInfo(
        id=record.id, name=record.name, created_at=record.created_at, digest=table.digest, **facts
    )


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _facts(table: Table) -> dict[str, Any]:
    found = summary(table)
    arrays = (found.missing, found.mean, found.lowest, found.highest)
    columns = []
    for column, (missing, mean, low, high) in enumerate(
        zip(*(each.tolist() for each in arrays), strict=True)
    ):
        entry = {"name": table.names[column], "type": table.types[column], "missing": missing}
        if entry["type"] == "number":
            entry.update(mean=_finite(mean), min=_finite(low), max=_finite(high))
        elif entry["type"] == "category":
            entry["labels"] = category(table, column, None).labels
        columns.append(entry)
    id_column = ids.recognise(table)
    return {
        "n_rows": table.n_rows,
        "n_columns": len(table.names),
        "id_column": None if id_column is None else table.names[id_column],
        "columns": columns,
        "read_as": table.read_as,
        "warnings": audit(table),
    }


CREATE_DATASET = Operation(
    path="datasets",
    summary="Store a table",
    run=create_dataset,
    request=DatasetRequest,
    result=DatasetInfo,
    example={
        "name": "cores",
        "data": {
            "core_id": ["A1", "A2", "B1", "B2"],
            "depth": [5, 10, 5, 10],
            "carbon": [11.2, 9.4, -9999, 7.1],
        },
        "missing_values": [-9999],
    },
    creates=True,
)

JOIN_DATASETS = Operation(
    path="datasets/join",
    summary="Join tables on a key",
    run=join_datasets,
    request=JoinRequest,
    result=DatasetInfo,
    example={
        "tables": [
            {"data": {"subject": [50642, 50646], "age": [33, 21]}, "key": "subject"},
            {
                "data": {"scan": ["FS_0050646", "FS_0050642"], "volume": [4120, 3890]},
                "key": "scan",
                "pattern": r"(\d+)$",
            },
        ]
    },
    creates=True,
)
