"""When should an agent stop and re-plan? Model the choice, solve it, and compile the answer.

Names load on first use, so that reading a policy imports numpy and nothing heavier.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from bdi_pomdp.common.version import VERSION as __version__

# Editors and type checkers cannot follow `__getattr__`.
if TYPE_CHECKING:
    from bdi_pomdp.agents.protocols import Intention as Intention
    from bdi_pomdp.agents.protocols import Planner as Planner
    from bdi_pomdp.agents.protocols import SharedWorld as SharedWorld
    from bdi_pomdp.agents.protocols import Strategy as Strategy
    from bdi_pomdp.agents.protocols import World as World
    from bdi_pomdp.agents.recorder import Recorder as Recorder
    from bdi_pomdp.api.comparing import compare as compare
    from bdi_pomdp.api.compiling import compile as compile
    from bdi_pomdp.api.drifting import drift as drift
    from bdi_pomdp.api.evaluating import evaluate as evaluate
    from bdi_pomdp.api.explaining import explain as explain
    from bdi_pomdp.api.exporting import export as export
    from bdi_pomdp.api.integrations import add_reconsider as add_reconsider
    from bdi_pomdp.api.integrations import as_gymnasium as as_gymnasium
    from bdi_pomdp.api.integrations import as_pettingzoo as as_pettingzoo
    from bdi_pomdp.api.integrations import driving_environment as driving_environment
    from bdi_pomdp.api.learning import check_world as check_world
    from bdi_pomdp.api.learning import learn as learn
    from bdi_pomdp.api.loop import Agent as Agent
    from bdi_pomdp.api.policy_files import load_policy as load_policy
    from bdi_pomdp.api.solving import evaluate_policy as evaluate_policy
    from bdi_pomdp.api.solving import solve as solve
    from bdi_pomdp.common.errors import ConvergenceWarning as ConvergenceWarning
    from bdi_pomdp.common.errors import InputError as InputError
    from bdi_pomdp.common.errors import Note as Note
    from bdi_pomdp.formats.model_files import read_model as read_model
    from bdi_pomdp.formats.model_files import write_model as write_model
    from bdi_pomdp.interop.gymnasium_world import GymnasiumWorld as GymnasiumWorld
    from bdi_pomdp.interop.trigger import Trigger as Trigger
    from bdi_pomdp.models.mdp import MDP as MDP
    from bdi_pomdp.models.pomdp import POMDP as POMDP
    from bdi_pomdp.solvers.checker import check_solution as check_solution
    from bdi_pomdp.solvers.solution import Solution as Solution
    from bdi_pomdp.worlds.driving.world import Driving as Driving
    from bdi_pomdp.worlds.meta_model import MetaModel as MetaModel
    from bdi_pomdp.worlds.tileworld.world import Tileworld as Tileworld

_HOMES = {
    "Agent": "api.loop",
    "ConvergenceWarning": "common.errors",
    "Driving": "worlds.driving.world",
    "GymnasiumWorld": "interop.gymnasium_world",
    "InputError": "common.errors",
    "Intention": "agents.protocols",
    "MDP": "models.mdp",
    "MetaModel": "worlds.meta_model",
    "Note": "common.errors",
    "POMDP": "models.pomdp",
    "Planner": "agents.protocols",
    "Recorder": "agents.recorder",
    "SharedWorld": "agents.protocols",
    "Solution": "solvers.solution",
    "Strategy": "agents.protocols",
    "Tileworld": "worlds.tileworld.world",
    "Trigger": "interop.trigger",
    "World": "agents.protocols",
    "add_reconsider": "api.integrations",
    "as_gymnasium": "api.integrations",
    "as_pettingzoo": "api.integrations",
    "check_solution": "solvers.checker",
    "check_world": "api.learning",
    "compare": "api.comparing",
    "compile": "api.compiling",
    "drift": "api.drifting",
    "driving_environment": "api.integrations",
    "evaluate": "api.evaluating",
    "evaluate_policy": "api.solving",
    "explain": "api.explaining",
    "export": "api.exporting",
    "learn": "api.learning",
    "load_policy": "api.policy_files",
    "read_model": "formats.model_files",
    "solve": "api.solving",
    "write_model": "formats.model_files",
}

__all__ = ["__version__", *_HOMES]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
