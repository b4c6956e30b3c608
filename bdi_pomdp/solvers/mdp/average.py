"""Average reward per unit of time, for any model: periodic or not, one chain or many.

Within an end component the best gain is one number, and for any h it lies between the least and the
greatest entry of Th − h there (Odoni's error bounds). A state's gain is then the best mean of those
numbers over where it can settle, which is a shortest-path problem.
"""

import math
import warnings
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bdi_pomdp.common.errors import Note
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.models.pairs import Indices, Pairs, offsets
from bdi_pomdp.solvers.mdp.auto import FORCING, STALL_LIMIT
from bdi_pomdp.solvers.mdp.context import Effort, Findings, SolveContext
from bdi_pomdp.solvers.mdp.end_components import EndComponents, end_components, merge, unmerge
from bdi_pomdp.solvers.mdp.explicit import ExplicitOperator
from bdi_pomdp.solvers.mdp.linear_program import program_bias
from bdi_pomdp.solvers.mdp.restating import in_own_sense
from bdi_pomdp.solvers.mdp.shortest_path import solve_shortest_path

# Iterations take this share of each step (the aperiodicity transform), so periodic chains converge.
_DAMPING = 0.6
_PARTIAL_SWEEPS = 20
_TURNS = 2
_STALLED = (
    "the bound stopped falling, since some states reach each other too rarely for the digits of a "
    "float; set such tiny chances to 0, or ask for a larger tolerance"
)


class GainBounds(NamedTuple):
    """Proven limits on each component's best gain, and a policy that earns the lower."""

    lower: Values
    upper: Values
    bias: Values
    policy: Indices


def solve_average(model: MDP, effort: Effort, context: SolveContext) -> Findings:
    """Each state's gain, and the bias if the model has one end component."""
    pairs, durations = model.pairs._replace(discount=np.ones(1)), model.pair_durations
    components = end_components(pairs, np.ones(len(pairs.row), bool), context)
    tick = 1.0 if durations is None else float(durations.min())
    timed = pairs if durations is None else _equalise(pairs, durations, tick)
    effort = effort._replace(start=None if effort.start is None else effort.start / tick)
    if components.count == 1:
        # Every policy ends up in that component, so the whole model shares its gain.
        whole = EndComponents(np.zeros(pairs.size, int), np.ones(len(pairs.row), bool))
        gains = component_gains(timed, whole, effort, context)
        gain, bound = _middle(gains)
        bias = in_own_sense(model, (gains.bias - gains.bias[0]) * tick)
        values = in_own_sense(model, np.full(pairs.size, gain[0]))
        return Findings(values, bound, gains.policy, bias=bias)

    half = effort._replace(tolerance=effort.tolerance / 2)
    gains = component_gains(timed, components, half, context)
    gain, bound = _middle(gains)
    quotient = merge(pairs, components, np.zeros(len(pairs.row)), gain)
    longest_row = int(np.diff(pairs.first_entry).max())
    values, reach_bound, choices = solve_shortest_path(
        quotient.pairs, half.solver, half.tolerance, None, longest_row, context
    )
    policy = unmerge(pairs, components, quotient, choices, gains.policy)
    return Findings(in_own_sense(model, values[quotient.node]), bound + reach_bound, policy)


def component_gains(
    pairs: Pairs, components: EndComponents, effort: Effort, context: SolveContext
) -> GainBounds:
    """Solve all the components at once, by the pairs that stay inside them."""
    solver, tolerance, start = effort
    bias = np.zeros(pairs.size) if start is None else start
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

    best, best_bias, idle, watch = math.inf, bias, 0, _Stall(solver, pairs.size)
    while True:
        bias = groups.less(bias, bias[groups.leaders])
        changed = operator.backup(bias).changed
        rounding = 2 * operator.rounding(bias)
        lower, upper = groups.limits(operator.residual)
        bound = float((upper - lower).max()) / 2 + 2 * rounding
        context.count(bound)
        if bound < best:
            best_bias = bias.copy()
        if watch.is_stalled(bound, changed) and not context.exhausted:
            if watch.turns < _TURNS:
                solver, bias, best = watch.take_turn(), best_bias, math.inf
                continue
            context.obstacle = _STALLED
        idle, best = (idle + 1, best) if bound >= best else (0, bound)
        stuck = bound <= 3 * rounding or (bound <= 100 * rounding and idle > 3 * STALL_LIMIT)
        stuck |= context.obstacle == _STALLED
        if not tolerance < bound < math.inf or stuck or context.exhausted:
            policy = numbers[operator.policy].astype(np.uint32)
            return GainBounds(lower - rounding, upper + rounding, bias, policy)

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


def _middle(gains: GainBounds) -> tuple[Values, float]:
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


class _Stall:
    """Notices that the bound has stopped falling, and hands the work to the other kind of method.

    Rounding can make policy iteration cycle, and value iteration can stay on a plateau for as long
    as it takes a small gain to outweigh a large cost.
    """

    def __init__(self, solver: str, size: int) -> None:
        self.turns, self._solver, self._size = 0, solver, size
        self._mark, self._waited = math.inf, 0

    def is_stalled(self, bound: float, changed: int) -> bool:
        if bound < 0.9 * self._mark:
            self._mark, self._waited = bound, 0
        # A change of policy may have to cross the model before the bound falls.
        self._waited += 1 if changed or self._sweeps else 1 + self._size // 100
        patience = 10_000 if self._sweeps and not self.turns else 100
        return self._waited > patience + (min(self._size, 1000) if self.turns else self._size)

    def take_turn(self) -> str:
        if self._sweeps and not self.turns:
            cause = f"{self._solver} made no headway, so policy iteration takes over"
            warnings.warn(cause, Note, stacklevel=2)
        self._solver = "policy-iteration" if self._sweeps else "value-iteration"
        self.turns, self._mark, self._waited = self.turns + 1, math.inf, 0
        return self._solver

    @property
    def _sweeps(self) -> bool:
        return self._solver in ("value-iteration", "modified-policy-iteration")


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
