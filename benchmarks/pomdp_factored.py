"""POMDPX files beside SARSOP (github.com/AdaCompNUS/sarsop): loading, bounds and memory.

    python benchmarks/pomdp_factored.py --sarsop PATH/pomdpsol --runs FOLDER FILE...

SARSOP solves each file for `--seconds`. Then a fresh process of ours, on one thread, solves it
until it has both SARSOP's lower bound and SARSOP's gap, or for as long. Memory is the peak for the
whole job, from reading to the policy; ours is counted above the peak of reading and solving a toy
model. Our times are CPU seconds, and leave out loading the kernels. A `.pomdp` file will do too.
"""

import argparse
import json
import os
import resource
import sys
import time
import warnings
from importlib.resources import files
from pathlib import Path

from pomdp import print_table, run, run_sarsop

import bdi_pomdp as bp
from bdi_pomdp.common.progress import Progress


def peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def child(file: Path, seconds: float, target: float, gap: float) -> None:
    from bdi_pomdp.solvers.pomdp.solving import _load_kernels

    warnings.simplefilter("ignore", bp.ConvergenceWarning)
    bp.read_model(Path(str(files("bdi_pomdp") / "examples/rover.pomdpx")))
    _load_kernels("auto")
    idle, started = peak_megabytes(), time.process_time()
    model = bp.read_model(file)
    loaded, reached = time.process_time(), {}

    def progress(now: Progress) -> None:
        # SARSOP prints six digits.
        if now.lower is not None and now.lower >= target - 5e-6 * abs(target):
            reached.setdefault("lower_at", time.process_time() - loaded)
        if now.error <= gap:
            reached.setdefault("gap_at", time.process_time() - loaded)
        if len(reached) == 2 or time.process_time() - loaded > seconds:
            raise StopIteration

    solution = bp.solve(model, tolerance=min(1e-3, gap) / 10, threads=1, progress=progress)
    measured = {"loading": loaded - started, "memory": peak_megabytes() - idle}
    print(json.dumps({"lower": solution.lower, "upper": solution.upper, **measured, **reached}))


def row(file: Path, options: argparse.Namespace) -> list[str]:
    kept = options.runs / f"{file.name}.{options.seconds:g}.json"
    if not kept.exists():
        if not options.sarsop:
            sys.exit(f"{kept} does not exist; give --sarsop")
        copy = options.runs / file.name
        copy.write_bytes(file.read_bytes())
        kept.write_text(json.dumps(run_sarsop(options.sarsop.resolve(), copy, options.seconds)))
    theirs = json.loads(kept.read_text())
    _, lower, upper = theirs["trace"][-1]
    goal = json.dumps([options.seconds, lower, upper - lower])
    ours = json.loads(run([sys.executable, __file__, file, "--child", goal])[0])
    return [
        file.stem,
        f"{theirs['loading']:.2f} / {ours['loading']:.2f}",
        f"{lower:.4f} to {upper:.4f}",
        f"{ours['lower']:.4f} to {ours['upper']:.4f}",
        *(f"{ours[key]:.2f} s" if key in ours else "never" for key in ("lower_at", "gap_at")),
        f"{theirs['memory']:.0f} / {ours['memory']:.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--sarsop", type=Path, help="the pomdpsol binary")
    parser.add_argument("--runs", type=Path, help="a folder that keeps SARSOP's runs for reuse")
    parser.add_argument("--seconds", type=float, default=60.0)
    parser.add_argument("--child", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        child(options.files[0], *options.child)
        return
    if not options.runs:
        parser.error("give --runs, a folder for SARSOP's runs")
    options.runs.mkdir(parents=True, exist_ok=True)
    print_table(
        "Model | Seconds to load, SARSOP / ours | SARSOP's bounds | Our bounds | "
        "We reach its lower bound | We reach its gap | Peak MB, SARSOP / ours",
        [row(file, options) for file in options.files],
    )


if __name__ == "__main__":
    os.environ["BDI_POMDP_KERNELS"] = "compiled"  # Small warm-ups too.
    main()
