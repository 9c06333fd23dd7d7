"""Errors as a client sees them, and the wording of a request that does not fit its schema."""

import json
import re
from collections.abc import Iterable
from http import HTTPStatus
from typing import Any, TypeVar

from jiter import from_json
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from service.errors import ClearfitError, Invalid, Malformed, did_you_mean
from service.schemas.base import Request, Result
from service.schemas.shape import Shape, shape_of

Asked = TypeVar("Asked", bound=Request)
Place = tuple[str | int, ...]

_MOST_FAULTS = 3
_WRONG_TYPE = ("_type", "literal_error")
_IN_JSON_TERMS = {
    "a valid dictionary": "an object",
    "a valid array": "a list",
    "a valid list": "a list",
    "a valid string": "text",
    "a valid boolean": "true or false",
    "a valid integer": "a whole number",
    "a valid ": "a ",
    "False": "false",
    " after validation": "",
    " or object to extract fields from": "",
}


class Problem(Result):
    """An error, as RFC 9457 describes it."""

    type: str = "about:blank"
    title: str
    status: int
    code: str
    """Stable, for a program to act on."""
    detail: str
    """Names the field, column or line, and says what to change."""

    @classmethod
    def of(cls, error: ClearfitError) -> "Problem":
        return cls(
            title=HTTPStatus(error.status).phrase,
            status=error.status,
            code=error.code,
            detail=error.detail.encode(errors="backslashreplace").decode(),
        )


def parse_json(text: bytes, what: str) -> Any:
    """Unlike pydantic, its parser jiter can refuse a repeated key, which would lose a column."""
    try:
        return from_json(text, catch_duplicate_keys=True)
    except ValueError as error:
        if str(error).startswith("recursion limit"):
            detail = f"{what} nests more than 200 levels deep, which is the limit for JSON."
            raise Invalid("too_deep", detail) from None
        if repeated := re.fullmatch(r"Detected duplicate key (.*) at (line .*)", str(error), re.S):
            detail = f"{what} has the key {repeated[1][:80]} twice in one object, at {repeated[2]}."
            raise Invalid("duplicate_key", f"{detail} Name each column or field once.") from None
        raise Malformed("invalid_json", f"{what} is not valid JSON: {error}.") from None


def parse_request(model: type[Asked], body: bytes) -> Asked:
    """Validating the JSON itself would build a second tree of an inline table's cells."""
    given = parse_json(body, "The body")
    if not isinstance(given, dict):
        raise Invalid("invalid_request", "The body must be a JSON object of the request's fields.")
    try:
        return model.model_validate(given)
    except ValidationError as error:
        errors = error.errors(include_url=False, include_input=False)
    raise _explained(errors[:1000], given, shape_of(model))


def unknown_field(name: str, known: Iterable[str], parent: Place = ()) -> Invalid:
    known = list(known)
    advice = (
        _meant_elsewhere(name, known)
        or did_you_mean(name, known)
        or f" The fields are: {', '.join(known) or 'none'}."
    )
    return Invalid("unknown_field", f"Unknown field `{_spelled((*parent, name))}`.{advice}")


def _meant_elsewhere(name: str, known: list[str]) -> str:
    """For a name from another library, or an option that is one level too high."""
    if name in ("alpha", "alphas", "lambda", "C", "penalty") and {"penalty", "model"} & set(known):
        inverse = ", as 1/C" if name == "C" else ""
        return f" The penalty is `model.penalty`{inverse}."
    if name in ("folds", "scheme", "shuffle", "order_by") and {"cv", "model"} & set(known):
        return f" It is `{'cv' if 'cv' in known else 'model.cv'}.{name}`."
    if name in ("kind", "kernel", "l1_ratio", "inference", "noise_sd") and "model" in known:
        return f" It goes in the object `model`, as `model.{name}`."
    return ""


def _explained(errors: list[ErrorDetails], given: Any, shape: Shape) -> Invalid:
    faults: dict[Place, list[ErrorDetails]] = {}
    values = {}
    for error in errors:
        if error["type"] == "extra_forbidden":
            parent, value, inner = _follow(error["loc"][:-1], given, shape)
            return unknown_field(str(error["loc"][-1]), inner.chosen_by(value).fields, parent)
        place, value, _ = _follow(error["loc"], given, shape)
        if error["type"] == "missing":
            place += error["loc"][-1:]
        faults.setdefault(place, []).append(error)
        values[place] = value
    # Each member of a union reports; the one that got furthest into the value was meant.
    outer = {place[:length] for place in faults for length in range(len(place))}
    sentences = [
        _sentence(place, own, values[place]) for place, own in faults.items() if place not in outer
    ]
    return Invalid("invalid_request", " ".join(sentences[:_MOST_FAULTS]))


def _follow(location: Place, value: Any, shape: Shape) -> tuple[Place, Any, Shape]:
    """The steps that lead into the value. The others name a union's member."""
    place: Place = ()
    for step in location:
        if isinstance(value, list) and isinstance(step, int):
            leads = step < len(value)
        else:
            leads = isinstance(value, dict) and step in value
        if leads:
            place, shape, value = (*place, step), shape.chosen_by(value).at(step), value[step]
        elif step == 0:  # a lone value that stands for a list of one
            shape = shape.at(0)
    return place, value, shape


def _sentence(place: Place, errors: list[ErrorDetails], value: Any) -> str:
    name = f"`{_spelled(place)}`" if place else "The request"
    # If the value has the type of one member of a union, only that member's complaint matters.
    errors = [each for each in errors if not each["type"].endswith(_WRONG_TYPE)] or errors
    if errors[0]["type"] == "missing":
        return f"{name} is required."
    messages = list(dict.fromkeys(_plainly(error["msg"]) for error in errors))
    if not all(message.startswith("Input should be ") for message in messages):
        message = messages[0].removeprefix("Value error, ").rstrip(".")
        return f"{name}: {message[:1].lower()}{message[1:]}."
    wanted = " or ".join(message.removeprefix("Input should be ") for message in messages)
    if isinstance(value, list | dict):
        return f"{name} should be {wanted}."
    return f"{name} should be {wanted}, not {json.dumps(value, ensure_ascii=False)[:60]}."


def _plainly(message: str) -> str:
    if message.startswith("Value error"):
        return message
    for term, plain in _IN_JSON_TERMS.items():
        message = message.replace(term, plain)
    return message.partition(" or instance of")[0]


def _spelled(place: Place) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in place)
    return "".join(steps).removeprefix(".")
