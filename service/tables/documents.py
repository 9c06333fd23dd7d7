"""A table from a JSON file, in the shapes that R, pandas and web services write."""

import json
import re
from typing import Any

from service.errors import Invalid, TooLarge
from service.schemas.tables import ReadOptions
from service.settings import Limits
from service.tables.columns import Draft
from service.tables.names import column_names
from service.tables.size import check_size
from service.tables.values import cell_text, from_json, from_lists

_SPACE = re.compile(r"\s*")
_FENCE = re.compile(r"^```.*", re.MULTILINE)
_WRAPPERS = ("data", "items", "rows", "records", "results")


def from_document(data: bytes, options: ReadOptions, limits: Limits) -> Draft:
    if len(data) > limits.max_json_bytes:
        raise TooLarge(
            "too_large",
            f"The JSON is larger than the limit of {limits.max_json_bytes:,} bytes "
            "(CLEARFIT_MAX_JSON_BYTES). Send the table as CSV or Parquet.",
        )
    value = _parse(_FENCE.sub("", data.decode()) if b"```" in data else data.decode())
    if isinstance(value, dict):
        if _holds(value.get("data"), list) and _holds(value.get("columns"), str, int):
            return _from_rows(value["columns"], value["data"], options, limits)
        wrapped = [value[key] for key in _WRAPPERS if _holds(value.get(key), dict)]
        if len(wrapped) == 1:
            value = wrapped[0]
        elif list(value) == ["data"] and isinstance(value["data"], dict):
            value = value["data"]
    if isinstance(value, dict) and _holds(list(value.values()), dict):
        value = _from_nested(value, limits)
    elif isinstance(value, dict) and not any(isinstance(x, list | dict) for x in value.values()):
        value = [value]
    elif _holds(value, list):
        if _holds(value[0], str):
            return _from_rows(value[0], value[1:], options, limits)
        return _from_rows([""] * len(value[0]), value, options, limits)
    return from_json(value, options, limits)


def _holds(value: Any, *kinds: type) -> bool:
    return isinstance(value, list) and bool(value) and all(type(each) in kinds for each in value)


def _parse(text: str) -> Any:
    """One document, or one on each line."""
    decoder, values, place = json.JSONDecoder(object_pairs_hook=_object), [], 0
    try:
        while (space := _SPACE.match(text, place)) and space.end() < len(text):
            value, place = decoder.raw_decode(text, space.end())
            values.append(value)
    except json.JSONDecodeError as error:
        detail = f"The JSON is not valid on line {error.lineno}, at character {error.colno}"
        raise Invalid("invalid_json", f"{detail}: {error.msg}.") from None
    except RecursionError:
        raise Invalid("not_a_table", "The JSON is nested too deeply to be a table.") from None
    except ValueError:
        raise Invalid("invalid_json", "The JSON holds a number with too many digits.") from None
    return values[0] if len(values) == 1 else values


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        column_names([name or "(blank)" for name, _ in pairs])
    return found


def _from_nested(value: dict[str, dict[str, Any]], limits: Limits) -> Any:
    """pandas keys its cells by column and then row number, or the other way round."""
    inner = list(dict.fromkeys(key for each in value.values() for key in each))
    check_size(1, 1, limits, cells=len(inner) * len(value))
    if all(map(str.isdigit, inner)) and not all(map(str.isdigit, value)):
        return {name: [cells.get(row) for row in inner] for name, cells in value.items()}
    if all(map(str.isdigit, value)) and not all(map(str.isdigit, inner)):
        return list(value.values())
    raise Invalid(
        "not_a_table",
        "The JSON is an object of objects, whose keys may be rows or columns. Send a list of row "
        "objects, as pandas' to_json(orient='records') writes.",
    )


def _from_rows(
    header: list[Any], rows: list[list[Any]], options: ReadOptions, limits: Limits
) -> Draft:
    check_size(len(rows), len(header), limits)
    for number, row in enumerate(rows, 1):
        if len(row) != len(header):
            detail = f"Row {number} has {len(row)} values, but there are {len(header)} columns."
            raise Invalid("ragged_row", f"{detail} Write null for a missing value.")
    return from_lists(list(map(cell_text, header)), rows, "C", options)
