"""The four ways to install, each run outside the checkout. Three of them take the last commit."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from hosting import TOOLS, succeed, wheel
from support import ROOT

SAMPLE = ROOT / "demo" / "traces.jsonl"
SPANS = SAMPLE.read_text().count('"spanId"')
COUNT = "SELECT count(*) FROM spans"


@pytest.fixture(autouse=True)
def outside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("MAKEFLAGS", "MAKELEVEL", "BUILD", "PYTHONPATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("CFLAGS", "-O0")  # three builds, as quickly as they go


def run_installed(prefix, source):
    program = prefix / "bin" / "sqlite-spans"
    succeed(program, "import", "traces.db", SAMPLE)
    assert succeed(program, "query", "traces.db", COUNT, "--csv").split()[-1] == str(SPANS)
    environment = {**os.environ, "PKG_CONFIG_PATH": str(prefix / "lib" / "pkgconfig")}
    extension = succeed("pkg-config", "--variable=extension", "sqlite-spans", env=environment).strip()
    assert succeed("sqlite3", "traces.db", f".load {extension}", f"{COUNT}_tree") == f"{SPANS}\n"
    flags = succeed("pkg-config", "--cflags", "--libs", "sqlite-spans", env=environment)
    succeed("cc", source, *shlex.split(flags), "-o", "embed")
    assert json.loads(succeed("./embed", "traces.db", COUNT))["rows"] == [[SPANS]]


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_from_the_tarball(tmp_path):
    succeed("make", "-C", ROOT, "tarball", f"DIST={tmp_path}")
    succeed("tar", "xf", *tmp_path.glob("*.tar.gz"))
    (sources,) = tmp_path.glob("sqlite-spans-*/")
    succeed("make", "-C", sources, "install", f"PREFIX={tmp_path}/usr")
    example = shutil.copy(sources / "demo" / "embed.c", tmp_path)
    shutil.rmtree(sources)
    run_installed(tmp_path / "usr", example)


def test_from_a_clone_by_way_of_a_staging_folder(tmp_path):
    succeed("git", "clone", ROOT.as_uri(), "clone")
    stage = tmp_path / "staging area"
    places = [f"PREFIX={tmp_path}/usr", f"DESTDIR={stage}"]
    succeed("make", "-C", "clone", "install", *places)
    shutil.copytree(f"{stage}{tmp_path}/usr", tmp_path / "usr")
    assert len(files_in(stage)) == 5
    succeed("make", "-C", "clone", "uninstall", *places)
    assert files_in(stage) == []
    run_installed(tmp_path / "usr", "clone/demo/embed.c")


def pip_install_and_run(python, folder, requirement):
    succeed(python, "-m", "venv", folder)
    succeed(folder / "bin" / "pip", "install", "--no-index", "--disable-pip-version-check", requirement)
    job = shutil.copy(Path(__file__).with_name("main_job.py"), ".")
    rows, refused, library = json.loads(succeed(folder / "bin" / "python", job, SAMPLE))
    assert (rows, refused) == ([[SPANS]], 3)
    assert Path(library).is_relative_to(folder) and Path(library).with_name("py.typed").exists()
    return library


@pytest.mark.parametrize("python", [sys.executable, TOOLS / "python"], ids=["debian", "conda-forge"])
def test_from_the_wheel(tmp_path, python):
    library = pip_install_and_run(python, tmp_path / "venv", wheel())
    from_system = [line.split()[0] for line in succeed("ldd", library).splitlines() if "venv" not in line]
    assert {name.partition(".")[0] for name in from_system if name.startswith("lib")} <= {"libc", "libm"}


def test_from_a_git_url_with_pip(tmp_path):
    pip_install_and_run(sys.executable, tmp_path / "venv", f"git+{ROOT.as_uri()}#subdirectory=ext/bindings")
