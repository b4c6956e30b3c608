"""`solve` beside Storm's sound mode on the Quantitative Verification Benchmark Set.

Storm builds the model of each property, which is on neither clock. Both then solve it to a relative
error of 1e-6, with all their graph analysis timed. Storm is asked only for the initial state, and
for no policy; we give every state's value and a policy. Each time is the least of three runs.
"""

import argparse
import hashlib
import json
import math
import os
import statistics
import time
import warnings
from pathlib import Path

import platformdirs
import stormpy

import bdi_pomdp as bp
from bdi_pomdp.formats.storm.reader import StormFile, from_stormpy

TOLERANCE = 1e-6
# Storm's iterations take too long on this family to wait for, or miss the answer.
BEYOND_STORM = ("haddad-monmege",)
TIMED_FROM = 0.01


def storm_model(file, constants, name, cache):
    """Storm's model and property. The model is kept on disk, since building takes the most time."""
    key = repr((file.path.read_bytes(), constants, name, stormpy.__version__))
    path = cache / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.umb"
    program, (asked,) = stormpy.instantiate_constants(file.program, constants, file.find(name))
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        stormpy.io.export_to_umb(stormpy.build_model(program, [asked]), f"{path}.part")
        Path(f"{path}.part").rename(path)
    plain = stormpy.io.UmbImportOptions()
    plain.build_state_valuations = False
    return stormpy.build_model_from_umb(str(path), options=plain), asked


def agrees(model, solution, reference):
    """Whether the start's value is proven, to the tolerance, and its bounds hold the reference."""
    start = model.start.argmax()
    value, error = solution.values[start], solution.state_errors[start]
    if isinstance(reference, bool):
        return model.question.holds(value - error, value + error) is reference
    if math.isinf(reference):
        return value == reference
    within = abs(value - reference) <= error + 4e-16 * reference
    return solution.converged and within and error <= TOLERANCE * reference + 1e-250


def least_times(contestants, repeats, clock):
    best = [math.inf] * len(contestants)
    for _ in range(repeats):
        for place, contestant in enumerate(contestants):
            started = clock()
            contestant()
            best[place] = min(best[place], clock() - started)
        if max(best) > 1:
            break
    return best


def measure(built, asked, reference, with_storm, options):
    """Whether we agree, our relative bound, and the seconds on one thread, on two, and Storm's."""
    model, sound = from_stormpy(built, asked), stormpy.environments.sound()
    contestants = [lambda: bp.solve(model, threads=1), lambda: bp.solve(model, threads=2)]
    solution, _ = (each() for each in contestants)
    if with_storm:
        contestants.append(
            lambda: stormpy.model_checking(
                built, asked, only_initial_states=True, environment=sound
            )
        )
    clock = time.process_time if options.cpu else time.perf_counter
    seconds = least_times(contestants, options.repeats, clock)
    return agrees(model, solution, reference), solution.relative_error_bound, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    beside = Path(__file__).resolve().parents[2] / "shared" / "qvbs"
    parser.add_argument("--folder", type=Path, default=beside, help="holds index.json and files/")
    parser.add_argument("--only", default="", help="files whose names hold this")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a busy machine")
    parser.add_argument("--cache", type=Path, default=platformdirs.user_cache_path("qvbs-models"))
    options = parser.parse_args()
    warnings.simplefilter("ignore", bp.Note)
    print("| Model | Property | States | Agrees | Bound | Ours, ms | Two threads | Storm | Ratio |")
    print("|---" * 9 + "|")
    verdicts, ratios = [], []
    for entry in json.loads((options.folder / "index.json").read_text()):
        if options.only not in entry["file"]:
            continue
        file = StormFile.parse(options.folder / "files" / entry["file"])
        for name, expected in entry["properties"].items():
            built, asked = storm_model(file, entry["constants"], name, options.cache)
            with_storm = not entry["file"].startswith(BEYOND_STORM)
            right, bound, seconds = measure(built, asked, expected["value"], with_storm, options)
            verdicts.append(right)
            if with_storm and seconds[2] >= TIMED_FROM:
                ratios.append((seconds[2] / seconds[0], seconds[2] / seconds[1]))
            cells = [file.path.stem, name, f"{built.nr_states:,}", "yes" if right else "NO"]
            cells += [f"{bound:.0e}", *(f"{1000 * each:.1f}" for each in seconds)]
            cells += [f"{seconds[2] / seconds[0]:.1f}"] if with_storm else ["", ""]
            print(f"| {' | '.join(cells)} |", flush=True)
    print(f"\n{sum(verdicts)} of {len(verdicts)} agree with the reference within a proven bound.")
    for threads, each in enumerate(zip(*ratios, strict=True), 1):
        print(
            f"On {threads} thread(s), over the {len(each)} queries that take Storm 10 ms or more: "
            f"{statistics.geometric_mean(each):.1f} times as fast, from {min(each):.1f} to "
            f"{max(each):.0f}."
        )
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    os.environ["BDI_POMDP_KERNELS"] = "compiled"  # Small warm-ups too.
    raise SystemExit(main())
