"""A search of spans, traces or sessions: its form, its SQL and its rows as CSV."""

from __future__ import annotations

import csv
import io
import json
import re
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any
from urllib.parse import urlencode

PAGE_SIZE = 50
LAST_PAGE = 10**6
# The filter tables' columns that a list shows, with their headings. The first says which row it is.
COLUMNS = {
    "span": {
        "name": "Span",
        "span_kind": "Kind",
        "status_code": "Status",
        "start_time": "Started (UTC)",
        "latency_ms": "Latency (ms)",
        "llm_token_count_prompt": "Tokens in",
        "llm_token_count_completion": "Tokens out",
        "input": "Input",
        "trace_id": "Trace",
    },
    "trace": {
        "trace_id": "Trace",
        "start_time": "Started (UTC)",
        "latency_ms": "Latency (ms)",
        "num_spans": "Spans",
        "error_count": "Errors",
        "token_count_total": "Tokens",
        "total_cost": "Cost ($)",
        "input": "Input",
    },
    "session": {
        "session_id": "Session",
        "start_time": "Started (UTC)",
        "duration_ms": "Duration (ms)",
        "num_traces": "Traces",
        "num_traces_with_error": "With errors",
        "token_count_total": "Tokens",
        "total_cost": "Cost ($)",
        "first_input": "First input",
    },
}
ALSO_IN_CSV = {
    "span": ["span_id", "parent_id", "project", "model", "total_cost", "output", "status_message"],
    "trace": ["project", "output"],
    "session": ["project", "last_output"],
}
EXAMPLES = {
    "span": ["status_code == 'ERROR'", "span_kind == 'LLM' and latency_ms > 2000", "parent_id is None"],
    "trace": ["error_count > 0", "num_spans > 10", "token_count_total > 5000"],
    "session": ["num_traces > 1", "num_traces_with_error > 0"],
}


class BadSearch(Exception):
    def __init__(self, message: str, place: str = "", hint: str = "") -> None:
        super().__init__(message)
        self.message, self.place, self.hint = message, place, hint


@dataclass(frozen=True)
class Search:
    grain: str = "span"
    filter: str = ""
    project: str = ""
    since: str = ""
    until: str = ""
    sort: str = "-start_time"
    page: str = "1"

    @classmethod
    def of(cls, arguments: Any) -> Search:
        return cls(**{name: arguments.get(name) or usual for name, usual in asdict(cls()).items()})

    def query_string(self, **changes: object) -> str:
        """This search with `changes`, from its first page unless they name another."""
        changed = replace(self, **{"page": "1", **{key: str(value) for key, value in changes.items()}})
        usual = asdict(Search())
        return "?" + urlencode({key: value for key, value in asdict(changed).items() if value != usual[key]})

    async def check(self, db: Any) -> list[str]:
        """Raises BadSearch, or gives the filter's warnings."""
        if self.grain not in COLUMNS:
            raise BadSearch(f"grain must be one of: {', '.join(COLUMNS)}")
        if self.sort.removeprefix("-") not in COLUMNS[self.grain]:
            raise BadSearch(f"sort must be one of: {', '.join(COLUMNS[self.grain])}")
        if not re.fullmatch(r"[1-9][0-9]{0,5}", self.page):
            raise BadSearch(f"page must be a whole number from 1 to {LAST_PAGE - 1}")
        for label, given in (("Since", self.since), ("Until", self.until)):
            try:
                await db.execute("SELECT spans_time(?)", [given.strip() or None], log_sql_errors=False)
            except sqlite3.OperationalError as error:
                raise BadSearch(f"{label} is {error}") from error
        checked = await db.execute("SELECT span_filter_check(?, ?)", [self.filter, self.grain])
        verdict = json.loads(checked.single_value())
        if fault := verdict["error"]:
            message, _, place = fault["message"].partition("\n")
            raise BadSearch(message, place, fault["hint"] or "")
        return list(verdict["warnings"])

    async def ids(self, db: Any, limit: int = -1) -> list[int]:
        """The matching row ids in order: all of them, or `limit` from the start of this page."""
        tests = [
            f"start_time {operator} spans_time(:{name})"
            for name, operator in (("since", ">="), ("until", "<"))
            if getattr(self, name).strip()
        ]
        direction = " DESC" if self.sort.startswith("-") else ""
        skipped = (int(self.page) - 1) * PAGE_SIZE if limit > 0 else 0
        found = await db.execute(
            f"SELECT id FROM {self.grain}_filter(:filter{', :project' if self.project else ''})"
            f"{' WHERE ' if tests else ''}{' AND '.join(tests)}"
            f" ORDER BY {self.sort.removeprefix('-')}{direction}, id{direction}"
            + (f" LIMIT {limit} OFFSET {skipped}" if limit > 0 else ""),
            asdict(self),
            log_sql_errors=False,
        )
        return [row[0] for row in found]

    async def rows(self, db: Any, ids: Sequence[int], columns: Iterable[str]) -> list[Any]:
        found = await db.execute(
            f"SELECT {', '.join(columns)}, id FROM {self.grain}_filter('')"
            " WHERE id IN (SELECT value FROM json_each(?))",
            [json.dumps(ids)],
        )
        by_id = {row["id"]: row for row in found}
        return [by_id[row_id] for row_id in ids if row_id in by_id]


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    out = io.StringIO()
    csv.writer(out).writerows(
        [
            "'" + cell if isinstance(cell, str) and re.match(r"\s*[-=+@]|[\t\r]", cell) else cell
            for cell in row
        ]
        for row in rows
    )
    return out.getvalue()
