"""Builds the wheel: for pip, as a PEP 517 backend, and for make, as `backend.py LIBRARY FOLDER`."""

from __future__ import annotations

import base64
import hashlib
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
PACKAGE = "sqlite_spans"
METADATA = """\
Metadata-Version: 2.1
Name: sqlite-spans
Version: {version}
Summary: Guarded SQL, filters and trees over LLM-agent traces in SQLite, with a Datasette plugin
License: MIT
Requires-Python: >=3.9
Classifier: Framework :: Datasette
Classifier: Typing :: Typed
Provides-Extra: datasette
Requires-Dist: datasette>=0.65; extra == "datasette"
"""
WHEEL = "Wheel-Version: 1.0\nGenerator: sqlite-spans\nRoot-Is-Purelib: false\nTag: {tag}\n"
ENTRY_POINTS = f"[datasette]\n{PACKAGE} = {PACKAGE}.datasette\n"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def bundled_files(library: Path, info: str) -> dict[str, bytes]:
    """The libraries that ours needs, which may be passed on only with the notices that dpkg finds."""
    if not shutil.which("dpkg-query"):
        return {}
    files = {}
    needed = re.findall(r"(lib(?:cjson|utf8proc|protobuf-c)\.so\S*) => (\S+)", output_of("ldd", library))
    for name, path in needed:
        owner = output_of("dpkg-query", "--search", f"*/{name}").partition(":")[0]
        files[f"{PACKAGE}/{name}"] = Path(path).read_bytes()
        files[f"{info}/licenses/{owner}"] = Path("/usr/share/doc", owner, "copyright").read_bytes()
    return files


def record_line(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def write_wheel(library: Path, folder: Path) -> Path:
    header = (ROOT / "include" / "sqlite_spans.h").read_text()
    (version,) = re.findall(r'SQLITE_SPANS_VERSION "(.*)"', header)
    tag = "py3-none-" + re.sub(r"[-.]", "_", sysconfig.get_platform())
    info = f"{PACKAGE}-{version}.dist-info"
    files = {
        path.relative_to(HERE).as_posix(): path.read_bytes()
        for path in sorted((HERE / PACKAGE).rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }
    files[f"{PACKAGE}/spans.so"] = library.read_bytes()
    files.update(bundled_files(library, info))
    files[f"{info}/licenses/LICENSE"] = (ROOT / "LICENSE").read_bytes()
    files[f"{info}/METADATA"] = METADATA.format(version=version).encode()
    files[f"{info}/WHEEL"] = WHEEL.format(tag=tag).encode()
    files[f"{info}/entry_points.txt"] = ENTRY_POINTS.encode()
    record = "".join(record_line(*file) for file in files.items()) + f"{info}/RECORD,,\n"
    files[f"{info}/RECORD"] = record.encode()
    folder.mkdir(parents=True, exist_ok=True)
    wheel = folder / f"{PACKAGE}-{version}-{tag}.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return wheel


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None
) -> str:
    with tempfile.TemporaryDirectory() as build:
        library = Path(build, "wheel", "spans.so")
        make = shutil.which("gmake") or "make"
        subprocess.run([make, "-C", str(ROOT), f"BUILD={build}", str(library)], check=True)
        return write_wheel(library, Path(wheel_directory)).name


if __name__ == "__main__":
    print(write_wheel(Path(sys.argv[1]), Path(sys.argv[2])))
