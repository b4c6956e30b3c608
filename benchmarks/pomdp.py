"""The POMDP search beside SARSOP (github.com/AdaCompNUS/sarsop), on the same files.

    python benchmarks/pomdp.py --sarsop PATH/pomdpsol --files FOLDER

Each run is a fresh process. Times leave out reading the file, which has its own table, and
loading compiled kernels; they include the first bounds. SARSOP is credited with the bounds that
it stops with, even if it runs over the limit. Our times are by the wall clock, so use a quiet
machine.
"""

import argparse
import gzip
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

MODELS = "hallway,hallway2,mit,TagAvoid,RockSample_7_8"
ROW = re.compile(r"^ *([\d.e+-]+) +\d+ +\d+ +([\d.e+-]+) +([\d.e+-]+) ", re.MULTILINE)


def run(command: list[Any]) -> tuple[str, float]:
    """A command's output, and its peak memory in MB."""
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen(
        map(str, command), stdout=subprocess.PIPE, text=True, env=environment
    ) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed:\n{output[-2000:]}")
    return output, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def run_sarsop(binary: Path, file: Path, seconds: float) -> dict[str, Any]:
    """SARSOP's trace of (seconds, lower, upper), its loading time and its memory."""
    output, memory = run([binary, file, "--timeout", seconds, "-o", file.with_suffix(".policy")])
    trace = [tuple(map(float, row)) for row in ROW.findall(output)]
    loading = float(re.findall(r"loading time *: *([\d.]+)", output)[0])
    return {"trace": trace, "loading": loading, "memory": memory}


def run_ours(file: Path, seconds: float, threads: int) -> dict[str, Any]:
    """The same for this package."""
    output, memory = run(
        [sys.executable, __file__, "--child", file, "--seconds", seconds, "--threads", threads]
    )
    return {**json.loads(output), "memory": memory}


def child(file: Path, seconds: float, threads: int) -> None:
    """Read and solve one file, and print what was measured."""
    import psutil

    from bdi_pomdp import ConvergenceWarning, read_model
    from bdi_pomdp.solvers.pomdp.solving import solve_pomdp

    warnings.simplefilter("ignore", ConvergenceWarning)
    read_model(Path(__file__).parent.parent / "models" / "pump.pomdp")
    resident, started = psutil.Process().memory_info().rss, time.perf_counter()
    model = read_model(file)
    loading, grown = time.perf_counter() - started, psutil.Process().memory_info().rss - resident
    trace: list[tuple[float, ...]] = []
    solve_pomdp(
        model,
        time_limit=seconds,
        threads=threads,
        progress=lambda now: trace.append((now.seconds, now.lower, now.upper)),
    )
    entries = sum(matrix.nnz for matrix in (*model.transitions, *model.observations))
    print(
        json.dumps({"trace": trace, "loading": loading, "grown": grown / 2**20, "entries": entries})
    )


def plain_copy(folder: Path, name: str, scratch: Path) -> Path:
    """A model's file, unpacked, since SARSOP does not read gzip."""
    copy = scratch / f"{name}.pomdp"
    for source, opener in ((folder / copy.name, open), (folder / f"{copy.name}.gz", gzip.open)):
        if source.exists():
            with opener(source, "rb") as packed, copy.open("wb") as plain:
                shutil.copyfileobj(packed, plain)
            return copy
    sys.exit(f"{folder} has no {copy.name}")


def solving_row(name: str, threads: int, theirs: dict[str, Any], ours: dict[str, Any]) -> list[str]:
    """How soon SARSOP's last lower bound is reached, and the bounds of both at the limit."""
    _, target, ceiling = theirs["trace"][-1]
    _, lower, upper = ours["trace"][-1]
    needed = next(seconds for seconds, bound, _ in theirs["trace"] if bound >= target)
    # SARSOP prints six digits.
    reached = next(
        (at for at, bound, _ in ours["trace"] if bound >= target - 5e-6 * abs(target)), None
    )
    return [
        name,
        str(threads),
        f"{target:.4f} to {ceiling:.4f}",
        f"{lower:.4f} to {upper:.4f}",
        f"{needed:.2f} s",
        "never" if reached is None else f"{reached:.3f} s",
        "" if reached is None else f"{needed / reached:.0f}×",
        f"{(upper - lower) / max(ceiling - target, 1e-12):.2f}",
        f"{theirs['memory']:.0f} / {ours['memory']:.0f}",
    ]


def print_table(header: str, rows: list[list[str]]) -> None:
    """Print a Markdown table."""
    columns = header.split(" | ")
    for row in (columns, ["---"] * len(columns), *rows):
        print("| " + " | ".join(row) + " |")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--sarsop", type=Path, help="the pomdpsol binary")
    parser.add_argument("--files", type=Path, help="the folder of .pomdp files")
    parser.add_argument("--models", default=MODELS, help="names, separated by commas")
    parser.add_argument("--seconds", type=float, default=10.0)
    parser.add_argument("--threads", default="1,2", help="counts, separated by commas")
    parser.add_argument("--child", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        child(options.child, options.seconds, int(options.threads))
        return
    if not (options.sarsop and options.files and options.sarsop.is_file()):
        parser.error("give --sarsop, the path of a pomdpsol binary, and --files")
    solving, loading = [], []
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.models.split(","):
            file = plain_copy(options.files, name, Path(scratch))
            theirs = run_sarsop(options.sarsop.resolve(), file, options.seconds)
            for threads in map(int, options.threads.split(",")):
                ours = run_ours(file, options.seconds, threads)
                solving.append(solving_row(name, threads, theirs, ours))
            sizes = [f"{file.stat().st_size / 1e6:.1f}", f"{ours['entries']:,}"]
            times = [f"{each['loading']:.2f} s" for each in (theirs, ours)]
            loading.append([name, *sizes, *times, f"{ours['grown']:.0f}"])
    print_table(
        "Model | Threads | SARSOP's bounds | Our bounds | SARSOP reaches its lower bound | "
        "We reach it | Speed-up | Our gap / its gap | Peak MB, SARSOP / ours",
        solving,
    )
    print_table("Model | File MB | Entries | SARSOP loads | We load | MB added by loading", loading)


if __name__ == "__main__":
    os.environ["BDI_POMDP_KERNELS"] = "compiled"  # Small warm-ups too.
    main()
