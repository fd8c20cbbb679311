"""What a user of the installed Python package does: import traces, then question them under a guard."""

import json
import sqlite3
import sys
from pathlib import Path

import sqlite_spans

conn = sqlite3.connect("traces.db")
sqlite_spans.load(conn)
conn.execute("SELECT spans_import(?)", [Path(sys.argv[1]).read_bytes()]).fetchall()
conn.commit()
sqlite_spans.guard(conn, {"tables": {"spans": {"description": "It's a span", "hide": ["events"]}}})
refused = 0
for forbidden in ("SELECT * FROM traces", "DELETE FROM spans", "SELECT load_extension('spans')"):
    try:
        conn.execute(forbidden)
    except sqlite3.DatabaseError:
        refused += 1
conn.rollback()
(reply,) = conn.execute("SELECT safe_sql('SELECT count(*) FROM spans')").fetchone()
print(json.dumps([json.loads(reply)["rows"], refused, sqlite_spans.loadable_path()]))
