"""The encoding of a text file, and what separates its cells."""

import codecs
import re
from collections import Counter

from charset_normalizer import from_bytes

from service.errors import Invalid
from service.schemas.tables import WHITESPACE
from service.tables.numbers import nearly_number, parse

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_DELIMITERS = ["\t", ";", "|", ",", WHITESPACE]
_STATED = re.compile(rb'"?sep=([^\w"\n\0\x80-\xff])"?[,;\t ]*\n', re.IGNORECASE)
_LONE_RETURN = re.compile(rb"\r(?!\n)")
_QUOTED = re.compile(r'"[^"]*"')
_MIXED = re.compile(r'[\t;|,]|\d +(?:" +)*[-+]?\d')
_ONE_COLUMN = re.compile(r"-?\d+(?:,\d+)?")
_SAMPLE_BYTES = 1 << 16
_SAMPLE_LINES = 200


def as_utf8(data: bytes, stated: str | None) -> tuple[bytes, str]:
    """The text with line feeds for line ends, and the encoding that it had."""
    # A table is not prose. Scored as prose, UTF-8 often loses to cp1252, so only validity counts.
    match = from_bytes(
        data,
        cp_isolation=[stated] if stated else _ENCODINGS,
        steps=1,
        chunk_size=1,
        threshold=10,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise Invalid(
            "unreadable_text",
            f"The file is not text in {stated or 'UTF-8, UTF-16 or cp1252'}. Set `encoding`, or "
            "save it as CSV in UTF-8.",
        )
    if match.encoding == "utf_8":
        data = data.removeprefix(codecs.BOM_UTF8)
    else:
        data = str(match).encode(errors="replace")
    if b"\r" in data:
        data = _LONE_RETURN.sub(b"\n", data).replace(b"\r", b"")
    return data, match.encoding.replace("_", "-")


def find_delimiter(data: bytes, header_row: int | None) -> str:
    """The one that Excel's `sep=` line states, or that splits the most lines evenly and cleanly."""
    if stated := _STATED.match(data):
        return WHITESPACE if stated[1] == b" " else stated[1].decode()
    lines = _sample(data, header_row or 1)
    one_name = len(lines) > 1 and not re.search('[,;\t"]', lines[0])
    if one_name and "," in "".join(lines) and all(map(_ONE_COLUMN.fullmatch, lines[1:])):
        return ";"  # One column, with decimal commas.
    scores = {each: _score(lines, each) for each in _DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] else ","


def _sample(data: bytes, first_line: int) -> list[str]:
    """The first lines that are not blank or comments, with each quoted cell as one letter."""
    size = _SAMPLE_BYTES
    while data.count(b"\n", 0, size) < first_line + 4 and size < len(data):
        size *= 2
    text = data[: data.rfind(b"\n", 0, size) + 1].decode().split("\n", first_line - 1)[-1]
    lines = [line for line in text.split("\n") if line.strip()]
    lines = [line for line in lines if not line.startswith(("#", "```"))] or lines
    return _QUOTED.sub('"', "\n".join(lines[:_SAMPLE_LINES])).split("\n")


def _score(lines: list[str], delimiter: str) -> float:
    mark = None if delimiter == WHITESPACE else delimiter
    counts = [line.count(mark) if mark else len(line.split()) - 1 for line in lines]
    split = Counter(count for count in counts if count > 0)
    whole = [line for line, count in zip(lines, counts, strict=True) if count <= 0]
    if not split or sum(parse(line.strip()) is not None for line in whole) > split.total():
        return 0
    usual, even = split.most_common(1)[0]
    if mark is None and even <= len(lines) / 2:
        return 0
    typical = [line for line, count in zip(lines, counts, strict=True) if count == usual]
    cells = [cell.strip() for line in typical[-10:] for cell in line.split(mark, 20)[:20]]
    clean = sum(
        not _MIXED.search(cell) or parse(cell, ",") is not None or parse(cell) is not None
        for cell in cells
    )
    if mark is None and not any(cell == '"' or nearly_number(cell) for cell in cells):
        return 0  # Words with spaces between them are labels.
    return (even + split.total()) * (0.5 + clean / len(cells)) * (1 if mark else 0.8)
