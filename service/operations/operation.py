"""The declaration from which an operation's route, job and OpenAPI entry follow."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from service.operations.workspace import Workspace
from service.schemas.base import Request, Result

Asked = TypeVar("Asked", bound=Request)
Answer = TypeVar("Answer", bound=Result)


@dataclass(frozen=True)
class Operation(Generic[Asked, Answer]):
    path: str
    """It is served at POST /v1/{path}."""
    summary: str
    run: Callable[[Asked, Workspace], Answer]
    """Its docstring is the description in the OpenAPI file."""
    request: type[Asked]
    result: type[Answer]
    example: dict[str, Any]
    """A request body that works on an empty service."""
    creates: bool = False
    """It stores a resource, and answers 201."""
    instant: bool = False
    """With a stored model and a tiny body, it does little before it reserves its time."""
    link: str | None = None
    """It is also served, with its defaults, at GET /v1/models/{id}/{link}."""
