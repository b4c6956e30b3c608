"""Check every answer, away from the solver's process, and give each run its outcome."""

import hashlib
import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.compiler.solving import TIE_MARGIN
from bdi_pomdp.experiments.comparison.design import FAILED, SOLVED, TIMED_OUT, Conditions
from bdi_pomdp.experiments.comparison.isolation import Attempt
from bdi_pomdp.experiments.comparison.solving import SolverOutput
from bdi_pomdp.experiments.comparison.sources import POMDPArrays, Source, WorldModel
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.operator import Values
from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.policies.base import Policy
from bdi_pomdp.solvers.checker import check_solution
from bdi_pomdp.solvers.mdp.iterations import solve_discounted
from bdi_pomdp.solvers.mdp.solving import solve_mdp
from bdi_pomdp.trials.running import run_trials, trial_seeds
from bdi_pomdp.trials.statistics import estimate, paired_difference
from bdi_pomdp.worlds.meta_model import TableOperator
from bdi_pomdp.worlds.registry import make_world

Row = dict[str, Any]

COLUMNS = (
    *("model", "kind", "states", "solver", "repeat", "outcome", "seconds", "memory_mb"),
    *("iterations", "tolerance", "error_bound", "error", "policy_loss"),
    *("lower", "upper", "simulated", "margin", "table", "differing"),
    *("difference", "difference_margin", "note"),
)
# A POMDP's bounds count as wrong only if a simulation is this many standard errors outside them.
STANDARD_ERRORS = 5
WRONG = "wrong answer: "


def verifier_for(source: Source, conditions: Conditions) -> "Verifier":
    if isinstance(source, WorldModel):
        return MetaVerifier(source, conditions)
    return (POMDPVerifier if isinstance(source, POMDPArrays) else MDPVerifier)(source, conditions)


class Verifier(ABC):
    """For the runs on one instance."""

    def __init__(self, source: Any, conditions: Conditions) -> None:
        self.source, self.conditions = source, conditions

    def row(self, model: Any, made: Attempt, tolerance: float) -> Row:
        row: Row = {
            "states": getattr(model, "n_states", None) or model.size,
            "seconds": made.seconds,
            "memory_mb": made.memory / 1e6,
            "tolerance": tolerance,
            **dict.fromkeys(("iterations", "error_bound", "error", "policy_loss"), math.nan),
            "outcome": TIMED_OUT if made.late else FAILED,
            "note": made.trouble,
            "trace": (),
        }
        if (answer := made.answer) is None:
            return row
        row.update(iterations=answer.iterations, error_bound=answer.error_bound, trace=answer.trace)
        # An unconverged answer is held to the bound that it claims.
        claim = tolerance if answer.converged else answer.error_bound
        try:
            fault = self.check(model, answer, claim, row)
        except InputError as error:
            fault = str(error)
        if fault:
            row.update(outcome=FAILED, note=WRONG + fault)
        elif not made.late:
            gave_up = f"gave up: {answer.stopped}"
            row.update({"outcome": SOLVED} if answer.converged else {"note": gave_up})
        return row

    @abstractmethod
    def check(self, model: Any, answer: SolverOutput, claim: float, row: Row) -> str:
        """Put the answer's quality in the row. Returns what is wrong with it, if anything."""

    def conclude(self, rows: list[Row]) -> None:  # noqa: B027
        """Add what can be told only from all the runs together."""


class MDPVerifier(Verifier):
    def check(self, model: MDP, answer: SolverOutput, claim: float, row: Row) -> str:
        unknown = np.isnan(answer.values)
        # Under a cost bound, Storm answers for the start alone.
        if unknown.all() or (
            unknown.any() and (answer.policy is not None or "cost_bound" not in model.query)
        ):
            return "some values are not numbers"
        if not answer.converged or answer.policy is None:
            # The checker improves the policy that it is given, which takes long from a poor one.
            near = solve_mdp(model, time_limit=self.conditions.time_limit, threads=1)
            policy = near.policy if near.schedule is None else near.schedule
            values = np.where(unknown, near.values, answer.values)
            row["error"] = error = check_solution(model, values, policy).value_error
            allowed = 1.001 * claim + row["tolerance"] * (not answer.converged)
            return f"values off by {error:.2g}" if error > allowed else ""
        found = check_solution(model, answer.values, answer.policy, claim)
        row.update(error=found.value_error, policy_loss=found.policy_loss)
        if found.ok:
            return ""
        return f"values off by {found.value_error:.2g}, policy loses {found.policy_loss:.2g}"


class POMDPVerifier(Verifier):
    """The policy must earn what its bounds say, and no two runs' bounds may exclude each other."""

    def check(self, model: POMDP, answer: SolverOutput, claim: float, row: Row) -> str:
        trials, (lower, upper) = self.conditions.trials, answer.values
        earned = estimate(model.simulate(answer.policy, trials=trials, seed=self.conditions.seed))
        sign = -1 if self.source.costs else 1
        row["lower"], row["upper"] = sorted([sign * lower, sign * upper])
        row.update(simulated=sign * float(earned.mean), margin=float(earned.margin()))
        if not -1e-12 <= upper - lower <= claim + 1e-12:
            return f"the gap between its bounds is {upper - lower:.3g}"
        # The trials may have missed a rare reward altogether, and they end before the tail.
        unseen = np.ptp(model.rewards) / trials
        tail = 2e-6 * np.abs(model.rewards).max() / (1 - model.discount)
        slack = STANDARD_ERRORS * (earned.error + unseen) + tail
        if earned.mean > upper + slack or (answer.earns_lower and earned.mean < lower - slack):
            return f"its policy earns {row['simulated']:.4g} in simulation, outside its bounds"
        return ""

    def conclude(self, rows: list[Row]) -> None:
        sound = [row for row in rows if "lower" in row and not row["note"].startswith(WRONG)]
        for row in sound:
            for other in sound:
                apart = max(row["lower"] - other["upper"], other["lower"] - row["upper"])
                if apart > 1e-9 * (1 + abs(row["lower"])):
                    fault = f"its bounds and those of {other['solver']} exclude each other"
                    row.update(outcome=FAILED, note=WRONG + fault)


class MetaVerifier(Verifier):
    """Holds values to a far tighter solution, and runs each distinct table in the simulator."""

    def __init__(self, source: WorldModel, conditions: Conditions) -> None:
        super().__init__(source, conditions)
        self._truth: Values | None = None
        self._slack = self._aimed = math.inf
        self._tables: dict[str, tuple[NDArray[np.uint8], Values]] = {}

    def check(self, model: TableOperator, answer: SolverOutput, claim: float, row: Row) -> str:
        if not np.isfinite(answer.values).all():
            return "some values are not numbers"
        truth = self._truth_within(model, answer.values, row["tolerance"] / 100)
        table = model.tabulate(answer.policy)
        # What a single decision of the table can lose, when the best ones follow.
        regret = max(0.0, -model.fixed(answer.policy).backup(truth).low)
        row["error"] = _distance(answer.values, truth)
        row["policy_loss"] = regret / (1 - model.discounts[1])
        row["table"] = digest = "t" + hashlib.sha256(table.entries.data).hexdigest()[:8]
        if digest not in self._tables:
            self._tables[digest] = table.entries, self._simulate(table)
        if row["error"] - self._slack > claim:
            return f"values off by {row['error']:.2g}"
        # Each of two actions' values may be off by the claim, and near ties go to the first.
        if regret - 2 * self._slack > 2 * claim + TIE_MARGIN * row["tolerance"]:
            return f"a decision in its table loses {regret:.2g}"
        return ""

    def conclude(self, rows: list[Row]) -> None:
        """Set each table beside that of the most accurate run."""
        if not (answered := [row for row in rows if "table" in row]):
            return
        best_entries, best_scores = self._tables[
            min(answered, key=lambda row: row["error"])["table"]
        ]
        for row in answered:
            entries, scores = self._tables[row["table"]]
            score, difference = estimate(scores), paired_difference(scores, best_scores)
            row["differing"] = int(np.bitwise_count(entries ^ best_entries).sum())
            row.update(simulated=float(score.mean), margin=float(score.margin()))
            row["difference"] = float(difference.mean)
            row["difference_margin"] = float(difference.margin(family=len(self._tables) - 1))

    def _truth_within(self, model: TableOperator, start: Values, aim: float) -> Values:
        """Values that a backup here proves to be within `_slack`, whichever solver found them."""
        if self._truth is None or aim < self._aimed:
            start = start.copy() if self._truth is None else self._truth
            self._truth = solve_discounted(model, "gauss-seidel", aim, initial=start).values
            low, high, _ = model.backup(self._truth)
            residual = max(-low, high) + model.rounding(self._truth)
            self._slack, self._aimed = residual / (1 - model.discounts[1]), aim
        return self._truth

    def _simulate(self, table: Policy) -> Values:
        world = make_world(self.source.world, self.source.settings)
        seeds = trial_seeds(self.conditions.seed, 0, self.conditions.trials)
        return run_trials(world, self.source.model.follow(table, world), seeds)["effectiveness"]


def _distance(first: Values, second: Values, step: int = 2**22) -> float:
    """The largest difference, a part at a time, since a third vector may not fit."""
    parts = (slice(start, start + step) for start in range(0, len(first), step))
    return max(float(np.abs(first[part] - second[part]).max()) for part in parts)
