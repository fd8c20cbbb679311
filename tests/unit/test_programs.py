"""Runs each C test program."""

import pytest
from support import BUILD, ROOT, run


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "tests/unit").glob("test_*.c")))
def test_program(name, fixture_path):
    result = run(fixture_path, program=BUILD / "tests" / name, cwd=fixture_path.parent)
    assert result.returncode == 0, result.stdout + result.stderr
