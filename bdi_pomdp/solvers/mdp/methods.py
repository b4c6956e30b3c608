"""Run a solver, by name, on an explicit model."""

from bdi_pomdp.models.operator import Values
from bdi_pomdp.solvers.mdp.auto import solve_auto
from bdi_pomdp.solvers.mdp.bracket import Bracket
from bdi_pomdp.solvers.mdp.discounted import ITERATIVE_SOLVERS, iterate
from bdi_pomdp.solvers.mdp.explicit import ExplicitOperator
from bdi_pomdp.solvers.mdp.program import program_values
from bdi_pomdp.solvers.mdp.run import Answer

SOLVERS = ("auto", *ITERATIVE_SOLVERS, "linear-program")


def settle(operator: ExplicitOperator, solver: str, values: Values, bracket: Bracket) -> Answer:
    """Iterate from `values` until the bracket settles. The answer is not yet shifted by it."""
    if solver == "auto":
        solve_auto(operator, values, bracket)
        return Answer(values, bracket.bound, operator.policy)
    if solver == "linear-program":
        found = program_values(operator.pairs, operator.run)
        solver, values = "policy-iteration", values if found is None else found
    values = iterate(operator, solver, values, bracket, operator.run)
    return Answer(values, bracket.bound, operator.greedy(values, operator.rounding(values)))
