"""Compiling the cost-aware model: beside QuantEcon on its explicit form, and as the grid grows."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import sparse

import bdi_pomdp as bp
from bdi_pomdp.worlds.tileworld.cost_aware_model import CostAwareModel

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from explicit_models import explicit_form

SETTINGS = {"dynamism": 20, "planning_cost": 4}
TOLERANCE = 1e-6


def for_quantecon(model):
    """It has one discount, so the rest of a long action's is the chance of an absorbing end."""
    from quantecon.markov import DiscreteDP

    rewards, size = model.reward_table(), model.n_states
    going_on = model.discount ** (model.duration_table() - 1)
    states, actions = np.nonzero(np.isfinite(rewards))
    rows = sparse.vstack([model.transition_matrix(action) for action in (0, 1)], format="csr")
    kept = going_on[states, actions]
    rows = rows[actions * size + states]
    rows.data *= np.repeat(kept, np.diff(rows.indptr))
    rows = sparse.hstack([rows, sparse.csr_array(1 - kept[:, None])], format="csr")
    end = sparse.csr_array(([1.0], ([0], [size])), shape=(1, size + 1))
    return DiscreteDP(
        np.r_[rewards[states, actions], 0],
        sparse.csr_matrix(sparse.vstack([rows, end], format="csr")),
        model.discount,
        np.r_[states, size],
        np.r_[actions, 0],
    )


def timed(function, *arguments, **options):
    started = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - started


def beside_quantecon(grids, methods):
    print("| Grid | Entries | Ours, s | QuantEcon's method | Its solve, s | Ratio | Same choice |")
    print("|---" * 7 + "|")
    for grid in [3, *grids]:
        settings = {"grid": grid, **SETTINGS}
        problem = for_quantecon(
            explicit_form(CostAwareModel(bp.Tileworld(**settings).settings, 0.97))
        )
        for method in methods:
            name, _, sweeps = method.partition(":")
            table, ours = timed(bp.compile, threads=1, **settings)
            # Its answer is within epsilon / 2.
            found, theirs = timed(
                problem.solve, name, epsilon=2 * TOLERANCE, max_iter=10**5, k=int(sweeps or 20)
            )
            same = np.mean(found.sigma[:-1] == table.choices().ravel())
            # The first grid only warms both sides' kernels.
            if grid != 3:
                print(
                    f"| {grid} | {problem.Q.nnz:,} | {ours:.3f} | {method} | {theirs:.1f} "
                    f"| {theirs / ours:.0f} | {same:.2%} |",
                    flush=True,
                )
        del problem


def as_the_grid_grows(grids):
    print("| Grid | States | Whole command, s | Sweeps | ns a state | Peak GB | File, kB |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for grid in [3, *grids]:
            flags = [f"--{name.replace('_', '-')}={value}" for name, value in SETTINGS.items()]
            command = ["compile", f"--grid={grid}", *flags, "--json", "-o", f"{folder}/p.npz"]
            started = time.perf_counter()
            child = subprocess.Popen(
                [sys.executable, "-m", "bdi_pomdp", *command], stdout=subprocess.PIPE
            )
            made = json.load(child.stdout)
            peak = os.wait4(child.pid, 0)[2].ru_maxrss * 1024
            seconds, states = time.perf_counter() - started, grid**2 * (grid**2 + 1) ** 2
            if grid != 3:
                print(
                    f"| {grid} | {states:,} | {seconds:.1f} | {made['iterations']} "
                    f"| {1e9 * seconds / states:.0f} | {peak / 1e9:.2f} "
                    f"| {Path(made['output']).stat().st_size / 1000:,.0f} |",
                    flush=True,
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--grids", default="20,30,40", help="for the whole command; may be empty")
    parser.add_argument("--explicit", default="8,13", help="grids for QuantEcon; may be empty")
    parser.add_argument("--methods", default="mpi:20,mpi:50,vi", help="QuantEcon's; mpi:SWEEPS")
    options = parser.parse_args()
    if options.grids:
        as_the_grid_grows([int(grid) for grid in options.grids.split(",")])
    if options.explicit:
        grids = [int(grid) for grid in options.explicit.split(",")]
        beside_quantecon(grids, options.methods.split(","))


if __name__ == "__main__":
    os.environ["BDI_POMDP_KERNELS"] = "compiled"  # Small warm-ups too.
    main()
