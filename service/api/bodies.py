"""JSON, a form or a bare file, read into one JSON body and the uploads beside it."""

import codecs
import re
from asyncio import Future, get_running_loop, to_thread
from collections.abc import AsyncIterator, Callable
from contextlib import closing
from typing import Any
from urllib.parse import parse_qsl

from fastapi import Request
from pydantic_core import to_json
from python_multipart.multipart import parse_options_header

from service.api.forms import given_twice, to_fields
from service.api.multipart import Multipart, too_large
from service.errors import Invalid, Malformed, Unsupported
from service.operations.operation import Operation
from service.operations.workspace import Upload
from service.schemas.problems import parse_json, unknown_field
from service.schemas.shape import shape_of
from service.settings import Limits
from service.storage.scratch import Scratch

TABLE_FIELDS = ("data", "new_data")
TAKES_BARE_FILE = "datasets"
TAKES_JSON_FILE = "models/import"

_URLENCODED = b"application/x-www-form-urlencoded"
_BATCH_BYTES = 1 << 20


class Body:
    def __init__(
        self, request: Request, operation: Operation[Any, Any], scratch: Scratch, limits: Limits
    ) -> None:
        self.uploads: dict[str, Upload] = {}
        self._request = request
        self._path = operation.path
        model: type = operation.request
        self._shape = shape_of(model)
        self._scratch = scratch
        self._limits = limits
        self._stream = request.stream()
        self._start = b""

    async def read(self, query: list[tuple[str, str]]) -> bytes:
        """`query` holds request fields that came in the URL."""
        media, options = parse_options_header(self._request.headers.get("content-type"))
        media = media.lower()
        if media == b"multipart/form-data":
            form = Multipart(options.get(b"boundary"), self._scratch, self._limits)
            with closing(form):
                await self._pour(form.write, "max_file_bytes", forms=True)
            form.check_whole()
            return await to_thread(self._from_form, form.texts, form.files, query)
        is_json = media == b"application/json" or media.endswith(b"+json")
        if self._path == TAKES_BARE_FILE and await self._is_bare_file(media, is_json):
            self.uploads["data"] = Upload(self._scratch.file(), None)
            with self.uploads["data"].path.open("wb") as file:
                await self._pour(file.writelines, "max_file_bytes")
            return to_json(to_fields(query, self._shape))
        if not is_json and media != _URLENCODED and self._path != TAKES_JSON_FILE:
            raise _wrong_type(media)
        chunks = [chunk async for chunk in self._chunks("max_json_bytes")]
        body = b"".join(chunks).removeprefix(codecs.BOM_UTF8)
        if self._path == TAKES_JSON_FILE and not (media == _URLENCODED and self._is_form(body)):
            return _portable(body)
        if is_json:
            return await to_thread(self._with, body, query) if query else body
        if body.lstrip().startswith((b"{", b"[")):
            raise _wrong_type(media)
        return await to_thread(lambda: self._from_form(_unquoted(body), [], query))

    async def _is_bare_file(self, media: bytes, is_json: bool) -> bool:
        """curl --data-binary calls any file a form, and a list of rows is a file too."""
        if not is_json and media != _URLENCODED:
            return True
        while len(self._start) < 64 and (chunk := await anext(self._stream, b"")):
            self._start += chunk
        if is_json:
            return self._start.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"[")
        return not self._is_form(self._start)

    def _is_form(self, body: bytes) -> bool:
        first = re.match(rb"(\w+)=", body)
        return first is not None and first[1].decode() in self._shape.fields

    async def _chunks(self, setting: str, forms: bool = False) -> AsyncIterator[bytes]:
        most = getattr(self._limits, setting)
        if forms:
            tables = sum(field in self._shape.fields for field in TABLE_FIELDS)
            most = most * tables + self._limits.max_json_bytes
        size = len(self._start)
        if max(size, int(self._request.headers.get("content-length", 0))) > most:
            raise too_large("The body", self._limits, setting)
        yield self._start
        async for chunk in self._stream:
            size += len(chunk)
            if size > most:
                raise too_large("The body", self._limits, setting)
            yield chunk

    async def _pour(
        self, write: Callable[[list[bytes]], None], setting: str, forms: bool = False
    ) -> None:
        """A thread writes each batch of chunks while the next arrives."""
        writing: Future[None] | None = None
        batch: list[bytes] = []
        size = 0
        try:
            async for chunk in self._chunks(setting, forms):
                batch.append(chunk)
                size += len(chunk)
                if size >= _BATCH_BYTES:
                    if writing:
                        await writing
                    writing = get_running_loop().run_in_executor(None, write, batch)
                    batch, size = [], 0
        finally:
            if writing:
                await writing
        await to_thread(write, batch)

    def _from_form(
        self,
        texts: list[tuple[str, bytes]],
        files: list[tuple[str, Upload]],
        query: list[tuple[str, str]],
    ) -> bytes:
        whole = b"{}"
        for name, upload in files:
            if name in TABLE_FIELDS and name in self._shape.fields:
                if name in self.uploads or any(name == each and text for each, text in texts):
                    raise given_twice(name)
                self.uploads[name] = upload
                continue
            if self._path != TAKES_JSON_FILE and name not in self._shape.fields:
                unknown = unknown_field(name, self._shape.fields)
                advice = " A table goes in `data`." if "data" in self._shape.fields else ""
                raise Invalid(unknown.code, unknown.detail + advice)
            if upload.path.stat().st_size > self._limits.max_json_bytes:
                raise too_large(f"The file in `{name[:80]}`", self._limits, "max_json_bytes")
            content = upload.path.read_bytes().removeprefix(codecs.BOM_UTF8)
            if name in self._shape.fields:
                texts.append((name, content.strip()))
            else:
                whole = _portable(content)
        return self._with(whole, [*query, *((name, _text(name, text)) for name, text in texts)])

    def _with(self, body: bytes, pairs: list[tuple[str, str]]) -> bytes:
        given = parse_json(body, "The body")
        return to_json(given | to_fields(pairs, self._shape)) if isinstance(given, dict) else body


def _unquoted(body: bytes) -> list[tuple[str, bytes]]:
    pairs = parse_qsl(body.decode("latin-1"), keep_blank_values=True, encoding="latin-1")
    return [(name, text.encode("latin-1")) for name, text in pairs]


def _text(name: str, content: bytes) -> str:
    try:
        return content.decode()
    except UnicodeDecodeError:
        detail = f"`{name[:80]}` is not UTF-8 text. A table is sent as a file, with a filename."
        raise Malformed("invalid_form", detail) from None


def _portable(body: bytes) -> bytes:
    if not body.lstrip().startswith((b"{", b"[")):
        raise Unsupported(
            "unsupported_media_type",
            "A model is imported as JSON. A pickle, joblib or other binary file is never opened, "
            "since loading one can run code. Send an export, or an object with `target`, "
            "`weights` and `intercept`.",
        )
    return body


def _wrong_type(media: bytes) -> Unsupported:
    return Unsupported(
        "unsupported_media_type",
        f"The body's Content-Type is {media[:80].decode('latin-1') or 'missing'}. Send JSON with "
        "Content-Type: application/json, or a form (curl -F data=@table.csv).",
    )
