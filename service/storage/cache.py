"""The datasets and models that a process has open."""

from collections import OrderedDict
from collections.abc import Hashable
from threading import Lock
from typing import Any, NamedTuple

from service.storage.records import Record

_MOST_ENTRIES = 256  # a mapped table holds a file descriptor


class Entry(NamedTuple):
    value: Any
    size: int
    stamp: object
    record: Record


class Cache:
    """The least recently used go first. The newest stays, whatever its size."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._entries: OrderedDict[Hashable, Entry] = OrderedDict()
        self._lock = Lock()

    def get(self, key: Hashable) -> Entry | None:
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
            return self._entries.get(key)

    def put(self, key: Hashable, entry: Entry) -> None:
        with self._lock:
            self._entries[key] = entry
            size = sum(each.size for each in self._entries.values())
            while len(self._entries) > (1 if size > self._capacity else _MOST_ENTRIES):
                size -= self._entries.popitem(last=False)[1].size

    def record(self, id: str) -> Record | None:
        with self._lock:
            records = (entry.record for entry in reversed(self._entries.values()))
            return next((record for record in records if record.id == id), None)

    def records(self) -> list[Record]:
        with self._lock:
            return [entry.record for entry in self._entries.values()]

    def forget(self, ids: set[str]) -> None:
        with self._lock:
            for key in [key for key, entry in self._entries.items() if entry.record.id in ids]:
                del self._entries[key]
