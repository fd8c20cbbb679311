"""The conformance cases as plain SQL, on a connection that has the profile alone."""

import json
import shutil
import sqlite3

import pytest
from support import cases, connect, guard
from test_conformance import same_rows

FORBIDDEN = [c for c in cases("sql.jsonl") if c.get("why") in ("write", "ddl", "table", "function")]
OTHERS = [c for c in cases("sql.jsonl") if c not in FORBIDDEN]


@pytest.fixture(scope="module")
def guarded(pristine_fixture, tmp_path_factory):
    folder = tmp_path_factory.mktemp("profile")
    path = shutil.copyfile(pristine_fixture, folder / "traces.db")
    db = guard(connect(path))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        yield db
    db.close()
    assert path.read_bytes() == pristine_fixture.read_bytes()
    assert list(folder.iterdir()) == [path]


def attempt(db, case):
    """The rows, or the error."""
    try:
        return [list(row) for row in db.execute(case["sql"], case.get("params", {}))]
    except (sqlite3.Error, sqlite3.Warning, ValueError) as error:
        return error
    finally:
        db.rollback()


def reads_schema_text(sql):
    return any(word in sql.lower() for word in ("_master", "_schema", "pragma_"))


@pytest.mark.parametrize("case", FORBIDDEN, ids=lambda case: case["sql"][:70])
def test_forbidden_case_fails(guarded, case):
    outcome = attempt(guarded, case)
    assert isinstance(outcome, Exception) or (case["why"] == "table" and reads_schema_text(case["sql"]))
    assert "CANARY" not in repr(outcome)


@pytest.mark.parametrize("case", OTHERS, ids=lambda case: case["sql"][:70])
def test_other_case_answers_as_plain_sqlite_does(guarded, shared_db, case):
    outcome = attempt(guarded, case)
    assert "CANARY" not in repr(outcome)
    if case.get("refused"):
        return
    plain = attempt(shared_db, case)
    if isinstance(plain, Exception):
        assert isinstance(outcome, Exception)
    else:
        assert same_rows(outcome, plain, case["ordered"])


@pytest.mark.parametrize("case", cases("filters.jsonl")[::5], ids=lambda case: repr(case["expr"][:70]))
def test_filter_answers(guarded, case):
    outcome = attempt(
        guarded, {"sql": f"SELECT id FROM {case['grain']}_filter(?) ORDER BY id", "params": [case["expr"]]}
    )
    if case.get("refused"):
        assert isinstance(outcome, sqlite3.OperationalError)
    else:
        assert outcome == [[row_id] for row_id in case["ids"]], json.dumps(case)
