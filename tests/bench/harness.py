"""Timing, data and reporting for the benchmarks. `make bench` runs each bench_*.py through this."""

import importlib
import math
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from support import BUILD, PROGRAM  # noqa: E402


def side_by_side_ms(*jobs, seconds=1.0, fewest=3, most=2001):
    """The median time of each job. They take turns, after one round that is not counted."""
    times = [[] for _ in jobs]
    stop = math.inf
    while len(times[0]) <= fewest or (len(times[0]) <= most and time.perf_counter() < stop):
        for job, own in zip(jobs, times):
            start = time.perf_counter()
            job()
            own.append((time.perf_counter() - start) * 1000)
        stop = min(stop, time.perf_counter() + seconds * len(jobs))
    return [statistics.median(own[1:]) for own in times]


def median_ms(job, seconds=1.0, **limits):
    return side_by_side_ms(job, seconds=seconds, **limits)[0]


class Data:
    """Generated files, kept between runs. BENCH_SCALE multiplies every size; BENCH_SEED picks the data."""

    def __init__(self):
        self.scale = float(os.environ.get("BENCH_SCALE", "1"))
        self.seed = int(os.environ.get("BENCH_SEED", "1"))
        self.folder = Path(os.environ.get("BENCH_DATA", BUILD / "bench"))
        self.folder.mkdir(parents=True, exist_ok=True)

    def size(self, spans):
        return max(1000, int(spans * self.scale))

    def generate(self, spans, shape="usual", what="spans"):
        """The command that prints `what` ("spans" or "annotations") as JSON Lines."""
        return [BUILD / "tests" / "generate", what, shape, str(self.size(spans)), str(self.seed)]

    def database(self, spans, shape="usual", indexed=False):
        """A database of `spans` spans and their annotations, with or without the column index."""
        path = self.folder / f"{shape}-{self.size(spans)}-{self.seed}.db"
        if not path.exists():
            partial = path.with_suffix(".partial")
            partial.unlink(missing_ok=True)
            for what in ("spans", "annotations"):
                with subprocess.Popen(self.generate(spans, shape, what), stdout=subprocess.PIPE) as source:
                    self.program("import", partial, "-", stdin=source.stdout)
            partial.rename(path)
        self.program("index", path, *([] if indexed else ["--drop"]))
        return path

    @staticmethod
    def program(*arguments, **options):
        subprocess.run([PROGRAM, *arguments], check=True, stdout=subprocess.DEVNULL, **options)


class Report:
    """Prints Markdown, as docs/benchmarks.md shows it."""

    def table(self, title, *headings):
        print(f"\n### {title}\n\n| {' | '.join(headings)} |\n|---|{'--:|' * (len(headings) - 1)}")

    def row(self, *cells):
        shown = [self.figure(cell) if isinstance(cell, float) else str(cell) for cell in cells]
        print(f"| {' | '.join(shown)} |", flush=True)

    @staticmethod
    def figure(number):
        return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"


if __name__ == "__main__":
    every_topic = sorted(path.stem[len("bench_") :] for path in Path(__file__).parent.glob("bench_*.py"))
    for topic in sys.argv[1:] or every_topic:
        importlib.import_module(f"bench_{topic}").run(Report(), Data())
