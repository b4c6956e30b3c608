"""Refuse an environment in which trials could not be compared, and say which part is the cause."""

import copy
from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

from bdi_pomdp.common.errors import InputError, import_extra

if TYPE_CHECKING:
    from gymnasium import Env

_PROBED_STEPS = 20


def checked_environment(given: object) -> "Env":
    """A single environment, made first if it is given by its name."""
    if isinstance(given, str):
        gymnasium = import_extra("gymnasium", "gymnasium")
        try:
            given = gymnasium.make(given)
        except (gymnasium.error.Error, ImportError, ValueError) as error:
            raise InputError(f"cannot make {given!r}: {' '.join(str(error).split())}") from error
    if isinstance(given, type) or not (hasattr(given, "reset") and hasattr(given, "step")):
        raise InputError(f"an environment, or its registered name, is needed, not {given!r:.80}")
    if hasattr(given, "num_envs") and not _is_single(given):
        raise InputError(
            f"{type(given).__name__} is a vector environment; give a single one, "
            "as gymnasium.make returns it"
        )
    for layer in _layers(given):
        if getattr(layer, "update_running_mean", False):
            raise InputError(
                f"the wrapper {type(layer).__name__} keeps running statistics from one trial to "
                "the next, so trials cannot be compared; leave it out, or set its "
                "update_running_mean to False"
            )
    return cast("Env", given)


def unrepeatable_layer(environment: "Env") -> str | None:
    """Words that name the innermost layer which gives two results for one seed, if any does."""
    from gymnasium.utils.env_checker import data_equivalence

    for layer in reversed(list(_layers(environment))):
        if not data_equivalence(_probe(layer), _probe(layer), exact=True):
            name = type(layer).__name__
            if layer is environment.unwrapped:
                return f"let {name}.reset(seed=...) set all state, and draw from its np_random"
            return f"the wrapper {name} keeps state across resets; leave it out, or clear it there"
    return None


def _layers(environment: object) -> Iterator["Env"]:
    """The wrappers from the outside in, and then the environment itself."""
    while environment is not None:
        yield cast("Env", environment)
        is_wrapped = getattr(environment, "unwrapped", environment) is not environment
        environment = getattr(environment, "env", None) if is_wrapped else None


def _probe(environment: "Env") -> list[object]:
    actions = copy.deepcopy(environment.action_space)
    actions.seed(0)
    seen = [copy.deepcopy(environment.reset(seed=0)[0])]
    for _ in range(_PROBED_STEPS):
        observation, reward, terminated, truncated, _ = environment.step(actions.sample())
        seen += [copy.deepcopy(observation), float(reward)]
        if terminated or truncated:
            break
    return seen


def _is_single(environment: object) -> bool:
    """Some single environments have `num_envs` too."""
    return isinstance(environment, import_extra("gymnasium", "gymnasium").Env)
