"""What `bdi-pomdp solve` does around the solver: bounds at the start, and the files it writes."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bdi_pomdp.common.arguments import plain_name
from bdi_pomdp.common.errors import InputError, Note
from bdi_pomdp.common.version import VERSION
from bdi_pomdp.formats.policies.pomdp_solve import start_first
from bdi_pomdp.formats.policies.suffixes import FORMATS, policy_format, write_policy
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.names import Names
from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.policies.controller import Controller
from bdi_pomdp.policies.features import Category, Count, Feature
from bdi_pomdp.policies.space import StateSpace
from bdi_pomdp.policies.table import Table
from bdi_pomdp.solvers.solution import Solution


def controller_obstacle(solver: str, horizon: int | None) -> str | None:
    """What keeps a POMDP's solution from being compiled to a controller, if anything."""
    if horizon is not None:
        return "a finite horizon"
    from bdi_pomdp.solvers.pomdp.solving import RELAXATIONS

    return f"the solver {solver}" if plain_name(solver) in RELAXATIONS else None


def output_kinds(
    model: MDP | POMDP, outputs: Sequence[Path], obstacle: str | None, vectors: bool
) -> dict[Path, str]:
    """The kind of policy that each output will hold. One that this solve cannot give is refused."""
    if isinstance(model, MDP):
        usual, possible, reason = "table", {"table"}, "an MDP's policy is a table; use .npz"
    elif obstacle:
        usual, possible = "alpha-vectors", {"alpha-vectors"}
        reason = f"{obstacle} gives no controller; use .npz, .alpha or .policy"
    else:
        usual = "alpha-vectors" if vectors else "controller"
        possible, reason = {"alpha-vectors", "controller"}, ""
    kinds = {path: getattr(FORMATS[policy_format(path)].holds, "kind", usual) for path in outputs}
    for path, kind in kinds.items():
        if kind not in possible:
            raise InputError(f"cannot write {path}: {reason}")
    return kinds


def start_bounds(model: MDP, solution: Solution) -> tuple[float, float]:
    """Bounds on an MDP's optimal value at its start, or else on its mean over the states."""
    if model.start is None:
        value = float(solution.values.mean())
    else:
        possible = np.flatnonzero(model.start)
        value = float(model.start[possible] @ solution.values[possible])
    if solution.error_bound == np.inf:
        return -np.inf, np.inf
    return value - solution.error_bound, value + solution.error_bound


def solution_table(model: MDP, solution: Solution) -> Table:
    """The action for each `state`, and over a finite horizon for each `step` from 0."""
    features = [_feature("state", model.state_names)]
    choices = solution.policy
    if solution.schedule is not None:
        choices = solution.schedule
        features.insert(0, Count("step", len(choices)))
    made_by = {
        "discount": model.discount,
        "solver": solution.solver,
        "converged": solution.converged,
        "error_bound": solution.error_bound if np.isfinite(solution.error_bound) else None,
        "release": VERSION,
    }
    return Table.from_choices(StateSpace(features), model.action_names, choices, made_by)


def write_pomdp_policies(
    model: POMDP, solution: Any, kinds: dict[Path, str], with_controller: bool
) -> tuple[Controller | None, list[Path]]:
    """Write the outputs, and return the controller and the paths written.

    The vectors go to disk before the controller is compiled, and stand in for it in a `.npz` file
    if that is interrupted, so that a long solve is never lost.
    """
    suffixes = {path: policy_format(path) for path in kinds}
    pending = [path for path, kind in kinds.items() if kind == "controller"]
    written = [path for path in kinds if path not in pending]
    for path in written:
        write_policy(solution.policy, path)
    if not (with_controller or pending):
        return None, written
    try:
        controller = start_first(solution.controller())
    except (KeyboardInterrupt, MemoryError, InputError) as error:
        cause = "it was interrupted" if isinstance(error, KeyboardInterrupt) else str(error)
        warnings.warn(f"no controller was compiled: {cause or 'out of memory'}", Note, 2)
        for path in pending:
            if suffixes[path] == ".npz":
                write_policy(solution.policy, path)
                written.append(path)
                warnings.warn(f"{path} holds the alpha vectors instead", Note, 2)
        return None, written
    for path in pending:
        write_policy(controller, path)
    # In pomdp-solve's pair of files, vector i is the value of node i.
    if ".pg" in suffixes.values():
        from bdi_pomdp.solvers.pomdp.controllers import node_vectors

        for path in written:
            if suffixes[path] == ".alpha":
                write_policy(node_vectors(model, controller), path)
    return controller, list(kinds)


def _feature(name: str, names: Names) -> Feature:
    return Category(name, names) if names.given else Count(name, len(names))
