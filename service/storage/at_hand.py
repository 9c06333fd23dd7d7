"""A view of the store that never waits, for work on the event loop."""

from collections.abc import Callable
from pathlib import Path

from service.storage.store import Kind, Store, Stored, Value

_LARGEST_MODEL_BYTES = 1 << 20


class NotAtHand(BaseException):
    """Not an error: the store itself has the answer, or the reason why there is none."""


class AtHand(Store):
    """It has only the small models that are open already."""

    def __init__(self, store: Store) -> None:
        vars(self).update(vars(store))

    def find(self, kind: type[Kind], id: str) -> Kind | None:
        if (record := self._still_open(kind, id)) is None:
            raise NotAtHand
        return record

    def opened(
        self, record: Stored, role: str, load: Callable[[Path], Value], variant: object = None
    ) -> Value:
        entry = self._kept(record, role, variant)[0] if role == "model" else None
        if entry is None or entry.size > _LARGEST_MODEL_BYTES:
            raise NotAtHand
        value: Value = entry.value
        return value
