"""Solve a factored model without its matrices. The upper bound stays that of the seen state."""

from contextlib import suppress
from typing import cast

import numpy as np
from threadpoolctl import threadpool_limits

from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.models.factored.model import FactoredPOMDP
from bdi_pomdp.models.factored.network import Network
from bdi_pomdp.policies.alpha_vectors import Masked
from bdi_pomdp.solvers.clock import TIME_LIMIT, Stopped
from bdi_pomdp.solvers.pomdp.arrays import Floats
from bdi_pomdp.solvers.pomdp.controllers import MooreMachine, ValuedMachine, VectorSet, repeating
from bdi_pomdp.solvers.pomdp.progress import MEMORY, STALLED, POMDPClock, memory_limit
from bdi_pomdp.solvers.pomdp.raw_solution import POMDPRequest, RawSolution
from bdi_pomdp.solvers.pomdp.unlisted.moves import Moves, look_ahead, sweep
from bdi_pomdp.solvers.pomdp.unlisted.trials import MAX_COMPARED, Belief, Plan, Trials, rounded_down

# The first belief in each block, with its chance.
Starts = list[tuple[float, Belief]]
# The search ends when this many runs, and as many as came before them, have gained nothing.
_PATIENCE = 200
_RUNS_BETWEEN_COUNTS = 10
_SECONDS_TO_WRITE_A_VALUE = 3e-8


def solve_unlisted(model: FactoredPOMDP, request: POMDPRequest, clock: POMDPClock) -> RawSolution:
    network, discount, starts = model._network, model.discount, _starts(model)
    floor, ceiling = (each / (1 - discount) for each in network.reward_range())
    require_memory(100 * model.n_states, "solving this model", "use a smaller one")
    try:
        moves = Moves(network, [belief.block for _, belief in starts], clock)
        action, values = _best_blind(moves, starts, discount, floor, request.tolerance, clock)
    except Stopped as stop:
        nothing = Masked([(np.zeros(1, int), np.full((1, 1), floor))], model.n_states, floor)
        idle = ValuedMachine(repeating(0, model.n_observations), floor, exact=False)
        return RawSolution(floor, ceiling, 0, str(stop), VectorSet(nothing, np.zeros(1, int)), idle)
    blind = _blind_plans(moves, action, values)
    clock.report(_at_start(starts, values), ceiling, 0, len(blind))
    upper = min(ceiling, _seen_bound(moves, starts, values, discount, request.tolerance, clock))
    width = int(np.clip(memory_limit() // (16 * model.n_states), 2, MAX_COMPARED))
    trials = Trials(moves, discount, blind, values, width, request.seed)
    # One thread, so that the order of the sums is the same everywhere.
    with threadpool_limits(1, "blas"):
        lower, roots, stopped = _improve(trials, starts, upper, model, request, clock)
    plans = _reachable(roots + list(blind.values()))
    for plan in plans:
        plan.vector = trials.vector(plan) if plan.vector is None else plan.vector
    machine = (
        None if len(roots) > 1 else ValuedMachine(_machine(moves, network, *roots), lower, True)
    )
    policy = _vectors(plans, moves.size, model.n_states, floor)
    return RawSolution(lower, upper, trials.backups, stopped, policy, machine)


def _starts(model: FactoredPOMDP) -> Starts:
    starts = []
    for block, row in enumerate(model.start.reshape(-1, model._network.hidden_count)):
        if chance := float(row.sum()):
            places = np.flatnonzero(row)
            starts.append((chance, Belief(block, places, row[places] / chance)))
    return starts


def _at_start(starts: Starts, values: dict[int, Floats]) -> float:
    return sum(chance * (own.weights @ values[own.block][own.places]) for chance, own in starts)


def _best_blind(
    moves: Moves, starts: Starts, discount: float, floor: float, tolerance: float, clock: POMDPClock
) -> tuple[int, dict[int, Floats]]:
    """The best action to repeat for ever, and from below, the values of that."""

    def settled(action: int, precision: float) -> dict[int, Floats]:
        values, backward = dict.fromkeys(moves.by_block, np.full(moves.size, floor)), True
        while sweep(moves, [action], values, discount, backward, clock) > precision * (
            1 - discount
        ):
            backward = not backward
        return values

    actions, rounding = range(len(moves.by_block[starts[0][1].block])), 1e-9 * abs(floor)
    rough = max(tolerance, abs(floor) / 1000)
    best = max(actions, key=lambda action: _at_start(starts, settled(action, rough)))
    return best, settled(best, max(tolerance / 1000, rounding))


def _blind_plans(moves: Moves, action: int, values: dict[int, Floats]) -> dict[int, Plan]:
    plans = {block: Plan(0, block, action, [], rounded_down(values[block])) for block in values}
    for block, plan in plans.items():
        for landing in moves.by_block[block][action].landings:
            plan.links += [plans[landing.block]] * len(landing.sensor.sights)
    return plans


def _seen_bound(
    moves: Moves,
    starts: Starts,
    values: dict[int, Floats],
    discount: float,
    tolerance: float,
    clock: POMDPClock,
) -> float:
    """Raise `values` to those of the seen state, and return QMDP's upper bound at the start.

    From below they settle in far fewer sweeps, and the last sweep's rise bounds what is left.
    """
    actions, error, backward = list(range(len(moves.by_block[starts[0][1].block]))), np.inf, True
    with suppress(Stopped):
        while error > max(tolerance / 10, abs(_at_start(starts, values)) / 1000):
            error = sweep(moves, actions, values, discount, backward, clock) / (1 - discount)
            backward = not backward
    return error + sum(
        chance
        * max(
            weights @ look_ahead(move, values, discount)[places] for move in moves.by_block[block]
        )
        for chance, (block, places, weights) in starts
    )


def _improve(
    trials: Trials,
    starts: Starts,
    upper: float,
    model: FactoredPOMDP,
    request: POMDPRequest,
    clock: POMDPClock,
) -> tuple[float, list[Plan], str | None]:
    """The lower bound, the best plan at each start, and why the search stopped."""
    best, limit = [trials.best(belief) for _, belief in starts], memory_limit()
    least_gain = 0.05 * request.tolerance * (1 - model.discount)
    runs = last_gain = answer = 0
    while True:
        lower = sum(start[0] * own[0] for start, own in zip(starts, best, strict=True))
        roots = [plan for _, plan in best]
        clock.report(lower, upper, trials.backups, trials.compared)
        if runs % _RUNS_BETWEEN_COUNTS == 0:
            answer = len(_reachable(roots)) * model._network.hidden_count
        if upper - lower <= request.tolerance or clock.stopped:
            return lower, roots, clock.stopped
        if clock.seconds_left < _SECONDS_TO_WRITE_A_VALUE * answer:
            return lower, roots, TIME_LIMIT
        if 8 * answer > limit or runs > 2 * last_gain + _PATIENCE * len(starts):
            return lower, roots, MEMORY if 8 * answer > limit else STALLED
        index, runs = runs % len(starts), runs + 1
        with suppress(Stopped):
            trials.run(starts[index][1], least_gain, clock)
        if (found := trials.best(starts[index][1]))[0] > best[index][0]:
            best[index], last_gain = found, runs


def _reachable(roots: list[Plan]) -> list[Plan]:
    """These plans and all that they lead to, oldest first."""
    found = dict.fromkeys(roots)
    for plan in (queue := list(found)):
        for link in plan.links:
            if link not in found:
                found[link] = None
                queue.append(link)
    return sorted(found, key=lambda plan: plan.number)


def _machine(moves: Moves, network: Network, root: Plan) -> MooreMachine:
    plans = _reachable([root])
    nodes = {plan: node for node, plan in enumerate(plans)}
    stay = np.arange(len(plans), dtype=np.int32)[:, None]
    successors = np.repeat(stay, network.count(network.seen), axis=1)
    for plan, row in zip(plans, successors, strict=True):
        landings = moves.by_block[plan.block][plan.action].landings
        sights = np.concatenate([landing.sensor.sights for landing in landings])
        row[sights] = [nodes[link] for link in plan.links]
    return MooreMachine(np.array([plan.action for plan in plans]), successors, nodes[root])


def _vectors(plans: list[Plan], size: int, states: int, floor: float) -> VectorSet:
    by_block: dict[int, list[Plan]] = {}
    for plan in plans:
        by_block.setdefault(plan.block, []).append(plan)
    # The policy makes its own array of each list, so an array here would be one more copy.
    groups = [
        (block * size + np.arange(size), cast(Floats, [plan.vector for plan in members]))
        for block, members in by_block.items()
    ]
    actions = [plan.action for members in by_block.values() for plan in members]
    # Rounding down can take a vector a little below the floor.
    return VectorSet(Masked(groups, states, floor - 1e-4 * abs(floor)), np.array(actions))
