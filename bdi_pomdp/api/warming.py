"""Compile every kernel ahead, by doing a small job of each kind.

numba compiles a kernel for the types of its arguments, and only a real call knows them.
"""

import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from bdi_pomdp.api.compiling import compile
from bdi_pomdp.api.evaluating import evaluate
from bdi_pomdp.api.learning import learn
from bdi_pomdp.api.solving import solve
from bdi_pomdp.common.errors import ConvergenceWarning, InputError, Note
from bdi_pomdp.common.kernels import always_compiled
from bdi_pomdp.common.kernels.dispatch import Kernel
from bdi_pomdp.models import families
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.solvers.mdp.kernels import action_elimination, induction, products
from bdi_pomdp.solvers.pomdp.solving import toy_model
from bdi_pomdp.solvers.table import MDP_SOLVERS, POMDP_SOLVERS

_TILEWORLD_MODELS = ("cost-aware", "paper", "age-aware", "adaptive", "monitor")


def warm_up(part: str) -> None:
    """Compile the kernels of one of the `PARTS`, or raise `InputError` if they cannot be kept."""
    with always_compiled(), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", Note)
        warnings.filterwarnings("error", "kernels are compiled on every run", Note)
        try:
            PARTS[part]()
        except Note as note:
            raise InputError(str(note)) from None


def _mdp() -> None:
    for family in (families.grid(40), families.queue(400), families.garnet(300)):
        for solver in MDP_SOLVERS.keys() - {"linear-program"}:
            solve(family.model(), solver, max_iterations=200)
    transitions = families.grid(5).transitions
    ones = np.ones((25, len(transitions)))
    model = MDP(transitions, ones, 1.0, costs=True)
    solve(model, horizon=3)
    solve(model, goal=[24], objective="probability", horizon=9)
    solve(model, goal=[24]).simulate(steps=3)
    solve(model, goal=[24], avoid=[7], objective="probability")
    solve(model, goal=[24], objective="probability", cost_bound=12)
    solve(model, objective="average")
    solve(MDP(transitions, -ones, 1.0, terminal=[24]))
    solve(families.forest(5).model()).stationary_distribution()
    _compile_twins()


def _compile_twins() -> None:
    """From the serial kernels' types: the machine that builds an image may have one core."""
    for module in map(vars, (action_elimination, induction, products)):
        for name, serial in module.items():
            if isinstance(twin := module.get(f"{name}_parallel"), Kernel):
                for signature in serial.compiled.signatures:
                    twin.compiled.compile(signature[:-1])


def _pomdp() -> None:
    toy = toy_model()
    for solver in POMDP_SOLVERS:
        solve(toy, solver)
    solve(toy, "search", horizon=3)
    solve(POMDP(toy.transitions, toy.observations, toy.rewards, 0.95)).controller()


def _tileworld() -> None:
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{name}.npz") for name in _TILEWORLD_MODELS]
        for file in files:
            compile(model=file.stem, grid=3, output=file)
        files.append(Path(folder, "learned.npz"))
        learn("tileworld", grid=3, ticks=200, decisions=2000, jobs=1, output=files[-1])
        evaluate(agents=["bold", "survival", *files], grid=3, ticks=200, trials=2, jobs=1)


def _world(name: str) -> None:
    evaluate(world=name, agents=["cautious"], ticks=600, trials=2, jobs=1)


PARTS: dict[str, Callable[[], None]] = {
    "mdp": _mdp,
    "pomdp": _pomdp,
    "tileworld": _tileworld,
    "classic": partial(_world, "classic"),
    "city": partial(_world, "city"),
}
