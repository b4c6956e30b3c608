"""When should an agent stop and re-plan? Model the choice, solve it, and compile the answer.

Names load on first use, so that reading a policy imports numpy and nothing heavier.
"""

from importlib import import_module
from typing import Any

from bdi_pomdp.common.version import VERSION as __version__

_HOMES = {
    "Agent": "agents.cycle",
    "ConvergenceWarning": "common.errors",
    "GymnasiumWorld": "interop.gymnasium_world",
    "InputError": "common.errors",
    "Intention": "agents.protocols",
    "MDP": "models.mdp",
    "Note": "common.errors",
    "POMDP": "models.pomdp",
    "Planner": "agents.protocols",
    "Recorder": "agents.recorder",
    "Solution": "solvers.solution",
    "Strategy": "agents.protocols",
    "Tileworld": "worlds.tileworld.world",
    "World": "agents.protocols",
    "add_reconsider": "api.integrations",
    "as_gymnasium": "api.integrations",
    "check_solution": "solvers.checker",
    "check_world": "api.learning",
    "compare": "api.comparing",
    "compile": "api.compiling",
    "evaluate": "api.evaluating",
    "evaluate_policy": "api.solving",
    "explain": "api.explaining",
    "export": "api.exporting",
    "learn": "api.learning",
    "load_policy": "api.policy_files",
    "read_model": "api.model_files",
    "solve": "api.solving",
    "write_model": "api.model_files",
}

__all__ = ["__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
