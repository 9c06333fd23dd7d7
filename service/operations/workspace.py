"""Everything outside itself that an operation may touch. It is the same inline and in a job."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from service.errors import Invalid, NotFound
from service.schemas.tables import ReadOptions, TableSource
from service.settings import Limits
from service.storage import model_file
from service.storage.blobs import write
from service.storage.records import Blob, DatasetRecord, ModelRecord, now
from service.storage.scratch import Scratch
from service.storage.store import Staged, Store
from service.tables import stored
from service.tables.read import read_file, read_json, with_options
from service.tables.table import Table

Decoded = TypeVar("Decoded")


class Upload(NamedTuple):
    path: Path
    filename: str | None


class Watcher:
    """Told what an operation is doing. It may raise, to stop the operation or move it."""

    def reserve(self, seconds: float) -> None:
        pass

    def progress(self, done: int, total: int, stage: str) -> None:
        pass

    def keep_one_thread(self) -> None:
        pass

    def read(self, upload: Upload, options: ReadOptions, limits: Limits) -> Table:
        return read_file(upload.path, upload.filename, options, limits)


class Workspace:
    """One API key's resources. Writes are staged, and stored only if the operation returns."""

    def __init__(
        self,
        store: Store,
        owner: str,
        limits: Limits,
        scratch: Scratch,
        uploads: Mapping[str, Upload] | None = None,
        watcher: Watcher | None = None,
    ) -> None:
        self.limits = limits
        self.staged = Staged()
        self.uploads = uploads or {}
        self._store = store
        self._owner = owner
        self._scratch = scratch
        self._watcher = watcher or Watcher()
        self._datasets: dict[str, tuple[DatasetRecord, Table]] = {}

    def table(self, field: str, value: TableSource | None, options: ReadOptions) -> Table | None:
        """The table in a request's field: an upload, a dataset or inline JSON."""
        if field in self.uploads:
            return self._watcher.read(self.uploads[field], options, self.limits)
        if value is None:
            return None
        if not isinstance(value, str):
            return read_json(value, options, self.limits)
        try:
            return with_options(self.dataset(value)[1], options)
        except NotFound as error:
            if value.startswith(DatasetRecord.prefix + "_"):
                raise
            advice = f"To send a file, upload it: curl -F {field}=@table.csv"
            raise NotFound(error.code, f"`{field}`: {error.detail} {advice}") from None

    def shape(self, value: TableSource | None) -> tuple[int, int] | None:
        """Rows and columns, if this is one of the owner's datasets."""
        record = self._store.find(DatasetRecord, value) if isinstance(value, str) else None
        if record is None or record.owner != self._owner:
            return None
        return record.n_rows, record.n_columns

    def dataset(self, id: str) -> tuple[DatasetRecord, Table]:
        if id not in self._datasets:
            record = self._store.get(DatasetRecord, self._owner, id)
            self._datasets[id] = record, self._store.opened(record, "table", stored.load)
        return self._datasets[id]

    def model(
        self, id: str, decode: Callable[[dict[str, Any]], Decoded]
    ) -> tuple[ModelRecord, Decoded]:
        """The decoded value is kept for this `decode`, and shared between threads."""
        record = self._store.get(ModelRecord, self._owner, id)
        return record, self._store.opened(
            record, "model", lambda path: decode(model_file.load(path)), decode
        )

    def model_table(self, record: ModelRecord) -> Table | None:
        """The table that was given to `save_model`."""
        if "table" in record.blobs:
            return self._store.opened(record, "table", stored.load)
        return None if record.dataset_id is None else self.dataset(record.dataset_id)[1]

    def save_dataset(self, table: Table, name: str | None) -> DatasetRecord:
        if name is None and "data" in self.uploads:
            name = self.uploads["data"].filename
        record = DatasetRecord(
            id=DatasetRecord.new_id(),
            owner=self._owner,
            created_at=now(),
            name=_storable(name),
            n_rows=table.n_rows,
            n_columns=len(table.names),
            blobs={"table": self._stage_table(table)},
        )
        self.staged.records.append(record)
        return record

    def save_model(
        self,
        content: dict[str, Any],
        *,
        name: str | None,
        kind: str,
        target: list[str],
        table: Table | None,
        dataset_id: str | None,
    ) -> ModelRecord:
        """A table that is not the dataset's own is kept with the model, and deleted with it."""
        path = self._scratch.file()
        model_file.dump(content, path)
        blobs = {"model": self.staged.blob(path, "models")}
        if table is not None and (dataset_id is None or table is not self.dataset(dataset_id)[1]):
            blobs["table"] = self._stage_table(table)
        record = ModelRecord(
            id=ModelRecord.new_id(),
            owner=self._owner,
            created_at=now(),
            name=_storable(name),
            kind=kind,
            target=target,
            dataset_id=dataset_id,
            blobs=blobs,
        )
        self.staged.records.append(record)
        return record

    def reserve(self, seconds: float) -> None:
        """State the work that remains. If it is long, the operation starts again in a worker."""
        if seconds > self.limits.max_work_seconds:
            raise Invalid(
                "too_much_work",
                f"This would take about {seconds:,.0f} s, and the limit is "
                f"{self.limits.max_work_seconds:,g} s (CLEARFIT_MAX_WORK_SECONDS). Ask for fewer "
                "repeats, permutations, folds, features or rows, or for a simpler model.",
            )
        self._watcher.reserve(seconds)

    def progress(self, done: int, total: int, stage: str) -> None:
        self._watcher.progress(done, total, stage)

    def keep_one_thread(self) -> None:
        """State that the work, however long, is on matrices too small for BLAS threads to help."""
        self._watcher.keep_one_thread()

    def _stage_table(self, table: Table) -> Blob:
        path = self._scratch.file()
        return self.staged.blob(path, "tables", write(path, stored.parts(table), self._store.blobs))


def _storable(name: str | None) -> str | None:
    if name is not None and "\0" in name:
        raise Invalid("invalid_request", "`name` holds a NUL character. Remove it.")
    return name
