"""Call a user's step function, in the forms in which people write one, and check its answers."""

import inspect
import math
import random
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from bdi_pomdp.common.errors import InputError, Note
from bdi_pomdp.models.mdp_checks import distribution
from bdi_pomdp.models.names import Names
from bdi_pomdp.models.simulator.values import copied, frozen

# States, actions and observations are the user's own values.
StepFunction = Callable[..., Sequence[Any]]
Starts = Iterable[Any] | Mapping[Any, float] | Callable[..., Any]
Actions = int | Iterable[Any] | Callable[[Any], Iterable[Any]]
Terminal = Callable[[Any], object] | Iterable[Any] | None
Key = Callable[[Any], object] | None

_FLAGS = bool, np.bool_


class Step(NamedTuple):
    state: object
    observation: Hashable
    reward: float
    terminated: bool


@contextmanager
def borrowed_randomness() -> Iterator[None]:
    """Put the global generators back as they were, since simulators draw on them."""
    python, numpy = random.getstate(), np.random.get_state(legacy=False)  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002


def reseed(*seed: int) -> np.random.Generator:
    """Seed the borrowed global generators, and make a third that is independent of them."""
    generator = np.random.default_rng(seed)
    random.seed(generator.bytes(16))
    np.random.seed(generator.integers(2**32, size=4))  # noqa: NPY002
    return generator


class Simulator:
    """A step function with its starts, actions and ends. `observed` says it is a POMDP's."""

    merge_states = "give key=, a function that rounds a state's numbers and drops its clocks"

    def __init__(
        self,
        step: StepFunction,
        starts: Starts,
        actions: Actions,
        terminal: Terminal,
        key: Key,
        *,
        observed: bool,
    ) -> None:
        if key is not None and not callable(key):
            raise InputError(f"key must be a function of a state, not {key!r:.80}")
        self.observed, self.key = observed, key
        self._step, self._step_extra = step, _generator_place("step", step, "state", "action")
        self._actions = actions if callable(actions) else _named_actions(actions)
        self.reset = starts if callable(starts) else None
        if self.reset is None:
            self.starts, self.chances = _listed_starts(starts)
        else:
            self._reset_extra = _generator_place("starts", self.reset)
        if terminal is None or callable(terminal):
            self._terminal: Callable[[Any], object] | None = terminal
        else:
            self._terminal = _Among(self, _several("terminal", terminal))
        self._truncated = False

    def name(self, state: object) -> Hashable:
        return frozen(state if self.key is None else self.key(state))

    def copy(self, state: object) -> object:
        return copied(state)

    def is_terminal(self, state: object) -> bool:
        return self._terminal is not None and bool(self._terminal(state))

    def actions(self, state: object) -> dict[Hashable, object]:
        """Those available in a state, by name."""
        if isinstance(self._actions, dict):
            return self._actions
        return _named_actions(self._actions(state))

    def start(self, generator: np.random.Generator) -> object:
        if self.reset is None:
            return self.copy(self.starts[generator.choice(len(self.starts), p=self.chances)])
        return self.copy(_call(self.reset, self._reset_extra, generator))

    def step(self, state: object, action: object, generator: np.random.Generator) -> Step:
        """One step, which may change `state` in place."""
        try:
            answer = _call(self._step, self._step_extra, generator, state, action)
        except Exception as error:
            error.add_note(f"in the simulator, at state {state!r:.200}, action {action!r:.80}")
            raise
        at = 1 + self.observed
        try:
            if not isinstance(answer, tuple | list) or isinstance(answer[at], str):
                raise TypeError
            reward, flags = float(answer[at]), answer[at + 1 :]
        except (TypeError, IndexError):
            raise self._misshapen(answer, action) from None
        if flags and isinstance(flags[-1], Mapping):
            flags = flags[:-1]
        # True in a POMDP's place of the reward is most likely an MDP's `terminated`.
        is_shifted = self.observed and isinstance(answer[at], _FLAGS)
        if is_shifted or (flags and (flags[2:] or not all(isinstance(f, _FLAGS) for f in flags))):
            raise self._misshapen(answer, action)
        if not math.isfinite(reward):
            raise InputError(
                f"state {state!r:.80}, action {action!r:.80} gave the reward {reward}; "
                "give a finite number"
            )
        if len(flags) == 2 and flags[1] and not self._truncated:
            self._truncated = True
            cause = "step returned truncated=True, which ends nothing, as time is not in the state"
            remedy = "to limit the steps, give solve a horizon"
            warnings.warn(Note(cause, remedies=[remedy]), stacklevel=2)
        seen = frozen(answer[1]) if self.observed else None
        return Step(answer[0], seen, reward, bool(flags and flags[0]))

    def _misshapen(self, answer: object, action: object) -> InputError:
        form = f"next state, {'observation, ' * self.observed}reward"
        return InputError(
            f"step returned {answer!r:.120} for action {action!r:.80}; return ({form}) or "
            f"({form}, terminated), with a number as the reward and True or False as terminated"
        )


class _Among:
    def __init__(self, simulator: Simulator, states: Iterable[object]) -> None:
        self._simulator, self._names = simulator, set(map(simulator.name, states))

    def __call__(self, state: object) -> bool:
        return self._simulator.name(state) in self._names


def _call(
    function: Callable[..., Any], extra: str | bool, generator: np.random.Generator, *given: object
) -> Any:
    if isinstance(extra, str):
        return function(*given, **{extra: generator})
    return function(*given, generator) if extra else function(*given)


def _generator_place(name: str, function: Callable[..., object], *given: str) -> str | bool:
    """The keyword by which a function takes a generator, or else whether it takes one last."""
    forms = f"{name}({', '.join(given)}) or {name}({', '.join([*given, 'rng'])})"
    if not callable(function):
        raise InputError(f"{name} must be a function, {forms}, not {function!r:.80}")
    try:
        signature = inspect.signature(function)
    except ValueError:  # Compiled functions may not say what they take.
        return False
    # A generator that the user has bound with `partial`, or as a default, stays theirs.
    for keyword in ("rng", "generator"):
        found = signature.parameters.get(keyword)
        is_free = found is not None and (found.default is None or found.default is found.empty)
        if is_free and _accepts(signature, *given, **{keyword: None}):
            return keyword
    if _accepts(signature, *given):
        return False
    if _accepts(signature, *given, None):
        return True
    raise InputError(f"{name} takes ({', '.join(signature.parameters)}); write it as {forms}")


def _accepts(signature: inspect.Signature, *given: object, **keywords: object) -> bool:
    try:
        signature.bind(*given, **keywords)
    except TypeError:
        return False
    return True


def _ordered(values: Iterable[object]) -> list[object]:
    # A set's order changes from run to run, and with it would the samples.
    return sorted(values, key=str) if isinstance(values, set | frozenset) else list(values)


def _named_actions(given: object) -> dict[Hashable, object]:
    if isinstance(given, Integral):
        given = range(int(given))
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InputError(
            f"actions must be a list, their number, or a function that lists a state's, "
            f"not {given!r:.80}"
        )
    return {frozen(action): action for action in _ordered(given)}


def _several(name: str, given: object) -> list[object]:
    # A tuple, a string or an array is more likely one state than several.
    if isinstance(given, list | range | Set | Iterator):
        return _ordered(given)
    raise InputError(
        f"{name} must be a list of states or a function, not {given!r:.80}; "
        "for one state, write [state]"
    )


def _listed_starts(given: object) -> tuple[list[object], np.ndarray]:
    states = list(given) if isinstance(given, Mapping) else _several("starts", given)
    if not states:
        raise InputError("starts is empty; give at least one state")
    if not isinstance(given, Mapping):
        return states, np.full(len(states), 1 / len(states))
    try:
        return states, distribution("starts", list(given.values()), Names("state", len(states)))
    except InputError as error:
        raise InputError(error.cause, remedies=["if the dict is a state, write [state]"]) from None
