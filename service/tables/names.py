"""What a column's name says about it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import compress
from typing import Literal

from service.errors import Invalid
from service.tables.wording import listed

Hint = Literal["id", "unit", "row", "unnamed", "date", "note"]
"""`unit` is a thing such as a site, which names rows in one table and sorts them in another."""

_SUBJECTS = "subject|subj|sub|participant|individual|person|respondent"
_UNITS = (
    "patient|animal|mouse|rat|donor|family|household|sample|specimen|site|station|plot|core|"
    "case|scan|record|name"
)
_NUMBERED = "(?: ?(?:id|no|nr|num|number|code|name|label|#))"
_HINTS: dict[Hint, str] = {
    "unnamed": r"unnamed \d+|column \d+",
    "row": r"#|no|nr|index|idx|level 0|index level 0|rownames?|"
    rf"(?:row|obs|observation){_NUMBERED}?|(?:analysis|line|serial|s|sl|sr) (?:no|nr|number)",
    "id": rf"(?:.* )?(?:id|uid|uuid|guid|identifier)|id .*|eid|rid|pid|ptid|iid|mrn|seqn|usubjid|"
    rf"subjectkey|(?:{_SUBJECTS})s?{_NUMBERED}?|(?:patient|sample|animal|specimen){_NUMBERED}|"
    rf"(?:{_UNITS})id|[lr]h (?:aparc|ba) .*|measure (?:volume|mean)",
    "unit": rf"(?:{_UNITS}){_NUMBERED}?",
    "date": r"(?:.* )?(?:date|datetime|timestamp|dob)|date (?:of )?.*",
    "note": r"(?:.* )?(?:notes?|comments?|remarks?|description)",
}
_HINT = re.compile("|".join(f"(?P<{hint}>{pattern})" for hint, pattern in _HINTS.items()))
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])")
_WORD = re.compile(r"[^\W_]+|#")
_INVISIBLE = dict.fromkeys([0, 0xFEFF, 0x200B, 0x200E, 0x200F])


@lru_cache(maxsize=4096)
def hint(name: str) -> Hint | None:
    if len(name) > 60:
        return None
    if name.startswith("...") and name[3:].isdigit():
        return "unnamed"  # As readr calls a column without a name.
    match = _HINT.fullmatch(" ".join(_WORD.findall(_CAMEL.sub(" ", name).lower())))
    return next((each for each in _HINTS if match[each]), None) if match else None


def hinted(names: list[str]) -> Iterator[int]:
    """The places of the few names that say anything."""
    return compress(range(len(names)), map(hint, names))


def tidy(text: str) -> str:
    """Without stray or invisible spaces, and with one way to write each accent."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
        text = text.encode(errors="replace").decode()  # JSON can hold half a character.
    return " ".join(text.split())


def are_tidy(labels: list[str]) -> bool:
    joined = " ".join(labels)
    return joined.isascii() and joined.isprintable() and "  " not in f" {joined} "


def fold(text: str) -> str:
    """What is left of a name or label when letter case and stray spaces do not count."""
    if text.isascii():
        return " ".join(text.lower().split())
    return unicodedata.normalize("NFKC", tidy(text)).casefold()


def column_names(header: Sequence[str]) -> list[str]:
    """Distinct names. A column without one is called `column_N`, by its place."""
    names = list(header)
    if not are_tidy(names):
        names = [tidy(name) or f"column_{place}" for place, name in enumerate(header, 1)]
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise Invalid(
            "duplicate_column",
            f"More than one column is named {listed(repeated)}. Give each its own name, or set "
            "`header_row` if the names are on another line.",
        )
    return names
