"""Several agents in one world: each has a clock of its own, and a schedule keeps them in step."""

import heapq
import math
import numbers
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from bdi_pomdp.agents.capabilities import begin_look_of, is_active_of
from bdi_pomdp.agents.choices import as_choice
from bdi_pomdp.agents.cycle import Reasoner
from bdi_pomdp.agents.protocols import Action, Percept, SharedWorld, StrategyLike
from bdi_pomdp.common.errors import InputError

# How often a member may be free again at once, and how long a world may go on with nobody in it.
MAX_INSTANT_TURNS, MAX_DESERTED_STEPS = 1_000, 1_000_000


@dataclass(frozen=True)
class Team:
    """A strategy for each member of a shared world, in their order."""

    strategies: tuple[StrategyLike, ...]


def check_team_size(size: int, members: Sequence[Hashable]) -> None:
    if size != len(members):
        named = ", ".join(map(str, members[:6])) + ", …" * (len(members) > 6)
        raise InputError(
            f"a team of {size} does not fit a world with {len(members)} members",
            remedies=[f"give one strategy for all, or one for each of {named}"],
        )


class MemberBody:
    """One member's side of a shared world. Its `time` is when that member is next free."""

    def __init__(self, world: SharedWorld, member: Hashable) -> None:
        self.world, self.member, self.time = world, member, world.time
        self._begin_look = begin_look_of(world)

    @property
    def reward(self) -> float:
        return self.world.reward

    @property
    def done(self) -> bool:
        return self.world.done

    def begin_look(self) -> bool:
        """Whether the look takes time."""
        return self._spend(self._begin_look(self.member), "begin_look") > 0

    def look(self) -> Percept:
        return self.world.look(self.member)

    def act(self, action: Action) -> None:
        self._spend(self.world.begin(self.member, action), "begin")

    def wait(self, duration: float) -> None:
        self.time += duration

    def _spend(self, duration: float, method: str) -> float:
        is_number = type(duration) in (int, float) or isinstance(duration, numbers.Real)
        if not (is_number and 0 <= duration < math.inf):
            raise InputError(
                f"the world's {method} gave {duration!r:.60} for {self.member}; "
                "it should give a duration, finite and 0 or more"
            )
        self.time += duration
        return duration


class Teammate(Reasoner):
    """An agent in a shared world. It stops whenever it has spent time, for others to catch up."""

    body: MemberBody

    def __init__(self, world: SharedWorld, member: Hashable, strategy: StrategyLike) -> None:
        super().__init__(MemberBody(world, member), strategy, world.planner(member))
        self.member, self.active = member, True
        self._is_looking = False
        # What is left of the cycle's deliberation. None until the choice is made.
        self._thinking: Iterator[bool] | None = None

    def faces_choice(self) -> bool:
        """Perceive, unless the cycle is under way or a look must first take its time."""
        if self._thinking is not None:
            return False
        looks = self._is_looking or self._wants_to_look()
        if looks and not self._is_looking and self.body.begin_look():
            self._is_looking = True
            return False
        self._is_looking = False
        self._update_beliefs(looks)
        return True

    def proceed(self, deliberate: bool) -> None:
        """Take note of the choice, which `resume` carries out."""
        self._thinking = self._deliberate() if as_choice(deliberate) else iter(())

    def resume(self) -> None:
        """Go on with the cycle until it takes time."""
        if self._thinking is not None and not next(self._thinking, False):
            self._thinking = None
            self._execute()


class Schedule:
    """Who is free when. A moment has three parts: `gather`, `resume` and `advance`.

    All look before any acts, and all actions begin before any takes effect. A moment costs in
    proportion to the members who are free in it.
    """

    def __init__(self, world: SharedWorld, strategies: Sequence[StrategyLike]) -> None:
        members = list(world.members)
        check_team_size(len(strategies), members)
        self.world, self.now = world, world.time
        self.agents = [Teammate(world, *each) for each in zip(members, strategies, strict=True)]
        self.paid: float = 0
        """The price of all deliberations so far."""
        self._by_member = dict(zip(members, self.agents, strict=True))
        if not members or len(self._by_member) < len(members):
            raise InputError(f"members should be one or more distinct names, not {members!r:.80}")
        self._is_active = is_active_of(world)
        # A heap of when each is next free, its place, and how often it was free again at once.
        self._busy = [(self.now, place, 0) for place in range(len(members))]
        self._free: list[tuple[int, int]] = []
        self._deserted_steps = 0

    def decisions(self) -> Iterator[Teammate]:
        while not self.world.done:
            yield from self.gather()
            self.resume()
            self.advance()

    def gather(self) -> list[Teammate]:
        """Let the members who are free perceive. Returns those who must now be given a choice."""
        while self._busy and self._busy[0][0] <= self.now:
            _, place, instant_turns = heapq.heappop(self._busy)
            agent = self.agents[place]
            agent.active = bool(self._is_active(agent.member))
            if agent.active:
                self._free.append((place, instant_turns))
        return [self.agents[at] for at, _ in self._free if self.agents[at].faces_choice()]

    def resume(self) -> None:
        """Let the members who are free begin to think, act or wait."""
        for place, instant_turns in self._free:
            agent = self.agents[place]
            paid = agent.paid
            agent.resume()
            self.paid += agent.paid - paid
            instant_turns = 0 if agent.body.time > self.now else instant_turns + 1
            if instant_turns > MAX_INSTANT_TURNS:
                raise InputError(
                    f"{agent.member} did {MAX_INSTANT_TURNS:,} actions in no time, at time "
                    f"{self.now:g}; let some of them, or planning, take time"
                )
            heapq.heappush(self._busy, (agent.body.time, place, instant_turns))
        self._free.clear()

    def next_moment(self, latest: float = math.inf) -> float:
        """When the next member is free, but not past `latest`. With none left, a step on."""
        return min(self._busy[0][0], latest) if self._busy else self.now + 1

    def advance(self, latest: float = math.inf) -> None:
        """Move the world to the next moment."""
        self._deserted_steps += not self._busy
        if self._deserted_steps > MAX_DESERTED_STEPS:
            raise InputError(
                f"no member has been active for {MAX_DESERTED_STEPS:,} steps; "
                "give the world a time limit"
            )
        self.now = self.next_moment(latest)
        for member in self.world.advance(self.now) or ():
            if member not in self._by_member:
                raise InputError(f"the world's advance named {member!r:.60}, which is no member")
            self._by_member[member].give_up()
