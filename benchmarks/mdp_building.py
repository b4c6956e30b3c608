"""What it costs to build an MDP, beside QuantEcon, on one thread.

sweep    Fifty solves of a savings model at changing interest rates, each with its stationary
         distribution.
memory   Peak memory to build and solve a large sparse model, beyond the caller's own arrays.
large    A model of ten million states.
"""

import argparse
import os
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from mdp_peers import TOLERANCE, by_pair
from scipy import sparse
from scipy.sparse.linalg import spsolve
from threadpoolctl import threadpool_limits

import bdi_pomdp as bp
from bdi_pomdp.models.families import forest, garnet, savings


def seconds(work, clock):
    started = clock()
    work()
    return clock() - started


def medians(works, options):
    """Interleaved, after a first round that loads the kernels."""
    rounds = [[seconds(work, options.clock) for work in works] for _ in range(options.repeats + 1)]
    return np.median(rounds[1:], axis=0)


def sweep(options):
    """A higher rate makes more choices affordable, so the available actions change too."""
    from quantecon.markov import DiscreteDP

    problem, incomes = savings(levels := 420), 7
    wealth, income = np.linspace(0, 20, levels), np.exp(np.linspace(-0.8, 0.8, incomes))
    level, earning = np.divmod(np.arange(levels * incomes), incomes)
    tables = []
    for rate in np.linspace(0.005, 0.04, 50):
        eaten = ((1 + rate) * wealth[level] + income[earning])[:, None] - wealth
        tables.append(np.log(eaten, out=np.full_like(eaten, -np.inf), where=eaten > 0))
    rows, (states, actions) = by_pair(problem)[0], np.divmod(np.arange(eaten.size), levels)
    capital, chains = {}, {}

    def run_ours():
        model, solution = problem.model(), None
        for number, table in enumerate(tables):
            solution = bp.solve(model.with_rewards(table), initial=solution, threads=1)
            capital["ours", number] = solution.stationary_distribution() @ wealth[level]

    def run_theirs(sweeps):
        """One model of all pairs with its rewards replaced, and warm starts, as we have."""
        model, values = DiscreteDP(tables[0].ravel(), rows, problem.discount, states, actions), None
        for number, table in enumerate(tables):
            model.R = table.ravel()
            result = model.solve("mpi", values, epsilon=2 * TOLERANCE, max_iter=10**6, k=sweeps)
            values = result.v
            capital["theirs", number] = by_sparse_lu(result.mc.P) @ wealth[level]
            chains[number] = result.mc

    options.repeats = min(options.repeats, 2)
    works = [run_ours, *(partial(run_theirs, sweeps) for sweeps in (20, 50, 100))]
    mine, *peers = medians(works, options)
    apart = max(abs(capital["ours", n] - capital["theirs", n]) for n in range(len(tables)))
    print(
        f"{eaten.size:,} pairs: {mine:.2f} s, QuantEcon with scipy's LU {min(peers):.2f} s, "
        f"speed-up {min(peers) / mine:.2f}; mean wealth agrees within {apart:.0e}"
    )
    dense = seconds(lambda: chains[25].stationary_distributions, options.clock)
    print(f"QuantEcon's own stationary distribution takes {dense:.2f} s at the middle rate")


def by_sparse_lu(chain):
    """QuantEcon makes the chain dense, which is far slower. State 0 (no wealth) is recurrent."""
    system = (sparse.eye_array(chain.shape[0]) - chain).T.tocsc()
    shares = np.r_[1.0, spsolve(system[1:, 1:], -system[1:, [0]].toarray().ravel())]
    return shares / shares.sum()


def measure(name, problem, options):
    bp.solve(garnet(20_000).model(), threads=1)
    entries = sum(each.nnz for each in problem.transitions)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, started = psutil.Process().memory_info().rss, options.clock()
    model = problem.model()
    built, held = options.clock(), psutil.Process().memory_info().rss - before
    solution = bp.solve(model, threads=1)
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 - before
    print(
        f"{name}: {model.n_states:,} states and {entries:,} entries; built in "
        f"{built - started:.2f} s, solved in {options.clock() - built:.2f} s to "
        f"{solution.error_bound:.0e}; the model holds {held / entries:.1f} bytes an entry, and the "
        f"peak is {peak / entries:.1f} ({peak / 1e9:.2f} GB)"
    )


PARTS = {
    "sweep": sweep,
    "memory": lambda options: measure("garnet", garnet(options.size or 10**6), options),
    "large": lambda options: measure("forest", forest(options.size or 10**7), options),
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--size", type=int, help="the states, for memory and large")
    parser.add_argument(
        "--cpu",
        dest="clock",
        action="store_const",
        const=time.process_time,
        default=time.perf_counter,
        help="count CPU time, on a busy machine",
    )
    options = parser.parse_args()
    with threadpool_limits(1):
        PARTS[options.part](options)


if __name__ == "__main__":
    os.environ["BDI_POMDP_KERNELS"] = "compiled"  # Small warm-ups too.
    main()
