"""The table of solvers, which `solve` and `compare` both read. It imports none of them."""

from typing import NamedTuple

MDP_TOLERANCE, POMDP_TOLERANCE = 1e-6, 1e-3


class Solver(NamedTuple):
    """A row of the table."""

    function: str = ""
    """As `module:name`, within the package that solves its kind of model."""
    takes_operators: bool = False
    """Whether a Bellman operator is enough for it, with no explicit matrices."""
    bound_only: bool = False
    """Whether it only bounds the value, with no promise of what its policy earns."""


MDP_SOLVERS = {
    "auto": Solver("auto:solve_auto"),
    "value-iteration": Solver("iterations:value_iteration", takes_operators=True),
    "gauss-seidel": Solver("iterations:gauss_seidel", takes_operators=True),
    "policy-iteration": Solver("iterations:policy_iteration", takes_operators=True),
    "modified-policy-iteration": Solver("iterations:modified_iteration", takes_operators=True),
    "linear-program": Solver("linear_program:solve_linear_program"),
}
POMDP_SOLVERS = {
    "auto": Solver("solving:solve_auto"),
    "search": Solver("search.anytime:solve_search"),
    "pbvi": Solver("search.pbvi:solve_pbvi"),
    "qmdp": Solver("relaxations:solve_qmdp", bound_only=True),
    "fib": Solver("relaxations:solve_fib", bound_only=True),
    "exact": Solver("exact.incremental_pruning:solve_exact"),
}
OPERATOR_SOLVERS = tuple(name for name, row in MDP_SOLVERS.items() if row.takes_operators)
RELAXATIONS = tuple(name for name, row in POMDP_SOLVERS.items() if row.bound_only)
