"""A form's text, turned into the JSON that the request's schema expects."""

import re
from typing import Any

from pydantic_core import from_json

from service.errors import Invalid, Malformed
from service.schemas.problems import parse_json, unknown_field
from service.schemas.shape import Shape

_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
_TYPED_NUMBER = re.compile(r"[-+]?([0-9]{1,30}(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_FLAGS = {"true": True, "false": False}
_OTHER_FLAGS = {"on": True, "off": False, "yes": True, "no": False, "1": True, "0": False}


def to_fields(pairs: list[tuple[str, str]], shape: Shape) -> dict[str, Any]:
    """An empty field is absent, since a browser sends every input of a form."""
    texts: dict[str, list[str]] = {}
    for name, text in pairs:
        name = name.removesuffix("[]")
        if name not in shape.fields:
            raise unknown_field(name, shape.fields)
        if text:
            texts.setdefault(name, []).append(text)
    return {name: _field(name, each, shape.at(name)) for name, each in texts.items()}


def given_twice(name: str) -> Invalid:
    return Invalid("invalid_request", f"`{name}` is given more than once, but takes one value.")


def _field(name: str, texts: list[str], shape: Shape) -> Any:
    if "array" not in shape.types:
        if len(texts) > 1:
            raise given_twice(name)
        return _value(name, texts[0], [shape])
    item = shape.at(0)
    if len(texts) > 1:
        return [_value(name, text, [item]) for text in texts]
    value = _value(name, texts[0], [shape, item])
    return value if value is None or _type(value) in shape.types else [value]


def _value(name: str, text: str, shapes: list[Shape]) -> Any:
    """Where a field takes text, only what is plainly something else is converted."""
    alternatives = [each for shape in shapes for each in shape.alternatives]
    types = {each for shape in shapes for each in shape.types}
    takes_text = any(
        each.get("type", "string") == "string" and not {"enum", "const"} & set(each)
        for each in alternatives
    )
    bare = text.strip()
    if {"[": "array", "{": "object"}.get(bare[:1]) in types:
        try:
            return parse_json(bare.encode(), f"`{name}`")
        except Malformed as error:
            if takes_text and not re.match(r"""\{|\[\s*["'{]""", bare):
                return text  # a glob, such as [lr]h_*
            raise Invalid(error.code, error.detail) from None
    if "number" in types:
        if _JSON_NUMBER.fullmatch(bare):
            return from_json(bare)
        if not takes_text and _TYPED_NUMBER.fullmatch(bare):
            return int(bare) if bare.lstrip("+-").isdigit() else float(bare)
    if "boolean" in types:
        if takes_text and "number" in types:  # a cell, which may be the label TRUE
            flag = _FLAGS.get(bare)
        else:
            flag = (_FLAGS if takes_text else _FLAGS | _OTHER_FLAGS).get(bare.lower())
        if flag is not None and any(
            each.get("type") == "boolean" and each.get("const", flag) == flag
            for each in alternatives
        ):
            return flag
    return None if bare == "null" and not takes_text else text


def _type(value: Any) -> str:
    return {list: "array", dict: "object", str: "string", bool: "boolean"}.get(
        type(value), "number"
    )
