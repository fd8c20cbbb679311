"""The plugin's pages: a search, a trace and a span."""

# mypy: disable-error-code="import-untyped"
from __future__ import annotations

import html
import json
import re
import sqlite3
from collections.abc import Callable
from typing import Any

from datasette import Forbidden, NotFound, Response
from datasette.database import QueryInterrupted
from datasette.utils import LimitedWriter, tilde_decode, tilde_encode
from datasette.utils.asgi import AsgiStream
from markupsafe import Markup

from .guarded import guarded_databases
from .search import ALSO_IN_CSV, COLUMNS, EXAMPLES, PAGE_SIZE, BadSearch, Search, as_csv

LINKED = {"trace_id": "trace", "span_id": "span", "parent_id": "span"}
# A filter can reach any of these, so a visitor must be allowed each one that the policy allows.
READ_TABLES = {"spans", "traces", "projects", "project_sessions", "span_costs", "span_cost_details"} | {
    f"{owner}_annotations" for owner in ("span", "trace", "document", "project_session")
}
CSV_BATCH = 200
# A span's row in the waterfall, whose tooltip ends with its id.
WATERFALL_ROW = re.compile(r"<g><title>[^<\n]*\n([^<\n]*)</title>.*?</g>")
TOO_SLOW = BadSearch(
    "The search ran past Datasette's time limit.",
    hint="narrow the time range, or raise the setting sql_time_limit_ms",
)


def base_url(datasette: Any, db: Any) -> str:
    return str(datasette.urls.path(f"/-/spans/{tilde_encode(db.route)}"))


def link(base: str, column: str, own_id: str, label: object = None) -> Markup:
    address = f"{base}/{LINKED[column]}/{tilde_encode(own_id)}"
    return Markup('<a href="{}">{}</a>').format(address, label or own_id)


def shown_cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 4):.3g}"
    return f"{value:,}" if isinstance(value, int) else "" if value is None else str(value)[:300]


async def may_view(datasette: Any, actor: Any, database: str, table: str) -> bool:
    if hasattr(datasette, "allowed"):  # Datasette 1.0
        from datasette.resources import TableResource

        resource = TableResource(database, table)
        return bool(await datasette.allowed(action="view-table", resource=resource, actor=actor))
    permissions = [("view-table", (database, table)), ("view-database", database), "view-instance"]
    return bool((await datasette.check_visibility(actor, permissions=permissions))[0])


async def may_search(datasette: Any, actor: Any, db: Any) -> bool:
    allowed = await db.allowed_names()
    return "spans" in allowed and all(
        [await may_view(datasette, actor, db.name, table) for table in READ_TABLES & allowed]
    )


async def database_of(datasette: Any, request: Any) -> Any:
    for db in guarded_databases(datasette):
        if db.route == tilde_decode(request.url_vars["database"]):
            if not await may_search(datasette, request.actor, db):
                raise Forbidden("You do not have permission to view these traces")
            return db
    raise NotFound("There is no database of traces with that name")


async def render(datasette: Any, request: Any, db: Any, page: str, status: int, **context: object) -> Any:
    context.update(database=db.name, base=base_url(datasette, db), link=link, shown_cell=shown_cell)
    text = await datasette.render_template(f"sqlite_spans_{page}.html", context, request=request)
    return Response.html(text, status=status)


async def home(datasette: Any, request: Any) -> Any:
    for db in guarded_databases(datasette):
        if await may_search(datasette, request.actor, db):
            return Response.redirect(base_url(datasette, db))
    raise NotFound("There is no database of traces here")


async def download(datasette: Any, db: Any, wanted: Search) -> Any:
    columns = [*COLUMNS[wanted.grain], *ALSO_IN_CSV[wanted.grain]]
    ids = await wanted.ids(db, -1 if datasette.setting("allow_csv_stream") else PAGE_SIZE)

    async def write(stream: Any) -> None:
        limited = LimitedWriter(stream, datasette.setting("max_csv_mb"))
        await limited.write(as_csv([[*columns, "id"]]))
        for start in range(0, len(ids), CSV_BATCH):
            await limited.write(as_csv(await wanted.rows(db, ids[start : start + CSV_BATCH], columns)))

    headers = {"content-disposition": f'attachment; filename="{wanted.grain}s.csv"'}
    return AsgiStream(write, headers=headers, content_type="text/csv; charset=utf-8")


async def project_names(db: Any) -> list[str]:
    if "projects" not in await db.allowed_names():
        return []
    return [row[0] for row in await db.execute("SELECT name FROM projects WHERE name NOTNULL ORDER BY 1")]


async def search(datasette: Any, request: Any) -> Any:
    db = await database_of(datasette, request)
    wanted = Search.of(request.args)
    found: dict[str, object] = {"search": wanted, "grains": COLUMNS, "examples": EXAMPLES}
    try:
        found["projects"] = await project_names(db)
        found["warnings"] = await wanted.check(db)
        if request.url_vars["csv"]:
            return await download(datasette, db, wanted)
        ids = await wanted.ids(db, PAGE_SIZE + 1)
        columns = [*COLUMNS[wanted.grain], *(["span_id"] if wanted.grain == "span" else [])]
        found["rows"] = await wanted.rows(db, ids[:PAGE_SIZE], columns)
        found.update(has_more=len(ids) > PAGE_SIZE, skipped=(int(wanted.page) - 1) * PAGE_SIZE)
    except BadSearch as fault:
        found["fault"] = fault
    except QueryInterrupted:
        found["fault"] = TOO_SLOW
    except sqlite3.DatabaseError as error:
        found["fault"] = BadSearch(str(error))
    return await render(datasette, request, db, "search", 400 if "fault" in found else 200, **found)


async def one_row(
    datasette: Any, request: Any, grain: str, columns: str, describe: Callable[[str, Any], dict[str, object]]
) -> Any:
    db = await database_of(datasette, request)
    sql = f"SELECT {columns} FROM {grain}_filter('') WHERE {grain}_id = ?"
    try:
        row = (await db.execute(sql, [tilde_decode(request.url_vars["id"])], log_sql_errors=False)).first()
    except QueryInterrupted:
        fault = BadSearch(f"This {grain} took longer to read than the setting sql_time_limit_ms allows.")
    except sqlite3.DatabaseError as error:
        fault = BadSearch(str(error))
    else:
        if row:
            context = describe(base_url(datasette, db), row)
            return await render(datasette, request, db, grain, 200, row=row, **context)
        fault = BadSearch(f"There is no {grain} with this id.")
        return await render(datasette, request, db, "base", 404, fault=fault)
    return await render(datasette, request, db, "base", 400, fault=fault)


def describe_trace(base: str, row: Any) -> dict[str, object]:
    def linked(match: re.Match[str]) -> str:
        return link(base, "span_id", html.unescape(match[1]), Markup(match[0]))

    return {
        # trace_waterfall() escapes every piece of span text that it writes.
        "waterfall": Markup(WATERFALL_ROW.sub(linked, row["waterfall"] or "")),
        "its_spans": Search(filter=f"trace_id == {row['trace_id']!r}", sort="start_time").query_string(),
    }


def describe_span(base: str, row: Any) -> dict[str, object]:
    try:
        outline = json.dumps(json.loads(row["attributes"]), indent=2, ensure_ascii=False)
        return {"attributes": outline.encode(errors="backslashreplace").decode()}
    except (TypeError, ValueError, RecursionError):
        return {"attributes": row["attributes"]}


async def trace(datasette: Any, request: Any) -> Any:
    columns = "trace_id, project, input, output, trace_waterfall(trace_id, 'svg') AS waterfall"
    return await one_row(datasette, request, "trace", columns, describe_trace)


async def span(datasette: Any, request: Any) -> Any:
    columns = "name, span_id, parent_id, trace_id, project, attributes, span_text(id) AS text"
    return await one_row(datasette, request, "span", columns, describe_span)
