"""What `bdi-pomdp solve` prints."""

import decimal
import math
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from bdi_pomdp.cli.output import print_table
from bdi_pomdp.common.progress import Progress

if TYPE_CHECKING:
    from bdi_pomdp.models.mdp import MDP
    from bdi_pomdp.models.pomdp import POMDP
    from bdi_pomdp.solvers.solution import Solution

_MAX_STATES_SHOWN = 20


def print_states(model: "MDP", solution: "Solution", result: Mapping[str, Any]) -> None:
    if model.n_states > _MAX_STATES_SHOWN:
        return
    rows = [
        (
            str(state),
            str(model.action_names[action]),
            f"{value:{'.6g' if 0 < abs(value) < 1e-4 else '.6f'}}",
        )
        for state, action, value in zip(
            model.state_names, solution.policy, solution.values, strict=True
        )
    ]
    action = "action" if solution.schedule is None else "first action"
    print_table(("state", action, _measure(result)), rows, left=2)


def print_result(model: "MDP | POMDP", result: Mapping[str, Any], has_goal: bool) -> None:
    measure, lower, upper = _measure(result), result["lower"], result["upper"]
    if result["objective"] == "average":
        measure = "cost per step" if result["costs"] else "reward per step"
    elif has_goal:
        measure += " of reaching the goal" if measure == "probability" else " until the goal"
    best = "optimal"
    if has_goal or result.get("minimize", model.costs) != model.costs:
        best = "least" if result["minimize"] else "greatest"
    where = "averaged over the states" if model.start is None else "at the start"
    if result["horizon"] is not None:
        where += f", with horizon {result['horizon']},"
    ending = "Converged" if result["converged"] else "Stopped before converging"
    print(f"{ending} after {result['seconds']:.2f} s (solver {result['solver']}).")
    question = getattr(model, "question", None) if result.get("property") else None
    subject = question.formula if question else f"The {best} {measure} {where}"
    if question and question.comparison:
        verdict = {True: "holds", False: "does not hold", None: "is too close to decide"}
        subject = f"{subject} {verdict[result['holds']]}: the {best} {measure}"
    print(f"{subject} is {_interval(lower, upper)}.")
    if nodes := result.get("controller_nodes"):
        exact = result["controller_value_is_exact"]
        worth = f"the exact {measure}" if exact else f"a {measure} no worse than"
        print(
            f"A controller of {nodes:,} node{'s' * (nodes > 1)} has {worth} "
            f"{result['controller_value']:.{_places(lower, upper)}f}."
        )
    for path in result["outputs"]:
        print(f"Wrote {path}")


def _measure(result: Mapping[str, Any]) -> str:
    if result["objective"] == "probability":
        return "probability"
    return "cost" if result["costs"] else "value"


def _interval(lower: float, upper: float) -> str:
    """The bounds, rounded outwards so that what is printed is still true."""
    gap, size = upper - lower, max(abs(lower), abs(upper))
    if math.isclose(lower, upper, rel_tol=1e-11):
        return f"{lower:.10g}"
    if math.isfinite(gap) and not 1e-4 <= size < 1e15:
        digits = min(max(2, 2 + math.ceil(math.log10(size / gap))), 12)
        least, most = (
            decimal.Context(digits, rounding).create_decimal(bound)
            for rounding, bound in ((decimal.ROUND_FLOOR, lower), (decimal.ROUND_CEILING, upper))
        )
        return f"from {least:e} to {most:e} (gap {gap:.2g})"
    places = _places(lower, upper)
    if math.isfinite(gap):
        scale = 10**places
        lower, upper = math.floor(lower * scale) / scale, math.ceil(upper * scale) / scale
    return f"from {lower:.{places}f} to {upper:.{places}f} (gap {gap:.2g})"


def _places(lower: float, upper: float) -> int:
    """Enough decimal places to show two digits of the gap."""
    if not 0 < upper - lower < math.inf:
        return 6
    return min(max(4, 1 - math.floor(math.log10(upper - lower))), 10)


class BoundsTable:
    """Prints the bounds when the gap has shrunk fivefold, and at lengthening intervals."""

    def __init__(self) -> None:
        self._gap, self._due = math.inf, -math.inf

    def __call__(self, report: Progress) -> None:
        gap = report.error
        if gap >= self._gap / 5 and report.seconds < self._due:
            return
        if self._due == -math.inf:
            self._print("seconds", "lower", "upper", "gap", "vectors")
        self._gap = gap
        self._due = report.seconds + min(max(report.seconds / 2, 0.5), 10)
        bounds = f"{report.lower:.7g}", f"{report.upper:.7g}"
        self._print(f"{report.seconds:.2f}", *bounds, f"{gap:.3g}", f"{report.vectors:,}")

    @staticmethod
    def _print(*cells: str) -> None:
        print(" ".join(cell.rjust(12) for cell in cells), file=sys.stderr, flush=True)
