"""sqlite-spans for Python's sqlite3 module: guarded SQL, filters and trees over LLM-agent traces."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Mapping
from pathlib import Path

__all__ = ["guard", "load", "loadable_path"]


def loadable_path() -> str:
    """The extension's file, for any host that loads one by its path."""
    return str(Path(__file__).resolve().with_name("spans.so"))


def load(conn: sqlite3.Connection) -> None:
    """Adds every function and table to `conn`, and leaves the loading of extensions switched off."""
    if not hasattr(conn, "enable_load_extension"):
        raise sqlite3.NotSupportedError(
            "this Python's sqlite3 module cannot load extensions: use Debian's, Homebrew's or "
            "conda-forge's Python, or build one with --enable-loadable-sqlite-extensions"
        )
    conn.enable_load_extension(True)
    try:
        conn.load_extension(loadable_path())
    finally:
        conn.enable_load_extension(False)


def guard(conn: sqlite3.Connection, policy: Mapping[str, object] | str | None = None) -> None:
    """Loads the extension, and lets `conn` read only what `policy` allows for the rest of its life.

    `policy` is a mapping or its JSON text; None is the default policy. `SELECT * FROM temp.guard`
    then shows what is in force. A bad policy, or a second call, raises sqlite3.DatabaseError.
    """
    load(conn)
    text = policy if isinstance(policy, str) else json.dumps(dict(policy or {}))
    quoted = text.replace("'", "''")
    conn.execute(f"CREATE VIRTUAL TABLE temp.guard USING spans_guard('{quoted}')")
