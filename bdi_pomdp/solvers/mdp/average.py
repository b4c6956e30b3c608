"""Average reward per unit of time, for any model: periodic or not, one chain or many.

Within an end component the best gain is one number, and for any h it lies between the least and the
greatest entry of Th − h there (Odoni's error bounds). A state's gain is then the best mean of those
numbers over where it can settle, which is a shortest-path problem.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.models.pairs import Indices, Pairs, offsets
from bdi_pomdp.solvers.mdp.auto import FORCING, STALL_LIMIT
from bdi_pomdp.solvers.mdp.context import Bounded, SolveContext
from bdi_pomdp.solvers.mdp.end_components import EndComponents, end_components, merge, unmerge
from bdi_pomdp.solvers.mdp.explicit import ExplicitOperator
from bdi_pomdp.solvers.mdp.linear_program import program_bias
from bdi_pomdp.solvers.mdp.shortest_path import solve_shortest_path

# Iterations take this share of each step (the aperiodicity transform), so periodic chains converge.
_DAMPING = 0.6
_PARTIAL_SWEEPS = 20


class Gains(NamedTuple):
    """Proven limits on each component's best gain, and a policy that earns the lower."""

    lower: Values
    upper: Values
    bias: Values
    policy: Indices


def solve_average(
    model: MDP, solver: str, tolerance: float, initial: Values | None, context: SolveContext
) -> tuple[Bounded, Values | None]:
    """Each state's gain, and the bias if the model has one end component."""
    pairs, durations = model.pairs._replace(discount=np.ones(1)), model.pair_durations
    components = end_components(pairs, np.ones(len(pairs.row), bool))
    tick = 1.0 if durations is None else float(durations.min())
    timed = pairs if durations is None else _equalise(pairs, durations, tick)
    start = np.zeros(pairs.size) if initial is None else initial / tick
    if components.count == 1:
        # Every policy ends up in that component, so the whole model shares its gain.
        whole = EndComponents(np.zeros(pairs.size, int), np.ones(len(pairs.row), bool))
        gains = component_gains(timed, whole, solver, tolerance, start, context)
        gain, bound = _middle(gains)
        bias = (gains.bias - gains.bias[0]) * tick
        return Bounded(np.full(pairs.size, gain[0]), bound, gains.policy), bias

    gains = component_gains(timed, components, solver, tolerance / 2, start, context)
    gain, bound = _middle(gains)
    quotient = merge(pairs, components, np.zeros(len(pairs.row)), gain)
    longest_row = int(np.diff(pairs.first_entry).max())
    values, reach_bound, choices = solve_shortest_path(
        quotient.pairs, solver, tolerance / 2, None, longest_row, context
    )
    policy = unmerge(pairs, components, quotient, choices, gains.policy)
    return Bounded(values[quotient.node], bound + reach_bound, policy), None


def component_gains(
    pairs: Pairs,
    components: EndComponents,
    solver: str,
    tolerance: float,
    bias: Values,
    context: SolveContext,
) -> Gains:
    """Solve all the components at once, from `bias`, by the pairs that stay inside them."""
    label, owners = components.label, pairs.owners()
    # A state outside them keeps one pair, as `Pairs` requires. Nothing inside depends on it.
    kept = components.inside.copy()
    kept[pairs.first_pair[:-1][label < 0]] = True
    numbers = np.flatnonzero(kept)
    inner = pairs.select(numbers, offsets(np.bincount(owners[numbers])))
    inner = inner._replace(discount=np.ones(1))
    operator, groups = ExplicitOperator(inner, context), _Groups(label)
    if solver == "linear-program" and (found := program_bias(inner, label, context)) is not None:
        bias = found

    best, best_bias, idle, patience = math.inf, bias, 0, 100 + pairs.size
    while True:
        bias = groups.less(bias, bias[groups.leaders])
        changed = operator.backup(bias).changed
        rounding = 2 * operator.rounding(bias)
        lower, upper = groups.limits(operator.residual)
        bound = float((upper - lower).max()) / 2 + 2 * rounding
        context.count(bound)
        if bound < best:
            best_bias = bias.copy()
        elif idle == patience and solver != "value-iteration":
            # Rounding can make policy iteration cycle. Value iteration is sure to converge.
            solver, bias, best = "value-iteration", best_bias, math.inf
            continue
        idle, best = (idle + 1, best) if bound >= best else (0, bound)
        stuck = bound <= 3 * rounding or (bound <= 100 * rounding and idle > 3 * STALL_LIMIT)
        if not tolerance < bound < math.inf or stuck or context.exhausted:
            policy = numbers[operator.policy].astype(np.uint32)
            return Gains(lower - rounding, upper + rounding, bias, policy)

        residual = groups.less(operator.residual, (lower + upper) / 2)
        if solver == "value-iteration":
            bias += _DAMPING * residual
        elif solver == "modified-policy-iteration":
            fixed = operator.fixed(operator.policy)
            for _ in range(_PARTIAL_SWEEPS):
                fixed.backup(bias)
                bias += _DAMPING * fixed.residual
        else:
            loose = solver == "auto" and changed and idle < STALL_LIMIT
            target = max(tolerance / 2, rounding, FORCING * bound * loose)
            # A policy with several chains leaves huge values, whose rounding would compound.
            if bound > 100 * np.ptp(earned := inner.reward[operator.policy]) + 100 * tolerance:
                bias, target = np.zeros(pairs.size), tolerance / 2
                residual = groups.less(earned, earned[groups.leaders])
            operator.evaluator.correct(bias, operator.policy, residual, target)


def _middle(gains: Gains) -> tuple[Values, float]:
    middle = (gains.lower + gains.upper) / 2
    return middle, float(np.maximum(gains.upper - middle, middle - gains.lower).max())


def _equalise(pairs: Pairs, durations: Values, tick: float) -> Pairs:
    """Schweitzer's model with the same gains: each tick, an action ends with chance tick / τ."""
    ending = tick / durations
    staying = sparse.eye_array(pairs.size, format="csr")[pairs.owners()]
    moving = pairs.rows()[pairs.row]
    rows = sparse.diags_array(ending) @ moving + sparse.diags_array(1 - ending) @ staying
    rows = rows.tocsr().sorted_indices()
    return pairs._replace(
        reward=pairs.reward / durations,
        row=np.arange(len(durations), dtype=np.uint32),
        first_entry=rows.indptr.astype(np.uint32),
        successor=rows.indices.astype(np.uint32),
        probability=rows.data,
    )


class _Groups:
    """Arithmetic on a vector, one component at a time."""

    def __init__(self, label: Choices) -> None:
        self._label = label
        self._members = np.argsort(label, kind="stable")[(label < 0).sum() :]
        self._starts = offsets(np.bincount(label[self._members]))[:-1]
        self.leaders = self._members[self._starts]

    def limits(self, vector: Values) -> tuple[Values, Values]:
        grouped = vector[self._members]
        starts = self._starts
        return np.minimum.reduceat(grouped, starts), np.maximum.reduceat(grouped, starts)

    def less(self, vector: Values, levels: Values) -> Values:
        """The vector less each component's level, and 0 outside the components."""
        return np.where(self._label >= 0, vector - levels[self._label], 0.0)
