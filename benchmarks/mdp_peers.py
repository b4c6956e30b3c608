"""Each solver behind one call: `build(problem, variant, threads)` returns what solves it."""

import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse

import bdi_pomdp as bp

TOLERANCE = 1e-6


def by_pair(problem):
    """Rows in the order of (state, action), and rewards with a penalty in place of -inf."""
    size, count = problem.rewards.shape
    order = (np.arange(size)[:, None] + size * np.arange(count)).ravel()
    rows = sparse.vstack(problem.transitions, format="csr")[order]
    return sparse.csr_matrix(rows), np.maximum(problem.rewards, -1e6)


def ours(problem, variant, threads):
    model = problem.model()
    return lambda: bp.solve(model, variant, TOLERANCE, threads=threads).values


def quantecon(problem, variant, threads):
    from quantecon.markov import DiscreteDP

    method, sweeps = variant
    rows, rewards = by_pair(problem)
    available = np.isfinite(problem.rewards)
    rows = rows[available.ravel()]
    if rows.nnz > np.prod(rows.shape) / 2:
        rows = rows.toarray()
    model = DiscreteDP(rewards[available], rows, problem.discount, *np.nonzero(available))
    # Its values are within epsilon / 2.
    return lambda: model.solve(method, epsilon=2 * TOLERANCE, max_iter=10**6, k=sweeps).v


def mdptoolbox(problem, variant, threads):
    from mdptoolbox import mdp

    matrices = [sparse.csr_matrix(each) for each in problem.transitions]
    solver = getattr(mdp, variant)(matrices, np.maximum(problem.rewards, -1e6), problem.discount)
    return lambda: solver.run() or np.array(solver.V)


def mdpsolver(problem, variant, threads):
    import mdpsolver

    rows, rewards = by_pair(problem)
    count = rewards.shape[1]

    def nested(entries):
        lists = [each.tolist() for each in np.split(entries, rows.indptr[1:-1])]
        return [lists[first : first + count] for first in range(0, len(lists), count)]

    model = mdpsolver.model()
    model.mdp(
        discount=problem.discount,
        rewards=rewards.tolist(),
        tranMatProbs=nested(rows.data),
        tranMatColumns=nested(rows.indices),
    )

    def solve():
        algorithm, update = variant
        model.solve(algorithm, TOLERANCE, update, parallel=threads > 1)
        return np.array(model.getValueVector())

    return solve


def stormpy(problem, variant, threads):
    """By Storm's own discounting, or by a chance of moving to a goal, which opens all methods."""
    import stormpy
    from stormpy.environments import MinMaxMethod

    rows, rewards = by_pair(problem)
    size, count = rewards.shape
    # Storm wants rewards of one sign: minimise what each action falls short of the best reward.
    top, discount, native = rewards.max(), problem.discount, variant[0] == "DISCOUNTED"
    going_on = 1 if native else discount
    lines = ["@type: MDP", "@parameters", "", "@reward_models", "cost", "@nr_states", f"{size + 1}"]
    lines += ["@nr_choices", f"{size * count + 1}", "@model"]
    columns, weights = rows.indices.tolist(), (going_on * rows.data).tolist()
    for pair, cost in enumerate((top - rewards).ravel().tolist()):
        if pair % count == 0:
            lines.append(f"state {pair // count} [0]" + " init" * (pair == 0))
        lines.append(f"\taction {pair % count} [{cost}]")
        entries = slice(rows.indptr[pair], rows.indptr[pair + 1])
        chances = zip(columns[entries], weights[entries], strict=True)
        lines += [f"\t\t{state} : {chance}" for state, chance in chances]
        lines += [] if native else [f"\t\t{size} : {1 - discount}"]
    lines += [f"state {size} [0] goal", "\taction 0 [0]", f"\t\t{size} : 1", ""]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "model.drn")).write_text("\n".join(lines))
        model = stormpy.build_model_from_drn(str(path))
    environment = stormpy.Environment()
    settings = environment.solver().min_max()
    settings.method = getattr(MinMaxMethod, "VALUE_ITERATION" if native else variant[0])
    settings.precision = type(settings.precision)(variant[1])
    query = stormpy.parse_property(
        f"Rmin=? [Cdiscount={discount}]" if native else 'Rmin=? [F "goal"]'
    )

    def solve():
        result = stormpy.model_checking(model, query, environment=environment)
        return top / (1 - discount) - np.array(result.get_finite_value_vector())[:size]

    return solve


STORM_METHODS = (
    "DISCOUNTED",
    "VALUE_ITERATION",
    "TOPOLOGICAL",
    "OPTIMISTIC_VALUE_ITERATION",
    "POLICY_ITERATION",
)
CONTESTANTS = {
    "bdi_pomdp": (ours, ["auto"]),
    "quantecon": (quantecon, [*(("mpi", k) for k in (5, 10, 20, 50, 200)), ("pi", 0)]),
    "stormpy": (stormpy, [(name, e) for name in STORM_METHODS for e in (1e-8, 1e-10, 1e-12)]),
    "mdpsolver": (mdpsolver, [("mpi", "standard"), ("mpi", "gs"), ("pi", "standard")]),
    "mdptoolbox": (mdptoolbox, ["PolicyIteration"]),
}
