"""How long `bdi-pomdp solve` takes with an empty kernel cache, and the next time.

Small models are solved to the default tolerance, with their controllers. The large POMDP has a
short time limit, so that its first run is nearly all compiling.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import bdi_pomdp as bp
from bdi_pomdp.models import families

ROOT = Path(__file__).resolve().parent.parent


def tiger() -> bp.POMDP:
    stay, reset, hear = np.eye(2), np.full((2, 2), 0.5), [[0.85, 0.15], [0.15, 0.85]]
    rewards = [[-1, 10, -100], [-1, -100, 10]]
    return bp.POMDP([stay, reset, reset], [hear, reset, reset], rewards, 0.95)


def foggy_grid(size: int) -> bp.POMDP:
    """A grid in which only a colour of the floor is seen."""
    grid = families.grid(size)
    colours = np.eye(4)[np.random.default_rng(0).integers(4, size=size * size)]
    return bp.POMDP(grid.transitions, [colours] * len(grid.transitions), grid.rewards, 0.95)


def run(checkout: Path, cache: Path, *arguments: object) -> tuple[float, float]:
    """The seconds that Python takes over these arguments: on the wall, and of CPU."""
    environment = {**os.environ, "PYTHONPATH": str(checkout), "NUMBA_CACHE_DIR": str(cache)}
    environment["BDI_POMDP_KERNELS"] = "auto"
    # An installed package has its bytecode.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    environment.setdefault("PYTHONPYCACHEPREFIX", str(cache.parent / "bytecode"))
    began, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=environment, cwd=checkout, capture_output=True, check=False)
    if done.returncode not in (0, 3):
        sys.exit(done.stderr.decode())
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used
    return time.perf_counter() - began, cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="more small models")
    parser.add_argument("--baseline", type=Path, help="another checkout, for the large models")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        large = {"grid-10000.mdp": families.grid(100).model(), "fog-400.pomdp": foggy_grid(20)}
        small = {"grid-49.mdp": families.grid(7).model(), "tiger.pomdp": tiger()}
        for file, model in (large | small).items():
            bp.write_model(model, folder / file)

        def solve(checkout: Path, cache: str, file: Path) -> str:
            limit = ["--time-limit", 0.1] if file.name == "fog-400.pomdp" else []
            words = "-m", "bdi_pomdp", "solve", file.resolve(), *limit
            return "{:7.1f} ({:4.1f})".format(*run(checkout, folder / cache, *words))

        imports = "import numba, joblib, rich.progress, bdi_pomdp.solvers.pomdp.solving"
        for checkout in filter(None, (ROOT, options.baseline)):
            run(checkout, folder / "none", "-c", f"{imports}, bdi_pomdp.api.solving, typer")
        solve(ROOT, "none", folder / "grid-49.mdp")
        print(f"{'seconds (of CPU)':24}{'first':>14}{'second':>14}{'baseline first':>16}")
        for file in large:
            times = [solve(ROOT, f"cache-{file}", folder / file) for _ in range(2)]
            if options.baseline:
                times.append("  " + solve(options.baseline, f"baseline-{file}", folder / file))
            print(f"{file:24}{''.join(times)}", flush=True)
        print(f"\n{'':24}{'first':>14}{'second':>14}{'kernels on disk':>16}")
        for index, path in enumerate([*(folder / file for file in small), *options.files]):
            times = [solve(ROOT, f"cache-{index}", path) for _ in range(2)]
            full = "cache-fog-400.pomdp" if ".pomdp" in path.name else "cache-grid-10000.mdp"
            print(f"{path.name:24}{''.join(times)}  {solve(ROOT, full, path)}", flush=True)


if __name__ == "__main__":
    main()
