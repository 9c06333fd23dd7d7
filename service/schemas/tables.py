"""How a request names a table, says how to read it and gives its columns their roles."""

import codecs
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
    model_validator,
)

from service.schemas.base import Flag, Integer, Names, Number, Request, Result


def is_rows(value: Any) -> bool:
    return isinstance(value, list) and {dict}.issuperset(map(type, value))


def is_columns(value: Any) -> bool:
    return isinstance(value, dict) and {list}.issuperset(map(type, value.values()))


def _as_given(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """The union would copy every cell, so it only words what is wrong with another shape."""
    return value if is_rows(value) or is_columns(value) else validate(value)


TableSource = Annotated[str | list[dict[str, Any]] | dict[str, list[Any]], WrapValidator(_as_given)]
"""A dataset ID, a list of row objects or an object of columns."""

ColumnType = Literal["number", "category", "id", "date", "text"]
Operator = Literal["==", "!=", "<", "<=", ">", ">=", "in", "not_in", "missing", "not_missing"]
Cell = Number | Flag | str

WHITESPACE = "whitespace"
_DELIMITER_NAMES = {
    "tab": "\t",
    "\\t": "\t",
    "comma": ",",
    "semicolon": ";",
    "space": WHITESPACE,
    " ": WHITESPACE,
}
_OPERATOR_NAMES = {
    "=": "==",
    "eq": "==",
    "ne": "!=",
    "lt": "<",
    "le": "<=",
    "lte": "<=",
    "gt": ">",
    "ge": ">=",
    "gte": ">=",
    "not in": "not_in",
}


class ReadOptions(Request):
    """How to read a table. An option that its format has no use for is ignored."""

    sheet: str | None = None
    """A workbook's sheet, by name or by number from 1. Default: the first that holds a table."""
    delimiter: str | None = None
    """The character between cells, `tab` or `whitespace`. Default: found from the file."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Default: found from the file."""
    encoding: str | None = None
    """A text encoding, such as `shift_jis`. Default: UTF-8, UTF-16 or cp1252, as found."""
    header_row: Annotated[Integer, Field(ge=0)] | None = None
    """The line of the column names, from 1, or 0 for none. Default: found from the file."""
    missing_values: list[Number | str] | dict[str, list[Number | str]] | None = None
    """Codes that mean missing: a list, or `{column or glob: [codes]}`. `[]` says there are none."""

    @field_validator("sheet", mode="before")
    @classmethod
    def _sheet_number(cls, value: Any) -> Any:
        return str(value) if type(value) is int else value

    @field_validator("missing_values", mode="before")
    @classmethod
    def _lone_codes(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: each if isinstance(each, list) else [each] for key, each in value.items()}
        return value if value is None or isinstance(value, list) else [value]

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        if value is None:
            return None
        value = _DELIMITER_NAMES.get(value.lower(), value)
        if value != WHITESPACE and (len(value) != 1 or not value.isascii() or value in '"\r\n\0'):
            raise ValueError("give one ASCII character other than a quote, `tab` or `whitespace`")
        return value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str | None) -> str | None:
        if value is not None:
            try:
                "a".encode(value)
            except (LookupError, ValueError):
                raise ValueError("give a text encoding such as utf-8, cp1252 or gbk") from None
            return codecs.lookup(value).name.removesuffix("-sig")
        return value


class ReadAs(Result):
    """What was chosen in reading a table. A choice that its format does not need is null."""

    format: str
    """`csv`, `tsv`, `text`, `xlsx`, `xlsb`, `xls`, `ods`, `parquet`, `npy`, `json` or `join`."""
    compression: Literal["gzip"] | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header_row: int | None = None
    """The line of the column names, from 1, or 0 for none."""
    sheet: str | None = None
    sheets: list[str] | None = None
    """Every sheet of the workbook."""
    missing_values: list[float | str] | dict[str, list[float | str]] | None = None


class Condition(Request):
    """A test that a row must pass. A row that lacks the value passes `missing` only."""

    column: str
    op: Operator
    value: Cell | list[Cell] | None = None
    """A number, label or ISO date; a list for `in` and `not_in`; none for the `missing` tests."""

    @field_validator("op", mode="before")
    @classmethod
    def _other_spellings(cls, value: Any) -> Any:
        return _OPERATOR_NAMES.get(value, value) if isinstance(value, str) else value

    @model_validator(mode="after")
    def _value_suits_operator(self) -> Self:
        if self.op in ("missing", "not_missing"):
            if self.value is not None:
                raise ValueError(f"`{self.op}` takes no value")
        elif self.value is None:
            raise ValueError(f"`{self.op}` needs a value; `missing` finds rows that have none")
        elif isinstance(self.value, list) and self.op not in ("in", "not_in"):
            raise ValueError(f"`{self.op}` takes one value; `in` and `not_in` take a list")
        return self


class Roles(Request):
    """Which rows and columns of a table a fit uses."""

    target: Names | None = None
    """The column to predict, or a list of them."""
    features: Names | None = None
    """Names or globs. Default: every usable column that has no other role."""
    exclude: Names | None = None
    """Names or globs of columns that are not features."""
    id: str | None = None
    """The column that names a subject or site. Default: recognised by its name or its labels."""
    group: str | Literal[False] | None = None
    """Rows with one value stay together in every split; `false` for none. Default: `id`, where
    it has at least 10 values."""
    categorical: Names | None = None
    """Names or globs of number columns to treat as categories. Text columns always are."""
    confounds: Names | None = None
    """Names or globs of columns that are regressed out of the features, inside each fit."""
    where: Annotated[list[Condition], Field(max_length=100)] | None = None
    """Only rows that pass every condition are used."""
    missing: Literal["drop", "impute"] = "drop"
    """`drop` rows that lack a used value, or `impute` features and confounds inside each fit."""

    @field_validator("where", mode="before")
    @classmethod
    def _lone_condition(cls, value: Any) -> Any:
        return [value] if isinstance(value, dict) else value
