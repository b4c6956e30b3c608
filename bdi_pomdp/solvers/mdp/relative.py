"""Meet a relative tolerance with the solvers that prove one absolute bound for all states."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.pairs import Pairs
from bdi_pomdp.solvers.mdp.context import Effort, Findings, SolveContext
from bdi_pomdp.solvers.mdp.end_components import end_components
from bdi_pomdp.solvers.mdp.error_bounds import relative_bound
from bdi_pomdp.solvers.mdp.restating import in_own_sense, stopping_chances
from bdi_pomdp.solvers.mdp.topological.driver import Aim, solve_topological

Method = Callable[[MDP, Effort, SolveContext], Findings]
_ATTEMPTS = 5


def tightened(
    model: MDP, method: Method, effort: Effort, relative: bool, context: SolveContext
) -> Findings:
    """Solve, and if `relative`, again with the tolerance that the value nearest to 0 needs."""
    found, tolerance = method(model, effort, context), effort.tolerance
    for _ in range(_ATTEMPTS if relative else 0):
        errors = np.broadcast_to(found.errors, found.values.shape)
        if relative_bound(found.values, errors) <= tolerance or context.exhausted:
            break
        sizes = np.where(errors > 0, np.abs(found.values), np.inf)
        state, bound = int(sizes.argmin()), float(errors.max())
        if bound > effort.tolerance or not bound:
            name = model.state_names[min(state, model.n_states - 1)]
            context.obstacle = context.obstacle or (
                f"rounding hides the digits of the value of state {name!r}, which is "
                f"{found.values[state]:.3g}; ask for an absolute tolerance, or a larger one"
            )
            break
        needed = tolerance * max(sizes[state] - bound, 1e-3 * bound) / 2
        warm = found.values if found.bias is None else found.bias
        start = np.nan_to_num(in_own_sense(model, warm), posinf=0.0, neginf=0.0)
        effort = effort._replace(
            tolerance=needed, start=start.copy() if effort.solver != "linear-program" else None
        )
        found = method(model, effort, context)
    return found


def solve_one_signed(model: MDP, effort: Effort, context: SolveContext) -> Findings | None:
    """A discounted or total reward of one sign, each value to its own digits. None if it is not."""
    pairs, losing = model.pairs, model.pairs.reward.min() < 0
    if losing and pairs.reward.max() > 0:
        return None
    if model.discount < 1:
        pairs, goal = _with_end(model), np.arange(pairs.size + 1) == pairs.size
        start = None if effort.start is None else np.r_[effort.start, 0.0]
    else:
        resting = end_components(pairs, pairs.reward == 0, context)
        goal, start = resting.label >= 0, effort.start
        # Where a state could rest or leave for a gain, resting is not its goal.
        if not losing and not resting.inside[goal[pairs.owners()]].all():
            return None
    aim = Aim(False, not losing, effort.tolerance, True)
    found = solve_topological(pairs, (goal, np.zeros_like(goal)), aim, start, context)
    if np.isinf(found.values).any():
        return None
    if model.discount == 1:
        found.policy[goal] = pairs.first(resting.inside | ~goal[pairs.owners()])[goal]
    return found._replace(
        values=in_own_sense(model, 0.0 - found.values if losing else found.values)
    )


def _with_end(model: MDP) -> Pairs:
    """The discount as a chance of moving to one more state, which has no pairs."""
    pairs, count = model.pairs, len(model.pairs.row)
    going_on = sparse.diags_array(np.broadcast_to(pairs.discount, count)) @ pairs.rows()[pairs.row]
    ending = np.broadcast_to(stopping_chances(model), count)[:, None]
    rows = sparse.hstack([going_on, sparse.csr_array(ending)], format="csr")
    rows.eliminate_zeros()
    return pairs._replace(
        first_pair=np.r_[pairs.first_pair, pairs.first_pair[-1]],
        row=np.arange(count, dtype=np.uint32),
        first_entry=rows.indptr.astype(np.uint32),
        successor=rows.indices.astype(np.uint32),
        probability=rows.data,
    )
