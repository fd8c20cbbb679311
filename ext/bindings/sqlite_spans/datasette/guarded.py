"""Keeps the profile on a Datasette database's connections, and hidden tables out of its lists."""

# mypy: disable-error-code="import-untyped"
from __future__ import annotations

import functools
import json
import re
import sqlite3
from collections.abc import Callable
from typing import Any

from datasette.database import Database

import sqlite_spans

HAS_TRACES = "SELECT count(*) = 2 FROM pragma_table_info('spans') WHERE name IN ('span_id', 'trace_rowid')"


class Guarded(Database):  # type: ignore[misc]
    """Acts only once the database is found to hold traces, or to have a policy of its own."""

    is_guarded = False

    def setting(self, fallback: bool) -> Any:
        config = self.ds.plugin_config("sqlite-spans", database=self.name, fallback=fallback) or {}
        if set(config) - {"policy"}:
            raise sqlite3.ProgrammingError(f"the plugin's one setting is policy, not {', '.join(config)}")
        return config.get("policy")

    def protect(self, conn: sqlite3.Connection) -> None:
        """Guards `conn`, or puts its guard back: Datasette 1.0 clears the authorizer after using it."""
        if self.is_guarded and restore(conn):
            return
        # Asked at each use, since Phoenix may fill a file that was empty when we first saw it.
        if self.is_guarded or self.setting(False) is not None or conn.execute(HAS_TRACES).fetchone()[0]:
            self.is_guarded = True
            sqlite_spans.guard(conn, self.setting(True))

    def protected(self, job: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(job)
        def run(conn: sqlite3.Connection, *arguments: Any, **options: Any) -> Any:
            self.protect(conn)
            try:
                return job(conn, *arguments, **options)
            except sqlite3.DatabaseError as error:
                if not self.is_guarded or not re.search("is prohibited|not authorized", str(error)):
                    raise
                # Datasette blames the visitor for this kind, and itself for any other.
                raise sqlite3.OperationalError(*error.args) from error

        return run

    async def execute_fn(self, fn: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        return await super().execute_fn(self.protected(fn), *arguments, **options)

    async def execute_write_fn(self, fn: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        return await super().execute_write_fn(self.protected(fn), *arguments, **options)

    async def allowed_names(self) -> set[str] | None:
        """The tables and views that the policy allows, in lower case; None if there is no guard."""

        def read(conn: sqlite3.Connection) -> set[str] | None:
            if not self.is_guarded:
                return None
            self.protect(conn)
            return set(json.loads(conn.execute("SELECT tables FROM temp.guard").fetchone()[0].lower()))

        names: set[str] | None = await self.execute_fn(read)
        return names

    async def shown(self, names: list[str]) -> list[str]:
        allowed = await self.allowed_names()
        return [name for name in names if allowed is None or name.lower() in allowed]

    async def table_names(self) -> list[str]:
        return await self.shown(await super().table_names())

    async def view_names(self) -> list[str]:
        return await self.shown(await super().view_names())

    async def foreign_keys_for_table(self, table: str) -> list[dict[str, str]]:
        keys = await super().foreign_keys_for_table(table)
        shown = await self.shown([key["other_table"] for key in keys])
        # Datasette fails on a key that leaves out the column it refers to.
        return [key for key in keys if key["other_table"] in shown and key["other_column"]]

    async def attached_databases(self) -> list[Any]:
        return [attached for attached in await super().attached_databases() if attached.name != "temp"]


def restore(conn: sqlite3.Connection) -> bool:
    try:
        return bool(conn.execute("SELECT spans_guard_restore()").fetchall()[0][0])
    except sqlite3.OperationalError as error:
        if "no such function" in str(error):
            return False
        raise


def adopt(db: Any) -> bool:
    """Makes a file's Database a Guarded one. No hook lets a plugin choose the class."""
    if db is None or db.is_memory:
        return False
    if not isinstance(db, Guarded):
        db.__class__ = type(type(db).__name__, (Guarded, type(db)), {})
    return True


def guarded_databases(datasette: Any) -> list[Guarded]:
    return [db for db in datasette.databases.values() if isinstance(db, Guarded) and db.is_guarded]
