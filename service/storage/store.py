"""Rows and their blobs, kept consistent through a crash at any moment.

A blob is listed as loose, written and synced; then one transaction adds its row and takes it off
the list. Deleting goes the other way. Whatever a crash leaves on the list is swept up later.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from service.errors import Conflict, Damaged, DiskFull, Unavailable
from service.settings import Settings
from service.storage.blobs import blob_of, open_blobs, sha256_of
from service.storage.cache import Cache, Entry
from service.storage.database import Glance, connect
from service.storage.failures import SpareRoom, storage_failure
from service.storage.records import Blob, DatasetRecord, JobRecord, ModelRecord, Record, now
from service.storage.schema import TABLES, loose_blobs, models

Kind = TypeVar("Kind", bound=Record)
Value = TypeVar("Value")
Stored = DatasetRecord | ModelRecord | JobRecord

_TIME_TO_WRITE = timedelta(hours=1)
_BY_ID = {
    kind: table.select().where(table.c.id == sa.bindparam("id")) for kind, table in TABLES.items()
}


@dataclass
class Staged:
    """What is to be stored together, or not at all."""

    records: list[Record] = field(default_factory=list)
    files: dict[str, Path] = field(default_factory=dict)

    def blob(self, path: Path, prefix: str, sha256: str | None = None) -> Blob:
        blob = blob_of(sha256 or sha256_of(path), prefix)
        self.files[blob.key] = path
        return blob


class Store:
    def __init__(self, settings: Settings, scratch: Path) -> None:
        self.scratch = scratch
        self.blobs = open_blobs(settings, scratch)
        self.engine = connect(settings)
        self._reader = connect(settings, isolation_level="AUTOCOMMIT")
        self._glance = Glance(self.engine)
        self.spare_room = SpareRoom(settings.data_dir)
        self._cache = Cache(settings.cache_bytes)

    def close(self) -> None:
        self._glance.close()
        self._reader.dispose()
        self.engine.dispose()

    def check(self) -> None:
        self.read(sa.select(loose_blobs.c.key).limit(1))
        self.blobs.check()

    def read(self, query: sa.Executable, values: dict[str, Any] | None = None) -> list[Any]:
        with self._reader.connect() as connection:
            return list(connection.execute(query, values))

    def find(self, kind: type[Kind], id: str) -> Kind | None:
        if (record := self._still_open(kind, id)) is not None:
            return record
        rows = self.read(_BY_ID[kind], {"id": id}) if kind.could_be(id) else []
        return kind(**rows[0]._asdict()) if rows else None

    def _still_open(self, kind: type[Kind], id: str) -> Kind | None:
        """The row of a dataset or a model never changes, so it need only be there."""
        record = None if kind is JobRecord else self._cache.record(id)
        return record if isinstance(record, kind) and self._glance.sees(TABLES[kind], id) else None

    def get(self, kind: type[Kind], owner: str, id: str) -> Kind:
        """Always asks the database, so that a deletion counts on every replica at once."""
        record = self.find(kind, id)
        if record is None or record.owner != owner:
            raise kind.unknown(id)
        return record

    def page(self, kind: type[Kind], owner: str, limit: int, after: str | None) -> list[Kind]:
        """Newest first."""
        table = TABLES[kind]
        query = table.select().where(table.c.owner == owner).order_by(table.c.id.desc())
        if after is not None:
            query = query.where(table.c.id < after)
        return [kind(**row._asdict()) for row in self.read(query.limit(limit))]

    @contextmanager
    def file(self, record: Stored, role: str) -> Iterator[Path]:
        """A blob as a local file whose checksum is right."""
        blob = record.blobs[role]
        try:
            with self.blobs.local(blob.key) as path:
                if sha256_of(path) != blob.sha256:
                    raise _damaged(record, blob, "does not match its checksum")
                yield path
        except FileNotFoundError:
            self.get(type(record), record.owner, record.id)  # it may just have been deleted
            raise _damaged(record, blob, "is missing") from None

    def opened(
        self, record: Stored, role: str, load: Callable[[Path], Value], variant: object = None
    ) -> Value:
        """What `load` makes of a blob, kept for the next call with the same `variant`."""
        entry, stamp = self._kept(record, role, variant)
        if entry is None:
            with self.file(record, role) as path:
                entry = Entry(load(path), path.stat().st_size, stamp, record)
            self._cache.put((record.blobs[role].key, variant), entry)
        value: Value = entry.value
        return value

    def _kept(self, record: Stored, role: str, variant: object) -> tuple[Entry | None, object]:
        """What is cached, unless the file has changed since; and the file's stamp."""
        key = record.blobs[role].key
        try:
            stamp = self.blobs.stamp(key)
        except FileNotFoundError:
            stamp = False
        entry = self._cache.get((key, variant))
        return entry if entry is not None and entry.stamp == stamp else None, stamp

    def commit(self, staged: Staged) -> None:
        with self.committing(staged):
            pass

    @contextmanager
    def committing(self, staged: Staged) -> Iterator[sa.Connection]:
        """The transaction that stores what is staged, for other writes to join."""
        keys = list(staged.files)
        if keys:
            with self.engine.begin() as connection:
                due = now() + _TIME_TO_WRITE
                connection.execute(loose_blobs.insert(), [{"key": k, "due": due} for k in keys])
        try:
            for key, path in staged.files.items():
                self.blobs.put(key, path)
            with self.engine.begin() as connection:
                # A blob that is nearly due may be swept by a machine whose clock is ahead.
                safe = loose_blobs.c.due > now() + _TIME_TO_WRITE / 4
                claim = loose_blobs.delete().where(loose_blobs.c.key.in_(keys), safe)
                if connection.execute(claim).rowcount != len(keys):
                    raise Unavailable("storage_unavailable", "Storing took too long. Try again.")
                for record in staged.records:
                    _insert(connection, record)
                yield connection
        except Exception:
            with suppress(Exception):  # the sweep will do it
                self._abandon(keys)
            raise

    def _abandon(self, keys: list[str]) -> None:
        """Remove the blobs of a failed write, unless it was committed and only the reply lost."""
        listed = loose_blobs.c.key.in_(keys)
        with self.engine.begin() as connection:
            # This waits for a commit that is still under way.
            due = loose_blobs.update().where(listed).values(due=now())
            keys = list(connection.scalars(due.returning(loose_blobs.c.key)))
        self._remove(keys)

    def delete(self, kind: type[Record], owner: str, id: str) -> None:
        table = TABLES[kind]
        self.get(kind, owner, id)
        try:
            self.delete_where(table, table.c.id == id)
        except sa.exc.IntegrityError:
            users = self.read(sa.select(models.c.id).where(models.c.dataset_id == id).limit(20))
            raise Conflict(
                "dataset_in_use",
                f"Dataset {id} is used by {', '.join(row.id for row in users)}. "
                "Delete the models that use it first.",
            ) from None
        self._cache.forget({id})

    def delete_where(self, table: sa.Table, condition: sa.ColumnElement[bool]) -> None:
        try:
            self._delete_where(table, condition)
        except sa.exc.OperationalError as error:
            if not isinstance(storage_failure(error), DiskFull):
                raise
            self.spare_room.give_up()
            self._delete_where(table, condition)

    def _delete_where(self, table: sa.Table, condition: sa.ColumnElement[bool]) -> None:
        with self.engine.begin() as connection:
            gone = connection.scalars(table.delete().where(condition).returning(table.c.blobs))
            keys = loosen(connection, [blob for blobs in gone for blob in blobs.values()])
        self.discard(keys)

    def discard(self, keys: list[str]) -> None:
        """Remove loose blobs now or, if that fails, at a later sweep."""
        with suppress(Exception):
            self._remove(keys)

    def _remove(self, keys: list[str]) -> None:
        for key in keys:
            self.blobs.delete(key)
        if keys:
            with self.engine.begin() as connection:
                connection.execute(loose_blobs.delete().where(loose_blobs.c.key.in_(keys)))

    def sweep(self) -> None:
        due = sa.select(loose_blobs.c.key).where(loose_blobs.c.due <= now()).limit(500)
        self._remove([row.key for row in self.read(due)])

    def close_deleted(self) -> None:
        """Let go of what another process has deleted."""
        records = self._cache.records()
        for kind in {type(record) for record in records}:
            ids = {record.id for record in records if type(record) is kind}
            column = TABLES[kind].c.id
            alive = self.read(sa.select(column).where(column.in_(ids)))
            self._cache.forget(ids - {row.id for row in alive})


def loosen(connection: sa.Connection, blobs: Iterable[Blob]) -> list[str]:
    """List blobs for removal, in the transaction that stops referring to them."""
    keys = [blob.key for blob in blobs]
    if keys:
        connection.execute(loose_blobs.insert(), [{"key": key, "due": now()} for key in keys])
    return keys


def _insert(connection: sa.Connection, record: Record) -> None:
    try:
        connection.execute(TABLES[type(record)].insert(), vars(record))
    except sa.exc.IntegrityError:
        if isinstance(record, ModelRecord) and record.dataset_id:  # deleted during the fit
            raise DatasetRecord.unknown(record.dataset_id) from None
        raise


def _damaged(record: Record, blob: Blob, fault: str) -> Damaged:
    return Damaged(
        "damaged_blob",
        f"The {record.noun} {record.id} is damaged: its file {blob.key} {fault}. Restore the "
        f"file from a backup, or delete the {record.noun} and make it again.",
    )
