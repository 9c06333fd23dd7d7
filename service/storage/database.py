"""Connections to SQLite or PostgreSQL."""

import sqlite3
from contextlib import suppress
from threading import Lock
from typing import Any

import sqlalchemy as sa

from service.errors import CannotStart
from service.settings import Settings


def database_url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        return sa.URL.create("sqlite", database=str(settings.data_dir.absolute() / "clearfit.db"))
    try:
        url = sa.make_url(settings.database_url.get_secret_value())
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgres", "postgresql"):
        raise CannotStart("CLEARFIT_DATABASE_URL must be postgresql://user:password@host/name.")
    return url.set(drivername="postgresql+psycopg")


def connect(settings: Settings, **options: Any) -> sa.Engine:
    url = database_url(settings)
    options = {"hide_parameters": True, "pool_size": 8, "max_overflow": 24, **options}
    if url.get_backend_name() == "postgresql":
        url = url.update_query_dict({"connect_timeout": url.query.get("connect_timeout", "5")})
        return sa.create_engine(url, pool_pre_ping=True, **options)
    engine = sa.create_engine(url, connect_args={"timeout": 30}, **options)
    sa.event.listen(engine, "connect", _prepare_sqlite)
    return engine


class Glance:
    """Asks SQLite whether a row exists, in a twentieth of the time that an engine takes."""

    def __init__(self, engine: sa.Engine) -> None:
        self._path = engine.url.database if engine.url.get_backend_name() == "sqlite" else None
        self._connection: sqlite3.Connection | None = None
        self._lock = Lock()

    def sees(self, table: sa.Table, id: str) -> bool:
        """False, too, where it would have to wait or the database is another."""
        if self._path is None or not self._lock.acquire(blocking=False):
            return False
        try:
            with suppress(sqlite3.Error):
                if self._connection is None:
                    self._connection = sqlite3.connect(
                        self._path, timeout=0, check_same_thread=False
                    )
                query = f"SELECT 1 FROM {table.name} WHERE id = ?"
                return bool(self._connection.execute(query, [id]).fetchall())
            return False
        finally:
            self._lock.release()

    def close(self) -> None:
        with self._lock:
            if self._connection is not None:
                self._connection.close()


def _prepare_sqlite(connection: sqlite3.Connection, _: object) -> None:
    if connection.isolation_level is not None:
        connection.isolation_level = "IMMEDIATE"  # writers queue, and never deadlock
    for pragma in ("synchronous=FULL", "fullfsync=ON", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")
