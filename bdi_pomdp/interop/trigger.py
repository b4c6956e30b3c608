"""When to re-plan, for an agent with a loop of its own. The adapters are built on this."""

import math
import threading
import time
import warnings
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

from bdi_pomdp.agents.recorder import Recorder, require_credit
from bdi_pomdp.common.arguments import whole_number
from bdi_pomdp.common.errors import InputError, Note
from bdi_pomdp.common.files import PathLike, require_writable
from bdi_pomdp.formats.policies.suffixes import as_policy
from bdi_pomdp.policies.age_table import AgeTable
from bdi_pomdp.policies.base import HAS_PLAN, MOVES, PolicyLike
from bdi_pomdp.policies.counter import COUNTS_FILE, Counter, LastDecision
from bdi_pomdp.policies.table import Table

# Runs that crash never end their episodes. Past this many, the one that is longest idle is ended.
MAX_OPEN_EPISODES = 10_000
_SAVE_EVERY_SECONDS = 60


@dataclass
class _Episode:
    moves: int
    counted: LastDecision | None
    has_duration: bool = False


class Trigger:
    """Says when to re-plan: by a guessed interval at first, and later by a learned policy.

    It adds two features to yours: `has_plan`, which is false at an episode's first step, and
    `moves`, the steps since the last plan. Without a plan, it always says to plan. Threads may
    share it, if each names its `episode`.

    Args:
        policy: an act/deliberate table, its file, or what `learn` returned.
        interval: in place of a policy, re-plan after so many steps.
        log: record each decision in this file, for `bp.learn(logs=...)`.
        exploration: with a log, the chance of taking the other choice.
        seed: makes the exploration repeatable.
        planning_price: the reward that each plan costs, which the log takes off.
        counts: count the states in this file, for `bp.drift`. It is added to, once a minute and
            on closing.

    Example:
        >>> import bdi_pomdp as bp
        >>> with bp.Trigger(interval=2, log="steps.csv", exploration=0) as trigger:
        ...     [trigger.reconsider({"blocked": False}) for step in range(5)]
        [True, False, True, False, True]
    """

    def __init__(
        self,
        policy: PolicyLike | None = None,
        *,
        interval: int | None = None,
        log: PathLike | None = None,
        exploration: float = 0.05,
        seed: int | None = None,
        planning_price: float = 0,
        counts: PathLike | None = None,
    ) -> None:
        if (policy is None) == (interval is None):
            raise InputError("give a policy or an interval" + ", not both" * (policy is not None))
        if not (isinstance(planning_price, int | float) and 0 <= planning_price < math.inf):
            raise InputError(f"planning_price should be 0 or more, not {planning_price!r}")
        self._policy = None if policy is None else _table(policy)
        self._interval = 0 if interval is None else whole_number("interval", interval)
        self._price, self._counts = float(planning_price), counts
        self._counter = None if counts is None else _counter(self._policy, counts)
        self._recorder = None if log is None else Recorder(log, exploration=exploration, seed=seed)
        self._episodes: dict[Hashable, _Episode] = {}
        self._lock, self._saved, self._closed = threading.RLock(), time.monotonic(), False

    def reconsider(
        self, features: Mapping[str, object], *, explore: bool = True, episode: Hashable = None
    ) -> bool:
        """Decide on one step. Call it once before each action.

        Args:
            features: what the agent knows, by name. Give `has_plan` where a plan can run out or
                fail, or is made before the first call.
            explore: False where the other choice would be unsafe.
            episode: any name for this run, where several go on at once.

        Returns:
            Whether to plan before acting. The agent must obey.

        Example:
            >>> import bdi_pomdp as bp
            >>> trigger = bp.Trigger(interval=10)
            >>> [trigger.reconsider({"has_plan": each}) for each in (False, True, False)]
            [True, False, True]
        """
        if not isinstance(features, Mapping):
            raise InputError(f"features should be a dict of names and values, not {features!r:.60}")
        with self._lock:
            if self._closed:
                raise InputError("the trigger is closed")
            last = self._episodes.get(episode)
            has_plan = bool(features.get(HAS_PLAN, last is not None))
            moves = last.moves if last else int(has_plan)
            state = {HAS_PLAN: has_plan, MOVES: moves, **features} | {HAS_PLAN: has_plan}
            deliberate = self._rule(state) or not has_plan
            if recorder := self._recorder:
                self._end_step(episode)
                explore = explore and has_plan
                deliberate = recorder.choose(state, deliberate, explore=explore, episode=episode)
                recorder.add(reward=-self._price * deliberate, episode=episode)
            counted = self._count(state, deliberate, last)
            self._keep(episode, _Episode(1 if deliberate else moves + 1, counted))
        return deliberate

    def add(self, *, reward: float = 0, duration: float = 0, episode: Hashable = None) -> None:
        """Credit the last decision with what has followed it. Only a log needs this.

        Args:
            reward: what was won. A cost is negative.
            duration: the time that passed, planning included. A step that is given none lasts 1.
            episode: as in `reconsider`.

        Example:
            >>> import bdi_pomdp as bp
            >>> with bp.Trigger(interval=5, log="rewards.csv", planning_price=0.5) as trigger:
            ...     _ = trigger.reconsider({})
            ...     trigger.add(reward=2)
            >>> open("rewards.csv").readlines()[-1]
            '0,False,0,deliberate,1.5,1.0\\n'
        """
        require_credit(reward, duration)
        with self._lock:
            if self._recorder and episode in self._episodes:
                self._recorder.add(reward=reward, duration=duration, episode=episode)
                self._episodes[episode].has_duration |= duration > 0
            elif self._recorder and reward:
                cause = "a reward is left out of the log, since its episode has no decision yet"
                remedy = "add it after reconsider and before end_episode, with the same episode"
                warnings.warn(Note(cause, remedies=[remedy]), stacklevel=2)

    def end_episode(self, *, episode: Hashable = None) -> None:
        """End a run. The next step has no plan.

        Args:
            episode: as in `reconsider`.

        Example:
            >>> import bdi_pomdp as bp
            >>> trigger = bp.Trigger(interval=10)
            >>> _ = trigger.reconsider({})
            >>> trigger.end_episode()
            >>> trigger.reconsider({})
            True
        """
        with self._lock:
            if self._recorder:
                self._end_step(episode)
                self._recorder.end_episode(episode=episode)
            self._episodes.pop(episode, None)

    def close(self) -> None:
        """End every episode, and write the log and the counts, as the end of a `with` block does.

        Example:
            >>> import bdi_pomdp as bp
            >>> trigger = bp.Trigger(interval=5, log="closed.csv")
            >>> _ = trigger.reconsider({})
            >>> trigger.close()
            >>> len(open("closed.csv").readlines())
            2
        """
        with self._lock:
            for episode in list(self._episodes):
                self.end_episode(episode=episode)
            self._closed = True
            if self._recorder:
                self._recorder.close()
            self._save_counts()

    def is_open(self, episode: Hashable = None) -> bool:
        """Whether the episode has a decision to credit."""
        return episode in self._episodes

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _rule(self, state: Mapping[str, Any]) -> bool:
        if self._policy is None:
            if not isinstance(moves := state[MOVES], Real):
                cause = f"moves should count the steps since the last plan, not {moves!r:.60}"
                raise InputError(f"{cause}; give your feature another name")
            return float(moves) >= self._interval
        # A log may gather more features than the policy of the day was learned from.
        taken = {name: state[name] for name in self._policy.features if name in state}
        return self._policy.reconsider(**taken)

    def _end_step(self, episode: Hashable) -> None:
        if episode in self._episodes and not self._episodes[episode].has_duration:
            self.add(duration=1, episode=episode)

    def _keep(self, name: Hashable, episode: _Episode) -> None:
        """Episodes stay in the order of their last decisions."""
        self._episodes.pop(name, None)
        self._episodes[name] = episode
        if len(self._episodes) > MAX_OPEN_EPISODES:
            cause = f"over {MAX_OPEN_EPISODES:,} episodes are open, so the longest idle are ended"
            warnings.warn(Note(cause, remedies=["call end_episode after each run"]), stacklevel=3)
            self.end_episode(episode=next(iter(self._episodes)))

    def _count(
        self, state: Mapping[str, object], deliberate: bool, last: _Episode | None
    ) -> LastDecision | None:
        if self._counter is None:
            return None
        if time.monotonic() - self._saved > _SAVE_EVERY_SECONDS:
            try:
                self._save_counts()
            except InputError as error:
                # A full disk must not stop the agent. The next save holds these counts too.
                warnings.warn(Note(error.cause), stacklevel=3)
        return self._counter.count(state, deliberate, last.counted if last else None)

    def _save_counts(self) -> None:
        self._saved = time.monotonic()
        if self._counter and self._counts:
            self._counter.save(self._counts)


def require_trigger(trigger: object, **functions: object) -> None:
    """Check an adapter's arguments. A function may be None, but for `features`."""
    if not isinstance(trigger, Trigger):
        raise InputError(
            f"trigger should be a bp.Trigger, not {trigger!r:.60}; "
            "give bp.Trigger(policy) or bp.Trigger(interval=N)"
        )
    for name, function in functions.items():
        if not callable(function) and (function is not None or name == "features"):
            raise InputError(f"{name} should be a function, not {function!r:.60}")


def _table(given: PolicyLike) -> Table | AgeTable:
    if isinstance(given, int):
        raise InputError(f"{given} is no policy; give interval={given}")
    policy = as_policy(given)
    if not (isinstance(policy, Table | AgeTable) and policy.reconsiders):
        raise InputError(f"a trigger needs an act/deliberate table, not {policy!r}")
    return policy


def _counter(policy: Table | AgeTable | None, path: PathLike) -> Counter:
    if not isinstance(policy, Table):
        raise InputError("counts need a learned policy; until there is one, record a log")
    earlier = require_writable(path, COUNTS_FILE)
    return policy.counter(path) if earlier and earlier.st_size else policy.counter()
