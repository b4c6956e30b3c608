"""Turn a simulator's samples into a model: each probability is its outcome's share of them."""

import warnings
from collections.abc import Hashable
from numbers import Integral
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from bdi_pomdp.common.errors import Note
from bdi_pomdp.models import pomdp_outcomes
from bdi_pomdp.models.mdp_outcomes import list_reachable
from bdi_pomdp.models.simulator.calls import Simulator
from bdi_pomdp.models.simulator.exploring import Exploration

if TYPE_CHECKING:
    from bdi_pomdp.models.mdp import MDP
    from bdi_pomdp.models.pomdp import POMDP

AnMDP = TypeVar("AnMDP", bound="MDP")
APOMDP = TypeVar("APOMDP", bound="POMDP")


class Origin(NamedTuple):
    """The simulator behind an estimate, and the model's numbers for the simulator's values."""

    simulator: Simulator
    states: dict[Hashable, int]
    actions: list[Hashable]
    observations: dict[Hashable, int]
    ends: list[int]


def estimate_mdp(kind: type[AnMDP], found: Exploration, discount: float, costs: bool) -> AnMDP:
    states = found.states
    table = {
        state.name: {
            action: [
                # A terminal state needs no flag, and without one can be a goal like any other.
                (
                    tally.count / found.samples,
                    states[following].name,
                    tally.reward,
                    ended and bool(states[following].outcomes),
                )
                for (following, _, ended), tally in outcomes.items()
            ]
            for action, outcomes in state.outcomes.items()
        }
        for state in states
    }
    order = _numbers_first(list(table))
    listing = list_reachable(table.__getitem__, order, None)
    listing.averaged |= found.rewards_vary
    start = {states[number].name: chance for number, chance in found.start.items()}
    model = kind.from_pair_list(listing, discount, None, start, costs)
    model.samples = found.steps
    model.origin = Origin(found.simulator, _numbered(order), list(model.action_names), {}, [])
    return model


def estimate_pomdp(kind: type[APOMDP], found: Exploration, discount: float, costs: bool) -> APOMDP:
    states = found.states
    actions = _numbered(list({name: None for state in states for name in state.outcomes}))
    sights = _numbered(_numbers_first(list(found.observations)))
    sight = [sights[each] for each in found.observations]
    # An episode that ends in a state from which others go on ends in one more state instead.
    end = len(states)
    rows = [
        (
            number,
            actions[action],
            end if ended and states[following].outcomes else following,
            sight[seen],
            tally.count / found.samples,
            tally.reward,
        )
        for number, state in enumerate(states)
        for action, outcomes in state.outcomes.items()
        for (following, seen, ended), tally in outcomes.items()
    ]
    names = [state.name for state in states]
    extra = [_End()] * any(row[2] == end for row in rows)
    outcomes = pomdp_outcomes.Outcomes(
        [*names, *extra], list(actions), list(sights), rows, found.start, found.samples
    )
    model = pomdp_outcomes.build(kind, outcomes, discount, costs)
    ends = [number for number, state in enumerate(states) if not state.outcomes]
    model.samples = found.steps
    model.origin = Origin(
        found.simulator, _numbered(names), list(actions), sights, ends + [end] * len(extra)
    )
    return model


def announce(found: Exploration, because: str = "") -> None:
    """Tell the caller of the public function what stands behind its model."""
    cause = (
        f"{because}the model is estimated from {found.steps:,} samples, {found.samples:,} of each "
        f"action in each state, and a solver's bounds hold for this estimate"
    )
    remedy = "model.evaluate_in_simulator(solution) measures what the policy really earns"
    warnings.warn(Note(cause, remedies=[remedy]), stacklevel=3)


class _End:
    def __repr__(self) -> str:
        return "(ended)"


def _numbered(names: list[Hashable]) -> dict[Hashable, int]:
    return {name: number for number, name in enumerate(names)}


def _numbers_first(names: list[Hashable]) -> list[Hashable]:
    """Whole numbers in order, so that 0, 1, 2 ... are also their own positions, then the rest."""
    return sorted(names, key=lambda name: (0, int(name)) if isinstance(name, Integral) else (1, 0))
