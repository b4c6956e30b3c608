"""`solve` beside each installed peer's best method and settings, to an error of 1e-6.

Each variant is first tried in its own process, under a cap, which also gives its peak memory. Each
peer's fastest accurate variant then runs here, interleaved with ours, unless it took over three
times as long as the fastest peer's. Set MALLOC_MMAP_THRESHOLD_ and
MALLOC_TRIM_THRESHOLD_ to 2000000000 to give the numpy-based peers their best times.
"""

import argparse
import importlib.util
import multiprocessing
import os
import resource
import time
from pathlib import Path

import numpy as np
import psutil
from mdp_peers import CONTESTANTS, TOLERANCE
from threadpoolctl import threadpool_limits

import bdi_pomdp as bp
from bdi_pomdp.models.families import FAMILIES

CAP = 4
# The power of `size` by which a family's entries grow, and its usual size.
GROWTH = {"garnet": (1, 100_000), "grid": (2, 300), "forest": (1, 100_000), "inventory": (1, 2000)}


def timed(name, problem, variant, threads, on_built=lambda: None):
    """Seconds to build, seconds to solve, and the values."""
    with threadpool_limits(threads):
        started = time.perf_counter()
        solve = CONTESTANTS[name][0](problem, variant, threads)
        on_built()
        built = time.perf_counter()
        values = solve()
        return built - started, time.perf_counter() - built, values


def attempt(pipe, name, problem, variant):
    limit = psutil.virtual_memory().available // 2
    resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    try:
        timed(name, FAMILIES["garnet"](50), variant, 1)
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
        before = psutil.Process().memory_info().rss
        _, seconds, values = timed(name, problem, variant, 1, lambda: pipe.send("built"))
        peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
        pipe.send((seconds, values, (peak - before) / 1e6))
    except Exception as error:
        pipe.send(type(error).__name__)


def trial(name, problem, variant, cap):
    """(seconds, values, peak MB), or why there are none."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=attempt, args=(sender, name, problem, variant))
    child.start()
    sender.close()
    try:
        outcome = receiver.recv() if receiver.poll(10 * CAP) else "too slow to build"
        if outcome == "built":
            outcome = receiver.recv() if receiver.poll(cap) else "over the cap"
    except EOFError:
        outcome = "crashed"
    child.kill()
    child.join()
    return outcome


def method_of(variant):
    """Storm's variants of a method differ in precision; once one is enough, the rest are slower."""
    return variant[0] if isinstance(variant[-1], float) else variant


def compare(label, problem, options):
    truth = bp.solve(problem.model(), tolerance=TOLERANCE / 10).values
    tried = {}
    for name in ["bdi_pomdp", *filter(importlib.util.find_spec, options.peers.split(","))]:
        accurate, failures, settled = [], set(), set()
        for variant in CONTESTANTS[name][1]:
            if method_of(variant) in settled:
                continue
            cap = min([options.cap, *(0.2 + 1.5 * each[0] for each in accurate)])
            outcome = trial(name, problem, variant, cap)
            if isinstance(outcome, str) or np.abs(outcome[1] - truth).max() <= 1.1 * TOLERANCE:
                settled.add(method_of(variant))
            if isinstance(outcome, str):
                failures.add(outcome)
            elif np.abs(outcome[1] - truth).max() <= 1.1 * TOLERANCE:
                accurate.append((outcome[0], outcome[2], variant))
            else:
                failures.add("missed the tolerance")
        if accurate:
            tried[name] = min(accurate)
        else:
            print(f"| {label} | {name} | {', '.join(sorted(failures))} | | | | | | |")
    fastest = min((each[0] for name, each in tried.items() if name != "bdi_pomdp"), default=np.inf)
    best = {name: each[1:] for name, each in tried.items() if each[0] < 3 * fastest}
    best = {"bdi_pomdp": tried["bdi_pomdp"][1:], **best}
    for name in [name for name in tried if name not in best]:
        seconds, peak, variant = tried[name]
        print(f"| {label} | {name} | {variant} | 1 | {seconds:.4f} | one run | | | {peak:.0f} |")
    for threads in map(int, options.threads.split(",")):
        rounds = [
            [timed(name, problem, variant, threads)[:2] for name, (_, variant) in best.items()]
            for _ in range(options.repeats + 1)
        ]
        medians = np.median(rounds[1:], axis=0)
        for (name, (peak, variant)), (build, solve) in zip(best.items(), medians, strict=True):
            print(
                f"| {label} | {name} | {variant} | {threads} | {solve:.4f} "
                f"| {solve / medians[0, 1]:.2f} | {build:.3f} "
                f"| {(build + solve) / medians[0].sum():.2f} | {peak:.0f} |",
                flush=True,
            )


def scaling(families, cap):
    print("| Family | Entries | Iterations | Solve, s | ns an entry a sweep | Peak MB |")
    print("|---" * 6 + "|")
    for family in filter(GROWTH.__contains__, families):
        power, size = GROWTH[family]
        for factor in (1, 10):
            problem = FAMILIES[family](round(size * factor ** (1 / power)))
            entries, model = sum(each.nnz for each in problem.transitions), problem.model()
            solution = min((bp.solve(model, threads=1) for _ in range(3)), key=lambda s: s.seconds)
            sweep = bp.solve(model, horizon=20, threads=1).seconds / 20
            outcome = trial("bdi_pomdp", problem, "auto", cap)
            peak = outcome if isinstance(outcome, str) else f"{outcome[2]:.0f}"
            print(
                f"| {family} | {entries:,} | {solution.iterations} | {solution.seconds:.3f} "
                f"| {1e9 * sweep / entries:.2f} | {peak} |"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--families", default=",".join(FAMILIES))
    parser.add_argument("--peers", default="quantecon,stormpy,mdpsolver,mdptoolbox")
    parser.add_argument("--threads", default="1,2")
    parser.add_argument("--size", type=int, help="in place of each family's usual size")
    parser.add_argument("--shuffled", action="store_true", help="number the states at random")
    parser.add_argument("--repeats", type=int, default=15)
    parser.add_argument("--cap", type=float, default=CAP, help="seconds for a variant's solve")
    parser.add_argument("--scaling", action="store_true", help="ours alone, at ten times the size")
    options = parser.parse_args()
    families = options.families.split(",")
    if options.scaling:
        scaling(families, options.cap)
        return
    print(
        "| Family | Solver | Variant | Threads | Solve, s | Times ours "
        "| Build, s | With building | Peak MB |"
    )
    print("|---" * 9 + "|")
    for family in families:
        problem = FAMILIES[family](*([options.size] if options.size else []))
        compare(family, problem.shuffled() if options.shuffled else problem, options)


if __name__ == "__main__":
    os.environ["BDI_POMDP_KERNELS"] = "compiled"  # Small warm-ups too.
    main()
