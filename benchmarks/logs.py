"""The time and memory that logs take to read and to learn from, beside pandas' own reader."""

import argparse
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

import bdi_pomdp as bp
from bdi_pomdp.formats.logs.reader import read_logs

FORMS = {
    "csv": {},
    "semicolons": {"sep": ";", "decimal": ","},
    "jsonl": {"orient": "records", "lines": True},
}
JOBS = ("pandas", "read", "learn")
_PART = 250_000


def write(path: Path, rows: int, form: str) -> None:
    dice = np.random.default_rng(0)
    for start in range(0, rows, _PART):
        size = min(_PART, rows - start)
        blocked = dice.random(size) < 0.2
        deliberates = blocked != (dice.random(size) < 0.1)
        frame = pd.DataFrame(
            {
                "episode": np.arange(start, start + size) // 500,
                "blocked": blocked,
                "road": dice.choice(["lane", "street", "avenue", "bridge"], size),
                "distance": dice.exponential(50, size).round(2),
                "load": dice.integers(5, size=size),
                "choice": np.where(deliberates, "deliberate", "act"),
                "reward": dice.normal(1 - blocked * ~deliberates, 1).round(4),
                "duration": 1 + 0.5 * deliberates,
            }
        )
        if form == "jsonl":
            frame.to_json(path, mode="a", **FORMS[form])
        else:
            frame.to_csv(path, mode="a", header=not start, index=False, **FORMS[form])


def measure(job: str, path: Path, form: str, small: Path) -> tuple[float, float]:
    """Seconds and peak megabytes, in a process of its own that a small file has warmed up."""
    reader = pd.read_json if form == "jsonl" else pd.read_csv
    run = {
        "pandas": lambda file: reader(file, **FORMS[form]),
        "read": read_logs,
        "learn": lambda file: bp.learn(logs=file),
    }[job]
    run(small)
    began = time.perf_counter()
    run(path)
    seconds = time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=float, nargs="+", default=[1e6, 1e7])
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=list(FORMS))
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    options = parser.parse_args()

    print("| form | rows | job | seconds | ratio to the first job | peak MB |\n" + "|---" * 6 + "|")
    context = multiprocessing.get_context("spawn")
    for form in options.forms:
        for rows in map(int, options.rows):
            with tempfile.TemporaryDirectory() as folder:
                path, small = Path(folder, "log"), Path(folder, "small")
                write(path, rows, form)
                write(small, 5_000, form)
                first = None
                for job in options.jobs:
                    with ProcessPoolExecutor(1, context) as pool:
                        seconds, peak = pool.submit(measure, job, path, form, small).result()
                    first = first or seconds
                    cells = f"{seconds:.2f} | {seconds / first:.1f} | {peak:,.0f}"
                    print(f"| {form} | {rows:,} | {job} | {cells} |", flush=True)


if __name__ == "__main__":
    os.environ["BDI_POMDP_KERNELS"] = "compiled"  # Small warm-ups too.
    main()
