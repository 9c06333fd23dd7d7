"""A multipart form, read as it arrives. Files go straight to disk."""

import io
from typing import IO

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from service.errors import Malformed, TooLarge
from service.operations.workspace import Upload
from service.settings import Limits
from service.storage.scratch import Scratch

_MOST_FILES = 8
_BYTES_A_PART = 100


def too_large(what: str, limits: Limits, setting: str) -> TooLarge:
    advice = "Upload the table as a file." if setting == "max_json_bytes" else "Compress it."
    return TooLarge(
        "too_large",
        f"{what} is larger than the limit of {getattr(limits, setting):,} bytes "
        f"(CLEARFIT_{setting.upper()}). {advice}",
    )


def _malformed(fault: str) -> Malformed:
    return Malformed("invalid_form", f"The body is not a valid multipart form: {fault}.")


class Multipart:
    def __init__(self, boundary: bytes | None, scratch: Scratch, limits: Limits) -> None:
        self.texts: list[tuple[str, bytes]] = []
        self.files: list[tuple[str, Upload]] = []
        self._scratch = scratch
        self._limits = limits
        self._text_bytes = 0
        self._headers: list[list[bytes]] = []
        self._name = ""
        self._upload: Upload | None = None
        self._part: IO[bytes] = io.BytesIO()
        self._ended = False
        if not boundary or len(boundary) > 200:
            raise _malformed("its Content-Type has no boundary. Let the client set that header")
        self._parser = MultipartParser(
            boundary,
            {
                "on_part_begin": self._headers.clear,
                "on_header_begin": lambda: self._headers.append([b"", b""]),
                "on_header_field": lambda data, start, end: self._header(0, data[start:end]),
                "on_header_value": lambda data, start, end: self._header(1, data[start:end]),
                "on_headers_finished": self._open_part,
                "on_part_data": lambda data, start, end: self._write(data[start:end]),
                "on_part_end": self._close_part,
                "on_end": self._end,
            },
        )

    def write(self, chunks: list[bytes]) -> None:
        try:
            for chunk in chunks:
                self._parser.write(chunk)
        except FormParserError:
            raise _malformed("it does not follow the boundary in its Content-Type") from None

    def close(self) -> None:
        self._part.close()

    def check_whole(self) -> None:
        if not self._ended:
            raise _malformed("it stops before its last boundary")

    def _end(self) -> None:
        self._ended = True

    def _header(self, place: int, data: bytes) -> None:
        self._headers[-1][place] += data

    def _open_part(self) -> None:
        headers = {name.lower(): value for name, value in self._headers}
        options = parse_options_header(headers.get(b"content-disposition"))[1]
        if b"name" not in options:
            raise _malformed("a part has no name")
        self._name = options[b"name"].decode(errors="replace")
        self._count_text(_BYTES_A_PART + len(self._name))
        self._upload, self._part = None, io.BytesIO()
        if b"filename" in options:
            if len(self.files) >= _MOST_FILES:
                raise TooLarge("too_large", f"A form may hold at most {_MOST_FILES} files.")
            filename = options[b"filename"].decode(errors="replace").rpartition("/")[2][-200:]
            self._upload = Upload(self._scratch.file(), filename or None)
            self._part = self._upload.path.open("wb")

    def _write(self, data: bytes) -> None:
        if self._upload is None:
            self._count_text(len(data))
        elif self._part.tell() + len(data) > self._limits.max_file_bytes:
            raise too_large(f"The file in `{self._name[:80]}`", self._limits, "max_file_bytes")
        self._part.write(data)

    def _count_text(self, size: int) -> None:
        self._text_bytes += size
        if self._text_bytes > self._limits.max_json_bytes:
            raise too_large("The form's text", self._limits, "max_json_bytes")

    def _close_part(self) -> None:
        if isinstance(self._part, io.BytesIO):
            self.texts.append((self._name, self._part.getvalue()))
        elif self._upload and (self._upload.filename or self._part.tell()):
            self.files.append((self._name, self._upload))  # a file input left empty has neither
        self._part.close()
