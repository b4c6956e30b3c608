"""Tileworld's own reconsideration rules. Each deliberates when it has no plan."""

from dataclasses import dataclass

from bdi_pomdp.agents.protocols import Intention
from bdi_pomdp.agents.strategies import Rules, whole_interval
from bdi_pomdp.policies.table import Table
from bdi_pomdp.worlds.tileworld.abstraction import abstract
from bdi_pomdp.worlds.tileworld.geometry import distance, mean_distances
from bdi_pomdp.worlds.tileworld.planner import Beliefs
from bdi_pomdp.worlds.tileworld.settings import TileworldSettings
from bdi_pomdp.worlds.tileworld.survival import Survival


@dataclass(frozen=True)
class TargetGone:
    """Reconsiders when no hole is reported on the intended cell."""

    def reconsider(self, beliefs: Beliefs, intention: Intention) -> bool:
        return not intention.plan or not beliefs.has_hole_at(intention.goal)


@dataclass(frozen=True)
class NearerHole:
    """Reconsiders when the target is gone, or a strictly closer hole is seen."""

    def reconsider(self, beliefs: Beliefs, intention: Intention) -> bool:
        return not intention.plan or beliefs.closest(intention.goal) != intention.goal


@dataclass(frozen=True)
class AnyHole(TargetGone):
    """Reconsiders when the target is gone, or a hole is younger than the last deliberation."""

    dynamism: int

    def reconsider(self, beliefs: Beliefs, intention: Intention) -> bool:
        gone = super().reconsider(beliefs, intention)
        return gone or beliefs.holes[-1].age < intention.age * self.dynamism


@dataclass(frozen=True)
class DeliberationScheduling:
    """Figure 9 of the paper: reconsiders when distance ≥ avedist / newholes."""

    grid: int
    dynamism: int
    mean_gestation: float

    def reconsider(self, beliefs: Beliefs, intention: Intention) -> bool:
        if not intention.plan:
            return True
        new_holes = intention.age * self.dynamism / self.mean_gestation
        mean_distance = mean_distances(self.grid).item(beliefs.agent)
        return distance(beliefs.agent, intention.goal) * new_holes >= mean_distance


@dataclass(frozen=True)
class SensingInterval(NearerHole):
    """Kinny, Georgeff and Hendler's fixed rate: `nearer-hole`, looking only every so many moves."""

    moves: int

    def should_look(self, beliefs: Beliefs, intention: Intention) -> bool:
        return not intention.plan or intention.moves % self.moves == 0


@dataclass(frozen=True)
class FollowTable:
    """Reconsiders when a table over ⟨closest hole, agent, intention⟩ says so."""

    table: Table

    def reconsider(self, beliefs: Beliefs, intention: Intention) -> bool:
        return not intention.plan or self.table.reconsider(**abstract(beliefs, intention))


def rules(settings: TileworldSettings) -> Rules:
    return {
        "target-gone": TargetGone(),
        "nearer-hole": NearerHole(),
        "any-hole": AnyHole(settings.dynamism),
        "dds": DeliberationScheduling(settings.grid, settings.dynamism, settings.mean_gestation),
        "survival": Survival(settings),
        "sense:K": lambda moves: SensingInterval(whole_interval(moves)),
    }
