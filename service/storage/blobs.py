"""Where the bytes are kept: a folder, or an S3 bucket. A key is written once."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

from obstore.store import S3Store

from service.settings import Settings
from service.storage.records import Blob

_WORTH_SYNCING_BYTES = 8 << 20


def blob_of(sha256: str, prefix: str) -> Blob:
    """A new key for a file. Each prefix holds one sort of content."""
    return Blob(f"{prefix}/{secrets.token_hex(16)}", sha256)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write(path: Path, parts: Sequence[memoryview], blobs: "Folder | Bucket") -> str:
    """Write a file that is to be put there, and return its SHA-256, which is taken meanwhile."""

    def save() -> None:
        with path.open("wb") as file:
            file.writelines(parts)
        blobs.prepare(path)

    digest = hashlib.sha256()
    with ThreadPoolExecutor(1) as other:
        saving = other.submit(save)
        for part in parts:
            digest.update(part)
        saving.result()
    return digest.hexdigest()


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Folder:
    """Files are moved in and mapped where they lie, so a large table is never copied."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def prepare(self, source: Path) -> None:
        """Leave `put` little to wait for."""
        if source.stat().st_size >= _WORTH_SYNCING_BYTES:
            _sync(source)

    def put(self, key: str, source: Path) -> None:
        path = self._root / key
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(source, path)
        for each in (path, path.parent, self._root, self._root.parent):
            _sync(each)

    @contextmanager
    def local(self, key: str) -> Iterator[Path]:
        yield self._root / key

    def stamp(self, key: str) -> object:
        """Changes when a file does, which would change an array that is mapped from it."""
        status = os.stat(f"{self._root}/{key}")
        return status.st_size, status.st_mtime_ns

    def delete(self, key: str) -> None:
        (self._root / key).unlink(missing_ok=True)

    def check(self) -> None:
        self._root.mkdir(exist_ok=True)


class Bucket:
    def __init__(self, url: str, settings: Settings, scratch: Path) -> None:
        secret = settings.s3_secret_key
        given = {
            "endpoint": settings.s3_endpoint,
            "region": settings.s3_region,
            "access_key_id": settings.s3_access_key,
            "secret_access_key": secret and secret.get_secret_value(),
        }
        config: Any = {name: value for name, value in given.items() if value}
        self._scratch = scratch
        self._store = S3Store.from_url(
            url,
            config=config,
            client_options={
                "allow_http": (settings.s3_endpoint or "").startswith("http://"),
                # The default of 30 s covers a whole download, which a large table may outlast.
                "timeout": timedelta(minutes=10),
            },
            retry_config={"max_retries": 4, "retry_timeout": timedelta(seconds=10)},
        )

    def prepare(self, source: Path) -> None:
        pass

    def put(self, key: str, source: Path) -> None:
        self._store.put(key, source)

    @contextmanager
    def local(self, key: str) -> Iterator[Path]:
        path = self._scratch / secrets.token_hex(8)
        try:
            with path.open("wb") as file:
                file.writelines(self._store.get(key).stream())
            yield path
        finally:
            path.unlink(missing_ok=True)

    def stamp(self, key: str) -> object:
        return None

    def delete(self, key: str) -> None:
        self._store.delete(key)

    def check(self) -> None:
        self._store.list_with_delimiter("ready")


def open_blobs(settings: Settings, scratch: Path) -> Folder | Bucket:
    if settings.blob_url is None:
        return Folder(settings.data_dir.absolute() / "blobs")
    return Bucket(settings.blob_url, settings, scratch)
