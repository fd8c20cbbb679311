import shutil
import sqlite3

import pytest
from support import DATA, SHARED, connect, create_tables


@pytest.fixture(scope="session")
def pristine_fixture(tmp_path_factory):
    """The conformance database: built from our rows, or Phoenix's own file when that is at hand."""
    path = tmp_path_factory.mktemp("fixture") / "fixture.db"
    if SHARED:
        shutil.copyfile(SHARED / "conformance" / "fixture.db", path)
    else:
        db = sqlite3.connect(path, isolation_level=None)
        create_tables(db)
        db.executescript("BEGIN;" + (DATA / "rows.sql").read_bytes().decode() + "COMMIT;")
        db.close()
    return path


@pytest.fixture
def fixture_path(pristine_fixture, tmp_path):
    """A copy that a test may change."""
    return shutil.copyfile(pristine_fixture, tmp_path / "traces.db")


@pytest.fixture
def db(fixture_path):
    connection = connect(fixture_path)
    connection.execute("PRAGMA synchronous = OFF")
    yield connection
    connection.close()


@pytest.fixture(scope="session")
def shared_db(pristine_fixture):
    """One connection for all the tests that only read."""
    connection = connect(pristine_fixture)
    yield connection
    connection.close()


def pytest_unconfigure(config):
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    failed = len(stats.get("failed", [])) + len(stats.get("error", []))
    print(f"{len(stats.get('passed', []))} passed, {failed} failed")
