"""The strategies that suit any world. Each deliberates when it has no plan."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from bdi_pomdp.agents.protocols import Beliefs, Intention, StrategyLike
from bdi_pomdp.common.errors import InputError


@dataclass(frozen=True)
class Bold:
    """Never reconsiders a plan before it is done."""

    def reconsider(self, beliefs: Beliefs, intention: Intention) -> bool:
        return not intention.plan


@dataclass(frozen=True)
class Cautious:
    """Reconsiders before every action."""

    def reconsider(self, beliefs: Beliefs, intention: Intention) -> bool:
        return True


@dataclass(frozen=True)
class Every:
    """Reconsiders once so many actions of the plan are done."""

    moves: int

    def reconsider(self, beliefs: Beliefs, intention: Intention) -> bool:
        return not intention.plan or intention.moves >= self.moves


def whole_interval(value: float) -> int:
    """Check the K of a rule such as `every:K`."""
    if not (1 <= value <= 10**9 and value == int(value)):
        raise InputError(f"K should be a whole number from 1 to 1,000,000,000, not {value:g}")
    return int(value)


def positive(value: float) -> float:
    """Check the number of a rule such as `period:SECONDS`."""
    if not 0 < value < math.inf:
        raise InputError(f"the number should be above 0 and finite, not {value:g}")
    return value


# Strategies by name. A name with a colon stands for a function of the number after it.
Rules = Mapping[str, StrategyLike | Callable[[float], StrategyLike]]

GENERAL_RULES: Rules = {
    "bold": Bold(),
    "cautious": Cautious(),
    "every:K": lambda moves: Every(whole_interval(moves)),
}
