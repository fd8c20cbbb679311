"""sqlite-spans import: files, pipes and gzip; and what a failure, a signal or Phoenix leaves."""

import gzip
import json
import os
import pty
import resource
import signal
import struct
import subprocess
import time

import pytest
from otlp import lines, load, protobuf, request, rows, span
from support import BUILD, PROGRAM, connect, one, program_environment, run

SMALL = lines(request(span(1)), request(span(2, 1)))


@pytest.fixture(scope="module")
def large():
    """Several times what the program reads at once."""
    return run("spans", "usual", 3000, 1, program=BUILD / "tests" / "generate", text=False).stdout


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t.db"


def write(path, name, content):
    (path.parent / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return path.parent / name


def start(path, **options):
    return subprocess.Popen(
        [PROGRAM, "import", path, "-"], stdin=subprocess.PIPE, env=program_environment(), **options
    )


def test_several_files_and_standard_input(path):
    note = {"span_id": f"{2:016x}", "name": "n", "result": {"score": 1}}
    files = [write(path, "a.json", lines(note)), write(path, "b", gzip.compress(protobuf(request(span(1)))))]
    done = run("import", path, *files, "-", "--project", "mine", input=SMALL)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout == (
        "Imported 2 new spans (1 new trace, 0 new sessions); skipped 1 repeat.\n"
        "Imported 1 new annotation; made 0 updates; skipped 0 repeats.\n"
    )
    assert one(connect(path), "SELECT name FROM projects") == "mine"


def test_streaming_gives_the_rows_of_one_call(path, large):
    whole = connect()
    assert load(whole, large)["spans"] == 3000
    documents = [json.loads(line) for line in large.splitlines()]
    messages = [protobuf(document) for document in documents]
    for content in (
        large,
        json.dumps(documents, indent=1),
        json.dumps({"data": documents}),
        b"".join(messages),
        b"".join(struct.pack(">I", len(message)) + message for message in messages),
    ):
        assert run("import", path, write(path, "in", content)).returncode == 0
        assert rows(connect(path)) == rows(whole)
        path.unlink()


def test_a_second_import_leaves_every_byte(path, large):
    notes = run("annotations", "usual", 3000, 1, program=BUILD / "tests" / "generate").stdout
    files = write(path, "spans", large), write(path, "notes", notes)
    assert f"{len(notes.splitlines())} new annotations" in run("import", path, *files).stdout
    before = path.read_bytes()
    assert (
        "0 new spans (0 new traces, 0 new sessions); skipped 3000 repeats"
        in run("import", path, *files).stdout
    )
    assert path.read_bytes() == before


def test_a_conflict_is_reported(path):
    done = run("import", path, "-", input=SMALL + lines(request(span(1, traceId="f" * 32))))
    assert "1 conflict" in done.stdout and f"warning: span {1:016x} of trace {'f' * 32}" in done.stderr


def test_prices(path):
    call = span(1, None, {"gen_ai.request.model": "m", "gen_ai.usage.input_tokens": 500000})
    prices = write(path, "prices.json", '\ufeff{"m": {"input": 3}}')
    run("import", path, "-", "--prices", prices, input=lines(request(call)))
    assert one(connect(path), "SELECT total_cost FROM span_costs") == 1.5


def test_a_bad_file_undoes_the_whole_command(path, large):
    good = write(path, "good", large)
    for bad, message in [
        (write(path, "cut.jsonl", large[:-9]), f"cut.jsonl: line {len(large.splitlines())}: bad JSON"),
        (write(path, "cut.gz", gzip.compress(SMALL.encode())[:-9]), "cut.gz: the gzip data is cut short"),
        (path.parent / "absent", "absent: No such file"),
        (path.parent, "Is a directory"),
    ]:
        done = run("import", path, good, bad)
        assert (done.returncode, done.stdout, path.exists()) == (1, "", False)
        assert message in done.stderr


def test_a_file_that_is_no_database_is_left_alone(path):
    traces = write(path, "traces.jsonl", SMALL)
    assert "traces.jsonl: file is not a database" in run("import", traces, traces).stderr
    assert traces.read_text() == SMALL and run("import", path).returncode == 2


def test_a_full_disk(path, large):
    run("import", path, "-", input=SMALL)
    before = path.read_bytes()
    source = write(path, "in", large)
    done = run(
        "import", path, source, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))
    )
    assert done.returncode == 1 and "t.db: " in done.stderr and "disk" in done.stderr
    assert path.read_bytes() == before


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_a_signal(path, large, number):
    run("import", path, "-", input=SMALL)
    before = rows(connect(path))
    with start(path) as importer:
        importer.stdin.write(large)
        importer.stdin.flush()
        importer.send_signal(number)
    assert importer.returncode != 0
    assert number == signal.SIGKILL or not path.with_name("t.db-journal").exists()
    assert rows(connect(path)) == before


@pytest.mark.skipif(not os.path.exists("/dev/pts/ptmx"), reason="a bare chroot has no terminals")
def test_progress_shows_on_a_terminal(path, large):
    ours, theirs = pty.openpty()
    with start(path, stderr=theirs) as importer:
        importer.stdin.write(large)
    os.close(theirs)
    assert b" spans, " in os.read(ours, 4096)
    os.close(ours)


def test_a_stalled_pipe_does_not_lock_phoenix(fixture_path, large):
    with start(fixture_path) as importer:
        importer.stdin.write(large[: large.index(b"\n", 1_500_000)])
        importer.stdin.flush()
        connect(fixture_path, timeout=0).executescript("BEGIN IMMEDIATE; COMMIT")
    assert importer.returncode == 0


def test_a_long_import_into_phoenix_needs_offline(db):
    def stall_once():
        if pauses:
            time.sleep(pauses.pop())

    db.create_function("stall", 0, stall_once)
    db.execute("CREATE TEMP TRIGGER slow AFTER INSERT ON spans BEGIN SELECT stall(); END")
    before, pauses = rows(db), [4.6]
    with pytest.raises(db.OperationalError, match="over 5 seconds.*\n.*--offline"):
        load(db, SMALL)
    assert rows(db) == before
    pauses = [4.6]
    assert load(db, SMALL, offline=True)["spans"] == 2
