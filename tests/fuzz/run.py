"""Runs the fuzz targets: each for --seconds, or else for a fixed number of seeded inputs."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from seeds import CONFIG, build_database, seeds
from support import BUILD

FOLDER = BUILD / "fuzz"
KEPT = Path(__file__).parent / "kept"


def fuzz(target, program, inputs, seconds, scratch):
    seeded = scratch / target
    seeded.mkdir()
    for number, seed in enumerate(inputs):
        (seeded / str(number)).write_bytes(seed.encode(errors="replace") if isinstance(seed, str) else seed)
    # The first folder gains what is found, so a long run goes on from where the last one stopped.
    found = FOLDER / "corpus" / target if seconds else seeded
    found.mkdir(parents=True, exist_ok=True)
    length = [f"-max_total_time={seconds}"] if seconds else ["-seed=1", "-runs=3000"]
    options = [*length, "-max_len=4096", "-timeout=60", f"-artifact_prefix={FOLDER}/{target}-"]
    command = [FOLDER / f"fuzz_{program}", *options, found, seeded, *KEPT.glob(target)]
    log = FOLDER / f"{target}.log"
    with log.open("w") as output:
        passed = subprocess.run(command, stderr=output, check=False).returncode == 0
    lines = log.read_text(errors="replace").splitlines()
    print(f"{target}:", "\n".join(lines[-1 if passed else -60 :]), flush=True)
    return passed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int)
    parser.add_argument("targets", nargs="*")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "config.json").write_text(json.dumps(CONFIG))
        os.environ["SPANS_FUZZ_CONFIG"] = str(scratch / "config.json")
        os.environ["SPANS_FUZZ_DATABASE"] = str(scratch / "fuzz.db")
        known = seeds(build_database(scratch / "fuzz.db"))
        if set(given.targets) - set(known):
            parser.error("the targets are " + ", ".join(known))
        results = [fuzz(target, *known[target], given.seconds, scratch) for target in given.targets or known]
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return not all(results)


if __name__ == "__main__":
    sys.exit(main())
