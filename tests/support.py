"""What every test file shares: where things are, and connections with the extension loaded."""

import json
import os
import sqlite3
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT / "tests" / "data"
BUILD = Path(os.environ.get("SPANS_BUILD", ROOT / "build"))
EXTENSION = BUILD / "spans.so"
PROGRAM = BUILD / "sqlite-spans"
SHARED = Path(os.environ["SPANS_SHARED"]) if os.environ.get("SPANS_SHARED") else None
SANITIZED = bool(os.environ.get("SPANS_SANITIZED"))


def connect(path=":memory:", **options):
    db = sqlite3.connect(path, isolation_level=None, **options)
    db.enable_load_extension(True)
    db.load_extension(str(EXTENSION))
    db.enable_load_extension(False)
    return db


def guard(db, policy=None):
    quoted = json.dumps(policy or {}).replace("'", "''")
    db.execute(f"CREATE VIRTUAL TABLE temp.guard USING spans_guard('{quoted}')")
    return db


def create_tables(db):
    db.executescript("BEGIN;" + (DATA / "schema.sql").read_text() + "COMMIT;")


def one(db, sql, *parameters):
    return db.execute(sql, parameters).fetchone()[0]


def column(db, sql, *parameters):
    return [row[0] for row in db.execute(sql, parameters)]


def safe_sql(db, sql, params=None, **options):
    arguments = [json.dumps(given) if given else None for given in (params, options)]
    return json.loads(one(db, "SELECT safe_sql(?, ?, ?)", sql, *arguments))


def safe_rows(db, sql, params=None, **options):
    reply = safe_sql(db, sql, params, **options)
    assert "error" not in reply, (sql, reply)
    return reply["rows"]


def cases(name):
    return [json.loads(line) for line in (DATA / name).read_bytes().splitlines()]


def program_environment():
    """Our own programs link the sanitizers themselves, and can afford the leak check."""
    return {key: value for key, value in os.environ.items() if key not in ("LD_PRELOAD", "ASAN_OPTIONS")}


def run(*arguments, program=PROGRAM, **options):
    options.setdefault("env", program_environment())
    options.setdefault("text", True)
    return subprocess.run([program, *map(str, arguments)], capture_output=True, check=False, **options)


def questions():
    """The demo's questions, as (question, SQL); each takes the parameter :project."""
    blocks = (ROOT / "demo" / "questions.sql").read_text().strip().split("\n\n")
    return [tuple(block.removeprefix("-- ").split("\n", 1)) for block in blocks]
