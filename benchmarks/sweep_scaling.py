"""How a whole `evaluate` command scales with cores and with trials.

Each run is a new process with a new folder, so start-up, the store, trials.csv and the report are
all on the clock. Memory is the peak of the process and its workers together.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

SWEEP = ["--dynamism", "5,10,20,40", "--planning-cost", "0,2"]
CONDITIONS = 8
STRATEGY = """
def target_gone(beliefs, intention):
    return not intention.plan or not beliefs.has_hole_at(intention.goal)
"""
# The agents of each part, and the trials of its large sweep.
PARTS = {
    "built-in": ("bold,cautious,dds,nearer-hole", 100_000),
    "python": ("strategy:target_gone", 1_500),
}


def measure(agents: str, trials: int, jobs: int) -> tuple[float, float]:
    """The seconds and megabytes of one command."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "strategy.py").write_text(STRATEGY)
        flags = ["--agents", agents, "--trials", str(trials), "--jobs", str(jobs), "-o", "out"]
        command = [sys.executable, "-m", "bdi_pomdp", "evaluate", *SWEEP, *flags]
        began, peak = time.perf_counter(), 0
        process = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            time.sleep(0.1)
        if process.returncode:
            sys.exit(f"evaluate ended with status {process.returncode}")
        return time.perf_counter() - began, peak / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=PARTS, action="append", help="default: all")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the trials")
    arguments = parser.parse_args()

    # Compile the kernels off the clock.
    measure("bold", 2, 1)
    print("| Agents | Cores | Trials | Seconds | Peak MB | Against the row above |")
    print("|---|--:|--:|--:|--:|---|")
    for part in arguments.part or PARTS:
        agents, large = PARTS[part]
        tenth = max(round(large * arguments.scale / 10), 1)
        before = None
        for jobs, trials in ((1, tenth), (1, 10 * tenth), (2, 10 * tenth)):
            seconds, megabytes = measure(agents, trials, jobs)
            if before is None:
                ratio = ""
            elif jobs == 1:
                ratio = (
                    f"{seconds / before[0]:.1f}× the time, {megabytes / before[1]:.2f}× the memory"
                )
            else:
                ratio = f"{before[0] / seconds:.2f}× as fast"
            rows = trials * CONDITIONS * len(agents.split(","))
            print(
                f"| {part} | {jobs} | {rows:,} | {seconds:.1f} | {megabytes:.0f} | {ratio} |",
                flush=True,
            )
            before = seconds, megabytes
        # Two vCPUs may share one core's units, and then no program can double its speed.
        alone = measure(agents, tenth, 1)[0]
        with ThreadPoolExecutor(2) as pool:
            together = max(pool.map(measure, [agents] * 2, [tenth] * 2, [1] * 2))[0]
        ceiling = f"two separate commands at once do {2 * alone / together:.2f}× the work of one"
        print(f"| {part} | 1 + 1 | | {together:.1f} | | {ceiling} |", flush=True)


if __name__ == "__main__":
    os.environ["BDI_POMDP_KERNELS"] = "compiled"  # Small warm-ups too.
    main()
