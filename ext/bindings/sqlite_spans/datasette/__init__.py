"""The Datasette plugin's hooks. Each database of traces is guarded, and gets pages under /-/spans."""

# mypy: disable-error-code="import-untyped"
from __future__ import annotations

import json
import sqlite3
from collections.abc import Awaitable, Callable
from typing import Any

import click
import pluggy
from markupsafe import Markup

from . import pages
from .guarded import adopt, guarded_databases

hookimpl = pluggy.HookimplMarker("datasette")


@hookimpl
def startup(datasette: Any) -> Callable[[], Awaitable[None]]:
    async def check() -> None:
        for db in datasette.databases.values():
            try:
                if adopt(db):
                    await db.allowed_names()
            except sqlite3.Error as error:
                raise click.ClickException(f"sqlite-spans cannot guard {db.name}: {error}") from error
        if datasette.crossdb and guarded_databases(datasette):
            raise click.ClickException("--crossdb would read traces past the guard of sqlite-spans")

    return check


@hookimpl(trylast=True)
def prepare_connection(conn: sqlite3.Connection, database: str, datasette: Any) -> None:
    db = datasette.databases.get(database)
    if adopt(db):
        db.protect(conn)


@hookimpl(trylast=True, optionalhook=True)
def permission_allowed(datasette: Any, action: str, resource: Any) -> Callable[[], Awaitable[bool | None]]:
    async def decide() -> bool | None:
        if action not in ("view-table", "view-database-download"):
            return None
        name, table = resource if action == "view-table" else (resource, None)
        # A download names the database by its route.
        for db in datasette.databases.values():
            if name in (db.name, db.route) and adopt(db):
                allowed = await db.allowed_names()
                if allowed is not None and (table is None or table.lower() not in allowed):
                    return False
        return None

    return decide


@hookimpl(optionalhook=True)
def permission_resources_sql(datasette: Any, action: str) -> Any:
    """Datasette 1.0 asks this in place of permission_allowed."""
    if action != "view-database-download":
        return None
    from datasette.permissions import PermissionSQL

    return PermissionSQL(
        sql="SELECT value AS parent, NULL AS child, 0 AS allow, 'guarded by sqlite-spans' AS reason "
        "FROM json_each(:sqlite_spans_guarded)",
        params={"sqlite_spans_guarded": json.dumps([db.name for db in guarded_databases(datasette)])},
    )


@hookimpl
def extra_template_vars(datasette: Any, database: str | None, view_name: str | None) -> dict[str, object]:
    is_guarded = datasette.databases.get(database) in guarded_databases(datasette)
    return {"allow_download": False} if view_name == "database" and is_guarded else {}


@hookimpl
def register_routes() -> list[tuple[str, Callable[..., Any]]]:
    database = r"^/-/spans/(?P<database>[^/.]+)"
    return [
        (r"^/-/spans/?$", pages.home),
        (database + r"(?P<csv>\.csv)?$", pages.search),
        (database + r"/trace/(?P<id>[^/]+)$", pages.trace),
        (database + r"/span/(?P<id>[^/]+)$", pages.span),
    ]


@hookimpl
def menu_links(datasette: Any) -> list[dict[str, str]]:
    link = {"href": datasette.urls.path("/-/spans"), "label": "Search traces"}
    return [link] if guarded_databases(datasette) else []


@hookimpl
def extra_body_script(datasette: Any, database: str | None, view_name: str | None) -> str | None:
    """A link on the database's page, where a first visitor will see it without opening a menu."""
    db = datasette.databases.get(database)
    if view_name != "database" or db not in guarded_databases(datasette):
        return None
    link = Markup('<p><a class="search-traces" href="{}"><b>Search traces</b></a></p>')
    quoted = json.dumps(link.format(pages.base_url(datasette, db)))
    return f'document.querySelector(".page-header")?.insertAdjacentHTML("afterend", {quoted});'


@hookimpl
def render_cell(value: object, column: str, database: str, datasette: Any) -> str | None:
    db = datasette.databases.get(database)
    if column not in pages.LINKED or not isinstance(value, str) or db not in guarded_databases(datasette):
        return None
    return pages.link(pages.base_url(datasette, db), column, value)
