"""The linear programs of an MDP, solved by HiGHS.

HiGHS works to about seven digits and proves nothing, so callers finish with policy iteration, which
usually finds that the policy is already right.
"""

import warnings

import numpy as np
from scipy import sparse

from bdi_pomdp.common.errors import Note
from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.models.pairs import Pairs
from bdi_pomdp.solvers.mdp.context import SolveContext, interruptibly
from bdi_pomdp.solvers.mdp.error_bounds import ErrorBounds
from bdi_pomdp.solvers.mdp.explicit import ExplicitOperator
from bdi_pomdp.solvers.mdp.iterations import policy_iteration


def solve_linear_program(
    operator: ExplicitOperator, values: Values, bounds: ErrorBounds, context: SolveContext
) -> Values:
    """Minimise Σ v(s), subject to v(s) ≥ r(s, a) + γ Σ_t p(t | s, a) v(t)."""
    pairs = operator.pairs
    found = _minimise(np.ones(pairs.size), _differences(pairs), pairs.reward, context)
    return policy_iteration(operator, values if found is None else found, bounds, context)


def program_bias(pairs: Pairs, component: Choices, context: SolveContext) -> Values | None:
    """Minimise the components' gains, subject to g + h(s) ≥ r(s, a) + Σ_t p(t | s, a) h(t)."""
    inside = np.flatnonzero(component[pairs.owners()] >= 0)
    gains = sparse.eye_array(component.max() + 1, format="csr")[component[pairs.owners()[inside]]]
    objective = np.r_[np.zeros(pairs.size), np.ones(gains.shape[1])]
    matrix = sparse.hstack([_differences(pairs)[inside], gains])
    found = _minimise(objective, matrix, pairs.reward[inside], context)
    return None if found is None else found[: pairs.size].copy()


def _differences(pairs: Pairs) -> sparse.csr_array:
    discounts = sparse.diags_array(np.broadcast_to(pairs.discount, len(pairs.row)))
    own = sparse.eye_array(pairs.size, format="csr")[pairs.owners()]
    return (own - discounts @ pairs.rows()[pairs.row]).tocsr()


def _minimise(
    objective: Values, matrix: sparse.csr_array, least: Values, context: SolveContext
) -> Values | None:
    from scipy.optimize import linprog

    # HiGHS's tolerances are absolute. The median ignores penalties that stand for "never".
    scale = float(np.median(np.abs(least[least != 0]))) if least.any() else 1.0
    limits = {"time_limit": context.seconds_left}
    try:
        result = interruptibly(
            lambda: linprog(
                objective, -matrix, -least / scale, bounds=(None, None), options=limits
            ),
            context.seconds_left,
        )
    except TimeoutError:
        return None
    if result.success:
        return result.x * scale
    if context.seconds_left:
        warnings.warn(
            f"HiGHS gave up, so policy iteration takes over: {result.message}", Note, stacklevel=2
        )
    return None
