"""Turn a solved model into the policy files that were asked for."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bdi_pomdp.common.arguments import plain_name
from bdi_pomdp.common.csv_cells import as_text, csv_line
from bdi_pomdp.common.errors import Give, InputError, Note
from bdi_pomdp.common.files import FileKind, require_writable
from bdi_pomdp.common.version import VERSION
from bdi_pomdp.formats.policies.pomdp_solve import start_first
from bdi_pomdp.formats.policies.suffixes import FORMATS, policy_format, write_policy
from bdi_pomdp.formats.text import format_suffix, write_pieces
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.policies.alpha_vectors import AlphaVectors
from bdi_pomdp.policies.base import Policy
from bdi_pomdp.policies.controller import Controller
from bdi_pomdp.policies.features import Category, Count
from bdi_pomdp.policies.space import StateSpace
from bdi_pomdp.policies.table import Table
from bdi_pomdp.solvers.solution import Solution
from bdi_pomdp.solvers.table import RELAXATIONS

if TYPE_CHECKING:
    import pandas as pd

    from bdi_pomdp.solvers.pomdp.solution import POMDPSolution

_SOLUTION_CSV = FileKind(
    "a solution's table",
    lambda _, head: bool(re.match(rb"(step,)?(spent,)?state,action,value", head)),
)


def check_output(path: Path, model_file: Path) -> None:
    """Refuse what can be refused before the model is read."""
    with suppress(OSError):
        if path.samefile(model_file):
            raise InputError(f"cannot write {path}: it is the model; give another name")
    if format_suffix(path) == ".csv":
        require_writable(path, _SOLUTION_CSV)
    elif format_suffix(path) not in FORMATS:
        raise InputError(
            f"cannot write a policy as {path}; end the name in {', '.join(FORMATS)}, .csv"
        )
    else:
        policy_format(path)


class PolicyOutputs:
    """The files that a solve will write. One that it cannot give is refused here, before it starts.

    With `vectors`, a file that can hold either gets alpha vectors, and not a controller.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        hidden: bool,
        solver: str,
        horizon: int | None,
        vectors: bool,
        q_values: bool,
    ) -> None:
        possible: list[type[Policy]] = [Table]
        reason = "an MDP's policy is a table; use .npz or .csv"
        if hidden:
            reason = "a POMDP's policy is no table of states; use .npz, .alpha, .policy or .pg"
        if hidden and (horizon is not None or plain_name(solver) in RELAXATIONS):
            obstacle = f"the solver {solver}" if horizon is None else "a finite horizon"
            possible = [AlphaVectors]
            reason = f"{obstacle} gives no controller; use .npz, .alpha or .policy"
        elif hidden:
            possible = [AlphaVectors, Controller] if vectors else [Controller, AlphaVectors]
        self.holds: dict[Path, type[Policy]] = {}
        for path in paths:
            is_csv = format_suffix(path) == ".csv"
            holds = Table if is_csv else FORMATS[policy_format(path)].holds
            fitting = [each for each in possible if issubclass(each, holds)]
            if not fitting:
                raise InputError(f"cannot write {path}: {reason}")
            self.holds[path] = fitting[0]
        if q_values and not self._paths(Table, ".csv"):
            raise InputError(
                "Q-values go into a table", remedies=[Give("output", "FILE.csv", flag="-o")]
            )
        self._q_values = q_values
        self.compiles = Controller in (possible[0], *self.holds.values())
        self.written: list[Path] = []

    def write_table(self, model: MDP, solution: Solution) -> None:
        for path in (sheets := self._paths(Table, ".csv")):
            write_pieces(path, _csv_lines(solution.to_frame(q_values=self._q_values)))
        if others := [path for path in self.holds if path not in sheets]:
            self._write(solution_table(model, solution), others)
        self.written = list(self.holds)

    def write_pomdp(
        self, model: POMDP, solution: "POMDPSolution", time_limit: float | None
    ) -> Controller | None:
        """Write the outputs, and return the controller if one was compiled.

        The vectors go to disk before the controller is compiled, and stand in for it in a `.npz`
        file if that is interrupted, so that a long solve is never lost.
        """
        self._write(solution.policy, self._paths(AlphaVectors))
        if not self.compiles:
            return None
        try:
            controller = start_first(solution.controller(time_limit=time_limit))
        except (KeyboardInterrupt, MemoryError, InputError) as error:
            cause = "it was interrupted" if isinstance(error, KeyboardInterrupt) else str(error)
            warnings.warn(f"no controller was compiled: {cause or 'out of memory'}", Note, 2)
            for path in self._paths(Controller, ".npz"):
                self._write(solution.policy, [path])
                warnings.warn(f"{path} holds the alpha vectors instead", Note, 2)
            return None
        self._write(controller, self._paths(Controller))
        # In pomdp-solve's pair of files, vector i is the value of node i.
        if self._paths(Controller, ".pg") and (paths := self._paths(AlphaVectors, ".alpha")):
            from bdi_pomdp.solvers.pomdp.controllers import node_vectors

            self._write(node_vectors(model, controller), paths)
        return controller

    def _paths(self, policy: type[Policy], suffix: str | None = None) -> list[Path]:
        paths = (path for path, held in self.holds.items() if held is policy)
        return [path for path in paths if suffix in (None, format_suffix(path))]

    def _write(self, policy: Policy, paths: Sequence[Path]) -> None:
        for path in paths:
            write_policy(policy, path)
        self.written = [path for path in self.holds if path in (*self.written, *paths)]


def solution_table(model: MDP, solution: Solution) -> Table:
    """The action for each `state`, and for each `step` and cost `spent` that it depends on."""
    states = model.state_names
    features = [Category("state", states) if states.given else Count("state", len(states))]
    choices = solution.policy
    if solution.schedule is not None:
        choices = solution.schedule
        if solution.cost_unit is not None:
            spent = np.arange(choices.shape[-2]) * solution.cost_unit
            whole = solution.cost_unit == 1
            features.insert(
                0, Count("spent", len(spent)) if whole else Category("spent", spent.tolist())
            )
        if choices.ndim > len(features):
            features.insert(0, Count("step", len(choices)))
    made_by = {
        "discount": model.discount,
        "solver": solution.solver,
        "converged": solution.converged,
        "error_bound": solution.error_bound if np.isfinite(solution.error_bound) else None,
        "release": VERSION,
    }
    return Table.from_choices(StateSpace(features), model.action_names, choices, made_by)


def _csv_lines(frame: "pd.DataFrame") -> Iterator[str]:
    frame = frame.reset_index()
    yield csv_line(frame.columns)
    for first in range(0, len(frame), 2**16):
        rows = frame.iloc[first : first + 2**16].itertuples(index=False, name=None)
        yield "".join(
            csv_line(as_text(cell) if cell == cell else None for cell in row) for row in rows
        )
