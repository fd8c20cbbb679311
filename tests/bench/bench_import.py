"""The importer against plain inserts of its finished rows, and on one large trace in each order."""

import json
import os
import random
import shutil
import subprocess
import time

from otlp import request, span
from support import BUILD, PROGRAM


def timed_import(database, source):
    """Seconds and peak megabytes, into tables that exist and have no column index."""
    database.unlink(missing_ok=True)
    subprocess.run([PROGRAM, "import", database, "-"], input=b"[]", check=True, stdout=subprocess.DEVNULL)
    subprocess.run([PROGRAM, "index", database, "--drop"], check=True, stdout=subprocess.DEVNULL)
    start = time.perf_counter()
    with subprocess.Popen([PROGRAM, "import", database, source], stdout=subprocess.DEVNULL) as importer:
        _, status, usage = os.wait4(importer.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def whole_files(report, data, folder):
    headings = "Spans", "Input MB", "Import s", "Plain inserts s", "Ratio", "Peak MB"
    report.table("Importing OTLP JSON Lines", *headings)
    source, imported, copy = folder / "spans.jsonl", folder / "imported.db", folder / "copy.db"
    for shape, spans in (("usual", 1_000_000), ("agent", 50_000)):
        with source.open("wb") as out:
            subprocess.run(data.generate(spans, shape), stdout=out, check=True)
        seconds, peak = timed_import(imported, source)
        plain = float(subprocess.check_output([BUILD / "tests" / "insert_rows", imported, copy]))
        copy.unlink()
        size = source.stat().st_size / 1e6
        report.row(f"{data.size(spans):,} {shape}", size, seconds, plain, seconds / plain, peak)


def one_trace(report, data, folder):
    sizes = data.size(10_000), data.size(100_000)
    report.table(
        "Importing one trace, in microseconds a span", "Shape and order", *(f"{n:,} spans" for n in sizes)
    )
    source, chance = folder / "trace.jsonl", random.Random(data.seed)
    call = {"openinference.span.kind": "LLM", "llm.token_count.prompt": 10}
    for shape in ("chain", "fan"):
        for order in ("parents first", "children first", "shuffled"):
            times = []
            for size in sizes:
                numbers = list(range(1, size + 1))[:: 1 if order == "parents first" else -1]
                if order == "shuffled":
                    chance.shuffle(numbers)
                with source.open("w") as out:
                    for n in numbers:
                        parent = n - 1 if shape == "chain" else min(n - 1, 1)
                        print(json.dumps(request(span(n, parent, call))), file=out)
                times.append(timed_import(folder / "trace.db", source)[0] / size * 1e6)
            report.row(f"{shape}, {order}", *times)


def run(report, data):
    folder = data.folder / "import"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    try:
        whole_files(report, data, folder)
        one_trace(report, data, folder)
    finally:
        shutil.rmtree(folder)
