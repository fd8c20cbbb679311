"""Every SQL example of the manual runs, in its page's order, on a copy of the fixture."""

import os
import re
import shlex
import sqlite3

import pytest
from support import ROOT, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def statements(block):
    pending = ""
    for line in block.splitlines(keepends=True):
        pending += "" if line.startswith(".") else line
        if sqlite3.complete_statement(pending):
            yield pending
            pending = ""
    assert not re.sub(r"--.*", "", pending).strip(), pending


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sql")], ids=lambda page: page.name)
def test_sql_examples(page, db):
    db.create_function("readfile", 1, lambda _: (ROOT / "demo" / "traces.jsonl").read_bytes())
    for block in blocks(page, "sql"):
        for sql in statements(block):
            try:
                is_refused = '{"error":{"code"' in str(db.execute(sql).fetchall())
            except sqlite3.DatabaseError:
                is_refused = True
                if "refused" not in sql:
                    raise
            assert is_refused == ("refused" in sql), sql


def commands(page):
    lines = (line for block in blocks(page, "sh") for line in block.replace("\\\n", " ").splitlines())
    wanted = re.compile(r"(build/)?sqlite-spans (query|index|import) traces\.db(?!.*--watch)")
    return [shlex.split(line, comments=True)[1:] for line in lines if wanted.match(line) and "|" not in line]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_command_examples(page, fixture_path):
    for arguments in commands(page):
        for name in arguments:
            place = fixture_path.parent / name
            if re.fullmatch(r"[\w/-]+\.jsonl?(\.gz)?", name) and not place.exists():
                place.parent.mkdir(exist_ok=True)
                os.symlink(ROOT / "demo" / "traces.jsonl", place)
        result = run(*arguments, cwd=fixture_path.parent)
        assert result.returncode == 0, (arguments, result.stderr)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
